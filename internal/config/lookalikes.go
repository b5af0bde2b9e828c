package config

import (
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

// This file reports text that is meant as a variable, but would be sent as it stands.

// A lookalike is a mistake only if the route has a capture of that name.
type lookalike struct {
	at            field
	written, name string
}

var (
	dollarGroup = regexp.MustCompile(`\\?\$([1-9]|[A-Za-z_]\w*)`)
	onlyBraces  = regexp.MustCompile(`^\{ *([\w.-]+) *\}$`)
)

// checkDollarGroups finds groups that are written as in nginx, like $1. groups is nil unless a
// regular expression of its own chooses the text. Then they would be those of the route's path.
func (b *builder) checkDollarGroups(s *string, groups *regex.Expr) {
	for _, m := range dollarGroup.FindAllStringSubmatch(*s, -1) {
		switch l := (lookalike{b.at(s), m[0], m[1]}); {
		case l.written[0] == '\\':
		case groups != nil && groups.Group(l.name) >= 0:
			l.report(variable.Match)
		case groups == nil && b.route >= 0:
			b.lookalikes = append(b.lookalikes, l)
		}
	}
}

// checkBraces finds a header's value that is nothing but a near miss, like {host} or {client_ip}.
func (b *builder) checkBraces(s *string) {
	m := onlyBraces.FindStringSubmatch(*s)
	if m == nil || strings.Contains(m[1], ".") && !strings.Contains(*s, " ") {
		return
	}
	l := lookalike{b.at(s), m[0], m[1]}
	if meant, ok := variable.FromNginx(l.name); ok {
		l.warn(meant)
	} else if meant, err := variable.ParseName(strings.Replace(l.name, "_", ".", 1)); err == nil {
		l.warn(meant)
	} else if b.route >= 0 {
		b.lookalikes = append(b.lookalikes, l)
	}
}

// checkLookalikes is called once the route's paths are known.
func (b *builder) checkLookalikes(r *placedRoute) {
	hasRegex := slices.ContainsFunc(r.patterns, func(p Pattern) bool { return p.Regex != nil })
	for _, l := range b.lookalikes {
		if (hasRegex || l.written[0] == '{') && slices.Contains(r.CaptureNames(), l.name) {
			l.report(variable.Path)
		}
	}
	b.lookalikes = b.lookalikes[:0]
}

// report only warns of a group's name, since that may well be meant as text.
func (l lookalike) report(kind variable.Kind) {
	meant := variable.Part{Kind: kind, Text: l.name}
	if l.written[0] == '$' && l.name[0] <= '9' {
		l.at.fail(`%s has nginx's %s; write %v in quotes, or \%[2]s for the text itself`, l.at.key(), l.written, meant)
	} else {
		l.warn(meant)
	}
}

func (l lookalike) warn(meant variable.Part) {
	l.at.warn("%s has %s, which is sent as it stands; for the variable, write %v", l.at.key(), l.written, meant)
}

// checkDollarsInBody leaves scripts alone, which have variables of their own.
func checkDollarsInBody(at field, body, contentType string) {
	if variable.SyntaxOfBody(contentType) == variable.Code || strings.Contains(strings.ToLower(body), "<script") {
		return
	}
	for _, m := range dollarGroup.FindAllStringSubmatch(body, -1) {
		if meant, ok := variable.FromNginx(m[1]); ok && m[0][0] == '$' {
			lookalike{at, m[0], m[1]}.warn(meant)
			return
		}
	}
}
