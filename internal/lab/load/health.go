package load

import (
	"fmt"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/socket"
)

// cheapestRequest is less than any kernel takes to write a request and read
// its reply.
const cheapestRequest = 2 * time.Microsecond

// A saturationCheck tells a generator at its limit from a server at its own. Both look
// alike from outside: latency grows, and requests go unsent.
type saturationCheck struct {
	*Result
	// seconds is how long the run took in all.
	seconds float64
	// workers is the most requests that could be in flight.
	workers int
	// served is the service time of this run's replies. uncrowded is that of
	// replies when half of the workers were free, in this run and earlier ones.
	served, uncrowded average
	// thought is the time that flows held their workers between steps.
	thought time.Duration
}

// limit returns what held the generator back, if anything did, and a clause
// that says so.
func (c saturationCheck) limit() (Limit, string) {
	health := &c.Generator
	for _, failure := range c.Errors {
		if limit, reason := exhausted(failure.Cause, "for "+format.Plural(failure.Count, "request")); limit != "" {
			return limit, reason
		}
	}
	const more = "give it more cores, or spread the load over several machines"
	cpuShare := health.CPUSeconds / (c.seconds * float64(health.Cores))
	saturated := cpuShare >= 0.9 && c.seconds >= 0.5
	cpuUse := fmt.Sprintf("it used %s of its %s; %s", format.Percent(min(cpuShare, 1)), format.Plural(int64(health.Cores), "core"), more)
	if !c.Plan.Open() {
		if saturated {
			return LimitCPU, cpuUse
		}
		return "", ""
	}

	behind := c.share(c.Failures(CauseBacklog)) > 0.01 || c.share(health.Queued) > 0.1
	skipping := c.share(health.Skipped) > 0.01
	late := skipping || c.late()
	switch needed := c.coresNeeded(); {
	case (behind || late) && needed > 0.9*float64(health.Cores):
		return LimitCPU, fmt.Sprintf("%s would take it at least %s cores, and it has %d; lower the rate, %s",
			format.Rate(c.Offered), format.Number(needed), health.Cores, more)
	case (behind || late) && saturated:
		return LimitCPU, cpuUse
	case skipping:
		return LimitLateness, fmt.Sprintf("it came to %s too late to send them; run it on a machine that is less busy", format.Plural(health.Skipped, "request"))
	case late:
		return LimitLateness, fmt.Sprintf("it started requests late (p90 %s, p99 %s); run it on a machine that is less busy",
			format.Duration(health.Lateness.Quantile(0.9)), format.Duration(health.Lateness.Quantile(0.99)))
	case c.missedByLateness():
		return LimitLateness, fmt.Sprintf("the objective was missed only because it started requests late (p99 %s); run it on a machine that is less busy",
			format.Duration(health.Lateness.Quantile(0.99)))
	case behind && c.shortOfConnections():
		return LimitConnections, fmt.Sprintf("%s at %s a reply keeps %s %ss in flight, and it was allowed %s; raise --connections",
			format.Rate(c.Offered), format.Seconds(c.served.mean()),
			format.Number(c.workersNeeded(c.served.mean())), c.pacedNoun(), format.Count(int64(c.workers)))
	}
	return "", ""
}

// exhausted returns the limit that a cause stands for, if it is one of ours.
func exhausted(cause Cause, when string) (Limit, string) {
	switch cause {
	case CauseDescriptors:
		return LimitDescriptors, fmt.Sprintf("it ran out of file descriptors %s; raise ulimit -n from %s, or use fewer connections",
			when, format.Count(int64(socket.DescriptorLimit())))
	case CausePorts:
		return LimitPorts, fmt.Sprintf("it ran out of local ports %s; reuse connections, or add addresses with --source", when)
	}
	return "", ""
}

func (c saturationCheck) share(n int64) float64 {
	return float64(n) / float64(max(c.Paced().Planned, 1))
}

// requestRate is Offered in requests, of which a flow may have several.
func (c saturationCheck) requestRate() float64 {
	if c.Flows.Planned == 0 {
		return c.Offered
	}
	return c.Offered * c.stepsPerFlow()
}

// stepsPerFlow is over the flows that began.
func (c saturationCheck) stepsPerFlow() float64 {
	return float64(c.Requests.Planned-c.Requests.Unsent) / float64(max(c.Flows.Planned-c.Flows.Unsent, 1))
}

// workersNeeded is by Little's law, for replies that take so many seconds.
func (c saturationCheck) workersNeeded(service float64) float64 {
	return c.requestRate()*service + c.Offered*c.thought.Seconds()/float64(max(c.Flows.Planned-c.Flows.Unsent, 1))
}

// late reports lateness that is both long and a large part of the latency.
func (c saturationCheck) late() bool {
	lateness, others := c.Generator.Lateness, hist.Merge(c.Service, c.FailedLatency, c.TimedOutLatency)
	return lateness.Quantile(0.9) > max(25*time.Millisecond, others.Quantile(0.9)/2) ||
		lateness.Quantile(0.99) > max(250*time.Millisecond, others.Quantile(0.99)/2)
}

// missedByLateness reports that every term of the objective that was missed is
// one that the server met, and that lateness makes up most of the latency.
func (c saturationCheck) missedByLateness() bool {
	checks, met := c.Plan.Objective.Judge(c.Requests, c.Latency)
	if met || !checks[len(checks)-1].Met {
		return false
	}
	for i, bound := range c.Plan.Objective.Latency {
		if !checks[i].Met && (bound.Of(c.Service) > bound.Limit || bound.Of(c.Generator.Lateness) <= bound.Of(c.Latency)/2) {
			return false
		}
	}
	return c.Requests.OK > 0
}

// coresNeeded is a low estimate of the CPU that the whole rate would take, had the server
// answered at once. A generator that shares its cores with the server never
// sees them full, so this is the only sign that it could not have kept up.
func (c saturationCheck) coresNeeded() float64 {
	each := cheapestRequest.Seconds()
	// CPU time says little of one request if it went on waking from idleness, or
	// on replacing connections. Even otherwise, more work comes in larger batches
	// and may cost half as much.
	if c.served.count >= 1000 && c.mostlyAnswered() && c.Generator.CPUSeconds >= c.seconds/2 {
		each = max(each, c.Generator.CPUSeconds/float64(c.served.count)/2)
	}
	return c.requestRate() * each
}

func (c saturationCheck) mostlyAnswered() bool {
	return float64(c.served.count) >= 0.9*float64(c.Requests.Planned-c.Requests.Unsent)
}

// shortOfConnections reports that the rate needs about all the workers there
// are, by Little's law, although the server answers no more slowly for them.
func (c saturationCheck) shortOfConnections() bool {
	return c.mostlyAnswered() &&
		c.workersNeeded(c.Service.Quantile(0.5).Seconds()) >= float64(c.workers)/2 &&
		c.workersNeeded(c.served.mean()) <= 1.5*c.workersNeeded(c.uncrowded.mean())
}
