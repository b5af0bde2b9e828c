package selfprotect

import (
	"context"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

const (
	// While turns are short there is a pause between them: idlePause, or busyPause
	// after a long one. A turn that takes busyPause is followed by the next at once.
	idlePause = 50 * time.Millisecond
	busyPause = 5 * time.Millisecond
	// After a turn of behindWait, it is worth a system call to ask if a caller is still there.
	behindWait = 100 * time.Millisecond
)

// A turn is the guard's own wait for a processor. The queue is first in, first
// out, so a request that runs meanwhile has waited at least as long as the guard.
type turn struct {
	began    mono.Time
	patience time.Duration
}

// tooLate gives each priority four times the patience of the one below.
func (t *turn) tooLate(now mono.Time, priority adaptive.Priority) bool {
	return now.Sub(t.began) > (t.patience/4)<<(2*(priority-adaptive.Low))
}

// watchQueue joins the queue for a processor again and again, until ctx is done.
// The runtime's histogram of such waits would not do: it tells of one only afterwards,
// and not of the events that wait in the poller.
func (g *Guard) watchQueue(ctx context.Context) {
	var backlog control.Backlog
	var patience time.Duration
	var shedBefore uint64
	for last := mono.Now(); ctx.Err() == nil; {
		began := mono.Now()
		if patience > 0 {
			g.turn.Store(&turn{began, patience})
		}
		g.waitingSince.Store(int64(began))
		socket.Queue()
		g.turn.Store(nil)

		now, shed := mono.Now(), g.Shed(SchedulerDelay)
		g.lastWait.Store(int64(now.Sub(began)))
		g.waitingSince.Store(0)
		ended := control.Turn{
			Wait: now.Sub(began), Since: now.Sub(last),
			Arrived: int(g.arrived.Swap(0)), Abandoned: int(g.abandoned.Swap(0)), Shed: int(shed - shedBefore),
		}
		g.observeStrain(ended)
		patience = backlog.Observe(ended)
		if last, shedBefore = now, shed; now.Sub(began) >= busyPause {
			continue
		}
		pause := idlePause
		if patience > 0 {
			pause = busyPause
		}
		mono.Sleep(ctx, pause)
	}
}
