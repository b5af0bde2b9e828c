package doctor

import (
	"errors"

	"example.com/plateau/internal/lab/doctor/breakdown"
	"example.com/plateau/internal/lab/doctor/kernel"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// Kind names a Result in its saved form.
const Kind = "doctor"

// A Result is what one examination found. It holds no credentials.
type Result struct {
	result.Header
	// Time is where a request's time goes, largest first. It is nil in a result
	// from a release that did not measure it.
	Time []Spent `json:"time"`
	// Findings are ranked, with what to mend first at the top.
	Findings []Finding `json:"findings"`
	// Unseen is what could not be looked at, so that its silence means nothing.
	Unseen   []Gap       `json:"unseen"`
	Baseline *Comparison `json:"baseline,omitempty"`
	Costs    Costs       `json:"costs"`
	// Pprof and PID say where the runtime and the kernel were read.
	Pprof   string          `json:"pprof,omitempty"`
	PID     int             `json:"pid,omitempty"`
	Sysctls kernel.Settings `json:"sysctls,omitzero"`
	// Vitals run from before the load until the service has rested.
	Vitals Vitals `json:"vitals"`
	// CPU is seconds of CPU time under load, and Goroutines those at its end.
	CPU        Flame `json:"cpu_flame,omitempty"`
	Goroutines Flame `json:"goroutine_flame,omitempty"`
	// Load is what callers saw.
	Load *load.Result `json:"load"`
}

// Check reports what a saved result lacks.
func (r *Result) Check() error {
	if r.Load == nil || r.Findings == nil {
		return errors.New("it lacks its load or its findings")
	}
	return errors.Join(r.CPU.check(), r.Goroutines.check())
}

// Spent is the time that the average request spends on one activity, at one place.
type Spent struct {
	// Where is a function and its file:line, or names a stretch that has none.
	Where string             `json:"where"`
	Doing breakdown.Activity `json:"doing"`
	// Share is of the callers' mean latency, and Millis the same as a time.
	Share  float64 `json:"share"`
	Millis float64 `json:"ms"`
	// Stack is one way to Where, innermost call first.
	Stack []string `json:"stack,omitempty"`

	part breakdown.Part
}

// A Fault is a kind of finding.
type Fault string

// The faults that the doctor can find.
const (
	GoroutineLeak      Fault = "goroutine-leak"
	CloseWaitLeak      Fault = "close-wait-leak"
	DescriptorLeak     Fault = "descriptor-leak"
	HeapGrowth         Fault = "heap-growth"
	HostLimit          Fault = "host-limit"
	LockContention     Fault = "lock-contention"
	SQLPoolExhausted   Fault = "sql-pool-exhausted"
	HTTPPoolExhausted  Fault = "http-pool-exhausted"
	SlowDNS            Fault = "slow-dns"
	HTTP2FlowControl   Fault = "http2-flow-control"
	GCCost             Fault = "gc-cost"
	TLSHandshakes      Fault = "tls-handshakes"
	TLSNotResumed      Fault = "tls-not-resumed"
	ConnectionChurn    Fault = "connections-not-reused"
	SchedulerDelay     Fault = "scheduler-delay"
	GoroutinePileUp    Fault = "goroutine-pile-up"
	Queueing           Fault = "queueing"
	SerialWaits        Fault = "serial-waits"
	CostlyCode         Fault = "costly-code"
	SlowArrival        Fault = "wait-before-handler"
	FailedRequests     Fault = "failed-requests"
	HTTP2NotNegotiated Fault = "http2-not-negotiated"
	NoHeaderTimeout    Fault = "no-header-timeout"
)

// A Finding is one thing that is wrong.
type Finding struct {
	Kind Fault `json:"kind"`
	// Summary is a clause that names the trouble.
	Summary string `json:"summary"`
	// Where starts with a function and its file:line. For a fault with no place
	// in the code, or whose place was not seen, it is an address or a setting.
	Where    string `json:"where"`
	Evidence string `json:"evidence"`
	Fix      string `json:"fix"`
	// Stack leads to Where, innermost call first.
	Stack []string `json:"stack,omitempty"`

	// weight orders the findings of one tier.
	weight float64
}

// A Gap is something that could not be seen.
type Gap struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// Costs are what the service spent on each request. Nil means not measured.
type Costs struct {
	CPU       *float64 `json:"cpu_ms,omitempty"`
	Allocated *float64 `json:"allocated_bytes,omitempty"`
}

// Vitals are readings over time.
type Vitals struct {
	Goroutines  []Point `json:"goroutines,omitempty"`
	Heap        []Point `json:"live_heap_bytes,omitempty"`
	Memory      []Point `json:"resident_bytes,omitempty"`
	Descriptors []Point `json:"descriptors,omitempty"`
	// Sockets counts TCP sockets by state.
	Sockets map[string][]Point `json:"sockets,omitempty"`
}

// A Point is a reading, so many seconds after the load began.
type Point struct {
	Second float64 `json:"second"`
	Value  float64 `json:"value"`
}
