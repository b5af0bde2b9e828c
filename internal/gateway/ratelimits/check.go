package ratelimits

import (
	"slices"
	"strconv"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

// A Check takes one request through its route's limits. Call Before, then
// authenticate, and then call After or Unauthenticated. The zero value is ready.
//
// A request that one limit refuses is charged to none, or a client over its own
// budget would go on spending everybody's. So all are asked before any is charged.
type Check struct {
	// pending is the set that After has still to charge.
	pending *Set
	request attr.Request
	// current is the set of the request's route, and met has the budgets of its earlier routes.
	current *Set
	met     []budget

	// shown is the limit that refused, or else the one with least left. Nil means none.
	shown    *limit
	decision rate.Decision
}

// A budget is one client's part of a limit.
type budget struct {
	limit *limit
	key   rate.Key
}

// Continue readies c for the same request on another route. No budget is charged twice.
func (c *Check) Continue() {
	if c.current == nil {
		return
	}
	for _, limits := range [...][]*limit{c.current.enforced, c.current.dry} {
		for _, l := range limits {
			c.met = append(c.met, budget{l, c.identify(l).key})
		}
	}
	c.current, c.pending = nil, nil
}

func (c *Check) isExempt(l *limit, who *client) bool {
	return l.SkipEmpty && who.empty || slices.Contains(c.met, budget{l, who.key})
}

// Before reports whether the limits that need no claim admit the request. The set
// may be nil. Like After, it may wait for Redis.
func (c *Check) Before(set *Set, request attr.Request, now mono.Time) bool {
	if set == nil {
		return true
	}
	c.request, c.current = request, set
	if !set.waits {
		return c.settle(set, set.enforced, now)
	}
	if !c.ask(set.enforced[set.byClaim:], now) {
		return false
	}
	c.pending = set
	return true
}

// After reports whether the limits that need a claim admit the request too. With
// a nil identity, they go by the client's address.
func (c *Check) After(identity *attr.Identity, now mono.Time) bool {
	set := c.pending
	if set == nil {
		return true
	}
	c.pending, c.request.Identity = nil, identity
	return c.settle(set, set.enforced[:set.byClaim], now)
}

// Unauthenticated charges a request that authentication refused to the limits
// that need no claim, so that they bound the guessing of tokens.
func (c *Check) Unauthenticated(now mono.Time) {
	set := c.pending
	if set == nil {
		return
	}
	c.pending = nil
	if !c.charge(set.enforced[set.byClaim:], now) {
		c.shown = nil // the reply is authentication's
		return
	}
	for _, l := range set.dry {
		if l.By.Source != config.ByClaim {
			c.chargeDryRun(l, now)
		}
	}
}

// settle charges the whole set, if those of its first limits that have not been
// asked yet agree. The very first need not be asked, since charging it does that.
func (c *Check) settle(set *Set, unasked []*limit, now mono.Time) bool {
	if len(unasked) > 1 && !c.ask(unasked[1:], now) {
		return false
	}
	if !c.charge(set.enforced, now) {
		return false
	}
	for _, l := range set.dry {
		c.chargeDryRun(l, now)
	}
	return true
}

func (c *Check) ask(limits []*limit, now mono.Time) bool {
	for _, l := range limits {
		who := c.identify(l)
		if c.isExempt(l, &who) {
			continue
		}
		if d := l.peek(&who, now); !d.Allowed {
			c.refuse(l, d)
			return false
		}
	}
	return true
}

// charge can still be refused by a limit that was asked, when another request took
// its last place meanwhile. The order of a set leaves that loss with the client.
func (c *Check) charge(limits []*limit, now mono.Time) bool {
	for _, l := range limits {
		who := c.identify(l)
		if c.isExempt(l, &who) {
			continue
		}
		d := l.take(&who, now)
		if !d.Allowed {
			c.refuse(l, d)
			return false
		}
		l.counts.allowed.Add(1)
		if !l.Quiet && (c.shown == nil || tighter(d, c.decision)) {
			c.shown, c.decision = l, d
		}
	}
	return true
}

func tighter(a, b rate.Decision) bool {
	return a.Remaining < b.Remaining || a.Remaining == b.Remaining && a.Refill > b.Refill
}

func (c *Check) refuse(l *limit, d rate.Decision) {
	l.counts.refused.Add(1)
	c.shown, c.decision = l, d
}

// chargeDryRun charges a limit that is in dry run.
func (c *Check) chargeDryRun(l *limit, now mono.Time) {
	who := c.identify(l)
	if c.isExempt(l, &who) {
		return
	}
	if l.take(&who, now).Allowed {
		l.counts.allowed.Add(1)
		return
	}
	l.wouldRefuse(c.request, now)
}

func (l *limit) wouldRefuse(request attr.Request, now mono.Time) {
	l.counts.wouldRefuse.Add(1)
	const message = "a limit in dry run would have refused a request"
	if skipped, due := l.registry.throttle.Allow(logs.Topic{Message: message, Where: l.Name}, now); due {
		l.registry.log.Info(message, "limit", l.Name, "client", request.Client, "skipped", skipped)
	}
}

// Err names the limit that refused the request. It is nil if none did.
func (c *Check) Err() error {
	if c.shown == nil || c.decision.Allowed {
		return nil
	}
	return c.shown.refusal
}

var (
	policyName     = []byte("RateLimit-Policy")
	stateName      = []byte("RateLimit")
	retryAfterName = []byte("Retry-After")
)

// AddFields adds the fields that tell the client where it stands, if there are
// any. It appends their values to scratch, and returns that.
func (c *Check) AddFields(fields *httpmsg.Fields, scratch []byte) []byte {
	if c.shown == nil {
		return scratch
	}
	add := func(name, extended []byte) {
		fields.Add(name, extended[len(scratch):len(extended):len(extended)])
		scratch = extended
	}
	fields.Add(policyName, c.shown.policy)
	add(stateName, c.shown.fields.AppendState(scratch, c.decision))
	if !c.decision.Allowed {
		add(retryAfterName, strconv.AppendInt(scratch, rate.Seconds(c.decision.Refill), 10))
	}
	return scratch
}
