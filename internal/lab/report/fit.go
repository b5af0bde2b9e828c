package report

import (
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/fit"
)

func fitView(r *fit.Result) *view {
	v := &view{Target: r.Source, method: []fact{{"Source", r.Source}}}
	if r.Method != "" {
		v.method = append(v.method, fact{"Points", r.Method})
	}
	if u := r.USL; u != nil {
		v.Figures = lawFigures(u)
		law := section{Title: "The scalability law", Charts: []chart{lawChart(u)}, Tables: []table{tableOf(u.Table(), 2)}}
		if predictions := u.PredictionTable(); len(predictions) > 0 {
			law.Tables = append(law.Tables, tableOf(predictions, 1))
		}
		v.sections = append(v.sections, law)
		v.method = append(v.method, fact{"Law", "Throughput at concurrency N is λN / (1 + σ(N−1) + κN(N−1)), fitted by least squares. " +
			"Intervals are 95%, and assume that the law holds."})
	}
	if len(r.Curves) > 0 {
		knees := section{Title: "Knees", Tables: []table{tableOf(r.KneeTable(), 1)}}
		for _, curve := range r.Curves {
			knees.Charts = append(knees.Charts, kneeChart(curve))
		}
		v.sections = append(v.sections, knees)
		v.method = append(v.method, fact{"Knee", "Where two straight lines meet, if they fit clearly better than one, " +
			"whether the noise is even or grows with the values."})
	}
	return v
}

func lawFigures(u *fit.USL) []figure {
	peak := figure{"Peak", "None", "throughput never falls"}
	if p := u.Peak; p != nil {
		peak.Value, peak.Note = format.Number(p.Throughput.Value), "at a concurrency of "+format.Number(p.Concurrency)
	}
	spread := func(standardError float64) string { return "standard error " + format.Number(standardError) }
	return []figure{
		peak,
		{"Contention, σ", format.Number(u.Sigma), spread(u.StandardErrors.Sigma)},
		{"Coherency, κ", format.Number(u.Kappa), spread(u.StandardErrors.Kappa)},
		{"Throughput of one, λ", format.Number(u.Lambda), spread(u.StandardErrors.Lambda)},
	}
}

func lawChart(u *fit.USL) chart {
	c := chart{Title: "Throughput", X: axis{Label: "Concurrency"}, Y: axis{Label: "Throughput"}}
	measured := u.Points[len(u.Points)-1].X
	// What lies much further out would squeeze the measurements into a corner.
	end, furthest := measured, 4*measured
	for _, p := range u.Predictions {
		end = max(end, min(p.Concurrency, furthest))
	}
	if p := u.Peak; p != nil && p.Concurrency <= furthest {
		end = max(end, 1.2*p.Concurrency)
		peak := mark{Label: "peak " + format.Number(p.Concurrency), At: p.Concurrency, Colour: ink}
		if p.Range != nil {
			peak.Low, peak.High = p.Range.Low, min(p.Range.High, end)
		}
		c.Marks = []mark{peak}
	}
	trace := func(s series, from, to float64) series {
		const steps = 100
		for i := 0.0; i <= steps && from < to; i++ {
			// Closer steps at the start, where the law bends most.
			n := from + (to-from)*(i/steps)*(i/steps)
			s.add(n, u.Throughput(n))
		}
		return s
	}
	c.draw(scatter(u.Points),
		trace(series{Label: "fitted", Colour: paletteColour(1)}, u.Points[0].X, measured),
		trace(series{Label: "extrapolated", Colour: paletteColour(1), Dashed: true}, measured, end))
	return c
}

func kneeChart(curve fit.Curve) chart {
	c := chart{Title: curve.Name, X: axis{Label: curve.Against}, Y: axis{Label: curve.Name}}
	if curve.Against == "rate" {
		c.X = offeredAxis
	}
	if curve.Unit == fit.Milliseconds || curve.Unit == fit.Bytes {
		c.Y.Unit = curve.Unit
	}
	c.draw(scatter(curve.Points))
	if k := curve.Knee; k != nil && len(curve.Points) > 0 {
		lines := series{Label: "two lines", Colour: paletteColour(1), Guide: true}
		for _, x := range []float64{curve.Points[0].X, k.X, curve.Points[len(curve.Points)-1].X} {
			lines.add(x, k.At(x))
		}
		c.draw(lines)
		c.Marks = []mark{{Label: "knee " + format.Number(k.X), At: k.X, Colour: amber, Low: k.Low, High: k.High}}
	}
	return c
}

// scatter draws points, which rise in X, as dots. Those at one place, or too
// close to tell apart, become their mean with a bar over their range.
func scatter(points []fit.Point) series {
	const mostDots = 300
	dots := series{Label: "measured", Colour: paletteColour(0), Dots: true, Loose: true}
	for least := (len(points)-1)/mostDots + 1; len(points) > 0; {
		n := min(least, len(points))
		for n < len(points) && points[n].X == points[n-1].X {
			n++
		}
		var x, y float64
		var ys []float64
		for _, p := range points[:n] {
			x, y, ys = x+p.X/float64(n), y+p.Y/float64(n), append(ys, p.Y)
		}
		dots.addInterval(x, &estimate.Interval{Value: y, Low: slices.Min(ys), High: slices.Max(ys)})
		points = points[n:]
	}
	return dots
}
