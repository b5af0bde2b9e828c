package proxy

import (
	"bytes"
	"net/http"
	"strconv"
	"time"

	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// A gRPC call's response says 200 however it ends. Its real status comes in the head or the
// trailers, and is judged as the HTTP status that means the same.

// A grpcCall is what an exchange knows of a gRPC or gRPC-Web call.
type grpcCall struct {
	// deadline is when the client's grpc-timeout runs out, or zero. Client and server
	// time it too, and may give up from nearDeadline on.
	deadline, nearDeadline mono.Time
	// expired says that the server's status only reports that deadline.
	expired bool
	// passTimer is not nil while the breaker waits for the status.
	passTimer *time.Timer
}

// breakerWait is how long a stream runs before the breaker counts it as a success.
const breakerWait = time.Second

func isGRPC(contentType []byte) bool {
	return len(contentType) >= len(grpcContentType) && httpmsg.EqualFold(contentType[:len(grpcContentType)], grpcContentType)
}

// beginCall is for a request whose Content-Type is one of gRPC's.
func (x *exchange) beginCall(contentType []byte) {
	call, web := new(grpcCall), bytes.HasPrefix(contentType[len(grpcContentType):], []byte("-"))
	if timeout, ok := parseGRPCTimeout(x.in.Fields.Get("Grpc-Timeout")); ok {
		call.deadline = x.Start.After(max(timeout, 1))
		call.nearDeadline = call.deadline - mono.Time(min(timeout/10+5*time.Millisecond, time.Second))
	}
	x.call, x.out.GRPC, x.out.Deadline = call, !web, mono.Earliest(x.deadline, call.deadline)
}

// timeCall lets a call stay quiet. It takes streams on both sides, so that a Content-Type
// alone does not lift the limits on an HTTP/1.1 server, which may spend a thread on it.
func (x *exchange) timeCall(conn *transport.Conn) {
	if t := x.route.Timeouts; conn.HTTP2() && x.in.Multiplexed() {
		x.out.FirstByte, x.out.Idle = t.CallFirstByte, t.CallIdle
	} else {
		x.out.FirstByte, x.out.Idle = t.FirstByte, t.Idle
	}
}

var grpcUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// parseGRPCTimeout takes a timeout of over a year for none.
func parseGRPCTimeout(value []byte) (timeout time.Duration, ok bool) {
	if len(value) < 2 {
		return 0, false
	}
	n, err := strconv.ParseUint(string(value[:len(value)-1]), 10, 32)
	unit := grpcUnits[value[len(value)-1]]
	if err != nil || unit == 0 || time.Duration(n) > 365*24*time.Hour/unit {
		return 0, false
	}
	return time.Duration(n) * unit, true
}

// outOfTime reports whether the client's deadline explains a failure. gaveUp says that
// a peer cancelled the call, which it may do a little early.
func (c *grpcCall) outOfTime(gaveUp bool) bool {
	if c == nil || c.deadline == 0 {
		return false
	}
	now := mono.Now()
	return now >= c.deadline || (gaveUp && now >= c.nearDeadline)
}

// isCall reports whether the request is a call, or the fields of its response show it to be one.
func (x *exchange) isCall(fields httpmsg.Fields) bool {
	if x.call == nil && fields.Get("Grpc-Status") != nil {
		x.call = &grpcCall{}
	}
	return x.call != nil
}

// noteCallHead keeps the breaker's pass until the status is known.
func (x *exchange) noteCallHead() {
	head := &x.up.Response
	if head.Status != http.StatusOK || !x.isCall(head.Fields) {
		return
	}
	if x.hasPass {
		target, pass := x.target, x.pass
		x.hasPass, x.call.passTimer = false, time.AfterFunc(breakerWait, func() {
			target.TellBreaker(mono.Now(), pass, upstream.Result{Status: http.StatusOK})
		})
	}
	if value := head.Fields.Get("Grpc-Status"); value != nil {
		x.noteCallStatus(value)
	}
}

// noteCallTrailers follows the end of the response's body.
func (x *exchange) noteCallTrailers(trailers httpmsg.Fields) {
	if x.up.Response.Status != http.StatusOK || !x.isCall(trailers) {
		return
	}
	if value := trailers.Get("Grpc-Status"); value != nil || (x.GRPCStatus == 0 && x.speaksGRPC()) {
		x.noteCallStatus(value)
	}
}

func (x *exchange) noteCallStatus(value []byte) {
	status := record.ParseGRPCStatus(value)
	gaveUp := status == record.GRPCDeadlineExceeded || status == record.GRPCCancelled
	x.GRPCStatus, x.call.expired = status, (gaveUp || status.HTTP() >= 500) && x.call.outOfTime(gaveUp)
	x.report.Status = x.replyStatus()
	x.report.End = x.target.JudgeStatus(x.report.Status)
	if x.call.expired {
		x.report.End = control.EndAbandoned
		x.release(record.ClientDeadline)
	}
}

// replyStatus is the status by which the server's response is judged, as far as it has come.
func (x *exchange) replyStatus() int {
	switch {
	case x.GRPCStatus == 0 || x.call == nil:
		return x.up.Response.Status
	case x.call.expired:
		return http.StatusRequestTimeout
	}
	return x.GRPCStatus.HTTP()
}

// endCall puts the call's outcome in the record, and tells the breaker.
func (x *exchange) endCall() {
	if x.Cause == record.OK && x.GRPCStatus != 0 {
		x.Status = x.replyStatus()
	}
	if x.call.passTimer == nil {
		return
	}
	result := upstream.Result{Failed: x.serverFailed(x.Cause)}
	if x.Cause == record.OK && !x.call.expired {
		result.Status = x.Status
	}
	// A stream that has counted as a success already can still count as a failure.
	if x.call.passTimer.Stop() || result.Failed || result.Status > http.StatusOK {
		x.target.TellBreaker(x.Now, x.pass, result)
	}
}
