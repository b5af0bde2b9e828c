package doctor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// DefaultTolerance is by what share a measure may get worse.
const DefaultTolerance = 0.25

// A Baseline is an earlier result that a run must be no worse than.
type Baseline struct {
	// Tolerance is by what share a measure may get worse.
	Tolerance float64

	path    string
	earlier *Result
}

// ReadBaseline opens a saved result. Its errors start with the path.
func ReadBaseline(path string) (*Baseline, error) {
	r := new(Result)
	if err := result.ReadInto(path, Kind, r); err != nil {
		return nil, err
	}
	if r.Status == result.Invalid || r.Load.Requests.Planned <= 0 {
		return nil, fmt.Errorf("%s: that run was not valid, so it cannot be a baseline", path)
	}
	return &Baseline{DefaultTolerance, path, r}, nil
}

// Plan returns the load that the baseline was taken under.
func (b *Baseline) Plan() load.Plan { return b.earlier.Load.Plan }

// Setup returns what the baseline's run sent.
func (b *Baseline) Setup() load.Setup { return b.earlier.Load.Setup }

// check refuses a plan whose figures could not be compared with the baseline's.
func (b *Baseline) check(plan load.Plan) error {
	describe := func(p load.Plan) string {
		if p.Open() {
			return "at " + format.Rate(p.Rate)
		}
		return "in a closed loop of " + format.Plural(int64(cmp.Or(p.Connections, load.DefaultClosedConnections)), "connection")
	}
	if was, is := describe(b.Plan()), describe(plan); was != is {
		return fmt.Errorf("%s was measured %s, and this run would be %s; leave out --rate and --connections to repeat its load", b.path, was, is)
	}
	return nil
}

// A Comparison holds a run against its baseline.
type Comparison struct {
	Started   time.Time `json:"started"`
	Tolerance float64   `json:"tolerance"`
	// New are the findings that the baseline lacks, and Gone those that only it
	// has. Each is a kind, with its function if it has one.
	New      []string `json:"new_findings"`
	Gone     []string `json:"gone_findings"`
	Measures []Change `json:"measures"`
}

// A Change is one measure in both runs.
type Change struct {
	Name      string  `json:"name"`
	Before    float64 `json:"before"`
	After     float64 `json:"after"`
	Regressed bool    `json:"regressed"`
}

// A measure is a figure that runs are compared by.
type measure struct {
	name, label string
	format      func(float64) string
	// of returns nil if the run did not measure it.
	of func(*Result) *float64
	// noise is the change that two runs of one service may show by chance.
	noise        func(*Result) float64
	moreIsBetter bool
}

var measures = []measure{
	{name: "goodput", label: "goodput", format: format.Rate, moreIsBetter: true,
		of:    func(r *Result) *float64 { return callersFigure(r, r.Load.Goodput) },
		noise: func(*Result) float64 { return 0 }},
	{name: "error_share", label: "errors", format: format.Percent,
		of:    func(r *Result) *float64 { return callersFigure(r, r.Load.Requests.ErrorShare()) },
		noise: func(*Result) float64 { return 0.01 }},
	latencyMeasure("p50", 0.5, 1),
	latencyMeasure("p99", 0.99, 20),
	{name: "cpu_ms", label: "CPU a request", format: format.Millis,
		of: func(r *Result) *float64 { return r.Costs.CPU },
		// CPU time is sampled every 10 ms, at worst over half the run.
		noise: func(r *Result) float64 { return countingNoise(*r.Costs.CPU, 20, r) }},
	{name: "allocated_bytes", label: "allocated a request", format: format.Bytes,
		of:    func(r *Result) *float64 { return r.Costs.Allocated },
		noise: func(r *Result) float64 { return countingNoise(*r.Costs.Allocated, 512<<10, r) }},
}

func latencyMeasure(label string, q, noiseMillis float64) measure {
	return measure{
		name: label + "_ms", label: label, format: format.Millis, noise: func(*Result) float64 { return noiseMillis },
		of: func(r *Result) *float64 {
			// A quantile with under ten replies beyond it is one stall's to decide.
			if float64(r.Load.Latency.Count())*(1-q) < 10 {
				return nil
			}
			return callersFigure(r, r.Load.Latency.Quantile(q).Seconds()*1000)
		},
	}
}

