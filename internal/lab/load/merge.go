package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/hist"
)

// A Merger adds the shards of one run, in any order, and keeps only their sum.
// The zero value is ready for use.
type Merger struct {
	sum *Result
	// plan and terms are those of the first shard to be added, which is in the file first.
	plan  Plan
	first string
	terms []runTerm
	// shards is by index.
	shards []mergedShard
	// delivered is the longest that any shard's ok replies took to come, in seconds.
	delivered float64
}

type mergedShard struct {
	file     string
	started  time.Time
	limit    Limit
	reason   string
	invalid  bool
	warnings []string
}

// Add takes in the shard that was read from file, unless it does not belong
// with the others.
func (m *Merger) Add(file string, r *Result) error {
	if err := checkShard(r); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	shard := r.Plan.Shard
	if m.sum == nil {
		m.sum, m.plan, m.first, m.shards = newResult(r.Setup, r.Plan), r.Plan, file, make([]mergedShard, shard.Of)
		m.terms = runTerms(r.Setup, r.Plan, r.Endpoints)
	}
	for i, term := range runTerms(r.Setup, r.Plan, r.Endpoints) {
		if term != m.terms[i] {
			return fmt.Errorf("%s is not of the same run as %s: its %s is %s, not %s", file, m.first, term.name, term.value, m.terms[i].value)
		}
	}
	if earlier := m.shards[shard.Index].file; earlier != "" {
		return fmt.Errorf("shard %v is repeated: it is in both %s and %s", shard, earlier, file)
	}
	// Warnings that follow from the figures are worked out again for the sum.
	derived := r.warnings()
	own := slices.DeleteFunc(slices.Clone(r.Warnings), func(w string) bool { return slices.Contains(derived, w) })
	m.shards[shard.Index] = mergedShard{file, r.Started, r.Generator.Limit, r.Generator.Reason, r.invalid(), own}
	if r.Goodput > 0 {
		m.delivered = max(m.delivered, float64(r.Paced().OK)/r.Goodput)
	}
	m.sum.add(r)
	return nil
}

func checkShard(r *Result) error {
	c := r.Requests
	switch {
	case r.Shards > 0:
		return errors.New("this result is merged already")
	case r.Plan.Shard == Shard{}:
		return errors.New("this is a whole run, not a shard; run each part with --shard i/N, or draw whole runs together with plateau report")
	case r.Plan.Check() != nil:
		return fmt.Errorf("the result is damaged: %w", r.Plan.Check())
	case r.Interrupted:
		return fmt.Errorf("shard %v was interrupted after %s, so the target did not meet the whole load", r.Plan.Shard, format.Seconds(r.Seconds))
	case r.Started.IsZero() || r.Seconds < 0:
		return errors.New("the result is damaged: it does not say when it ran")
	case min(c.Failed, c.TimedOut, c.Unsent) < 0 || c.Planned != c.OK+c.Errors() || c.OK != r.Latency.Count():
		return errors.New("the result is damaged: its counts do not add up")
	}
	return nil
}

// A runTerm is something on which all the shards of a run agree.
type runTerm struct{ name, value string }

func runTerms(s Setup, p Plan, endpoints []Endpoint) []runTerm {
	var objectives []string
	for _, e := range endpoints {
		objectives = append(objectives, e.Name+": "+cmp.Or(e.Objective.String(), "not set"))
	}
	start := "not set"
	if !p.StartAt.IsZero() {
		start = p.StartAt.UTC().Format(time.RFC3339Nano)
	}
	text := fmt.Sprint
	return []runTerm{
		{"number of shards", text(p.Shard.Of)},
		{"target", s.Method + " " + s.URL},
		{"--rate", text(p.Rate)},
		{"--stages", text(p.Stages)},
		{"--duration", text(p.Duration)},
		{"--count", text(p.Count)},
		{"--start-at", start},
		{"--poisson", text(p.Poisson)},
		{"--seed", text(p.Seed)},
		{"--connections", text(p.Connections)},
		{"--streams", text(p.Streams)},
		{"--idle", text(p.Idle)},
		{"--slo", cmp.Or(p.Objective.String(), "not set")},
		{"mix of flows", text(s.Flows)},
		{"endpoints' objective", fmt.Sprintf("%q", objectives)},
		{"--accept-encoding", cmp.Or(s.AcceptEncoding, "none")},
		{"number of targets", text(s.Targets)},
		{"--header", fmt.Sprintf("%q", s.Headers)},
		{"way to read a stream", fmt.Sprintf("%+v", s.Stream)},
		{"--expect-status", s.Expect},
		{"--timeout", text(s.Timeout)},
		{"--http2", text(s.HTTP2)},
		{"--no-keepalive", text(s.NoKeepAlive)},
		{"--insecure", text(s.Insecure)},
	}
}

