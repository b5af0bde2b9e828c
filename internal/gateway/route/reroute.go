package route

import (
	"bytes"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
)

// MaxReroutes is how many times one request may be routed again.
const MaxReroutes = 10

// Named returns the match for a pathless route.
func (t *Table) Named(name string) Match {
	if i, ok := t.pathless[name]; ok {
		return Match{Outcome: Found, Route: i}
	}
	return Match{Outcome: NoRoute, Route: -1}
}

// ChosenByClient reports whether a reroute has found an internal route only because of what
// the client put into the new path. r and m are the look-up of the target that url describes.
func (t *Table) ChosenByClient(r Request, m Match, by *config.Reroute, url attr.URL) bool {
	if m.Outcome != Found || !t.routes[m.Route].Internal || !url.FilledPath {
		return false
	}
	if expr := t.patterns[m.Route][m.Path].Regex; expr == nil {
		if m.Prefix <= url.Own {
			return false
		}
	} else if prefix := expr.Prefix(); len(prefix) > len("/") && bytes.HasPrefix(r.Target[:url.Own], []byte(prefix)) {
		return false
	}
	_, query := cutBefore(r.Target, '?')
	r.Target = append([]byte(by.Example), query...)
	usual := t.Lookup(r)
	return usual.Outcome != Found || !t.routes[usual.Route].Internal
}
