package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/compare"
	"example.com/plateau/internal/lab/fit"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

const littlesLaw = "Concurrency is goodput times mean latency (Little's law), of the loads at which 99% of requests were ok."

var errOneRun = errors.New("one load run is one point; give several at different loads, or the result of plateau compare or plateau capacity")

func fromSaved(file *result.File, options Options) (data fit.Data, err error) {
	if err := options.checkForSaved(file.Kind); err != nil {
		return data, err
	}
	switch file.Kind {
	case compare.Kind:
		var r compare.Result
		if err := file.Decode(compare.Kind, &r); err != nil {
			return data, err
		}
		data, err = FromComparison(&r, options.Target)
	case capacity.Kind:
		var r capacity.Result
		if err := file.Decode(capacity.Kind, &r); err != nil {
			return data, err
		}
		data = fromSearch(&r)
	case load.Kind:
		err = errOneRun
	default:
		err = fmt.Errorf("a result of %q has no measurements to fit", file.Kind)
	}
	if err != nil {
		return data, fmt.Errorf("%s: %w", file.Path, err)
	}
	if file.Status == result.Invalid {
		data.Warnings = append(data.Warnings, "The result was not valid, so only part of it may be measured: "+file.Verdict)
	}
	return data, nil
}

func (o Options) checkForSaved(kind string) error {
	switch {
	case o.Concurrency != "" || o.Throughput != "" || len(o.Knees) > 0 || o.Decimal != 0:
		return errors.New("--concurrency, --throughput, --knee and --decimal are for a table, not for saved results")
	case o.Target != "" && kind != compare.Kind:
		return errTarget
	}
	return nil
}

var errTarget = errors.New("--target is for a result of plateau compare")

// FromComparison takes the valid runs of one target. An empty name means the only one.
func FromComparison(r *compare.Result, name string) (fit.Data, error) {
	var names []string
	for _, curve := range r.Targets {
		names = append(names, curve.Name)
	}
	at := slices.Index(names, name)
	if name == "" && len(names) == 1 {
		at = 0
	}
	if at < 0 {
		return fit.Data{}, fmt.Errorf("choose one of its targets with --target: %s", format.List(names, "or"))
	}
	target := r.Targets[at]
	against := map[compare.Sweep]string{compare.OverRate: "rate", compare.OverConnections: "connections", compare.OverIdle: "idle connections"}[r.Sweep]
	p50, p99 := latencyCurves(against)
	memory := fit.Curve{Name: "memory", Unit: fit.Bytes, Against: against}
	data := fit.Data{Source: target.Name + ", " + target.Setup.Method + " " + target.Setup.URL}
	for _, point := range target.Points {
		// One run's memory follows from the last's, so a level counts once.
		addPoint(&memory, point.Level, point.Memory)
		for _, run := range point.Runs {
			if run.Invalid {
				continue
			}
			addPoint(&p50, point.Level, run.P50)
			addPoint(&p99, point.Level, run.P99)
			if r.Sweep == compare.OverConnections && len(r.Options.Rates) == 0 {
				data.Scaling = append(data.Scaling, fit.Point{X: point.Level * float64(streams(target.Setup, r.Options.Streams)), Y: run.Goodput})
			}
			if run.Limit != "" && data.Warnings == nil {
				data.Warnings = []string{"The generator was the limit from " + r.Sweep.Describe(point.Level) + ", so the curves describe it too."}
			}
		}
	}
	data.Curves = slices.DeleteFunc([]fit.Curve{p50, p99, memory}, func(c fit.Curve) bool { return len(c.Points) == 0 })
	return data, nil
}

// streams is how many requests a closed loop keeps in flight on a connection.
func streams(setup load.Setup, asked int) int {
	if setup.HTTP2 {
		return max(asked, 1)
	}
	return 1
}

func latencyCurves(against string) (p50, p99 fit.Curve) {
	return fit.Curve{Name: "p50", Unit: fit.Milliseconds, Against: against}, fit.Curve{Name: "p99", Unit: fit.Milliseconds, Against: against}
}

func addPoint(c *fit.Curve, x float64, y *float64) {
	if y != nil {
		c.Points = append(c.Points, fit.Point{X: x, Y: *y})
	}
}

// A reading is one steady load: a rate, or with closed so many requests in flight.
type reading struct {
	level, goodput float64
	requests       load.Counts
	latency        hist.Histogram
}

