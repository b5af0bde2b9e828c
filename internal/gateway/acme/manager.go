// Package acme gets and renews the certificates of listeners from an authority (RFC 8555).
//
// Only the config decides which names are ordered. A handshake reads what is in memory, and
// never waits for the authority or the storage. The package opens no listener: the gateway's
// own answer the challenges, which pass through the storage so that every replica can.
package acme

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/redisconn"
)

const (
	// loadPatience bounds how long a start or a reload reads certificates from Redis,
	// unless its timeout is longer.
	loadPatience = 2 * time.Second
	// closePatience bounds how long a shutdown waits for locks to be given back.
	closePatience = 2 * time.Second
)

// A Manager keeps the certificates of one gateway. Calls of Configure and Close
// must not overlap. The rest is safe for concurrent use.
type Manager struct {
	log     *slog.Logger
	current atomic.Pointer[generation]

	issuers []*issuer
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// A generation holds the certificates of one config, by name. A name has one for each
// authority that the listeners ask.
type generation map[string][]*certificate

func (g generation) find(name, directory string) *certificate {
	for _, c := range g[name] {
		if c.directory == directory {
			return c
		}
	}
	return nil
}

// NewManager returns a manager with no names.
func NewManager(log *slog.Logger) *Manager {
	m := &Manager{log: log}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.current.Store(&generation{})
	return m
}

// Configure takes up the names of the listeners, with the certificates that are stored for
// them, and returns the set of each listener that has ACME. Call commit once the listeners
// serve: it starts the orders, and drops other names.
func (m *Manager) Configure(listeners []*config.Listener, redis *redisconn.Conn) (sets map[*config.Listener]*Set, commit func()) {
	sets = map[*config.Listener]*Set{}
	old, next := *m.current.Load(), generation{}
	hasPlain := slices.ContainsFunc(listeners, func(l *config.Listener) bool { return l.TLS == nil })
	var issuers []*issuer
	var added []*certificate
	for _, l := range listeners {
		if l.TLS == nil || l.TLS.ACME == nil {
			continue
		}
		settings := l.TLS.ACME
		known := slices.Concat(issuers, m.issuers)
		if i := slices.IndexFunc(known, func(i *issuer) bool { return i.canReuseFor(settings, redis, hasPlain) }); i >= 0 {
			issuers = append(issuers, known[i])
		} else {
			issuers = append(issuers, newIssuer(settings, redis, hasPlain, m.log))
		}
		sets[l] = &Set{settings, next}
		for _, name := range settings.Names {
			if next.find(name, settings.Directory) != nil {
				continue
			}
			c := old.find(name, settings.Directory)
			if c == nil {
				c = newCertificate(name, settings.Directory, old[name], m.log)
				added = append(added, c)
			}
			c.issuer.Store(issuers[len(issuers)-1])
			next[name] = append(next[name], c)
		}
	}
	m.issuers = issuers
	m.load(added, redis)

	return sets, func() {
		m.current.Store(&next)
		for _, c := range added {
			var ctx context.Context
			ctx, c.drop = context.WithCancel(m.ctx)
			m.workers.Go(func() { c.maintain(ctx) })
		}
		for name, all := range old {
			for _, c := range all {
				if next.find(name, c.directory) == c {
					c.retrySooner()
				} else {
					c.drop()
				}
			}
		}
	}
}

// load reads what is stored, so that the first handshake finds it. What fails or comes
// too late is left to each certificate's own goroutine.
func (m *Manager) load(added []*certificate, redis *redisconn.Conn) {
	patience := loadPatience
	if redis != nil {
		patience = max(patience, redis.Timeout())
	}
	ctx, cancel := context.WithTimeout(m.ctx, patience)
	defer cancel()
	for _, c := range added {
		i := c.issuer.Load()
		if i.local != nil {
			_, _ = c.loadFrom(i.local)
		}
		if i.settings.InRedis && c.held.Load() == nil && ctx.Err() == nil && redis.AwaitFirstAttempt(ctx) == nil {
			_, _ = c.loadFrom(i.storage)
		}
	}
}

// Close abandons the orders that are under way. Certificates go on serving.
func (m *Manager) Close() {
	m.stop()
	done := make(chan struct{})
	go func() {
		m.workers.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(closePatience):
	}
}