// Result returns the run that the shards make up, unless one is missing or
// started late. It may be called once.
func (m *Merger) Result() (*Result, error) {
	if err := m.checkComplete(); err != nil {
		return nil, err
	}
	r := m.sum
	r.Started = slices.MinFunc(m.shards, func(a, b mergedShard) int { return a.started.Compare(b.started) }).started
	due, since := m.plan.StartAt, "--start-at"
	if due.IsZero() {
		due, since = r.Started, "the first; give them all one --start-at"
	}
	for i, shard := range m.shards {
		if late := shard.started.Sub(due); late > m.plan.allowedLateness() {
			return nil, fmt.Errorf("%s: shard %d/%d was late: it started %s after %s", shard.file, i, len(m.shards), format.Duration(late), since)
		}
	}

	r.Shards, r.Plan.Shard = len(m.shards), Shard{}
	r.Plan.Connections, r.Plan.Idle = r.Plan.Connections*r.Shards, r.Plan.Idle*r.Shards
	if r.Seconds > 0 {
		r.Offered, r.Goodput = float64(r.Paced().Planned)/r.Seconds, float64(r.Paced().OK)/max(m.delivered, r.Seconds)
	}
	// One shard that was held back spoils the whole, so the worst speaks for it.
	worst := slices.IndexFunc(m.shards, func(s mergedShard) bool { return s.invalid })
	if worst < 0 {
		worst = slices.IndexFunc(m.shards, func(s mergedShard) bool { return s.limit != "" })
	}
	if worst >= 0 {
		r.Generator.Limit, r.Generator.Reason = m.shards[worst].limit, fmt.Sprintf("in shard %d/%d, %s", worst, r.Shards, m.shards[worst].reason)
	}
	r.Conclude()
	for _, shard := range m.shards {
		for _, warning := range shard.warnings {
			if !slices.Contains(r.Warnings, warning) {
				r.Warnings = append(r.Warnings, warning)
			}
		}
	}
	return r, nil
}

func (m *Merger) checkComplete() error {
	if m.sum == nil {
		return errors.New("there is no shard to merge")
	}
	var missing []string
	for i, shard := range m.shards {
		if shard.file == "" {
			missing = append(missing, Shard{i, len(m.shards)}.String())
		}
	}
	const mostNamed = 10
	switch n := len(missing); {
	case n == 0:
		return nil
	case n == 1:
		return fmt.Errorf("shard %s is missing", missing[0])
	case n > mostNamed:
		missing = append(missing[:mostNamed-1], strconv.Itoa(n-mostNamed+1)+" more")
	}
	return fmt.Errorf("shards %s are missing", format.List(missing, "and"))
}

// add adds the counts and histograms of a shard.
func (r *Result) add(s *Result) {
	r.Seconds = max(r.Seconds, s.Seconds)
	r.Requests.Add(s.Requests)
	r.Flows.Add(s.Flows)
	r.Endpoints = AddEndpoints(r.Endpoints, s.Endpoints)
	for _, pair := range [][2]*hist.Histogram{
		{&r.Latency, &s.Latency}, {&r.FailedLatency, &s.FailedLatency}, {&r.TimedOutLatency, &s.TimedOutLatency},
		{&r.Service, &s.Service}, {&r.Generator.Lateness, &s.Generator.Lateness},
		{&r.Phases.DNS, &s.Phases.DNS}, {&r.Phases.Connect, &s.Phases.Connect},
		{&r.Phases.TLS, &s.Phases.TLS}, {&r.Phases.FirstByte, &s.Phases.FirstByte},
	} {
		*pair[0] = hist.Merge(*pair[0], *pair[1])
	}
	r.Statuses, r.Protocols = addCounts(r.Statuses, s.Statuses), addCounts(r.Protocols, s.Protocols)
	r.Errors = AddFailures(r.Errors, s.Errors)
	r.Events.add(s.Events)
	r.BodyBytes += s.BodyBytes
	r.Connections.add(s.Connections)
	r.Generator.Skipped += s.Generator.Skipped
	r.Generator.Queued += s.Generator.Queued
	r.Generator.CPUSeconds += s.Generator.CPUSeconds
	r.Generator.Cores += s.Generator.Cores

	for i, second := range s.Timeline {
		if i == len(r.Timeline) {
			r.Timeline = append(r.Timeline, Second{Second: i})
		}
		sum := &r.Timeline[i]
		sum.Add(second.Counts)
		sum.Flows.Add(second.Flows)
		sum.InFlight += second.InFlight
		sum.Latency, sum.FailedLatency = hist.Merge(sum.Latency, second.Latency), hist.Merge(sum.FailedLatency, second.FailedLatency)
		sum.Statuses = addCounts(sum.Statuses, second.Statuses)
	}
}

func (c *Connections) add(other Connections) {
	c.Opened += other.Opened
	c.Addresses = addCounts(c.Addresses, other.Addresses)
	c.Reused += other.Reused
	c.Resent += other.Resent
	c.Resumed += other.Resumed
	c.TLSVersion = cmp.Or(c.TLSVersion, other.TLSVersion)
	c.PeakInFlight += other.PeakInFlight
	c.IdleOpened += other.IdleOpened
	c.IdleHeld += other.IdleHeld
}
