package report

import (
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/result"
)

func gateTable(gate *result.Gate) table {
	rows := gate.Table()
	if rows == nil {
		return table{}
	}
	t := tableOf(rows, 2)
	for i, m := range gate.Measures {
		t.Rows[i].Bad = m.Outcome == result.Worse
	}
	return t
}

func gateSection(gate *result.Gate) section {
	t := gateTable(gate)
	if len(t.Rows) == 0 {
		return section{}
	}
	return section{
		Title:  "Against the baseline",
		Note:   "A measure is worse if it lost more than " + format.Percent(gate.Tolerance) + ", and its interval rules out no change.",
		Tables: []table{t},
	}
}
