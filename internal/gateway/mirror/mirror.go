// Package mirror bounds and counts the copies of requests that routes send to their mirrors.
// Nothing here waits: a copy for which there is no room is skipped.
package mirror

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/metric"
)

const (
	// The limits of one upstream leave room for the others while it stalls.
	maxUpstreamCopies = 512
	maxUpstreamBytes  = 16 << 20
	// maxBytes covers the bodies of all copies, and those that are still arriving.
	maxBytes = 32 << 20
)

// An Outcome is what became of a request that was chosen to be copied.
type Outcome uint8

// The outcomes. From BodyTooLarge on, no copy was sent.
const (
	OK Outcome = iota
	Status4xx
	Status5xx
	Failed
	BodyTooLarge
	BodyIncomplete
	Busy
	outcomeCount
)

var outcomeNames = [outcomeCount]string{"ok", "4xx", "5xx", "failed", "body_too_large", "body_incomplete", "busy"}

// OutcomeOf names the outcome of a copy that was answered.
func OutcomeOf(status int) Outcome {
	switch {
	case status >= 500:
		return Status5xx
	case status >= 400:
		return Status4xx
	}
	return OK
}

// A Registry holds the accounts of a gateway's mirrors. The zero value is ready.
type Registry struct {
	bytes    budget
	accounts atomic.Pointer[map[name]*Account]
}

type name struct{ route, upstream string }

// An Account is that of one route's copies to one upstream. It outlives a reload that keeps both.
type Account struct {
	registry *Registry
	load     *load
	outcomes [outcomeCount]atomic.Uint64
}

// A load is what the copies to one upstream hold, from all routes.
type load struct{ copies, bytes budget }

type budget struct{ atomic.Int64 }

func (b *budget) take(n, limit int) bool {
	if b.Add(int64(n)) <= int64(limit) {
		return true
	}
	b.giveBack(n)
	return false
}

func (b *budget) giveBack(n int) { b.Add(-int64(n)) }

func (r *Registry) all() map[name]*Account {
	if accounts := r.accounts.Load(); accounts != nil {
		return *accounts
	}
	return nil
}

// SetRoutes opens an account for each mirror, and drops the others.
func (r *Registry) SetRoutes(routes []*config.Route) {
	old, next, loads := r.all(), map[name]*Account{}, map[string]*load{}
	for key, account := range old {
		loads[key.upstream] = account.load
	}
	for _, route := range routes {
		for _, m := range route.Mirrors {
			key := name{route.Name, m.Upstream.Name}
			if loads[key.upstream] == nil {
				loads[key.upstream] = new(load)
			}
			if next[key] = old[key]; next[key] == nil {
				next[key] = &Account{registry: r, load: loads[key.upstream]}
			}
		}
	}
	r.accounts.Store(&next)
}

// Account returns one that the last SetRoutes opened.
func (r *Registry) Account(route, upstream string) *Account { return r.all()[name{route, upstream}] }

// Skip counts a request that is not copied after all.
func (a *Account) Skip(why Outcome) { a.outcomes[why].Add(1) }

// Begin takes room for a copy with a body of this size. If there is none, it counts the
// copy as skipped and reports false. Otherwise End must follow.
func (a *Account) Begin(size int) bool {
	if a.load.copies.take(1, maxUpstreamCopies) {
		if a.load.bytes.take(size, maxUpstreamBytes) {
			if a.registry.bytes.take(size, maxBytes) {
				return true
			}
			a.load.bytes.giveBack(size)
		}
		a.load.copies.giveBack(1)
	}
	a.Skip(Busy)
	return false
}

// End gives back what Begin took.
func (a *Account) End(size int, outcome Outcome) {
	a.registry.bytes.giveBack(size)
	a.load.bytes.giveBack(size)
	a.load.copies.giveBack(1)
	a.outcomes[outcome].Add(1)
}

var (
	requestsDesc = prometheus.NewDesc("plateau_mirror_requests_total", "Requests chosen for a mirror, by what became of the copy.", []string{"route", "upstream", "outcome"}, nil)
	inFlightDesc = prometheus.NewDesc("plateau_mirror_requests_in_flight", "Copies that are under way.", []string{"upstream"}, nil)
	bytesDesc    = prometheus.NewDesc("plateau_mirror_body_bytes", "Memory that holds bodies for mirrors.", nil, nil)
)

// Describe implements prometheus.Collector.
func (*Registry) Describe(out chan<- *prometheus.Desc) {
	out <- requestsDesc
	out <- inFlightDesc
	out <- bytesDesc
}

// Collect implements prometheus.Collector.
func (r *Registry) Collect(out chan<- prometheus.Metric) {
	loads := map[string]*load{}
	for key, account := range r.all() {
		loads[key.upstream] = account.load
		for outcome, label := range outcomeNames {
			out <- metric.Counter(requestsDesc, account.outcomes[outcome].Load(), key.route, key.upstream, label)
		}
	}
	for upstream, l := range loads {
		out <- metric.Gauge(inFlightDesc, l.copies.Load(), upstream)
	}
	out <- metric.Gauge(bytesDesc, r.bytes.Load())
}
