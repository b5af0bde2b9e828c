package proxy

import (
	"net/http"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
)

// A replacement is what is kept of a response that the client does not get: an error that
// has a page, or an upstream's X-Accel-Redirect. finish sends another in its place, once
// the request has given back its server.
type replacement struct {
	head httpmsg.Response
	// page is nil for an X-Accel-Redirect.
	page *config.ErrorPage
}

// holdForReplacement reports whether a response is to be replaced, and if so ends it.
func (x *exchange) holdForReplacement(from source) bool {
	if x.Cause != record.OK || x.replaced != nil {
		return false // finish is sending it
	}
	head := from.Head()
	own, page := head == &x.ownHead, x.pageFor(head.Status)
	switch bare := own && head.Length <= 0; {
	case x.route.AccelRedirect && head.Fields.Get(accelRedirect) != nil:
		page = nil
	case x.failsAsPage(head.Status, bare):
		x.Err = pageStatusError(head.Status)
		discard(from)
		return true
	case page == nil || !bare && (own || !page.Intercept):
		return false
	}
	for _, f := range x.route.filters {
		if f.evenIfReplaced {
			f.response(x, from)
		}
	}
	x.Status, x.replaced = head.Status, &replacement{page: page}
	x.replaced.head.Status, x.replaced.head.Fields = head.Status, head.Fields.Clone()
	discard(from)
	return true
}

func (x *exchange) sendReplacement() {
	if x.replaced.page == nil {
		x.followAccelRedirect()
	} else if x.sendPage(); !x.replying {
		x.Cause = x.answer(x.errorHead(x.Status), nil)
	}
}

// bodyFields describe a request's body, which a subrequest lacks.
var bodyFields = []string{"Content-Type", "Content-Encoding", "Content-Range", "Expect", "Trailer"}

// subrequest has another route answer a GET in place of x.replaced. That request has an
// exchange of its own, which starts on x's route and writes to x's client. x keeps the
// record. If x.replying is false afterwards, nothing was sent.
func (x *exchange) subrequest(work func(sub *exchange) record.Cause) (record.Cause, error) {
	x.holdConfig()
	sub := x.newSubrequest()
	sub.runSteps([]func(*exchange){
		func(sub *exchange) { sub.Cause = work(sub) },
		func(sub *exchange) { sub.client.Watch(nil) },
		(*exchange).reportToUpstream,
		(*exchange).endAttempt,
		(*exchange).reportSide,
		(*exchange).traceSubrequest,
		(*exchange).endClient,
		func(sub *exchange) { sub.client.Watch(nil) },
		(*exchange).stopClock,
	})
	x.Stages, x.Now, x.root().response = sub.Stages, sub.Now, nil
	if x.replying = sub.replying; sub.replying || sub.Cause == record.ClientGone {
		x.Status, x.BytesOut, x.Encoding = sub.Status, sub.BytesOut, sub.Encoding
	}
	if x.Cause == record.OK {
		x.Stage = sub.Stage
	}
	cause, err := sub.Cause, sub.Err
	sub.in.Release()
	sub.recycle()
	return cause, err
}

func (x *exchange) newSubrequest() *exchange {
	in := x.in.Detach()
	in.Client, in.Framing, in.Length, in.Upgrade = x.client, httpmsg.NoBody, httpmsg.NoLength, nil
	if removeFields(&in.Fields, bodyFields); !in.IsHEAD() {
		in.Method = []byte(http.MethodGet)
	}
	in.Fields.RemoveFunc(x.isForgedClaim)
	if x.route.telemetry != nil {
		x.joinTrace()
	}
	x.Enter(x.Stage)
	sub := x.site.begin(in)
	sub.Record = record.Record{
		Listener: x.Listener, Protocol: x.Protocol, Client: x.Client, Route: x.Route, Method: in.Method, Host: x.Host, Path: x.Path,
		RequestID: x.RequestID, TraceID: x.TraceID, Stage: record.Route, Stages: x.Stages, Start: x.Start, Now: x.Now,
	}
	sub.parent, sub.route, sub.viaProxy, sub.limits, sub.rerouting = x, x.route, x.viaProxy, x.limits, x.rerouting
	sub.sentTarget, sub.trace = x.originalTarget(), trace{own: x.trace.own, parent: x.trace.parent}
	sub.mirroring = new(mirroring) // the client's request has been copied, if at all
	return sub
}

// isForgedClaim reports whether only an auth may send a header by x's route. The client's
// credentials do not count, since the next route may ask for them.
func (x *exchange) isForgedClaim(name []byte) bool {
	return x.route.reservesForClaim(name) && !httpmsg.EqualFold(name, "Authorization") && !httpmsg.EqualFold(name, "Cookie")
}

// root returns the exchange of the client's own request.
func (x *exchange) root() *exchange {
	for x.parent != nil {
		x = x.parent
	}
	return x
}

// adaptToParents turns the head that a subrequest is about to send into the client's response.
func (x *exchange) adaptToParents(head *httpmsg.Response) {
	for p := x.parent; p != nil; p = p.parent {
		if p.releaseConfig(); p.replaced.page != nil {
			p.replaced.adaptPage(head, head != &x.ownHead)
		} else {
			p.replaced.adaptAccelRedirect(head, x.route.Respond != nil && x.route.Respond.Template != nil)
		}
	}
}

// carry adds the named fields of the replaced response to head.
func (r *replacement) carry(head *httpmsg.Response, names []string) {
	for _, field := range r.head.Fields {
		if len(field.Value) > 0 && isOneOf(field.Name, names) {
			head.Fields.Add(field.Name, field.Value)
		}
	}
}

// override is carry, but drops head's own fields of those names.
func (r *replacement) override(head *httpmsg.Response, names []string) {
	head.Fields.RemoveFunc(func(name []byte) bool { return isOneOf(name, names) && len(r.head.Fields.Get(string(name))) > 0 })
	r.carry(head, names)
}
