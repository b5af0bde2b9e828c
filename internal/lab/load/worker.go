package load

import (
	"context"
	"errors"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

var errInterrupted = errors.New("the run was interrupted")

// A worker has one request in flight at a time. Over HTTP/1.1 it allocates
// nothing for one.
type worker struct {
	run   *run
	line  *line
	tally *tally
	jobs  chan job // nil in a closed loop
	// forget undoes the arrangement to abort it when the run is interrupted.
	forget func() bool

	session  scenario.Session
	message  message
	exchange transport.Exchange
	outcome  outcome
	socket   *webSocket // nil unless one is open
}

// newWorker returns the i'th worker of a run. Calls must not overlap.
func (r *run) newWorker(i int) *worker {
	// The first lines go to different addresses, so they fill up together.
	index := i / r.streams
	if index < r.minWorkers {
		index = i % r.minWorkers
	}
	for len(r.lines) <= index {
		r.lines = append(r.lines, new(line))
	}
	r.linesUsed = max(r.linesUsed, index+1)
	w := &worker{run: r, line: r.lines[index], tally: r.tallies[i%len(r.tallies)]}
	w.forget = context.AfterFunc(r.ctx, func() { w.exchange.Abort(errInterrupted) })
	return w
}

// retire ends a worker.
func (w *worker) retire() {
	w.closeSocket()
	w.forget()
}

// exchangeOne sees one request through, and leaves what became of it in w.outcome.
func (w *worker) exchangeOne(request *request, j job, deadline mono.Time) {
	r, o := w.run, &w.outcome
	*o = outcome{job: j, action: request.action, uncrowded: r.enter()+r.thinking.Load() <= int64(r.maxWorkers+1)/2}
	w.message.compose(request, &w.session)
	w.message.Deadline = deadline
	if request.call != nil {
		o.err = w.message.encode(request.call)
	}
	switch {
	case o.err != nil:
		o.cause = CauseBadMessage
	case request.Protocol == target.WebSocket:
		w.talk(request)
	case w.attempt(request):
		o.resent = true
		w.attempt(request)
	}
	if o.ended == 0 {
		o.ended = mono.Now()
	}
	r.inFlight.Add(-1)
	switch broke := o.status == 0; {
	case o.cause == CauseBadMessage:
	case broke && r.ctx.Err() != nil:
		o.abandoned = true
	case broke:
		o.cause = causeOf(o.err)
	case o.ended.Sub(o.due) > r.timeout+request.Stream.Duration:
		o.cause, o.err = CauseTimeout, nil
	}
	if o.err != nil {
		o.failed = w
	}
}

// lostConnection reports whether a timeout has left it with no connection.
func (w *worker) lostConnection() bool {
	o := &w.outcome
	return o.err != nil && !o.http2 && (o.cause == CauseTimeout || o.cause == CauseConnectTimeout)
}

// enter counts a request in, and returns how many are in flight.
func (r *run) enter() int64 {
	n := r.inFlight.Add(1)
	for peak := r.peak.Load(); n > peak && !r.peak.CompareAndSwap(peak, n); {
		peak = r.peak.Load()
	}
	return n
}

// attempt sends the message once, and reports whether it may be sent again.
func (w *worker) attempt(request *request) (again bool) {
	o, x := &w.outcome, &w.exchange
	conn, err := w.line.reserve(w.run.ctx, request.host, w.message.Deadline)
	if o.err = err; err != nil {
		return false
	}
	if o.connected = o.started; conn.waited || o.resent {
		o.connected = mono.Now()
	}
	o.reused, o.http2 = conn.reused, conn.HTTP2()
	if request.Stream.Duration > 0 {
		w.limitStream(request.Stream)
	}

	x.Send(conn.Conn, &w.message.Request)
	if err := w.receive(request); err != nil {
		o.err = err
		// A server may close an idle connection just as a request sets out, and
		// clients then try again (RFC 9112, section 9.3.1).
		failure := transport.AsError(o.err)
		again = conn.reused && failure.Fault == transport.Broken && !x.Answered() &&
			(failure.Unprocessed || (!o.http2 && w.message.Idempotent()))
	}
	w.line.release(conn.connection, x.Close() && !w.message.Close)
	return again
}

// receive reads a reply and judges it. The error is for one that did not come whole.
func (w *worker) receive(request *request) error {
	o, x := &w.outcome, &w.exchange
	if err := receiveHead(x); err != nil {
		return err
	}
	o.firstByte = x.Now
	if (request.call != nil || request.isStream()) && request.expect.Has(x.Response.Status) {
		return w.receiveEvents(request)
	}
	var body *keptBody
	if request.readsBody() {
		body = keptBodies.Get().(*keptBody)
		defer keptBodies.Put(body)
	}
	size, err := readBody(x, body)
	if err != nil {
		return err
	}
	o.status, o.bodyBytes = x.Response.Status, size
	if !request.expect.Has(o.status) {
		o.cause = statusCause(o.status)
	} else if request.action != nil || request.Protocol != target.PlainHTTP {
		o.ended = mono.Now() // checking is no part of the latency
		o.cause, o.err = w.check(request, body)
	}
	return nil
}

// check looks into a reply whose status is ok. kept is nil unless the request reads its body.
func (w *worker) check(request *request, kept *keptBody) (cause Cause, err error) {
	fields := w.exchange.Response.Fields
	var body []byte
	if kept != nil {
		if body, err = kept.decode(fields.Get("Content-Encoding")); err != nil {
			return CauseCheck, err
		}
	}
	if request.Protocol != target.PlainHTTP {
		cause, err = judgeCall(request.Protocol, &w.exchange, body)
	}
	if cause != "" {
		return cause, err
	}
	return w.checkStep(request, fields, body)
}

// checkStep holds a reply against what a scenario expects, and takes its cookies and values.
func (w *worker) checkStep(request *request, fields httpmsg.Fields, body []byte) (Cause, error) {
	if request.action == nil {
		return "", nil
	}
	w.session.KeepCookies(request.action, &w.message.Request.Request, fields)
	if err := w.session.Check(request.action, fields, body); err != nil {
		return CauseCheck, err
	}
	return "", nil
}

func receiveHead(x *transport.Exchange) error {
	for {
		if err := x.Receive(); err != nil || !x.Response.Interim() {
			return err
		}
	}
}
