// Package auth finds out who sent a request, and whether a route admits them. Start
// reading at Policy.Check. Each kind of auth is a method: a JWT, a password, an API
// key or a service's decision.
//
// Whatever is slow to check is checked once and then kept, so that later requests cost
// a hash and a few comparisons, and allocate nothing.
package auth

import (
	"context"
	"net/http"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A Policy decides whom one route admits. It is safe for concurrent use.
type Policy struct {
	registry *Registry
	methods  []method
	mode     config.AuthMode
	skip     config.Ranges
	require  []requirement
}

// A method checks one kind of credentials, and returns either an identity or a refusal.
type method interface {
	check(*Request) (*attr.Identity, *Refusal)
}

// A Request is what a policy judges. Reuse it, since it keeps the memory that checks need.
type Request struct {
	attr.Request
	Caller Caller
	Now    mono.Time
	// OriginalTarget is the client's own, before any reroute.
	OriginalTarget []byte
	// KeyQuery is the client's query, with the API keys that the targets no longer have.
	KeyQuery []byte
	// SetCookies gets the cookies that an auth service sets as it admits the request.
	SetCookies []SetCookie

	text   []byte
	fields httpmsg.Fields
}

// waitContext is Caller.WaitContext. Ending the wait brings Now up to date for the next method.
func (r *Request) waitContext() (ctx context.Context, end func()) {
	ctx, cancel := r.Caller.WaitContext()
	return ctx, func() { cancel(); r.Now = mono.Now() }
}

// A Caller is whoever waits for a check.
type Caller interface {
	// WaitContext is called before any wait. The context ends when the caller no
	// longer wants the answer.
	WaitContext() (context.Context, context.CancelFunc)
	// MayUseCookies is called when a JWT is in a cookie. It reports false if a
	// page that the route does not trust has made the browser send the request.
	MayUseCookies() bool
	// AppendForwarded appends the request's fields as a server may believe them.
	AppendForwarded(httpmsg.Fields) httpmsg.Fields
}

// Check admits a request unless it returns a refusal. The identity is nil for a
// client that the route admits without credentials.
func (p *Policy) Check(r *Request) (identity *attr.Identity, refusal *Refusal) {
	if len(p.skip) > 0 && p.skip.Contains(r.Client) {
		return nil, nil
	}
	if p.mode == config.AuthAll {
		identity, refusal = p.checkAll(r)
	} else {
		identity, refusal = p.checkAny(r)
	}
	for i := 0; refusal == nil && i < len(p.require); i++ {
		if required := &p.require[i]; !required.metBy(identity) {
			refusal = required.refusal
		}
	}
	if refusal != nil && refusal != unanswered {
		p.registry.refusals[refusal.reason].Add(1)
	}
	return identity, refusal
}

// checkAny lets the first method that admits the request decide.
func (p *Policy) checkAny(r *Request) (*attr.Identity, *Refusal) {
	refusals := make([]*Refusal, 0, 4)
	for _, m := range p.methods {
		identity, refusal := m.check(r)
		if refusal == nil || refusal == unanswered || refusal.isMalformed() {
			return identity, refusal
		}
		refusals = append(refusals, refusal)
	}
	if p.mode == config.AuthOptional && !slices.ContainsFunc(refusals, func(r *Refusal) bool { return !r.asksToSignIn() }) {
		return nil, nil
	}
	chosen := slices.MaxFunc(refusals, func(a, b *Refusal) int { return a.rank() - b.rank() })
	if len(refusals) == 1 || chosen.Status != http.StatusUnauthorized {
		return nil, chosen
	}
	return nil, chosen.withChallengesOf(refusals)
}

// checkAll lets each method use the claims of those before it.
func (p *Policy) checkAll(r *Request) (*attr.Identity, *Refusal) {
	var all *attr.Identity
	for _, m := range p.methods {
		identity, refusal := m.check(r)
		if refusal != nil {
			return nil, refusal
		}
		all = join(all, identity)
		r.Identity = all
	}
	return all, nil
}
