// Package cache is a shared HTTP cache (RFC 9111). A Store holds the responses, in memory
// and on disk. A Policy is one route's rules, and a Lookup is one request's use of both.
// The package talks to no server and no client: package proxy does that.
package cache

import (
	"fmt"
	"hash/maphash"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/variable"
)

// A Policy is how one route of one config uses the store.
type Policy struct {
	*config.Cache
	store  *Store
	counts *counts
	// route and upstreams stand for the config in keys. They stay the same over a reload
	// for as long as the same request would go to the same place.
	route     uint64
	upstreams map[string]uint64
	// variables are those of the route's key, and those that it puts in the request.
	variables []variable.Part
	// keyInputs are all that the route's key reads, also through tables.
	keyInputs []variable.Part
	// trusted are the request's fields that only a proxy may set. perRequest are those that differ
	// for each request, so they are not in the key, nor stored if a server echoes them.
	trusted, perRequest []string
	// NoStore is divided by whether a variable needs the response.
	noStoreByRequest, noStoreByResponse variable.Template
}

// Policies are what the policies of one config's routes have in common.
type Policies struct {
	store     *Store
	counts    map[string]*counts
	upstreams map[string]uint64
	tables    variable.Tables
	trusted   []string
	requestID string
}

func (s *Store) newPolicies(cfg *config.Config) *Policies {
	all := &Policies{store: s, counts: s.counts, upstreams: map[string]uint64{}, tables: cfg.Variables, requestID: cfg.RequestID}
	for _, u := range cfg.Upstreams {
		all.upstreams[u.Name] = s.fingerprintOf(u)
	}
	for _, listener := range cfg.Listeners {
		all.trusted = append(all.trusted, listener.TrustedHeaders...)
	}
	return all
}

// For returns nil for a route that stores nothing. all may be nil.
func (all *Policies) For(r *config.Route) *Policy {
	if all == nil || r.Cache == nil || r.Upstream == nil || all.counts[r.Name] == nil {
		return nil
	}
	p := &Policy{Cache: r.Cache, store: all.store, counts: all.counts[r.Name], upstreams: all.upstreams, trusted: all.trusted}
	p.route = all.store.fingerprint(r.Name, r.UpstreamHost, r.RequestHeaders, r.Reserved, *r.Cache, scriptsOf(r.FastCGI))
	p.variables, p.keyInputs = slices.Clone(r.Cache.Key), all.tables.Variables(r.Cache.Key)
	if all.requestID != "" {
		p.perRequest = append(p.perRequest, all.requestID)
	}
	if r.HasVariableHost() {
		p.keyBy(all.tables, config.MustTemplate(r.UpstreamHost), false)
	}
	for _, header := range slices.Concat(r.RequestHeaders.Set, r.RequestHeaders.Add) {
		if p.keyBy(all.tables, config.MustTemplate(header.Value), among([]byte(header.Name), clientFields...)) {
			p.perRequest = append(p.perRequest, header.Name)
		}
	}
	params := slices.Concat(scriptsOf(r.FastCGI).Params, scriptsOf(r.Upstream.FastCGI).Params)
	if r.Canary != nil {
		params = append(params, scriptsOf(r.Canary.Upstream.FastCGI).Params...)
	}
	for _, param := range params {
		p.keyBy(all.tables, param.Value, param.Name == "REMOTE_ADDR")
	}
	for _, part := range r.Cache.NoStore {
		if all.tables.Phase(variable.Template{part}) <= variable.Routed {
			p.noStoreByRequest = append(p.noStoreByRequest, part)
		} else {
			p.noStoreByResponse = append(p.noStoreByResponse, part)
		}
	}
	return p
}

func scriptsOf(settings *config.Scripts) config.Scripts {
	if settings == nil {
		return config.Scripts{}
	}
	return *settings
}

// keyBy adds to the key the variables of a value that the server is sent. It leaves out those
// that would make every key differ, and reports whether there were any. namesClient says that
// the value stands where servers expect the client's address.
func (p *Policy) keyBy(tables variable.Tables, value variable.Template, namesClient bool) (perRequest bool) {
	leftOut := func(part variable.Part) bool {
		switch part.Kind {
		case variable.RequestID, variable.Time, variable.UpstreamHost, variable.UpstreamAddress:
			return true
		case variable.ClientIP, variable.PeerIP, variable.ForwardedFor:
			return namesClient
		}
		return false
	}
	for _, part := range value {
		inputs := tables.Variables(variable.Template{part})
		if !slices.ContainsFunc(inputs, leftOut) {
			inputs = inputs[:min(len(inputs), 1)] // a table's result has fewer values than what it reads
		} else {
			perRequest = true
			inputs = slices.DeleteFunc(inputs, func(input variable.Part) bool { return leftOut(input) || input.Kind == variable.Var })
		}
		for _, input := range inputs {
			if !slices.Contains(p.variables, input) {
				p.variables = append(p.variables, input)
			}
		}
	}
	return perRequest
}

// IsError reports whether a stale response may take the place of one with this status.
func (p *Policy) IsError(status int) bool { return p.StaleStatuses.Has(status) }

func (s *Store) fingerprintOf(u *config.Upstream) uint64 {
	var servers []string
	if !u.Discovered {
		for _, server := range u.Servers {
			servers = append(servers, server.URL)
		}
	}
	slices.Sort(servers)
	return s.fingerprint(u.Name, servers, u.TLS.ServerName, scriptsOf(u.FastCGI))
}

// fingerprint takes values that hold no pointers.
func (s *Store) fingerprint(values ...any) uint64 {
	return maphash.String(s.seed, fmt.Sprintf("%#v", values))
}
