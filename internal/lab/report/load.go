package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
)

const (
	// A longer run's seconds are merged, to keep the page small and legible.
	maxTimelinePoints = 600
	maxRampPoints     = 24
)

func loadView(r *load.Result) *view {
	v := &view{
		Target: targetText(r.Setup), Figures: loadFigures(r), joins: true, paced: r.Plan.Rate > 0, objective: r.Plan.Objective,
		curve: loadCurve(r), timeline: loadTimeline(r), stepped: true, spread: r.Latency,
		planned: r.Requests.Planned, failures: r.Errors,
		sections: []section{timeSection(r)}, method: loadMethod(r), flows: r.Setup.Scenario != "",
	}
	v.showEndpoints("Rates on this page are of flows. Counts and latencies are of their requests.", r.Endpoints)
	v.showEvents(r)
	return v
}

func loadFigures(r *load.Result) []figure {
	bad := r.Requests.Planned - r.Requests.OK
	return []figure{
		{"Goodput", format.Rate(r.Goodput), "of " + format.Rate(r.Offered) + " offered"},
		{"Median", quantileText(r.Latency, 0.5), "p90 " + quantileText(r.Latency, 0.9)},
		{"p99", quantileText(r.Latency, 0.99), "slowest " + quantileText(r.Latency, 1)},
		{"Errors", shareText(bad, r.Requests.Planned), format.Count(bad) + " of " + format.Count(r.Requests.Planned)},
	}
}

// loadCurve has one point for a steady run or stage, and several for a ramp.
func loadCurve(r *load.Result) (curve []sample) {
	whole := sample{offered: r.Offered, goodput: r.Goodput, latency: r.Latency}
	var began float64
	for _, stage := range r.Plan.Stages {
		ended := began + stage.Duration.Seconds()
		seconds := secondsWithin(r.Timeline, began, min(ended, r.Seconds))
		began = ended
		switch {
		case len(seconds) == 0:
		case stage.From != stage.To:
			for part := range slices.Chunk(seconds, (len(seconds)-1)/maxRampPoints+1) {
				curve = append(curve, sampleOf(part, float64(len(part))))
			}
		default:
			s := sampleOf(seconds, float64(len(seconds)))
			s.offered = stage.From / float64(max(r.Plan.Shard.Of, 1))
			curve = append(curve, s)
		}
	}
	if len(curve) == 0 && r.Requests.Planned > 0 {
		if r.Plan.Rate > 0 {
			// Runs at one rate must meet on one point, however their counts fell.
			whole.offered = r.Plan.Rate / float64(max(r.Plan.Shard.Of, 1))
		}
		return []sample{whole}
	}
	return curve
}

func secondsWithin(timeline []load.Second, from, to float64) (within []load.Second) {
	for _, s := range timeline {
		if float64(s.Second) >= from && float64(s.Second+1) <= to {
			within = append(within, s)
		}
	}
	return within
}

func loadTimeline(r *load.Result) (timeline []sample) {
	seconds := r.Timeline
	// Replies that trail a healthy run by a moment would draw as a collapse.
	const leastTrail = 0.25
	end := r.Seconds + max(r.Latency.Quantile(0.9), r.FailedLatency.Quantile(0.9), r.TimedOutLatency.Max()).Seconds()
	if end < r.Seconds+leastTrail {
		end = r.Seconds
	}
	for len(seconds) > 1 && float64(seconds[len(seconds)-1].Second)+leastTrail > end {
		seconds = seconds[:len(seconds)-1]
	}
	if len(seconds) == 0 {
		return nil
	}
	var until float64
	for part := range slices.Chunk(seconds, (len(seconds)-1)/maxTimelinePoints+1) {
		from := float64(part[0].Second)
		until = from + float64(len(part))
		if end == r.Seconds && end > from {
			until = math.Min(until, end)
		}
		timeline = append(timeline, sampleOf(part, until-from))
	}
	closing := timeline[len(timeline)-1]
	closing.second = until
	return append(timeline, closing)
}

func sampleOf(seconds []load.Second, length float64) sample {
	counts, latency := load.SumSeconds(seconds)
	var flows load.Counts
	for _, s := range seconds {
		flows.Add(s.Flows)
	}
	counts = cmp.Or(flows, counts)
	return sample{
		second:  float64(seconds[0].Second),
		offered: float64(counts.Planned) / length,
		goodput: float64(counts.OK) / length,
		errors:  float64(counts.Errors()) / length,
		latency: latency,
	}
}

func timeSection(r *load.Result) section {
	t := timeTable([]load.NamedTimes{
		{Name: "Ok replies", Histogram: r.Latency},
		{Name: "Service time", Histogram: r.Service},
		{Name: "First byte", Histogram: r.Phases.FirstByte},
		{Name: "DNS", Histogram: r.Phases.DNS},
		{Name: "Connect", Histogram: r.Phases.Connect},
		{Name: "TLS", Histogram: r.Phases.TLS},
		{Name: "Failed", Histogram: r.FailedLatency},
		{Name: "Timed out", Histogram: r.TimedOutLatency},
	})
	if len(t.Rows) == 0 {
		return section{}
	}
	return section{
		Title:  "Where the time went",
		Note:   "Latency runs from when a request was due. Service time and first byte run from when it had its connection.",
		Tables: []table{t},
	}
}

