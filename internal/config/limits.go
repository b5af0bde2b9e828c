package config

import (
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/variable"
)

const (
	maxLimits      = 1000
	maxRouteLimits = 16
	maxInFlight    = 10_000_000
)

// A Limit is a named budget of requests, one for each value of its key, however
// many routes name it.
type Limit struct {
	Name string
	// It has a Rule, or else InFlight is the most requests that a client may have open at once.
	Rule     rate.Rule
	InFlight int
	By       ClientKey
	// SkipEmpty exempts a request whose key is empty.
	SkipEmpty bool
	// PerIssuer says that its claim can come from several issuers, whose values differ in meaning.
	PerIssuer bool
	// Shared keeps the budgets in Redis.
	Shared bool
	// DryRun counts refusals and makes none.
	DryRun bool
	// Quiet sends the RateLimit fields only with a refusal.
	Quiet bool
	// Status is that of a refusal, or zero for the usual one.
	Status int
	// MaxKeys bounds the budgets in memory. Zero means as many as fit in 32 MiB.
	MaxKeys int
}

// A ClientKey says what tells one client from another.
type ClientKey struct {
	Source KeySource
	// Name is that of the header, in lower case, or of the claim. For any other template it is the text.
	Name string
	// Template is nil for a short form. Its Source is ByClaim if it needs authentication, and else ByHeader.
	Template variable.Template
}

// A KeySource is the part of a request that a key comes from.
type KeySource uint8

// The sources, from the one that most requests share to the one that fewest do.
const (
	ByAll KeySource = iota
	ByAddress
	ByHeader
	ByClaim
)

// String returns the key as a config file spells it.
func (k ClientKey) String() string {
	if k.Template != nil {
		return k.Template.String()
	}
	return [...]string{"all", "ip", "header:", "claim:"}[k.Source] + k.Name
}

// readsHeader reports whether the key depends on the header of that name.
func (k ClientKey) readsHeader(tables variable.Tables, name string) bool {
	return k.Source == ByHeader && strings.EqualFold(k.Name, name) || slices.ContainsFunc(tables.Variables(k.Template), func(p variable.Part) bool {
		return p.Kind == variable.Header && strings.EqualFold(p.Text, name)
	})
}

func (b *builder) parseClientKey(text string) (ClientKey, error) {
	if key, err := parseShortKey(text); err == nil || !strings.ContainsAny(text, "{$") {
		return key, err
	}
	t, err := parseTemplate(text)
	if err != nil {
		return ClientKey{}, err
	}
	switch only := t[0]; {
	case t.Constant():
		return parseShortKey(text)
	case len(t) > 1:
	// These have the budgets of their short forms, also in Redis.
	case only.Kind == variable.ClientIP:
		return ClientKey{Source: ByAddress}, nil
	case only.Kind == variable.RequestHost:
		return ClientKey{Source: ByHeader, Name: "host"}, nil
	case only.Kind == variable.Header:
		return ClientKey{ByHeader, strings.ToLower(only.Text), t}, nil
	case only.Kind == variable.Claim:
		return ClientKey{ByClaim, only.Text, t}, nil
	}
	if variable.Template(b.tables.Variables(t)).Uses(variable.Claim) {
		return ClientKey{ByClaim, text, t}, nil
	}
	return ClientKey{ByHeader, text, t}, nil
}

func parseShortKey(text string) (ClientKey, error) {
	source, name, _ := strings.Cut(text, ":")
	switch name = strings.TrimSpace(name); {
	case text == "all":
		return ClientKey{Source: ByAll}, nil
	case text == "ip":
		return ClientKey{Source: ByAddress}, nil
	case source == "header" && httpguts.ValidHeaderFieldName(name):
		return ClientKey{Source: ByHeader, Name: strings.ToLower(name)}, nil
	case source == "claim" && name != "":
		return ClientKey{Source: ByClaim, Name: name}, nil
	}
	return ClientKey{}, errors.New(`is not a key; use all, ip, "header:NAME" or "claim:NAME", or variables such as "{query.key}"`)
}

// limits takes a nil redis if the config has none.
func (b *builder) limits(list []spec.Limit, redis *Redis) []*Limit {
	if len(list) > maxLimits {
		b.at(&list[maxLimits].Name).fail("there are %d limits; at most %d are allowed", len(list), maxLimits)
	}
	var limits []*Limit
	names := uniqueNames{}
	for _, s := range pointers(list) {
		if names.define(b, "limit", &s.Name); isNone(s.Name) {
			b.at(&s.Name).fail("a limit cannot be called %s, which on a route means no limits; choose another name", s.Name)
		}
		limits = append(limits, memoize(b, s, func() *Limit { return b.limit(s, redis) }))
	}
	return limits
}

