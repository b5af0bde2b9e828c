package tracing

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/sys/background"
)

const (
	// maxPending is how much may wait for the collector: some ten thousand spans,
	// and less than the 4 MiB that a gRPC server takes in one message.
	maxPending = 3 << 20
	// A batch leaves when it has batchSize bytes, and otherwise every batchEvery.
	batchSize  = 256 << 10
	batchEvery = time.Second

	maxTries      = 4
	firstBackoff  = 500 * time.Millisecond
	maxRetryAfter = 5 * time.Minute
	// closePatience is how long shutdown waits for a collector.
	closePatience = 2 * time.Second
)

// An Exporter sends spans to a collector. When that is slow or gone, it drops
// spans and counts them.
type Exporter struct {
	log      *slog.Logger
	settings atomic.Pointer[config.Tracing]

	exported, dropped, failed atomic.Uint64

	// full lets requests skip writing spans that would be dropped.
	full    atomic.Bool
	mu      sync.Mutex
	pending batch

	wake, closing, done chan struct{}
	abort               context.CancelFunc

	// These belong to the goroutine that sends.
	collector *collector
	failing   bool
	// quietUntil is when the collector has asked to be sent more, of whichever batch.
	quietUntil time.Time
}

type batch struct {
	spans []byte
	count uint64
}

// NewExporter returns an exporter that must be closed.
func NewExporter(settings *config.Tracing, log *slog.Logger) *Exporter {
	ctx, abort := context.WithCancel(context.Background())
	e := &Exporter{log: log, abort: abort, wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
	e.Configure(settings)
	go e.run(ctx)
	return e
}

// Configure applies to all spans that have not been sent yet.
func (e *Exporter) Configure(settings *config.Tracing) { e.settings.Store(settings) }

// Accepts reports whether there is room. If not, it counts the spans as dropped.
func (e *Exporter) Accepts(spans int) bool {
	if e.full.Load() {
		e.dropped.Add(uint64(spans))
		return false
	}
	return true
}

// Export queues a copy of count encoded spans, and reports whether there was room.
func (e *Exporter) Export(spans []byte, count int) bool {
	e.mu.Lock()
	before := len(e.pending.spans)
	fits := before+len(spans) <= maxPending
	if fits {
		e.pending.spans = append(e.pending.spans, spans...)
		e.pending.count += uint64(count)
	} else {
		e.full.Store(true)
	}
	e.mu.Unlock()

	if !fits {
		e.dropped.Add(uint64(count))
	} else if before < batchSize && before+len(spans) >= batchSize {
		background.Wake(e.wake)
	}
	return fits
}

// Counts returns how many spans the collector took, how many found the queue
// full, and how many were lost in sending.
func (e *Exporter) Counts() (exported, dropped, failed uint64) {
	return e.exported.Load(), e.dropped.Load(), e.failed.Load()
}

// Close sends the spans that wait, unless that takes long.
func (e *Exporter) Close() {
	close(e.closing)
	defer time.AfterFunc(closePatience, e.abort).Stop()
	<-e.done
	e.abort()
}

func (e *Exporter) run(ctx context.Context) {
	defer close(e.done)
	e.collector = newCollector(e.settings.Load())
	defer func() { e.collector.close() }()
	ticker := time.NewTicker(batchEvery)
	defer ticker.Stop()

	var next batch
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-e.wake:
		case <-e.closing:
			last = true
		}
		e.mu.Lock()
		next, e.pending = e.pending, batch{spans: next.spans[:0]}
		e.full.Store(false)
		e.mu.Unlock()
		if next.count > 0 {
			e.deliver(ctx, next)
		}
	}
}

// deliver sends a batch, again if need be, and accounts for each of its spans.
func (e *Exporter) deliver(ctx context.Context, b batch) {
	err := errors.New("the exporter was closed")
	var backoff time.Duration
	for try := 0; try < maxTries && e.pause(backoff); try++ {
		if settings := e.settings.Load(); settings != e.collector.settings {
			e.collector.close()
			e.collector = newCollector(settings)
		}
		err = e.collector.send(ctx, b.spans)
		e.announce(err)
		busy, ok := errors.AsType[*temporaryError](err)
		if !ok {
			break
		}
		e.quietUntil = time.Now().Add(busy.retryAfter)
		backoff = firstBackoff<<try/2 + rand.N(firstBackoff<<try)
	}
	var lost uint64
	if partial, ok := errors.AsType[*partialError](err); ok {
		lost = min(partial.rejected, b.count)
	} else if err != nil {
		lost = b.count
	}
	e.failed.Add(lost)
	e.exported.Add(b.count - lost)
}

// pause waits for d, and for as long as the collector has asked unless another
// takes its place. It reports false if the exporter is closed first.
func (e *Exporter) pause(d time.Duration) bool {
	for until := time.Now().Add(d); ; {
		left := time.Until(until)
		if e.settings.Load().Endpoint == e.collector.settings.Endpoint {
			left = max(left, time.Until(e.quietUntil))
		}
		if left <= 0 {
			return true
		}
		select {
		case <-time.After(min(left, batchEvery)):
		case <-e.closing:
			return false
		}
	}
}

// announce logs the beginning and the end of trouble with the collector.
func (e *Exporter) announce(err error) {
	switch endpoint := e.collector.settings.Endpoint; {
	case err != nil && !e.failing:
		e.log.Warn("cannot export spans; requests are not affected", "endpoint", endpoint, "error", err)
	case err == nil && e.failing:
		e.log.Info("exporting spans again", "endpoint", endpoint)
	}
	e.failing = err != nil
}
