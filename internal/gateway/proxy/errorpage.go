package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

var (
	// errorFields tell a client what to do about an error, so its page keeps them.
	errorFields = []string{"Retry-After", "WWW-Authenticate", "Allow", "Content-Range", "Proxy-Status"}
	// conditionFields are about the resource that was asked for, and not about its error page.
	conditionFields = []string{"Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since"}
	// pageFields would let a cache keep the error for as long as the page.
	pageFields = []string{"ETag", "Last-Modified", "Accept-Ranges", "Cache-Control", "Expires", "Age"}

	errPageAddsLoad  = errors.New("fetching the page would add to the load that caused the error")
	errPageIsRefused = errors.New("the page's route would serve the path that was refused; give it a rewrite with a fixed path")
)

type pageStatusError int

func (e pageStatusError) Error() string { return "the page has status " + strconv.Itoa(int(e)) }

// pageBodiesOf copies each page once, however many routes inherit it.
func pageBodiesOf(routes []*config.Route) map[*config.Respond][]byte {
	bodies := map[*config.Respond][]byte{}
	for _, r := range routes {
		for i := range r.ErrorPages {
			if page := r.ErrorPages[i].Respond; page != nil && bodies[page] == nil {
				bodies[page] = []byte(page.Body)
			}
		}
	}
	return bodies
}

// pageOwner returns the request whose error page x is fetching, or nil.
func (x *exchange) pageOwner() *exchange {
	for x = x.parent; x != nil && x.replaced.page == nil; {
		x = x.parent
	}
	return x
}

// pageFor returns the route's page for a status, or nil. A page has no pages, and neither has
// a client that reads no body with an error.
func (x *exchange) pageFor(status int) *config.ErrorPage {
	page := x.route.ErrorPages.For(status)
	if page == nil || x.Method == nil || x.pageOwner() != nil || x.isExtendedConnect() || isGRPC(x.in.Fields.Get("Content-Type")) {
		return nil
	}
	return page
}

// sendPageFor reports whether it sent a page in place of one of the gateway's own errors.
func (x *exchange) sendPageFor(p problem) bool {
	page := x.pageFor(p.status)
	if page == nil || x.Cause == record.Evicted || x.Cause == record.Shutdown || x.Cause == record.Panic {
		return false
	}
	head, body := x.problemResponse(p)
	if body == nil {
		return false // memory is short
	}
	x.replaced = &replacement{*head, page}
	x.replaced.head.Fields = head.Fields.Clone()
	cause, reason := x.Cause, x.Err
	x.sendPage()
	x.Cause, x.Err = cause, reason
	return x.replying
}

// sendPage sends the page of x.replaced. If x.replying is false afterwards, the page has failed.
func (x *exchange) sendPage() {
	if x.route.readsQueryKeys {
		x.takeQueryKeys() // the request may have failed before it was authenticated
	}
	x.response = &x.replaced.head
	cause, err := x.answerWithPage(x.replaced.page)
	if x.replying {
		x.Cause, x.Err = cause, err
		return
	}
	const message = "an error page failed, so the plain error was sent"
	if log := x.site.proxy.throttled(logs.Topic{Message: message, Where: x.Route}); log != nil && cause != record.ClientGone {
		log.Warn(message, "route", x.Route, "status", x.replaced.head.Status, "cause", cause.String(), "error", err)
	}
}

func (x *exchange) answerWithPage(page *config.ErrorPage) (record.Cause, error) {
	var head *httpmsg.Response
	var body []byte
	switch request := x.attrs(); {
	case page.Reroute != nil:
		return x.fetchPage(page.Reroute)
	case page.Redirect != nil:
		filled, ok := route.AppendLocation(x.scratch, page.Redirect, &request, -1)
		if !ok {
			return record.AmbiguousPath, errBadValue
		}
		location := x.keep(filled)
		head = x.errorHead(page.Redirect.Status)
		if len(x.fill(page.Redirect.To, variable.Plain)) > 0 { // "/" would lead back to the error
			head.Fields.Add(locationName, location)
		}
	default:
		if respond := page.Respond; respond.Template != nil {
			body = x.fill(respond.Template, respond.Syntax)
		} else {
			body = x.site.pageBodies[respond]
		}
		head = x.errorHead(cmp.Or(page.Status, x.replaced.head.Status))
		x.setPageType(&head.Fields)
	}
	// The stage stays the one in which the request failed.
	if cause := x.send(x.fromGateway(head, body)); cause != record.OK {
		return cause, x.Err
	}
	return record.OK, nil
}

// errorHead begins the gateway's own response in place of x.replaced.
func (x *exchange) errorHead(status int) *httpmsg.Response {
	head := x.newHead(status)
	x.replaced.keepErrorFields(head)
	return head
}

