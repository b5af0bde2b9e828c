package adaptive

import (
	"cmp"
	"slices"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// A Gate decides which requests a backend is given now, which wait, and which are
// refused. docs/overload.md explains its rules. Requests fall into classes. Classes
// that are late together share a limit, and only they wait in the queue.
//
// While it is Busy, call Next after every call until it returns nil, and call Tick
// every TickEvery. The zero Gate is ready to use.
type Gate struct {
	settings GateSettings
	// now and all other times and latencies in a Gate are seconds.
	now  float64
	wall float64 // the Unix clock minus now

	classes classTable
	limits  []*limit
	queue   queue
	// inFlight is what MaxLimit bounds.
	inFlight int
	// When a queue was last looked for, and any request was last answered.
	suspectedAt, answeredAt float64

	account
}

// GateSettings are what an operator may decide. The zero value adapts freely.
type GateSettings struct {
	Mode GateMode
	// MinLimit is the least that the limit may be. Zero means one.
	MinLimit int
	// MaxLimit is in force even with no sign of overload. Zero means none.
	MaxLimit int
	// MaxWait is how long a request waits before it is refused, when requests
	// are being refused. Zero means as long as it has a chance.
	MaxWait time.Duration
}

// A GateMode says how far a Gate may go.
type GateMode uint8

// The modes.
const (
	Enforce GateMode = iota
	Observe          // report what looks like overload, and admit everything
	Off
)

// A Priority orders the requests that wait. The zero value is Normal.
type Priority int8

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High

	priorities = 3
)

// A Request is what a Gate knows of one.
type Request struct {
	Class    ClassKey
	Priority Priority
}

// An Outcome is how an admitted request ended.
type Outcome uint8

// The outcomes.
const (
	Success   Outcome = iota
	Failure           // an error, from the backend or on the way to it
	Abandoned         // the caller left or its deadline passed; the backend may work on
	Unsampled         // its duration says nothing about the backend's load
	// Delayed is a Success whose duration may be the caller's own wait for a processor.
	// It is no reason for a limit.
	Delayed
)

// A Ticket stands for an admitted request until it is released.
type Ticket struct {
	class *class
	path  uint64 // its own key, where class may be a wider one
	// number counts the requests that were sent in its class before it.
	number                  uint64
	arrived, sent, uploaded float64
	streaming               bool
}

// Uploaded notes that the request's body ended so long after it was admitted.
// A slow client is then not taken for a slow backend.
func (t *Ticket) Uploaded(after time.Duration) { t.uploaded = t.sent + after.Seconds() }

// Configure changes the settings and keeps what has been learned.
func (g *Gate) Configure(now mono.Time, s GateSettings) {
	g.advance(now)
	if s.Mode != g.settings.Mode {
		for len(g.limits) > 0 {
			g.lift(g.limits[0])
		}
		g.endEpisode()
	}
	g.settings = s
}

// SetWallClock tells the Gate that now is that long after the Unix epoch.
// Gates that agree on the time probe a shared backend together.
func (g *Gate) SetWallClock(now mono.Time, unix time.Duration) {
	g.wall = unix.Seconds() - seconds(now)
}

// Admit lets an arriving request in if it need not wait. Otherwise pass it to Enqueue.
func (g *Gate) Admit(now mono.Time, r Request) (Ticket, bool) {
	g.advance(now)
	c := g.classes.find(r.Class, g.now)
	if c.limit == nil && c.nextNumber()%8 == 0 {
		g.checkSilence(c)
	}
	if c.waiting > 0 || !g.hasRoom(c) {
		return Ticket{}, false
	}
	return g.send(c, r.Class.Path, g.now), true
}

// Enqueue makes w wait until Next returns it or it is passed to Leave.
func (g *Gate) Enqueue(now mono.Time, w *Waiter) {
	g.advance(now)
	c := g.classes.lookUp(w.Class)
	w.since = g.now
	g.queue.push(w, c)
	g.noteHeld(w)
}

// Leave takes out of the queue a request whose caller has given up.
func (g *Gate) Leave(now mono.Time, w *Waiter) {
	g.advance(now)
	g.left++
	w.lane().class.noteGaveUp(g.now, g.now-w.since)
	g.drop(w)
}

// Next takes from the queue a request whose wait is over. It is admitted, unless
// there is a reason to refuse it. Next returns nil when all must wait on.
func (g *Gate) Next() (w *Waiter, t Ticket, refusal Reason) {
	if w, refusal = g.overdue(); w != nil {
		g.noteRefused(w, refusal)
		g.drop(w)
		return w, Ticket{}, refusal
	}
	if w = g.heldTooLong(); w == nil {
		w = g.queue.next(g.hasRoom)
	}
	if w == nil {
		return nil, Ticket{}, 0
	}
	c := w.lane().class
	if c.limit != nil && g.now-w.since > minDelay/4 {
		c.limit.neededAt = g.now
	}
	g.giveTurn(w)
	if t = g.send(c, w.Class.Path, w.since); c.outlasted(g.now, w) {
		c.freePlace(t.number)
	}
	return w, t, 0
}

