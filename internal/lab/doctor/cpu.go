package doctor

import (
	"fmt"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor/stack"
)

const (
	// A profile says little of a service that is nearly idle, or from under 15
	// samples of 10 ms.
	minCores      = 0.1
	minCPUSeconds = 0.15
	// minCPUShare is the share of the CPU that an overhead must take to be a finding.
	minCPUShare = 0.3
)

// cpuShare returns the share of the CPU profile that matches, and whether it matters.
func (e *observations) cpuShare(match func(stack.Stack) bool) (share float64, matters bool) {
	if e.cores() < minCores || e.cpu.Total() < minCPUSeconds {
		return 0, false
	}
	share = e.cpu.Where(match).Total() / e.cpu.Total()
	return share, share >= minCPUShare
}

func (e *observations) cpuEvidence(what string, share float64) string {
	return fmt.Sprintf("%s took %s of the service's CPU time, while it kept %s of a core busy.", what, percent(share), format.Percent(e.cores()))
}

func gcCost(e *observations) []Finding {
	share, matters := e.cpuShare(under("runtime.gcBgMarkWorker", "runtime.gcAssistAlloc", "runtime.gcStart", "runtime.bgsweep", "runtime.bgscavenge", "runtime.sweepone"))
	// One collection of a large, quiet heap can also fill a short profile.
	const minBytesPerSecond = 16 << 20
	allocated := e.allocated()
	if !matters || allocated.Total()/e.load.Seconds < minBytesPerSecond {
		return nil
	}
	// In a service with little else to do, a large share may still be a small cost.
	const minCollectorCores, minSecondsEach = 0.4, 0.001
	if cores := share * e.cores(); cores < minCollectorCores && cores/e.rate() < minSecondsEach {
		return nil
	}
	top := allocated.Top()
	return []Finding{Finding{
		Kind: GCCost, Summary: fmt.Sprintf("garbage collection takes %s of the CPU", percent(share)), weight: share,
		Evidence: e.cpuEvidence("The collector", share) + fmt.Sprintf(" Each request allocates %s, %s of it here, beside a live heap of %s.",
			format.Bytes(allocated.Total()/e.sent()), percent(top.Value/allocated.Total()), format.Bytes(e.heap.last().Live.Total())),
		Fix: "Allocate less here: reuse buffers, or stream. While memory is free, raise GOGC under a GOMEMLIMIT, as the memlimit package does. Lowering GOGC only adds work.",
	}.at(top.Stack)}
}

func tlsHandshakes(e *observations) (findings []Finding) {
	serving, calling := under("crypto/tls.(*Conn).serverHandshake"), under("crypto/tls.(*Conn).clientHandshake")
	finding := func(side string, share float64, fix string) Finding {
		return Finding{
			Kind: TLSHandshakes, Summary: fmt.Sprintf("TLS handshakes %s take %s of the CPU", side, percent(share)), Where: e.server(),
			Evidence: e.cpuEvidence("Handshakes "+side, share), Fix: fix, weight: share,
		}
	}
	// The profile starts with the load, so it has the first handshakes of a healthy service too.
	if share, matters := e.cpuShare(serving); matters && len(inboundChurn(e)) > 0 {
		f := finding("with callers", share, "Keep connections alive and let sessions resume. An ECDSA certificate is far cheaper to sign with than an RSA one.")
		findings = append(findings, f.at(e.listener()))
	}
	if share, matters := e.cpuShare(calling); matters && len(outboundChurn(e)) > 0 {
		f := finding("with other services", share, "Share one client, so that connections are reused. A Transport with its own dialer or TLS config speaks HTTP/2 only if Protocols says so.")
		if e.cpu.Under("crypto/tls.(*Conn).verifyServerCertificate").Total() > 0 {
			f.Evidence += " Certificates were being verified, so sessions were not resumed."
			f.Fix += " Set ClientSessionCache in the tls.Config: without one no session is resumed."
		}
		findings = append(findings, f.at(e.callerOf(calling)))
	}
	return findings
}

func schedulerDelay(e *observations) []Finding {
	const minDelay, minBusy = 5 * time.Millisecond, 0.8
	t := e.trace
	if t == nil || t.Procs == 0 || t.Delays.Quantile(0.9) < minDelay {
		return nil
	}
	// A thread that the kernel has set aside still counts as running in a trace,
	// so the CPU profile must agree that the service is at work.
	busy := t.Running.Seconds() / t.Length.Seconds() / float64(t.Procs)
	if busy < minBusy || e.cores() < 2*minCores {
		return nil
	}
	top := e.cpu.Top()
	return []Finding{Finding{
		Kind: SchedulerDelay, Summary: "goroutines wait for a CPU", weight: busy,
		Evidence: fmt.Sprintf("One goroutine in ten that was ready waited %s or more to run. With GOMAXPROCS at %d the scheduler was %s busy, and the service got %s of a core, spending %s of that here.",
			format.Duration(t.Delays.Quantile(0.9)), t.Procs, percent(busy), format.Percent(e.cores()), percent(top.Value/e.cpu.Total())),
		Fix: "Make this code cheaper, or give the service more cores; the flame graph shows the rest. Leave GOMAXPROCS unset, so that Go follows the container's limit.",
	}.at(top.Stack)}
}
