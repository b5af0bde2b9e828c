// Package background starts, wakes and stops the goroutines that a long-lived value owns.
package background

import (
	"context"
	"sync"
)

// A Task is goroutines that stop together. The zero value has none.
type Task struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start runs each job on a goroutine of its own. It may be called once.
func (t *Task) Start(jobs ...func(context.Context)) {
	var ctx context.Context
	ctx, t.cancel = context.WithCancel(context.Background())
	for _, job := range jobs {
		t.running.Go(func() { job(ctx) })
	}
}

// Stop ends the jobs' context, and returns once they have. It may be called again.
func (t *Task) Stop() {
	if t.cancel != nil {
		t.cancel()
		t.running.Wait()
	}
}

// Wake sends on a channel with room for one, unless a wake-up is pending already.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
