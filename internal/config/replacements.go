package config

import (
	"regexp"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

const maxReplacements = 64 // in one list

// ResponseRewrites turn the URLs in an upstream's response into those that clients use.
// In each list, the first item that matches applies.
type ResponseRewrites struct {
	Locations, CookieDomains, CookiePaths []Replacement
}

// A Replacement replaces a value that Regexp matches, or else the start of one that begins with
// From. With neither, it leads from the server's own URL to what the route matched.
type Replacement struct {
	Regexp   *regexp.Regexp
	From, To variable.Template
}

// IsDefault reports whether the replacement follows from the route and its server.
func (r *Replacement) IsDefault() bool { return r.Regexp == nil && r.From == nil }

// responseRewrites replaces the parts of r that s sets.
func (b *builder) responseRewrites(s *spec.Route, r ResponseRewrites) ResponseRewrites {
	if b.at(&s.RewriteLocation).given() {
		r.Locations = nil
	}
	for _, item := range atMost(b, maxReplacements, "replacements", items(b, &s.RewriteLocation)) {
		switch on, _ := parseBool(item.From); {
		case item.Off:
		case (on || item.From == "default") && item.To == "":
			r.Locations = append(r.Locations, Replacement{})
		default:
			const advice = `write default, or {from: "http://app:9000/", to: /app/}`
			b.at(item).require(&item.From, advice)
			b.at(item).require(&item.To, advice)
			r.Locations = append(r.Locations, b.replacement(&item.From, &item.To))
		}
	}
	if cookies := s.RewriteCookies; cookies != nil {
		r.CookieDomains, r.CookiePaths = b.replacements(cookies.Domain), b.replacements(cookies.Path)
		for _, domain := range r.CookieDomains { // they are compared in lower case, with no leading dot
			if domain.From.Constant() && len(domain.From) > 0 {
				domain.From[0].Text = strings.ToLower(strings.TrimPrefix(domain.From[0].Text, "."))
			}
		}
	}
	return r
}

func (b *builder) replacements(pairs []spec.Pair) (all []Replacement) {
	for _, pair := range atMost(b, maxReplacements, "replacements", pointers(pairs)) {
		all = append(all, b.replacement(&pair.Name, &pair.Value))
	}
	return all
}

func (b *builder) replacement(from, to *string) (r Replacement) {
	var ok bool
	if strings.HasPrefix(*from, "~") {
		r.Regexp, ok = parseItem(b, from, parseTilde)
	} else if r.From, ok = b.template(from, variable.Answering); *from == "" && b.at(from).usable() {
		b.at(from).fail("there is nothing to replace; write how the value starts")
	}
	if r.To = parse(b, to, nil, parseOneLine); ok {
		b.useVariables(b.at(to), r.To, variable.Answering, r.Regexp)
	}
	return r
}
