package capacity

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
)

// maxBurn caps the burn of a step of so many requests, so that a few clean
// steps can outvote one hiccup. A light step's cap is higher: there, a handful
// of slow replies in a row is how an ordinary queue behaves.
func maxBurn(requests float64) float64 { return min(max(2000/requests, 4), 8) }

// A judged step is one with what the search needs to know of it.
type judged struct {
	Step
	// burn is the share of the objective's allowance that the step used: 2
	// when 2% of replies were over a p99's limit. Unlike a percentile, it can
	// be averaged over steps.
	burn float64
	// overloaded means that the miss was too plain to be bad luck.
	overloaded bool
	// slight means that so few requests went wrong that it may well be.
	slight bool
	// rateLimited and unauthorized mean that those statuses made it miss.
	rateLimited, unauthorized bool
	// onlyErrors means that the replies that were ok came in good time.
	onlyErrors bool
}

// judge holds one run against the objective. planned is how many requests it
// had, or would have had without backing off.
func judge(step Step, planned float64, run *load.Result, objective load.Objective, unloaded hist.Histogram) judged {
	j := judged{Step: step}
	checks, _ := objective.Judge(run.Requests, run.Latency)
	// A step's plan has no objective, so the run's checks are those of its endpoints.
	checks = append(run.AllChecks(), checks...)
	met := !slices.ContainsFunc(checks, func(c load.Check) bool { return !c.Met })
	queued, growth := endpointGrowth(run)
	growth = max(growth, queueGrowth(run.Timeline, run.Seconds, unloaded))
	j.overloaded = growth > 0 || step.BackedOff
	j.Met = met && !j.overloaded && run.Requests.OK > 0
	spent, bad := burn(run.Requests, run.Latency, objective), badRequests(run.Requests, run.Latency, objective)
	for _, e := range run.Endpoints {
		if !e.Objective.IsZero() {
			spent, bad = max(spent, burn(e.Requests, e.Latency, e.Objective)), max(bad, badRequests(e.Requests, e.Latency, e.Objective))
		}
	}
	j.burn = maxBurn(planned)
	if !j.overloaded && run.Requests.OK > 0 {
		j.burn = min(j.burn, spent)
	}
	const stray = 3
	j.slight = !j.overloaded && bad <= min(stray, run.Requests.Planned/6)
	if !j.Met {
		j.LimitedBy = queued
		if strained := load.MostStrained(run.Endpoints, objective); queued == "" && strained != nil {
			j.LimitedBy = strained.Name
		}
	}

	missed := slices.DeleteFunc(checks, func(c load.Check) bool { return c.Met || c.Measured == nil })
	errorsMissed := len(missed) > 0 && missed[len(missed)-1].Name == "errors"
	j.onlyErrors = errorsMissed && growth == 0 && !slices.ContainsFunc(missed, func(c load.Check) bool { return c.Name != "errors" })
	j.rateLimited = errorsMissed && mostlyStatus(run, http.StatusTooManyRequests)
	j.unauthorized = errorsMissed && mostlyStatus(run, http.StatusUnauthorized, http.StatusForbidden)
	switch {
	case j.Met:
	case errorsMissed && len(run.Errors) > 0:
		j.Reason = format.Percent(float64(run.Errors[0].Count)/float64(run.Requests.Planned)) + " of requests " + run.Errors[0].Cause.Phrase()
		if len(run.Errors) > 1 {
			j.Reason = fmt.Sprintf("%v; %s", missed[len(missed)-1], j.Reason)
		}
	case len(missed) > 0:
		j.Reason = missed[0].String()
	case queued != "":
		j.Reason = fmt.Sprintf("a queue was building at %s: latency rose by %s a second", queued, format.Duration(growth))
	case growth > 0:
		j.Reason = fmt.Sprintf("a queue was building: latency rose by %s a second", format.Duration(growth))
	default:
		j.Reason = "replies stopped coming in time"
	}

	// Latency runs from the due time, so a generator that was late can spoil
	// a step but cannot make it look good, as long as the load all went out.
	const lateFinish = 0.1 // seconds
	delivered := run.Requests.Unsent == 0 && run.Goodput*(run.Seconds+lateFinish) >= float64(run.Paced().OK)
	if run.Generator.Limit != "" && (!j.Met || !delivered) {
		j.Met, j.Limit, j.Reason = false, run.Generator.Limit, run.Generator.Reason
	}
	return j
}

func burn(requests load.Counts, latency hist.Histogram, objective load.Objective) float64 {
	worst := used(requests.ErrorShare(), objective.Errors)
	for _, bound := range objective.Latency {
		if bound.Percentile == 0 {
			worst = max(worst, used(latency.Mean().Seconds(), bound.Limit.Seconds()))
			continue
		}
		over := float64(countOver(latency, bound.Limit)) / float64(max(latency.Count(), 1))
		worst = max(worst, used(over, allowance(bound)))
	}
	return worst
}

// badRequests counts the errors, and the replies over the tightest limit.
func badRequests(requests load.Counts, latency hist.Histogram, objective load.Objective) int64 {
	var slow int64
	for _, bound := range objective.Latency {
		slow = max(slow, countOver(latency, bound.Limit))
	}
	return slow + requests.Errors()
}

// allowance is the share of replies that may be over a percentile's limit.
func allowance(bound load.Bound) float64 { return 1 - bound.Percentile/100 }

func used(spent, allowed float64) float64 {
	if spent == 0 {
		return 0
	}
	return spent / allowed
}

func countOver(h hist.Histogram, limit time.Duration) (over int64) {
	for upTo, n := range h.Buckets() {
		if upTo > limit {
			over += n
		}
	}
	return over
}

// mostlyStatus reports whether these statuses explain at least half of a run's
// errors, and are more than a stray reply.
func mostlyStatus(run *load.Result, statuses ...int) bool {
	var n int64
	for _, status := range statuses {
		n += run.Failures(load.Cause(fmt.Sprint("status_", status)))
	}
	return 2*n >= run.Requests.Errors() && (n >= 3 || (n > 0 && run.Requests.OK == 0))
}
