package config

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/format"
)

const maxCanarySteps = 100

// A Canary sends a growing share of a route's requests to another upstream.
type Canary struct {
	Upstream *Upstream
	// Release tells one rollout from the next. It defaults to Upstream's servers.
	Release string
	// Steps are rising shares of one. Only with Internal can the first be zero.
	Steps []float64
	// Hold is the least time that a step lasts. For Warmup of it, latency is not judged.
	Hold, Warmup time.Duration
	// Sticky is nil when each request takes a side of its own.
	Sticky *Sticky
	// Internal marks requests that go to the canary at any step. Nil means none.
	Internal *Header
	// StateDir is the folder where decisions outlast the process.
	StateDir string

	// MinRequests is what each side must answer in a step.
	MinRequests int
	// ErrorTolerance is added to the stable side's share of errors, and
	// LatencyTolerance is a share of its latency.
	ErrorTolerance, LatencyTolerance float64
	// MaxErrors and MaxP99 bound the canary alone. Zero means no bound.
	MaxErrors float64
	MaxP99    time.Duration
}

// Sticky names the part of a request that keeps a user on one side.
type Sticky struct {
	Source StickySource
	Name   string
}

// A StickySource is a kind of such parts.
type StickySource string

// The sources.
const (
	StickyClaim  StickySource = "claim"
	StickyHeader StickySource = "header"
	StickyCookie StickySource = "cookie"
)

// String returns the key as a config file spells it.
func (s *Sticky) String() string { return string(s.Source) + ":" + s.Name }

func (b *builder) canary(s *spec.Canary, r *Route) *Canary {
	if s == nil {
		return nil
	}
	c := &Canary{
		Upstream:         parse(b, &s.Upstream, nil, b.upstreamNamed),
		Release:          parse(b, &s.Release, "", parseName),
		Steps:            b.steps(&s.Steps),
		Hold:             b.timeout(&s.Hold, 10*time.Minute),
		Warmup:           b.optionalTimeout(&s.Warmup, 0),
		Sticky:           parse(b, &s.Sticky, nil, parseSticky),
		Internal:         b.headerMatch(s.Internal),
		StateDir:         cmp.Or(b.file(&s.StateDir), b.defaultStateDir()),
		MinRequests:      b.integer(&s.MinRequests, 100, 1, 1_000_000_000),
		ErrorTolerance:   parse(b, &s.Tolerance.Errors, 0.001, parseShare),
		LatencyTolerance: parse(b, &s.Tolerance.Latency, 0.5, parseSlowdown),
		MaxErrors:        parse(b, &s.MaxErrors, 0, parseShare),
		MaxP99:           b.optionalTimeout(&s.MaxP99, 0),
	}
	b.at(s).require(&s.Upstream, "name the one that runs the new release")
	if c.Upstream == nil {
		return nil
	}
	c.Release = cmp.Or(c.Release, serverSet(c.Upstream))
	b.checkCanary(s, c, r)
	return c
}

func (b *builder) checkCanary(s *spec.Canary, c *Canary, r *Route) {
	switch {
	case r.Redirect != nil || r.Respond != nil || r.Reroute != nil || r.Files != nil && r.Upstream == nil:
		b.at(s).fail("a canary needs a route with an upstream, to be compared with; remove it, or give the route one")
	case r.Split != nil:
		b.at(s).fail("a canary is compared with one upstream, and the route has several; keep the weights or the canary")
	case c.Upstream == r.Upstream:
		b.at(&s.Upstream).fail("the canary's upstream is the route's own; name the new release's, or remove the canary if its rollout is over")
	}
	if c.Steps[0] == 0 && b.at(s).lacks(&s.Internal) {
		b.at(&s.Steps).fail("a step of 0%% would send the canary nothing; remove it, or add internal: {header: NAME, value: TEXT}")
	}
	if c.Warmup >= c.Hold {
		b.at(&s.Warmup).fail("warmup takes all of hold, so latency would never be judged; make it shorter than %v", c.Hold)
	}
	if c.Sticky != nil && c.Sticky.Source == StickyClaim && len(r.Auth) == 0 {
		b.at(&s.Sticky).warn("sticky goes by a claim, but the route has no auth, so each request takes a side at random")
	}
}

func (b *builder) defaultStateDir() string {
	return cmp.Or(systemStateDir(), filepath.Join(filepath.Dir(b.fileName), "plateau-state"))
}

// systemStateDir is the folder that systemd's StateDirectory= provides, or empty.
func systemStateDir() string {
	if dirs := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(dirs) > 0 {
		return dirs[0]
	}
	return ""
}

// NamesRelease reports whether Release tells one build from the next at the same servers.
func (c *Canary) NamesRelease() bool { return c.Upstream == nil || c.Release != serverSet(c.Upstream) }

// serverSet spells an upstream's servers the same whatever their order and weights.
func serverSet(u *Upstream) string {
	var addresses []string
	for _, server := range u.Servers {
		addresses = append(addresses, server.Address.String())
	}
	slices.Sort(addresses)
	return strings.Join(addresses, ",")
}

func (b *builder) steps(list *[]string) []float64 {
	var steps []float64
	for _, item := range atMost(b, maxCanarySteps, "steps", items(b, list)) {
		step, ok := parseItem(b, item, parseStep)
		switch {
		case !ok:
		case len(steps) > 0 && step <= steps[len(steps)-1]:
			b.at(item).fail("%v is no larger than the one before; list the steps from the smallest up", b.at(item))
		default:
			steps = append(steps, step)
		}
	}
	if steps == nil {
		return []float64{0.05, 0.25, 1}
	}
	return steps
}

func parseStep(text string) (float64, error) {
	if text == "0%" {
		return 0, nil
	}
	share, err := parseShare(text)
	tenths := math.Round(share * 1000)
	if err != nil || tenths == 0 || math.Abs(share*1000-tenths) > 1e-6 {
		return 0, errors.New("is not a percentage from 0% to 100% with at most one decimal; write it like 5% or 0.5%")
	}
	return tenths / 1000, nil
}

func parseSlowdown(text string) (float64, error) {
	share, ok := format.ParsePercent(text, 10, 10_000)
	if !ok {
		return 0, errors.New("is not a percentage from 10% to 10000%; write 100% to accept twice the stable side's latency")
	}
	return share, nil
}

func parseSticky(text string) (*Sticky, error) {
	if isNone(text) {
		return nil, nil
	}
	source, name, _ := strings.Cut(text, ":")
	s := &Sticky{StickySource(source), strings.TrimSpace(name)}
	if s.Source == StickyClaim && s.Name != "" ||
		(s.Source == StickyHeader || s.Source == StickyCookie) && httpguts.ValidHeaderFieldName(s.Name) {
		return s, nil
	}
	return nil, errors.New(`is not a key; use "claim:NAME", "header:NAME" or "cookie:NAME"`)
}

func (b *builder) headerMatch(s *spec.HeaderMatch) *Header {
	if s == nil {
		return nil
	}
	b.at(s).require(&s.Header, "name one, such as header: X-Canary")
	b.at(s).require(&s.Value, "give the text that the header must have")
	return &Header{parse(b, &s.Header, "", parseEditableHeader), parse(b, &s.Value, "", parseNotEmpty)}
}
