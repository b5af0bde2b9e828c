package translate

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
)

// A verdict is what a Gateway makes of a route's rules.
type verdict struct {
	// invalid is the problem of the first rule that has one. Such a rule refuses its requests.
	invalid, unresolved *problem
	someValid           bool
}

func (b *builder) addRules(r *route, placements []placement) (v verdict) {
	names, problems := make([]string, len(r.rules)), make([]*problem, len(r.rules))
	for i, rule := range r.rules {
		names[i] = string(ptr.Deref(rule.Name, gwv1.SectionName(strconv.Itoa(i))))
		a := b.action(rule.HTTPRouteRule)
		if a.invalid == nil {
			a.invalid = b.applyPolicies(&a.Route, r.Object, string(ptr.Deref(rule.Name, "")))
		}
		problems[i] = a.invalid
		for _, m := range rule.matches {
			for _, p := range placements {
				for _, route := range a.routes(m, p, b.failure()) {
					b.add(route, names[i])
				}
			}
		}
	}
	mistakes := b.check()
	for i, p := range problems {
		if mistake := mistakes[names[i]]; p == nil && mistake != "" {
			p = problemf(gwv1.RouteReasonUnsupportedValue, "%s", mistake)
		}
		if p == nil {
			v.someValid = true
		} else if v.invalid == nil {
			v.invalid = problemf(p.reason, "rule %s refuses its requests: %s", names[i], p.message)
		}
	}
	v.unresolved = b.unresolved
	return v
}

// An action is what a rule does with a request.
type action struct {
	spec.Route
	// redirect depends on the listener, so Route has only a stand-in for it.
	redirect *gwv1.HTTPRequestRedirectFilter
	invalid  *problem
}

func (a *action) fail(reason gwv1.RouteConditionReason, format string, args ...any) {
	a.invalid = cmp.Or(a.invalid, problemf(reason, format, args...))
}

// routes returns the gateway's routes for one match in one place.
func (a *action) routes(m match, p placement, failure int) (all []spec.Route) {
	r, selection := a.Route, m.route()
	r.Path, r.When, r.Order, r.Exact, r.Host = selection.Path, selection.When, selection.Order, selection.Exact, p.hosts
	for _, port := range p.ports {
		if a.redirect != nil && a.invalid == nil {
			r.Listeners, r.Redirect = []string{portName(port.number)}, redirect(a.redirect, port)
			all = append(all, r)
		} else {
			r.Listeners = append(r.Listeners, portName(port.number))
		}
	}
	switch {
	case a.invalid != nil:
		return []spec.Route{feed.Closed(&r, failure)}
	case a.redirect == nil:
		return []spec.Route{r}
	}
	return all
}

func (b *builder) action(rule gwv1.HTTPRouteRule) *action {
	a := new(action)
	for _, filter := range rule.Filters {
		b.applyFilter(a, filter)
	}
	if rule.SessionPersistence != nil {
		a.fail(gwv1.RouteReasonUnsupportedValue, "sessionPersistence is not supported")
	}
	if a.redirect == nil {
		b.forward(a, rule.BackendRefs)
	}
	if a.Upstream == "" && a.Split == nil { // the gateway refuses what would have no effect
		a.Route = spec.Route{CORS: a.CORS, ResponseHeaders: a.ResponseHeaders}
		if a.redirect == nil {
			a.Respond = feed.Closed(&a.Route, b.failure()).Respond
		}
		return a
	}
	a.setTimeouts(ptr.Deref(rule.Timeouts, gwv1.HTTPRouteTimeouts{}))
	if retry := rule.Retry; retry != nil {
		a.Retries = &spec.Retries{Count: retry.Attempts, Backoff: max(a.duration(retry.Backoff), 0), OnTimeout: a.Timeouts.Attempt > 0}
		for _, code := range retry.Codes {
			a.Retries.Statuses = appendNew(a.Retries.Statuses, int(code))
		}
	}
	return a
}

// forward divides the requests among the backends. The share of an invalid one gets an error.
func (b *builder) forward(a *action, refs []gwv1.HTTPBackendRef) {
	var shares []spec.Share
	for _, ref := range refs {
		share := spec.Share{Weight: new(int(ptr.Deref(ref.Weight, 1)))}
		if share.Upstream = b.upstream(ref.BackendObjectReference); share.Upstream == "" {
			share.Respond = feed.Closed(&a.Route, b.failure()).Respond
		}
		for _, filter := range ref.Filters {
			switch {
			case filter.RequestHeaderModifier != nil:
				share.RequestHeaders = headerEdits(filter.RequestHeaderModifier)
			case filter.ResponseHeaderModifier != nil:
				share.ResponseHeaders = headerEdits(filter.ResponseHeaderModifier)
			default:
				a.fail(gwv1.RouteReasonUnsupportedValue, "a backendRef can only have filters for headers, not %s", filter.Type)
			}
		}
		if *share.Weight > 0 {
			shares = append(shares, share)
		}
	}
	switch {
	case !slices.ContainsFunc(shares, func(s spec.Share) bool { return s.Upstream != "" }):
	case len(shares) == 1 && shares[0].RequestHeaders == nil && shares[0].ResponseHeaders == nil:
		a.Upstream = shares[0].Upstream
	default:
		a.Split = shares
	}
}

// upstream returns "" for an invalid reference.
func (b *builder) upstream(ref gwv1.BackendObjectReference) string {
	name, p := b.useBackend(b.backendRef(b.owner, ref, backendOptions{HTTP2: b.owner.Kind == grpcRouteKind}))
	b.noteUnresolved(p)
	return name
}

// setTimeouts lets a rule's own timeouts replace the gateway's default ones, which would otherwise end a request sooner.
func (a *action) setTimeouts(from gwv1.HTTPRouteTimeouts) {
	if from.Request != nil || from.BackendRequest != nil {
		a.Timeouts = spec.Timeouts{Total: a.duration(from.Request), Attempt: a.duration(from.BackendRequest), FirstByte: spec.None}
		if longest := max(a.Timeouts.Total, a.Timeouts.Attempt); longest > 0 {
			a.Timeouts.Idle = longest
		} else {
			a.Timeouts.Idle = spec.None
		}
	}
}

func (a *action) duration(text *gwv1.Duration) time.Duration {
	d, err := duration(ptr.Deref(text, ""))
	if err != nil {
		a.fail(gwv1.RouteReasonUnsupportedValue, "%v", err)
	}
	return d
}

// duration returns zero for the empty text, and spec.None for a duration of zero.
func duration(text gwv1.Duration) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(string(text))
	return cmp.Or(d, spec.None), err
}
