package proxy

import (
	"bytes"
	"sync"
	"time"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/sys/mono"
)

// A background request is a copy of a client's request that runs with no client. Its
// upstream's breaker, limit and health checks see it like any other. The metrics of
// requests, the access log, objectives and canaries do not.

const (
	// maxBackground is how many requests of one backgroundGroup run at once.
	maxBackground = 1024
	// backgroundTimeout applies on a route that has no total timeout, since no client will
	// give up on an endless response.
	backgroundTimeout = 5 * time.Minute
)

// A backgroundGroup is the background requests that serve one purpose. Each group has its
// own limit, so that a stalled upstream of one cannot stop another. The zero value is ready.
type backgroundGroup struct {
	mu      sync.Mutex
	running map[*exchange]struct{}
	stopped bool
	ended   sync.WaitGroup
}

// StopBackground ends all background requests, and waits for them.
func (p *Proxy) StopBackground() {
	p.refreshes.stop()
	p.copies.stop()
}

// detachHead returns a copy of a request that is yet to be prepared, and has no body.
func (x *exchange) detachHead() *exchange {
	b := &exchange{shard: x.shard}
	b.site, b.route, b.target, b.in = x.site, x.route, x.target, x.in.Detach()
	b.client, b.viaProxy, b.identity = b.in.Client, x.viaProxy, x.identity
	b.match, b.class, b.authenticatesConn = x.match, x.class, x.authenticatesConn
	b.newHost, b.sentTarget = bytes.Clone(x.newHost), bytes.Clone(x.sentTarget)
	b.routedPath, b.reroutes, b.secretHeaders = bytes.Clone(x.routedPath), x.reroutes, x.secretHeaders
	b.Record = record.Record{
		Listener: x.Listener, Protocol: x.Protocol, Client: x.Client, Route: x.Route,
		Method: b.in.Method, Host: b.in.Host, Path: b.in.Path(), RequestID: bytes.Clone(x.RequestID),
		TraceID: x.TraceID, Stage: record.Route, Start: b.in.Start, Now: b.in.Start,
	}
	b.trace = trace{own: x.trace.own, parent: x.trace.parent}
	return b
}

// detach returns a copy of a prepared request that shares no memory with it. A body is
// copied only if it is in x.out.Body: for one that streams, the caller must give the copy
// a body with frameWholeBody, or set its out.Stream. The caller may also change the copy's
// target and out. A copy that is never started needs no cleaning up.
func (x *exchange) detach() *exchange {
	b := x.detachHead()
	b.out = x.out
	if b.deadline = b.Now.After(x.route.Timeouts.Total); b.deadline == 0 {
		b.deadline = b.Now.After(backgroundTimeout)
	}
	b.out.Request, b.out.Body, b.out.Stream = x.out.Clone(), bytes.Clone(x.out.Body), nil
	b.out.Params, b.out.ScriptLog = nil, nil
	b.out.Upgrade, b.out.FreshConn, b.out.Deadline = nil, false, b.deadline
	if x.call != nil {
		b.call = &grpcCall{deadline: x.call.deadline, nearDeadline: x.call.nearDeadline}
		b.out.Deadline = mono.Earliest(b.deadline, b.call.deadline)
	}
	return b
}

// start runs work for a detached request on a goroutine of its own. It reports false, and
// does nothing, if the group is full or the gateway has stopped.
func (g *backgroundGroup) start(b *exchange, work func(*exchange) record.Cause) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped || len(g.running) >= maxBackground {
		return false
	}
	if g.running == nil {
		g.running = map[*exchange]struct{}{}
	}
	g.running[b] = struct{}{}
	g.ended.Go(func() {
		b.runDetached(work)
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.running, b)
	})
	return true
}

func (g *backgroundGroup) stop() {
	g.mu.Lock()
	g.stopped = true
	for b := range g.running {
		b.Abort(front.ErrShutdown)
	}
	g.mu.Unlock()
	g.ended.Wait()
}

// runDetached is run and finish for a background request.
func (x *exchange) runDetached(work func(*exchange) record.Cause) {
	x.Upstream = x.target.Name
	x.runSteps([]func(*exchange){
		func(x *exchange) { x.Cause = work(x) },
		(*exchange).reportToUpstream,
		(*exchange).endAttempt,
	})
	x.in.Release()
	x.site.proxy.logFailureAs("background request failed", &x.Record)
}

// fetchDetached is fetch for a background request.
func (x *exchange) fetchDetached() record.Cause {
	if x.target.Config.FastCGI != nil {
		if cause := x.prepareFastCGI(); cause != record.OK {
			return cause
		}
	}
	cause := x.admit()
	if cause == record.OK {
		cause = x.getReply()
	}
	x.reportToBreaker(cause)
	return cause
}

// discardReply reads the response that was fetched to its end, which keeps the connection.
func (x *exchange) discardReply() record.Cause {
	x.Enter(record.Stream)
	for from := x.fromUpstream(); ; {
		if _, err := from.Next(); isEOF(err) {
			from.End()
			return record.OK
		} else if err != nil {
			return x.recordFailure(err)
		}
	}
}
