package report

import (
	"fmt"
	"math"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
)

func capacityView(r *capacity.Result) *view {
	v := &view{Target: targetText(r.Setup), objective: r.Objective, stepped: true, method: searchMethod(r), flows: r.Setup.Scenario != ""}
	for i, step := range r.Steps {
		v.timeline = append(v.timeline, stepSample(step, r.Setup))
		// Between steps the target is left to recover.
		const visiblePause = 0.1
		if end := step.At + step.Seconds; i == len(r.Steps)-1 || r.Steps[i+1].At-end > visiblePause*r.Options.StepDuration.Seconds() {
			none := math.NaN()
			v.timeline = append(v.timeline, sample{second: end, offered: none, goodput: none, errors: none})
		}
		v.planned += step.Requests.Planned
		v.failures = load.AddFailures(v.failures, step.Errors)
	}
	for _, step := range r.Curve() {
		v.curve = append(v.curve, stepSample(step, r.Setup))
	}
	if r.Capacity != nil {
		v.Figures, v.marks = capacityFigures(r), capacityMarks(r)
	}
	v.showEndpoints("The table is of the steps at the capacity. Rates on this page are of flows.", r.Endpoints(), endpointChart(r, v.marks))
	if r.Sizing != nil {
		v.sections = append(v.sections, sizingSection(*r.Sizing))
	}
	if len(r.Steps) > 0 {
		v.sections = append(v.sections, stepSection(r.Steps))
	}
	return v
}

func stepSample(step capacity.Step, setup load.Setup) sample {
	return sample{
		second: step.At, offered: step.Rate, goodput: step.Goodput, latency: step.Latency,
		errors: step.Rate * setup.RequestsPerFlow() * step.Requests.ErrorShare(),
	}
}

func capacityFigures(r *capacity.Result) []figure {
	c := r.Capacity
	answer := figure{"Capacity", "≥ " + format.Rate(c.Rate), "a lower bound"}
	if !c.LowerBound && c.High != nil {
		answer.Value, answer.Note = format.Rate(c.Rate), format.Number(c.Low)+" to "+format.Rate(*c.High)
	}
	if c.LimitedBy != "" {
		answer.Note += ", limited by " + c.LimitedBy
	}
	knee := figure{"Knee", "No knee", "p99 showed no clear bend"}
	if r.Knee != nil {
		knee.Value, knee.Note = format.Rate(r.Knee.Rate), "where p99 turns upwards"
	}
	return []figure{
		answer,
		{"Safe rate", format.Rate(c.Safe), format.Percent(r.Options.Margin) + " of capacity"},
		knee,
		{"Unloaded p99", quantileText(r.Unloaded, 0.99), "median " + quantileText(r.Unloaded, 0.5)},
	}
}

func capacityMarks(r *capacity.Result) []mark {
	c := r.Capacity
	marks := []mark{{Label: "safe " + format.Number(c.Safe), At: c.Safe, Colour: green}}
	if r.Knee != nil {
		marks = append(marks, mark{Label: "knee " + format.Number(r.Knee.Rate), At: r.Knee.Rate, Colour: amber})
	}
	answer := mark{Label: "capacity ≥ " + format.Number(c.Rate), At: c.Rate, Colour: ink}
	if !c.LowerBound && c.High != nil {
		answer.Label, answer.Low, answer.High = "capacity "+format.Number(c.Rate), c.Low, *c.High
	}
	return append(marks, answer)
}

func sizingSection(sizing capacity.Sizing) section {
	line := func(label string, c capacity.Concurrency) row {
		return row{Cells: []string{
			label, format.Rate(c.Rate), format.Seconds(c.MeanLatency / 1000), format.Number(c.InFlight), format.Count(int64(c.Pool)),
		}}
	}
	return section{
		Title: "Sizing",
		Note: "By Little's law, requests in flight are the rate times the mean latency. The pool adds room for bursts: " +
			"it is how many HTTP/1.1 connections or threads the callers need in all.",
		Tables: []table{{
			Columns: append([]column{{Label: "At"}}, numbers("Rate", "Mean", "In flight", "Pool")...),
			Rows:    []row{line("Safe rate", sizing.Safe), line("Capacity", sizing.Capacity)},
		}},
	}
}

func stepSection(steps []capacity.Step) section {
	t := table{
		Title:   fmt.Sprintf("All %d steps, in order", len(steps)),
		Columns: slices.Concat([]column{{Label: "Step"}}, numbers("Offered", "Goodput", "p50", "p99", "Errors"), []column{{"Outcome", "prose"}}),
	}
	for _, step := range steps {
		t.Rows = append(t.Rows, row{Bad: !step.Met && step.Counts(), Cells: []string{
			string(step.Phase), format.Rate(step.Rate), format.Rate(step.Goodput),
			quantileText(step.Latency, 0.5), quantileText(step.Latency, 0.99),
			format.Percent(step.Requests.ErrorShare()), step.Outcome(),
		}})
	}
	return section{Title: "The search", Tables: []table{t}}
}

func searchMethod(r *capacity.Result) []fact {
	facts := requestFacts(r.Setup)
	if !r.Objective.IsZero() {
		objective := capacity.Describe(r.Objective)
		if r.Derived {
			objective += ", derived from the unloaded latency"
		}
		facts = append(facts, fact{"Objective", objective})
	}
	o := r.Options
	steps := fmt.Sprintf("%d steps of %s, in %s", len(r.Steps), format.Duration(o.StepDuration), format.Seconds(r.Seconds))
	if o.MaxRate > 0 {
		steps += ", at no more than " + format.Rate(o.MaxRate)
	}
	return append(facts,
		fact{"Load", "Open loop, " + arrivalsText(o.Poisson) + ". Latency runs from when each request was due."},
		fact{"Search", steps + ". The rate doubles until a step misses; the gap is then halved, and rates at the edge " +
			"are repeated. After a miss the target is left to recover. The curves show each rate's median step."},
		fact{"Capacity", "The highest rate tried that met the objective with no queue building, weighing all its repeats. " +
			"The shaded interval covers the disagreement between steps, and what steps of this length can miss."},
		fact{"Knee", "Where two straight lines through log p99 meet, if they fit clearly better than one."},
	)
}
