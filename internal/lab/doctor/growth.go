package doctor

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor/stack"
)

// minReadings is the fewest under load that show a shape.
const minReadings = 4

// A growth is how a count that may be leaking moved. A leak rises all through
// the load and stays. Work in progress falls afterwards, and a pool rises only
// when more is asked of it at once than ever before.
type growth struct {
	history[float64]
	// kept is the rise from before the load to the end of the rest.
	kept float64
	// rises is the share of the readings under load at which the part that
	// stayed had grown, and late the share of it that came in the last third.
	rises, late float64
}

// growthOf needs a whole history.
func (e *observations) growthOf(h history[float64]) growth {
	g := growth{history: h, kept: h.last() - h.first()}
	if g.kept <= 0 {
		return g
	}
	// A swamped service answers late, and such readings say nothing of the shape.
	h.under = slices.DeleteFunc(slices.Clone(h.under), func(r reading[float64]) bool { return r.at.Seconds() > e.load.Seconds })
	if len(h.under) < minReadings {
		g.rises, g.late = 0.5, 1 // taken as steady, but not markedly so
		return g
	}
	// The least that a count is ever to be again leaves out passing work.
	floor := append(values(h.under), h.last())
	for i := len(floor) - 2; i >= 0; i-- {
		floor[i] = min(floor[i], floor[i+1])
	}
	previous := h.first()
	for _, level := range floor[:len(h.under)] {
		if level > previous {
			g.rises += 1 / float64(len(h.under))
			previous = level
		}
	}
	// Passing work can lift the floor to its final level early, so the lowest
	// readings of the last two thirds are compared as well.
	counts, third := values(h.under), len(h.under)/3
	middle, last := counts[third:len(counts)-third], counts[len(counts)-third:]
	g.late = max(h.last()-floor[len(counts)-third-1], slices.Min(last)-slices.Min(middle)) / g.kept
	return g
}

// steady reports whether the count kept rising, and was still rising near the end.
func (g growth) steady() bool { return g.rises > 0.3 && g.late >= 0.1 }

// unlikePool is steady, for things of which a pool may rightly keep one or two
// for each of the calls that were once under way together.
func (g growth) unlikePool(peakCalls float64) bool { return g.steady() && g.kept > 2*peakCalls }

// peakCalls is the most that the load may have asked of a pool at once: its peak of
// requests, times the goroutines that each starts.
func (e *observations) peakCalls() float64 {
	fanOut := 1.0
	if t := e.trace; t != nil {
		started := t.Starts.Where(func(s stack.Stack) bool { return s.Site().Own() && !strings.HasPrefix(s[0].Function, "net") })
		fanOut = max(started.Total()/t.Length.Seconds()/e.rate(), 1)
	}
	return fanOut * float64(e.load.Connections.PeakInFlight)
}

// draining reports whether the count was still falling when the rest ended.
func (g growth) draining() bool {
	end := g.after[len(g.after)-1]
	span := (end.at - g.after[0].at) / 4
	recent := slices.IndexFunc(g.after, func(r reading[float64]) bool { return r.at >= end.at-span })
	return g.after[max(recent-1, 0)].value-end.value >= max(2, g.kept/100)
}

// account is a sentence on how many of something the load left behind.
func (g growth) account(things string, requests float64, rested time.Duration) string {
	pace := format.Number(g.kept/requests) + " for each request"
	if g.kept < requests/2 {
		pace = "one for every " + count(math.Round(requests/g.kept)) + " requests"
	}
	return fmt.Sprintf("%s went from %s before the load to %s, %s after it ended: %s.",
		things, count(g.first()), count(g.last()), format.Duration(rested.Round(100*time.Millisecond)), pace)
}
