package config

import (
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

const maxReplacements = 64 // in one list

// ResponseRewrites turn the URLs in an upstream's response into those that clients use.
// In each list, the first item that matches applies.
type ResponseRewrites struct {
	Locations, CookieDomains, CookiePaths []Replacement
	CookieFlags                           []CookieFlags
}

// RewritesURLs reports whether r changes anything.
func (r *ResponseRewrites) RewritesURLs() bool {
	return len(r.Locations)+len(r.CookieDomains)+len(r.CookiePaths)+len(r.CookieFlags) > 0
}

// CookieFlags change the cookies whose name is Name or matches Expr. The name "*" takes any.
type CookieFlags struct {
	Name string
	Expr *regex.Expr
	// Remove has the names of attributes, and also those of Add.
	Remove, Add []string
}

// A Replacement replaces a value that Expr matches, or else the start of one that begins with
// From. With neither, it leads from the server's own URL to what the route matched.
type Replacement struct {
	Expr     *regex.Expr
	From, To variable.Template
}

// IsDefault reports whether the replacement follows from the route and its server.
func (r *Replacement) IsDefault() bool { return r.Expr == nil && r.From == nil }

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
		r.CookieFlags = nil
		for _, item := range atMost(b, maxReplacements, "cookies", pointers(cookies.Flags)) {
			r.CookieFlags = append(r.CookieFlags, b.cookieFlags(item))
		}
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
		r.Expr, ok = parseItem(b, from, parseTilde)
	} else if r.From, ok = b.template(from, variable.Answering); *from == "" && b.at(from).usable() {
		b.at(from).fail("there is nothing to replace; write how the value starts")
	}
	if r.To = parse(b, to, nil, parseOneLine); ok {
		b.useVariables(b.at(to), r.To, variable.Answering, r.Expr)
		b.checkDollarGroups(to, r.Expr)
	}
	return r
}

var cookieAttributes = []string{"Secure", "HttpOnly", "SameSite=Strict", "SameSite=Lax", "SameSite=None", "Partitioned"}

// parseCookieFlag returns the attribute that a flag names, and a "-" before one that it removes.
func parseCookieFlag(text string) (string, error) {
	var known []string
	for _, attribute := range cookieAttributes {
		name, _, _ := strings.Cut(attribute, "=")
		if strings.EqualFold(text, attribute) {
			return attribute, nil
		} else if strings.EqualFold(text, "no"+name) {
			return "-" + name, nil
		}
		known = addNames(known, strings.ToLower(attribute), "no"+strings.ToLower(name))
	}
	return "", checkChoice(text, known...)
}

func (b *builder) cookieFlags(s *spec.CookieFlags) CookieFlags {
	f := CookieFlags{Name: s.Name}
	if strings.HasPrefix(s.Name, "~") {
		f.Expr, _ = parseItem(b, &s.Name, parseTilde)
	}
	for _, flag := range parseEach(b, &s.Flags, parseCookieFlag) {
		attribute, removes := strings.CutPrefix(flag, "-")
		name, _, _ := strings.Cut(attribute, "=")
		if slices.Contains(f.Remove, name) {
			b.at(&s.Flags).fail("the flags of %s say two things of %s; keep one", quote(s.Name), name)
		}
		if f.Remove = append(f.Remove, name); !removes {
			f.Add = append(f.Add, attribute)
		}
	}
	return f
}
