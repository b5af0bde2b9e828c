package load

import (
	"cmp"
	"slices"
	"time"

	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/result"
)

// Kind names a Result in its saved form.
const Kind = "load"

// The keys of Result.Protocols.
const (
	protocolHTTP1 = "HTTP/1.1"
	protocolHTTP2 = "HTTP/2"
)

// A Result is what one run measured. It holds no credentials.
type Result struct {
	result.Header
	Setup Setup `json:"setup"`
	Plan  Plan  `json:"plan"`
	// Shards is how many were merged to make this result. Plan.Connections,
	// Plan.Idle and Connections.PeakInFlight are then the sums of theirs.
	Shards int `json:"shards,omitempty"`
	// Interrupted means that the run was stopped early. Requests counts those
	// that were due by then, less those still awaited, which are Abandoned.
	Interrupted bool  `json:"interrupted,omitempty"`
	Abandoned   int64 `json:"abandoned,omitempty"`
	// Seconds is how long requests kept falling due.
	Seconds  float64 `json:"duration_s"`
	Requests Counts  `json:"requests"`
	// Flows says what became of a scenario's flows, each of which ends as its last step did.
	Flows Counts `json:"flows,omitzero"`
	// Offered is planned requests a second. With a scenario, it and Goodput are of flows.
	Offered float64 `json:"offered"`
	// Goodput is ok replies a second, over Seconds or, if the server fell
	// steadily behind, over the time that it took to deliver them.
	Goodput float64 `json:"goodput"`

	// Latency runs from when a request was due to the end of its reply, for
	// each outcome. Service runs from when an ok request had its connection.
	Latency         hist.Histogram `json:"latency_ms"`
	FailedLatency   hist.Histogram `json:"failed_latency_ms"`
	TimedOutLatency hist.Histogram `json:"timed_out_latency_ms"`
	Service         hist.Histogram `json:"service_ms"`
	Phases          Phases         `json:"phases_ms"`
	// Events is zero unless replies were read as streams.
	Events EventTimes `json:"events_ms,omitzero"`

	// Endpoints divides a scenario's requests by the names of its steps.
	Endpoints []Endpoint `json:"endpoints,omitempty"`

	// Statuses counts complete replies by status code, and Protocols by
	// "HTTP/1.1" or "HTTP/2".
	Statuses  map[int]int64    `json:"statuses"`
	Protocols map[string]int64 `json:"protocols"`
	// Errors accounts for every request that was not ok, commonest first.
	Errors []Failure `json:"errors"`
	// BodyBytes is the size of all reply bodies.
	BodyBytes   int64       `json:"body_bytes"`
	Connections Connections `json:"connections"`
	Generator   Health      `json:"generator"`
	// Checks holds the run against Plan.Objective.
	Checks   []Check  `json:"checks,omitempty"`
	Timeline []Second `json:"timeline"`
}

// Paced counts what the rates are of: a scenario's flows, or else requests.
func (r *Result) Paced() Counts { return cmp.Or(r.Flows, r.Requests) }

func (r *Result) pacedNoun() string {
	if r.Setup.Scenario != "" {
		return "flow"
	}
	return "request"
}

// Setup is what was sent, as far as it is safe to share.
type Setup struct {
	// Method, URL and Headers are those of the first of Targets requests.
	Method  string   `json:"method"`
	URL     string   `json:"url"`
	Headers []string `json:"headers,omitempty"`
	Targets int      `json:"targets"`
	// Paths is a digest of the methods and paths, if there are several requests. Early results have none.
	Paths string `json:"paths_digest,omitempty"`
	// Scenario is its file's name, and Flows its mix. Targets then counts its endpoints.
	Scenario string      `json:"scenario,omitempty"`
	Flows    []FlowSetup `json:"flows,omitempty"`
	// AcceptEncoding is as in Options. Results from before it was sent have none.
	AcceptEncoding string `json:"accept_encoding,omitempty"`
	// Stream is how replies were read as events, without a scenario.
	Stream target.Stream `json:"stream,omitzero"`
	// Expect lists the statuses that are ok.
	Expect  string        `json:"expect_status"`
	Timeout time.Duration `json:"timeout_ns"`
	// HTTP2, NoKeepAlive and Insecure are as in Options.
	HTTP2       bool `json:"http2,omitempty"`
	NoKeepAlive bool `json:"no_keepalive,omitempty"`
	Insecure    bool `json:"insecure,omitempty"`
}

// A FlowSetup is one flow of a scenario, with its share of all and the names of its steps.
type FlowSetup struct {
	Name  string   `json:"name"`
	Share float64  `json:"share"`
	Steps []string `json:"steps"`
}

// Counts says what became of requests. In a Result the last four add up to
// the first.
type Counts struct {
	Planned int64 `json:"planned"`
	OK      int64 `json:"ok"`
	// Failed requests got an unexpected status, failed a check, or lost their connection.
	Failed   int64 `json:"failed"`
	TimedOut int64 `json:"timed_out"`
	// Unsent requests never left this machine.
	Unsent int64 `json:"unsent"`
}

