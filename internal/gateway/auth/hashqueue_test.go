package auth

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/internal/rate"
)

func TestAFloodOfGuessesGetsItsShareAndHoldsUpNobodyElse(t *testing.T) {
	const processors, cost, lasts = 2, 100 * time.Millisecond, time.Minute
	for _, guessers := range []int{1, 50, maxHashWaiters + 50} {
		synctest.Test(t, func(t *testing.T) {
			q := newHashQueue(processors)
			ctx, cancel := context.WithTimeout(t.Context(), lasts)
			defer cancel()
			var guesses atomic.Int64
			var flood sync.WaitGroup
			for range guessers {
				flood.Go(func() {
					for ctx.Err() == nil {
						if _, ran := q.run(ctx, guesser{1, 2}, func() bool { time.Sleep(cost); return false }); ran {
							guesses.Add(1)
						} else {
							time.Sleep(time.Second)
						}
					}
				})
			}
			// The same name from another address, and another name from the same.
			for _, who := range []guesser{{3, 2}, {1, rate.Key(4)}} {
				time.Sleep(lasts / 3)
				start := time.Now()
				right, _ := q.run(t.Context(), who, func() bool { return true })
				if waited := time.Since(start); !right || waited > cost+cost*wrongShare/processors {
					t.Errorf("beside %d guessers, %v waited %v and got %v", guessers, who, waited, right)
				}
			}
			flood.Wait()
			if spent := time.Duration(guesses.Load()-2) * cost; spent > (lasts+hashBurst)*processors/wrongShare {
				t.Errorf("%d guessers got %v of %v", guessers, spent, lasts)
			}
			time.Sleep(time.Second)
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.free != 1 || len(q.waiting) > 0 {
				t.Errorf("afterwards %d places are free, and %d wait", q.free, len(q.waiting))
			}
		})
	}
}
