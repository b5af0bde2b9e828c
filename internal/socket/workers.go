package socket

import (
	"slices"
	"sync"
	"time"

	"example.com/plateau/internal/buffer"
)

// workerRest is how long a goroutine may go unneeded before it exits.
const workerRest = 2 * time.Second

// fewWorkers is how many may rest while memory is short, since each keeps its stack.
const fewWorkers = 64

// workers runs handlers on goroutines whose stacks have already grown. There is
// no limit on their number. The last to finish is the next to run, since its
// stack is still in the cache.
type workers struct {
	mu sync.Mutex
	// offered are handlers from the poller's last batch, from index next on.
	offered []Handler
	next    int

	idle []chan Handler
	// unneeded is the fewest that were idle since the last trim.
	unneeded int
	trimming bool
}

func (w *workers) run(h Handler) {
	w.mu.Lock()
	last := len(w.idle) - 1
	if last < 0 {
		w.mu.Unlock()
		go w.work(h)
		return
	}
	inbox := w.idle[last]
	w.idle = w.idle[:last]
	w.unneeded = min(w.unneeded, last)
	w.mu.Unlock()
	inbox <- h
}

func (w *workers) work(h Handler) {
	inbox := make(chan Handler, 1)
	for ; h != nil; h = w.await(inbox) {
		h.Ready()
	}
}

// await returns a worker's next handler, or nil if it should exit.
func (w *workers) await(inbox chan Handler) Handler {
	w.mu.Lock()
	if w.next < len(w.offered) {
		h := w.offered[w.next]
		w.next++
		w.mu.Unlock()
		return h
	}
	if len(w.idle) >= fewWorkers && buffer.Saving() {
		w.mu.Unlock()
		return nil
	}
	w.idle = append(w.idle, inbox)
	if !w.trimming {
		w.trimming = true
		time.AfterFunc(workerRest, w.trim)
	}
	w.mu.Unlock()
	return <-inbox
}

func (w *workers) trim() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, inbox := range w.idle[:w.unneeded] {
		close(inbox)
	}
	w.idle = slices.Clone(w.idle[w.unneeded:])
	w.unneeded = len(w.idle)
	if w.trimming = len(w.idle) > 0; w.trimming {
		time.AfterFunc(workerRest, w.trim)
	}
}
