package main

import (
	"fmt"
	"slices"

	"example.com/plateau/bench/internal/rig"
)

// tables are the results of a run.
type tables struct{ cpu, tokens, latency, memory rig.Table }

func newTables() *tables {
	return &tables{
		cpu:     rig.Table{{"scenario", "subject", "reference", "CPU vs reference", "rounds", "µs/request", "reference's", "requests/s", "reference's"}},
		tokens:  rig.Table{{"scenario", "subject", "reference", "CPU vs plain route", "rounds", "µs/request", "plain µs", "requests/s", "plain"}},
		latency: rig.Table{{"scenario", "subject", "reference", "P99 vs reference", "rounds", "P99 ms", "reference's", "requests/s", "reference's"}},
		memory:  rig.Table{{"scenario", "subject", "KiB a connection", "MiB before", "MiB after"}},
	}
}

func (t *tables) print() {
	for _, table := range []rig.Table{t.cpu, t.tokens, t.latency, t.memory} {
		if len(table) > 1 {
			fmt.Println(table)
		}
	}
}

// add enters a subject's rounds in the table of their scenario, and returns the row.
func (t *tables) add(b *bench, sc scenario, pair [2]subject, rounds []round, invalid int) []string {
	table, figure, format := &t.cpu, cost.microseconds, "%.1f"
	switch {
	case sc.isGuarded():
		table = &t.tokens
	case sc.inTurn:
		table, figure, format = &t.latency, func(c cost) float64 { return c.p99.Seconds() * 1e3 }, "%.2f"
	}
	sub, reference := pair[0], pair[1]
	name := sub.name
	if sub.is(reference) && !sub.guarded {
		name += " (control)"
	}
	row := []string{sc.name, name, reference.name, "-", "all invalid", "-", "-", "-", "-"}
	if len(rounds) == 0 {
		table.Add(row...)
		return row
	}

	each := func(figure func(round) float64) (values []float64) {
		for _, r := range rounds {
			values = append(values, figure(r))
		}
		return values
	}
	median := func(format string, figure func(round) float64) string {
		return fmt.Sprintf(format, rig.Median(each(figure)))
	}
	ratio := func(r round) float64 { return figure(r.subject) / figure(r.reference) }
	spread := fmt.Sprintf("%.2f to %.2f", slices.Min(each(ratio)), slices.Max(each(ratio)))
	if invalid > 0 {
		spread += fmt.Sprintf(", %d invalid", invalid)
	}
	row = append(row[:3], median("%.2f", ratio), spread,
		median(format, func(r round) float64 { return figure(r.subject) }),
		median(format, func(r round) float64 { return figure(r.reference) }),
		median("%.0f", func(r round) float64 { return float64(r.subject.requests) / b.duration.Seconds() }),
		median("%.0f", func(r round) float64 { return float64(r.reference.requests) / b.duration.Seconds() }),
	)
	table.Add(row...)
	return row
}
