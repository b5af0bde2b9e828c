package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/lab/result"
)

func writeStatus(w io.Writer, r *status.Report) {
	state, inForce := "serving", "no config file"
	if r.Draining {
		state = "draining"
	}
	if r.Config.Hash != "" {
		inForce = fmt.Sprintf("config %s loaded %v ago", r.Config.Hash, r.Time.Sub(r.Config.Loaded).Round(time.Second))
	}
	head := result.Header{Verdict: fmt.Sprintf("Plateau %s is %s %s with %s in flight; process %d, up %v, %s.",
		r.Build, state, format.Rate(r.Traffic.Rate), format.Count(int64(r.InFlight)), r.PID, r.Time.Sub(r.Started).Round(time.Second), inForce)}
	if first, rest, more := strings.Cut(r.Config.ReloadError, "\n"); more {
		head.Warn("the last reload failed: %s (and %s)", first, format.Plural(int64(1+strings.Count(rest, "\n")), "more line"))
	} else if first != "" {
		head.Warn("the last reload failed: %s", first)
	}
	if r.ObserveSeconds > 0 {
		head.Warn("the gateway's own protection only observes, for another %v", wholeSeconds(r.ObserveSeconds))
	}
	for _, s := range r.Shortages {
		head.Warn("%v", s)
	}
	for _, c := range r.Canaries {
		if c.StoreError != "" {
			head.Warn("the canary of %s cannot store its decision: %s", c.Route, c.StoreError)
		}
	}
	if failing := slices.DeleteFunc(slices.Clone(r.Certificates), func(c status.Certificate) bool { return c.Error == "" }); len(failing) > 0 {
		head.Warn("cannot get or store %s; for %s: %s", format.Plural(int64(len(failing)), "certificate"), failing[0].Name, failing[0].Error)
	}

	routes := format.Table{slices.Concat([]string{"ROUTE", "UPSTREAM"}, trafficHeadings)}
	for _, route := range r.Routes {
		routes.Add(slices.Concat([]string{cmp.Or(route.Name, "(no route)"), cmp.Or(route.Upstream, format.NoValue)}, trafficCells(route.Traffic))...)
	}
	upstreams := format.Table{slices.Concat([]string{"UPSTREAM"}, trafficHeadings)}
	for _, u := range r.Upstreams {
		upstreams.Add(slices.Concat([]string{u.Name}, trafficCells(u.Traffic))...)
	}
	tables := []format.Table{routes, upstreams, protectionTable(r.Upstreams), serverTable(r.Upstreams), canaryTable(r.Canaries), listenerTable(r.Listeners), certificateTable(r.Certificates)}
	for i, table := range tables {
		if tables[i] = nil; len(table) > 1 {
			tables[i] = table.WithoutEmptyColumns()
		}
	}
	result.WriteSummary(w, &head, tables...)

	fmt.Fprintf(w, "\nTraffic is of the last %s s, and latency of ok requests.\n", format.Number(r.WindowSeconds))
	if r.RoutesLeftOut > 0 {
		fmt.Fprintf(w, "Left out: %s; --json has them all.\n", format.Plural(int64(r.RoutesLeftOut), "quieter route"))
	}
}

func wholeSeconds(seconds float64) time.Duration { return time.Duration(seconds+0.5) * time.Second }

var trafficHeadings = []string{"RATE", "OK", "P50", "P99", "TIME GOES TO", "NOT OK"}

func trafficCells(t status.Traffic) []string {
	ok, p50, p99 := format.NoValue, format.NoValue, format.NoValue
	if t.Rate > 0 {
		ok = format.Percent(t.OK / t.Rate)
	}
	if t.Latency != nil {
		p50, p99 = format.Millis(t.Latency.P50), format.Millis(t.Latency.P99)
	}
	stages := map[string]float64{}
	for _, stage := range t.Stages {
		stages[stage.Name] = stage.Mean
	}
	return []string{format.Rate(t.Rate), ok, p50, p99, largest(stages, format.Millis), largest(t.Causes, format.Rate)}
}

