package proxy

import (
	"math/rand/v2"
	"time"

	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/transport"
)

const (
	// maxReplays bounds the attempts that are repeated without counting as retries.
	maxReplays = 4
	// maxReplaysIfUsedUp is for a server that takes only so many requests on a connection. If
	// more than that are under way, one can be left out of several connections in a row.
	maxReplaysIfUsedUp = 32
)

// attemptCounts are what a request's attempts have used up.
type attemptCounts struct {
	retries, replays int
	// delivered counts the attempts that a server may have acted on.
	delivered int
}

// getReply makes attempts until one brings the final head of a response.
func (x *exchange) getReply() record.Cause {
	var used attemptCounts
	for {
		server, pool := x.pickServer()
		if server == nil {
			return record.NoServer
		}
		reused, err := x.attempt(server, pool)
		if err == nil {
			x.EnterAt(record.Reply, x.up.Now)
			x.noteHead()
			return record.OK
		}

		x.Enter(x.Stage)
		if x.route.telemetry != nil {
			x.traceAttemptFailed(err)
		}
		failure := attemptFailure{transport.AsError(err), reused, x.up.Answered(), x.out.Idempotent()}
		cause := x.attemptCause(failure.Error)
		if failure.NeedsHTTP1 {
			pool.PreferHTTP1()
		}
		if x.out.FreshConn = failure.isRace(); !failure.isRace() && !failure.NeedsHTTP1 {
			x.tried = append(x.tried, server)
			x.noteFailure(cause)
		}
		x.endAttempt()

		if cause == record.ClientDeadline || !failure.mayRetry() || (x.body != nil && !x.body.rewindAfter(failure.NeedsHTTP1)) {
			x.Err = failure.Error
			return cause
		}
		if cause := x.prepareRetry(server, failure, &used); cause != record.OK {
			return cause
		}
		x.target.Retries.Add(1)
	}
}

// prepareRetry decides whether a request that may be sent again is, and waits if it should.
func (x *exchange) prepareRetry(server *upstream.Server, failure attemptFailure, used *attemptCounts) record.Cause {
	target, allowed := x.target, x.target.Config.Retries
	if !failure.Unprocessed {
		used.delivered++
	}
	switch {
	// A request that crashes its handler looks like a race each time, so replays count here.
	case used.delivered > allowed:
		return x.recordFailure(failure.Error)
	// These two only look for a usable connection, and do not count as retries.
	case failure.NeedsHTTP1 && !x.out.OnlyHTTP1:
		x.out.OnlyHTTP1 = true
	case x.report.Unreachable && target.HasAnotherAddress(server, x.tried):
		x.site.proxy.logRetry(&x.Record, failure.Error)
	case allowed > 0 && failure.isRace() && used.replays < failure.replayLimit():
		used.replays++
	// A request that reached no server added to no server's load.
	case used.retries == allowed || (!failure.Unprocessed && !target.SpendRetry(x.Now)):
		return x.recordFailure(failure.Error)
	default:
		used.retries++
		x.site.proxy.logRetry(&x.Record, failure.Error)
		if !x.backOff(used.retries) {
			return x.interrupted()
		}
	}
	return record.OK
}

// backOff waits a random time, so that requests which failed together do not
// return together. It reports whether the request is still wanted.
func (x *exchange) backOff(retry int) bool {
	x.Enter(record.Connect)
	ctx, cancel := x.context()
	defer cancel()
	select {
	case <-time.After(control.Backoff(retry, rand.Float64())):
		x.Enter(record.Connect)
		return true
	case <-ctx.Done():
		return false
	}
}

type attemptFailure struct {
	*transport.Error
	reused, answered, idempotent bool
}

// mayRetry is the only place that lets a request be sent twice. A server that is
// merely slow gets no second request, which would add to its load.
func (f attemptFailure) mayRetry() bool {
	if f.answered {
		return false
	}
	switch f.Fault {
	case transport.Unreachable, transport.ConnectTimeout, transport.BadTLS:
		return f.Unprocessed
	case transport.Broken:
		return f.Unprocessed || f.idempotent
	}
	return false
}

// isRace reports whether the request crossed a server's orderly close of an idle
// connection, or its GOAWAY. That does not count as a failure of the server.
func (f attemptFailure) isRace() bool {
	return f.Fault == transport.Broken && !f.answered && (f.Unprocessed || (f.reused && !f.Reset))
}

func (f attemptFailure) replayLimit() int {
	if f.UsedUp && f.Unprocessed {
		return maxReplaysIfUsedUp
	}
	return maxReplays
}
