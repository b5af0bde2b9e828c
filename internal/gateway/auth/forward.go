package auth

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// forward is the method that asks a service about the requests of one route.
type forward struct {
	*service
	form      questionForm
	decisions *decisions // nil without a cache
}

func (f *forward) check(r *Request) (*attr.Identity, *Refusal) {
	q, refusal := f.form.fill(r)
	if refusal != nil {
		return nil, refusal
	}
	var d *decision
	if f.decisions != nil {
		d = f.decisions.get(q, r.Now)
	}
	if d != nil {
		f.counts.cached.Add(1)
	} else if d = f.await(r, q); d == nil {
		return nil, unanswered
	}
	if d.refusal != nil && f.Forward.SignIn != nil {
		return nil, signIn(f.Forward.SignIn, r, d.refusal)
	}
	return d.identity, d.refusal
}

// await returns nil if the caller stops waiting.
func (f *forward) await(r *Request, q question) *decision {
	ctx, end := r.waitContext()
	defer end()
	if f.decisions == nil {
		return f.decide(ctx, r, q)
	}
	return f.decisions.resolve(ctx, q, func() *decision { return f.decide(ctx, r, q) })
}

// decide asks the service. The cookies of an answer that admits go to r, and not into the decision.
func (f *forward) decide(ctx context.Context, r *Request, q question) *decision {
	asked, request := mono.Now(), q.request(f.Forward.Method)
	a, err := f.ask(ctx, request)
	if err == nil && f.Forward.ErrorStatus != 0 && a.status/100 != 2 && a.status != http.StatusUnauthorized && a.status != http.StatusForbidden {
		err = fmt.Errorf("the service answered with status %d", a.status)
	}
	if err != nil && ctx.Err() != nil {
		return nil
	} else if err != nil {
		f.counts.failed.Add(1)
		refusal := refuse(serviceUnavailable).because(fmt.Errorf("auth %s: %w", f.Name, err))
		refusal.ErrorStatus = f.Forward.ErrorStatus
		return &decision{refusal: refusal}
	}
	cookies := slices.DeleteFunc(slices.Clone(a.fields), func(f httpmsg.Field) bool { return !isSetCookie(f.Name) })
	var passed []SetCookie
	for _, cookie := range cookies {
		passed = append(passed, SetCookie{cookie, &f.Forward.CookieStatuses})
	}
	a.fields.RemoveFunc(func(name []byte) bool { return isSetCookie(name) || httpmsg.EqualFold(name, "Date") })

	d, keep := &decision{size: a.fields.Size() + len(a.fields)*fieldSize}, f.Forward.Cache.TTL
	if a.status/100 == 2 {
		f.counts.allowed.Add(1)
		r.SetCookies = append(r.SetCookies, passed...)
		d.identity, d.private = f.identify(a.fields.Clone()), startsSession(cookies, request.Fields)
		d.size += len(d.identity.Headers) * fieldSize
	} else {
		f.counts.refused.Add(1)
		d.refusal = &Refusal{Status: a.status, Fields: a.fields, Body: a.body, Cookies: passed, Relayed: true, reason: serviceRefused}
		// A redirect to sign in usually has a state that is good for one browser, once.
		d.private = len(cookies) > 0 || a.fields.Get("Location") != nil ||
			a.status != http.StatusUnauthorized && a.status != http.StatusForbidden
		d.size, keep = d.size+cap(a.body), f.Forward.Cache.Refusals
	}
	allowed, shared := lifetime(a.fields, keep)
	d.expires, d.private = asked.After(allowed), d.private || !shared
	return d
}

// A SetCookie is a service's cookie for the client. It goes only with a response that has one of the statuses.
type SetCookie struct {
	httpmsg.Field
	Statuses *config.StatusSet
}

func isSetCookie(name []byte) bool { return httpmsg.EqualFold(name, "Set-Cookie") }

// identify makes each field of an answer a claim.
func (s *service) identify(fields httpmsg.Fields) *attr.Identity {
	claims := make(httpmsg.Fields, 0, len(fields))
	for _, field := range fields {
		if i := slices.IndexFunc(claims, func(c httpmsg.Field) bool { return httpmsg.EqualFold(c.Name, field.Name) }); i >= 0 {
			claims[i].Value = append(append(claims[i].Value, ", "...), field.Value...)
		} else {
			claims.Add(field.Name, slices.Clip(field.Value))
		}
	}
	identity := newIdentity(s.Auth, claims.Get(s.Forward.Subject), claims)
	for _, name := range s.Forward.CopyHeaders {
		for _, field := range fields {
			if len(field.Value) > 0 && httpmsg.EqualFold(field.Name, name) {
				identity.Headers = append(identity.Headers, field)
			}
		}
	}
	return identity
}

// startsSession reports whether a service gave a new cookie to a client that it could not
// tell from others. The identity then belongs to that cookie, and not to the key.
func startsSession(cookies, sent httpmsg.Fields) bool {
	return sent.Get("Authorization") == nil && slices.ContainsFunc(cookies, func(set httpmsg.Field) bool {
		name, _, _ := bytes.Cut(set.Value, []byte("="))
		had, _ := attr.Cookie(sent, string(bytes.TrimSpace(name)), attr.First)
		return len(had) == 0
	})
}

// lifetime lets an answer's Cache-Control shorten the time for which it is kept, or forbid
// using it for any other request. "private" does not: the key has the client's credentials.
func lifetime(fields httpmsg.Fields, most time.Duration) (_ time.Duration, shared bool) {
	for _, field := range fields {
		if !httpmsg.EqualFold(field.Name, "Cache-Control") {
			continue
		}
		for directive := range httpmsg.Elements(field.Value) {
			switch name, value, _ := bytes.Cut(directive, []byte("=")); {
			case httpmsg.EqualFold(name, "no-store"), httpmsg.EqualFold(directive, "no-cache"):
				return 0, false
			case httpmsg.EqualFold(name, "max-age"), httpmsg.EqualFold(name, "s-maxage"):
				seconds, _ := httpmsg.ParseDecimal(bytes.Trim(value, `"`))
				if seconds == 0 {
					return 0, false
				}
				most = min(most, time.Duration(min(seconds, int64(most/time.Second)+1))*time.Second)
			}
		}
	}
	return most, true
}
