// Package kernel reads what Linux knows of a process: its descriptors, sockets
// and limits. It changes nothing.
package kernel

import "time"

// A Class is a kind of descriptor.
type Class string

// The classes of descriptor.
const (
	File      Class = "file"
	Inbound   Class = "inbound"  // a TCP connection that the process accepted
	Outbound  Class = "outbound" // one that it made
	Listening Class = "listening"
	Other     Class = "other"
)

// A Group is descriptors that are alike.
type Group struct {
	Class Class
	// Name is a file's directory, an outbound connection's peer, the port of an
	// inbound or listening one, or the kernel's word for anything else.
	Name string
	// CloseWait means that the peer has closed the connection.
	CloseWait bool
}

// A Reading is the state of a process at one moment.
type Reading struct {
	Descriptors map[Group]int
	// DescriptorLimit is the soft limit.
	DescriptorLimit uint64
	// Memory is the resident set in bytes, and CPU the time run so far.
	Memory int64
	CPU    time.Duration
	// States counts its TCP sockets by state.
	States map[string]int
	// Unaccepted is how many connections wait in its fullest listen queue,
	// which is that of QueuePort.
	Unaccepted, QueuePort int

	Quota Quota

	// The rest covers its whole network namespace.

	// Overflows counts the connections dropped at a full listen queue.
	Overflows int64
	// Ports counts the local ports in use towards each peer, TIME_WAIT included.
	Ports map[string]int
}

// A Quota is what a process's control group and its ancestors allow it. Zero means no limit.
type Quota struct {
	Cores  float64
	Memory int64
	// In Throttled of the Periods so far, the group used up its CPU and was stopped.
	Periods, Throttled int64
}

// Open returns how many descriptors the process has.
func (r *Reading) Open() (open int) {
	for _, n := range r.Descriptors {
		open += n
	}
	return open
}

// Settings are the sysctls that bound a server. Zero means unknown.
type Settings struct {
	// Backlog is net.core.somaxconn.
	Backlog int `json:"somaxconn,omitempty"`
	// Ports is the size of net.ipv4.ip_local_port_range.
	Ports int `json:"local_ports,omitempty"`
}
