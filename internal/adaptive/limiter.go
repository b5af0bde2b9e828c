package adaptive

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// ErrShed means that a request was refused to protect the backend.
var ErrShed = errors.New("overloaded: request shed")

// A Refusal is an ErrShed that says why.
type Refusal Reason

func (r Refusal) Error() string { return ErrShed.Error() + ": " + Reason(r).Explain() }

func (r Refusal) Unwrap() error { return ErrShed }

// A Limiter guards one backend. It needs no closing: its timer runs only while
// a limit is in force, and a limit is lifted once traffic stops.
type Limiter struct {
	// shift keeps times positive under testing/synctest, whose clock starts in the past.
	shift   mono.Time
	waiters sync.Pool

	mu       sync.Mutex
	gate     Gate
	settings GateSettings
	override override
	log      *slog.Logger
	timer    *time.Timer
	tickDue  mono.Time // zero means that the timer is stopped
}

// New returns a Limiter that reports to log, or to slog's default if that is nil.
func New(s GateSettings, log *slog.Logger) *Limiter {
	l := &Limiter{shift: max(1-mono.Now(), 0), waiters: sync.Pool{New: newWaiter}}
	l.Configure(s, log)
	return l
}

// Configure changes the settings and keeps what has been learned.
func (l *Limiter) Configure(s GateSettings, log *slog.Logger) {
	now := l.now()
	l.mu.Lock()
	l.settings, l.log = s, log
	l.applyAndUnlock(now)
}

func (l *Limiter) now() mono.Time { return mono.Now() + l.shift }

// Try admits a request that need not wait, without allocating or reading the
// clock. If it reports false, call Wait.
func (l *Limiter) Try(now mono.Time, r Request) (Ticket, bool) {
	now += l.shift
	l.mu.Lock()
	t, ok := l.gate.Admit(now, r)
	l.settleAndUnlock(now)
	return t, ok
}

// Release ends an admitted request. Call it exactly once for each ticket.
func (l *Limiter) Release(now mono.Time, t *Ticket, o Outcome) {
	now += l.shift
	l.mu.Lock()
	l.gate.Release(now, t, o)
	l.settleAndUnlock(now)
}

// Streaming stops counting a request against MaxLimit. It may race with Release.
func (l *Limiter) Streaming(now mono.Time, t *Ticket) {
	l.mu.Lock()
	l.gate.Streaming(t)
	l.settleAndUnlock(now + l.shift)
}

// A Caller is who waits, and for what.
type Caller struct {
	// Client tells it from other clients.
	Client uint64
	// Name describes the class of its request. It is rarely called, and may be nil.
	Name func() string
}

// A waiter is a goroutine in Wait.
type waiter struct {
	place   Waiter
	name    func() string
	decided chan struct{}
	ticket  Ticket
	refusal Reason
}

func (w *waiter) String() string {
	if w.name == nil {
		return ""
	}
	return w.name()
}

func newWaiter() any {
	w := &waiter{decided: make(chan struct{}, 1)}
	w.place.Owner = w
	return w
}

// Wait queues a request that Try did not admit. It returns a ticket, a Refusal,
// or ctx's error.
func (l *Limiter) Wait(ctx context.Context, r Request, c Caller) (Ticket, error) {
	w := l.waiters.Get().(*waiter)
	defer func() {
		w.name = nil // it would keep the request alive
		l.waiters.Put(w)
	}()
	now := l.now()
	w.place.Request, w.place.Client, w.place.Deadline, w.name = r, c.Client, 0, c.Name
	if deadline, ok := ctx.Deadline(); ok {
		w.place.Deadline = now + mono.Time(time.Until(deadline))
	}
	l.mu.Lock()
	l.gate.Enqueue(now, &w.place)
	l.settleAndUnlock(now)

	select {
	case <-w.decided:
	case <-ctx.Done():
		l.leave(w)
		return Ticket{}, ctx.Err()
	}
	if w.refusal != 0 {
		return Ticket{}, Refusal(w.refusal)
	}
	return w.ticket, nil
}

func (l *Limiter) leave(w *waiter) {
	now := l.now()
	l.mu.Lock()
	if w.place.Queued() {
		l.gate.Leave(now, &w.place)
	} else if <-w.decided; w.refusal == 0 { // its turn came at the same moment
		l.gate.Release(now, &w.ticket, Unsampled)
	}
	l.settleAndUnlock(now)
}

// Stats describes the Limiter.
func (l *Limiter) Stats() GateStats {
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.gate.Stats(now)
}

// Episode returns how many requests the present overload has held and refused. Both are
// zero when there is none.
func (l *Limiter) Episode() (held, refused uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.gate.episode.Held, l.gate.episode.Refused
}

// Headroom is the share of the backend's capacity that is unused, if that is known.
func (l *Limiter) Headroom() (share float64, known bool) {
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.gate.Headroom(now)
}

func (l *Limiter) tick() {
	now := l.now()
	l.mu.Lock()
	l.tickDue = 0
	l.gate.SetWallClock(now, time.Duration(time.Now().UnixNano()))
	l.gate.Tick(now)
	l.settleAndUnlock(now)
}

// settleAndUnlock acts on whatever the last call to the gate decided.
func (l *Limiter) settleAndUnlock(now mono.Time) {
	if l.gate.Busy() {
		l.wakeWaiters()
		l.scheduleTick(now)
	}
	if !l.gate.HasNotices() {
		l.mu.Unlock()
		return
	}
	notices, stats, log := l.gate.TakeNotices(), l.gate.Stats(now), l.log
	l.mu.Unlock()
	for _, notice := range notices {
		report(log, notice, stats)
	}
}

func (l *Limiter) wakeWaiters() {
	for {
		place, ticket, refusal := l.gate.Next()
		if place == nil {
			return
		}
		w := place.Owner.(*waiter)
		w.ticket, w.refusal = ticket, refusal
		w.decided <- struct{}{}
	}
}

func (l *Limiter) scheduleTick(now mono.Time) {
	every := l.gate.TickEvery()
	if l.tickDue != 0 && l.tickDue <= now.After(2*every) {
		return
	}
	l.tickDue = now.After(every)
	if l.timer == nil {
		l.timer = time.AfterFunc(every, l.tick)
	} else {
		l.timer.Reset(every)
	}
}
