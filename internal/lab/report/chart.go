package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
)

// A chart is data for assets/charts.js, which describes the same types.
type chart struct {
	Title  string   `json:"title"`
	X      axis     `json:"x"`
	Y      axis     `json:"y"`
	Series []series `json:"series"`
	Marks  []mark   `json:"marks,omitempty"`
	Limits []mark   `json:"limits,omitempty"`
}

type axis struct {
	Label string `json:"label"`
	// Unit is "rate", "ms", "seconds", "nines" (2 is p99), "bytes", "share" (of
	// one), or empty for a number.
	Unit string `json:"unit"`
	// Log, on the X axis, needs Ticks and allows no marks.
	Log bool `json:"log"`
	// Ticks are the values to label. Nil leaves that to the script.
	Ticks []float64 `json:"ticks,omitempty"`
}

var (
	offeredAxis    = axis{Label: "Offered load, requests a second", Unit: "rate"}
	timeAxis       = axis{Label: "Time from the start", Unit: "seconds"}
	percentileAxis = axis{Label: "Percentile", Unit: "nines"}
	rateAxis       = axis{Label: "Requests a second", Unit: "rate"}
	latencyAxis    = axis{Label: "Latency, on a log scale", Unit: "ms", Log: true}
	memoryAxis     = axis{Label: "Memory", Unit: "bytes"}
	shareAxis      = axis{Label: "Share of requests", Unit: "share"}
)

type series struct {
	Label  string `json:"label"`
	Colour colour `json:"colour"`
	Dashed bool   `json:"dashed"`
	Dots   bool   `json:"dots"`
	// Steps holds each value until the next point, instead of sloping to it.
	Steps bool `json:"-"`
	// Guide is a line to compare with, which may run off the chart.
	Guide bool `json:"guide"`
	// X rises. A nil in Y is a gap.
	X []float64  `json:"x"`
	Y []*float64 `json:"y"`
	// Bars are intervals around some of the points.
	Bars []bar `json:"bars,omitempty"`
	// Loose leaves the dots unjoined.
	Loose bool `json:"loose,omitempty"`
}

type bar struct {
	X    float64 `json:"x"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A mark is a line across a chart: upright in chart.Marks, and level in
// chart.Limits, which are labelled in the legend.
type mark struct {
	Label  string  `json:"label"`
	At     float64 `json:"at"`
	Colour colour  `json:"colour"`
	// Low and High shade an interval. Zero means none.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A colour names a class and a variable in assets/report.css.
type colour string

const (
	grey   colour = "grey"
	ink    colour = "ink"
	green  colour = "good"
	amber  colour = "warn"
	red    colour = "bad"
	light  colour = "light"
	medium colour = "medium"

	paletteSize = 8
)

func paletteColour(i int) colour { return colour(fmt.Sprint("c", i%paletteSize)) }

// add appends a point. A NaN is a gap.
func (s *series) add(x, y float64) {
	if math.IsNaN(x) || math.IsInf(x, 0) || (len(s.X) > 0 && x <= s.X[len(s.X)-1]) {
		return
	}
	var value *float64
	if !math.IsNaN(y) && !math.IsInf(y, 0) {
		value = new(shortened(y))
	}
	const instant = 1.0 / 1024
	if last := len(s.Y) - 1; s.Steps && last >= 0 && s.X[last] < x-instant {
		s.X, s.Y = append(s.X, x-instant), append(s.Y, s.Y[last])
	}
	s.X, s.Y = append(s.X, x), append(s.Y, value)
}

// addInterval appends a point with a bar. A nil is a gap.
func (s *series) addInterval(x float64, y *estimate.Interval) {
	if y == nil {
		s.add(x, math.NaN())
		return
	}
	s.add(x, y.Value)
	s.Bars = append(s.Bars, bar{x, shortened(y.Low), shortened(y.High)})
}

// shortened drops digits that no chart could show, to keep the page small.
func shortened(y float64) float64 {
	if math.Abs(y) >= 1 {
		return math.Round(y*1000) / 1000
	}
	return format.Round(y, 4)
}

// trace returns s with a point for each sample.
func (s series) trace(samples []sample, x, y func(sample) float64) series {
	for _, sample := range samples {
		s.add(x(sample), y(sample))
	}
	return s
}

// draw adds those of all that have something to show.
func (c *chart) draw(all ...series) {
	for _, s := range all {
		if slices.ContainsFunc(s.Y, func(y *float64) bool { return y != nil }) {
			c.Series = append(c.Series, s)
		}
	}
}

func second(s sample) float64  { return s.second }
func offered(s sample) float64 { return s.offered }
func goodput(s sample) float64 { return s.goodput }
func errored(s sample) float64 { return s.errors }

func percentile(p float64) func(sample) float64 {
	return func(s sample) float64 {
		if s.latency.Count() == 0 {
			return math.NaN()
		}
		return millis(s.latency.Quantile(p / 100))
	}
}

// millis is never zero, which has no place on a logarithmic axis.
func millis(d time.Duration) float64 { return format.InMillis(max(d, time.Microsecond)) }
