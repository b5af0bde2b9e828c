package report

import (
	_ "embed" // for the doctor's assets
	"fmt"
	"maps"
	"slices"
	"strconv"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor"
)

var (
	//go:embed assets/doctor.html
	doctorHTML string
	//go:embed assets/doctor.css
	doctorCSS string
	//go:embed assets/flame.js
	flameJS string
)

// doctorView is the view of the doctor's load, led by what it found.
func doctorView(r *doctor.Result) *view {
	v := &view{}
	if r.Load != nil {
		v = loadView(r.Load)
		v.joins = false
		spent, compared := spentSection(r), baselineSection(r.Baseline)
		v.lead = slices.Concat([]section{{Title: "Findings", Findings: r.Findings}, spent, compared}, v.lead,
			[]section{unseenSection(r.Unseen), flameSection(r), vitalsSection(r)})
		v.summary = slices.Concat(spent.Tables, compared.Tables, v.summary)
	}
	if r.Pprof != "" {
		v.method = append(v.method, fact{"Profiles", r.Pprof})
	}
	if r.PID != 0 {
		v.method = append(v.method, fact{"Process", strconv.Itoa(r.PID)})
	}
	if s := r.Sysctls; s.Backlog > 0 {
		v.method = append(v.method, fact{"Host", fmt.Sprintf("net.core.somaxconn is %d, and there are %s local ports", s.Backlog, format.Count(int64(s.Ports)))})
	}
	return v
}

func spentSection(r *doctor.Result) section {
	if len(r.Time) == 0 {
		return section{}
	}
	t := table{Columns: slices.Concat(numbers("Share", "Time"), []column{{"Doing", "words"}, {"Where", "place"}})}
	for _, spent := range r.Time {
		t.Rows = append(t.Rows, row{Cells: spent.Cells()})
	}
	note := fmt.Sprintf("The rows add up to %s, the mean latency that callers saw. Where a handler waits for other goroutines, the place is that of the one which held it up.", format.Millis(r.Latency()))
	return section{Title: "Where a request's time goes", Note: note, Tables: []table{t}}
}

func baselineSection(c *doctor.Comparison) section {
	if c == nil {
		return section{}
	}
	t := table{Columns: slices.Concat([]column{{Label: "Measure"}}, numbers("Baseline", "Now"), []column{{"Change", "prose"}})}
	for _, change := range c.Measures {
		t.Rows = append(t.Rows, row{Cells: change.Cells(), Bad: change.Regressed})
	}
	for _, finding := range c.New {
		t.Rows = append(t.Rows, row{Cells: []string{"finding", "no", "yes", finding}, Bad: true})
	}
	for _, finding := range c.Gone {
		t.Rows = append(t.Rows, row{Cells: []string{"finding", "yes", "no", finding}})
	}
	note := fmt.Sprintf("A measure is worse when it has moved the wrong way by over %s, and by more than chance would explain.", format.Percent(c.Tolerance))
	return section{Title: "Against the baseline", Note: note, Tables: []table{t}}
}

func unseenSection(gaps []doctor.Gap) section {
	if len(gaps) == 0 {
		return section{}
	}
	var list factList
	for _, gap := range gaps {
		list.Facts = append(list.Facts, fact{gap.What, gap.Why})
	}
	return section{Title: "Not seen", Lists: []factList{list}}
}

func flameSection(r *doctor.Result) (s section) {
	if len(r.CPU) > 0 {
		s.Flames = append(s.Flames, flameOf("CPU time under load", r.CPU, format.Seconds))
	}
	if len(r.Goroutines) > 0 {
		s.Flames = append(s.Flames, flameOf("Goroutines at the end of the load", r.Goroutines, func(n float64) string { return format.Plural(int64(n), "goroutine") }))
	}
	if len(s.Flames) > 0 {
		s.Title = "Flame graphs"
		s.Note = "Each function is drawn under its caller, as wide as its share. The service's own code is orange, libraries are blue and the runtime is grey. Click a function to zoom in, and the top row to zoom out."
	}
	return s
}

func vitalsSection(r *doctor.Result) section {
	over := func(title, unit string, lines ...series) chart {
		c := chart{Title: title, X: timeAxis, Y: axis{Label: title, Unit: unit}, Marks: []mark{{Label: "load ends", At: r.Load.Seconds, Colour: ink}}}
		for i, line := range lines {
			line.Colour = paletteColour(i)
			c.draw(line)
		}
		return c
	}
	var sockets []series
	for _, state := range slices.Sorted(maps.Keys(r.Vitals.Sockets)) {
		sockets = append(sockets, readings(state, r.Vitals.Sockets[state]))
	}
	return section{Title: "Before, under and after load", Charts: []chart{
		over("Goroutines", "", readings("goroutines", r.Vitals.Goroutines)),
		over("Memory", "bytes", readings("live heap", r.Vitals.Heap), readings("resident", r.Vitals.Memory)),
		over("Descriptors", "", readings("open", r.Vitals.Descriptors)),
		over("TCP sockets", "", sockets...),
	}}
}

func readings(label string, points []doctor.Point) series {
	s := series{Label: label, Dots: true}
	for _, p := range points {
		s.add(p.Second, p.Value)
	}
	return s
}
