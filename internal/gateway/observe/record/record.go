// Package record is the account of one request: who sent it, where its time
// went, and why it ended. Metrics, logs and spans read nothing else.
package record

import (
	"encoding/hex"
	"net/netip"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A Record describes a request. Its byte slices point into the request, and are
// valid only until the request is finished.
type Record struct {
	Listener, Protocol string
	Client             netip.Addr
	Method, Host, Path []byte
	RequestID          []byte
	TraceID            TraceID
	// LogFields are the keys that the config adds to the access log, as logs.AppendField writes them.
	LogFields []byte

	// Route, Upstream and Server are empty if the request did not get that far.
	Route, Upstream, Server string
	Attempts                int
	// Cache is what the route's cache did, such as "hit". It is empty if there is none.
	Cache string

	// Status is, for a gRPC call, the one that means the same as its GRPCStatus.
	Status            int
	BytesIn, BytesOut int64 // of the bodies
	GRPCStatus        GRPCStatus
	Cause             Cause
	// Encoding is the coding in which the gateway compressed the body.
	Encoding httpmsg.Coding
	// Err is the detail behind Cause. It may name internal addresses, so it is
	// for logs and never for the client.
	Err error

	// Stage is where the request is, or where it ended.
	Stage  Stage
	Stages [StageCount]time.Duration
	Start  mono.Time
	// Now is the clock's last reading.
	Now mono.Time
}

// A TraceID names the trace that a request is part of. Zero names none.
type TraceID [16]byte

// Valid reports whether id names a trace.
func (id TraceID) Valid() bool { return id != TraceID{} }

// AppendTo appends the id in hexadecimal.
func (id TraceID) AppendTo(b []byte) []byte { return hex.AppendEncode(b, id[:]) }

func (id TraceID) String() string { return string(id.AppendTo(nil)) }

// StatusClientGone is recorded when the client left before a status was sent.
const StatusClientGone = 499

// Enter charges the time since the last reading to the current stage, and moves
// on to the next.
func (r *Record) Enter(next Stage) { r.EnterAt(next, mono.Now()) }

// EnterAt is Enter with a reading that somebody has just made.
func (r *Record) EnterAt(next Stage, now mono.Time) {
	r.Stages[r.Stage] += now.Sub(r.Now)
	r.Stage, r.Now = next, now
}

// Duration runs from the request's first byte to the last reading.
func (r *Record) Duration() time.Duration { return r.Now.Sub(r.Start) }

// Latency is Duration without the time in a tunnel, which is the client's to choose.
func (r *Record) Latency() time.Duration { return r.Duration() - r.Stages[Tunnel] }

// Failed reports whether the gateway or the upstream is at fault, or the status is 5xx.
func (r *Record) Failed() bool {
	return r.Cause.Failure() || (r.Cause == OK && r.Status >= 500)
}

// Added is the time that the gateway itself spent, as opposed to waiting for the
// client, a place in the queue, or the server.
func (r *Record) Added() time.Duration {
	return r.Stages[Route] + r.Stages[Auth] + r.Stages[Send] + r.Stages[Reply]
}

// A Stage is a part of a request's time.
type Stage uint8

// The stages, in order.
const (
	Receive Stage = iota // waiting for the rest of the head, or for a body that is buffered
	Route                // deciding what to do with it
	Auth                 // checking its credentials
	Queue                // waiting for a place under the upstream's limit, or the gateway's
	Connect              // opening a connection, or waiting to retry
	Send                 // writing the head, and a body that was at hand
	Wait                 // waiting for the reply's head, while any upload goes on
	Reply                // writing the reply's head, and a body that was at hand
	Stream               // relaying the rest of the reply
	Tunnel               // relaying after a 101
	StageCount
)

var stageNames = [StageCount]string{"receive", "route", "auth", "queue", "connect", "send", "wait", "reply", "stream", "tunnel"}

func (s Stage) String() string { return stageNames[s] }
