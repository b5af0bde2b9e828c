package route

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

// Express, ASP.NET and others serve /Keys/ as /keys. Paths with capitals or a
// trailing slash are common, so these readings are not enumerated like the
// others: each is one look-up, and is made only for routes where it can matter.

// A place is what the check of variants knows of an endpoint's path.
type place struct {
	pattern config.Pattern
	host    string // empty for any
	// index is nil unless the endpoint has many choices.
	index *valueIndex
	// stem is the pattern's segments in lower case, without a final {$}.
	stem []config.Segment
	// anyFolder says that the pattern, like ~/$, is about the final slash and not about a place.
	anyFolder bool
	// caseVariants, in the folded tree, are the strict endpoints that differ only in case.
	caseVariants []*endpoint
	// upstreamPaths, in a serverView, are the routes that lead here.
	upstreamPaths []*upstreamPath
}

func newPlace(pattern config.Pattern, host string) *place {
	p := &place{pattern: pattern, host: host, stem: foldSegments(pattern.Segments)}
	if p.endsInSlash() {
		p.stem = p.stem[:len(p.stem)-1]
	}
	if expr := pattern.Regex; expr != nil && strings.HasSuffix(expr.String(), "/$") {
		folder := strings.TrimSuffix(expr.Prefix(), "/") + "/a/"
		p.anyFolder = expr.Match([]byte(folder)) && expr.Match([]byte(folder+"a/"))
	}
	return p
}

// endsInSlash recognises {$}.
func (p *place) endsInSlash() bool { return slices.Contains(p.pattern.Segments, config.Segment{}) }

func (p *place) hasWildcard() bool {
	return slices.Contains(p.pattern.Segments, config.Segment{Wildcard: true})
}

// A risk outlines the paths that are worth checking for variants.
type risk struct {
	kinds pathKind
	// initials has a bit for the byte after the first slash, the same in either case.
	initials uint32
}

const anyInitial = ^uint32(0)

func initialOf(c byte) uint32 {
	if c >= utf8.RuneSelf || c == '%' {
		return anyInitial // it may fold to any letter
	}
	return 1 << (c % 32)
}

func (r *risk) add(other risk) {
	r.kinds |= other.kinds
	r.initials |= other.initials
}

func (r risk) includes(kind pathKind, path []byte) bool {
	return r.kinds&kind != 0 && len(path) > 1 && r.initials&initialOf(path[1]) != 0
}

// risk outlines the paths that miss the place, and can be changed into it.
func (p *place) risk() risk {
	if len(p.stem) == 0 {
		return risk{}
	}
	r := risk{kinds: capitals, initials: anyInitial}
	if first := p.stem[0]; !first.Wildcard {
		r.initials = initialOf(first.Literal[0])
	}
	if !slices.Equal(p.stem, p.pattern.Segments) {
		r.kinds |= anyPath // even one in lower case and without a trailing slash
	}
	if !p.pattern.Prefix {
		r.kinds |= trailingSlash
	}
	return r
}

// A guard stands for all the routes that are protected alike.
type guard struct {
	route *config.Route
	risk  risk
}

// maxGuards bounds the comparisons for each route when a table is built. Those
// beyond it count as a risk to every route, which costs time and refuses no more.
const maxGuards = 32

// prepareVariants works out each choice's risk, and builds the folded tree.
func (t *Table) prepareVariants(endpoints []*endpoint) {
	var guards []guard
	var common risk
	for _, e := range endpoints {
		t.anyEndsInSlash = t.anyEndsInSlash || e.place.endsInSlash()
		here := e.place.risk()
		if !slices.ContainsFunc(e.choices, func(c choice) bool { return c.method == "" }) {
			common.add(here) // it protects by its 405
		}
		for _, c := range e.choices {
			r := t.routes[c.route]
			if i := slices.IndexFunc(guards, func(g guard) bool { return g.route.Covers(r) && r.Covers(g.route) }); i >= 0 {
				guards[i].risk.add(here)
			} else if len(guards) < maxGuards {
				guards = append(guards, guard{r, here})
			} else {
				common.add(here)
			}
		}
	}
	needed := false
	for _, e := range endpoints {
		for i := range e.choices {
			c := &e.choices[i]
			c.risk = common
			for _, g := range guards {
				if !t.routes[c.route].Covers(g.route) {
					c.risk.add(g.risk)
				}
			}
			needed = needed || c.risk.kinds != 0
		}
	}
	if needed {
		for _, e := range endpoints {
			t.addFolded(e)
		}
	}
}