// Streaming stops counting a request against MaxLimit, once its reply has begun
// or its upload has proved slow. It must still be released.
func (g *Gate) Streaming(t *Ticket) {
	if !t.streaming {
		t.streaming = true
		g.inFlight--
	}
}

// Release ends an admitted request.
func (g *Gate) Release(now mono.Time, t *Ticket, o Outcome) {
	g.advance(now)
	g.Streaming(t)
	c := t.class
	if c.inFlight--; o != Failure {
		c.ended++
	}
	c.noteEnd(g.now, t)
	switch o {
	case Success, Delayed:
		g.answered(t, o)
	case Abandoned:
		g.abandoned(t)
	default:
		c.freePlace(t.number) // it proves nothing about the others
	}
	c.freeOvertaken()
}

func (g *Gate) answered(t *Ticket, o Outcome) {
	c, flight := t.class, g.now-t.sent
	g.replies.count(g.now)
	g.answeredAt = g.now
	c.freePlace(t.number)
	parked := c.wasParked(t)
	if t.path != c.key {
		g.classes.candidates.compare(t.path, parked || flight < c.work.mean/16)
	}
	if parked {
		return
	}
	skipped := c.skippedQueue(g.now, flight)
	if skipped && (c.late > 0 || c.limit != nil) {
		return // it would hide how the others fare
	}
	c.noteReply(g.now, t)
	if len(g.limits) == 0 {
		g.baseline = blend(cmp.Or(g.baseline, c.work.mean), c.work.mean, 1.0/memory)
	}
	if !skipped && t.number >= c.overtaken {
		c.overtaken, c.front = t.number+1, max(c.front, t.sent)
		if o == Success || c.limit != nil {
			c.sample(g.now, t)
			g.judge(c)
		}
	}
	if c.limit != nil {
		g.checkMember(c, flight)
	}
	if l := c.limit; l != nil {
		for _, member := range l.classes {
			member.front = max(member.front, c.front)
			member.freeOvertaken()
		}
		g.adapt(l, c, t.sent)
	}
}

// abandoned leaves a request its place, since the backend may still be working on it.
func (g *Gate) abandoned(t *Ticket) {
	c, flight, waited := t.class, g.now-t.uploaded, g.now-t.arrived
	stopped := c.noteGaveUp(g.now, waited)
	hasPlace := c.abandonPlace(t.number)
	if flight > max(minDelay, 4*c.work.mean) && c.work.n > 0 {
		c.gaveUp = blend(c.gaveUp, 1, 1.0/16)
	}
	switch l := c.limit; {
	case stopped && l != nil:
		l.unanswered, l.round.lost = 0, 0
	case flight < waited/2 || !c.isLate(flight): // the backend is not to blame
	case l != nil && hasPlace:
		l.unanswered, l.round.lost, l.patience = l.unanswered+1, l.round.lost+1, waited
	case l == nil && flight > minDelay && (t.number >= c.overtaken || c.gaveUp > nearlyAll):
		c.unanswered = blend(c.unanswered, 1, 1.0/8)
		c.noteLate(g.now, flight)
		g.judge(c)
	}
}

// Tick lets time pass.
func (g *Gate) Tick(now mono.Time) {
	g.advance(now)
	for _, l := range slices.Backward(g.limits) { // one may be lifted
		g.review(l)
	}
	for _, lane := range g.queue.lanes {
		g.reviewLane(lane)
	}
	g.reviewEpisode()
}

// Busy reports whether the Gate needs ticks.
func (g *Gate) Busy() bool { return len(g.limits) > 0 || g.queue.len > 0 || g.episode.began != 0 }

// TickEvery is how often a Busy Gate needs them.
func (g *Gate) TickEvery() time.Duration {
	every := 0.1
	for _, l := range g.limits {
		every = min(every, max(l.latency/4, 0.005))
	}
	if g.capped() {
		every = 0.005
	}
	return duration(every)
}

func (g *Gate) advance(now mono.Time) {
	// Callers read the clock before they take their turn, so it can step back.
	g.now = max(g.now, seconds(now))
}

// hasRoom reports whether a request of class c may be sent.
func (g *Gate) hasRoom(c *class) bool {
	s := &g.settings
	switch {
	case s.Mode != Enforce:
		return true
	case s.MaxLimit > 0 && g.inFlight >= s.MaxLimit:
		return false
	}
	return c.limit == nil || g.inFlight < s.MinLimit || c.limit.hasRoom(g.now)
}

func (g *Gate) send(c *class, path uint64, arrived float64) Ticket {
	g.inFlight++
	g.admitted++
	c.inFlight++
	if c.limit != nil {
		c.limit.sentAt = g.now
	}
	t := Ticket{class: c, path: path, number: c.nextNumber(), arrived: arrived, sent: g.now, uploaded: g.now}
	c.takePlace(g.now)
	return t
}

func seconds(t mono.Time) float64 { return float64(t) / 1e9 }

func duration(seconds float64) time.Duration { return time.Duration(seconds * 1e9) }

// blend moves an average the given share of the way to a new value.
func blend(average, value, share float64) float64 { return average + (value-average)*share }
