package load

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/hist"
)

// DefaultErrors is the share of requests that may fail when an objective does
// not say.
const DefaultErrors = 0.01

// An Objective is what a run must achieve. Build one with ParseObjective or
// NewObjective; the zero value stands for none. Its JSON is its text.
type Objective struct {
	// Latency bounds the latency of ok replies.
	Latency []Bound
	// Errors is the largest share of planned requests that may end other than
	// ok, whether they failed, timed out or were never sent.
	Errors float64
	set    bool
}

// A Bound is the most that one figure of latency may be.
type Bound struct {
	// Percentile is above 0 and at most 100. Zero means the mean.
	Percentile float64
	Limit      time.Duration
}

// Name returns "p99", "p99.9", "max" or "mean".
func (b Bound) Name() string {
	switch b.Percentile {
	case 0:
		return "mean"
	case 100:
		return "max"
	}
	return "p" + strconv.FormatFloat(b.Percentile, 'f', -1, 64)
}

// Of returns the figure of h that b bounds.
func (b Bound) Of(h hist.Histogram) time.Duration {
	if b.Percentile == 0 {
		return h.Mean()
	}
	return h.Quantile(b.Percentile / 100)
}

// NewObjective returns an objective that allows a share of errors.
func NewObjective(errors float64, latency ...Bound) Objective {
	return Objective{Latency: latency, Errors: errors, set: true}
}

// ParseObjective reads terms separated by commas: p99=100ms,errors=0.1%.
func ParseObjective(text string) (Objective, error) {
	objective := NewObjective(DefaultErrors)
	var seen []string
	for term := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(termSpelling.Replace(strings.ToLower(term)), "=")
		var err error
		if name == "errors" {
			objective.Errors, err = parseErrorShare(value)
		} else {
			var bound Bound
			bound, err = parseBound(name, value)
			objective.Latency, name = append(objective.Latency, bound), bound.Name()
		}
		if err != nil {
			return Objective{}, err
		}
		if slices.Contains(seen, name) {
			return Objective{}, fmt.Errorf("the objective sets %s twice", name)
		}
		seen = append(seen, name)
	}
	return objective, nil
}

var termSpelling = strings.NewReplacer(" ", "", "<=", "=", "<", "=")

func parseErrorShare(value string) (float64, error) {
	number, isPercent := strings.CutSuffix(value, "%")
	percent, err := strconv.ParseFloat(number, 64)
	// A bare 1 could mean 1% or all of them.
	if err != nil || !(percent >= 0 && percent <= 100) || (!isPercent && percent != 0) {
		return 0, fmt.Errorf("%q is not a share of errors; write errors=0.5%%", value)
	}
	return percent / 100, nil
}

func parseBound(name, value string) (Bound, error) {
	percentile, ok := parsePercentile(name)
	if !ok {
		return Bound{}, fmt.Errorf("%q is not an objective; write p99=100ms, mean=20ms, max=1s or errors=1%%", name)
	}
	limit, err := format.ParseDuration(value)
	if err != nil || limit <= 0 {
		return Bound{}, fmt.Errorf("%s needs a duration with a unit, as in %[1]s=100ms", name)
	}
	return Bound{percentile, limit}, nil
}

func parsePercentile(name string) (float64, bool) {
	switch name {
	case "mean":
		return 0, true
	case "max":
		return 100, true
	}
	digits, ok := strings.CutPrefix(name, "p")
	if len(digits) > 2 && strings.HasPrefix(digits, "99") && !strings.Contains(digits, ".") {
		digits = "99." + digits[2:] // p999
	}
	percentile, err := strconv.ParseFloat(digits, 64)
	return percentile, ok && err == nil && percentile > 0 && percentile <= 100
}

// IsZero reports whether there is no objective.
func (o Objective) IsZero() bool { return !o.set }

// String returns text that ParseObjective reads, or "" for no objective.
func (o Objective) String() string {
	if o.IsZero() {
		return ""
	}
	var text strings.Builder
	for _, bound := range o.Latency {
		fmt.Fprintf(&text, "%s=%v,", bound.Name(), bound.Limit)
	}
	fmt.Fprintf(&text, "errors=%.10g%%", o.Errors*100)
	return text.String()
}

// Equal reports whether o and other ask the same.
func (o Objective) Equal(other Objective) bool { return o.String() == other.String() }

// MarshalText returns the same as String.
func (o Objective) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (o *Objective) UnmarshalText(text []byte) (err error) {
	*o = Objective{}
	if len(text) > 0 {
		*o, err = ParseObjective(string(text))
	}
	return err
}

// A Check is one term of an objective beside what was measured.
type Check struct {
	// Endpoint is set only by Result.AllChecks.
	Endpoint string `json:"-"`
	// Name is "errors" or the name of a Bound.
	Name string `json:"name"`
	// Limit and Measured are in milliseconds, or shares of one for errors.
	// Measured is nil when there was nothing to measure.
	Limit    float64  `json:"limit"`
	Measured *float64 `json:"measured"`
	Met      bool     `json:"met"`
}

// String says what was found: "p99 was 130 ms, over the limit of 100 ms".
func (c Check) String() string {
	show := format.Millis
	verb, side := "was", "over"
	if c.Name == "errors" {
		show, verb = format.Percent, "were"
	}
	name := c.Name
	if c.Endpoint != "" {
		name += " of " + c.Endpoint
	}
	if c.Measured == nil {
		return name + " could not be measured, since no reply was ok"
	}
	if c.Met {
		side = "within"
	}
	return fmt.Sprintf("%s %s %s, %s the limit of %s", name, verb, show(*c.Measured), side, show(c.Limit))
}

// Judge holds counts and the latency of ok replies against each term, errors
// last. What could not be measured is not met. No objective is always met.
func (o Objective) Judge(requests Counts, latency hist.Histogram) (checks []Check, met bool) {
	if o.IsZero() {
		return nil, true
	}
	for _, bound := range o.Latency {
		check := Check{Name: bound.Name(), Limit: format.InMillis(bound.Limit)}
		if latency.Count() > 0 {
			measured := bound.Of(latency)
			check.Measured, check.Met = new(format.InMillis(measured)), measured <= bound.Limit
		}
		checks = append(checks, check)
	}
	check := Check{Name: "errors", Limit: o.Errors}
	if requests.Planned > 0 {
		// The small term lets 7 in 1,000 meet a limit of 0.7%.
		check.Measured, check.Met = new(requests.ErrorShare()), requests.ErrorShare() <= o.Errors+1e-12
	}
	checks = append(checks, check)
	return checks, !slices.ContainsFunc(checks, func(c Check) bool { return !c.Met })
}

// ErrorShare returns the share of planned requests that did not end ok.
func (c Counts) ErrorShare() float64 {
	return float64(c.Planned-c.OK) / float64(cmp.Or(c.Planned, 1))
}
