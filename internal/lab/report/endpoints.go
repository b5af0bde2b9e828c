package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
)

// showEndpoints puts a scenario's endpoints first on the page, and in the summary.
func (v *view) showEndpoints(note string, endpoints []load.Endpoint, charts ...chart) {
	if len(endpoints) == 0 {
		return
	}
	t := tableOf(load.EndpointTable(endpoints).WithoutEmptyColumns(), 1)
	t.Columns[0].Align = "name"
	for i, e := range endpoints {
		t.Rows[i].Bad = slices.ContainsFunc(e.Checks, func(c load.Check) bool { return !c.Met })
	}
	v.lead = append(v.lead, section{Title: "Endpoints", Note: note, Charts: charts, Tables: []table{t}})
	v.summary = append(v.summary, t)
}

// endpointChart draws each endpoint's p99 against the rate. Of more endpoints
// than there are colours, it draws those that were slowest at the highest rate.
func endpointChart(r *capacity.Result, marks []mark) chart {
	c := chart{Title: "p99 latency of each endpoint", X: offeredAxis, Y: latencyAxis, Marks: marks}
	curve := r.Curve()
	if len(curve) == 0 {
		return c
	}
	slowest := slices.SortedStableFunc(slices.Values(curve[len(curve)-1].Endpoints), func(a, b load.Endpoint) int {
		return cmp.Compare(b.Latency.Quantile(0.99), a.Latency.Quantile(0.99))
	})
	for i, drawn := range slowest[:min(len(slowest), paletteSize)] {
		line := series{Label: drawn.Name, Colour: paletteColour(i), Dots: true}
		for _, step := range curve {
			if at := slices.IndexFunc(step.Endpoints, func(e load.Endpoint) bool { return e.Name == drawn.Name }); at >= 0 {
				line.add(step.Rate, percentile(99)(sample{latency: step.Endpoints[at].Latency}))
			}
		}
		c.draw(line)
	}
	return c
}

func flowFacts(setup load.Setup) (facts []fact) {
	for _, flow := range setup.Flows {
		facts = append(facts, fact{"Flow", fmt.Sprintf("%s, %s of all: %s", flow.Name, format.Percent(flow.Share), strings.Join(flow.Steps, ", "))})
	}
	return facts
}

var asFlows = strings.NewReplacer("Requests a second", "Flows a second", "requests a second", "flows a second", "ok replies a second", "ok flows a second")

// countFlows relabels the charts of a page whose results are all of scenarios.
func (p *page) countFlows() {
	if slices.ContainsFunc(p.Views, func(v *view) bool { return !v.flows }) {
		return
	}
	for _, s := range p.Sections {
		for i := range s.Charts {
			c := &s.Charts[i]
			c.Title, c.X.Label, c.Y.Label = asFlows.Replace(c.Title), asFlows.Replace(c.X.Label), asFlows.Replace(c.Y.Label)
		}
	}
}
