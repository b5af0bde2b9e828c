package load

import (
	"maps"
	"math"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/sys/mono"
)

// An Endpoint is what became of a scenario's steps of one name.
type Endpoint struct {
	Name string `json:"name"`
	// Requests, Latency, Errors and Events are as in Result, and add up to those.
	Requests Counts         `json:"requests"`
	Latency  hist.Histogram `json:"latency_ms"`
	Errors   []Failure      `json:"errors,omitempty"`
	Events   EventTimes     `json:"events_ms,omitzero"`
	// Checks holds it against its own Objective, unless no flow came to it.
	Objective Objective `json:"objective,omitzero"`
	Checks    []Check   `json:"checks,omitempty"`
	// Early and Late divide Latency by the half of the plan in which the flow was
	// due, to show a queue building at one endpoint.
	Early hist.Histogram `json:"early_latency_ms,omitzero"`
	Late  hist.Histogram `json:"late_latency_ms,omitzero"`
}

func (e *Endpoint) add(other Endpoint) {
	e.Requests.Add(other.Requests)
	e.Latency = hist.Merge(e.Latency, other.Latency)
	e.Early, e.Late = hist.Merge(e.Early, other.Early), hist.Merge(e.Late, other.Late)
	e.Events.add(other.Events)
	e.Errors = AddFailures(e.Errors, other.Errors)
}

// AddEndpoints adds more to all, which is nil or of the same scenario. The sums have no checks.
func AddEndpoints(all, more []Endpoint) []Endpoint {
	for i, e := range more {
		if i == len(all) {
			all = append(all, Endpoint{Name: e.Name, Objective: e.Objective})
		}
		all[i].add(e)
	}
	return all
}

// Strain returns how near e came to its own objective and to that of the whole:
// the largest of its figures as a share of the limit, so that above 1 is a miss.
// Requests that were never sent are not held against it.
func (e Endpoint) Strain(whole Objective) (strain float64) {
	sent := e.Requests
	sent.Planned, sent.Unsent = sent.Planned-sent.Unsent, 0
	for _, objective := range []Objective{e.Objective, whole} {
		checks, _ := objective.Judge(sent, e.Latency)
		for _, c := range checks {
			if c.Measured != nil && *c.Measured > 0 {
				strain = max(strain, *c.Measured/c.Limit)
			}
		}
	}
	return strain
}

// MostStrained returns the endpoint that is nearest to its objectives or
// furthest past them, which is the one that gives way first. It may be nil.
func MostStrained(endpoints []Endpoint, whole Objective) (worst *Endpoint) {
	most := 0.0
	for i, e := range endpoints {
		if strain := e.Strain(whole); strain > most {
			worst, most = &endpoints[i], strain
		}
	}
	return worst
}

// An endpointTally is one tally's part of an Endpoint.
type endpointTally struct {
	counts      Counts
	early, late hist.Recorder
	failures    failures
	events      eventTally
}

func (e *endpointTally) record(o *outcome, one Counts, halfway mono.Time) {
	one.Planned = 1
	switch e.counts.Add(one); {
	case o.cause != "":
		e.failures.record(o)
	case o.flow.due < halfway:
		e.early.Record(o.ended.Sub(o.due))
	default:
		e.late.Record(o.ended.Sub(o.due))
	}
}

// endpointResults adds up the tallies.
func (r *run) endpointResults() []Endpoint {
	endpoints := slices.Clone(r.endpoints)
	var dropped int64
	for _, t := range r.tallies {
		dropped += t.failures[CauseBacklog].Count
		for i := range t.endpoints {
			part := &t.endpoints[i]
			early, late := part.early.Histogram(), part.late.Histogram()
			endpoints[i].add(Endpoint{
				Requests: part.counts, Latency: hist.Merge(early, late), Early: early, Late: late,
				Events: part.events.times(), Errors: slices.Collect(maps.Values(part.failures)),
			})
		}
	}
	// A backlog is dropped in bulk, so its flows are shared out by weight.
	var shared int64
	for _, flow := range r.program.Flows {
		if n := int64(math.Round(flow.UpTo*float64(dropped))) - shared; n > 0 {
			endpoints[flow.Actions[0].Endpoint].add(Endpoint{Requests: Counts{Planned: n, Unsent: n}, Errors: []Failure{{Cause: CauseBacklog, Count: n}}})
			shared += n
		}
	}
	return endpoints
}

// JudgeEndpoints sets each endpoint's checks.
func JudgeEndpoints(endpoints []Endpoint) {
	for i := range endpoints {
		if e := &endpoints[i]; e.Requests.Planned > 0 {
			e.Checks, _ = e.Objective.Judge(e.Requests, e.Latency)
		}
	}
}

// AllChecks returns the endpoints' checks, each with its Endpoint set, and then the run's own.
func (r *Result) AllChecks() (all []Check) {
	for _, e := range r.Endpoints {
		for _, check := range e.Checks {
			check.Endpoint = e.Name
			all = append(all, check)
		}
	}
	return append(all, r.Checks...)
}

// EndpointTable returns a heading and a row for each endpoint.
func EndpointTable(endpoints []Endpoint) format.Table {
	rows := format.Table{{"endpoint", "requests", "ok", "p50", "p90", "p99", "max", "commonest error", "objective"}}
	for _, e := range endpoints {
		row := []string{e.Name, format.Count(e.Requests.Planned), format.Count(e.Requests.OK)}
		for _, q := range []float64{0.5, 0.9, 0.99, 1} {
			cell := format.NoValue
			if e.Latency.Count() > 0 {
				cell = format.Duration(e.Latency.Quantile(q))
			}
			row = append(row, cell)
		}
		cell := format.NoValue
		if len(e.Errors) > 0 {
			cell = format.Count(e.Errors[0].Count) + " " + e.Errors[0].Cause.Phrase()
		}
		rows.Add(append(row, cell, e.outcome())...)
	}
	return rows
}

func (e Endpoint) outcome() string {
	switch {
	case len(e.Checks) == 0:
		return format.NoValue
	case slices.ContainsFunc(e.Checks, func(c Check) bool { return !c.Met }):
		return "missed"
	}
	return "met"
}
