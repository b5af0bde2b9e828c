package breakdown

import (
	"slices"

	"example.com/plateau/internal/lab/doctor/stack"
)

// An Activity is what a request is doing. It completes "the request is".
type Activity string

// The activities.
const (
	Computing Activity = "computing"
	CPUWait   Activity = "waiting for a CPU"
	Lock      Activity = "waiting for a lock"
	Pool      Activity = "waiting for a pool"
	Channel   Activity = "waiting on a channel"
	Others    Activity = "waiting for other goroutines"
	Network   Activity = "waiting on the network"
	Syscall   Activity = "in a system call"
	Asleep    Activity = "asleep"
	// Arriving is all that comes before the handler runs.
	Arriving Activity = "queued or in transit"
)

// handedOver reports whether the stack alone does not explain such a wait, so that
// it matters which goroutine ended it.
func (a Activity) handedOver() bool { return a == Pool || a == Channel || a == Others }

// networkWaits include the channels on which the standard library waits for a peer.
var networkWaits = []string{
	"internal/poll.", "net.(*Resolver).", "net/http.(*persistConn).roundTrip", "ClientConn).roundTrip", "ClientConn).RoundTrip",
	"pipe).Read", "awaitFlowControl", "erverConn).writeDataFromHandler", "erverConn).writeHeaders",
}

// blockedOn says what a goroutine that is not running waits for. A stack that shows
// no wait is that of one which the runtime stopped, as it does to collect garbage.
func blockedOn(s stack.Stack) Activity {
	// Only the calls made from the site count: a caller's name says nothing of the wait.
	s = s[:slices.Index(s, s.Site())+1]
	switch {
	case s.Has("net/http.(*connReader).abortPendingRead"):
		return Computing // a step in ending each request, which waits for no peer
	case s.WaitsForLock(), s.Has("internal/poll.(*fdMutex)"):
		return Lock
	case s.Has("time.Sleep"):
		return Asleep
	case s.Has(networkWaits...):
		return Network
	case s.Has("sync.(*WaitGroup).Wait"):
		return Others
	case !s.Has("runtime.chansend", "runtime.chanrecv", "runtime.selectgo", "runtime.block", "sync.(*Cond).Wait"):
		return Computing
	case s.Has("pool", "Pool", "emaphore", "database/sql.(*DB).conn", "net/http.(*Transport).getConn"):
		return Pool
	case s.Has("sync.(*Cond).Wait"):
		return Others
	}
	return Channel
}

// serverLoops are the functions from which servers call handlers.
var serverLoops = []string{
	"net/http.(*conn).serve", "erverConn).runHandler", "grpc.(*Server).serveStreams.func", "grpc.(*Server).serverWorker",
	"grpc.(*Server).handleStream", "fasthttp.(*workerPool).workerFunc", "fasthttp.(*workerPool).getCh.func",
}

// traits are what one stack tells. They are worked out once, for a trace has
// millions of spans and few stacks.
type traits struct {
	site    stack.Frame
	own     bool
	blocked Activity
	// serves means that the goroutine runs handlers, and idle that a wait here is for its next request.
	serves, idle bool
	// handler is the outermost function outside the standard library, within a handler.
	handler string
	// callsOut means that a wait here is of a client for its peer.
	callsOut bool
	// cancels means that a context is being cancelled.
	cancels bool
	// wrote means that net/http's client has just sent a request.
	wrote bool
	// onSocket means that a system call here does not block.
	onSocket bool
}

func traitsOf(s stack.Stack) *traits {
	t := &traits{
		site: s.Site(), own: s.Site().Own(), blocked: blockedOn(s), serves: s.Has(serverLoops...),
		wrote:   s.Has("net/http.(*persistConn).writeLoop"),
		cancels: s.Has("context.(*cancelCtx).cancel"), onSocket: s.Has("net.(*netFD).", "net.(*conn)."),
	}
	// An HTTP/2 connection without TLS may be served from within an HTTP/1.1 handler.
	working := s.InHandler() && !s.Has("erverConn).serve", "erverConn).readPreface") || s.Has("net/http.(*response).finishRequest")
	t.idle = t.serves && !working && t.blocked != Computing
	t.callsOut = !t.idle && !s.Site().Standard() && (t.blocked == Network || t.onSocket || s.Has("grpc/internal/transport."))
	if s.InHandler() {
		for _, f := range s {
			if f.Own() || !t.own && !f.Standard() {
				t.handler = f.Function
			}
		}
	}
	return t
}
