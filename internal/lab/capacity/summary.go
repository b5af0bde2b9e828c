package capacity

import (
	"fmt"
	"io"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// WriteSummary writes r for a terminal, starting with the verdict.
func (r *Result) WriteSummary(w io.Writer) {
	var table format.Table
	line := func(label, format string, args ...any) { table.Add(label, fmt.Sprintf(format, args...)) }
	if r.Setup.URL != "" {
		line("target", "%s %s", r.Setup.Method, r.Setup.URL)
	}
	if r.Setup.Scenario != "" {
		line("scenario", "%s; rates are of flows", r.Setup.Scenario)
	}
	if r.Unloaded.Count() > 0 {
		line("unloaded", "%s", latencyText(r.Unloaded))
	}
	if r.Capacity != nil {
		line("safe rate", "%s; %s of capacity", r.Sizing.Safe, format.Percent(r.Options.Margin))
		line("capacity", "%s", r.Sizing.Capacity)
		if k := r.Knee; k != nil {
			line("knee", "%s (%s to %s), where p99 turns upwards", format.Rate(k.Rate), format.Number(k.Low), format.Number(k.High))
		} else {
			line("knee", "no knee: p99 showed no clear bend")
		}
	}
	line("search", "%d steps in %s", len(r.Steps), format.Seconds(r.Seconds))
	var endpoints format.Table
	if all := r.Endpoints(); len(all) > 0 {
		endpoints = load.EndpointTable(all).WithoutEmptyColumns()
		endpoints[0][0] = "at capacity"
	}
	result.WriteSummary(w, &r.Header, table, endpoints)
}

func (c Concurrency) String() string {
	return fmt.Sprintf("%s: %s in flight, so a pool of %s", format.Rate(c.Rate), format.Number(c.InFlight), format.Count(int64(c.Pool)))
}

// String is the step as one line of progress.
func (s Step) String() string {
	return fmt.Sprintf("%-7s %9s  %-28s %s", s.Phase, format.Rate(s.Rate), latencyText(s.Latency), s.Outcome())
}

// Outcome says in a few words how the step went.
func (s Step) Outcome() string {
	switch {
	case s.Phase == WarmUp:
		return "not counted"
	case s.Limit != "":
		return "not counted, as the generator was the limit: " + s.Reason
	case s.Met:
		return "met"
	case s.BackedOff:
		return "backed off: " + s.Reason
	}
	return "missed: " + s.Reason
}

func latencyText(h hist.Histogram) string {
	if h.Count() == 0 {
		return "no reply was ok"
	}
	return fmt.Sprintf("p50 %s, p99 %s", format.Duration(h.Quantile(0.5)), format.Duration(h.Quantile(0.99)))
}
