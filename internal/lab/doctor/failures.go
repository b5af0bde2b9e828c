package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load"
)

// failedRequests reports any request that was not ok, whether or not another finding says why.
func failedRequests(e *observations) []Finding {
	const maxCauses = 4
	l := e.load
	if l.Requests.Errors() == 0 {
		return nil
	}
	f := Finding{
		Kind: FailedRequests, Summary: e.failures(), Where: e.server(),
		Fix: "Read the service's log for these requests. If a lower --rate makes them pass, the service is over its capacity. If the status is intended, list it in --expect-status.",
	}
	var causes []string
	for _, failure := range l.Errors[:min(len(l.Errors), maxCauses)] {
		causes = append(causes, format.Count(failure.Count)+" "+failure.String())
	}
	f.Evidence = fmt.Sprintf("Of %s, %s.", format.Plural(l.Requests.Planned, "request"), format.List(causes, "and"))
	if len(l.Endpoints) > 0 {
		worst := slices.MaxFunc(l.Endpoints, func(a, b load.Endpoint) int { return cmp.Compare(a.Requests.Errors(), b.Requests.Errors()) })
		f.Where = "the endpoint " + worst.Name
		f.Evidence += fmt.Sprintf(" This endpoint had %s of the failures, in %s.", format.Count(worst.Requests.Errors()), format.Plural(worst.Requests.Planned, "request"))
	}
	switch errors := l.Requests.Errors(); {
	case 2*l.Requests.TimedOut > errors:
		f.Fix = fmt.Sprintf("No reply came within the timeout of %s. Start with the first row of the table of time.", format.Duration(l.Setup.Timeout))
	case 2*l.Requests.Unsent > errors:
		f.Fix = "Most of these never left this machine. Lower --rate, or raise --connections or the limit on descriptors."
	case l.FailedLatency.Count() > 0:
		f.Evidence += fmt.Sprintf(" A failure took %s at the median.", format.Duration(l.FailedLatency.Quantile(0.5)))
	}
	return []Finding{f}
}

// failures is a clause that says how many requests failed.
func (e *observations) failures() string {
	r := e.load.Requests
	return fmt.Sprintf("%s of %s failed (%s)", format.Count(r.Errors()), format.Plural(r.Planned, "request"), format.Percent(r.ErrorShare()))
}
