package harm

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"example.com/plateau/internal/format"
)

// An Outcome is a Case that has been played.
type Outcome struct {
	Case
	Verdict
}

// Failed reports whether the gate did harm, or left an overloaded service unprotected.
func (o Outcome) Failed() bool { return len(o.Harm) > 0 || o.Overloaded && !o.Protected() }

func (o Outcome) String() string {
	findings := "no harm"
	if len(o.Harm) > 0 {
		findings = "HARM: " + strings.Join(o.Harm, "; ")
	}
	if o.Overloaded {
		findings += fmt.Sprintf("; %.0f%% useful (%.0f%% directly)", 100*o.Useful, 100*o.UsefulDirect)
	}
	return fmt.Sprintf("seed %d: %s. %s: %s", o.Seed, findings, o.Trouble, o.Description)
}

// A Tally counts outcomes.
type Tally struct{ Cases, Harmed, Overloads, Protected int }

func (t *Tally) add(o Outcome) {
	t.Cases++
	if len(o.Harm) > 0 {
		t.Harmed++
	}
	if o.Overloaded {
		if t.Overloads++; o.Protected() {
			t.Protected++
		}
	}
}

// Report writes a table of the outcomes by trouble, and returns its last row.
func Report(out io.Writer, outcomes []Outcome) (total Tally) {
	byTrouble := map[string]Tally{}
	for _, o := range outcomes {
		tally := byTrouble[o.Trouble]
		tally.add(o)
		total.add(o)
		byTrouble[o.Trouble] = tally
	}
	table := format.Table{{"trouble", "cases", "harmed", "overloads", "protected"}}
	row := func(name string, t Tally) {
		table.Add(name, strconv.Itoa(t.Cases), strconv.Itoa(t.Harmed), strconv.Itoa(t.Overloads), strconv.Itoa(t.Protected))
	}
	for _, trouble := range troubles {
		row(trouble.name, byTrouble[trouble.name])
	}
	row("all", total)
	fmt.Fprint(out, table)
	return total
}
