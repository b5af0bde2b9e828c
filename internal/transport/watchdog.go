package transport

import (
	"sync"
	"time"

	"example.com/plateau/internal/sys/mono"
)

type uploadPhase uint8

const (
	readingUpload uploadPhase = iota
	writingUpload
	uploadOver
)

// A watchdog keeps a Request's time limits where a socket's own cannot: on an
// HTTP/2 stream, and when both bodies flow and progress in either counts. Its
// methods do nothing on a nil watchdog.
type watchdog struct {
	deadline        mono.Time
	firstByte, idle time.Duration
	kill            func()

	mu       sync.Mutex
	timer    *time.Timer
	timerAt  mono.Time
	stopped  bool
	failure  *Error
	failed   chan struct{} // nil unless somebody waits for a failure
	phase    uploadPhase
	sentAt   mono.Time // when the upload was over
	progress mono.Time
	hasHead  bool
	// waiting says that the reader is waiting for the server. At other times it
	// is busy with its own client, and silence is not the server's fault.
	waiting bool
}

func startWatchdog(req *Request, kill func()) *watchdog {
	w := &watchdog{deadline: req.Deadline, firstByte: req.FirstByte, idle: req.Idle, kill: kill}
	if req.Stream == nil {
		w.phase, w.sentAt = uploadOver, mono.Now()
	}
	return w
}

func (w *watchdog) enter(phase uploadPhase) {
	w.update(func() {
		w.phase = phase
		if phase == uploadOver {
			w.sentAt = mono.Now()
		}
	})
}

func (w *watchdog) beginWait() { w.update(func() { w.waiting = true }) }

// endWait needs neither clock nor timer: it brings no limit nearer, and the next wait
// counts from its own beginning.
func (w *watchdog) endWait(hasHead bool) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting, w.hasHead = false, hasHead
}

// awaitUpload times the upload alone, and returns a channel that a failure closes.
func (w *watchdog) awaitUpload() <-chan struct{} {
	failed := make(chan struct{})
	w.update(func() {
		w.waiting, w.hasHead, w.firstByte, w.failed = true, false, 0, failed
		if w.failure != nil {
			close(failed)
		}
	})
	return failed
}

// update applies a change, which counts as progress.
func (w *watchdog) update(change func()) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.idle != 0 { // a gRPC stream has none, and saves a clock reading
		w.progress = mono.Now()
	}
	change()
	w.schedule()
}

// due returns when the exchange runs out of time as things stand, and how.
func (w *watchdog) due() (mono.Time, Fault) {
	at, fault := w.progress.After(w.idle), Timeout
	switch {
	case !w.waiting:
		at = 0
	case w.hasHead:
	case w.phase == uploadOver:
		at = w.sentAt.After(w.firstByte)
	case w.phase == readingUpload:
		fault = StalledUpload
	}
	if mono.Earliest(at, w.deadline) == w.deadline {
		return w.deadline, PastDeadline
	}
	return at, fault
}

// schedule moves the timer only to make it fire sooner.
func (w *watchdog) schedule() {
	at, _ := w.due()
	if w.stopped || at == 0 || (w.timerAt != 0 && w.timerAt <= at) {
		return
	}
	w.timerAt = at
	if wait := at.Sub(mono.Now()); w.timer == nil {
		w.timer = time.AfterFunc(wait, w.check)
	} else {
		w.timer.Reset(wait)
	}
}

func (w *watchdog) check() {
	w.mu.Lock()
	now := mono.Now()
	at, fault := w.due()
	overdue := at != 0 && at <= now
	w.timerAt = 0
	if !overdue {
		w.schedule()
	}
	w.mu.Unlock()
	if overdue {
		w.fail(&Error{Fault: fault})
	}
}

// fail ends the exchange, unless it is over.
func (w *watchdog) fail(failure *Error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.stopped, w.failure = true, failure
		w.kill()
		if w.failed != nil {
			close(w.failed)
		}
	}
}

// verdict returns why the watchdog ended the exchange, or nil.
func (w *watchdog) verdict() *Error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
}
