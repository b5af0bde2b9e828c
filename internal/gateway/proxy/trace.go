package proxy

import (
	"slices"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/observe/slo"
	"example.com/plateau/internal/gateway/observe/tracing"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// routeTelemetry is a route's tracing settings and its objective.
type routeTelemetry struct {
	exporter *tracing.Exporter // nil means that the route is not traced
	sample   float64
	// propagate is false where the route's own header edits set or remove traceparent.
	propagate          bool
	trustedParentsOnly bool
	watch              *slo.Watch // nil means no objective
}

// newRouteTelemetry returns nil if the route needs none. Only otherwise is an
// attempt traced.
func newRouteTelemetry(r *config.Route, settings *config.Tracing, parts *Parts) *routeTelemetry {
	live := routeTelemetry{watch: parts.Objectives[r.Name]}
	if settings != nil && !r.Untraced {
		live.exporter, live.sample, live.trustedParentsOnly = parts.Exporter, settings.Sample, settings.TrustedParentsOnly
		live.propagate = !editsParent(r.RequestHeaders)
		if r.TraceSample != nil {
			live.sample = *r.TraceSample
		}
	}
	if live.exporter == nil && live.watch == nil && !r.ServerTiming {
		return nil
	}
	return new(live)
}

// trace is a request's place in its trace.
type trace struct {
	// own is the request's span. It is zero until something needs it.
	own    tracing.Context
	parent tracing.SpanID // zero if the trace starts here
	// attempt is the span of the attempt under way, or zero.
	attempt      tracing.SpanID
	attemptStart mono.Time
}

// joinTrace continues the client's trace or starts one, the first time that it is
// called. It reports whether the route is traced.
func (x *exchange) joinTrace() bool {
	t := x.route.telemetry
	if t.exporter == nil || x.TraceID.Valid() {
		return t.exporter != nil
	}
	var from tracing.Context
	var given bool
	if x.in.Err == nil && (x.viaProxy || !t.trustedParentsOnly) {
		from, given = tracing.Extract(x.in.Fields)
	}
	if !given {
		from = tracing.NewTrace(t.sample)
	}
	x.trace.own, x.trace.parent, x.TraceID = from.In(tracing.NewSpanID()), from.Span, from.Trace
	return true
}

// traceAttempt comes before an attempt's head is sent.
func (x *exchange) traceAttempt() {
	if !x.joinTrace() {
		return
	}
	if x.trace.attempt = tracing.NewSpanID(); x.trace.own.Sampled() {
		x.Enter(x.Stage)
		x.trace.attemptStart = x.Now
	}
	if !x.route.telemetry.propagate {
		return
	}
	fields := &x.out.Fields
	fields.Remove(tracing.ParentField)
	if x.trace.parent == 0 {
		fields.Remove(tracing.StateField) // it belongs to a trace that is not continued
	}
	fields.Add(tracing.ParentField, x.keep(x.trace.own.In(x.trace.attempt).AppendTo(x.scratch)))
}

// editsParent reports whether a route sets or removes traceparent itself.
func editsParent(from config.HeaderEdits) bool {
	return slices.ContainsFunc(newEdits(from).remove, func(name []byte) bool { return httpmsg.EqualFold(name, tracing.ParentField) })
}

// traceAttemptFailed follows an attempt that brought no response, or one that is dropped for a retry.
func (x *exchange) traceAttemptFailed(err error) {
	if exporter := x.route.telemetry.exporter; x.trace.own.Sampled() && exporter.Accepts(1) {
		attempt := tracing.Attempt{Span: x.attemptSpan(), Status: x.report.Status, Err: err}
		if err != nil {
			attempt.Cause = causeOf(transport.AsError(err))
		}
		x.line = attempt.AppendTo(x.line[:0], &x.Record, time.Now())
		exporter.Export(x.line, 1)
	}
	x.trace.attempt = 0
}

// traceSubrequest exports a subrequest's last attempt. Its own span is its parent's.
func (x *exchange) traceSubrequest() {
	if x.trace.attempt != 0 {
		x.traceAttemptFailed(nil)
	}
}

func (x *exchange) attemptSpan() tracing.Span {
	return tracing.Span{Context: x.trace.own.In(x.trace.attempt), Parent: x.trace.own.Span, State: x.traceState(), Start: x.trace.attemptStart}
}

func (x *exchange) traceState() []byte {
	if x.trace.parent == 0 {
		return nil
	}
	return x.in.Fields.Get(string(tracing.StateField))
}

// copyTracedFields returns the request's fields that traceEnd reads, in memory of their own.
func (x *exchange) copyTracedFields() (fields httpmsg.Fields) {
	if !x.trace.own.Sampled() {
		return nil
	}
	for _, name := range [...][]byte{tracing.StateField, userAgentName} {
		fields.Add(name, slices.Clone(x.in.Fields.Get(string(name))))
	}
	return fields
}

var userAgentName = []byte("User-Agent")

var serverTimingName = []byte("Server-Timing")

// addServerTiming is a filter. The upstream's own Server-Timing stays.
func (x *exchange) addServerTiming(fields *httpmsg.Fields) {
	x.Enter(x.Stage)
	b := logs.AppendMilliseconds(append(x.scratch, "plateau;dur="...), x.Duration())
	for stage, spent := range x.Stages[:record.Reply] {
		if spent > 0 {
			b = append(append(b, ", plateau-"...), record.Stage(stage).String()...)
			b = logs.AppendMilliseconds(append(b, ";dur="...), spent)
		}
	}
	if x.joinTrace() {
		b = x.trace.own.AppendTo(append(b, ", traceparent;desc="...))
	}
	fields.Add(serverTimingName, x.keep(b))
}

// traceEnd comes before the request is counted and logged.
func (x *exchange) traceEnd() {
	t := x.route.telemetry
	if t == nil {
		return
	}
	if t.watch != nil {
		t.watch.Observe(&x.Record)
	}
	if !x.joinTrace() || !x.trace.own.Sampled() {
		return
	}
	spans := 1
	if x.trace.attempt != 0 {
		spans++
	}
	if !t.exporter.Accepts(spans) {
		return
	}

	now := time.Now()
	request := tracing.Request{
		Span:    tracing.Span{Context: x.trace.own, Parent: x.trace.parent, State: x.traceState(), Start: x.Start},
		Pattern: x.route.Path,
		TLS:     x.in.Peer.TLS,
	}
	if x.routedPath != nil {
		request.Pattern = x.site.table.Pattern(x.match)
	}
	if x.in.Err == nil {
		request.UserAgent = x.in.Fields.Get(string(userAgentName))
	}
	x.line = request.AppendTo(x.line[:0], &x.Record, now)
	if x.trace.attempt != 0 {
		attempt := tracing.Attempt{Span: x.attemptSpan(), Status: x.replyStatus(), Cause: x.Cause, Err: x.Err}
		x.line = attempt.AppendTo(x.line, &x.Record, now)
	}
	if t.exporter.Export(x.line, spans) {
		x.route.counts.Exemplify(&x.Record, now)
	}
}
