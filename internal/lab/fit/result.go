package fit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/result"
)

// Kind names a Result in its saved form.
const Kind = "fit"

// The limits of what is fitted.
const (
	MaxConcurrency = 1e9
	MaxCurves      = 16
	maxValue       = 1e18
)

// Data is what there is to fit.
type Data struct {
	// Source says where it is from, and Method how it was derived, if it was.
	Source, Method string
	// Scaling is throughput against concurrency. It is nil if they are not both known.
	Scaling []Point
	// Curves are searched for knees, unless KneesKnown says that they have theirs.
	Curves     []Curve
	KneesKnown bool
	// Warnings say what was left out.
	Warnings []string
}

// A Result is the models of one set of measurements.
type Result struct {
	result.Header
	Source string `json:"source"`
	Method string `json:"method,omitempty"`
	// USL is nil unless there was throughput at enough concurrencies.
	USL    *USL    `json:"usl"`
	Curves []Curve `json:"curves"`
}

// A Curve is one figure against load.
type Curve struct {
	Name string `json:"name"`
	// Unit is Milliseconds, Bytes, or empty where Name has it.
	Unit string `json:"unit,omitempty"`
	// Against names the load.
	Against string `json:"against"`
	// Knee is nil for "no knee".
	Knee   *Knee   `json:"knee"`
	Points []Point `json:"points"`
}

// The units of a curve.
const (
	Milliseconds = "ms"
	Bytes        = "bytes"
)

// Format writes a value of the curve.
func (c Curve) Format(value float64) string {
	switch c.Unit {
	case Milliseconds:
		return format.Millis(value)
	case Bytes:
		return format.Bytes(value)
	}
	return format.Number(value)
}

// Run fits whatever the data allows, and predicts the throughput at each
// concurrency of predict. The error is for data that allows nothing.
func Run(data Data, predict []float64) (*Result, error) {
	r := &Result{Header: result.NewHeader(Kind), Source: data.Source, Method: data.Method, Curves: []Curve{}}
	r.Warnings = data.Warnings
	var failures []error
	if data.Scaling != nil {
		var err error
		if r.USL, err = fitUSL(data.Scaling); err != nil {
			failures = append(failures, err)
			r.Warn("The scalability law was not fitted: %v.", err)
		}
	}
	unsearched := map[string][]string{}
	for _, curve := range data.Curves {
		var err error
		curve.Points = sortedByX(curve.Points)
		if !data.KneesKnown {
			curve.Knee, err = curve.findKnee()
		}
		if err == nil {
			r.Curves = append(r.Curves, curve)
			continue
		}
		if unsearched[err.Error()] == nil {
			failures = append(failures, err)
		}
		unsearched[err.Error()] = append(unsearched[err.Error()], curve.Name)
	}
	for _, err := range failures {
		if names := unsearched[err.Error()]; names != nil {
			r.Warn("No knee was looked for in %s: %v.", format.List(names, "or"), err)
		}
	}
	switch {
	case r.USL == nil && len(r.Curves) == 0:
		return nil, cmp.Or(append(failures, errors.New("there is nothing to fit"))...)
	case r.USL == nil && len(predict) > 0:
		return nil, fmt.Errorf("--predict needs the scalability law, which takes throughput at %d or more concurrencies", minConcurrencies)
	}
	for _, n := range predict {
		r.USL.Predictions = append(r.USL.Predictions, r.USL.predict(n))
	}
	r.conclude()
	return r, nil
}

// Check refuses a saved result that could not be drawn.
func (r *Result) Check() error {
	if r.USL != nil {
		if !slices.IsSortedFunc(r.USL.Points, byX) {
			return errors.New("its points are out of order")
		}
		return checkUSLPoints(r.USL.Points)
	}
	return nil
}