// largest names the few parts that matter most.
func largest(parts map[string]float64, show func(float64) string) string {
	names := slices.SortedFunc(maps.Keys(parts), func(a, b string) int { return cmp.Or(cmp.Compare(parts[b], parts[a]), cmp.Compare(a, b)) })
	var shown []string
	for _, name := range names[:min(len(names), 3)] {
		if parts[name] >= parts[names[0]]/50 {
			shown = append(shown, name+" "+show(parts[name]))
		}
	}
	return cmp.Or(strings.Join(shown, ", "), format.NoValue)
}

func protectionTable(upstreams []status.Upstream) format.Table {
	table := format.Table{{"UPSTREAM", "PROTECTION", "IN FLIGHT", "LIMIT", "QUEUED", "HEADROOM", "BREAKER", "REUSE"}}
	for _, u := range upstreams {
		o := u.Overload
		state, limit, headroom := o.State, "none", "unknown"
		if o.Reason != "" {
			state += " (" + o.Reason + ")"
		}
		if o.ObserveSeconds > 0 {
			state += fmt.Sprintf(" (only observes for %v)", wholeSeconds(o.ObserveSeconds))
		}
		if o.Limit > 0 {
			limit = fmt.Sprint(o.Limit)
		}
		if o.Headroom != nil {
			headroom = format.Percent(*o.Headroom)
		}
		table.Add(u.Name, state, fmt.Sprint(o.InFlight), limit, fmt.Sprint(o.Queued),
			headroom, cmp.Or(u.Breaker, format.NoValue), format.Optional(u.Traffic.Reuse, format.Percent))
	}
	return table
}

func serverTable(upstreams []status.Upstream) format.Table {
	table := format.Table{{"UPSTREAM", "SERVER", "HOST", "STATE", "IN FLIGHT", "IDLE CONNECTIONS"}}
	for _, u := range upstreams {
		if len(u.Servers) == 0 {
			table.Add(u.Name, "none", format.NoValue, "no name resolves", "0", "0")
		}
		for _, s := range u.Servers {
			if s.Host == s.Address {
				s.Host = format.NoValue
			}
			table.Add(u.Name, s.Address, s.Host, s.State, fmt.Sprint(s.InFlight), fmt.Sprint(s.IdleConnections))
		}
	}
	return table
}

func canaryTable(rollouts []canary.Status) format.Table {
	side := func(s canary.SideStatus) string {
		if s.Requests == 0 {
			return s.Upstream + ": no requests"
		}
		text := fmt.Sprintf("%s: %s errors", s.Upstream, format.Percent(float64(s.Errors)/float64(s.Requests)))
		if s.P99 > 0 {
			text += ", p99 " + format.Millis(s.P99)
		}
		return text
	}
	table := format.Table{{"CANARY OF", "STATE", "SHARE", "STEP", "STABLE", "CANARY", "WHY"}}
	for _, c := range rollouts {
		table.Add(c.Route, string(c.State), format.Percent(c.Share), fmt.Sprintf("%d of %d", c.Step, len(c.Steps)), side(c.Stable), side(c.Canary), c.Reason)
	}
	return table
}

func certificateTable(certificates []status.Certificate) format.Table {
	date := func(t time.Time) string {
		if t.IsZero() {
			return format.NoValue
		}
		return t.UTC().Format("2006-01-02 15:04 MST")
	}
	table := format.Table{{"CERTIFICATE", "LISTENER", "STATE", "EXPIRES", "NEXT ORDER"}}
	for _, c := range certificates {
		state := "ok"
		if c.Error != "" {
			state = "failing"
		} else if c.Expires.IsZero() {
			state = "ordering"
		}
		table.Add(c.Name, c.Listener, state, date(c.Expires), date(cmp.Or(c.Retries, c.Renews)))
	}
	return table
}

func listenerTable(listeners []status.Listener) format.Table {
	table := format.Table{{"LISTENER", "ADDRESS", "CONNECTIONS"}}
	for _, l := range listeners {
		if l.TLS {
			l.Address += " (TLS)"
		}
		table.Add(l.Name, l.Address, format.Count(int64(l.Connections)))
	}
	return table
}
