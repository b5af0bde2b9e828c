package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/rate"
)

// Resilience is an upstream's protection against overload and failing servers.
type Resilience struct {
	Overload adaptive.GateSettings
	// HealthCheck is nil when servers are not checked.
	HealthCheck *HealthCheck
	Ejection    Ejection
	// Breaker is nil when there is none.
	Breaker *Breaker
	// RetryBudget is the share of requests that may be retried.
	RetryBudget float64
	// SlowStart is how long a server that returns takes to get its full share.
	// Zero means no time.
	SlowStart time.Duration
}

// A HealthCheck asks each server for a path, at an interval. Its Host, unless empty, is
// sent in place of the server's own. Fall failures in a row take a server out, and Rise
// passes bring it back. Its Statuses pass, and empty means any from 200 to 399.
type HealthCheck = spec.HealthCheck

// Ejection takes out servers that fail real requests.
type Ejection struct {
	control.EjectionSettings
	// Statuses count as failures, as the lack of a reply does. Empty means any from 400 up.
	Statuses []int
}

// A Breaker stops requests to an upstream that fails most of them.
type Breaker struct {
	control.BreakerSettings
	// Statuses count as failures, as the lack of a reply does.
	Statuses []int
}

// SelfProtection sheds load when the gateway itself is overloaded.
type SelfProtection struct {
	Mode adaptive.GateMode
	// MaxInFlight caps requests under way. Zero means a cap derived from the
	// descriptor limit.
	MaxInFlight int
	// MaxHeap caps the live heap. Zero means a share of the memory limit, if any.
	MaxHeap int64
	// MaxRate and MaxGoroutines are off when zero.
	MaxRate       rate.Rule
	MaxGoroutines int
	// These cap what one client holds, even while nothing is short. Zero means no cap.
	MaxConnectionsPerClient, MaxRequestsPerClient int
}

func (b *builder) resilience(s *spec.Upstream) Resilience {
	return Resilience{
		Overload:    b.overload(&s.Overload),
		HealthCheck: b.healthCheck(s.HealthCheck),
		Ejection:    b.ejection(&s.Ejection),
		Breaker:     b.breaker(s.Breaker),
		RetryBudget: parse(b, &s.RetryBudget, 0.2, parseShare),
		SlowStart:   b.optionalTimeout(&s.SlowStart, 10*time.Second),
	}
}

func (b *builder) mode(s *string) adaptive.GateMode {
	switch *s {
	case "true", "on", "yes":
		return adaptive.Enforce
	case "false", "no", "none":
		return adaptive.Off
	}
	mode, _ := ParseMode(b.oneOf(s, "enforce", "enforce", "observe", "off"))
	return mode
}

func (b *builder) overload(s *spec.Overload) adaptive.GateSettings {
	gate := adaptive.GateSettings{
		Mode:     b.mode(&s.Mode),
		MinLimit: b.integer(&s.MinLimit, 0, 1, 1_000_000),
		MaxLimit: b.integer(&s.MaxLimit, 0, 1, 1_000_000),
		MaxWait:  b.timeout(&s.MaxWait, 0),
	}
	if gate.MaxLimit > 0 && gate.MinLimit > gate.MaxLimit {
		b.at(&s.MinLimit).fail("min_limit is above max_limit; lower it")
	}
	return gate
}

// parseRouteOverload reports whether a route's requests pass through its upstream's limit.
func parseRouteOverload(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "on", "true", "yes", "enforce":
		return true, nil
	case "off", "false", "no", "none":
		return false, nil
	}
	return false, errors.New("is not on or off; the mode observe and the bounds belong to the upstream")
}

// ParseMode reads the name of a mode of overload protection.
func ParseMode(text string) (adaptive.GateMode, error) {
	mode, ok := map[string]adaptive.GateMode{"enforce": adaptive.Enforce, "observe": adaptive.Observe, "off": adaptive.Off}[text]
	if !ok {
		return 0, errors.New("is not a mode; use enforce, observe or off")
	}
	return mode, nil
}

