package ratelimits

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/metric"
)

var (
	requestsDesc = prometheus.NewDesc("plateau_limit_requests_total",
		"Requests by a rate limit's decision: allowed, refused, or would_refuse in a dry run.", []string{"limit", "outcome"}, nil)
	keysDesc = prometheus.NewDesc("plateau_limit_keys",
		"Clients whose budgets a limit holds in memory.", []string{"limit"}, nil)
	evictionsDesc = prometheus.NewDesc("plateau_limit_evictions_total",
		"Clients dropped at max_keys, with part of their budget spent.", []string{"limit"}, nil)
	turnedAwayDesc = prometheus.NewDesc("plateau_limit_turned_away_total",
		"Requests of new clients that found memory full of clients being limited.", []string{"limit"}, nil)
	redisCallsDesc = prometheus.NewDesc("plateau_limit_redis_calls_total",
		"Round trips to Redis for leases.", []string{"limit"}, nil)
	fallbacksDesc = prometheus.NewDesc("plateau_limit_fallbacks_total",
		"Requests that a shared limit decided locally, since Redis did not answer.", []string{"limit"}, nil)
	redisUpDesc = prometheus.NewDesc("plateau_redis_up",
		"1 if Redis's primary answered its last ping, and otherwise 0.", nil, nil)
)

// Describe implements prometheus.Collector. It describes nothing, since which
// metrics there are depends on the config.
func (*Registry) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (r *Registry) Collect(out chan<- prometheus.Metric) {
	current := r.current.Load()
	for name, l := range current.byName {
		out <- metric.Counter(requestsDesc, l.counts.allowed.Load(), name, "allowed")
		out <- metric.Counter(requestsDesc, l.counts.refused.Load(), name, "refused")
		out <- metric.Counter(requestsDesc, l.counts.wouldRefuse.Load(), name, "would_refuse")
		if l.InFlight > 0 {
			out <- metric.Gauge(keysDesc, l.occupancy.Clients(), name)
			continue
		}
		stats := l.local.Stats()
		out <- metric.Gauge(keysDesc, stats.Keys, name)
		out <- metric.Counter(evictionsDesc, stats.Evicted, name)
		out <- metric.Counter(turnedAwayDesc, stats.TurnedAway, name)
		if l.Shared {
			out <- metric.Counter(redisCallsDesc, l.counts.redisCalls.Load(), name)
			out <- metric.Counter(fallbacksDesc, l.counts.fallbacks.Load(), name)
		}
	}
	if current.redis != nil {
		out <- metric.Flag(redisUpDesc, current.redis.Up())
	}
}
