package proxy

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/sys/mono"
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

// retries are the route's, or else the upstream's.
func (x *exchange) retries() *config.Retries {
	if x.route.Retries != nil {
		return x.route.Retries
	}
	return &x.target.Config.Retries
}

// repeatable reports whether a server may act on the request twice.
func (x *exchange) repeatable() bool { return x.out.Idempotent() || x.retries().AnyMethod }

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
			if x.noteHead(); x.up.Response.Status < 400 || !x.dropForRetry(&used) {
				if x.answeredBy = server; x.body != nil {
					x.body.stopKeeping()
				}
				return record.OK
			}
			if !x.backOff(used.retries) {
				return x.interrupted()
			}
			x.target.Retries.Add(1)
			continue
		}

		x.Enter(x.Stage)
		failure := attemptFailure{Error: x.attemptError(err), reused: reused, answered: x.up.Answered(), repeatable: x.repeatable()}
		if x.route.telemetry != nil {
			x.traceAttemptFailed(err)
		}
		cause := x.attemptCause(failure.Error)
		if failure.NeedsHTTP1 {
			pool.PreferHTTP1()
		}
		if x.out.FreshConn = failure.isRace(); !failure.isRace() && !failure.NeedsHTTP1 {
			x.tried = append(x.tried, server)
			x.noteFailure(cause)
		}
		x.endAttempt()

		if cause == record.ClientDeadline || !failure.mayRetry(x.retries()) || (x.body != nil && !x.body.rewindAfter(failure.NeedsHTTP1)) {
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
	target, allowed := x.target, x.retries().Count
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
		x.site.proxy.logRetry(&x.Record, causeOf(failure.Error), failure.Error)
	case allowed > 0 && failure.isRace() && used.replays < failure.replayLimit():
		used.replays++
	// A request that reached no server added to no server's load.
	case used.retries == allowed || (!failure.Unprocessed && !target.SpendRetry(x.Now)):
		return x.recordFailure(failure.Error)
	default:
		used.retries++
		x.site.proxy.logRetry(&x.Record, causeOf(failure.Error), failure.Error)
		if !x.backOff(used.retries) {
			return x.interrupted()
		}
	}
	return record.OK
}

// dropForRetry ends the attempt if its status calls for another, and one can be made.
// Otherwise it leaves the response as it is.
func (x *exchange) dropForRetry(used *attemptCounts) bool {
	policy, status := x.retries(), x.up.Response.Status
	if failure := (attemptFailure{status: status, repeatable: x.repeatable()}); !failure.mayRetry(policy) {
		return false
	}
	resumeAt := x.Now.After(policy.Backoff + control.Backoff(used.retries+1, 1))
	if last := x.lastDeadline(); max(used.retries, used.delivered) >= policy.Count || (last != 0 && resumeAt >= last) {
		return false
	}
	if !x.body.rewindIf(func() bool { return x.target.SpendRetry(x.Now) }) {
		return false
	}
	used.retries++
	used.delivered++

	x.site.proxy.logRetry(&x.Record, record.OK, fmt.Errorf("status %d", status))
	if x.route.telemetry != nil {
		x.traceAttemptFailed(nil)
	}
	// A server that answers is more likely to succeed than one that is known to be down.
	if x.out.FreshConn = false; x.target.HasAnotherServer(x.Now, x.server, x.tried) {
		x.tried = append(x.tried, x.server)
	}
	discardArrived(x.up.Poll)
	x.endAttempt()
	return true
}

// rewindIf is rewind, but lets the attempt read on unless another would get the whole
// body and is allowed. b may be nil.
func (b *requestBody) rewindIf(allowed func() bool) bool {
	if b == nil {
		return allowed()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lost || b.long || !allowed() {
		return false
	}
	b.current = nil
	return true
}

// backOff waits a random time, so that requests which failed together do not
// return together. It reports whether the request is still wanted.
func (x *exchange) backOff(retry int) bool {
	x.Enter(record.Connect)
	ctx, cancel := x.context()
	defer cancel()
	if !mono.Sleep(ctx, x.retries().Backoff+control.Backoff(retry, rand.Float64())) {
		return false
	}
	x.Enter(record.Connect)
	return true
}

// An attemptFailure has an Error, or the status of a response.
type attemptFailure struct {
	*transport.Error
	status                       int
	reused, answered, repeatable bool
}

// mayRetry is the only place that lets a request be sent twice. By default a server that
// is merely slow gets no second request, which would add to its load.
func (f attemptFailure) mayRetry(policy *config.Retries) bool {
	if f.status != 0 {
		return f.repeatable && slices.Contains(policy.Statuses, f.status)
	}
	if f.answered {
		return false
	}
	switch f.Fault {
	case transport.Unreachable, transport.ConnectTimeout, transport.BadTLS:
		return f.Unprocessed
	case transport.Broken:
		return f.Unprocessed || f.repeatable
	case transport.Timeout:
		return policy.OnTimeout && f.repeatable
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
