package cache

import (
	"cmp"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/metric"
	"example.com/plateau/internal/sys/mono"
)

var (
	requestsDesc = prometheus.NewDesc("plateau_cache_requests_total",
		"Requests by what the cache did: hit, stale, revalidated, collapsed, miss or bypass.", []string{"route", "outcome"}, nil)
	entriesDesc = prometheus.NewDesc("plateau_cache_entries",
		"Stored responses, by where their bodies are: memory or disk.", []string{"tier"}, nil)
	bytesDesc = prometheus.NewDesc("plateau_cache_bytes",
		"What the cache uses of memory and of the disk.", []string{"tier"}, nil)
	limitDesc = prometheus.NewDesc("plateau_cache_limit_bytes",
		"What the cache may use of memory and of the disk.", []string{"tier"}, nil)
	followingDesc = prometheus.NewDesc("plateau_cache_waiting",
		"Requests that are waiting for the response to another, or reading it.", nil, nil)
	evictionsDesc = prometheus.NewDesc("plateau_cache_evictions_total",
		"Responses removed for want of room.", nil, nil)
	diskErrorsDesc = prometheus.NewDesc("plateau_cache_disk_errors_total",
		"Failed writes and reads of the cache's file, and damaged blocks.", nil, nil)
)

// counts are a route's requests, by outcome.
type counts [outcomeCount]atomic.Int64

type stats struct {
	evictions, diskErrors, following atomic.Int64
	throttle                         logs.Throttle
}

// countRoutes carries counts over from the config in force. It needs s.mu.
func (s *Store) countRoutes(routes []*config.Route) {
	next := map[string]*counts{}
	for _, r := range routes {
		if r.Cache != nil && r.Upstream != nil {
			next[r.Name] = cmp.Or(s.counts[r.Name], new(counts))
		}
	}
	s.counts = next
}

func (s *Store) noteDiskError(err error) {
	const message = "the cache's disk failed, so large responses come from the upstream; check cache.dir"
	s.diskErrors.Add(1)
	if _, due := s.throttle.Allow(logs.Topic{Message: message}, mono.Now()); due {
		s.log.Warn(message, "error", err)
	}
}

// Describe implements prometheus.Collector. It describes nothing, since which
// metrics there are depends on the config.
func (*Store) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *Store) Collect(out chan<- prometheus.Metric) {
	s.mu.Lock()
	routes, inMemory, onDisk := s.counts, s.inMemory.len(), s.onDisk.len()
	s.mu.Unlock()
	if len(routes) == 0 {
		return
	}
	for route, counts := range routes {
		for outcome := Hit; outcome < outcomeCount; outcome++ {
			out <- metric.Counter(requestsDesc, counts[outcome].Load(), route, outcome.String())
		}
	}
	limits := s.limits.Load()
	out <- metric.Gauge(entriesDesc, inMemory, "memory")
	out <- metric.Gauge(bytesDesc, s.memory.Load(), "memory")
	out <- metric.Gauge(limitDesc, limits.memory, "memory")
	if limits.disk != nil {
		out <- metric.Gauge(entriesDesc, onDisk, "disk")
		out <- metric.Gauge(bytesDesc, limits.disk.used(), "disk")
		out <- metric.Gauge(limitDesc, limits.disk.size, "disk")
	}
	out <- metric.Gauge(followingDesc, s.following.Load())
	out <- metric.Counter(evictionsDesc, s.evictions.Load())
	out <- metric.Counter(diskErrorsDesc, s.diskErrors.Load())
}
