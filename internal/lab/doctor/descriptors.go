package doctor

import (
	"fmt"

	"example.com/plateau/internal/lab/doctor/kernel"
	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
)

const (
	minLeakedDescriptors = 10
	// nearLimit is the share of a limit that counts as reaching it.
	nearLimit = 0.9
)

// keptDescriptors returns the groups that grew as a leak does, and are still open.
func (e *observations) keptDescriptors() map[kernel.Group]growth {
	if !e.kernel.whole() {
		return nil
	}
	kept := map[kernel.Group]growth{}
	for group := range e.kernel.last().Descriptors {
		g := e.growthOf(convert(e.kernel, func(r *kernel.Reading) float64 { return float64(r.Descriptors[group]) }))
		var leaks bool
		switch {
		case g.kept < minLeakedDescriptors:
		case group.CloseWait:
			leaks = true // however it grew, no use can be made of it
		case group.Class == kernel.File:
			leaks = g.steady()
		default:
			leaks = g.unlikePool(e.peakCalls())
		}
		// Growth that stopped only because nothing more could be opened.
		exhausted := g.kept > float64(e.kernel.last().DescriptorLimit)*nearLimit/2 && full(e.kernel.last())
		if leaks || exhausted {
			kept[group] = g
		}
	}
	return kept
}

func full(r *kernel.Reading) bool {
	return r.DescriptorLimit > 0 && float64(r.Open()) >= nearLimit*float64(r.DescriptorLimit)
}

func descriptorLeaks(e *observations) (findings []Finding) {
	if e.stillWorking() {
		return nil
	}
	for group, g := range e.keptDescriptors() {
		if g.draining() {
			continue
		}
		things, opens, fix := describeGroup(group)
		f := Finding{Kind: DescriptorLeak, Summary: fmt.Sprintf("%s %s were left open", count(g.kept), things), Where: things, Fix: fix, weight: g.kept}
		f.Evidence = g.account("Open "+things, e.sent(), e.rested) +
			fmt.Sprintf(" The process may have %s descriptors.", count(float64(min(e.kernel.last().DescriptorLimit, 1<<53))))
		if group.CloseWait {
			f.Kind, f.Summary = CloseWaitLeak, fmt.Sprintf("%s %s are stuck in CLOSE_WAIT", count(g.kept), things)
			f.Evidence += " The peer has closed each of them. Only the service can close its own end: no sysctl times it out."
		}
		findings = append(findings, f.at(e.callerOf(opens)))
	}
	return findings
}

// describeGroup names descriptors, and says what opens them and what should close them.
func describeGroup(g kernel.Group) (things string, opens func(stack.Stack) bool, fix string) {
	switch g.Class {
	case kernel.File:
		return "files in " + g.Name, under("os.OpenFile", "syscall.Open"), "Close each file on every path: defer f.Close() as soon as it is open."
	case kernel.Outbound:
		return "connections to " + g.Name, remote.IsDial, "Close each connection on every path, and the body of every http.Response. Share one client between requests."
	case kernel.Inbound:
		return "connections to port " + g.Name, under(").Hijack", "net.(*TCPListener).Accept"), "Close each accepted or hijacked connection on every path, and return from handlers when the request's context ends."
	}
	return g.Name + " descriptors", under("syscall.Socket", "syscall.Pipe", "InotifyInit", "EpollCreate"), "Close each one on every path, and call Wait for every command that was started."
}
