package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/selfprotect"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/metric"
)

var (
	connectionsDesc = prometheus.NewDesc("plateau_connections",
		"Open client connections.", []string{"listener", "state"}, nil)
	connectionLimitDesc = prometheus.NewDesc("plateau_connection_limit",
		"The cap on client connections.", nil, nil)
	connectionErrorsDesc = prometheus.NewDesc("plateau_connection_errors_total",
		"Failures of client connections that belong to no request.", []string{"listener", "cause"}, nil)
	handshakesDesc = prometheus.NewDesc("plateau_tls_handshakes_total",
		"Successful TLS handshakes with clients, full or resumed.", []string{"listener", "kind"}, nil)
	inFlightDesc = prometheus.NewDesc("plateau_requests_in_flight",
		"Routed requests that have not finished, tunnels included.", nil, nil)
	selfShedDesc = prometheus.NewDesc("plateau_self_protection_shed_total",
		"Requests that the gateway shed to protect itself, or would have if it were not only observing.", []string{"reason"}, nil)
	evictionsDesc = prometheus.NewDesc("plateau_evictions_total",
		"Requests and connections that were ended to make room for others.", []string{"resource", "reason"}, nil)
	clientLimitDesc = prometheus.NewDesc("plateau_client_limit_refused_total",
		"Connections and requests above a limit on one client, refused unless the gateway only observes.", []string{"limit"}, nil)
	droppedLinesDesc = prometheus.NewDesc("plateau_access_log_dropped_total",
		"Lines of the access log that were lost to a slow or failing destination.", nil, nil)
)

// State reports what the gateway holds at the moment of a scrape, so that
// requests pay nothing for it.
type State struct {
	Guard   *selfprotect.Guard
	Clients *front.Group
	// Listeners returns the listeners in force, by name.
	Listeners func() map[string]*front.Listener
	Upstreams *upstream.Registry
	AccessLog *logs.Access
}

// Describe implements prometheus.Collector. It describes nothing, since which
// metrics there are depends on the config.
func (State) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s State) Collect(out chan<- prometheus.Metric) {
	out <- metric.Gauge(connectionLimitDesc, s.Clients.Limit())
	out <- metric.Counter(droppedLinesDesc, s.AccessLog.Dropped())
	out <- metric.Gauge(inFlightDesc, s.Guard.InFlight())
	for reason := selfprotect.None + 1; reason < selfprotect.ReasonCount; reason++ {
		out <- metric.Counter(selfShedDesc, s.Guard.Shed(reason), reason.String())
	}
	for short := range front.ResourceCount {
		for why := range front.EvictionReasonCount {
			out <- metric.Counter(evictionsDesc, s.Guard.Evictions(short, why), short.String(), why.String())
		}
	}
	for limit := range selfprotect.ClientLimitCount {
		out <- metric.Counter(clientLimitDesc, s.Guard.Limited(limit), limit.String())
	}
	for name, l := range s.Listeners() {
		collectListener(out, name, l)
	}
	for _, u := range s.Upstreams.All() {
		collectUpstream(out, u)
	}
	collectServers(out, s.Upstreams.All())
}

func collectListener(out chan<- prometheus.Metric, name string, l *front.Listener) {
	_, open := l.Connections()
	for state := range front.StateCount {
		out <- metric.Gauge(connectionsDesc, open[state], name, state.String())
	}
	for trouble := range front.TroubleCount {
		out <- metric.Counter(connectionErrorsDesc, l.Troubles(trouble), name, trouble.String())
	}
	full, resumed := l.Handshakes()
	out <- metric.Counter(handshakesDesc, full, name, "full")
	out <- metric.Counter(handshakesDesc, resumed, name, "resumed")
}
