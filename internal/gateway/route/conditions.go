package route

import (
	"net/netip"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A verdict says whether conditions hold as the gateway reads the request, may hold as
// some server reads it, and must hold as every server does.
type verdict struct{ holds, may, must bool }

var (
	always = verdict{true, true, true}
	never  = verdict{}
)

func (v verdict) and(w verdict) verdict {
	return verdict{v.holds && w.holds, v.may && w.may, v.must && w.must}
}
func (v verdict) or(w verdict) verdict {
	return verdict{v.holds || w.holds, v.may || w.may, v.must || w.must}
}
func (v verdict) not() verdict { return verdict{!v.holds, !v.must, !v.may} }

// An assumption names the conditions that count in a route's favour, for a CORS preflight.
type assumption uint8

const (
	assumeNothing assumption = iota
	assumeHeaders            // those that the preflight announces
	assumeCookies            // as well as those headers
)

// judge tests the conditions of an endpoint's choice.
func (s *search) judge(c *choice) verdict {
	if !s.conditional {
		return always
	}
	return s.judgeRoute(s.routes[c.route], &s.patterns[c.route][c.path])
}

func (s *search) judgeRoute(r *config.Route, p *config.Pattern) verdict {
	s.pattern = p
	v := always
	if len(r.When) > 0 {
		v = s.judgeAny(r.When, always)
	}
	if v != never {
		v = v.and(s.judgeAny(r.Unless, never).not())
	}
	return v
}

func (s *search) judgeAny(list []config.Conditions, assumed verdict) verdict {
	result := never
	for _, conditions := range list {
		all := always
		for i := 0; i < len(conditions) && all != never; i++ {
			if c := &conditions[i]; s.assume != assumeNothing && slices.ContainsFunc(c.Subject, s.isAssumed) {
				all = all.and(assumed)
			} else {
				all = all.and(s.judgeOne(c))
			}
		}
		if result = result.or(all); result == always {
			break
		}
	}
	return result
}

func (s *search) isAssumed(part variable.Part) bool {
	if part.Kind != variable.Header {
		return part.Kind == variable.Cookie && s.assume == assumeCookies
	}
	for name := range httpmsg.Elements(s.head.Fields.Get("Access-Control-Request-Headers")) {
		if httpmsg.EqualFold(name, part.Text) {
			return true
		}
	}
	return false
}

func (s *search) judgeOne(c *config.Condition) verdict {
	values, complete := s.valuesOf(c.Subject)
	holds := s.meets(c, values[0])
	if !s.thorough {
		return verdict{holds, holds, holds}
	}
	v := verdict{holds, holds || !complete, holds && complete}
	for i, value := range values {
		met := i == 0 && holds || i > 0 && s.meets(c, value)
		// Many servers compare without case, and Django puts the method in capitals.
		v.may = v.may || met || slices.ContainsFunc(c.Texts, func(text string) bool { return httpmsg.EqualFold(value.text, text) })
		v.must = v.must && (met || value.kind != wholeValue)
	}
	return v
}

func (s *search) meets(c *config.Condition, v value) bool {
	if c.Present && v.text != nil || slices.ContainsFunc(c.Texts, func(text string) bool { return text == string(v.text) }) {
		return true
	}
	if len(c.Ranges) > 0 && c.Ranges.Contains(s.addressOf(c, v)) {
		return true
	}
	for _, expr := range c.Regexes {
		if v.kind == pathVariant {
			expr = expr.Lowered()
		}
		if v.kind != listItem && expr.Match(v.text) {
			return true
		}
	}
	return false
}

// addressOf returns the value of a condition on an address.
func (s *search) addressOf(c *config.Condition, v value) netip.Addr {
	if c.Subject[0].Kind == variable.ClientIP {
		return s.attrs.Client
	}
	address, _ := netip.ParseAddr(string(v.text)) // no range has the zero address
	return address
}
