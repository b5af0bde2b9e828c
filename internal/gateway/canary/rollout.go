package canary

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/redisconn"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/sys/mono"
)

const (
	lookEvery = 100 * time.Millisecond
	// shareEvery is how soon a gateway hears of another's decision.
	shareEvery = 250 * time.Millisecond
)

// A Rollout is one release on one route. It is safe for concurrent use.
type Rollout struct {
	route, release string
	log            *slog.Logger
	salt           uint64

	split                      atomic.Pointer[split]
	stableCounts, canaryCounts sideCounts

	// deciding is held from reading the stores to writing them. Requests never wait for it.
	deciding sync.Mutex
	// store has the last word. backup, if not nil, is the file beside Redis.
	store, backup store
	backupFailing bool

	mu       sync.Mutex
	progress progress
	stable   string // the name of the route's own upstream
	// announced is the standing that was last logged.
	announced struct {
		state State
		share float64
	}

	running background.Task
}

type sideCounts struct {
	requests, errors atomic.Uint64
	// ended counts the waits for a reply that are over, and unanswered those of
	// them that a client gave up after a long time.
	ended, unanswered atomic.Uint64
}

func newRollout(route *config.Route, log *slog.Logger) *Rollout {
	r := &Rollout{
		route:    route.Name,
		release:  route.Canary.Release,
		log:      log.With("route", route.Name, "release", route.Canary.Release),
		salt:     hash(0, []byte(route.Canary.Release)),
		progress: newProgress(route.Name, route.Canary, time.Now()),
	}
	r.split.Store(&split{})
	return r
}

// configure takes up new settings of the same release. The first time, it asks
// the stores where the rollout stands, and starts it.
func (r *Rollout) configure(route *config.Route, redis *redisconn.Conn) {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	settings, first := route.Canary, r.store == nil
	r.store, r.backup = newFileStore(settings.StateDir, route.Name, settings.Release), nil
	if redis != nil {
		r.store, r.backup = newRedisStore(redis, route.Name, settings.Release), r.store
	}
	if first {
		r.exchange()
		r.running.Start(
			func(ctx context.Context) { mono.Every(ctx, lookEvery, r.look) },
			func(ctx context.Context) { mono.Every(ctx, shareEvery, r.share) })
	}
	r.change(func(p *progress, now time.Time) {
		r.stable = route.Upstream.Name
		p.reconfigure(settings, now)
	})
}

// change is the one way to alter the progress. It shows the result to requests,
// and to the log.
func (r *Rollout) change(alter func(*progress, time.Time)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, now := &r.progress, time.Now()
	alter(p, now)

	next := split{share: p.share(), judge: p.recheck.judge}
	if p.underWay() {
		next.judge = p.judge
	}
	if next != *r.split.Load() {
		r.split.Store(&next)
	}

	state, reason := p.stateAndReason(now)
	if state == r.announced.state && next.share == r.announced.share {
		return
	}
	r.announced.state, r.announced.share = state, next.share
	if state == RolledBack {
		r.log.Warn("canary rolled back", "reason", reason)
	} else {
		r.log.Info("canary "+string(state), "share", Percent(next.share), "reason", reason)
	}
}

// look acts on the judge's verdict at once, and stores it afterwards.
func (r *Rollout) look() {
	var due bool
	r.change(func(p *progress, now time.Time) {
		var next decision
		if next, due = p.look(now); !due {
			counts := &r.canaryCounts
			next, due = p.watchPromotion(counts.ended.Load(), counts.errors.Load()+counts.unanswered.Load(), now)
		}
		if due {
			p.adopt(next, now)
		}
	})
	if due {
		r.share()
	}
}

func (r *Rollout) share() {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	r.exchange()
}

// exchange tells the stores of our decision, and adopts theirs if it is higher.
func (r *Rollout) exchange() {
	d := r.decision()
	if r.backup != nil {
		d = r.reconcileBackup(d)
	}
	stored, err := reconcile(r.store, d)
	r.change(func(p *progress, now time.Time) {
		if err != nil && p.storeErr == nil {
			r.log.Error("cannot store the canary's decisions", "error", err)
		}
		p.storeErr, p.confirmed = err, p.confirmed || err == nil
		if p.decision.outranks(stored) {
			p.adopt(p.decision, now) // it was taken in the meantime
		} else {
			p.adopt(stored, now)
		}
	})
	if r.backup != nil && stored.outranks(d) {
		r.reconcileBackup(stored)
	}
}

// reconcileBackup keeps a decision from being lost with Redis's data. A gateway
// may well have no disk, so it goes on without.
func (r *Rollout) reconcileBackup(d decision) decision {
	d, err := reconcile(r.backup, d)
	if err != nil && !r.backupFailing {
		r.log.Info("the canary's decisions are kept only in Redis", "reason", err)
	}
	r.backupFailing = err != nil
	return d
}

func (r *Rollout) decision() decision {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress.decision
}

// act carries out an action, on the latest decision that can be had.
func (r *Rollout) act(action Action) (err error) {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	r.exchange()
	r.change(func(p *progress, now time.Time) {
		var next decision
		if next, err = p.act(action, now); err == nil {
			p.adopt(next, now)
		}
	})
	if err == nil {
		r.exchange()
	}
	return err
}

func (r *Rollout) status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.progress.status(time.Now())
	s.Stable.Upstream, s.Canary.Upstream = r.stable, r.progress.settings.Upstream.Name
	return s
}

// stop ends the background work, after a last try at storing the decision.
func (r *Rollout) stop() {
	r.running.Stop()
	r.share()
}

// forget is for a stopped rollout that has left the config. Unless it was rolled
// back it leaves the stores too, or the next release at the same servers would
// find itself promoted. Gateways that still have it put it back.
func (r *Rollout) forget() {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	d := r.decision()
	if d.State == RolledBack {
		return
	}
	for _, s := range []store{r.store, r.backup} {
		if s == nil || (s == r.backup && r.backupFailing) {
			continue
		}
		if _, err := s.swap(d.encode(), ""); err != nil {
			r.log.Warn("cannot remove the decision of a canary that has left the config", "from", s.String(), "error", err)
		}
	}
}
