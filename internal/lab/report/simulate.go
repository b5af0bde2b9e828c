package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/simulate"
)

func simulateView(r *simulate.Result) *view {
	v := &view{Target: "Simulated: " + r.Model()[0][1], method: simulationMethod(r)}
	if len(r.Cases) == 0 {
		return v
	}
	v.Figures = caseFigures(r.Cases[len(r.Cases)-1])
	if sizing := r.SizingTable(); len(sizing) > 0 {
		v.sections = append(v.sections, section{
			Title:  "Replicas",
			Note:   "The fewest that meet the objective, and the fewest that each stay within " + format.Percent(r.Options.Margin) + " of their capacity.",
			Tables: []table{tableOf(sizing, 1)},
		})
	}
	if len(r.Options.Rates) > 1 || len(r.Options.CVs) > 1 {
		v.sections = append(v.sections, section{Title: "What if", Note: "Each point is the mean of its runs, and its bar the 95% interval.", Charts: caseCharts(r)})
	}
	cases := tableOf(r.Figures(estimate.Interval.Text), 1)
	for i, c := range r.Cases {
		_, cases.Rows[i].Bad = c.Missed()
	}
	v.sections = append(v.sections, section{Title: "Cases", Tables: []table{cases}})
	return v
}

func caseFigures(c simulate.Case) []figure {
	of := func(label string, i *estimate.Interval, show func(float64) string) figure {
		if i == nil {
			return figure{label, format.NoValue, "no request was ok"}
		}
		return figure{label, show(i.Value), show(i.Low) + " to " + show(i.High)}
	}
	goodput := "Goodput at " + format.Rate(c.Rate)
	if c.Gateway {
		goodput = "Goodput with the gateway"
	}
	return []figure{
		of(goodput, &c.Goodput, format.Rate), of("Refused", &c.Refused, format.Percent),
		of("Mean wait", c.MeanWait, format.Millis), of("p99", c.P99, format.Millis),
	}
}

// caseCharts sweeps over rate, with a line for each CV and side, or else over CV.
func caseCharts(r *simulate.Result) []chart {
	o, across := r.Options, offeredAxis
	overCV := len(o.Rates) < 2
	if overCV {
		across = axis{Label: "Jitter: CV of the service time"}
	}
	draw := func(title string, y axis, of func(simulate.Case) *estimate.Interval) chart {
		var lines []series
		for _, c := range r.Cases {
			x, label := c.Rate, caseLabel(c, !overCV && len(o.CVs) > 1, o.Gateway)
			if overCV {
				x = c.CV
			}
			at := slices.IndexFunc(lines, func(s series) bool { return s.Label == label })
			if at < 0 {
				at, lines = len(lines), append(lines, (&group{index: len(lines)}).series(label))
			}
			lines[at].Dots = true
			lines[at].addInterval(x, of(c))
		}
		drawn := chart{Title: title, X: across, Y: y}
		drawn.draw(lines...)
		if !overCV && !o.Size {
			most := o.Throughput() * float64(o.Replicas)
			drawn.Marks = []mark{{Label: "workers full " + format.Number(most), At: most, Colour: ink}}
		}
		return drawn
	}
	latency := draw("p99 latency of ok requests", latencyAxis, func(c simulate.Case) *estimate.Interval { return c.P99 })
	latency.Limits = limitsOf([]*view{{objective: o.Objective}}, true)
	charts := []chart{draw("Goodput: ok requests a second", rateAxis, func(c simulate.Case) *estimate.Interval { return &c.Goodput }), latency}
	if slices.ContainsFunc(r.Cases, func(c simulate.Case) bool { return c.Refused.Value > 0 }) {
		charts = append(charts, draw("Refused", shareAxis, func(c simulate.Case) *estimate.Interval { return &c.Refused }))
	}
	if slices.ContainsFunc(r.Cases, func(c simulate.Case) bool { return c.TimedOut.Value > 0 }) {
		charts = append(charts, draw("Timed out", shareAxis, func(c simulate.Case) *estimate.Interval { return &c.TimedOut }))
	}
	return charts
}

func caseLabel(c simulate.Case, byCV, bySide bool) string {
	var parts []string
	if byCV {
		parts = append(parts, fmt.Sprint("CV ", c.CV))
	}
	if c.Gateway {
		parts = append(parts, "with the gateway")
	} else if bySide {
		parts = append(parts, "direct")
	}
	return cmp.Or(strings.Join(parts, ", "), "simulated")
}

func simulationMethod(r *simulate.Result) (facts []fact) {
	for _, row := range r.Model() {
		facts = append(facts, fact{format.Capital(row[0]), row[1]})
	}
	if !r.Options.Objective.IsZero() {
		facts = append(facts, fact{"Objective", capacity.Describe(r.Options.Objective)})
	}
	return append(facts, fact{"Model", "Nothing was sent. Service times are gamma-distributed and do not grow with load, the queue is first come, " +
		"first served, and work whose caller has left is still done. Intervals cover the randomness of the runs, not the error of the model."})
}
