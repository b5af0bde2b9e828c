package simulate

import (
	"fmt"
	"io"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/result"
)

// WriteSummary writes r for a terminal, starting with the verdict.
func (r *Result) WriteSummary(w io.Writer) {
	text := func(i estimate.Interval, show func(float64) string) string { return show(i.Value) }
	if len(r.Cases) > 2 {
		result.WriteSummary(w, &r.Header, r.Model(), r.SizingTable(), r.Figures(text))
		return
	}
	// One or two cases leave room for their intervals, if they stand upright.
	figures := r.Figures(estimate.Interval.Text)
	upright := make(format.Table, len(figures[0]))
	for _, row := range figures {
		for i, cell := range row {
			upright[i] = append(upright[i], cell)
		}
	}
	result.WriteSummary(w, &r.Header, r.Model(), upright)
}

// Model returns what was simulated, as rows of a label and a phrase.
func (r *Result) Model() (rows format.Table) {
	o := r.Options
	var cvs []string
	for _, cv := range o.CVs {
		cvs = append(cvs, format.Number(cv))
	}
	queue := "an unbounded queue"
	if o.Queue != nil && *o.Queue == 0 {
		queue = "no queue"
	} else if o.Queue != nil {
		queue = "a queue of " + format.Count(int64(*o.Queue))
	}
	rows.Add("service", fmt.Sprintf("%s at %s a request (at most %s), a CV of %s, and %s", format.Plural(int64(o.Workers), "worker"),
		format.Duration(o.Service), format.Rate(o.Throughput()), format.List(cvs, "or"), queue))
	if m := o.Measured; m != nil {
		rows.Add("measured", fmt.Sprintf("%s: a capacity of %s, and %s unloaded", m.Target, format.Rate(m.Capacity), format.Duration(m.Unloaded)))
	}
	callers := []string{"Poisson arrivals", "no timeout"}
	if o.Timeout > 0 {
		callers[1] = "a timeout of " + format.Duration(o.Timeout)
	}
	if o.Retries > 0 {
		callers = append(callers, fmt.Sprintf("up to %s, each within %s", format.Plural(int64(o.Retries), "further attempt"), format.Duration(o.Backoff)))
	}
	rows.Add("callers", strings.Join(callers, ", "))
	rows.Add("runs", fmt.Sprintf("%d for each case, of about %s arrivals in all, from seed %d", runs, format.Count(int64(o.Arrivals)), o.Seed))
	return rows
}

// Figures returns a heading and a row for each case, without the columns that
// say nothing. text writes an interval, as estimate.Interval.Text does.
func (r *Result) Figures(text func(estimate.Interval, func(float64) string) string) format.Table {
	o := r.Options
	only := func(shown bool, cell string) string {
		if shown {
			return cell
		}
		return format.NoValue
	}
	millis := func(i *estimate.Interval) string {
		return format.Optional(i, func(i estimate.Interval) string { return text(i, format.Millis) })
	}
	table := format.Table{{"rate", "CV", "gateway", "replicas", "load", "goodput", "refused", "timed out", "attempts", "mean wait", "p50", "p99", "objective"}}
	for _, c := range r.Cases {
		gateway, objective := "without", "met"
		if c.Gateway {
			gateway = "with"
		}
		if _, missed := c.Missed(); missed {
			objective = "missed"
		}
		table.Add(format.Rate(c.Rate), only(len(o.CVs) > 1, format.Number(c.CV)), only(o.Gateway, gateway),
			only(o.Size || o.Replicas > 1, format.Count(int64(c.Replicas))), format.Percent(c.Load),
			text(c.Goodput, format.Rate), text(c.Refused, format.Percent), only(o.Timeout > 0, text(c.TimedOut, format.Percent)),
			only(o.Retries > 0, format.Number(c.Attempts)), millis(c.MeanWait), millis(c.P50), millis(c.P99), only(len(c.Checks) > 0, objective))
	}
	if len(r.Cases) == 0 {
		return format.Table{nil}
	}
	return table.WithoutEmptyColumns()
}

// SizingTable returns a heading and a row for each sizing, or nothing.
func (r *Result) SizingTable() format.Table {
	if len(r.Sizing) == 0 {
		return nil
	}
	table := format.Table{{"rate", "CV", "capacity of one", "replicas", "safe replicas"}}
	for _, s := range r.Sizing {
		if s.Replicas == 0 {
			table.Add(format.Rate(s.Rate), format.Number(s.CV), "none", format.NoValue, format.NoValue)
		} else {
			table.Add(format.Rate(s.Rate), format.Number(s.CV), format.Rate(s.Capacity), format.Count(int64(s.Replicas)), format.Count(int64(s.Safe)))
		}
	}
	return table
}

// String describes a case in a line, for progress.
func (c Case) String() string {
	side := ""
	if c.Gateway {
		side = ", behind the gateway"
	}
	return fmt.Sprintf("%s, CV %s%s: goodput %s", format.Rate(c.Rate), format.Number(c.CV), side, c.outcome())
}