// showEvents puts the times of streams near the top of the page, and in the summary.
func (v *view) showEvents(r *load.Result) {
	t := timeTable(r.EventRows())
	if len(t.Rows) == 0 {
		return
	}
	const note = "The first event is timed from when its request was due. A stream's latency runs until it ends or is left."
	v.lead = append(v.lead, section{Title: "Events", Note: note, Tables: []table{t}})
	v.summary = append(v.summary, t)
}

// timeTable leaves out what has no samples.
func timeTable(parts []load.NamedTimes) table {
	t := table{Columns: append([]column{{}}, numbers("p50", "p90", "p99", "p99.9", "Max", "Samples")...)}
	for _, part := range parts {
		if part.Count() == 0 {
			continue
		}
		cells := []string{part.Name}
		for _, q := range []float64{0.5, 0.9, 0.99, 0.999, 1} {
			cells = append(cells, quantileText(part.Histogram, q))
		}
		t.Rows = append(t.Rows, row{Cells: append(cells, format.Count(part.Count()))})
	}
	return t
}

func loadMethod(r *load.Result) []fact {
	facts := append(requestFacts(r.Setup), fact{"Load", planText(r)})
	if !r.Plan.Objective.IsZero() {
		text := capacity.Describe(r.Plan.Objective)
		for _, check := range r.Checks {
			text += "; " + check.String()
		}
		facts = append(facts, fact{"Objective", text})
	}
	n := r.Requests
	facts = append(facts, fact{"Requests", fmt.Sprintf("%s planned: %s ok, %s failed, %s timed out, %s unsent",
		format.Count(n.Planned), format.Count(n.OK), format.Count(n.Failed), format.Count(n.TimedOut), format.Count(n.Unsent))})
	if len(r.Statuses) > 0 {
		facts = append(facts, fact{"Replies", format.Tally(r.Statuses) + "; " + format.Tally(r.Protocols)})
	}

	c := r.Connections
	connections := fmt.Sprintf("%s opened, %s replies on a reused one, at most %s requests in flight",
		format.Count(c.Opened), format.Count(c.Reused), format.Count(int64(c.PeakInFlight)))
	if c.TLSVersion != "" {
		connections += fmt.Sprintf("; %s, %s handshakes resumed", c.TLSVersion, format.Count(c.Resumed))
	}
	if r.Plan.Idle > 0 {
		connections += fmt.Sprintf("; %d of %d idle ones held", c.IdleHeld, r.Plan.Idle)
	}
	g := r.Generator
	generator := fmt.Sprintf("%s of CPU on %d cores", format.Seconds(g.CPUSeconds), g.Cores)
	if g.Lateness.Count() > 0 {
		generator += "; 99% of requests started within " + quantileText(g.Lateness, 0.99) + " of their time"
	}
	return append(facts, fact{"Connections", connections}, fact{"Generator", generator})
}

func planText(r *load.Result) string {
	p := r.Plan
	var stages []string
	for _, stage := range p.Stages {
		rate := format.Rate(stage.To)
		if stage.From != stage.To {
			rate = format.Number(stage.From) + " to " + rate
		}
		stages = append(stages, rate+" for "+format.Duration(stage.Duration))
	}
	if p.Rate > 0 {
		stages = append(stages, format.Rate(p.Rate)+" for "+format.Seconds(r.Seconds))
	}
	text := fmt.Sprintf("Closed loop: %d connections for %s, each waiting for its last reply", p.Connections, format.Seconds(r.Seconds))
	if p.Open() {
		text = fmt.Sprintf("Open loop, %s: %s", arrivalsText(p.Poisson), strings.Join(stages, ", then "))
	}
	if p.Shard.Of > 0 {
		text += "; shard " + p.Shard.String()
	} else if r.Shards > 0 {
		text += "; from " + format.Plural(int64(r.Shards), "shard")
	}
	if r.Interrupted {
		text += "; interrupted"
	}
	return text
}

func arrivalsText(poisson bool) string {
	if poisson {
		return "Poisson arrivals"
	}
	return "evenly spaced"
}

func targetText(setup load.Setup) string {
	text := strings.TrimSpace(setup.Method + " " + setup.URL)
	if setup.Scenario != "" {
		return setup.Scenario + ", starting with " + text
	}
	if setup.Targets > 1 {
		text += fmt.Sprintf(" and %d more", setup.Targets-1)
	}
	return text
}

func requestFacts(setup load.Setup) []fact {
	if setup.URL == "" {
		return nil
	}
	facts := append([]fact{{"Target", targetText(setup)}}, flowFacts(setup)...)
	if setup.AcceptEncoding != "" {
		facts = append(facts, fact{"Header", "Accept-Encoding: " + setup.AcceptEncoding})
	}
	for _, header := range setup.Headers {
		facts = append(facts, fact{"Header", header})
	}
	var client []string
	for option, on := range map[string]bool{
		"HTTP/1.1": !setup.HTTP2, "HTTP/2": setup.HTTP2,
		"a new connection for each request": setup.NoKeepAlive, "certificate not verified": setup.Insecure,
	} {
		if on {
			client = append(client, option)
		}
	}
	slices.Sort(client)
	return append(facts, fact{"Client", fmt.Sprintf("%s. A reply is ok if it is %s, within %s.",
		strings.Join(client, ", "), setup.Expect, format.Duration(setup.Timeout))})
}