// Errors counts the requests that have ended other than ok.
func (c Counts) Errors() int64 { return c.Failed + c.TimedOut + c.Unsent }

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Planned += other.Planned
	c.OK += other.OK
	c.Failed += other.Failed
	c.TimedOut += other.TimedOut
	c.Unsent += other.Unsent
}

// Phases are the parts of a request. DNS has a sample for each lookup, Connect
// and TLS one for each new connection, and FirstByte one for each ok reply,
// from when the request had its connection to the head of the reply.
type Phases struct {
	DNS       hist.Histogram `json:"dns"`
	Connect   hist.Histogram `json:"connect"`
	TLS       hist.Histogram `json:"tls"`
	FirstByte hist.Histogram `json:"first_byte"`
}

// A Failure counts the requests that had one cause.
type Failure struct {
	Cause Cause `json:"cause"`
	Count int64 `json:"count"`
	// Example is the first such error, made printable. It may be empty.
	Example string `json:"example,omitempty"`
}

// String completes a sentence about some requests, with the example.
func (f Failure) String() string {
	if f.Example == "" {
		return f.Cause.Phrase()
	}
	return f.Cause.Phrase() + ": " + f.Example
}

// AddFailures adds more to all, and returns them commonest first.
func AddFailures(all, more []Failure) []Failure {
	for _, failure := range more {
		if i := slices.IndexFunc(all, func(f Failure) bool { return f.Cause == failure.Cause }); i >= 0 {
			all[i].Count += failure.Count
		} else {
			all = append(all, failure)
		}
	}
	slices.SortFunc(all, func(a, b Failure) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause)) })
	return all
}

// Connections describes the connections that carried a run.
type Connections struct {
	// Opened counts new connections, and Addresses the same by address.
	Opened    int64            `json:"opened"`
	Addresses map[string]int64 `json:"addresses,omitempty"`
	// Reused counts replies on a connection that had carried a request before.
	Reused int64 `json:"reused"`
	// Resent counts idempotent requests that were sent a second time, because
	// the server closed a reused connection before answering.
	Resent int64 `json:"resent,omitempty"`
	// Resumed counts the TLS handshakes, of Phases.TLS, that resumed a session.
	Resumed    int64  `json:"tls_resumed"`
	TLSVersion string `json:"tls_version,omitempty"`
	// PeakInFlight is the most requests that were under way at once.
	PeakInFlight int `json:"peak_in_flight"`
	// IdleOpened of Plan.Idle could be opened, and IdleHeld lasted the run.
	IdleOpened int `json:"idle_opened,omitempty"`
	IdleHeld   int `json:"idle_held,omitempty"`
}

// A Limit is something on the generator's side that held a run back.
type Limit string

// The generator's limits.
const (
	LimitCPU         Limit = "cpu"
	LimitLateness    Limit = "lateness"
	LimitPorts       Limit = "ports"
	LimitDescriptors Limit = "descriptors"
	// LimitConnections means that Plan.Connections was too few for the rate,
	// while the server answered as quickly as ever.
	LimitConnections Limit = "connections"
)

// Health is the generator's account of itself.
type Health struct {
	// Limit is empty when the figures are the target's. Otherwise the run says
	// nothing of the target's capacity, and Reason says why and what to do.
	// The run is then invalid, unless it did just what it was told: a closed
	// loop at LimitCPU, or any run at LimitConnections, only carries a warning.
	Limit  Limit  `json:"limit,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Lateness is how long after they were due requests were started, not
	// counting the wait for a free connection. It is part of their latency.
	Lateness hist.Histogram `json:"lateness_ms"`
	// Skipped counts requests that it came to too late to send at all.
	Skipped int64 `json:"skipped"`
	// Queued counts requests that fell due with every connection busy.
	Queued int64 `json:"queued"`
	// CPUSeconds is what this whole process used, on Cores cores.
	CPUSeconds float64 `json:"cpu_s"`
	Cores      int     `json:"cores"`
}

// A Second is one second of a run. Planned counts the requests that fell due
// in it; all else is about the requests that ended in it.
type Second struct {
	// Second counts from zero. The last of a run may be cut short.
	Second int `json:"second"`
	Counts
	// InFlight is how many requests were under way at its end.
	InFlight      int            `json:"in_flight"`
	Latency       hist.Histogram `json:"latency_ms"`
	FailedLatency hist.Histogram `json:"failed_latency_ms,omitzero"`
	Statuses      map[int]int64  `json:"statuses,omitempty"`
	// Flows is as in Result.
	Flows Counts `json:"flows,omitzero"`
}

// SumSeconds adds up the counts of some seconds, and the latency of their ok replies.
func SumSeconds(seconds []Second) (Counts, hist.Histogram) {
	var counts Counts
	var latency hist.Recorder
	for _, s := range seconds {
		counts.Add(s.Counts)
		latency.Add(s.Latency)
	}
	return counts, latency.Histogram()
}
