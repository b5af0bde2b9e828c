package metrics

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/metric"
	"example.com/plateau/internal/sys/mono"
)

// maxReportedServers bounds the series of a scrape, of which each server has 20.
const maxReportedServers = 500

var (
	serverRequestsDesc  = upstreamDesc("upstream_server_requests_total", "Attempts that have ended, by outcome.", "server", "outcome")
	serverInFlightDesc  = upstreamDesc("upstream_server_requests_in_flight", "Attempts that the server is working on.", "server")
	serverLatencyDesc   = upstreamDesc("upstream_server_response_seconds", "From the start of an attempt to its response's head, or to its failure.", "server")
	serverAvailableDesc = upstreamDesc("upstream_server_available", "1 if the server is healthy, responds and is not ejected.", "server")
	unreportedDesc      = prometheus.NewDesc("plateau_upstream_servers_unreported", "Servers that have no series of their own, as there are too many.", nil, nil)
)

// An address is what has series. Two names, or two configs during a reload, can each
// have a server there.
type address struct {
	upstream string
	servers  []*upstream.Server
	// rank orders those that are reported when not all can be: first those that are
	// unavailable, and then as many of each upstream.
	rank int
}

const unavailableRank = -1

func collectServers(out chan<- prometheus.Metric, upstreams []*upstream.Upstream) {
	var all []address
	now := mono.Now()
	for _, u := range upstreams {
		all = append(all, addressesOf(u, now)...)
	}
	slices.SortStableFunc(all, func(a, b address) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), strings.Compare(a.upstream, b.upstream))
	})
	reported := all[:min(len(all), maxReportedServers)]
	for _, a := range reported {
		a.collect(out)
	}
	out <- metric.Gauge(unreportedDesc, len(all)-len(reported))
}

func addressesOf(u *upstream.Upstream, now mono.Time) (all []address) {
	servers := u.Servers()
	slices.SortFunc(servers, func(a, b *upstream.Server) int { return strings.Compare(a.Name, b.Name) })
	for i, s := range servers {
		if i == 0 || s.Name != servers[i-1].Name {
			all = append(all, address{upstream: u.Name, rank: len(all)})
		}
		a := &all[len(all)-1]
		if a.servers = append(a.servers, s); !s.Available(now) {
			a.rank = unavailableRank
		}
	}
	return all
}

func (a address) collect(out chan<- prometheus.Metric) {
	var traffic upstream.Traffic
	inFlight := 0
	for _, s := range a.servers {
		s.AddTraffic(&traffic)
		inFlight += s.InFlight()
	}
	server := strings.ToValidUTF8(a.servers[0].Name, "?") // a socket's file can have any name
	out <- metric.Flag(serverAvailableDesc, a.rank != unavailableRank, a.upstream, server)
	out <- metric.Gauge(serverInFlightDesc, inFlight, a.upstream, server)
	for outcome := range upstream.OutcomeCount {
		out <- metric.Counter(serverRequestsDesc, traffic.Outcomes[outcome], a.upstream, server, outcome.String())
	}
	buckets, total := cumulative(upstream.LatencyBounds[:], traffic.Latencies[:], 0)
	out <- prometheus.MustNewConstHistogram(serverLatencyDesc, total, traffic.LatencySum.Seconds(), buckets, a.upstream, server)
}
