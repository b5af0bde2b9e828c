package route

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

// A path goes upstream as it was sent, and servers disagree on what it means:
// /public/..;/private is beneath /public to one and beneath /private to another.
// The gateway cannot know which kind it talks to. So it works out every reading,
// and refuses the request if the choice among them could matter. The readings
// that differ only in letter case or a trailing slash are in variants.go.

// Past these bounds a path counts as ambiguous. It takes many different tricks
// in one path to reach them.
const (
	maxReadings     = 128
	maxReadingBytes = 256 << 10
)

// steps are the things that some servers do to a path.
var steps = [...]struct {
	needs []byte                        // a path without this text is left as it is
	apply func(dst, path []byte) []byte // appends the result to dst
}{
	{[]byte("%2"), decodeDots},
	{[]byte("%"), decodeSeparators},
	{[]byte("%"), keepEscapes},
	{[]byte(`\`), turnBackslashes},
	{[]byte(";"), dropParams},
	{[]byte("#"), dropFragment},
	{[]byte("//"), mergeSlashes},
	{[]byte("/."), resolveDots},
}

// A pathKind is a set of things that can give a path further readings.
type pathKind uint8

const (
	anyPath  pathKind = 1 << iota
	tricky            // some step may change it
	capitals          // or bytes outside ASCII
	trailingSlash

	everyKind = anyPath | tricky | capitals | trailingSlash
)

var byteKinds = func() (kinds [256]pathKind) {
	for c := range kinds {
		switch {
		case strings.IndexByte(`%\;#`, byte(c)) >= 0:
			kinds[c] = tricky
		case 'A' <= c && c <= 'Z' || c >= utf8.RuneSelf:
			kinds[c] = capitals
		}
	}
	return kinds
}()

// kindOf is the only part of this file that runs for a usual path.
func kindOf(path []byte) pathKind {
	kind := anyPath
	for i, c := range path {
		if c != '/' {
			kind |= byteKinds[c]
		} else if i+1 == len(path) {
			kind |= trailingSlash
		} else if next := path[i+1]; next == '/' || next == '.' {
			kind |= tricky
		}
	}
	return kind
}

// IsDetour reports whether a path has repeated slashes or dot segments, and takes another way
// through the table without them.
func (t *Table) IsDetour(r Request) bool {
	path, query := cutBefore(r.Target, '?')
	if path[0] != '/' || kindOf(path)&tricky == 0 {
		return false
	}
	room := readingsPool.Get().(*readings)
	defer readingsPool.Put(room)
	room.text = decodeDots(room.text[:0], path)
	room.variant = mergeSlashes(room.variant[:0], room.text)
	if room.text = resolveDots(room.text[:0], room.variant); bytes.Equal(room.text, path) {
		return false
	}
	written := t.Lookup(r)
	room.text = append(room.text, query...)
	r.Target = room.text
	plain := t.Lookup(r)
	return plain.Outcome != written.Outcome || plain.Route != written.Route || plain.Path != written.Path
}

// unprotected stands for the protection of a path that has no route.
var unprotected config.Route

func (t *Table) isAmbiguous(sent Match, kind pathKind, risk risk, method, host, path []byte) bool {
	r := readingsPool.Get().(*readings)
	defer readingsPool.Put(r)

	route := &unprotected
	if sent.Outcome == Found {
		route = t.routes[sent.Route]
	}
	if kind&tricky == 0 {
		return t.variantEscapes(route, method, host, path, &r.variant)
	}
	if route.ReplacePrefix != "" && r.leavesPrefix(path[sent.Prefix:]) {
		return true
	}
	if t.uniform && (t.oneDestination || !mayClimb(path)) {
		return false
	}
	if !r.collect(path) {
		return true
	}
	climbs := sent.Outcome == Found && slices.ContainsFunc(r.paths, hasDotDot)
	for i, reading := range r.paths {
		if i > 0 && t.readingEscapes(route, climbs, method, host, reading) ||
			risk.includes(everyKind, reading) && t.variantEscapes(route, method, host, reading, &r.variant) {
			return true
		}
	}
	return false
}

// readingEscapes reports whether a request that route takes would get past
// something if a server read its path this way.
func (t *Table) readingEscapes(route *config.Route, climbs bool, method, host, reading []byte) bool {
	e, _ := t.strict.find(host, reading)
	if e == nil {
		// Without "..", having no route is the normal fate of an id with %2F in it.
		return climbs
	}
	c := e.choose(method)
	if c == nil {
		return route != &unprotected
	}
	other := t.routes[c.route]
	return !route.Covers(other) || climbs && climbsAway(route, other)
}

// climbsAway reports whether ".." would take a request that route forwards to paths of other,
// which admits different clients or has a different destination.
func climbsAway(route, other *config.Route) bool {
	return route.Upstream != nil && (!route.SameProtection(other) || !route.SameDestination(other))
}

// leavesPrefix reports whether what follows a replaced prefix may climb above it, where
// no route says what lies.
func (r *readings) leavesPrefix(rest []byte) bool {
	if len(rest) > 0 && rest[0] != '/' { // the prefix ended within a segment
		r.variant = append(append(r.variant[:0], '/'), rest...)
		rest = r.variant
	}
	return len(rest) > 0 && (!r.collect(rest) || slices.ContainsFunc(r.paths, climbsOut))
}

