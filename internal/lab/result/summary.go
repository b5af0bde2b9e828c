package result

import (
	"fmt"
	"io"

	"example.com/plateau/internal/format"
)

// WriteSummary writes the verdict, the warnings, each table that has rows, and
// the comparison with a baseline. All of it is made printable.
func WriteSummary(w io.Writer, h *Header, tables ...format.Table) {
	fmt.Fprintln(w, format.Printable(h.Verdict))
	for _, warning := range h.Warnings {
		fmt.Fprintln(w, "Warning:", format.Printable(warning))
	}
	for _, table := range append(tables, h.Gate.Table()) {
		if len(table) > 0 {
			fmt.Fprint(w, "\n", table)
		}
	}
}

// Warn adds a warning.
func (h *Header) Warn(format string, args ...any) {
	h.Warnings = append(h.Warnings, fmt.Sprintf(format, args...))
}
