// Package delay holds the real delays that a test on real sockets may need: a
// slow peer, paced traffic, and a timeout that has to pass. A delay is only
// ever a test's input. To learn that something has happened, wait on an event or
// use package wait. Without sockets, use testing/synctest.
package delay

import (
	"context"
	"iter"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// By makes a server or client of the test's own slower by d.
func By(d time.Duration) { time.Sleep(d) }

// Outlast does nothing for d, so that a timeout of the code under test has passed.
func Outlast(d time.Duration) { time.Sleep(d) }

// Every paces traffic: it runs a loop's body after each gap, until ctx ends.
func Every(ctx context.Context, gap time.Duration) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; mono.Sleep(ctx, gap); i++ {
			if !yield(i) {
				return
			}
		}
	}
}

// Repeat is Every for n rounds, which take at least n times gap.
func Repeat(n int, gap time.Duration) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if time.Sleep(gap); !yield(i) {
				return
			}
		}
	}
}
