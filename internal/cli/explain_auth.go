package cli

import (
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
)

// explainForwardAuth leaves out the query and the values of headers, which may hold credentials.
func (e *explanation) explainForwardAuth(name string, f *config.ForwardAuth) {
	path, _, _ := strings.Cut(f.Target.String(), "?")
	service := "upstream " + f.Upstream.Name
	if f.Upstream.Name == config.AuthUpstream(name) {
		service = f.Upstream.Servers[0].URL
	}
	e.row("auth", "%s: asks %s with %s %s; 503 after %s", name, service, f.Method, path, shortDuration(f.Timeout))

	var sent []string
	for part, ignored := range map[string]bool{"address": f.Cache.IgnoreAddress, "method": f.Cache.IgnoreMethod, "target": f.Cache.IgnoreTarget} {
		if !ignored {
			sent = append(sent, part)
		}
	}
	sent = slices.Concat(slices.Sorted(slices.Values(append(sent, "host", "scheme"))), f.SendHeaders)
	if f.SendHeaders == nil {
		sent = append(sent, "the client's headers")
	}
	for _, h := range f.SetHeaders {
		sent = append(sent, h.Name)
	}
	e.row("", "sends %s", strings.Join(sent, ", "))
	if c := f.Cache; c.Refusals > 0 {
		e.row("", "caches by those for %s, and a refusal for %s", shortDuration(c.TTL), shortDuration(c.Refusals))
	} else if c.TTL > 0 {
		e.row("", "caches by those for %s, but no refusal", shortDuration(c.TTL))
	}
	if f.Subject != "" {
		e.row("", "takes the user's name from %s", f.Subject)
	} else {
		e.row("", "learns no user's name, so limits by user go by address; subject names a header for it")
	}
	if len(f.CopyHeaders) > 0 {
		e.row("", "copies %s from the answer", strings.Join(f.CopyHeaders, ", "))
	}
	if f.SignIn != nil {
		e.row("", "sends a browser to %s in place of a 401", f.SignIn)
	}
}

func (e *explanation) explainAPIKeys(name string, k *config.APIKeys) {
	e.row("auth", "%s: an API key from %s, which has %d", name, k.File, len(k.Loaded))
	fate := "is not passed on"
	if k.Pass {
		fate = "is passed on"
	}
	if k.Header != "" {
		e.row("", "in the header %s, which %s", k.Header, fate)
	}
	if k.Query != "" {
		e.row("", "in the query parameter %s, which %s", k.Query, fate)
	}
	if k.Query != "" && !k.Pass {
		e.request.Target = attr.AppendWithoutParameters(nil, e.request.Target, []string{k.Query})
	}
}
