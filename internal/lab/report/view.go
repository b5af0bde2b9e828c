package report

import (
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// A view is what the page shows of one result. Any part may be left empty.
// Its exported fields are those that the template reads.
type view struct {
	*result.Header
	Name   string
	Colour colour
	Target string
	// Figures are the few numbers that stand beside the verdict.
	Figures []figure

	file string
	// curve is how the target did at each offered rate. If it joins, it may be
	// drawn as one with the curves of other runs.
	curve []sample
	joins bool
	// flows means that its rates are of a scenario's flows.
	flows bool
	// paced means that the user chose its one rate.
	paced bool
	// marks are rates worth a line across the curve's charts.
	marks     []mark
	objective load.Objective
	// timeline is how the target did over time. It is stepped if each sample
	// holds until the next.
	timeline []sample
	stepped  bool
	// spread is the latency of a whole run.
	spread   hist.Histogram
	planned  int64
	failures []load.Failure
	// lead are sections that come before all others.
	lead []section
	// summary are the tables that a Markdown summary has too.
	summary []table
	// sections are what only this kind of result has.
	sections []section
	method   []fact
}

// A sample is a stretch of load. Its rates are requests, or flows, a second.
type sample struct {
	second                   float64
	offered, goodput, errors float64
	latency                  hist.Histogram
}

type figure struct{ Label, Value, Note string }

type fact struct{ Label, Value string }

type section struct {
	Title, Note string
	Charts      []chart
	Tables      []table
	Lists       []factList
	Findings    []doctor.Finding
	Flames      []flame
}

type factList struct {
	// Title folds the list away under it. Empty means that it is always shown.
	Title string
	Facts []fact
}

type table struct {
	// Title folds the table away under it. Empty means that it is always shown.
	Title   string
	Columns []column
	Rows    []row
}

type column struct {
	Label string
	// Align is "number" for the right, "words" or "prose" for short or long text
	// that may wrap, "name" for a long word that may break, or empty.
	Align string
}

// Split takes the interval off a number such as "5 (4 to 6)", to go beneath it.
func (c column) Split(cell string) figure {
	if value, note, has := strings.Cut(cell, " ("); has && c.Align == "number" && strings.HasSuffix(note, ")") {
		return figure{Value: value, Note: strings.TrimSuffix(note, ")")}
	}
	return figure{Value: cell}
}

type row struct {
	Cells []string
	Bad   bool
}

func numbers(labels ...string) (columns []column) {
	for _, label := range labels {
		columns = append(columns, column{label, "number"})
	}
	return columns
}

// tableOf draws a terminal's table, whose first row is its heading. So many of
// its columns are labels, and the rest numbers.
func tableOf(rows format.Table, labels int) (t table) {
	for i, label := range rows[0] {
		if t.Columns = append(t.Columns, column{Label: label}); i >= labels {
			t.Columns[i].Align = "number"
		}
	}
	for _, cells := range rows[1:] {
		t.Rows = append(t.Rows, row{Cells: cells})
	}
	return t
}

func quantileText(h hist.Histogram, q float64) string {
	if h.Count() == 0 {
		return format.NoValue
	}
	return format.Duration(h.Quantile(q))
}

func shareText(part, whole int64) string {
	return format.Percent(float64(part) / float64(max(whole, 1)))
}
