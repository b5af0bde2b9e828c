package load

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// WriteSummary writes r for a terminal, starting with the verdict.
func (r *Result) WriteSummary(w io.Writer) {
	result.WriteSummary(w, &r.Header, r.factRows(), r.EndpointRows(), r.timeRows(), r.errorRows())
}

func (r *Result) factRows() [][]string {
	requests := r.Requests
	sent := r.Setup.Method + " " + r.Setup.URL
	if r.Setup.Targets > 1 {
		sent += " and " + format.Count(int64(r.Setup.Targets-1)) + " more"
	}
	if r.Setup.Scenario != "" {
		sent += ", of " + r.Setup.Scenario
	}
	if r.Plan.Shard.Of > 0 {
		sent += ", shard " + r.Plan.Shard.String()
	} else if r.Shards > 0 {
		sent += ", from " + format.Plural(int64(r.Shards), "shard")
	}
	rows := [][]string{
		{"target", sent},
		{"requests", fmt.Sprintf("%s in %s: %s ok, %s failed, %s timed out, %s unsent", format.Count(requests.Planned),
			format.Seconds(r.Seconds), format.Count(requests.OK), format.Count(requests.Failed),
			format.Count(requests.TimedOut), format.Count(requests.Unsent))},
		{"goodput", format.Rate(r.Goodput)},
	}
	if r.Setup.Scenario != "" {
		rows = append(rows, []string{"flows", fmt.Sprintf("%s of %s ran to their end; rates are of flows", format.Count(r.Flows.OK), format.Count(r.Flows.Planned))})
	}
	if len(r.Statuses) > 0 {
		rows = append(rows, []string{"replies", fmt.Sprintf("%s; %s; %s of bodies", format.Tally(r.Statuses),
			strings.Join(slices.Sorted(maps.Keys(r.Protocols)), " and "), format.Bytes(float64(r.BodyBytes)))})
	}
	if r.Events.First.Count() > 0 {
		rows = append(rows, []string{"events", r.Events.String()})
	}
	rows = append(rows, []string{"connections", r.connectionFacts()})
	if handshakes := r.Phases.TLS.Count(); handshakes > 0 {
		rows = append(rows, []string{"TLS", fmt.Sprintf("%s, %s of %s resumed", r.Connections.TLSVersion,
			format.Count(r.Connections.Resumed), format.Plural(handshakes, "handshake"))})
	}
	generator := fmt.Sprintf("%s of CPU on %s", format.Seconds(r.Generator.CPUSeconds), format.Plural(int64(r.Generator.Cores), "core"))
	if late := r.Generator.Lateness.Quantile(0.99); late > 0 {
		generator += "; started 99% of requests at most " + format.Duration(late) + " late"
	}
	rows = append(rows, []string{"generator", generator})
	for _, check := range r.AllChecks() {
		rows = append(rows, []string{"objective", check.String()})
	}
	return rows
}

// EndpointRows is the table of endpoints for a terminal. It is empty without a scenario.
func (r *Result) EndpointRows() format.Table {
	if len(r.Endpoints) == 0 {
		return nil
	}
	return EndpointTable(r.Endpoints).WithoutEmptyColumns()
}

func (r *Result) connectionFacts() string {
	c := r.Connections
	facts := format.Count(c.Opened) + " opened"
	if len(c.Addresses) > 1 {
		facts += fmt.Sprintf(" to %d addresses", len(c.Addresses))
	}
	if replies := r.Protocols[protocolHTTP1] + r.Protocols[protocolHTTP2]; replies > 0 {
		facts += ", reused for " + format.Percent(float64(c.Reused)/float64(replies)) + " of replies"
	}
	facts += "; at most " + format.Plural(int64(c.PeakInFlight), "request") + " in flight"
	if r.Plan.Idle > 0 {
		facts += "; " + format.Count(int64(c.IdleHeld)) + " more held idle"
	}
	return facts
}

// NamedTimes is a row of a table of times.
type NamedTimes struct {
	Name string
	hist.Histogram
}

// timeRows leaves out what has no samples, so that no figure reads as zero.
func (r *Result) timeRows() [][]string {
	var rows [][]string
	for _, times := range slices.Concat([]NamedTimes{
		{"latency (ok)", r.Latency},
		{"  service", r.Service},
		{"  first byte", r.Phases.FirstByte},
	}, r.EventRows(), []NamedTimes{
		{"failed", r.FailedLatency},
		{"timed out", r.TimedOutLatency},
		{"DNS", r.Phases.DNS},
		{"connect", r.Phases.Connect},
		{"TLS", r.Phases.TLS},
	}) {
		if times.Count() == 0 {
			continue
		}
		row := []string{times.Name}
		for _, q := range []float64{0.5, 0.9, 0.99, 0.999, 1} {
			row = append(row, format.Duration(times.Quantile(q)))
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return nil
	}
	return slices.Insert(rows, 0, []string{"", "p50", "p90", "p99", "p99.9", "max"})
}

func (r *Result) errorRows() [][]string {
	var rows [][]string
	for _, failure := range r.Errors {
		rows = append(rows, []string{format.Count(failure.Count), failure.String()})
	}
	return rows
}

// String describes one second in a line, for progress.
func (s *Second) String() string {
	line := fmt.Sprintf("%4ds  %s due, %s ok", s.Second+1, format.Count(s.Planned), format.Count(s.OK))
	for _, other := range []struct {
		n    int64
		name string
	}{{s.Failed, "failed"}, {s.TimedOut, "timed out"}, {s.Unsent, "unsent"}, {int64(s.InFlight), "in flight"}} {
		if other.n > 0 {
			line += ", " + format.Count(other.n) + " " + other.name
		}
	}
	if s.Latency.Count() > 0 {
		line += fmt.Sprintf("; p50 %s, p99 %s", format.Duration(s.Latency.Quantile(0.5)), format.Duration(s.Latency.Quantile(0.99)))
	}
	return line
}
