package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"example.com/plateau/internal/sys/mono"
)

const (
	drainPoll = 10 * time.Millisecond

	// cleanupWait lets cancelled handlers run their deferred calls before the
	// process exits.
	cleanupWait = time.Second
)

// Shutdown drains the server, and returns when nothing is left running:
//
//  1. Readiness fails, and replies say "Connection: close" or GOAWAY. New
//     connections are still served for [Config.DrainDelay].
//  2. Listeners and unused connections close, and [Draining] fires. Requests
//     that have begun to arrive, and hijacked connections, may finish.
//  3. When ctx is done or [Config.DrainTimeout] has passed, what is left is cut
//     as by [Server.Close]. Shutdown waits a second at most for those handlers,
//     and returns an error that counts them.
//
// Later calls wait for the first, and return its result. Their ctx can bring
// the cut forward.
func (s *Server) Shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.cut(context.Cause(ctx)) })()
	s.shutdownOnce.Do(func() { s.shutdownErr = s.drain() })
	return s.shutdownErr
}

// Close stops the server at once. It cancels every request's context, with a
// cause that is http.ErrServerClosed, and closes every listener and connection,
// hijacked ones included. A reply that it interrupts never looks complete.
func (s *Server) Close() error {
	s.cut(errors.New("Close was called"))
	return nil
}

// Draining returns a channel that is closed when the Server of the request
// that ctx belongs to stops accepting connections. A stream or WebSocket that
// would otherwise never end should then say goodbye. For any other ctx the
// channel is nil, and so never ready.
func Draining(ctx context.Context) <-chan struct{} {
	if c, ok := ctx.Value(connKey{}).(*conn); ok {
		return c.server.draining.Done()
	}
	return nil
}

func (s *Server) drain() error {
	s.unready.Store(true)
	mono.Sleep(s.work, s.config.DrainDelay)

	s.conns.seal()
	s.startDrain()
	if d := s.config.DrainTimeout; d > 0 {
		timeout := fmt.Errorf("DrainTimeout of %v: %w", d, context.DeadlineExceeded)
		defer time.AfterFunc(d, func() { s.cut(timeout) }).Stop()
	}

	// net/http's Shutdown is the only way to send GOAWAY, but it drops any
	// HTTP/1.1 request that it reads afterwards. So those go first.
	poll(s.work, s.closeUnused)
	sendGoAway(s.http)
	if poll(s.work, s.finished) {
		return nil
	}

	cleanup, cancel := context.WithTimeout(context.Background(), cleanupWait)
	defer cancel()
	poll(cleanup, s.finished)
	if cut, ok := errors.AsType[*cutError](context.Cause(s.work)); ok && cut.conns+cut.requests > 0 {
		return cut
	}
	return nil
}

// sendsAway reports whether the reply to r should end its connection.
func (s *Server) sendsAway(c *conn, r *http.Request) bool {
	switch {
	case !s.unready.Load():
		return false
	case r.ProtoMajor == 2:
		// GOAWAY refuses the streams that cross it. A client that has come back
		// is retrying those, and may not retry twice.
		return !c.late || s.draining.Err() != nil
	}
	return r.Header.Get("Upgrade") == "" // an upgrade needs the field for itself
}

// closeUnused closes the connections that wait for a request which is not
// coming, and reports whether none is left waiting.
func (s *Server) closeUnused() bool {
	done, now := true, mono.Now()
	for _, c := range s.conns.all() {
		switch {
		case !c.awaitsHTTP1Request():
		case c.unusedFor(now) > 0:
			c.drop()
		default:
			done = false
		}
	}
	return done
}

// sendGoAway starts net/http's Shutdown without waiting for it.
func sendGoAway(s *http.Server) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.Shutdown(ctx) // reports only that ctx is done, or a listener closed twice
}

func (s *Server) finished() bool {
	return s.conns.len() == 0 && s.inFlight.Load() == 0
}

func (s *Server) cut(reason error) {
	s.unready.Store(true)
	s.conns.seal()
	open := s.conns.all()
	cut := &cutError{reason: reason, requests: int(s.inFlight.Load())}
	for _, c := range open {
		if state := c.currentState(); state == http.StateActive || state == http.StateHijacked {
			cut.conns++
			c.fail(CutAtShutdown, reason)
		}
	}
	s.cancelWork(cut)
	s.startDrain()
	for _, c := range open {
		c.drop()
	}
}

// A cutError is the result of a shutdown that used force, and the cause in the
// contexts that it cancelled.
type cutError struct {
	reason          error
	conns, requests int
}

func (e *cutError) Error() string {
	return fmt.Sprintf("server: shutdown cut work short (connections: %d, requests: %d): %v", e.conns, e.requests, e.reason)
}

func (e *cutError) Unwrap() []error { return []error{e.reason, http.ErrServerClosed} }

// poll reports whether done became true before ctx ended.
func poll(ctx context.Context, done func() bool) bool {
	for !done() {
		if !mono.Sleep(ctx, drainPoll) {
			return false
		}
	}
	return ctx.Err() == nil
}
