package proxy

import (
	"errors"
	"io"
	"os"
	"slices"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// This file is the whole request path up to finish, whatever the protocols on either side.
// Each stage returns record.OK to pass the request on, or the cause that ends it.

// Serve implements front.Handler.
func (s *site) Serve(in *front.Request) mono.Time {
	x := s.begin(in)
	x.Cause = x.run()
	if x.Stage == record.Tunnel {
		t := x.openTunnel()
		x.recycle()
		t.start() // it outlives this call, and runs finish when it ends
		return 0
	}
	x.finish()
	end := x.Now
	x.recycle()
	return end
}

func (x *exchange) run() (cause record.Cause) {
	defer func() {
		if p := recover(); p != nil {
			cause, x.Err = record.Panic, panicError(p)
		}
	}()
	if cause := x.receive(); cause != record.OK {
		return cause
	}
	if x.site.tlsHosts != nil && x.misdirected() {
		return record.Misdirected
	}
	if x.site.refusedMethods != nil && slices.Contains(x.site.refusedMethods, string(x.Method)) {
		return record.MethodNotAllowed
	}
	if x.site.challenges != nil {
		if cause, answered := x.answerChallenge(); answered {
			return cause
		}
	}
	if cause := x.findRoute(); cause != record.OK {
		return cause
	}
	if cause := x.checkClient(); cause != record.OK {
		return cause
	}
	x.holdConfig()
	if cause := x.protect(); cause != record.OK {
		return cause
	}
	return x.serve()
}

// serve runs the stages that a rerouted request goes through again.
func (x *exchange) serve() record.Cause {
	if x.preflight {
		return x.answerPreflight()
	}
	if cause := x.limitByRequest(); cause != record.OK {
		return cause
	}
	if cause := x.authenticate(); cause != record.OK {
		return cause
	}
	if cause := x.limitByClaim(); cause != record.OK {
		return cause
	}
	if !x.route.mayReroute {
		x.releaseConfig()
	}
	if x.route.rewrites {
		if cause := x.rewrite(); cause != record.OK {
			return cause
		} else if x.isBypass() {
			return record.AmbiguousPath
		}
	}
	if x.admitted = true; x.parent != nil && x.servesRefusedPath() {
		return x.refuse(record.Forbidden, errPageIsRefused)
	}
	return x.act()
}

// receive identifies the client, and refuses a head that could not be read.
func (x *exchange) receive() record.Cause {
	x.EnterAt(record.Route, x.in.Received)
	x.identifyClient()
	if x.Err = x.in.Err; x.Err == nil {
		x.Method, x.Host, x.Path = x.in.Method, x.in.Host, x.in.Path()
		return record.OK
	}

	x.Stage = record.Receive
	malformed, ok := errors.AsType[*httpmsg.Error](x.Err)
	switch {
	case ok && (malformed.Status == 414 || malformed.Status == 431):
		return record.HeadTooLarge
	case ok:
		return record.BadRequest
	case errors.Is(x.Err, os.ErrDeadlineExceeded):
		return record.ClientTimeout
	case errors.Is(x.Err, io.EOF):
		x.Err = io.ErrUnexpectedEOF
	}
	return record.ClientGone
}

// misdirected reports whether the request came on a connection that was opened for another
// host, as browsers do if one certificate covers both. After a 421 they open a new one.
func (x *exchange) misdirected() bool {
	return x.site.tlsHosts.Apart([]byte(x.in.Peer.ServerName), attr.WithoutPort(x.Host))
}

var rootPath = []byte("/")

func (x *exchange) findRoute() record.Cause {
	path, target := x.Path, x.in.Target
	if path[0] == '*' {
		path, target = rootPath, rootPath // "OPTIONS *" asks about the server as a whole
	}
	switch x.preflight = x.site.hasCORS && x.findPreflight(target); {
	case x.preflight:
	case x.site.table.Conditional():
		x.match = x.site.table.Lookup(route.Request{Attrs: x.attrs(), Method: x.Method, Target: target})
	default:
		x.match = x.site.table.Match(x.Method, x.Host, path)
	}
	return x.takeRoute(path)
}

// takeRoute makes the route that x.match found for a path the request's own.
func (x *exchange) takeRoute(path []byte) record.Cause {
	x.routedPath = nil
	switch x.match.Outcome {
	case route.NoRoute:
		return record.NoRoute
	case route.MethodNotAllowed:
		return record.MethodNotAllowed
	case route.Ambiguous:
		return record.AmbiguousPath
	}
	x.route = x.site.routes[x.match.Route]
	x.Route, x.routedPath, x.captures = x.route.Name, path, x.captures[:0]
	x.deadline = x.Now.After(x.route.Timeouts.Total)
	return record.OK
}

// checkClient applies the route's limit on the body size and its address rules.
func (x *exchange) checkClient() record.Cause {
	r := x.route
	if r.MaxBody > 0 && x.in.Length > r.MaxBody {
		return record.BodyTooLarge
	}
	if r.Deny.Contains(x.Client) || (len(r.Allow) > 0 && !r.Allow.Contains(x.Client)) {
		return record.AddressDenied
	}
	return record.OK
}

// act answers an admitted request as its route says.
func (x *exchange) act() record.Cause {
	if x.route.mirrors != nil {
		x.mirror()
	}
	if x.route.compress != nil && x.compression == nil {
		x.prepareCompression()
	}
	if x.route.files != nil {
		if cause, answered := x.serveFile(); answered {
			return cause
		}
	}
	if x.route.shares != nil {
		x.route = x.chooseShare()
	}
	switch {
	case x.route.Redirect != nil:
		return x.redirect()
	case x.route.Respond != nil:
		return x.respond()
	case x.route.Reroute != nil:
		return x.reroute(x.route.Reroute)
	}
	return x.forward()
}

// forward gets a response from the upstream, and relays it.
func (x *exchange) forward() record.Cause {
	if x.parent != nil && x.addsLoad() {
		return x.refuse(record.Shed, errPageAddsLoad)
	}
	x.chooseUpstream()
	x.client.Watch(x)
	x.prepareRequest()
	if x.mirroring != nil {
		x.mirrorBody()
	}
	if x.route.cache != nil {
		return x.forwardCached()
	}
	if cause := x.fetch(); cause != record.OK {
		return cause
	}
	return x.relay()
}

func (x *exchange) chooseUpstream() {
	if x.target = x.route.target; x.route.canary != nil {
		x.target = x.chooseSide()
	}
	x.Upstream = x.target.Name
}

// fetch takes the prepared request through the upstream's limits to a server, and waits
// for the final head.
func (x *exchange) fetch() record.Cause {
	cause := x.checkPrepared()
	if cause == record.OK && x.body != nil {
		cause = x.bufferRequest()
	}
	if cause == record.OK {
		cause = x.admit()
	}
	if cause == record.OK {
		cause = x.getReply()
	}
	x.noteClientLeft()
	if x.route.canary != nil {
		x.sideAnswered(cause)
	}
	x.reportToBreaker(cause)
	return cause
}

// relay passes on the response that was fetched.
func (x *exchange) relay() record.Cause {
	if x.up.Response.Status == 101 {
		x.release(record.OK)
		return x.switchProtocols()
	}
	x.hideAccelRedirect()
	return x.send(x.fromUpstream())
}

// checkPrepared stops a request that would cost its server a connection for nothing.
func (x *exchange) checkPrepared() record.Cause {
	if limit := x.maxBody(); limit > 0 && x.BytesIn > limit {
		return record.BodyTooLarge // it declared no length
	}
	if x.isExtendedConnect() && len(x.out.Upgrade) == 0 {
		return x.refuseTunnel()
	}
	if err := x.aborted(); err != nil {
		return x.recordFailure(err)
	}
	if x.target.Config.FastCGI != nil {
		return x.prepareFastCGI()
	}
	return record.OK
}
