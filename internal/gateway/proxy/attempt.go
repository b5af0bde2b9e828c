package proxy

import (
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// prepareRequest turns the request as received into the one to send.
func (x *exchange) prepareRequest() {
	out, r := &x.out, x.route
	fields := x.requestFields(out.Fields[:0])
	out.Request = x.in.Request
	out.Deadline, out.FirstByte, out.Idle = x.deadline, r.Timeouts.FirstByte, r.Timeouts.Idle
	out.Fields, out.Close, out.HTTP10 = fields, false, false
	out.OnlyHTTP1, out.GRPC = false, false
	for i := range fields {
		switch field := &fields[i]; {
		case httpmsg.EqualFold(field.Name, "Authorization"):
			x.authenticatesConn = x.authenticatesConn || isConnectionAuth(field.Value)
		case httpmsg.EqualFold(field.Name, "Content-Type") && isGRPC(field.Value):
			x.beginCall(field.Value)
		}
	}
	out.Target = x.rewrittenTarget()
	if len(out.Upgrade) > 0 {
		x.prepareUpgrade()
	}

	if out.Framing == httpmsg.NoBody {
		x.frameEmptyBody()
		return
	}
	body, whole := x.client.WholeBody()
	switch x.BytesIn = int64(len(body)); {
	case !whole:
		x.body = &requestBody{from: x.client, site: x.site, route: r, limit: x.maxBody()}
	case out.GRPC && x.target.Config.MayServeGRPC():
		out.Body = body
	default:
		x.frameWholeBody(body)
	}
}

// attempt sends the request to a server and waits for the final head. It reports
// whether the connection had been open before.
func (x *exchange) attempt(server *upstream.Server, pool *transport.Pool) (reused bool, err error) {
	x.server, x.Server = server, server.Name
	x.report = upstream.Attempt{Server: server, Class: x.class, Began: x.Now}
	x.Attempts++
	if limit := x.route.Timeouts.Attempt; limit > 0 {
		x.out.Deadline = mono.Earliest(x.lastDeadline(), x.Now.After(limit))
	}
	x.serverHost = server.Authority
	x.out.Host = x.hostToSend()
	if x.route.requestEdits.perServer != nil {
		x.editForServer()
	}
	if x.route.telemetry != nil {
		x.traceAttempt()
	}

	conn := pool.Take(&x.out)
	if reused = conn != nil; reused {
		x.target.Reused.Add(1)
	} else {
		x.Enter(record.Connect)
		if conn, err = pool.Open(x.abortContext(), &x.out); err != nil {
			return false, err
		}
		x.target.Fresh.Add(1)
	}

	x.Enter(record.Send)
	if x.out.GRPC {
		x.timeCall(conn)
	}
	if x.body != nil {
		x.openBody(conn)
	} else if x.buffered != nil {
		x.openBuffered()
	}
	x.up.Send(conn, &x.out)

	x.EnterAt(record.Wait, x.up.Now)
	for {
		if err := x.up.Receive(); err != nil || !x.up.Response.Interim() {
			return reused, err
		}
		x.sendInterim(x.fromUpstream())
	}
}

// lastDeadline is when no further attempt can help, or zero.
func (x *exchange) lastDeadline() mono.Time {
	if x.call != nil {
		return mono.Earliest(x.deadline, x.call.deadline)
	}
	return x.deadline
}

// attemptError takes the end of an attempt's own time for a timeout, after which another may follow.
func (x *exchange) attemptError(err error) *transport.Error {
	failure := transport.AsError(err)
	if failure.Fault != transport.PastDeadline || x.out.Deadline == x.lastDeadline() {
		return failure
	}
	switch {
	case x.Stage == record.Connect:
		return &transport.Error{Fault: transport.ConnectTimeout, Unprocessed: true}
	case x.body != nil && x.body.arrivedAt() == 0:
		return failure // the server was waiting for the client
	}
	return &transport.Error{Fault: transport.Timeout}
}

// openBody readies a streaming body for an attempt on conn.
func (x *exchange) openBody(conn *transport.Conn) {
	if x.target.Config.FastCGI != nil {
		x.sendContinue() // a script cannot
	}
	if x.watchUpload(); !conn.HTTP2() {
		x.sizeBody()
	}
	if x.out.Stream = nil; x.out.Framing != httpmsg.NoBody && x.out.Body == nil {
		// Over HTTP/1.1, a body that has begun to flow may have been acted on.
		keep := int64(0)
		if !x.out.GRPC && conn.MayAskForHTTP1() {
			keep = maxFirstReplay
		} else if x.repeatable() || conn.HTTP2() {
			keep = maxReplay
		}
		x.out.Stream = x.body.open(keep)
	}
}

// noteHead judges the attempt by its status. That stands unless the body fails.
func (x *exchange) noteHead() {
	x.server.Answered()
	x.report.Answered, x.report.End = true, x.target.JudgeStatus(x.up.Response.Status)
	x.report.Status, x.report.Waited = x.up.Response.Status, x.Now.Sub(x.report.Began)
	if x.call != nil || x.up.Response.Framing == httpmsg.NoBody {
		x.noteCallHead()
	}
	if x.connAuth != nil {
		x.noteConnAuthReply()
	}
	if x.up.Response.Status == 101 {
		x.reportAttempt() // a tunnel may last for hours, and end in any way
	}
}

// noteFailure judges an attempt that a cause has cut short.
func (x *exchange) noteFailure(cause record.Cause) {
	report := &x.report
	report.Unreachable = x.Stage == record.Connect && x.serverFailed(cause)
	// While an upload is still arriving, the server is waiting for the client.
	uploading := x.Stage != record.Connect && x.body != nil && x.body.arrivedAt() == 0
	switch {
	case report.End.Failed(): // by its status
	case (cause == record.ClientGone || cause == record.ClientDeadline) && !uploading:
		report.End = control.EndAbandoned
	case !x.serverFailed(cause):
		report.End = control.EndUnjudged
	case cause == record.UpstreamTimeout || cause == record.Deadline:
		report.End = control.EndTimedOut
	default:
		report.End = control.EndFailed
	}
}

// reportAttempt tells the upstream how the attempt went, once.
func (x *exchange) reportAttempt() {
	if x.report.Server == nil {
		return
	}
	now := x.Now
	if x.Stage == record.Stream {
		now = mono.Now() // the last reading is from the start of the body
	}
	x.target.Report(now, x.report)
	x.report.Server = nil
}

// endAttempt gives up the server and the connection, if there is an attempt.
func (x *exchange) endAttempt() {
	if x.server == nil {
		return
	}
	defer x.leaveServer() // also if reporting panics
	if x.Cause != record.OK {
		x.noteFailure(x.Cause)
	}
	x.reportAttempt()
}

func (x *exchange) leaveServer() {
	x.up.Close()
	x.server.Done()
	x.server = nil
}