func (r *replacement) keepErrorFields(head *httpmsg.Response) {
	if head.Close = r.head.Close; head.Status >= http.StatusBadRequest {
		r.override(head, errorFields)
	} else if head.Status/100 == 3 {
		r.override(head, []string{"WWW-Authenticate"}) // a client that is no browser may still answer it
	}
}

// setPageType also follows the route's header edits, since the body is escaped for its own type.
func (x *exchange) setPageType(fields *httpmsg.Fields) {
	if page := x.replaced.page; page != nil && page.Respond != nil {
		fields.Remove(contentTypeName)
		fields.Add(contentTypeName, x.keep(append(x.scratch, page.Respond.ContentType...)))
	}
}

func (x *exchange) fetchPage(by *config.Reroute) (record.Cause, error) {
	if !x.hasRoomForPage() {
		return record.GatewayOverloaded, errPageAddsLoad
	}
	work := func(sub *exchange) record.Cause { return sub.rerouteByName(by.Route) }
	if by.To != nil {
		request := x.attrs()
		filled, url := route.AppendTarget(x.scratch, by.To, &request)
		if url.Refused {
			return record.AmbiguousPath, errBadValue
		}
		target := x.keep(filled)
		work = func(sub *exchange) record.Cause { return sub.rerouteTo(target, by, url) }
	}
	return x.subrequest(func(sub *exchange) record.Cause {
		sub.reroutes, sub.fixedPath = 0, false // a loop may have a page too
		removeFields(&sub.in.Fields, conditionFields)
		return work(sub)
	})
}

// hasRoomForPage counts a request that failed early against the gateway's own limits.
func (x *exchange) hasRoomForPage() bool {
	switch x.Cause {
	case record.GatewayOverloaded, record.ClientLimit, record.OutOfDescriptors, record.BufferFull:
		return false
	}
	if x.guarded || x.parent != nil {
		return true
	}
	stage, reason, retryAfter := x.Stage, x.Err, x.retryAfter
	cause := x.protect()
	x.client.Watch(nil)
	x.Enter(stage)
	x.Err, x.retryAfter = reason, retryAfter
	return cause == record.OK
}

// isPageOfRefusal reports whether x fetches the page of a request that a route did not admit.
func (x *exchange) isPageOfRefusal() bool {
	owner := x.pageOwner()
	return owner != nil && (!owner.admitted || owner.route.RefusesAll() || owner.Cause == record.AmbiguousPath)
}

// servesRefusedPath reports whether a page would be the very thing that its request was refused.
// No look-up has applied the protections of the path that a pathless route is given.
func (x *exchange) servesRefusedPath() bool {
	r := x.route
	return r.Pathless && (r.Upstream != nil || r.Files != nil) && !x.fixedPath && !x.hasFixedRewrite() && x.isPageOfRefusal()
}

// addsLoad reports whether forwarding for a page would undo the limit that caused its error.
func (x *exchange) addsLoad() bool {
	owner := x.pageOwner()
	return owner != nil && (owner.Cause == record.RateLimited || owner.Cause == record.Shed) && x.route.ReachesServerOf(owner.route.Route)
}

// failsAsPage reports whether x fetches a page, and has found an error of the gateway's own,
// with no body, instead. Whatever a server answers is the page.
func (x *exchange) failsAsPage(status int, bare bool) bool {
	owner := x.pageOwner()
	return owner != nil && bare && status >= http.StatusBadRequest && owner.replaced.page.Status != config.OwnStatus
}

// adaptPage gives a page the status that it goes out with. A server decides for itself how long
// its page may be kept. Of the gateway's own responses, a redirect stays one.
func (r *replacement) adaptPage(head *httpmsg.Response, fromServer bool) {
	if r.page.Status != config.OwnStatus && (fromServer || head.Status/100 != 3) {
		if !httpmsg.StatusHasBody(head.Status) {
			head.Length = 0
		}
		head.Status, head.Reason = cmp.Or(r.page.Status, r.head.Status), nil
		control := head.Fields.Get("Cache-Control")
		if fromServer {
			head.Fields.Remove([]byte("Accept-Ranges"))
		} else if removeFields(&head.Fields, pageFields); bytes.Contains(control, []byte("no-store")) {
			head.Fields.Add(cacheControlName, control) // that can only shorten the error's life
		}
	}
	r.keepErrorFields(head)
}

// scriptTarget is the target by which a FastCGI application chooses what to answer.
func (x *exchange) scriptTarget() []byte {
	if x.isPageOfRefusal() {
		return x.rewrittenTarget()
	}
	return x.originalTarget()
}