// mayClimb is false only if no reading has "..".
func mayClimb(path []byte) bool {
	for _, sign := range [...]string{"..", "%2e", "%2E", "%25"} {
		if bytes.Contains(path, []byte(sign)) {
			return true
		}
	}
	return false
}

// readings is reusable room for the readings of one path.
type readings struct {
	paths [][]byte // the path itself comes first
	text  []byte   // where the others are
	// variant holds one of them at a time, in another case or with another ending.
	variant []byte
}

var readingsPool = sync.Pool{New: func() any { return new(readings) }}

// collect gathers what any steps in any order make of path, since a request may
// pass several servers. It reports whether they are within the bounds.
func (r *readings) collect(path []byte) bool {
	// The copy keeps the caller's buffer from escaping to the heap.
	r.text = append(r.text[:0], path...)
	r.paths = append(r.paths[:0], r.text)
	// Some servers decode more than once. Done before or after the other steps, that gives the same.
	for last := r.paths[0]; bytes.Contains(last, []byte("%25")); {
		start := len(r.text)
		r.text = decodeOnce(r.text, last)
		if last = r.text[start:]; !r.add(last) {
			return false
		}
	}
	for i := 0; i < len(r.paths); i++ {
		for _, step := range steps {
			if !bytes.Contains(r.paths[i], step.needs) {
				continue
			}
			start := len(r.text)
			r.text = step.apply(r.text, r.paths[i])
			reading := r.text[start:]
			if slices.ContainsFunc(r.paths, func(known []byte) bool { return bytes.Equal(known, reading) }) {
				r.text = r.text[:start]
				continue
			}
			if !r.add(reading) {
				return false
			}
		}
	}
	return true
}

// add reports whether the readings are still within the bounds.
func (r *readings) add(reading []byte) bool {
	r.paths = append(r.paths, reading)
	return len(r.paths) <= maxReadings && len(r.text) <= maxReadingBytes
}

// Matching decodes within a segment anyway, so these two need decode only what
// gives a path its structure. Browsers' URL parsers decode the dots alone.
func decodeDots(dst, path []byte) []byte       { return decode(dst, path, ".") }
func decodeSeparators(dst, path []byte) []byte { return decode(dst, path, `/\;`) }

// decodeOnce is the first pass of a server that decodes twice.
func decodeOnce(dst, path []byte) []byte { return decode(dst, path, "%0123456789abcdefABCDEF") }

func decode(dst, path []byte, which string) []byte {
	for i := 0; i < len(path); i++ {
		if c, ok := httpmsg.EscapeAt(path, i); ok && strings.IndexByte(which, c) >= 0 {
			dst = append(dst, c)
			i += 2
		} else {
			dst = append(dst, path[i])
		}
	}
	return dst
}

// keepEscapes is the server that compares paths undecoded, to which /%61dmin is
// not /admin. Escapes that a client has no choice about are left to match.
func keepEscapes(dst, path []byte) []byte {
	for i := range path {
		dst = append(dst, path[i])
		if c, ok := httpmsg.EscapeAt(path, i); ok && isSegmentByte(c) {
			dst = append(dst, "25"...)
		}
	}
	return dst
}

// isSegmentByte reports whether c may stand unescaped in a segment (RFC 3986, section 3.3).
func isSegmentByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("-._~!$&'()*+,;=:@", c) >= 0
}

func turnBackslashes(dst, path []byte) []byte {
	for _, c := range path {
		if c == '\\' {
			c = '/'
		}
		dst = append(dst, c)
	}
	return dst
}

func dropParams(dst, path []byte) []byte {
	inParams := false
	for _, c := range path {
		if inParams = c == ';' || inParams && c != '/'; !inParams {
			dst = append(dst, c)
		}
	}
	return dst
}

func dropFragment(dst, path []byte) []byte {
	before, _, _ := bytes.Cut(path, []byte("#"))
	return append(dst, before...)
}

func mergeSlashes(dst, path []byte) []byte {
	for i, c := range path {
		if c != '/' || i == 0 || path[i-1] != '/' {
			dst = append(dst, c)
		}
	}
	return dst
}

// cutSegment splits a path that starts with a slash after its first segment.
func cutSegment(path []byte) (segment, rest []byte) {
	end := bytes.IndexByte(path[1:], '/') + 1
	if end == 0 {
		end = len(path)
	}
	return path[1:end], path[end:]
}

// resolveDots follows RFC 3986, section 5.2.4.
func resolveDots(dst, path []byte) []byte {
	start := len(dst)
	for len(path) > 0 {
		var segment []byte
		switch segment, path = cutSegment(path); string(segment) {
		case "..":
			dst = dst[:start+max(0, bytes.LastIndexByte(dst[start:], '/'))]
			fallthrough
		case ".":
			if len(path) == 0 {
				dst = append(dst, '/')
			}
		default:
			dst = append(append(dst, '/'), segment...)
		}
	}
	return dst
}

func hasDotDot(path []byte) bool {
	return bytes.Contains(path, []byte("/../")) || bytes.HasSuffix(path, []byte("/.."))
}

// climbsOut reports whether a path's dot segments ever lead above its start.
func climbsOut(path []byte) bool {
	for depth := 0; len(path) > 0; {
		var segment []byte
		switch segment, path = cutSegment(path); string(segment) {
		case "..":
			if depth--; depth < 0 {
				return true
			}
		case ".":
		default:
			depth++
		}
	}
	return false
}
