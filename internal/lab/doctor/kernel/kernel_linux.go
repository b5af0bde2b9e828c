package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"example.com/plateau/internal/lab/footprint"
	"example.com/plateau/internal/sys/cgroup"
)

// A Process is a running program.
type Process struct {
	proc procfs.Proc
	// dir is its directory in /proc, whose net/ shows its own namespace.
	dir string
	// started tells it from a later process with the same id.
	started uint64
}

// Find returns the process with an id.
func Find(pid int) (*Process, error) {
	if _, err := footprint.Find(pid); err != nil {
		return nil, err
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	stat, err := proc.Stat()
	return &Process{proc, fmt.Sprint("/proc/", pid), stat.Starttime}, err
}

// Read returns its state now. Once it is gone the error is footprint.ErrExited.
func (p *Process) Read() (*Reading, error) {
	r := &Reading{Descriptors: map[Group]int{}, States: map[string]int{}, Ports: map[string]int{}}
	err := errors.Join(p.readDescriptors(r), p.readLimits(r))
	// This comes last, so that the failures of a dying process are put down to that.
	stat, statErr := p.proc.Stat()
	switch {
	case statErr != nil || stat.Starttime != p.started || stat.State == "Z" || stat.VSize == 0:
		return nil, fmt.Errorf("process %d %w", p.proc.PID, footprint.ErrExited)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("this user may not read the descriptors of process %d; run as its owner", p.proc.PID)
	case err != nil:
		return nil, err
	}
	r.Memory, r.CPU = int64(stat.ResidentMemory()), time.Duration(stat.CPUTime()*float64(time.Second))
	return r, nil
}

func (p *Process) readLimits(r *Reading) error {
	limits, err := p.proc.Limits()
	r.DescriptorLimit = limits.OpenFiles
	r.Quota = readQuota(os.DirFS("/"), p.proc.PID)
	// Some sandboxes keep no such counters.
	if counters, err := p.proc.Netstat(); err == nil && counters.ListenOverflows != nil {
		r.Overflows = int64(*counters.ListenOverflows)
	}
	return err
}

// readQuota takes what cannot be read for no limit.
func readQuota(root fs.FS, pid int) Quota {
	groups := cgroup.Reader{Root: root, Process: strconv.Itoa(pid)}
	cpu, _ := groups.CPU()
	memory, _ := groups.Memory()
	return Quota{Cores: cpu.Cores, Memory: memory.Limit, Periods: cpu.Periods, Throttled: cpu.Throttled}
}

func (p *Process) readDescriptors(r *Reading) error {
	targets, err := p.proc.FileDescriptorTargets()
	if err != nil {
		return err
	}
	sockets := map[uint64]int{}
	for _, target := range targets {
		kind, id, _ := strings.Cut(target, ":")
		switch {
		case target == "": // closed since it was listed
		case path.IsAbs(target):
			r.Descriptors[Group{Class: File, Name: path.Dir(target)}]++
		case kind == "socket":
			inode, _ := strconv.ParseUint(strings.Trim(id, "[]"), 10, 64)
			sockets[inode]++
		case kind == "anon_inode":
			r.Descriptors[Group{Class: Other, Name: strings.Trim(id, "[]")}]++
		default:
			r.Descriptors[Group{Class: Other, Name: kind}]++
		}
	}
	table, err := p.tcpTable()
	if err != nil {
		return err
	}
	r.addSockets(sockets, table)
	return nil
}

func (p *Process) tcpTable() (procfs.NetTCP, error) {
	dir, err := procfs.NewFS(p.dir)
	if err != nil {
		return nil, err
	}
	// Netlink is quicker, but answers only for the asker's own namespace.
	table, err := dir.NetTCP() //nolint:staticcheck // see above
	six, _ := dir.NetTCP6()    //nolint:staticcheck // likewise; absent without IPv6
	return append(table, six...), err
}

const (
	closeWait = 8
	listen    = 10
)

var stateNames = map[uint64]string{
	1: "ESTABLISHED", 2: "SYN_SENT", 3: "SYN_RECV", 4: "FIN_WAIT1", 5: "FIN_WAIT2", 6: "TIME_WAIT",
	7: "CLOSE", closeWait: "CLOSE_WAIT", 9: "LAST_ACK", listen: "LISTEN", 11: "CLOSING",
}

// addSockets groups the process's sockets, which are counted by inode.
func (r *Reading) addSockets(sockets map[uint64]int, table procfs.NetTCP) {
	served := map[uint64]bool{}
	for _, s := range table {
		if s.St == listen {
			served[s.LocalPort] = true
		}
	}
	for _, s := range table {
		group := Group{Class: Inbound, Name: strconv.FormatUint(s.LocalPort, 10), CloseWait: s.St == closeWait}
		if !served[s.LocalPort] {
			group.Class, group.Name = Outbound, net.JoinHostPort(s.RemAddr.String(), strconv.FormatUint(s.RemPort, 10))
			r.Ports[group.Name]++
		}
		n := sockets[s.Inode]
		if n == 0 {
			continue
		}
		delete(sockets, s.Inode)
		if s.St == listen {
			group.Class = Listening
			if int(s.RxQueue) > r.Unaccepted {
				r.Unaccepted, r.QueuePort = int(s.RxQueue), int(s.LocalPort)
			}
		}
		r.Descriptors[group] += n
		r.States[stateNames[s.St]]++
	}
	// What is left is not TCP, or was reset and so has left the table.
	for _, n := range sockets {
		r.Descriptors[Group{Class: Other, Name: "socket"}] += n
	}
}

// Settings returns the sysctls that apply to it.
func (p *Process) Settings() (s Settings, err error) {
	ours, _ := os.Readlink("/proc/self/ns/net")
	if theirs, _ := os.Readlink(p.dir + "/ns/net"); theirs != ours {
		return s, fmt.Errorf("the process has another network namespace; run under nsenter -n -t %d", p.proc.PID)
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return s, err
	}
	backlog, backlogErr := proc.SysctlInts("net.core.somaxconn")
	if len(backlog) == 1 {
		s.Backlog = backlog[0]
	}
	ports, portsErr := proc.SysctlInts("net.ipv4.ip_local_port_range")
	if len(ports) == 2 {
		s.Ports = ports[1] - ports[0] + 1
	}
	return s, errors.Join(backlogErr, portsErr)
}
