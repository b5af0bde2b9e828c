package compare

import (
	"fmt"
	"io"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// WriteSummary writes r for a terminal, starting with the verdict.
func (r *Result) WriteSummary(w io.Writer) {
	value := func(i estimate.Interval, show func(float64) string) string { return show(i.Value) }
	var slopes format.Table
	for _, curve := range r.Targets {
		if slope := curve.BytesPerConnection; slope != nil {
			slopes.Add(curve.Name, format.Bytes(*slope)+" of memory for each further connection")
		}
	}
	result.WriteSummary(w, &r.Header, r.Figures(value), r.Differences(), r.Endpoints(), slopes)
}

// Endpoints returns a heading, and a row for each endpoint of each target at each
// level. It is empty without a scenario.
func (r *Result) Endpoints() format.Table {
	table := format.Table{append([]string{string(r.Sweep), "target"}, load.EndpointTable(nil)[0]...)}
	r.eachPoint(r.Targets, func(level, name string, p Point) {
		for _, row := range load.EndpointTable(p.Endpoints)[1:] {
			table.Add(append([]string{level, name}, row...)...)
		}
	})
	if len(table) == 1 {
		return nil
	}
	return table.WithoutEmptyColumns()
}

// Figures returns a heading, and a row for each target at each level. text
// writes an interval, as estimate.Interval.Text does.
func (r *Result) Figures(text func(estimate.Interval, func(float64) string) string) format.Table {
	table := format.Table{{string(r.Sweep), "target", "goodput", "p50", "p99", "errors", CPU.Label(), "memory", "descriptors"}}
	r.eachPoint(r.Targets, func(level, name string, p Point) {
		metric := func(m Metric) string {
			return format.Optional(m.Of(p), func(i estimate.Interval) string { return text(i, m.Format) })
		}
		errors := format.NoValue
		if p.Requests.Planned > 0 {
			errors = format.Percent(p.Requests.ErrorShare())
		}
		table.Add(level, name, metric(Goodput), metric(P50), metric(P99), errors, metric(CPU),
			format.Optional(p.Memory, format.Bytes), format.Optional(p.Descriptors, format.Number))
	})
	return table.WithoutEmptyColumns()
}

// Differences returns a heading, and a row of ratios for each target but the
// baseline at each level. It is empty for one target.
func (r *Result) Differences() format.Table {
	if len(r.Targets) < 2 {
		return nil
	}
	columns := []Metric{Goodput, P50, P99, CPU}
	table := format.Table{{string(r.Sweep), "against " + r.Targets[0].Name}}
	for _, m := range columns {
		table[0] = append(table[0], m.Label())
	}
	r.eachPoint(r.Targets[1:], func(level, name string, p Point) {
		row := []string{level, name}
		for _, m := range columns {
			cell := format.NoValue
			if d, ok := p.Difference(m); ok {
				cell = d.String()
			}
			row = append(row, cell)
		}
		table.Add(row...)
	})
	return table.WithoutEmptyColumns()
}

func (r *Result) eachPoint(curves []Curve, visit func(level, name string, p Point)) {
	for i := 0; len(curves) > 0 && i < len(curves[0].Points); i++ {
		for _, curve := range curves {
			visit(format.Number(curve.Points[i].Level), curve.Name, curve.Points[i])
		}
	}
}

// String says what was found: "better: ×1.42 (1.3 to 1.55)".
func (d Difference) String() string {
	call := "unclear"
	if d.Better() {
		call = "better"
	} else if d.Call != Unclear {
		call = "worse"
	}
	if d.Ratio == nil {
		return call
	}
	// Ends this far apart say only that there were too few rounds.
	if d.Ratio.High > 1000*d.Ratio.Low && d.Call == Unclear {
		return fmt.Sprintf("%s: ×%s (too few rounds)", call, format.Number(d.Ratio.Value))
	}
	return call + ": ×" + d.Ratio.Text(format.Number)
}

// String describes one run in a line, for progress.
func (s Sample) String() string {
	if s.Invalid {
		return "left out: " + s.Reason
	}
	line := fmt.Sprintf("goodput %s, p99 %s", format.Rate(s.Goodput), format.Optional(s.P99, format.Millis))
	if s.CPU != nil {
		line += ", " + format.Millis(*s.CPU) + " of CPU a request"
	}
	if len(s.Errors) > 0 {
		line += ", " + format.Percent(s.Requests.ErrorShare()) + " errors"
	}
	return line
}
