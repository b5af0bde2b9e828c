package proxy

import (
	"context"
	"net/http"
	"time"

	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/gateway/cors"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
)

// authState is what authentication leaves for the rest of a request, on whichever route that ends.
type authState struct {
	// keyQuery is the query as it was before API keys were taken out of it.
	keyQuery []byte
	// secretHeaders hold the API keys of the routes that the request has left.
	secretHeaders []string
	// authCookies are the Set-Cookie fields that auth services have for this request's client.
	authCookies []auth.SetCookie
}

// authenticate finds the client's identity, if the route needs one.
func (x *exchange) authenticate() record.Cause {
	if x.route.auth == nil {
		return record.OK
	}
	x.Enter(record.Auth)
	if x.route.readsQueryKeys {
		x.takeQueryKeys()
	}
	r := &x.authRequest
	r.Request, r.Caller, r.Now = x.attrs(), x, x.Now
	r.OriginalTarget, r.KeyQuery, r.SetCookies = x.originalTarget(), x.keyQuery, x.authCookies
	identity, refusal := x.route.auth.Check(r)
	if x.authCookies = r.SetCookies; identity != nil {
		x.identity = identity // also one that lacks a claim, for the log
	}
	if refusal == nil {
		x.Enter(record.Route)
		return record.OK
	}
	x.Enter(record.Auth)
	x.limits.Unauthenticated(x.Now)
	if x.aborted() != nil || (x.deadline != 0 && x.Now >= x.deadline) {
		return x.interrupted()
	}
	return x.refuseClient(refusal)
}

func (x *exchange) refuseClient(refusal *auth.Refusal) record.Cause {
	x.Err, x.authCookies = refusal, append(x.authCookies, refusal.Cookies...)
	switch {
	case refusal.Status == http.StatusServiceUnavailable:
		if x.retryAfter = time.Second; refusal.Failure != nil {
			x.site.proxy.logAuthFailure(x.Route, refusal.Failure)
		}
		return record.AuthUnavailable
	case refusal.Status == http.StatusUnauthorized || refusal.Status/100 == 3:
		return record.Unauthenticated
	case refusal.Status == http.StatusForbidden || refusal.Relayed:
		return record.Forbidden
	case refusal.AboutPath():
		return record.AmbiguousPath
	}
	return record.BadRequest
}

// relayRefusal is problemResponse for a refusal in an auth service's own words.
func (x *exchange) relayRefusal(refusal *auth.Refusal) (*httpmsg.Response, []byte) {
	head := x.newHead(refusal.Status)
	if head.Fields = append(head.Fields, refusal.Fields...); refusal.Body == nil {
		return head, []byte{} // nil would also rule out an error page
	}
	return head, refusal.Body
}

var privateResponse = []byte("private")

// addAuthCookies gives the client its cookies, and keeps caches on the way from giving them to anyone else.
func (x *exchange) addAuthCookies(from source) source {
	head := from.Head()
	had := len(head.Fields)
	for _, cookie := range x.authCookies {
		if cookie.Statuses.Has(head.Status) {
			head.Fields = append(head.Fields, cookie.Field)
		}
	}
	if len(head.Fields) > had && !isPrivate(head.Fields) {
		head.Fields.Add(cacheControlName, privateResponse)
	}
	return from
}

func isPrivate(fields httpmsg.Fields) bool {
	for directive := range httpmsg.Elements(fields.Get("Cache-Control")) {
		if httpmsg.EqualFold(directive, "no-store") || httpmsg.EqualFold(directive, "private") {
			return true
		}
	}
	return false
}

// WaitContext implements auth.Caller.
func (x *exchange) WaitContext() (context.Context, context.CancelFunc) {
	x.client.Watch(x)
	return x.context()
}

// MayUseCookies implements auth.Caller.
func (x *exchange) MayUseCookies() bool {
	// A client that forges the field only makes the check stricter for itself.
	encrypted := x.in.Peer.TLS || httpmsg.EqualFold(x.in.Fields.Get("X-Forwarded-Proto"), "https")
	return cors.MayUseCookies(&x.in.Request, encrypted, x.route.cors)
}

// AppendForwarded implements auth.Caller.
func (x *exchange) AppendForwarded(fields httpmsg.Fields) httpmsg.Fields {
	return x.forwardedFields(fields)
}
