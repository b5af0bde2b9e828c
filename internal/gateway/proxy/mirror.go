package proxy

import (
	"bytes"
	"slices"
	"sync/atomic"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/mirror"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A mirror's copies are background requests on a route of their own. The real request only
// hands over its head and its body, and never waits for them.

// A liveMirror is a mirror with the running parts that it refers to.
type liveMirror struct {
	config.Mirror
	route   *liveRoute
	account *mirror.Account
	turn    atomic.Uint64
}

func (p *Proxy) newMirrors(r *liveRoute, cfg *config.Config, parts *Parts) (mirrors []*liveMirror) {
	for _, m := range r.Mirrors {
		if m.Share == 0 {
			continue
		}
		route := &liveRoute{Route: r.ForMirror(m), id: r.id, routeLinks: routeLinks{target: parts.Targets[m.Upstream]}}
		route.setRequestChanges(cfg.Variables)
		live := &liveMirror{Mirror: m, route: route, account: p.Mirrors.Account(r.Name, m.Upstream.Name)}
		live.turn.Store(firstTurn())
		mirrors = append(mirrors, live)
	}
	return mirrors
}

func (m *liveMirror) takesNext() bool {
	const points = 1 << 53 // as fine as a float64 can tell
	return float64(nextTurn(&m.turn, points)) < m.Share*points
}

// A mirroring is the copies of one request that are yet to be sent.
type mirroring struct {
	// waiting are the copies that need the request's body.
	waiting []mirrorCopy
	// recorder is nil unless that body streams.
	recorder *mirror.Recorder
}

type mirrorCopy struct {
	to      *liveMirror
	request *exchange
}

// mirror copies the request for the mirrors whose turn it is. A request that is rerouted is
// copied only by the first route that has any.
func (x *exchange) mirror() {
	if x.mirroring != nil || len(x.in.Upgrade) > 0 && x.mayTunnel(x.in.Upgrade) {
		return
	}
	x.mirroring = new(mirroring)
	for _, m := range x.route.mirrors {
		switch {
		case !m.takesNext():
		case x.site.proxy.Guard.ShortOfCPU():
			m.account.Skip(mirror.Busy)
		case m.MaxBody == 0 || x.in.Framing == httpmsg.NoBody:
			x.copyFor(m).start(nil)
		case x.in.Length > m.MaxBody:
			m.account.Skip(mirror.BodyTooLarge)
		default:
			x.mirroring.waiting = append(x.mirroring.waiting, x.copyFor(m))
		}
	}
}

func (x *exchange) copyFor(m *liveMirror) mirrorCopy {
	x.requestID() // or the copy would make its own for {request.id}
	return mirrorCopy{m, x.detachHead()}
}

// mirrorBody gives the body of a prepared request to the copies that wait for it.
func (x *exchange) mirrorBody() {
	waiting, limit := x.mirroring.waiting, int64(0)
	if waiting == nil || x.in.Framing == httpmsg.NoBody { // a request may lose its body when it is rerouted
		return
	}
	x.mirroring.waiting = nil
	deliver := func(body []byte, outcome mirror.Outcome) {
		for _, c := range waiting {
			switch {
			case outcome != mirror.OK:
				c.to.account.Skip(outcome)
			case int64(len(body)) > c.to.MaxBody:
				c.to.account.Skip(mirror.BodyTooLarge)
			default:
				c.start(body)
			}
		}
	}
	if x.body == nil {
		deliver(bytes.Clone(x.out.Body), mirror.OK)
		return
	}
	for _, c := range waiting {
		limit = max(limit, c.to.MaxBody)
	}
	if x.in.Length > 0 {
		limit = x.in.Length
	}
	x.mirroring.recorder = x.site.proxy.Mirrors.Record(x.body.from, int(limit), deliver)
	x.body.from = x.mirroring.recorder
}

// end counts the copies whose body never came. Nobody may still be reading it.
func (m *mirroring) end() {
	for _, c := range m.waiting {
		c.to.account.Skip(mirror.BodyIncomplete)
	}
	if m.recorder != nil {
		m.recorder.Close()
	}
}

// start may be called on the goroutine that reads the real request's body.
func (c mirrorCopy) start(body []byte) {
	x, account, size := c.request, c.to.account, cap(body)
	if !account.Begin(size) {
		return
	}
	x.route, x.target = c.to.route, c.to.route.target
	started := x.site.proxy.copies.start(x, func(x *exchange) record.Cause {
		outcome := mirror.Failed
		defer func() { account.End(size, outcome) }()
		cause := x.sendCopy(c.to, body)
		if cause == record.OK {
			outcome = mirror.OutcomeOf(x.Status)
		}
		return cause
	})
	if !started {
		account.End(size, mirror.Busy)
	}
}

// sendCopy is forward for a copy.
func (x *exchange) sendCopy(to *liveMirror, body []byte) record.Cause {
	x.Start = mono.Now()
	x.Now, x.deadline = x.Start, x.Start.After(to.Timeout)
	x.client, x.in.Upgrade, x.newHost = recordedClient{x.client, body}, nil, nil
	if len(body) == 0 {
		x.in.Framing, x.in.Length = httpmsg.NoBody, httpmsg.NoLength
	}
	x.in.Fields.Remove(expectName)
	x.in.Fields.Remove(trailerName)
	x.dropCredentials(to.Credentials)
	if cause := x.rewrite(); cause != record.OK {
		return cause
	}
	x.prepareRequest()
	if cause := x.fetchDetached(); cause != record.OK {
		return cause
	}
	x.Status = x.up.Response.Status
	return x.discardReply()
}

// dropCredentials comes before any variable is read, so that no edit can pass them on under
// another name. Those that sign in a connection mean nothing on another, and always go.
func (x *exchange) dropCredentials(keepOthers bool) {
	unwanted := func(f httpmsg.Field) bool {
		if keepOthers {
			return httpmsg.EqualFold(f.Name, "Authorization") && isConnectionAuth(f.Value)
		}
		return x.route.IsCredential(string(f.Name))
	}
	x.in.Fields = slices.DeleteFunc(x.in.Fields, unwanted)
	if x.identity != nil && slices.ContainsFunc(x.identity.Headers, unwanted) {
		own := *x.identity // requests share it
		own.Headers = slices.DeleteFunc(slices.Clone(own.Headers), unwanted)
		x.identity = &own
	}
}

// A recordedClient is the client of a copy, whose body has all arrived.
type recordedClient struct {
	front.Client
	body []byte
}

func (c recordedClient) WholeBody() ([]byte, bool) { return c.body, true }
