package auth

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/sys/background"
)

const (
	// fetchPatience is the longest that a request waits for keys.
	fetchPatience = 3 * time.Second
	// demandPause follows a fetch that a token asked for. Anyone can make up a key
	// id, so this is all that shields the issuer.
	demandPause = 2 * time.Second
	// After a failure, the pause doubles from firstRetry to lastRetry.
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// A fetcher gets an issuer's keys, one fetch at a time: on a schedule, and when
// a token names a key that is not known.
type fetcher struct {
	downloader
	ring *keyring
	// wake starts a fetch ahead of its time.
	wake                chan struct{}
	successes, failures atomic.Uint64

	mu sync.Mutex
	// pending is closed at the end of the fetch that is under way, or about to
	// begin. Nil means that there is none.
	pending chan struct{}
	// nextDemand is when a token may ask for a fetch again.
	nextDemand time.Time
}

// remoteKeyring returns at once. Requests wait for the first fetch.
func remoteKeyring(remote *config.RemoteKeys, transport http.RoundTripper, done func(), log *slog.Logger) *keyring {
	r := newKeyring(log)
	r.fetcher = &fetcher{
		downloader: downloader{remote, transport},
		ring:       r,
		wake:       make(chan struct{}, 1),
		pending:    make(chan struct{}),
	}
	r.Start(func(ctx context.Context) {
		defer done()
		r.fetcher.run(ctx)
	})
	return r
}

// demand waits for new keys until satisfied reports true, or no more are to be had.
func (f *fetcher) demand(ctx context.Context, satisfied func() bool) {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	// A fetch that was already under way may have been too early for the key.
	for range 2 {
		if pending := f.request(); pending != nil {
			select {
			case <-pending:
			case <-ctx.Done():
			}
		}
		if satisfied() || ctx.Err() != nil {
			return
		}
	}
}

// request returns the fetch to wait for, or nil if it is too soon for another.
func (f *fetcher) request() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := time.Now(); f.pending == nil && !now.Before(f.nextDemand) {
		f.pending, f.nextDemand = make(chan struct{}), now.Add(demandPause)
		background.Wake(f.wake)
	}
	return f.pending
}

func (f *fetcher) run(ctx context.Context) {
	// From then on nobody is left waiting.
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.pending == nil {
			f.pending = make(chan struct{})
		}
		close(f.pending)
	}()
	for retry := firstRetry; ; {
		pause := f.Refresh
		err := f.refresh(ctx)
		if err == nil {
			retry = firstRetry
		} else {
			pause, retry = min(retry, pause), min(2*retry, lastRetry)
		}
		pause -= rand.N(pause / 10) // so that a fleet does not fetch in step
		f.mu.Lock()
		if refused, ok := errors.AsType[*statusError](err); ok && refused.retryAfter > 0 {
			pause = max(pause, refused.retryAfter+rand.N(refused.retryAfter/10+1))
			f.nextDemand = time.Now().Add(max(refused.retryAfter, time.Until(f.nextDemand)))
		}
		close(f.pending)
		f.pending = nil
		f.mu.Unlock()

		select {
		case <-time.After(pause):
		case <-f.wake:
		case <-ctx.Done():
			return
		}
		f.mu.Lock()
		if f.pending == nil {
			f.pending = make(chan struct{})
		}
		select {
		case <-f.wake: // this fetch serves that demand too
		default:
		}
		f.mu.Unlock()
	}
}

// refresh makes one fetch, and logs what has changed.
func (f *fetcher) refresh(ctx context.Context) error {
	ring := f.ring
	keys, skipped, err := f.download(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	wasFailing := ring.failing.Swap(err != nil)
	if err != nil {
		f.failures.Add(1)
		if set := ring.current.Load(); !set.usable(time.Now()) {
			ring.log.Error("keys cannot be fetched, and there are none to fall back on; tokens get 503", "error", err)
		} else if !wasFailing {
			ring.log.Warn("keys cannot be fetched; the last good ones serve meanwhile", "error", err,
				"until", set.obtained.Add(set.maxAge).UTC().Truncate(time.Second))
		}
		return err
	}
	if changed := ring.replace(keys, f.MaxStale); changed || wasFailing || f.successes.Load() == 0 {
		details := []any{"keys", len(keys)}
		if len(skipped) > 0 {
			details = append(details, "skipped", len(skipped), "why", skipped[0])
		}
		ring.log.Info("fetched keys", details...)
	}
	f.successes.Add(1)
	return nil
}
