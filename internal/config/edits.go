package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// HeaderEdits change the fields of a message. A field that is set replaces all of that
// name. Values may have variables: see MustTemplate.
type HeaderEdits struct {
	Set, Add []Header
	Remove   []string
	// Expires is how long a response stays fresh. It is zero if unsaid, and negative for not at all.
	// ZeroLifetime and ExpiredLongAgo are values of their own.
	Expires time.Duration
	// ExpiresBy has variables that give the lifetime for each response, as ParseExpires reads it.
	ExpiresBy string
	// ForStatus are made after the rest, in order.
	ForStatus []StatusEdits
}

// StatusEdits are for the responses that have one of the statuses.
type StatusEdits struct {
	Statuses StatusSet
	HeaderEdits
}

func (b *builder) requestEdits(s *spec.HeaderEdits, inherited HeaderEdits) HeaderEdits {
	if s != nil && (s.Expires != "" || s.ForStatus != nil) {
		b.at(s).fail("expires and for_status are for responses; move them to response_headers")
	}
	return b.headerEdits(s, inherited, variable.Sending)
}

// headerEdits lays a route's edits over the inherited ones header by
// header, so that adding one never drops, say, a default security header.
func (b *builder) headerEdits(s *spec.HeaderEdits, inherited HeaderEdits, phase variable.Phase) HeaderEdits {
	if s == nil {
		return inherited
	}
	if s.Off {
		return HeaderEdits{}
	}
	if s.Status != nil {
		b.at(&s.Status).fail("status belongs in an item of for_status")
	}
	own, edited := b.ownEdits(s, phase)
	edits := inherited.without(edited, b.at(&s.Expires).given())
	edits.Set, edits.Add = append(edits.Set, own.Set...), append(edits.Add, own.Add...)
	edits.Remove, edits.Expires = append(edits.Remove, own.Remove...), cmp.Or(own.Expires, edits.Expires)
	edits.ExpiresBy = cmp.Or(own.ExpiresBy, edits.ExpiresBy)
	for _, item := range pointers(s.ForStatus) {
		b.at(item).require(&item.Status, "add one, such as status: [2xx, 304]")
		if item.ForStatus != nil {
			b.at(&item.ForStatus).fail("for_status cannot be nested; add another item beside this one")
		}
		var some StatusEdits
		for _, set := range parseEach(b, &item.Status, parseStatusSet) {
			some.Statuses.addAll(set)
		}
		some.HeaderEdits, _ = b.ownEdits(item, phase)
		edits.ForStatus = append(edits.ForStatus, some)
	}
	if n := edits.count(); n > maxHeaderEdits {
		b.at(s).fail("%s edits %d headers; the limit is %d", b.at(s).key(), n, maxHeaderEdits)
		return HeaderEdits{}
	}
	return edits
}

// ownEdits also returns the names, in lower case, that the edits set or remove.
func (b *builder) ownEdits(s *spec.HeaderEdits, phase variable.Phase) (edits HeaderEdits, edited map[string]bool) {
	edited = map[string]bool{}
	claim := func(name *string) {
		if edited[strings.ToLower(*name)] {
			b.at(name).fail("header %s is edited twice; keep one, since set already replaces what was there", quote(*name))
		}
		edited[strings.ToLower(*name)] = true
	}
	for _, h := range pointers(s.Set) {
		if b.headerName(&h.Name) {
			claim(&h.Name)
			edits.Set = append(edits.Set, Header{h.Name, b.headerTemplate(h.Name, &h.Value, phase)})
		}
	}
	if phase == variable.Sending {
		phase = variable.Routed // a retry could not tell an added line from the client's, to replace it
	}
	for _, h := range pointers(s.Add) {
		if b.headerName(&h.Name) {
			for _, value := range items(b, &h.Values) {
				edits.Add = append(edits.Add, Header{h.Name, b.headerTemplate(h.Name, value, phase)})
			}
		}
	}
	for _, item := range pointers(s.Remove) {
		if name, ok := parseItem(b, item, parseEditableHeader); ok {
			claim(item)
			edits.Remove = append(edits.Remove, name)
		}
	}
	if strings.Contains(s.Expires, "{") {
		edits.ExpiresBy = b.headerTemplate("Expires", &s.Expires, phase)
	} else {
		edits.Expires = parse(b, &s.Expires, 0, ParseExpires)
	}
	return edits, edited
}

