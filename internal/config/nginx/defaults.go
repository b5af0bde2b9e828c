package nginx

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

// hoistDefaults moves what most routes say to the defaults, without changing what any route does.
func hoistDefaults(s *spec.Spec) {
	var all, answering, sending, forwarding []*spec.Route
	for i := range s.Routes {
		r := &s.Routes[i]
		all = append(all, r)
		if r.Reroute == nil || r.Files != nil {
			answering = append(answering, r)
		}
		if forwards(r) || r.Files != nil || r.Respond != nil && r.Respond.Body != "" {
			sending = append(sending, r)
		}
		if forwards(r) {
			forwarding = append(forwarding, r)
		}
	}
	failing := filter(answering, func(r *spec.Route) bool { return r.Redirect == nil || r.Files != nil })
	d := &s.Defaults
	hoist(d, all, func(r *spec.Route) *int64 { return &r.MaxBody }, spec.None)
	hoist(d, sending, func(r *spec.Route) **spec.Compress { return &r.Compress }, &spec.Compress{Off: true})
	hoist(d, forwarding, func(r *spec.Route) **spec.Buffer { return &r.Buffer }, &spec.Buffer{Off: true})
	upgrading := filter(all, func(r *spec.Route) bool { return forwards(r) || r.Upgrades != nil })
	hoist(d, upgrading, func(r *spec.Route) **bool { return &r.Upgrades }, new(true))
	stripping := filter(forwarding, func(r *spec.Route) bool { return r.DropEmptyQuery != nil })
	hoist(d, stripping, func(r *spec.Route) **bool { return &r.DropEmptyQuery }, new(false))
	hoist(d, forwarding, func(r *spec.Route) **bool { return &r.AccelRedirect }, new(false))
	hoist(d, forwarding, func(r *spec.Route) *string { return &r.UpstreamHost }, "{client}")
	hoist(d, forwarding, func(r *spec.Route) *[]spec.Replacement { return &r.RewriteLocation }, []spec.Replacement{{Off: true}})
	hoist(d, forwarding, func(r *spec.Route) **spec.CookieRewrites { return &r.RewriteCookies }, &spec.CookieRewrites{Off: true})
	hoist(d, failing, func(r *spec.Route) *[]spec.ErrorPage { return &r.ErrorPages }, []spec.ErrorPage{{Off: true}})
	if every(forwarding, func(r *spec.Route) bool { return r.Timeouts == forwarding[0].Timeouts }) {
		hoist(d, forwarding, func(r *spec.Route) *spec.Timeouts { return &r.Timeouts }, spec.Timeouts{})
	}
	if every(forwarding, func(r *spec.Route) bool { return r.FastCGI == nil }) {
		hoistEdits(d, forwarding, nil, func(r *spec.Route) **spec.HeaderEdits { return &r.RequestHeaders })
	}
	hoistEdits(d, answering, forwarding, func(r *spec.Route) **spec.HeaderEdits { return &r.ResponseHeaders })
}

// hoist makes the most common value of a key the default, if more routes can then leave it out than must cancel it.
func hoist[T any](defaults *spec.Route, routes []*spec.Route, key func(*spec.Route) *T, cancel T) {
	var zero, best T
	counts := map[string]int{}
	identity := func(v T) string {
		text, _ := json.Marshal(v)
		return string(text)
	}
	for _, r := range routes {
		v := *key(r)
		counts[identity(v)]++
		if counts[identity(v)] > counts[identity(best)] {
			best = v
		}
	}
	// Captures and claims are only some routes' to use.
	text := identity(best)
	if counts[text] < 2 || text == identity(zero) || strings.Contains(text, "{path.") || strings.Contains(text, "{claim.") {
		return
	}
	*key(defaults) = best
	for _, r := range routes {
		switch identity(*key(r)) {
		case text:
			*key(r) = zero
		case identity(zero):
			*key(r) = cancel
		}
	}
}

// hoistEdits moves the header edits that all routes with any have. To remove a header matters only to the routes in removing, if that is not nil.
func hoistEdits(defaults *spec.Route, routes, removing []*spec.Route, key func(*spec.Route) **spec.HeaderEdits) {
	var edits, removals []*spec.HeaderEdits
	var plain []*spec.Route
	removes := func(r *spec.Route) bool { return removing == nil || slices.Contains(removing, r) }
	for _, r := range routes {
		e := new(spec.HeaderEdits)
		if *key(r) != nil {
			*e = **key(r)
		}
		*key(r) = e
		if unlessEmpty(e) == nil {
			plain = append(plain, r)
			continue
		}
		edits = append(edits, e)
		if removes(r) {
			removals = append(removals, e)
		}
	}
	common := new(spec.HeaderEdits)
	if len(edits) > len(plain) {
		common.Set = takeCommon(edits, func(e *spec.HeaderEdits) *[]spec.Pair { return &e.Set })
		// A route that sets or removes a header drops what the defaults add of it.
		if every(edits, func(e *spec.HeaderEdits) bool { return !editsAdded(e) }) {
			common.Add = takeCommon(edits, func(e *spec.HeaderEdits) *[]spec.HeaderValues { return &e.Add })
			common.ForStatus = takeCommon(edits, func(e *spec.HeaderEdits) *[]spec.HeaderEdits { return &e.ForStatus })
		}
	}
	cancels := unlessEmpty(common) != nil
	plainRemovers := filter(plain, removes)
	if len(removals) > len(plainRemovers) {
		common.Remove = takeCommon(removals, func(e *spec.HeaderEdits) *[]string { return &e.Remove })
	}
	*key(defaults) = unlessEmpty(common)
	for _, r := range routes {
		*key(r) = unlessEmpty(*key(r))
	}
	for _, r := range plain {
		if cancels || common.Remove != nil && slices.Contains(plainRemovers, r) {
			*key(r) = &spec.HeaderEdits{Off: true}
		}
	}
}

// editsAdded reports whether e sets or removes a header that it also adds.
func editsAdded(e *spec.HeaderEdits) bool {
	added := slices.Clone(e.Add)
	for _, some := range e.ForStatus {
		added = append(added, some.Add...)
		if some.Expires != "" || some.Set != nil {
			added = append(added, spec.HeaderValues{Name: "Cache-Control"}, spec.HeaderValues{Name: "Expires"})
		}
	}
	return slices.ContainsFunc(added, func(h spec.HeaderValues) bool {
		same := func(name string) bool { return strings.EqualFold(name, h.Name) }
		return slices.ContainsFunc(e.Remove, same) || slices.ContainsFunc(e.Set, func(p spec.Pair) bool { return same(p.Name) })
	})
}

// takeCommon removes the items that a list has in each of several edits, and returns them.
func takeCommon[T any](all []*spec.HeaderEdits, list func(*spec.HeaderEdits) *[]T) (common []T) {
	if len(all) < 2 {
		return nil
	}
	has := func(items []T, item T) bool {
		return slices.ContainsFunc(items, func(other T) bool { return reflect.DeepEqual(item, other) })
	}
	for _, item := range *list(all[0]) {
		if every(all, func(e *spec.HeaderEdits) bool { return has(*list(e), item) }) {
			common = append(common, item)
		}
	}
	for _, e := range all {
		*list(e) = filter(*list(e), func(item T) bool { return !has(common, item) })
	}
	return common
}
