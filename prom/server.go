package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/metric"
	"example.com/plateau/server"
)

// NewServerCollector reports a Server's connections, requests and faults. The
// name becomes the label "server", which tells several apart in one registry.
func NewServerCollector(name string, s *server.Server) prometheus.Collector {
	describe := func(suffix, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("plateau_server_"+suffix, help, labels, prometheus.Labels{"server": name})
	}
	var (
		open     = describe("connections", "Open connections, by state.", "state")
		accepted = describe("connections_accepted_total", "Connections let in.")
		requests = describe("requests_total", "Requests read.")
		inFlight = describe("requests_in_flight", "Handlers running.")
		faults   = describe("faults_total", "Requests and connections refused or ended early, by cause.", "cause")
		draining = describe("draining", "1 from the start of a shutdown.")
	)
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		stats := s.Stats()
		byState := map[string]int{"new": stats.New, "active": stats.Active, "idle": stats.Idle, "hijacked": stats.Hijacked}
		for state, n := range byState {
			metrics <- metric.Gauge(open, n, state)
		}
		for cause, n := range stats.Faults {
			metrics <- metric.Counter(faults, n, string(cause))
		}
		metrics <- metric.Counter(accepted, stats.Accepted)
		metrics <- metric.Counter(requests, stats.Requests)
		metrics <- metric.Gauge(inFlight, stats.InFlight)
		metrics <- metric.Flag(draining, stats.Draining)
	})
}
