package proxy

import (
	"context"
	"log/slog"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/sys/mono"
)

// logFailure logs the requests that failed through no fault of their clients.
func (p *Proxy) logFailure(r *record.Record) { p.logFailureAs("request failed", r) }

func (p *Proxy) logFailureAs(message string, r *record.Record) {
	switch r.Cause {
	case record.NoServer, record.UpstreamUnreachable, record.UpstreamTLS, record.UpstreamTimeout,
		record.UpstreamBroken, record.Deadline, record.RerouteLoop, record.FileError, record.OutOfDescriptors, record.BufferFull:
		p.logAttempt(slog.LevelWarn, message, r, r.Cause, r.Err)
	case record.Panic:
		p.logAttempt(slog.LevelError, message, r, r.Cause, r.Err)
	}
}

// logRetry logs a failure that a retry may hide from every other view.
func (p *Proxy) logRetry(r *record.Record, cause record.Cause, err error) {
	p.logAttempt(slog.LevelWarn, "attempt failed; trying again", r, cause, err)
}

func (p *Proxy) logAttempt(level slog.Level, message string, r *record.Record, cause record.Cause, err error) {
	if log := p.throttled(logs.Topic{Message: message, Where: r.Upstream, Cause: cause.String()}); log != nil {
		if r.TraceID.Valid() {
			log = log.With("trace_id", r.TraceID.String())
		}
		if len(r.RequestID) > 0 {
			log = log.With("request_id", string(r.RequestID))
		}
		if cause != record.OK { // as it is when a server answers with a status that is retried
			log = log.With("cause", cause.String())
		}
		log.Log(context.Background(), level, message, "phase", r.Stage.String(),
			"route", r.Route, "upstream", r.Upstream, "server", r.Server, "error", err)
	}
}

func (p *Proxy) logAuthFailure(route string, err error) {
	const message = "an auth service gave no decision"
	if log := p.throttled(logs.Topic{Message: message, Where: route}); log != nil {
		log.Warn(message, "route", route, "error", err)
	}
}

// TroubleLogger returns what a listener reports its troubles to.
func (p *Proxy) TroubleLogger(listener string) func(front.Trouble, error) {
	const message = "connection trouble"
	return func(trouble front.Trouble, err error) {
		if log := p.throttled(logs.Topic{Message: message, Where: listener, Cause: trouble.String()}); log != nil {
			log.Warn(message, "cause", trouble.String(), "listener", listener, "error", err)
		}
	}
}

// throttled returns the logger if a line on the topic is due, and otherwise nil.
func (p *Proxy) throttled(topic logs.Topic) *slog.Logger {
	switch skipped, due := p.throttle.Allow(topic, mono.Now()); {
	case !due:
		return nil
	case skipped > 0:
		return p.Log.With("similar_since_last", skipped)
	}
	return p.Log
}