// These stand for a lifetime of zero, and for one that ended in 1970.
const (
	ZeroLifetime   = time.Nanosecond
	ExpiredLongAgo = -time.Nanosecond
)

// ParseExpires reads the value of expires, in the terms of HeaderEdits.Expires.
func ParseExpires(text string) (time.Duration, error) {
	const mostYears = 100
	digits, inYears := strings.CutSuffix(text, "y")
	switch years, _ := strconv.Atoi(digits); {
	case inYears && years >= 1 && years <= mostYears:
		return time.Duration(years) * longestDuration, nil
	case isNone(text):
		return 0, nil
	case text == "now":
		return ExpiredLongAgo, nil
	case text == "0" || text == "0s":
		return ZeroLifetime, nil
	case strings.HasPrefix(text, "-"):
		ago, err := parseDuration(text[1:])
		return -ago, err
	case text == "max":
		return longestDuration, nil
	}
	return parseDuration(text)
}

// without returns a copy of e that leaves the named headers alone, and the lifetime if asked.
func (e HeaderEdits) without(names map[string]bool, expires bool) HeaderEdits {
	named := func(name string) bool { return names[strings.ToLower(name)] }
	e.Set = slices.DeleteFunc(slices.Clone(e.Set), func(h Header) bool { return named(h.Name) })
	e.Add = slices.DeleteFunc(slices.Clone(e.Add), func(h Header) bool { return named(h.Name) })
	e.Remove = slices.DeleteFunc(slices.Clone(e.Remove), named)
	if expires || named("Cache-Control") {
		e.Expires, e.ExpiresBy = 0, ""
	}
	e.ForStatus = slices.Clone(e.ForStatus)
	for i := range e.ForStatus {
		e.ForStatus[i].HeaderEdits = e.ForStatus[i].without(names, expires)
	}
	return e
}

func (e HeaderEdits) count() int {
	n := len(e.Set) + len(e.Add) + len(e.Remove)
	for _, some := range e.ForStatus {
		n += max(1, some.count())
	}
	return n
}

// include reports whether e sets and adds what other does, and lets nothing through that other removes.
func (e HeaderEdits) include(other HeaderEdits) bool {
	return hasHeaders(e.Set, other.Set) && hasHeaders(e.Add, other.Add) && every(other.Remove, func(name string) bool {
		return hasHeaderName(e.Remove, name)
	}) && every(other.ForStatus, func(wanted StatusEdits) bool {
		return e.include(wanted.HeaderEdits) || slices.ContainsFunc(e.ForStatus, func(some StatusEdits) bool {
			return some.Statuses == wanted.Statuses && some.include(wanted.HeaderEdits)
		})
	})
}

func hasHeaders(all, some []Header) bool {
	return every(some, func(wanted Header) bool {
		return slices.ContainsFunc(all, func(h Header) bool { return strings.EqualFold(h.Name, wanted.Name) && h.Value == wanted.Value })
	})
}

// contentType returns the type that a response has after the edits. Browsers take the last of several.
func (e HeaderEdits) contentType(status int, before string) string {
	if hasHeaderName(e.Remove, "Content-Type") {
		before = ""
	}
	for _, h := range slices.Concat(e.Set, e.Add) {
		if strings.EqualFold(h.Name, "Content-Type") {
			before = h.Value
		}
	}
	for _, some := range e.ForStatus {
		if some.Statuses.Has(status) {
			before = some.contentType(status, before)
		}
	}
	return before
}
