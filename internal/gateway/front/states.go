package front

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A State is what a connection is doing.
type State uint32

// The states of a connection.
const (
	Opening State = iota // until the first request: PROXY header and handshake
	Active               // a request is under way
	Idle                 // between requests
	Tunnel               // after a 101
	Closing              // answered, and discarding what the client still sends
	StateCount
)

var stateNames = [StateCount]string{"opening", "active", "idle", "tunnel", "closing"}

func (s State) String() string { return stateNames[s] }

// connCounts counts a listener's connections, so that a scrape need not visit them.
type connCounts struct {
	_    cpu.CacheLinePad // every request writes the counts, and reads their neighbours
	open atomic.Int32
	// inState leaves Idle out, which saves a request two of four updates.
	inState [StateCount]atomic.Int32
	_       cpu.CacheLinePad
}

// add counts a connection in or out.
func (n *connCounts) add(c *conn, delta int32) {
	n.open.Add(delta)
	n.addToState(State(c.state.Load()), delta)
}

func (n *connCounts) addToState(s State, delta int32) {
	if s != Idle {
		n.inState[s].Add(delta)
	}
}

// setState may be called only while the connection is in its Group.
func (c *conn) setState(next State) {
	c.listener.counts.addToState(State(c.state.Swap(uint32(next))), -1)
	c.listener.counts.addToState(next, 1)
}

// Connections counts the open connections, in all and by state. It takes no lock, so
// a connection that is changing state may be counted in the wrong one.
func (l *Listener) Connections() (open int, byState [StateCount]int) {
	open = int(l.counts.open.Load())
	idle := open
	for s := range StateCount {
		byState[s] = int(l.counts.inState[s].Load())
		idle -= byState[s]
	}
	byState[Idle] = max(idle, 0)
	return open, byState
}

// Trouble is a failure of a connection rather than of a request.
type Trouble uint8

// The troubles.
const (
	ConnectionCap Trouble = iota
	OutOfDescriptors
	AcceptFailed
	BadProxyHeader
	PlainHTTP // on a TLS listener
	HandshakeTimeout
	HandshakeQueueFull
	HandshakeAbandoned
	CertificateRefused // ours, by the client
	BadClientCertificate
	HandshakeFailed
	HTTP2Violation
	HTTP3Violation
	Panicked
	TroubleCount
)

var troubleNames = [TroubleCount]string{
	ConnectionCap:        "connection_cap",
	OutOfDescriptors:     "out_of_descriptors",
	AcceptFailed:         "accept_failed",
	BadProxyHeader:       "bad_proxy_header",
	PlainHTTP:            "plain_http",
	HandshakeTimeout:     "handshake_timeout",
	HandshakeQueueFull:   "handshake_queue_full",
	HandshakeAbandoned:   "handshake_abandoned",
	CertificateRefused:   "certificate_refused",
	BadClientCertificate: "bad_client_certificate",
	HandshakeFailed:      "handshake_failed",
	HTTP2Violation:       "http2_violation",
	HTTP3Violation:       "http3_violation",
	Panicked:             "panic",
}

func (t Trouble) String() string { return troubleNames[t] }
