package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// A BudgetError is the context.Cause of a context whose budget ran out. It
// matches context.DeadlineExceeded.
type BudgetError struct {
	Name    string        // "request" for the Budget middleware
	Allowed time.Duration // what the budget was at its start
}

func (e *BudgetError) Error() string {
	return fmt.Sprintf("the %s budget of %v ran out", e.Name, e.Allowed)
}

// Unwrap returns context.DeadlineExceeded.
func (e *BudgetError) Unwrap() error { return context.DeadlineExceeded }

// WithBudget returns a context for one step of the work, which ends after d or
// with ctx. Its context.Cause names whichever budget ran out first.
func WithBudget(ctx context.Context, name string, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, &BudgetError{Name: name, Allowed: d})
}

// WithRest returns a context for a step that may use all the time that ctx has
// left, less a reserve for what follows it. If ctx has no deadline, neither has
// the result.
func WithRest(ctx context.Context, name string, reserve time.Duration) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok || reserve <= 0 {
		return context.WithCancel(ctx)
	}
	deadline = deadline.Add(-reserve)
	allowed := max(time.Until(deadline), 0).Round(time.Millisecond)
	return context.WithDeadlineCause(ctx, deadline, &BudgetError{Name: name, Allowed: allowed})
}

// Budget returns middleware that ends each request's context after d. If the
// handler then returns without having replied, the client gets 504. A late 200
// with no body counts as no reply: Gin writes one for a handler that gave up.
//
// Unlike http.TimeoutHandler it buffers nothing, keeps Flush, Hijack and
// sendfile, and never leaves a handler running behind a finished reply. The
// handler has to heed its context. Budget works under any http.Server.
func Budget(d time.Duration) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := WithBudget(r.Context(), "request", d)
			defer cancel()
			r = r.WithContext(ctx)
			defer removeUploads(r)

			reply := &replyWatcher{wrapper: wrapper{w}, ctx: ctx}
			next.ServeHTTP(reply, r)
			if !reply.started && reply.late() {
				w.Header().Del("Content-Encoding") // meant for the reply that never came
				http.Error(w, context.Cause(ctx).Error(), http.StatusGatewayTimeout)
			}
		})
	}
}

// A replyWatcher is a ResponseWriter that knows whether it has been used.
type replyWatcher struct {
	wrapper
	ctx     context.Context
	started bool
	// heldOK means that a late 200 is held back, to see whether a body follows.
	heldOK bool
}

func (w *replyWatcher) late() bool { return errors.Is(w.ctx.Err(), context.DeadlineExceeded) }

// releaseOK sends the status that was held back, if any.
func (w *replyWatcher) releaseOK() {
	if w.heldOK {
		w.heldOK, w.started = false, true
		w.ResponseWriter.WriteHeader(http.StatusOK)
	}
}

func (w *replyWatcher) WriteHeader(status int) {
	if status == http.StatusOK && !w.started && w.late() {
		w.heldOK = true
		return
	}
	w.releaseOK()
	w.started = w.started || status >= http.StatusOK || status == http.StatusSwitchingProtocols
	w.ResponseWriter.WriteHeader(status)
}

func (w *replyWatcher) Write(p []byte) (int, error) {
	w.releaseOK()
	w.started = true
	return w.ResponseWriter.Write(p)
}

func (w *replyWatcher) ReadFrom(src io.Reader) (int64, error) {
	w.releaseOK()
	n, err := io.Copy(w.ResponseWriter, src)
	w.started = w.started || n > 0
	return n, err
}

func (w *replyWatcher) Flush() { _ = w.FlushError() }

func (w *replyWatcher) FlushError() error {
	w.releaseOK()
	w.started = true
	return w.controller().Flush()
}

func (w *replyWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.releaseOK()
	nc, buffered, err := w.controller().Hijack()
	w.started = w.started || err == nil
	return nc, buffered, err
}
