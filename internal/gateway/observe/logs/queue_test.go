package logs

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// A slowWriter takes nothing until it is opened.
type slowWriter struct {
	strings.Builder
	open chan struct{}
}

func (w *slowWriter) Write(p []byte) (int, error) {
	<-w.open
	return w.Builder.Write(p)
}

func TestAStuckDestinationHoldsUpNeitherLoggingNorClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &slowWriter{open: make(chan struct{})}
		queue, log := NewQueue(slog.New(slog.NewTextHandler(w, nil)))
		log.With("upstream", "orders").WithGroup("g").Info("first", "k", "v")
		synctest.Wait()
		for range 3 * backlog {
			log.Info("more")
		}
		began := time.Now()
		if queue.Close(); time.Since(began) != closeTimeout {
			t.Errorf("closing took %v", time.Since(began))
		}

		close(w.open)
		queue.Close()
		if text := w.String(); !strings.Contains(text, "msg=first upstream=orders g.k=v\n") || strings.Count(text, "more") != backlog {
			t.Errorf("want the first line and %d more, got %d:\n%.200s", backlog, strings.Count(text, "more"), text)
		}
	})
}

func TestAThrottleCountsWhatItSkipsForEachTopic(t *testing.T) {
	var throttle Throttle
	for i, step := range []struct {
		where   string
		at      time.Duration
		ok      bool
		skipped int
	}{
		{"a", 0, true, 0}, {"a", 1, false, 0}, {"b", 1, true, 0}, {"a", quietPeriod - 1, false, 0},
		{"a", quietPeriod, true, 2}, {"a", 2 * quietPeriod, true, 0},
	} {
		if skipped, ok := throttle.Allow(Topic{Where: step.where}, mono.Time(step.at)); ok != step.ok || skipped != step.skipped {
			t.Errorf("step %d: got %d, %v; want %+v", i, skipped, ok, step)
		}
	}
}