func (b *builder) healthCheck(s *spec.HealthCheck) *HealthCheck {
	if s == nil {
		return nil
	}
	check := &HealthCheck{
		Path:     parse(b, &s.Path, "", parseCheckPath),
		Host:     parse(b, &s.Host, "", parseCheckHost),
		Interval: b.timeout(&s.Interval, 2*time.Second),
		Timeout:  b.timeout(&s.Timeout, 2*time.Second),
		Fall:     b.integer(&s.Fall, 3, 1, 1000),
		Rise:     b.integer(&s.Rise, 2, 1, 1000),
		Statuses: b.statuses(&s.Statuses),
	}
	if check.Interval < 10*time.Millisecond {
		b.at(&s.Interval).fail("interval is too short; use 10ms or more")
	}
	b.at(s).require(&s.Path, "add one, such as path: /healthz")
	return check
}

func parseCheckPath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r >= 0x7f || r == '#' }) {
		return "", errors.New("is not a path; write it like /healthz")
	}
	return text, nil
}

func parseCheckHost(text string) (string, error) {
	_, _, err := splitAuthority(text)
	return text, err
}

func (b *builder) statuses(list *[]int, fallback ...int) []int {
	if *list == nil {
		return fallback
	}
	for _, status := range items(b, list) {
		b.inRange(status, 200, 599)
	}
	return slices.Clone(*list)
}

func (b *builder) ejection(s *spec.Ejection) (e Ejection) {
	if s.Off {
		return e
	}
	e.Failures = b.integer(&s.Failures, 5, 1, 100_000)
	e.Time = b.timeout(&s.Time, 5*time.Second)
	e.MaxTime = b.timeout(&s.MaxTime, max(2*time.Minute, e.Time))
	e.MaxShare = parse(b, &s.MaxShare, 1, parseShare)
	e.Statuses = b.statuses(&s.Statuses)
	if e.MaxTime < e.Time {
		b.at(&s.MaxTime).fail("max_time is below time; raise it")
	}
	return e
}

func (b *builder) breaker(s *spec.Breaker) *Breaker {
	if s == nil {
		return nil
	}
	return &Breaker{
		BreakerSettings: control.BreakerSettings{
			FailureShare: parse(b, &s.FailureShare, 0.5, parseShare),
			MinRequests:  b.integer(&s.MinRequests, 20, 1, 1_000_000),
			Window:       b.timeout(&s.Window, 10*time.Second),
			OpenFor:      b.timeout(&s.OpenFor, 5*time.Second),
			Trials:       b.integer(&s.Trials, 3, 1, 1000),
		},
		Statuses: b.statuses(&s.Statuses, 500, 502, 503, 504),
	}
}

func (b *builder) selfProtection(s *spec.SelfProtection) SelfProtection {
	return SelfProtection{
		Mode:          b.mode(&s.Mode),
		MaxInFlight:   b.integer(&s.MaxInFlight, 0, 1, 100_000_000),
		MaxHeap:       b.size(&s.MaxHeap, 0),
		MaxRate:       parse(b, &s.MaxRate, rate.Rule{}, parseMaxRate),
		MaxGoroutines: b.integer(&s.MaxGoroutines, 0, 1, 100_000_000),

		MaxConnectionsPerClient: b.integer(&s.MaxConnectionsPerClient, 0, 1, 100_000_000),
		MaxRequestsPerClient:    b.integer(&s.MaxRequestsPerClient, 0, 1, 100_000_000),
	}
}

func (b *builder) priority(s *string, inherited adaptive.Priority) adaptive.Priority {
	priorities := map[string]adaptive.Priority{"": inherited, "low": adaptive.Low, "normal": adaptive.Normal, "high": adaptive.High}
	return priorities[b.oneOf(s, "", "low", "normal", "high")]
}

// parseShare reads a percentage. A bare number could mean either of two things.
func parseShare(text string) (float64, error) {
	share, ok := format.ParsePercent(text, 0, 100)
	if !ok || share == 0 {
		return 0, errors.New("is not a percentage above 0% and up to 100%; write it like 20%")
	}
	return share, nil
}

// maxRateLead is how far ahead of max_rate requests may run.
const maxRateLead = 250 * time.Millisecond

func parseMaxRate(text string) (rate.Rule, error) {
	parsed, err := parseRate(text)
	if err != nil {
		return rate.Rule{}, err
	}
	burst := 1 + parsed.requests*int64(maxRateLead)/int64(parsed.per)
	rule, err := rate.NewRule(rate.TokenBucket, parsed.requests, parsed.per, burst)
	if err != nil {
		return rule, fmt.Errorf("cannot be kept: %w", err)
	}
	return rule, nil
}
