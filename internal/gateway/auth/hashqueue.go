package auth

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

const (
	// Wrong passwords get one part in wrongShare of the processors' time. Time that they
	// leave unused is saved up for hashBurst, so that a few typos delay nobody.
	wrongShare = 8
	hashBurst  = 4 * time.Second

	maxHashWaiters = 1024
	maxHashWait    = 10 * time.Second
)

// A hashQueue bounds the CPU that checking passwords takes. Those whose last wrong guess is
// longest ago go first, so a flood of guesses holds up only itself.
type hashQueue struct {
	processors int

	mu      sync.Mutex
	free    int
	waiting []*hashWaiter
	// paidUntil is when the time spent on wrong passwords will be within their share.
	paidUntil mono.Time
	// lastWrong has the number of the last wrong guess, by the hash of an address or a name.
	lastWrong [1 << 13]uint64
	wrong     uint64
}

// A guesser is where a password comes from, and whose it claims to be.
type guesser struct{ address, name rate.Key }

type hashWaiter struct {
	guesser
	// turn gets true with a place, or false if a better claim has pushed it out.
	turn chan bool
}

func newHashQueue(processors int) *hashQueue {
	return &hashQueue{processors: processors, free: (processors + 3) / 4, paidUntil: mono.Now() - mono.Time(hashBurst)}
}

// run calls verify when its turn comes. ran is false if it never did.
func (q *hashQueue) run(ctx context.Context, who guesser, verify func() bool) (right, ran bool) {
	if !q.acquire(ctx, who) {
		return false, false
	}
	began := mono.Now()
	defer func() { q.release(who, right, began) }()
	return verify(), true
}

func (q *hashQueue) acquire(ctx context.Context, who guesser) bool {
	w := &hashWaiter{who, make(chan bool, 1)}
	q.mu.Lock()
	if q.waiting = append(q.waiting, w); q.free > 0 {
		q.free--
		q.answer(w, true)
	} else if len(q.waiting) > maxHashWaiters {
		last := slices.MaxFunc(q.waiting, q.compare)
		if q.compare(w, last) == 0 {
			last = w
		}
		q.answer(last, false)
	}
	q.mu.Unlock()

	select {
	case admitted := <-w.turn:
		return admitted
	case <-ctx.Done():
	case <-time.After(maxHashWait):
	}
	q.mu.Lock()
	q.answer(w, false)
	q.mu.Unlock()
	if <-w.turn {
		q.passOn() // its turn came as it left
	}
	return false
}

// answer takes w out of the queue, if it is still there. The caller holds q.mu.
func (q *hashQueue) answer(w *hashWaiter, admitted bool) {
	if i := slices.Index(q.waiting, w); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
		w.turn <- admitted
	}
}

func (q *hashQueue) last(key rate.Key) *uint64 {
	return &q.lastWrong[uint64(key)%uint64(len(q.lastWrong))]
}

// compare goes by name within an address, which many users may share.
func (q *hashQueue) compare(a, b *hashWaiter) int {
	return cmp.Or(cmp.Compare(*q.last(a.address), *q.last(b.address)), cmp.Compare(*q.last(a.name), *q.last(b.name)))
}

// release keeps the place unused for as long as wrong passwords are over their share.
func (q *hashQueue) release(who guesser, right bool, began mono.Time) {
	var rest time.Duration
	if !right {
		now := mono.Now()
		q.mu.Lock()
		q.wrong++
		*q.last(who.address), *q.last(who.name) = q.wrong, q.wrong
		cost := now.Sub(began) * wrongShare / time.Duration(q.processors)
		q.paidUntil = max(q.paidUntil, now-mono.Time(hashBurst)) + mono.Time(cost)
		rest = q.paidUntil.Sub(now)
		q.mu.Unlock()
	}
	if rest > 0 {
		time.AfterFunc(rest, q.passOn)
	} else {
		q.passOn()
	}
}

func (q *hashQueue) passOn() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.free++
		return
	}
	q.answer(slices.MinFunc(q.waiting, q.compare), true)
}
