package load

import (
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/scenario"
)

// EventTimes has a sample for every event of every stream, even one that failed later.
type EventTimes struct {
	// First runs from when the request was due, and Between from the event before.
	First   hist.Histogram `json:"first"`
	Between hist.Histogram `json:"between"`
}

func (e *EventTimes) add(other EventTimes) {
	e.First, e.Between = hist.Merge(e.First, other.First), hist.Merge(e.Between, other.Between)
}

type eventTally struct{ first, between hist.Recorder }

func (e *eventTally) record(first bool, wait time.Duration) {
	if first {
		e.first.Record(wait)
	} else {
		e.between.Record(wait)
	}
}

func (e *eventTally) times() EventTimes {
	return EventTimes{e.first.Histogram(), e.between.Histogram()}
}

// recordEvent takes a nil action without a scenario.
func (t *tally) recordEvent(action *scenario.Action, first bool, wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.events.record(first, wait); action != nil {
		t.endpoints[action.Endpoint].events.record(first, wait)
	}
}

// EventRows has rows for each endpoint where there are several, since their sum would describe none.
func (r *Result) EventRows() (rows []NamedTimes) {
	for _, e := range r.Endpoints {
		if e.Events.First.Count() > 0 {
			rows = append(rows, NamedTimes{"first event of " + e.Name, e.Events.First}, NamedTimes{"between events of " + e.Name, e.Events.Between})
		}
	}
	if len(rows) > 2 {
		return rows
	}
	return []NamedTimes{{"first event", r.Events.First}, {"between events", r.Events.Between}}
}

func (e EventTimes) String() string {
	return format.Count(e.First.Count()+e.Between.Count()) + " in " + format.Plural(e.First.Count(), "stream")
}
