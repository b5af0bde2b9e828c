package doctor

import (
	"fmt"
	"io"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/result"
)

// WriteSummary writes r for a terminal, starting with the verdict.
func (r *Result) WriteSummary(w io.Writer) {
	tables := []format.Table{r.timeRows()}
	for i, f := range r.Findings {
		t := format.Table{{fmt.Sprintf("%d.", i+1), fmt.Sprintf("%s: %s", f.Kind, f.Summary)}, {"where", f.Where}}
		addWrapped(&t, "evidence", f.Evidence)
		addWrapped(&t, "fix", f.Fix)
		tables = append(tables, t)
	}
	var unseen format.Table
	for _, gap := range r.Unseen {
		unseen.Add("not seen", gap.What+": "+gap.Why)
	}
	result.WriteSummary(w, &r.Header, append(tables, r.Load.EndpointRows(), r.Baseline.rows(), r.factRows(), unseen)...)
}

// timeRows shows the largest rows of r.Time, and the sum of the others.
func (r *Result) timeRows() format.Table {
	const shown, minShare = 8, 0.01
	if len(r.Time) == 0 {
		return nil
	}
	t, rest := format.Table{{"time", format.Millis(r.Latency()), "doing", "where"}}, Spent{Where: elsewhere, Doing: variousActivity}
	for i, row := range r.Time {
		if row.Where == beforeHandler || i < shown && row.Share >= minShare && row.Where != elsewhere {
			t.Add(row.Cells()...)
		} else {
			rest.Share, rest.Millis = rest.Share+row.Share, rest.Millis+row.Millis
		}
	}
	if rest.Share > 0 {
		t.Add(rest.Cells()...)
	}
	return t
}

// addWrapped adds prose in lines that, with their label, fit 100 columns.
func addWrapped(t *format.Table, label, text string) {
	const width = 88
	var line string
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(line)+len(word) > width {
			t.Add(label, line)
			label, line = "", ""
		}
		line += word + " "
	}
	t.Add(label, line)
}

func (r *Result) factRows() format.Table {
	t := format.Table{{"callers", r.Load.Verdict}}
	for _, vital := range []struct {
		label  string
		points []Point
		show   func(float64) string
	}{
		{"goroutines", r.Vitals.Goroutines, count},
		{"live heap", r.Vitals.Heap, format.Bytes},
		{"resident", r.Vitals.Memory, format.Bytes},
		{"descriptors", r.Vitals.Descriptors, count},
	} {
		if n := len(vital.points); n > 1 {
			var peak float64
			for _, p := range vital.points {
				peak = max(peak, p.Value)
			}
			t.Add(vital.label, fmt.Sprintf("%s before, %s at most, %s after", vital.show(vital.points[0].Value), vital.show(peak), vital.show(vital.points[n-1].Value)))
		}
	}
	if cpu := r.Costs.CPU; cpu != nil && *cpu > 0 {
		t.Add("CPU", format.Millis(*cpu)+" a request")
	}
	if bytes := r.Costs.Allocated; bytes != nil && *bytes > 0 {
		t.Add("allocated", format.Bytes(*bytes)+" a request")
	}
	return t
}

func (c *Comparison) rows() format.Table {
	if c == nil {
		return nil
	}
	t := format.Table{{"", "baseline", "now", ""}}
	for _, change := range c.Measures {
		t.Add(change.Cells()...)
	}
	for _, finding := range c.Gone {
		t.Add("no longer found: " + finding)
	}
	return t
}