func (r *Result) conclude() {
	var clauses, straight []string
	if r.USL != nil {
		clauses = append(clauses, r.USL.finding())
		r.warnOfDoubts()
	}
	for _, c := range r.Curves {
		if c.Knee == nil {
			straight = append(straight, c.Name)
		} else {
			clauses = append(clauses, fmt.Sprintf("there is a knee in %s at %s = %s", c.Name, c.Against, format.Number(c.Knee.X)))
		}
	}
	if len(straight) > 0 {
		clauses = append(clauses, "no knee in "+format.List(straight, "or"))
	}
	verdict := strings.ReplaceAll(strings.Join(clauses, "; "), "; there is a knee", "; a knee")
	r.Verdict = format.Capital(verdict) + "."
}

func (u *USL) finding() string {
	switch peak := u.Peak; {
	case peak != nil:
		verb := "peaks"
		if peak.Extrapolated || peak.Range == nil {
			verb = "may peak"
		}
		return fmt.Sprintf("throughput %s at %s, at a concurrency of %s", verb, format.Number(peak.Throughput.Value), format.Number(peak.Concurrency))
	case u.Ceiling != nil:
		return fmt.Sprintf("throughput has no peak: contention levels it off towards %s", format.Number(*u.Ceiling))
	}
	return fmt.Sprintf("throughput grows in step with concurrency, by %s for each, as far as it was measured", format.Number(u.Lambda))
}

func (r *Result) warnOfDoubts() {
	u := r.USL
	lowest, highest := u.Points[0].X, u.Points[len(u.Points)-1].X
	measured := fmt.Sprintf("concurrency was measured from %s to %s", format.Number(lowest), format.Number(highest))
	if u.RSquared < 0.9 {
		r.Warn("The law explains only %s of the variation in throughput, so its figures mean little here.", format.Percent(u.RSquared))
	}
	if over := u.overshoot(); u.RSquared >= 0.9 && over > 0.03 {
		r.Warn("The law rises %s above the best throughput that was measured. A hard limit, such as a pool of workers, gives a flat top that it cannot follow.", format.Percent(over))
	}
	if u.Peak != nil && u.Peak.Extrapolated {
		r.Warn("The peak is extrapolated: %s.", measured)
	}
	if u.Peak != nil && u.Peak.Range == nil {
		r.Warn("Kappa is not clearly above zero, so throughput may level off without a peak.")
	}
	if u.Peak == nil && u.Ceiling != nil && u.Throughput(highest) < 0.9**u.Ceiling {
		r.Warn("The ceiling is extrapolated: %s.", measured)
	}
	var beyond []string
	for _, p := range u.Predictions {
		if p.Extrapolated {
			beyond = append(beyond, format.Number(p.Concurrency))
		}
	}
	if len(beyond) > 0 {
		r.Warn("Throughput at %s is extrapolated: %s, and the interval assumes that the law holds outside that.", format.List(beyond, "and"), measured)
	}
}

// overshoot returns by what share the law's best beats the best measurement, at
// the concurrencies that were measured.
func (u *USL) overshoot() float64 {
	var fitted, measured float64
	for _, p := range u.Points {
		fitted, measured = max(fitted, u.Throughput(p.X)), max(measured, p.Y)
	}
	return fitted/measured - 1
}

// findKnee gives a latency a second chance on a logarithmic scale, since one
// that soars under overload is far from two straight lines.
func (c Curve) findKnee() (*Knee, error) {
	knee, err := findBend(c.Points)
	if knee == nil && err == nil && c.Unit == Milliseconds {
		knee = FindUpturn(c.Points)
	}
	return knee, err
}

// findBend is FindKnee for measurements of unknown noise. It passes over a bend
// that is certain but slight, and one that only the scatter of large values makes.
func findBend(points []Point) (*Knee, error) {
	knee, err := FindKnee(points)
	if knee == nil {
		return nil, err
	}
	const leastChange = 0.25 // of the steeper slope
	slight := math.Abs(knee.SlopeAfter-knee.SlopeBefore) < leastChange*max(math.Abs(knee.SlopeAfter), math.Abs(knee.SlopeBefore))
	if slight || !knee.holdsInProportion(points) {
		return nil, nil
	}
	return knee, nil
}

func byX(a, b Point) int    { return cmp.Compare(a.X, b.X) }
func sameX(a, b Point) bool { return a.X == b.X }

func sortedByX(points []Point) []Point { return slices.SortedStableFunc(slices.Values(points), byX) }
