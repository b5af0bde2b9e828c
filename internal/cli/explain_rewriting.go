package cli

import (
	"cmp"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/variable"
)

const refusedValue = "400, a value in the request cannot stand in the URL that the route makes"

func (e *explanation) explainRedirect(r *config.Route, prefix int) {
	if !r.IsPrefix() {
		prefix = -1
	}
	if location, ok := route.AppendLocation(nil, r.Redirect, &e.request, prefix); ok {
		e.row("reply", "%d to %s", r.Redirect.Status, location)
	} else {
		e.row("reply", refusedValue)
	}
}

// rewritten returns the target as the route passes it on.
func (e *explanation) rewritten(r *config.Route, prefix int) (target []byte, ok bool) {
	switch target = e.request.Target; {
	case r.Rewrite != nil:
		target, url := route.AppendTarget(nil, r.Rewrite, &e.request)
		return target, !url.Refused
	case r.ReplacePrefix != "":
		return route.AppendRewritten(nil, target, prefix, r), true
	}
	return target, true
}

func (e *explanation) explainRewriting(r *config.Route, prefix int) {
	if target, ok := e.rewritten(r, prefix); ok && e.isBypass(r, target) {
		e.row("reply", "400, the server would get %s, which another route protects", target)
	} else if ok {
		e.row("sends", "%s %s", e.method, target)
		e.explainScript(r, string(target))
	} else {
		e.row("reply", refusedValue)
	}
	switch {
	case r.UpstreamHost == config.ServerHost:
		e.row("host", "the chosen server's")
	case r.HasVariableHost():
		e.row("host", "%s", e.shown(r.UpstreamHost, variable.Plain))
	default:
		e.row("host", "%s", cmp.Or(r.UpstreamHost, e.host))
	}
	e.explainReplacements("Location", r.Locations)
	e.explainReplacements("a cookie's Domain", r.CookieDomains)
	e.explainReplacements("a cookie's Path", r.CookiePaths)
	for _, f := range r.CookieFlags {
		e.row("response", "for the cookie %s, replaces %s by %s", f.Name, strings.Join(f.Remove, ", "), cmp.Or(strings.Join(f.Add, "; "), "nothing"))
	}
	if r.AccelRedirect {
		e.row("response", "follows X-Accel-Redirect")
	}
}

func (e *explanation) explainReplacements(what string, all []config.Replacement) {
	for _, r := range all {
		switch {
		case r.IsDefault():
			e.row("response", "rewrites %s from the server's URL to the route's path", what)
		case r.Expr != nil:
			e.row("response", "rewrites %s from ~%s to %s", what, r.Expr, r.To)
		default:
			e.row("response", "rewrites %s from %s to %s", what, r.From, r.To)
		}
	}
}

// shown fills in the variables that the sample request has a value for, and names the rest.
func (e *explanation) shown(text string, syntax variable.Syntax) string {
	t := config.MustTemplate(text)
	for i, part := range t {
		if part.Kind == variable.Var || part.Kind.Phase() > variable.Routed || len(e.request.AppendPart(nil, part)) == 0 {
			t[i] = variable.Part{Kind: variable.Literal, Text: part.String()}
		}
	}
	return string(e.request.AppendIn(nil, t, syntax))
}

func (e *explanation) explainEdits(label string, edits config.HeaderEdits) {
	e.explainSomeEdits(label, edits, "")
	for _, some := range edits.ForStatus {
		e.explainSomeEdits(label, some.HeaderEdits, ", for status "+some.Statuses.String())
	}
}

func (e *explanation) explainSomeEdits(label string, edits config.HeaderEdits, when string) {
	for _, name := range edits.Remove {
		e.row(label, "removes %s%s", name, when)
	}
	if edits.Expires > config.ZeroLifetime {
		e.row(label, "expires after %s%s", shortDuration(edits.Expires), when)
	} else if edits.Expires != 0 {
		e.row(label, "expires at once%s", when)
	}
	for _, header := range edits.Set {
		e.row(label, "sets %s%s%s", header.Name, e.variablesOf(header), when)
	}
	for _, header := range edits.Add {
		e.row(label, "adds %s%s%s", header.Name, e.variablesOf(header), when)
	}
}

// variablesOf shows a header's value without its literal text, which may be a secret.
func (e *explanation) variablesOf(header config.Header) string {
	t := config.MustTemplate(header.Value)
	if t.Constant() {
		return ""
	}
	for i := range t {
		if t[i].Kind == variable.Literal {
			t[i].Text = "..."
		}
	}
	return ": " + e.shown(t.String(), variable.HeaderValue)
}
