// Package redisconn keeps a gateway connected to Redis. It connects in the
// background, fails calls at once while Redis is down, and says in the log when
// Redis goes and when it returns.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/sys/mono"
)

const (
	// checkEvery is the pause between pings, and between attempts to connect.
	checkEvery = 250 * time.Millisecond
	// leastPatience is what a ping or a handshake is given. One late reply fails
	// its own request, and must not cost everyone the connection and its cache.
	leastPatience = time.Second
	// seekEvery is the pause between attempts to get from a replica to a primary.
	seekEvery = time.Second
)

// ErrDown is in the error of every call that was not sent, for want of a connection.
var ErrDown = errors.New("redis is down")

// A Conn is a connection to Redis that mends itself. It is safe for concurrent use.
type Conn struct {
	settings *config.Redis
	log      *slog.Logger
	state    atomic.Pointer[state]
	// pingNow asks for a ping ahead of its time.
	pingNow chan struct{}

	ctx     context.Context // done once closed
	cancel  context.CancelFunc
	stopped chan struct{}
}

// A state has a client, or an error, or neither before the first attempt has ended.
type state struct {
	client rueidis.Client
	role   role
	err    error
	over   chan struct{} // closed when the next state is in place
}

// Open starts connecting, and returns without waiting.
func Open(settings *config.Redis, log *slog.Logger) *Conn {
	c := &Conn{
		settings: settings,
		log:      log.With("redis", settings.String()),
		pingNow:  make(chan struct{}, 1),
		stopped:  make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.state.Store(&state{over: make(chan struct{})})
	go c.keepConnected()
	return c
}

// Close ends the connection. Calls fail from then on.
func (c *Conn) Close() {
	c.cancel()
	<-c.stopped
}

// Up reports whether a primary answered the last ping. A cluster is up while any node does.
func (c *Conn) Up() bool {
	s := c.state.Load()
	return s.client != nil && s.role == primary
}

// Err returns why Redis cannot be asked. It is nil while Redis is up, on a replica
// that follows its primary, and during the first attempt to connect, which a call waits for.
func (c *Conn) Err() error { return c.state.Load().err }

// Await returns the client as soon as Redis is up, for subscriptions and other
// long work. The client is closed when Redis goes down, which ends that work:
// call Await again. The error is that of ctx, or says that c is closed.
func (c *Conn) Await(ctx context.Context) (rueidis.Client, error) {
	for {
		s := c.state.Load()
		if s.client != nil {
			return s.client, nil
		}
		select {
		case <-s.over:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.ctx.Done():
			return nil, errClosed
		}
	}
}

// Timeout returns how long a Call may take.
func (c *Conn) Timeout() time.Duration { return c.settings.Timeout }

// AwaitFirstAttempt returns Err once the first attempt to connect has ended, or else the error of ctx.
func (c *Conn) AwaitFirstAttempt(ctx context.Context) error {
	if s := c.state.Load(); s.client == nil && s.err == nil {
		select {
		case <-s.over:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.Err()
}

var errClosed = fmt.Errorf("%w: the connection was closed", ErrDown)

// Call runs ask, and returns within the configured timeout. ask may still be
// running then, so it must hand over results only by returning them. No error
// holds a password.
func Call[T any](c *Conn, ask func(context.Context, rueidis.Client) (T, error)) (T, error) {
	var none T
	s := c.state.Load()
	if s.err != nil {
		return none, s.err
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.settings.Timeout)
	defer cancel()
	if s.client == nil {
		select {
		case <-s.over:
		case <-ctx.Done():
			return none, fmt.Errorf("%w: still connecting", ErrDown)
		}
		if s = c.state.Load(); s.err != nil {
			return none, s.err
		}
	}

	// rueidis ignores the context while it waits for another caller's handshake
	// or for room in its queue, so the deadline is kept from outside.
	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		value, err := ask(ctx, s.client)
		answered <- answer{value, err}
	}()
	var a answer
	select {
	case a = <-answered:
	case <-ctx.Done():
		a.err = ctx.Err()
	}
	if a.err == nil || rueidis.IsRedisNil(a.err) {
		return a.value, a.err
	}
	if _, replied := rueidis.IsRedisErr(a.err); !replied {
		background.Wake(c.pingNow)
	}
	if errors.Is(a.err, context.DeadlineExceeded) {
		return none, fmt.Errorf("redis did not answer within %v: %w", c.settings.Timeout, a.err)
	}
	return none, withoutPasswords(a.err, c.settings)
}

func (c *Conn) keepConnected() {
	defer close(c.stopped)
	defer c.enter(&state{err: errClosed})
	var downSince time.Time
	for {
		client, found, err := dial(c.ctx, c.settings)
		if err == nil && found == staleReplica {
			err = errStaleReplica
		}
		if err == nil {
			if downSince.IsZero() {
				c.log.Info("connected to Redis", "mode", string(client.Mode()))
			} else {
				c.log.Info("Redis is back", "down_for", time.Since(downSince).Round(time.Millisecond))
			}
			downSince = time.Time{}
			c.use(client, found)
			err = withoutPasswords(c.watch(), c.settings)
			client = c.state.Load().client
		}
		if c.ctx.Err() == nil && downSince.IsZero() {
			downSince = time.Now()
			c.log.Error("Redis is down; reconnecting in the background", "error", err)
		}
		c.enter(&state{err: fmt.Errorf("%w: %w", ErrDown, err)})
		// A new client starts again from the configured addresses, which also
		// finds a new master or a cluster that has moved.
		if client != nil {
			client.Close()
		}
		if !mono.Sleep(c.ctx, checkEvery) {
			return
		}
	}
}

func (c *Conn) enter(next *state) (last *state) {
	next.over = make(chan struct{})
	last = c.state.Swap(next)
	close(last.over)
	return last
}

// use puts a client in force, and closes any other.
func (c *Conn) use(client rueidis.Client, found role) {
	last := c.enter(&state{client: client, role: found})
	if found == replica {
		c.log.Warn("Redis is a replica, so it is only read; looking for a primary at the same address")
	} else if last.role == replica {
		c.log.Info("connected to Redis's primary")
	}
	if last.client != nil && last.client != client {
		last.client.Close()
	}
}

// watch returns when Redis can no longer be asked, or c is closed.
func (c *Conn) watch() error {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	var sought time.Time
	for {
		select {
		case <-ticker.C:
		case <-c.pingNow:
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
		s := c.state.Load()
		found, err := probe(c.ctx, s.client, c.settings)
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			found, err = probe(c.ctx, s.client, c.settings) // on a new connection: a closed one is no outage
		}
		if err != nil {
			return err
		}
		if found != primary && time.Since(sought) >= seekEvery {
			if sought = time.Now(); c.seekPrimary() {
				continue
			}
		}
		if found == staleReplica {
			return errStaleReplica
		} else if found != s.role {
			c.use(s.client, found)
		}
	}
}

// seekPrimary connects anew, and reports whether that led to a primary. A failover
// moves a name or a balancer's address, but not the connections that are open.
func (c *Conn) seekPrimary() bool {
	client, found, err := dial(c.ctx, c.settings)
	if err != nil {
		return false
	}
	if found != primary {
		client.Close()
		return false
	}
	if c.Up() {
		c.log.Info("Redis has a new primary")
	}
	c.use(client, found)
	return true
}
