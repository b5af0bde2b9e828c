package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/compare"
	"example.com/plateau/internal/lab/estimate"
)

func compareView(r *compare.Result) *view {
	v := &view{method: compareMethod(r)}
	var names []string
	var sides []*view
	for _, curve := range r.Targets {
		names = append(names, curve.Name)
		sides = append(sides, &view{Name: curve.Name, planned: curve.Requests().Planned, failures: curve.Errors()})
	}
	v.Target = strings.Join(names, ", ")

	across := sweepAxis(r)
	metric := func(title string, y axis, m compare.Metric) chart {
		return compareChart(r, chart{Title: title, X: across, Y: y}, func(s *series, p compare.Point) { s.addInterval(p.Level, m.Of(p)) })
	}
	gauge := func(title string, y axis, of func(compare.Point) *float64) chart {
		return compareChart(r, chart{Title: title, X: across, Y: y}, func(s *series, p compare.Point) {
			if value := of(p); value != nil {
				s.add(p.Level, *value)
			} else {
				s.add(p.Level, math.NaN())
			}
		})
	}
	v.sections = []section{
		{Title: "Side by side", Note: "Each point is the mean of the rounds, and its bar the 95% interval.", Charts: []chart{
			metric("Goodput: ok replies a second", rateAxis, compare.Goodput),
			metric("p99 latency of ok replies", latencyAxis, compare.P99),
			metric("Median latency of ok replies", latencyAxis, compare.P50),
			metric("CPU a request", axis{Label: "CPU time", Unit: "ms"}, compare.CPU),
			gauge("Resident memory", memoryAxis, func(p compare.Point) *float64 { return p.Memory }),
			gauge("Open descriptors", axis{Label: "Descriptors"}, func(p compare.Point) *float64 { return p.Descriptors }),
		}},
		{Title: "Figures", Tables: []table{tableOf(r.Figures(estimate.Interval.Text), 2)}},
		errorSection(sides),
	}
	if differences := r.Differences(); len(differences) > 1 {
		v.sections = slices.Insert(v.sections, 1, section{
			Title:  "Differences",
			Note:   "Ratios to the first target, round by round. A difference is clear only if its whole interval is more than 1% from ×1.",
			Tables: []table{tableOf(differences, 2)},
		})
	}
	return v
}

func compareChart(r *compare.Result, c chart, add func(*series, compare.Point)) chart {
	for i, curve := range r.Targets {
		line := (&group{index: i}).series(curve.Name)
		line.Dots = true
		for _, p := range curve.Points {
			add(&line, p)
		}
		c.draw(line)
	}
	return c
}

func sweepAxis(r *compare.Result) axis {
	across := offeredAxis
	switch r.Sweep {
	case compare.OverConnections:
		across = axis{Label: "Connections"}
	case compare.OverIdle:
		across = axis{Label: "Idle connections"}
	}
	var levels []float64
	for _, curve := range r.Targets[:min(len(r.Targets), 1)] {
		for _, p := range curve.Points {
			levels = append(levels, p.Level)
		}
	}
	// Levels that multiply would crowd into a corner of an even axis.
	if n := len(levels); n > 2 && levels[0] > 0 && levels[n-1] >= 16*levels[0] && levels[(n-1)/2] < levels[n-1]/4 {
		const mostTicks = 6
		across.Log = true
		for some := range slices.Chunk(levels, (n-1)/mostTicks+1) {
			across.Ticks = append(across.Ticks, some[0])
		}
	}
	return across
}

func compareMethod(r *compare.Result) (facts []fact) {
	for _, curve := range r.Targets {
		text := targetText(curve.Setup)
		if slope := curve.BytesPerConnection; slope != nil {
			text += "; " + format.Bytes(*slope) + " of memory for each further connection"
		}
		facts = append(facts, fact{curve.Name, text})
	}
	if len(r.Targets) > 0 {
		shared := requestFacts(r.Targets[0].Setup)
		facts = append(facts, shared[min(len(shared), 1):]...)
	}
	o := r.Options
	loop := "Closed loop: each connection waits for its last reply"
	if len(o.Rates) > 0 {
		loop = "Open loop, " + arrivalsText(o.Poisson)
	}
	switch {
	case r.Sweep != compare.OverRate && len(o.Rates) > 0:
		loop += ", at " + format.Rate(o.Rates[0])
	case r.Sweep != compare.OverConnections && len(o.Connections) > 0:
		loop += ", over " + format.Plural(int64(o.Connections[0]), "connection")
	}
	return append(facts,
		fact{"Load", loop + "."},
		fact{"Rounds", fmt.Sprintf("%d at each level, in %s. A round runs every target for %s, on new connections and after %s of warm-up, in an order that rotates.",
			o.Rounds, format.Seconds(r.Seconds), format.Duration(o.Duration), format.Duration(o.WarmUp))},
		fact{"Differences", "Student's t on the logarithm of each round's ratio. The intervals are widened so that all of them hold together 95 times in 100."},
	)
}