// addFolded files an endpoint under its pattern in lower case.
func (t *Table) addFolded(e *endpoint) {
	p, lower := e.place.pattern, foldPattern(e.place.pattern)
	t.anyCapitals = t.anyCapitals || hasCapitals(p)
	folded := t.folded.rootFor(e.place.host).endpointFor(lower)
	if folded.choices == nil {
		folded.choices, folded.place = e.choices, &place{pattern: p}
	}
	folded.place.caseVariants = append(folded.place.caseVariants, e)
}

// variantEscapes reports whether the path, in another case or with or without
// a trailing slash, has protection that route lacks. room is reusable memory.
func (t *Table) variantEscapes(route *config.Route, method, host, path []byte, room *[]byte) bool {
	own, rest := t.strict.find(host, path)
	// A config that spells a path says that it differs from its look-alikes.
	spelled := own != nil && (!own.place.pattern.Prefix || rest == len("/"))
	if spelled && !own.place.hasWildcard() {
		return false
	}
	lacks := func(e *endpoint) bool {
		if e == own || spelled && slices.Equal(e.place.stem, own.place.stem) {
			return false
		}
		c := e.choose(method)
		return c == nil || !route.Covers(t.routes[c.route])
	}

	*room = appendFolded((*room)[:0], path)
	if e, _ := t.folded.find(host, *room); e != nil && !slices.Contains(e.place.caseVariants, own) && slices.ContainsFunc(e.place.caseVariants, lacks) {
		return true
	}
	// A prefix takes a path with either ending, so only an exact route can differ.
	if !t.anyEndsInSlash && !bytes.HasSuffix(path, []byte("/")) {
		return false
	}
	*room = toggleSlash(*room)
	if e, _ := t.folded.find(host, *room); e != nil && !e.place.pattern.Prefix && slices.ContainsFunc(e.place.caseVariants, lacks) {
		return true
	}
	*room = toggleSlash(append((*room)[:0], path...))
	e, _ := t.strict.find(host, *room)
	return e != nil && !e.place.pattern.Prefix && lacks(e)
}

func toggleSlash(path []byte) []byte {
	if last := len(path) - 1; last >= 0 && path[last] == '/' {
		return path[:last]
	}
	return append(path, '/')
}

// hasCapitals reports whether folding changes a pattern.
func hasCapitals(p config.Pattern) bool {
	lower := foldPattern(p)
	return lower.Regex != p.Regex || lower.Start != p.Start || !slices.Equal(lower.Segments, p.Segments)
}

func foldPattern(pattern config.Pattern) config.Pattern {
	pattern.Segments, pattern.Start = foldSegments(pattern.Segments), foldText(pattern.Start)
	if pattern.Regex != nil {
		pattern.Regex = pattern.Regex.Lowered()
	}
	return pattern
}

func foldSegments(segments []config.Segment) []config.Segment {
	if !slices.ContainsFunc(segments, func(s config.Segment) bool { return foldText(s.Literal) != s.Literal }) {
		return slices.Clip(segments)
	}
	segments = slices.Clone(segments)
	for i, segment := range segments {
		segments[i].Literal = foldText(segment.Literal)
	}
	return segments
}

func foldText(text string) string {
	var room [64]byte
	if lower := appendLower(room[:0], []byte(text)); string(lower) != text {
		return string(lower)
	}
	return text
}

// appendFolded appends a path in lower case. Escaped letters are decoded for that.
func appendFolded(dst, path []byte) []byte {
	start := len(dst)
	for i := 0; i < len(path); i++ {
		if c, ok := httpmsg.EscapeAt(path, i); ok && c != '/' && c != '%' {
			dst = append(dst, c)
			i += 2
		} else {
			dst = append(dst, path[i])
		}
	}
	end := len(dst)
	dst = appendLower(dst, dst[start:])
	return append(dst[:start], dst[end:]...)
}

// appendLower goes by way of upper case, as Java and .NET do, to which the
// dotless ı is an i.
func appendLower(dst, text []byte) []byte {
	for len(text) > 0 {
		c, size := text[0], 1
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		var r rune
		if c >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text)
		}
		if size == 1 {
			dst = append(dst, c)
		} else {
			dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
		}
		text = text[size:]
	}
	return dst
}
