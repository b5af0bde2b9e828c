// Package feed carries a data plane's configuration from the controller: all of it at first, and then what changes.
//
// So a data plane needs no access to the API server, and learns only the Secrets that its own routes and listeners use.
package feed

import (
	"maps"
	"reflect"
	"slices"

	"example.com/plateau/gateway/spec"
)

// AdminPort is where a data plane answers probes and serves metrics. No listener can have it.
const AdminPort = 19901

// A Config is a spec in pieces that change apart. The pieces themselves are never changed.
type Config struct {
	// Base has the listeners and the settings. Its addresses have only a port.
	Base  *spec.Spec       `json:",omitempty"`
	Parts map[string]*Part `json:",omitempty"`
	// Servers are by the name of their upstream. One with none is missing.
	Servers map[string][]spec.Server `json:",omitempty"`
}

// A Part is what one object adds to a spec. Parts that name an upstream, an auth or a limit alike define it alike.
type Part struct {
	// Created is the object's creation in Unix seconds. Of two parts that claim the same, the older wins.
	Created   int64
	Routes    []spec.Route
	Upstreams []spec.Upstream
	Auth      []spec.Auth
	Limits    []spec.Limit
	// Certificates are for every TLS listener, and have Hosts.
	Certificates []spec.Certificate
}

// Since returns the update that makes c of old: the pieces that differ, and nil for those that went.
func (c *Config) Since(old *Config) *Config {
	update := &Config{
		Parts:   changes(old.Parts, c.Parts, func(a, b *Part) bool { return a == b || reflect.DeepEqual(a, b) }),
		Servers: changes(old.Servers, c.Servers, slices.Equal),
	}
	if c.Base != old.Base && !reflect.DeepEqual(c.Base, old.Base) {
		update.Base = c.Base
	}
	return update
}

func changes[V any](old, next map[string]V, equal func(a, b V) bool) map[string]V {
	changed, kept := map[string]V{}, 0
	for name, value := range next {
		before, had := old[name]
		if had {
			kept++
		}
		if !had || !equal(before, value) {
			changed[name] = value
		}
	}
	if kept == len(old) {
		return changed
	}
	var gone V
	for name := range old {
		if _, stays := next[name]; !stays {
			changed[name] = gone
		}
	}
	return changed
}

// IsEmpty reports whether an update changes nothing.
func (c *Config) IsEmpty() bool { return c.Base == nil && len(c.Parts)+len(c.Servers) == 0 }

// With returns c after an update.
func (c *Config) With(update *Config) *Config {
	next := &Config{
		Base:    c.Base,
		Parts:   merged(c.Parts, update.Parts, func(p *Part) bool { return p == nil }),
		Servers: merged(c.Servers, update.Servers, func(s []spec.Server) bool { return s == nil }),
	}
	if update.Base != nil {
		next.Base = update.Base
	}
	return next
}

func merged[V any](old, changes map[string]V, gone func(V) bool) map[string]V {
	if len(changes) == 0 {
		return old
	}
	next := maps.Clone(old)
	if next == nil {
		next = make(map[string]V, len(changes))
	}
	for name, value := range changes {
		if next[name] = value; gone(value) {
			delete(next, name)
		}
	}
	return next
}
