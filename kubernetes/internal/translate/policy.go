package translate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

const policyKind = "RoutePolicy"

// A policy is a RoutePolicy with its Secrets. A mistake in what protects the routes closes them.
// Another section with a mistake is left out, and the rest applies.
type policy struct {
	priority string
	limits   []spec.Limit
	cache    *spec.Cache
	auth     *policyAuth
	// mistake is the first of those that close the routes, or else the first of all.
	mistake string
	closes  bool
}

// targetKey leaves out the group, which the schema ties to the kind.
func targetKey(namespace string, target gwv1.LocalPolicyTargetReferenceWithSectionName) objects.Key {
	return objects.Key{Kind: string(target.Kind), Namespace: namespace, Name: string(target.Name)}
}

func (t *translation) policy(key objects.Key) *policy {
	return objects.Memo(t.store, derived("checked", key), func() *policy {
		from := t.store.Find(key).(*api.RoutePolicy).Spec
		p, name := &policy{priority: from.Priority}, provision.Shorten(key.Namespace+"/"+key.Name, maxName)
		fail := func(section, mistake string, closes bool) bool {
			switch {
			case mistake == "":
				return false
			case closes && !p.closes:
				p.mistake, p.closes = "the routes refuse all requests, because of "+section+": "+mistake, true
			case p.mistake == "":
				p.mistake = section + " is left out: " + mistake
			}
			return true
		}
		if from.Auth != nil {
			var mistake string
			p.auth, mistake = t.auth(key, name, from.Auth)
			fail("auth", mistake, true)
		}
		for i, l := range from.RateLimits {
			limit := spec.Limit{Name: fmt.Sprintf("%s/%d", name, i), Rate: l.Rate, Burst: l.Burst, By: l.By, Algorithm: l.Algorithm, DryRun: l.DryRun}
			if !fail(fmt.Sprintf("rateLimits[%d]", i), mistakeIn(spec.Spec{Limits: []spec.Limit{limit}}), !l.DryRun) {
				p.limits = append(p.limits, limit)
			}
		}
		if from.Cache != nil {
			if cache, mistake := readCache(from.Cache); !fail("cache", mistake, false) {
				p.cache = cache
			}
		}
		return p
	})
}

func readCache(from *api.Cache) (_ *spec.Cache, mistake string) {
	c := &spec.Cache{Key: from.Key}
	var errs [3]error
	c.TTL, errs[0] = duration(from.TTL)
	c.StaleWhileRevalidate, errs[1] = duration(from.StaleWhileRevalidate)
	c.StaleIfError, errs[2] = duration(from.StaleIfError)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err.Error()
	}
	return c, mistakeIn(spec.Spec{Upstreams: []spec.Upstream{{Name: "any"}}, Routes: []spec.Route{{Path: []string{"/"}, Upstream: "any", Cache: c}}})
}

// applyPolicies adds the policies of a rule, its object and its Gateway. Auths and limits add up, so
// a route cannot lift its Gateway's. Of the rest, the most specific wins, and then the oldest.
func (b *builder) applyPolicies(r *spec.Route, owner objects.Object, rule string) *problem {
	var ofRule, others []objects.Key
	for _, target := range []objects.Key{b.owner, b.site.key} {
		for _, object := range objects.Indexed[*api.RoutePolicy](b.store, policiesOf(target)) {
			for _, ref := range object.Spec.TargetRefs {
				switch key, section := objects.KeyOf(object), string(ptr.Deref(ref.SectionName, "")); {
				case targetKey(object.Namespace, ref) != target:
				case section == "":
					others = append(others, key)
				case target == b.owner && section == rule:
					ofRule = append(ofRule, key)
				case (object.Spec.Auth != nil || len(object.Spec.RateLimits) > 0) && (target != b.owner || !hasRule(owner, section)):
					// A misspelt name must not leave open the rule that was meant.
					return problemf(gwv1.RouteReasonUnsupportedValue, "%v protects the rule %s, which does not exist", key, section)
				}
			}
		}
	}
	for _, key := range appendNew(nil, slices.Concat(ofRule, others)...) {
		p := b.policy(key)
		if p.closes {
			return problemf(gwv1.RouteReasonUnsupportedValue, "%v is invalid; see its status", key)
		}
		if p.auth != nil {
			if problem := b.usePolicyAuth(r, p.auth); problem != nil {
				return problem
			}
		}
		for _, limit := range p.limits {
			b.useLimit(r, limit)
		}
		if r.Upstream != "" || r.Split != nil {
			r.Priority, r.Cache = cmp.Or(r.Priority, p.priority), cmp.Or(r.Cache, p.cache)
		}
	}
	return nil
}

// useLimit shares the limit among the replicas if they have Redis.
func (b *builder) useLimit(r *spec.Route, limit spec.Limit) {
	if b.site.base.Redis != nil {
		limit.Store = "redis"
	}
	b.part.Limits, r.Limits = appendNew(b.part.Limits, limit), append(slices.Clip(r.Limits), limit.Name)
}

func (b *builder) useAuth(r *spec.Route, auth spec.Auth) {
	if !slices.ContainsFunc(b.part.Auth, func(other spec.Auth) bool { return other.Name == auth.Name }) {
		b.part.Auth = append(b.part.Auth, auth)
	}
	if r.Auth = append(slices.Clip(r.Auth), auth.Name); len(r.Auth) > 1 {
		r.AuthMode = "all"
	}
}

func hasRule(object objects.Object, name string) bool {
	return slices.ContainsFunc(newRoute(object).rules, func(r rule) bool { return string(ptr.Deref(r.Name, "")) == name })
}

// policyStatus has an entry for each target.
func (t *translation) policyStatus(key objects.Key) *gwv1.PolicyStatus {
	return objects.Memo(t.store, derived("status", key), func() *gwv1.PolicyStatus {
		object, status := t.store.Find(key).(*api.RoutePolicy), new(gwv1.PolicyStatus)
		for _, ref := range object.Spec.TargetRefs {
			rejected := t.whyNoTarget(targetKey(key.Namespace, ref), string(ptr.Deref(ref.SectionName, "")))
			if mistake := t.policy(key).mistake; mistake != "" {
				rejected = problemf(gwv1.PolicyReasonInvalid, "%s", mistake)
			}
			status.Ancestors = append(status.Ancestors, gwv1.PolicyAncestorStatus{
				AncestorRef:    gwv1.ParentReference{Group: new(ref.Group), Kind: new(ref.Kind), Name: ref.Name, SectionName: ref.SectionName},
				ControllerName: api.ControllerName,
				Conditions:     []metav1.Condition{condition(gwv1.PolicyConditionAccepted, rejected, object.Generation)},
			})
		}
		return status
	})
}

func (t *translation) whyNoTarget(key objects.Key, section string) *problem {
	target, served := t.store.Find(key), false
	switch target.(type) {
	case *gwv1.Gateway:
		served = t.gateway(key) != nil
	case *gwv1.HTTPRoute, *gwv1.GRPCRoute:
		served = t.route(key) != nil
	case *networkingv1.Ingress:
		served = t.ingress(key) != nil
	}
	switch {
	case !served:
		return problemf(gwv1.PolicyReasonTargetNotFound, "%v does not exist, or is not served by Plateau", key)
	case section != "" && !hasRule(target, section):
		return problemf(gwv1.PolicyReasonTargetNotFound, "%v has no rule named %s", key, section)
	}
	return nil
}