func fromReadings(setup load.Setup, readings []reading, closed bool) fit.Data {
	data, against := fit.Data{Source: setup.Method + " " + setup.URL, Method: littlesLaw, Scaling: []fit.Point{}}, "rate"
	if closed {
		data.Method, against = "", "concurrency"
	}
	p50, p99 := latencyCurves(against)
	for _, r := range readings {
		if closed {
			data.Scaling = append(data.Scaling, fit.Point{X: r.level, Y: r.goodput})
		} else if inFlight := r.goodput * setup.RequestsPerFlow() * r.latency.Mean().Seconds(); inFlight > 0 && r.requests.ErrorShare() <= load.DefaultErrors {
			data.Scaling = append(data.Scaling, fit.Point{X: inFlight, Y: r.goodput})
		}
		if r.latency.Count() > 0 {
			addPoint(&p50, r.level, new(format.InMillis(r.latency.Quantile(0.5))))
			addPoint(&p99, r.level, new(format.InMillis(r.latency.Quantile(0.99))))
		}
	}
	data.Curves = []fit.Curve{p50, p99}
	if !closed && len(setup.Flows) > 1 {
		data.Warnings = []string{"In a mix, the other flows go on after one has given way, so the law's throughput can be far above the capacity."}
	}
	return data
}

func fromSearch(r *capacity.Result) fit.Data {
	var readings []reading
	for _, step := range r.Steps {
		if step.Counts() {
			readings = append(readings, reading{step.Rate, step.Goodput, step.Requests, step.Latency})
		}
	}
	data := fromReadings(r.Setup, readings, false)
	if r.Capacity != nil && len(readings) >= fit.MinKneePoints {
		// The search knows which steps were far past the capacity, and would hide the bend.
		p50, p99 := &data.Curves[0], &data.Curves[1]
		p50.Knee, p99.Knee, data.KneesKnown = r.Upturn(0.5), savedKnee(r.Knee, p99.Points), true
	}
	return data
}

// savedKnee completes a search's knee with the slopes that fit best through it.
func savedKnee(k *capacity.Knee, points []fit.Point) *fit.Knee {
	if k == nil {
		return nil
	}
	slope := func(side float64) float64 {
		var xy, xx float64
		for _, p := range points {
			if x := p.X - k.Rate; x*side > 0 {
				xy, xx = xy+x*(p.Y-k.P99), xx+x*x
			}
		}
		return xy / cmp.Or(xx, 1)
	}
	return &fit.Knee{X: k.Rate, Y: k.P99, Low: k.Low, High: k.High, SlopeBefore: slope(-1), SlopeAfter: slope(1)}
}

func fromRuns(paths []string, options Options) (fit.Data, error) {
	if err := options.checkForSaved(load.Kind); err != nil {
		return fit.Data{}, err
	}
	var first *load.Result
	var readings []reading
	var warnings []string
	for _, path := range paths {
		run := new(load.Result)
		if err := result.ReadInto(path, load.Kind, run); err != nil {
			return fit.Data{}, fmt.Errorf("%w (several files must all be load runs)", err)
		}
		if first == nil {
			first = run
		}
		switch {
		case run.Plan.Shard.Of > 1:
			return fit.Data{}, fmt.Errorf("%s is one shard of a run; join them with plateau merge first", path)
		case len(run.Plan.Stages) > 0:
			return fit.Data{}, fmt.Errorf("%s has stages, and a point needs one steady load", path)
		case run.Plan.Open() != first.Plan.Open():
			return fit.Data{}, fmt.Errorf("of %s and %s, only one has a --rate; fit open and closed loops apart", paths[0], path)
		case run.Setup.Method != first.Setup.Method || run.Setup.URL != first.Setup.URL:
			return fit.Data{}, fmt.Errorf("%s and %s have different targets; fit one at a time", paths[0], path)
		case run.Status == result.Invalid:
			warnings = append(warnings, path+" was left out, as it is not a valid run.")
		case run.Plan.Open():
			readings = append(readings, reading{run.Plan.Rate, run.Goodput, run.Requests, run.Latency})
		default:
			readings = append(readings, reading{float64(run.Plan.Connections * streams(run.Setup, run.Plan.Streams)), run.Goodput, run.Requests, run.Latency})
		}
	}
	data := fromReadings(first.Setup, readings, !first.Plan.Open())
	data.Warnings = append(warnings, data.Warnings...)
	return data, nil
}
