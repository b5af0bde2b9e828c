package doctor

import (
	"slices"

	"example.com/plateau/internal/lab/doctor/stack"
)

// A wait is something that a goroutine can be blocked on.
type wait struct {
	// doing completes "goroutines are".
	doing string
	match func(stack.Stack) bool
	// release says how to keep it from lasting for ever.
	release string
	// idle means that a pool's spare workers wait like this.
	idle bool
}

const (
	clientReader = "net/http.(*persistConn).readLoop"
	clientWriter = "net/http.(*persistConn).writeLoop"
)

var inHTTPClient = under("net/http.(*Transport).roundTrip")

func waitingForSQL(s stack.Stack) bool {
	return selectsIn(s, "database/sql.(*DB).conn")
}

// selectsIn reports whether s is blocked in a select of function itself.
func selectsIn(s stack.Stack, function string) bool {
	i := slices.IndexFunc(s, func(f stack.Frame) bool { return f.Function == function })
	return i > 0 && s[i-1].Function == "runtime.selectgo"
}

// holdsUnreadBody is the client's reader, waiting for its caller to finish a body.
func holdsUnreadBody(s stack.Stack) bool { return selectsIn(s, clientReader) }

// servesConnection reports whether s belongs to a connection and not to a request.
func servesConnection(s stack.Stack) bool {
	return !s.Site().Own() && !s.InHandler() && !holdsUnreadBody(s) &&
		s.Has("net/http.", "golang.org/x/net/http2.", "google.golang.org/grpc")
}

// waits are tried in order, so the particular come before the general.
var waits = []wait{
	{doing: "holding a reply whose body was never closed", match: holdsUnreadBody,
		release: "Close the body of every http.Response, on error statuses too: defer resp.Body.Close() as soon as err is nil."},
	{doing: "tending HTTP client connections that nothing will use again", match: under(clientReader, clientWriter, "ClientConn).readLoop"), idle: true,
		release: "Make one http.Transport and share it. Each new one keeps its own idle connections, for ever unless IdleConnTimeout is set."},
	{doing: "waiting for a database/sql connection", match: waitingForSQL,
		release: "Connections are not coming back to the pool: close every Rows, end every Tx, and query with the request's context."},
	{doing: "watching sql.Rows or a sql.Tx that was never closed", match: under("database/sql.(*Rows).awaitDone", "database/sql.(*Tx).awaitDone"),
		release: "Defer rows.Close() after every query, and tx.Rollback() after every Begin."},
	{doing: "tending a sql.DB that was never closed", match: under("database/sql.(*DB).connectionOpener"),
		release: "Call sql.Open once and share the DB, which is a pool."},
	{doing: "watching a context that is never cancelled", match: under("context.(*cancelCtx).propagateCancel"),
		release: "Call the cancel function of every context that you derive: defer cancel()."},
	{doing: "waiting for another service to reply", match: inHTTPClient,
		release: "Send the call with http.NewRequestWithContext and a context that has a deadline."},
	{doing: "waiting for a lock", match: stack.Stack.WaitsForLock,
		release: "Find the path that returns, or blocks, with the lock held. Unlock with defer, and do no I/O under it."},
	{doing: "waiting for a sync.WaitGroup", match: under("sync.(*WaitGroup).Wait"),
		release: "Some task never calls Done. Start tasks with WaitGroup.Go, and give each a context that ends."},
	{doing: "waiting on a sync.Cond", match: under("sync.(*Cond).Wait"), idle: true,
		release: "Broadcast when the work is given up, as with context.AfterFunc, and have the waiter check for that."},
	{doing: "blocked sending on a channel", match: under("runtime.chansend"),
		release: "The receiver has gone. Give the channel room for every result, or send in a select with <-ctx.Done()."},
	{doing: "blocked receiving from a channel", match: under("runtime.chanrecv"), idle: true,
		release: "Nothing sends on the channel or closes it. Close it when the work ends, or receive in a select with the request's <-ctx.Done()."},
	{doing: "blocked in a select", match: func(s stack.Stack) bool { return s.Calls("runtime.selectgo") || s.Calls("runtime.block") }, idle: true,
		release: "No case ends it. Add one for <-ctx.Done() that returns, and see that the context is cancelled when the request ends."},
	{doing: "asleep", match: under("time.Sleep"),
		release: "Sleep cannot be cancelled. Wait on a timer in a select with <-ctx.Done(), and return when that fires."},
	{doing: "waiting on the network", match: under("internal/poll.runtime_pollWait"), idle: true,
		release: "Set a deadline on the connection, and close it when the request ends."},
}

func waitOf(s stack.Stack) wait {
	if i := slices.IndexFunc(waits, func(w wait) bool { return w.match(s) }); i >= 0 {
		return waits[i]
	}
	return wait{doing: "running", release: "Have the loop check ctx.Err(), and return when the request has ended."}
}
