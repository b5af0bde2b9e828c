package load

import (
	"fmt"
	"slices"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/result"
)

// Failures returns how many requests had a cause.
func (r *Result) Failures(cause Cause) int64 {
	for _, failure := range r.Errors {
		if failure.Cause == cause {
			return failure.Count
		}
	}
	return 0
}

// Conclude sets the checks, status, verdict and warnings from the figures.
func (r *Result) Conclude() {
	r.Checks, _ = r.Plan.Objective.Judge(r.Requests, r.Latency)
	JudgeEndpoints(r.Endpoints)
	checks := r.AllChecks()
	missed := slices.IndexFunc(checks, func(c Check) bool { return !c.Met })
	r.Warnings = r.warnings()
	r.Status = result.Done
	findings := r.findings()
	switch limit := r.Generator.Limit; {
	case r.invalid():
		r.Status, r.Verdict = result.Invalid, "invalid run, because the generator was the limit, not the server: "+r.Generator.Reason
	case r.Requests.Planned == 0 && r.Interrupted:
		r.Status, r.Verdict = result.Invalid, "nothing was measured: the run was stopped before any request ended"
	case r.Requests.Planned == 0:
		r.Status, r.Verdict = result.Invalid, "nothing was measured: no request fell due; raise the rate or the duration"
	case missed >= 0:
		r.Status, r.Verdict = result.Missed, fmt.Sprintf("objective missed: %v; %s", checks[missed], findings)
	case len(checks) > 0:
		r.Verdict = "objective met: " + findings
	case limit != "":
		r.Verdict = findings + "; the server may do more"
	default:
		r.Verdict = findings
	}
	r.Verdict = format.Capital(r.Verdict) + "."
}

func (r *Result) invalid() bool {
	limit := r.Generator.Limit
	return limit != "" && limit != LimitConnections && (limit != LimitCPU || r.Plan.Open())
}

// findings is a clause that says what the server did.
func (r *Result) findings() string {
	setting := "at " + format.Rate(r.Offered)
	if !r.Plan.Open() {
		setting = "over " + format.Plural(int64(r.Plan.Connections), "connection")
	} else if len(r.Plan.Stages) > 0 {
		setting += " on average"
	}
	requests := r.Requests
	figures := fmt.Sprintf("goodput %s and p99 %s", format.Rate(r.Goodput), format.Duration(r.Latency.Quantile(0.99)))
	switch {
	case requests.OK == requests.Planned || len(r.Errors) == 0:
		return fmt.Sprintf("%s, %s of %s ok, with %s", setting, format.Count(requests.OK), format.Plural(requests.Planned, "request")+were(requests.OK), figures)
	case requests.OK == 0:
		return fmt.Sprintf("%s, none of %s was ok: %s", setting, format.Plural(requests.Planned, "request"), r.commonestError())
	}
	return fmt.Sprintf("%s, %s of %s were ok, with %s, while %s", setting, format.Percent(1-requests.ErrorShare()),
		format.Plural(requests.Planned, "request"), figures, r.commonestError())
}

func were(n int64) string {
	if n == 1 {
		return " was"
	}
	return " were"
}

func (r *Result) commonestError() string {
	failure := r.Errors[0]
	return format.Percent(float64(failure.Count)/float64(r.Requests.Planned)) + " " + failure.Cause.Phrase()
}

func (r *Result) warnings() []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	health := &r.Generator
	if r.Interrupted {
		warn("The run was stopped after %s, which left %s out of the counts.",
			format.Seconds(r.Seconds), format.Plural(r.Abandoned, "unfinished request"))
	}
	backlog := health.Queued + r.Failures(CauseBacklog)
	switch late := health.Lateness.Quantile(0.99); {
	case r.invalid():
	case health.Limit != "":
		warn("The generator was the limit: %s.", health.Reason)
	case backlog > r.Requests.Planned/100:
		warn("%s fell due with every connection busy, so the server saw less than the rate; latency includes that wait, service time does not.",
			format.Plural(backlog, r.pacedNoun()))
	case late > max(5*time.Millisecond, r.Latency.Quantile(0.99)/10):
		warn("The generator started 1%% of requests over %s late, which is part of their latency.", format.Duration(late))
	}
	for _, e := range r.Endpoints {
		if e.Requests.Planned == 0 && !e.Objective.IsZero() {
			warn("No flow came to %s, so its objective was not judged.", e.Name)
		}
	}
	if n := r.Connections.Resent; n > 0 {
		warn("The server closed a reused connection without answering %s, which went out again on a new one.", format.Plural(n, "request"))
	}
	if c := r.Connections; c.IdleHeld < r.Plan.Idle {
		warn("Of %s, %s could be opened and %s lasted the run.", format.Plural(int64(r.Plan.Idle), "idle connection"),
			format.Count(int64(c.IdleOpened)), format.Count(int64(c.IdleHeld)))
	}
	if r.Setup.HTTP2 && r.Protocols[protocolHTTP1] > 0 {
		warn("HTTP/2 was offered, but the server chose HTTP/1.1.")
	}
	return warnings
}
