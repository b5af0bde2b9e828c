package canary

import (
	"fmt"
	"strconv"
	"time"

	"example.com/plateau/internal/format"
)

// A check watches for one kind of fault in one step.
type check struct {
	kind faultKind
	// slack is how much higher the canary's rate of faults may be.
	slack float64
	// limit, if not zero, is a rate that stands in for the stable side's.
	limit float64
	// key names the setting that gave the limit, if one did.
	key string
	// quantile is that of the stable side's latency at which a reply is slow.
	quantile float64
	// slowAfter is the line for each side. Zero means that it is not known yet.
	slowAfter struct{ stable, canary time.Duration }

	// fresh holds the faults since the last look, and all those before it.
	fresh, all tally
	evidence   evidence
	// requests and faults run from when the evidence last began to grow.
	requests, faults pair
}

type faultKind uint8

const (
	failure faultKind = iota
	slowReply
	noReply
)

// weigh takes in the faults since the last look, among the requests that were
// answered in that time. It leaves out the users that have had the most, if it
// may spare any: one client's bad input is not the release's fault.
func (c *check) weigh(answered *tally, spare int, shareWithout func(*slotSet) float64) {
	c.all.add(&c.fresh)
	if c.key != "" {
		spare = 0
	}
	spared := c.all.largestGroups(spare)
	requests, faults := answered.sides(&spared), c.fresh.sides(&spared)
	c.fresh = tally{}
	if requests == (pair{}) && faults == (pair{}) {
		return
	}

	if c.evidence.weight() < 1 {
		c.requests, c.faults = pair{}, pair{}
	}
	c.requests, c.faults = c.requests.plus(requests), c.faults.plus(faults)
	if c.limit > 0 {
		c.evidence.bound(requests.canary, faults.canary, c.limit)
	} else {
		c.evidence.compare(requests.stable+requests.canary, faults.canary, faults.stable, shareWithout(&spared), c.slack)
	}
}

// finding says what the evidence rests on.
func (c *check) finding() string {
	requests := c.requests
	canaryLine, stableLine := format.RoundDuration(c.slowAfter.canary).String(), format.RoundDuration(c.slowAfter.stable).String()
	var ours, theirs string
	switch c.kind {
	case failure:
		ours = "failed"
	case slowReply:
		ours, theirs = "took over "+canaryLine, " over "+stableLine
	case noReply:
		ours, requests = "had no reply after "+canaryLine, requests.plus(c.faults)
	}
	text := fmt.Sprintf("%d of the canary's last %d requests %s", c.faults.canary, max(requests.canary, c.faults.canary), ours)
	switch {
	case c.key != "":
		return fmt.Sprintf("%s, where %s allows %s", text, c.key, Percent(c.limit))
	case c.limit > 0:
		return fmt.Sprintf("%s, where the stable side's record allows %s", text, Percent(c.limit))
	}
	return fmt.Sprintf("%s, against %d of %d%s on the stable side", text, c.faults.stable, requests.stable, theirs)
}

// Percent writes a share of one to three figures.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'g', 3, 64) + "%" }
