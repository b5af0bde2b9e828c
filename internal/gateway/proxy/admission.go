package proxy

import (
	"errors"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/ratelimits"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

// uploadGrace is how long a body may take to arrive and still count against max_limit.
const uploadGrace = 100 * time.Millisecond

// An admission is what a request holds of its upstream.
type admission struct {
	pass    control.BreakerPass
	hasPass bool

	// ticket is nil unless the request is under the upstream's limit. It points to
	// firstTicket, or to a copy that the upload's timer may outlive the request with.
	ticket      *adaptive.Ticket
	firstTicket adaptive.Ticket
	uploadTimer *time.Timer
	admittedAt  mono.Time

	// skipsQueue says that the cache has a stale response to send instead of waiting.
	skipsQueue bool
	// retryAfter is when a refused client should come back. Zero says nothing.
	retryAfter time.Duration
}

// admit gets the request past the upstream's breaker and its adaptive limit.
func (x *exchange) admit() record.Cause {
	target := x.target
	if target.Config.Breaker != nil {
		if x.pass, x.retryAfter, x.hasPass = target.AskBreaker(x.Now); !x.hasPass {
			return record.BreakerOpen
		}
	}
	if x.route.Unprotected {
		return record.OK
	}
	request := adaptive.Request{Class: x.class, Priority: x.route.Priority}
	var admitted bool
	if x.firstTicket, admitted = target.Limiter.Try(x.Now, request); !admitted {
		if cause := x.queue(request); cause != record.OK {
			return cause
		}
	}
	x.ticket, x.admittedAt = &x.firstTicket, x.Now
	return record.OK
}

func (x *exchange) queue(request adaptive.Request) record.Cause {
	if x.skipsQueue {
		return x.shedForStale()
	}
	x.Enter(record.Queue)
	ctx, cancel := x.context()
	defer cancel()
	var err error
	x.firstTicket, err = x.target.Limiter.Wait(ctx, request, adaptive.Caller{
		Client: uint64(x.clientKey()),
		Name:   func() string { return adaptive.ClassName(x.Method, x.Path) },
	})
	switch {
	case errors.Is(err, adaptive.ErrShed):
		x.Err, x.retryAfter = err, time.Second
		return record.Shed
	case err != nil:
		return x.interrupted()
	}
	x.Enter(record.Route)
	return record.OK
}

// clientKey says whose share of an overloaded upstream the request is part of.
func (x *exchange) clientKey() rate.Key {
	if by := x.route.ClientKey; by != nil {
		return ratelimits.KeyOf(*by, x.attrs())
	}
	if subject := x.identity.Claim("sub"); subject != nil {
		return rate.BytesKey(subject) ^ rate.BytesKey(x.identity.Issuer)<<1
	}
	// A proxy's own certificate says nothing of who is behind it.
	if certificate := x.in.Peer.Certificate; len(certificate) > 0 && !x.viaProxy {
		return rate.BytesKey(certificate)
	}
	return rate.AddressKey(x.Client)
}

// reportToBreaker says how the request went, as of the response's head.
func (x *exchange) reportToBreaker(cause record.Cause) {
	if !x.hasPass {
		return
	}
	result := upstream.Result{Failed: x.serverFailed(cause)}
	if cause == record.OK {
		result.Status = x.up.Response.Status
	}
	x.hasPass = false
	x.target.TellBreaker(x.Now, x.pass, result)
}

// release tells the upstream's limit how the request went. A response does so at the first
// byte of its body: some servers send the head before they work, and a long response goes
// at its client's pace.
func (x *exchange) release(cause record.Cause) {
	if x.ticket == nil {
		return
	}
	outcome := adaptive.Unsampled
	switch cause {
	case record.OK:
		if status := x.replyStatus(); status >= 500 {
			outcome = adaptive.Failure
		} else if status != 101 {
			outcome = x.success()
		}
	case record.ClientGone, record.ClientDeadline, record.Deadline, record.UpstreamTimeout:
		outcome = adaptive.Abandoned
	case record.NoServer, record.UpstreamUnreachable, record.UpstreamTLS, record.UpstreamBroken:
		outcome = adaptive.Failure
	}
	if x.uploadTimer != nil {
		x.uploadTimer.Stop()
		if end := x.body.arrivedAt(); end != 0 {
			x.ticket.Uploaded(min(end, x.Now).Sub(x.admittedAt))
		} else if outcome == adaptive.Abandoned {
			outcome = adaptive.Unsampled // the server was still waiting for the client
		}
	}
	x.target.Limiter.Release(x.Now, x.ticket, outcome)
	x.ticket = nil
}

// success keeps the gateway's own backlog from being counted as upstream latency.
func (x *exchange) success() adaptive.Outcome {
	if control.Explains(x.site.proxy.Guard.Wait(x.Now), x.Now.Sub(x.admittedAt)) {
		return adaptive.Delayed
	}
	return adaptive.Success
}

// serverFailed reports whether a cause counts against the server.
func (x *exchange) serverFailed(cause record.Cause) bool {
	switch cause {
	case record.UpstreamUnreachable, record.UpstreamTLS, record.UpstreamTimeout, record.UpstreamBroken:
		return true
	case record.Deadline:
		// The time may have gone in the queue, or in a client's slow upload.
		uploading := x.Stage == record.Wait && x.body != nil && x.body.arrivedAt() == 0
		return x.Attempts > 0 && !uploading
	}
	return false
}

// watchUpload keeps a few slow clients from using up max_limit. The grace runs from
// when an attempt begins to read the body, however long connecting took.
func (x *exchange) watchUpload() {
	switch {
	case x.ticket == nil:
	case x.uploadTimer != nil:
		x.uploadTimer.Reset(uploadGrace)
	default:
		ticket, body, l := new(x.firstTicket), x.body, x.target.Limiter
		x.ticket, x.uploadTimer = ticket, time.AfterFunc(uploadGrace, func() {
			if body.flowing() {
				l.Streaming(mono.Now(), ticket)
			}
		})
	}
}
