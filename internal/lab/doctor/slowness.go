package doctor

import (
	"fmt"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor/breakdown"
	"example.com/plateau/internal/lab/doctor/stack"
)

// The rules of this file read the table of time, and know no library. One slow wait
// is not a finding, since the doctor cannot know what it ought to take.

// minNotable is the least time at one line that is worth a word, in milliseconds.
const minNotable = 5

// timeFaults are the kinds that they find.
var timeFaults = []Fault{Queueing, SerialWaits, CostlyCode, SlowArrival}

// queueing finds the places at which requests wait for their turn.
func queueing(e *observations) (findings []Finding) {
	for _, row := range e.time {
		p := row.part
		if p.Queued == 0 || bottleneckNames(e, p.Stack) {
			continue
		}
		share, millis := row.Share*p.Queued/p.Requests, row.Millis*p.Queued/p.Requests
		// Requests that come in bursts meet briefly at any narrow place, so the wait must
		// be long, or else most of the time of many.
		long, crowded := share >= minWaitShare && millis >= minNotable && p.Queued >= 0.5, share >= 0.5 && p.Queued >= 5
		if !long && !crowded {
			continue
		}
		findings = append(findings, Finding{
			Kind: Queueing, Summary: "requests queue for their turn, " + string(p.Doing), weight: share,
			Evidence: fmt.Sprintf("On average %s requests waited here for others to finish.", format.Number(p.Queued)),
			Fix:      "This pool, semaphore or set of workers is too small for the load. It needs room for the rate times how long each request holds it. Enlarge it, hold it for less, or refuse the excess at once, as the overload package does.",
		}.at(p.Stack))
	}
	return findings
}

// serialWaits finds the lines at which one request waits again and again.
func serialWaits(e *observations) (findings []Finding) {
	const minTimes = 8
	for _, row := range e.time {
		p := row.part
		// One long body also takes many waits.
		streaming := p.Stack.Has("io.Copy", "io.copyBuffer", "io.ReadAll", ").copyBuffer", "net/http.(*body)", "net/http.(*response)")
		if p.Waits == 0 || streaming || !p.Stack.Site().Own() || p.Doing != breakdown.Network && p.Doing != breakdown.Asleep {
			continue
		}
		each := 1000 * p.Requests / p.Waits
		if times := row.Millis / each; times >= minTimes && row.Millis >= minNotable && row.Share >= minWaitShare {
			findings = append(findings, Finding{
				Kind: SerialWaits, Summary: fmt.Sprintf("each request waits about %s times in a row", count(times)), weight: row.Share,
				Evidence: fmt.Sprintf("One wait takes %s, and the next begins only when it is over.", format.Millis(each)),
				Fix:      "Ask for all the items in one call, or make the calls side by side. If this polls, wait for the event instead.",
			}.at(p.Stack))
		}
	}
	return findings
}

// costlyCode finds the functions that compute for long in each request. It goes by CPU
// time, which does not grow when the machine is crowded.
func costlyCode(e *observations) (findings []Finding) {
	const minSeconds, minProfile = 0.01, 0.05
	rate, _ := e.ended(window{0, e.cpuWindow})
	// Requests that take long hardly end in the first seconds.
	stepsPerFlow := float64(e.load.Requests.OK) / float64(max(e.load.Paced().OK, 1))
	if rate = max(rate, e.load.Goodput*stepsPerFlow); rate == 0 || e.cpu.Total() < minProfile {
		return nil
	}
	// Requests that overload a CPU spend most of their time in line for it, before the handler.
	var inService float64
	shares := map[string]float64{}
	for _, row := range e.time {
		if site := row.part.Stack.Site(); site.Own() && (row.Doing == breakdown.Computing || row.Doing == breakdown.CPUWait) {
			shares[site.Function] += row.Share
		}
		if row.Doing != breakdown.Arriving {
			inService += row.Share
		}
	}
	for function, share := range shares {
		cpu := e.cpu.Where(func(s stack.Stack) bool { return s.Site().Function == function })
		each := cpu.Total() / e.cpuWindow.Seconds() / rate
		if each < minSeconds || share < minWaitShare*inService {
			continue
		}
		findings = append(findings, Finding{
			Kind: CostlyCode, Summary: "each request computes for " + format.Seconds(each), weight: share,
			Evidence: e.cpuEvidence("This function", cpu.Total()/e.cpu.Total()) + fmt.Sprintf(" At that cost one core serves %s.", format.Rate(1/each)),
			Fix:      "Do this once and keep the result, or make it cheaper; the flame graph shows what it calls. If it is slow on purpose, as a password hash is, keep it to the requests that need it.",
		}.at(cpu.Top().Stack))
	}
	return findings
}

// slowArrival finds time before the handler that a busy CPU does not explain.
func slowArrival(e *observations) []Finding {
	const minMillis, minShare = 250, 0.5
	i := slices.IndexFunc(e.time, func(row Spent) bool { return row.Doing == breakdown.Arriving })
	if i < 0 || e.trace == nil || e.time[i].Millis < minMillis || e.time[i].Share < minShare || e.load.Generator.Limit != "" ||
		e.load.Generator.Queued > 0 || len(schedulerDelay(e))+len(costlyCode(e)) > 0 {
		return nil
	}
	return []Finding{{
		Kind: SlowArrival, Summary: "requests wait before their handler runs", Where: e.server(), weight: e.time[i].Share,
		Evidence: fmt.Sprintf("Of the %s that callers waited on average, %s passed outside any handler.", format.Seconds(e.latency()), format.Millis(e.time[i].Millis)),
		Fix:      "Look at what stands before the handler: a limit on connections, a slow accept loop, a proxy or the network. Check too that --pprof is that of the process which serves the load.",
	}}
}

// withTime adds to f what the table says of its place.
func (e *observations) withTime(f Finding) Finding {
	if i := slices.IndexFunc(e.time, func(row Spent) bool { return row.Where == f.Where }); i >= 0 && len(f.Stack) > 0 && e.time[i].Share >= 0.05 {
		row := e.time[i]
		if f.Kind == GoroutinePileUp {
			f.weight += row.Share // handlers also pile up behind the goroutines that they wait for
		}
		f.Evidence += fmt.Sprintf(" A request spends %s here, %s: %s of its time.", format.Millis(row.Millis), row.Doing, percent(row.Share))
	}
	return f
}
