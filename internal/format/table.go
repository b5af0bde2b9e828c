package format

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// A Table is rows of cells, for a terminal.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// WithoutEmptyColumns leaves out the columns that hold only NoValue under their heading.
func (t Table) WithoutEmptyColumns() Table {
	kept := make(Table, len(t))
	for column := range t[0] {
		if slices.ContainsFunc(t[1:], func(row []string) bool { return row[column] != NoValue }) {
			for i, row := range t {
				kept[i] = append(kept[i], row[column])
			}
		}
	}
	return kept
}

// String aligns the columns. Every cell is made printable.
func (t Table) String() string {
	var aligned, trimmed strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Printable(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a strings.Builder cannot fail
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(&trimmed, strings.TrimRight(line, " \n"))
	}
	return trimmed.String()
}

// Optional writes a value that may not have been measured.
func Optional[T any](value *T, show func(T) string) string {
	if value == nil {
		return NoValue
	}
	return show(*value)
}
