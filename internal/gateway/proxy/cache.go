package proxy

import (
	"net/http"
	"time"

	"example.com/plateau/internal/gateway/cache"
	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
)

const (
	// collapseTimeout is how long a request waits for the head of another's response.
	collapseTimeout = 5 * time.Second
	// maxCollapseRounds lets a request wait again, when the first response was for another variant.
	maxCollapseRounds = 3
)

// caching is the state of a request on a route with a cache. It is kept with its exchange.
type caching struct {
	cache.Lookup
	source storedSource
	head   httpmsg.Response
	// status is {cache.status} once the lookup has ended.
	status string
}

// forwardCached is fetch and relay for a route with a cache.
func (x *exchange) forwardCached() record.Cause {
	if x.caching == nil {
		x.caching = new(caching)
	}
	c, request := x.caching, cache.Request{
		Received: x.attrs(), Sent: &x.out.Request, Target: x.cachedTarget(), Upstream: x.target.Name, SignedIn: x.isSignedIn(),
	}
	defer x.endCaching()
	if !c.Begin(x.route.cache, &request) {
		return x.bypassCache()
	}
	// Whether a script may run depends on the listener and the other routes, which no key has.
	if cause := x.checkPrepared(); cause != record.OK {
		return cause
	}
	for round, giveUp := 0, x.Now.After(collapseTimeout); ; round++ {
		if c.Find(x.Now) {
			if c.Outcome == cache.Stale {
				x.refresh()
			}
			return x.sendStored()
		}
		if c.OnlyIfCached() {
			return x.bypassCache()
		}
		leader, findAgain := c.Join(round < maxCollapseRounds)
		if findAgain {
			continue
		} else if leader == nil {
			return x.fetchForCache()
		} else if stale, overloaded := x.prefersStale(); stale && overloaded {
			c.FallBack(cache.Unanswered, x.Now) // the leader may be in the queue
			c.Detail = record.Shed.String()
			return x.sendStored()
		}

		arrived, cause := x.awaitLeader(leader, giveUp.Sub(x.Now))
		answered, failed := false, true
		switch {
		case arrived:
			answered, failed = c.Adopt(x.Now)
		case cause != record.OK:
			return x.sendStaleFor(cause)
		default:
			answered = c.FallBack(cache.Overloaded, x.Now)
		}
		if answered {
			return x.sendStored()
		} else if failed {
			round = maxCollapseRounds
		}
	}
}

// cachedTarget is the one that a response is stored and purged by. An error page, or the
// file of an X-Accel-Redirect, is the same for every request that leads to it.
func (x *exchange) cachedTarget() []byte {
	switch {
	case x.target.Config.FastCGI != nil:
		return x.scriptTarget()
	case x.parent != nil:
		return x.in.Target
	}
	return x.originalTarget()
}

func (x *exchange) isSignedIn() bool {
	for asker := x; asker != nil; asker = asker.parent {
		if asker.identity != nil {
			return true
		}
	}
	return x.in.Peer.Certificate != nil || x.findConnAuth() != nil
}

func (x *exchange) endCaching() {
	c := x.caching
	x.awaitDownload()
	if c.Fetch() != nil {
		x.client.Watch(x)
	}
	x.Cache, c.status = c.Outcome.String(), c.Word()
	c.End()
	c.source = storedSource{}
}

// cacheStatus is the variable {cache.status}.
func (x *exchange) cacheStatus() string {
	switch c := x.caching; {
	case c == nil:
		return ""
	case c.Outcome == 0 && x.Cache != "":
		return c.status
	default:
		return c.Word()
	}
}

// bypassCache answers a request that the store has no part in.
func (x *exchange) bypassCache() record.Cause {
	if x.caching.OnlyIfCached() {
		head := x.newHead(http.StatusGatewayTimeout) // RFC 9111, section 5.2.1.7
		x.scratch = x.caching.AddStatus(head, x.scratch, x.Now)
		return x.answer(head, nil)
	}
	if cause := x.fetch(); cause != record.OK {
		return cause
	}
	return x.relayUncached()
}

func (x *exchange) relayUncached() record.Cause {
	x.scratch = x.caching.AddStatus(&x.up.Response, x.scratch, x.Now)
	return x.relay()
}

// awaitLeader reports whether another request's fetch was answered within timeout.
func (x *exchange) awaitLeader(leader *cache.Fetch, timeout time.Duration) (arrived bool, cause record.Cause) {
	x.Enter(record.Wait)
	ctx, cancel := x.context()
	defer cancel()
	select {
	case <-leader.Answered():
		arrived = true
	case <-time.After(timeout):
	case <-ctx.Done():
		x.Enter(record.Wait)
		return false, x.interrupted()
	}
	x.Enter(record.Route)
	return arrived, record.OK
}

