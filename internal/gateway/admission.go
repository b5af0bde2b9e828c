package gateway

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/guard"
	"example.com/plateau/internal/gateway/record"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/limiter"
	"example.com/plateau/internal/mono"
)

// uploadGrace is how long a body may take to arrive and still be part of an
// ordinary request. A slower one measures its client, not the server.
const uploadGrace = 100 * time.Millisecond

// An admission is what a request holds of the gateway and of its upstream.
type admission struct {
	// unheard says that the reply came after its client had left.
	guarded, unheard bool

	pass    control.BreakerPass
	hasPass bool

	ticket    control.Ticket
	hasTicket bool
	// slowUpload is nil unless the body streams.
	slowUpload *slowUpload

	// retryAfter is when a refused client should come back. Zero says nothing.
	retryAfter time.Duration
}

// protect sheds what the gateway itself has no room for.
func (x *exchange) protect() record.Cause {
	if reason := x.site.gateway.guard.Enter(x.Now, x.route.Priority); reason != guard.None {
		x.Err, x.retryAfter = reason, time.Second
		return record.GatewayOverloaded
	}
	x.guarded = true
	return record.OK
}

// checkAudience looks for a client that left while its request waited. When the
// gateway is behind, that news waits in the same queue, and comes after the reply.
func (x *exchange) checkAudience() {
	x.unheard = x.site.gateway.guard.Behind() && x.client.HungUp()
}

// admit gets the request past the upstream's breaker and its adaptive limit.
func (x *exchange) admit() record.Cause {
	target := x.target
	if target.Config.Breaker != nil {
		if x.pass, x.retryAfter, x.hasPass = target.AskBreaker(x.Now); !x.hasPass {
			return record.BreakerOpen
		}
	}
	if x.ticket, x.hasTicket = target.Limiter.Try(x.Now, x.route.Priority); !x.hasTicket {
		return x.queue()
	}
	return record.OK
}

func (x *exchange) queue() record.Cause {
	x.Enter(record.Queue)
	ctx, cancel := x.context()
	defer cancel()
	ticket, err := x.target.Limiter.Wait(ctx, x.route.Priority)
	switch {
	case errors.Is(err, limiter.ErrShed):
		x.retryAfter = time.Second
		return record.Shed
	case err != nil:
		return x.interrupted()
	}
	x.ticket, x.hasTicket = ticket, true
	x.Enter(record.Route)
	return record.OK
}

// context is for a wait that the client's leaving or the route's deadline ends.
func (x *exchange) context() (context.Context, context.CancelFunc) {
	if x.deadline == 0 {
		return x.up.Context(), func() {}
	}
	return context.WithDeadline(x.up.Context(), x.deadline.Wall())
}

// interrupted names the cause of a wait that x.context ended.
func (x *exchange) interrupted() record.Cause {
	if aborted := x.up.Aborted(); aborted != nil {
		return x.blame(aborted)
	}
	return record.Deadline
}

// settle tells the upstream's limit and breaker how the request went. It does so
// at the reply's head, so that a long reply holds no place and is no sample.
func (x *exchange) settle(cause record.Cause) {
	if !x.hasTicket && !x.hasPass {
		return
	}
	result, outcome := upstream.Result{Failed: x.serverFailed(cause)}, control.Unsampled
	switch cause {
	case record.OK:
		if result.Status = x.up.Response.Status; result.Status >= 500 {
			outcome = control.Failure
		} else if result.Status != 101 {
			outcome = x.success()
		}
	case record.ClientGone, record.Deadline, record.UpstreamTimeout:
		outcome = control.Abandoned
	case record.NoServer, record.UpstreamUnreachable, record.UpstreamTLS, record.UpstreamBroken:
		outcome = control.Failure
	}

	if x.hasPass {
		x.target.TellBreaker(x.Now, x.pass, result)
	}
	if x.hasTicket && x.slowUpload.reclaim() {
		x.target.Limiter.Release(x.Now, x.ticket, outcome)
	}
	x.hasTicket, x.hasPass = false, false
}

// success keeps the gateway's own backlog from passing for the upstream's.
func (x *exchange) success() control.Outcome {
	if control.Explains(x.site.gateway.guard.Wait(x.Now), x.Stages[record.Connect]+x.Stages[record.Wait]) {
		return control.Delayed
	}
	return control.Success
}

// serverFailed reports whether a cause counts against the server.
func (x *exchange) serverFailed(cause record.Cause) bool {
	switch cause {
	case record.UpstreamUnreachable, record.UpstreamTLS, record.UpstreamTimeout, record.UpstreamBroken:
		return true
	case record.Deadline:
		// The time may have gone in the queue, or in a client's slow upload.
		uploading := x.Stage == record.Wait && x.body != nil && !x.body.arrived()
		return x.Attempts > 0 && !uploading
	}
	return false
}

// A slowUpload gives a request's ticket back early if its body keeps it waiting,
// lest a few slow clients hold every place.
type slowUpload struct {
	timer    *time.Timer
	released atomic.Bool
}

// watchUpload starts the grace. It runs from when an attempt begins to read the
// body, however long connecting took.
func (x *exchange) watchUpload() {
	if x.slowUpload != nil {
		x.slowUpload.timer.Reset(uploadGrace)
		return
	}
	u, body, l, ticket := new(slowUpload), x.body, x.target.Limiter, x.ticket
	u.timer = time.AfterFunc(uploadGrace, func() {
		if body.flowing() && !u.released.Swap(true) {
			l.Release(mono.Now(), ticket, control.Unsampled)
		}
	})
	x.slowUpload = u
}

// reclaim reports whether the ticket is still the request's to release.
func (u *slowUpload) reclaim() bool {
	if u == nil {
		return true
	}
	u.timer.Stop()
	return !u.released.Swap(true)
}
