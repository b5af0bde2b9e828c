package cache

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"

	"example.com/plateau/internal/httpmsg"
)

// maxSeconds stands for every larger count of seconds (RFC 9111, section 1.2.2).
const maxSeconds = 1 << 31

// A delta is the argument of a directive such as max-age.
type delta struct {
	time.Duration
	given bool
}

// set keeps the first of several. A malformed one counts as zero, which makes a response stale.
func (d *delta) set(text []byte) {
	if !d.given {
		d.Duration, _ = parseSeconds(text)
		d.given = true
	}
}

func parseSeconds(text []byte) (d time.Duration, ok bool) {
	var n time.Duration
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = min(n*10+time.Duration(c-'0'), maxSeconds)
	}
	return n * time.Second, len(text) > 0
}

// cacheControl yields each directive's name, and its argument without quotes.
func cacheControl(fields httpmsg.Fields) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, argument []byte) bool) {
		for _, field := range fields {
			if !httpmsg.EqualFold(field.Name, "Cache-Control") {
				continue
			}
			for rest := field.Value; len(rest) > 0; {
				var directive []byte
				directive, rest = cutDirective(rest)
				name, argument, _ := bytes.Cut(httpmsg.TrimSpace(directive), []byte("="))
				if !yield(name, bytes.Trim(argument, `"`)) {
					return
				}
			}
		}
	}
}

// cutDirective cuts at the first comma outside quotes. A quote that is never closed hides
// nothing, or a slip could hide a no-store.
func cutDirective(list []byte) (first, rest []byte) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			return list[:i], list[i+1:]
		}
	}
	if quoted {
		first, rest, _ = bytes.Cut(list, []byte(","))
		return first, rest
	}
	return list, nil
}

// requestDirectives are those of RFC 9111, section 5.2.1.
type requestDirectives struct {
	maxAge, maxStale, minFresh     delta
	noCache, noStore, onlyIfCached bool
}

func parseRequestDirectives(fields httpmsg.Fields) (d requestDirectives) {
	for name, argument := range cacheControl(fields) {
		switch {
		case httpmsg.EqualFold(name, "max-age"):
			d.maxAge.set(argument)
		case httpmsg.EqualFold(name, "max-stale") && len(argument) == 0:
			d.maxStale = delta{maxSeconds * time.Second, true}
		case httpmsg.EqualFold(name, "max-stale"):
			d.maxStale.set(argument)
		case httpmsg.EqualFold(name, "min-fresh"):
			d.minFresh.set(argument)
		case httpmsg.EqualFold(name, "no-cache"):
			d.noCache = true
		case httpmsg.EqualFold(name, "no-store"):
			d.noStore = true
		case httpmsg.EqualFold(name, "only-if-cached"):
			d.onlyIfCached = true
		}
	}
	return d
}

// responseDirectives are those of RFC 9111, section 5.2.2, and of RFC 5861.
type responseDirectives struct {
	maxAge, sharedMaxAge, whileRevalidating, ifError delta

	noCache, noStore, private, public, mustRevalidate, mustUnderstand bool
	// withheld are the fields that a no-cache or a private names.
	withheld []string
	// targeted says that they come from CDN-Cache-Control, which overrides Expires too.
	targeted bool
}

func parseResponseDirectives(fields httpmsg.Fields) responseDirectives {
	d, ok := parseTargeted(fields)
	if ok {
		return d
	}
	for name, argument := range cacheControl(fields) {
		d.add(strings.ToLower(string(name)), argument)
	}
	return d
}

func (d *responseDirectives) delta(name string) *delta {
	switch name {
	case "max-age":
		return &d.maxAge
	case "s-maxage":
		return &d.sharedMaxAge
	case "stale-while-revalidate":
		return &d.whileRevalidating
	case "stale-if-error":
		return &d.ifError
	}
	return nil
}

func (d *responseDirectives) add(name string, argument []byte) {
	if seconds := d.delta(name); seconds != nil {
		seconds.set(argument)
	}
	// A missing comma or a semicolon must not make a response less private than was meant.
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == ';' || r == ' ' }) {
		switch word {
		case "no-cache":
			d.noCache = !d.withhold(word == name, argument) || d.noCache
		case "private":
			d.private = !d.withhold(word == name, argument) || d.private
		case "no-store":
			d.noStore = true
		case "must-revalidate", "proxy-revalidate":
			d.mustRevalidate = true
		}
	}
	d.public = d.public || name == "public"
	d.mustUnderstand = d.mustUnderstand || name == "must-understand"
}

// withhold reports whether a directive is about the fields that it names, and not the whole response.
func (d *responseDirectives) withhold(wellFormed bool, names []byte) (named bool) {
	for name := range httpmsg.Elements(names) {
		if !wellFormed || !httpmsg.IsToken(name) {
			return false
		}
		d.withheld, named = append(d.withheld, string(name)), true
	}
	return named
}

// parseTargeted reads CDN-Cache-Control. One that is empty or malformed does not count
// (RFC 9213, section 2.2).
func parseTargeted(fields httpmsg.Fields) (d responseDirectives, ok bool) {
	lines := slices.Collect(values(fields, "CDN-Cache-Control"))
	if len(lines) == 0 {
		return d, false
	}
	dictionary, err := httpsfv.UnmarshalDictionary(lines)
	if err != nil {
		return d, false
	}
	for _, name := range dictionary.Names() {
		member, _ := dictionary.Get(name)
		item, _ := member.(httpsfv.Item)
		if seconds := d.delta(name); seconds != nil {
			n, isInteger := item.Value.(int64)
			if !isInteger {
				return responseDirectives{}, false
			}
			*seconds = delta{time.Duration(min(max(n, 0), maxSeconds)) * time.Second, true}
		} else if item.Value != false {
			argument, _ := item.Value.(string)
			d.add(name, []byte(argument))
		}
	}
	d.targeted = len(dictionary.Names()) > 0
	return d, d.targeted
}

// values yields each line of the named field.
func values(fields httpmsg.Fields, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, field := range fields {
			if httpmsg.EqualFold(field.Name, name) && !yield(string(field.Value)) {
				return
			}
		}
	}
}

// has tells an empty field from a missing one, as Fields.Get may not.
func has(fields httpmsg.Fields, name string) bool {
	return slices.ContainsFunc(fields, func(f httpmsg.Field) bool { return httpmsg.EqualFold(f.Name, name) })
}

func among(name []byte, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return httpmsg.EqualFold(name, other) })
}