// fetchForCache asks the upstream, for the store and the client at once.
func (x *exchange) fetchForCache() record.Cause {
	c := x.caching
	x.client.Watch(&sharedFetch{x, c.Fetch()})
	c.AskToValidate()
	for {
		x.skipsQueue, _ = x.prefersStale()
		cause := x.fetch()
		if x.skipsQueue = false; cause != record.OK {
			return x.sendStaleFor(cause)
		}
		if status := x.up.Response.Status; x.route.cache.IsError(status) && c.FallBack(cache.ServerError, x.Now) {
			c.NoteServerError(status)
			x.dropReply()
			return x.sendStored()
		}
		switch x.offerToCache(&c.Lookup) {
		case cache.Fill:
			return x.sendDownload()
		case cache.Confirmed:
			x.dropReply()
			return x.sendStored()
		case cache.AskAgain:
			x.dropReply()
		case cache.RelayAndFill:
			x.refresh()
			return x.relayUncached()
		default:
			return x.relayUncached()
		}
	}
}

func (x *exchange) offerToCache(l *cache.Lookup) cache.Verdict {
	x.response = &x.up.Response
	return l.Receive(x.response, &cache.Arrival{
		Sent: x.report.Began, Received: x.Now, Wall: time.Now(),
		Server: cache.Server{Host: x.serverHost, Address: x.Server}, Request: x.attrs(),
	})
}

// dropReply ends an attempt whose response is not wanted. The connection is kept if the
// response has all arrived.
func (x *exchange) dropReply() {
	_, _ = x.up.Poll()
	x.release(record.OK)
	x.endAttempt()
}

// prefersStale reports whether a stale response should be sent instead of waiting for an
// overloaded upstream, and if so whether the upstream is that now. One that may only take
// the place of a refusal does so once refusals have begun: a request that waited for its
// own refusal could lose its client first.
func (x *exchange) prefersStale() (stale, overloaded bool) {
	c := x.caching
	if x.route.Unprotected || !c.MayFallBack(cache.Unanswered, x.Now) {
		return false, false
	}
	held, refused := x.target.Limiter.Episode()
	return refused > 0 || c.MayFallBack(cache.Overloaded, x.Now), held > 0
}

// shedForStale is for a request that would have to wait for the upstream, and has a
// stale response that it may get instead. That is no failure of a canary.
func (x *exchange) shedForStale() record.Cause {
	if x.route.canary != nil {
		x.side.End(canary.Unjudged, 0)
	}
	x.Err = errWouldQueue
	return record.Shed
}

// sendStaleFor answers with a stale response in place of a failure, if it may.
func (x *exchange) sendStaleFor(cause record.Cause) record.Cause {
	c, wouldQueue := x.caching, x.Err == errWouldQueue //nolint:errorlint // it is never wrapped
	x.Enter(x.Stage)
	switch cause {
	case record.Shed, record.BreakerOpen, record.NoServer, record.OutOfDescriptors,
		record.UpstreamUnreachable, record.UpstreamTLS, record.UpstreamTimeout, record.UpstreamBroken, record.Deadline:
		if !c.FallBack(cache.Unanswered, x.Now) {
			return cause
		}
	default:
		return cause
	}
	x.release(cause)
	x.Cause = cause
	x.site.proxy.logFailureAs("request failed; sent a stale response", &x.Record)
	x.Cause, x.Err, x.retryAfter, c.Detail = record.OK, nil, 0, cause.String()
	if wouldQueue {
		x.refresh()
	}
	return x.sendStored()
}

// refresh fetches the response in the background, unless that is under way.
func (x *exchange) refresh() {
	var b *exchange
	l := x.caching.Refresh(func() *httpmsg.Request {
		if b = x.detach(); x.isPageOfRefusal() {
			b.sentTarget = b.out.Target // or a script would be asked for what the client was refused
		}
		return &b.out.Request
	})
	if l != nil && !x.site.proxy.refreshes.start(b, func(b *exchange) record.Cause { return b.runRefresh(l) }) {
		l.EndRefresh()
	}
}

func (x *exchange) runRefresh(l *cache.Lookup) record.Cause {
	defer l.EndRefresh()
	for {
		if cause := x.fetchDetached(); cause != record.OK {
			l.FallBack(cache.Unanswered, x.Now)
			return cause
		}
		verdict := cache.Relay
		if status := x.up.Response.Status; (status < 500 && !x.route.cache.IsError(status)) || !l.KeepsDespiteError() {
			verdict = x.offerToCache(l)
		}
		if verdict == cache.Fill {
			return x.fillDetached(l.Fetch())
		}
		if x.dropReply(); verdict != cache.AskAgain {
			return record.OK
		}
	}
}

// invalidateCache is a filter on every route with an upstream, if any route has a cache:
// a config may send the reads and the writes of one URL down different routes.
func (x *exchange) invalidateCache(from source) source {
	x.site.proxy.Cache.Invalidate(x.Method, x.Host, x.originalTarget(), from.Head())
	return from
}