// callersFigure is nil where it would describe the generator.
func callersFigure(r *Result, value float64) *float64 {
	if r.Load.Status == result.Invalid {
		return nil
	}
	return &value
}

// countingNoise is three standard errors of the difference between two costs
// for each request, when a cost is estimated from samples worth unit each.
func countingNoise(cost, unit float64, r *Result) float64 {
	return 3 * math.Sqrt(2*cost*unit/float64(r.Load.Requests.Planned))
}

// Cells returns the measure's label, its two values and a remark, for a table.
func (c Change) Cells() []string {
	label, show, remark := c.Name, format.Number, ""
	if i := slices.IndexFunc(measures, func(m measure) bool { return m.name == c.Name }); i >= 0 {
		label, show = measures[i].label, measures[i].format
	}
	if c.Regressed {
		remark = "worse"
	}
	return []string{label, show(c.Before), show(c.After), remark}
}

// judge adds the comparison to r, and marks r as missed if it is worse.
func (b *Baseline) judge(r *Result) {
	c := &Comparison{Started: b.earlier.Started, Tolerance: b.Tolerance, New: lacking(r, b.earlier), Gone: lacking(b.earlier, r), Measures: []Change{}}
	var worse, skipped []string
	for _, finding := range c.New {
		worse = append(worse, finding+" is new")
	}
	for _, m := range measures {
		before, after := m.of(b.earlier), m.of(r)
		if before == nil || after == nil {
			skipped = append(skipped, m.label)
			continue
		}
		loss := *after - *before
		if m.moreIsBetter {
			loss = -loss
		}
		change := Change{m.name, *before, *after, loss > max(*before*b.Tolerance, m.noise(b.earlier), m.noise(r))}
		if c.Measures = append(c.Measures, change); change.Regressed {
			worse = append(worse, fmt.Sprintf("%s went from %s to %s", m.label, m.format(*before), m.format(*after)))
		}
	}
	if len(skipped) > 0 {
		r.Warn("Not compared, since one of the runs had too little to go on: %s.", format.List(skipped, "and"))
	}
	blind := slices.DeleteFunc(b.earlier.sides(), func(side string) bool { return slices.Contains(r.sides(), side) })
	switch r.Baseline = c; {
	case len(worse) > 0:
		r.Status, r.Verdict = result.Missed, "Worse than the baseline: "+format.List(worse, "and")+"."
	case len(blind) > 0:
		r.Status, r.Verdict = result.Invalid, fmt.Sprintf("This run cannot pass: unlike the baseline, it has no sound figures from %s.", format.List(blind, "or"))
		c.Gone = []string{}
	default:
		r.Verdict = "No worse than the baseline. " + r.Verdict
	}
}

// sides returns those from which r saw the service.
func (r *Result) sides() (sides []string) {
	if r.Load.Status != result.Invalid {
		sides = append(sides, "the callers")
	}
	if len(r.Vitals.Goroutines) > 0 {
		sides = append(sides, runtimeView)
	}
	if len(r.Vitals.Descriptors) > 0 {
		sides = append(sides, kernelView)
	}
	return sides
}

// lacking returns the findings of r that other does not have. Lines move and
// ports change, so a finding is known by its kind and its function.
func lacking(r, other *Result) []string {
	names := []string{}
	for _, f := range r.Findings {
		// Failures are compared as a measure, which allows for noise. A result without
		// a table of time had no way to find what is read from one.
		if f.Kind == FailedRequests || other.Time == nil && slices.Contains(timeFaults, f.Kind) {
			continue
		}
		same := func(g Finding) bool {
			return g.Kind == f.Kind && (f.function() == "" || g.function() == "" || g.function() == f.function())
		}
		if !slices.ContainsFunc(other.Findings, same) {
			names = append(names, string(f.Kind)+f.in())
		}
	}
	return names
}
