package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A closedLoop is load made in this process. Each of its workers sends a request
// when its last one is answered, until the time is up or a request fails.
type closedLoop struct {
	ctx    context.Context
	cancel context.CancelFunc
	end    time.Time

	workers           sync.WaitGroup
	succeeded, failed atomic.Int64
	firstFailure      error
}

// newClosedLoop returns a loop that lasts for d. The caller must wait for it.
func newClosedLoop(ctx context.Context, d time.Duration) *closedLoop {
	l := &closedLoop{end: time.Now().Add(d)}
	l.ctx, l.cancel = context.WithDeadline(ctx, l.end.Add(requestTimeout))
	return l
}

// start runs a worker. Its context ends a request that is never answered.
func (l *closedLoop) start(worker func(context.Context) error) {
	l.workers.Go(func() {
		if err := worker(l.ctx); err != nil && l.failed.Add(1) == 1 {
			l.firstFailure = err
		}
	})
}

// repeat makes one worker's requests, and at least one.
func (l *closedLoop) repeat(request func(turn int) error) error {
	for turn := 0; ; turn++ {
		if err := request(turn); err != nil {
			return err
		}
		l.succeeded.Add(1)
		if l.ctx.Err() != nil || !time.Now().Before(l.end) {
			return nil
		}
	}
}

// wait returns the number of requests, or an error if any failed.
func (l *closedLoop) wait() (int, error) {
	defer l.cancel()
	l.workers.Wait()
	if l.firstFailure != nil {
		return 0, fmt.Errorf("%d requests failed and %d succeeded; the first failure: %w", l.failed.Load(), l.succeeded.Load(), l.firstFailure)
	}
	return int(l.succeeded.Load()), l.ctx.Err()
}
