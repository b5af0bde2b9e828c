package result

import (
	"fmt"
	"io"

	"example.com/plateau/internal/format"
)

// WriteSummary writes the verdict, the warnings, and each table that has rows.
// All of it is made printable.
func WriteSummary(w io.Writer, h *Header, tables ...format.Table) {
	fmt.Fprintln(w, format.Printable(h.Verdict))
	for _, warning := range h.Warnings {
		fmt.Fprintln(w, "Warning:", format.Printable(warning))
	}
	for _, table := range tables {
		if len(table) > 0 {
			fmt.Fprint(w, "\n", table)
		}
	}
}

// Warn adds a warning.
func (h *Header) Warn(format string, args ...any) {
	h.Warnings = append(h.Warnings, fmt.Sprintf(format, args...))
}