func (b *builder) limit(s *spec.Limit, redis *Redis) *Limit {
	limit := &Limit{
		Name:    s.Name,
		Rule:    b.rule(s),
		By:      parse(b, &s.By, ClientKey{}, b.parseClientKey),
		Shared:  b.oneOf(&s.Store, "local", "local", "redis") == "redis",
		DryRun:  s.DryRun,
		Status:  b.integer(&s.Status, 0, 400, 599),
		Quiet:   b.oneOf(&s.Headers, "always", "always", "refusals") == "refusals",
		MaxKeys: b.integer(&s.MaxKeys, 0, 1, rate.MaxKeys),
	}
	if limit.By.Source == ByClaim {
		b.volatile++ // PerIssuer depends on the routes
	}
	limit.InFlight = b.integer(&s.InFlight, 0, 1, maxInFlight)
	if !b.at(&s.InFlight).given() {
		b.at(s).require(&s.Rate, "add one, such as rate: 100/s")
	} else if s.Rate != "" || s.Burst != 0 || s.Algorithm != "" || s.MaxKeys != 0 || limit.Shared {
		b.at(&s.InFlight).fail("in_flight is counted by each gateway, and takes no rate, burst, algorithm, max_keys or store; put a rate in a limit of its own")
	}
	if limit.Shared && redis == nil {
		b.at(&s.Store).fail(`store is redis, but no Redis is named; add redis: {url: "redis://HOST:6379"} at the top level`)
	}
	if limit.SkipEmpty = s.SkipEmpty; s.SkipEmpty && limit.By.Template == nil {
		b.at(&s.SkipEmpty).fail(`skip_empty needs a key that can be empty; write it with variables, like by: "{header.X-Key}"`)
	}
	b.useVariables(b.at(&s.By), limit.By.Template, variable.Routed, nil)
	if by := limit.By; by.readsHeader(b.tables, "x-forwarded-for") || by.readsHeader(b.tables, "forwarded") ||
		variable.Template(b.tables.Variables(by.Template)).Uses(variable.ForwardedFor) {
		b.at(&s.By).fail("a client can write that header as it likes, and so dodge the limit; " +
			"use by: ip, and name the proxies in the listener's trusted_proxies (see CHANGELOG.md)")
	}
	return limit
}

func (b *builder) rule(s *spec.Limit) rate.Rule {
	parsed, sound := tryParse(b, &s.Rate, parseRate)
	burst := int64(b.integer(&s.Burst, 0, 1, rate.MaxRequests))
	algorithm := rate.TokenBucket
	if b.oneOf(&s.Algorithm, "token_bucket", "token_bucket", "sliding_window") == "sliding_window" {
		algorithm = rate.SlidingWindow
	}
	if !sound {
		return rate.Rule{}
	}
	if burst == 0 && algorithm == rate.TokenBucket {
		burst = parsed.written
	}
	rule, err := rate.NewRule(algorithm, parsed.requests, parsed.per, burst)
	if err != nil {
		b.at(s).fail("%s cannot be kept: %v", b.at(s).key(), err)
	}
	return rule
}

// A requestRate is a whole number of requests in a period: 2.5/s is 5 in 2s.
type requestRate struct {
	requests int64
	per      time.Duration
	// written is the number before the slash, rounded up.
	written int64
}

var (
	rateSyntax = regexp.MustCompile(`^(\d{1,18}(?:\.\d{1,6})?)(?:/(\d{0,9})([a-z]+))?$`)
	rateUnits  = map[string]time.Duration{
		"": time.Second, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour,
	}
)

func parseRate(text string) (requestRate, error) {
	parts := rateSyntax.FindStringSubmatch(strings.NewReplacer(" ", "", "_", "").Replace(text))
	if parts == nil || rateUnits[parts[3]] == 0 {
		return requestRate{}, errors.New("is not a rate; write it like 100/s, 30/m, 5/10s or 1000/d")
	}
	number, _ := new(big.Rat).SetString(parts[1])
	per := big.NewInt(int64(rateUnits[parts[3]]))
	if units, given := new(big.Int).SetString(parts[2], 10); given {
		per.Mul(per, units)
	}
	per.Mul(per, number.Denom())
	switch {
	case number.Sign() == 0:
		return requestRate{}, errors.New("would admit nothing; to close a route, give it respond: {status: 403}")
	case number.Num().Cmp(big.NewInt(rate.MaxRequests)) > 0:
		return requestRate{}, errors.New("is too large; use at most a billion requests")
	case per.Sign() == 0 || per.Cmp(big.NewInt(int64(rate.MaxPer))) > 0:
		return requestRate{}, errors.New("has a period out of range; use whole requests in a period from 1ms to 366d")
	}
	requests, periods := number.Num().Int64(), number.Denom().Int64()
	return requestRate{requests, time.Duration(per.Int64()), (requests + periods - 1) / periods}, nil
}

// routeLimits returns the limits that a route names, which replace the inherited ones.
func (b *builder) routeLimits(list *[]string, inherited []*Limit) []*Limit {
	if !b.at(list).given() {
		return inherited
	}
	if b.says(list, noneWords...) {
		return nil
	}
	var limits []*Limit
	for _, item := range atMost(b, maxRouteLimits, "limits", items(b, list)) {
		if limit, ok := parseItem(b, item, b.limitNamed); ok && !slices.Contains(limits, limit) {
			limits = append(limits, limit)
		}
	}
	// The order means nothing, and equal sets must compare equal.
	slices.SortFunc(limits, func(a, b *Limit) int { return strings.Compare(a.Name, b.Name) })
	return limits
}
