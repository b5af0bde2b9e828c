package translate

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

// A route is an HTTPRoute or a GRPCRoute.
type route struct {
	objects.Object
	key       objects.Key
	parents   []gwv1.ParentReference
	hostnames []string
	rules     []rule
}

// A routeResult is a route as Plateau's Gateways see it.
type routeResult struct {
	status    *gwv1.RouteStatus
	listeners []*listener
	parts     []*part // one for each Gateway that serves it
}

// An attachment is a route on one Gateway, through any number of parentRefs.
type attachment struct {
	gateway *gatewayView
	hosts   map[*port][]string
	verdict verdict
}

// route returns nil if none of the route's parents is Plateau's.
func (t *translation) route(key objects.Key) *routeResult {
	return objects.Memo(t.store, derived("result", key), func() *routeResult {
		r := newRoute(t.store.Find(key))
		result := &routeResult{status: new(gwv1.RouteStatus)}
		var attachments []*attachment
		var through []*attachment // for each parent in the status
		var refusals []*problem
		for _, ref := range r.parents {
			g, p := t.parent(parentKey(key.Namespace, ref))
			if p == nil {
				continue
			}
			i := slices.IndexFunc(attachments, func(a *attachment) bool { return a.gateway == g })
			if i < 0 {
				i, attachments = len(attachments), append(attachments, &attachment{gateway: g, hosts: map[*port][]string{}})
			}
			listeners, refusal := t.attach(r, ref, p, attachments[i])
			result.listeners = appendNew(result.listeners, listeners...)
			result.status.Parents = append(result.status.Parents, gwv1.RouteParentStatus{ParentRef: ref, ControllerName: api.ControllerName})
			through, refusals = append(through, attachments[i]), append(refusals, refusal)
		}
		if attachments == nil {
			return nil
		}
		for _, a := range attachments {
			b := t.newBuilder(&a.gateway.site, r.Object)
			if a.verdict = b.addRules(r, a.placements()); len(a.hosts) > 0 {
				result.parts = append(result.parts, b.part)
			}
		}
		for i, a := range through {
			result.status.Parents[i].Conditions = a.verdict.conditions(refusals[i], r.GetGeneration())
		}
		return result
	})
}

func (v verdict) conditions(refusal *problem, generation int64) []metav1.Condition {
	if !v.someValid {
		refusal = cmp.Or(refusal, v.invalid)
	}
	all := []metav1.Condition{
		condition(gwv1.RouteConditionAccepted, refusal, generation),
		condition(gwv1.RouteConditionResolvedRefs, v.unresolved, generation),
	}
	if refusal == nil && v.invalid != nil {
		// Gateway API prescribes how this message starts.
		all = append(all, holds(gwv1.RouteConditionPartiallyInvalid, problemf(v.invalid.reason, "Dropped Rule: %s", v.invalid.message), generation))
	}
	return all
}

// parent returns nil unless the key is that of one of Plateau's Gateways, or of a ListenerSet that names one.
func (t *translation) parent(key objects.Key) (*gatewayView, *parent) {
	gateway := key
	if key.Kind == listenerSetKind {
		set := objects.Get[gwv1.ListenerSet](t.store, key.Namespace, key.Name)
		if set == nil {
			return nil, nil
		}
		gateway = parentOfSet(set)
	}
	if gateway.Kind != gatewayKind {
		return nil, nil
	}
	g := t.gateway(gateway)
	if g == nil {
		return nil, nil
	}
	return g, g.parents[key]
}

// attach returns the listeners that take the route by one parentRef, or else why none does. It adds their hosts to a.
func (t *translation) attach(r *route, ref gwv1.ParentReference, p *parent, a *attachment) (attached []*listener, refusal *problem) {
	var named, allowed bool
	for _, l := range p.listeners {
		if ptr.Deref(ref.SectionName, l.Name) != l.Name || ptr.Deref(ref.Port, l.Port) != l.Port {
			continue
		}
		if named = true; !t.allows(l, p.key.Namespace, r.key) {
			continue
		}
		allowed = true
		hosts := intersect(l.host, r.hostnames)
		if hosts != nil {
			attached = append(attached, l)
		}
		for _, host := range hosts {
			// A host that lies within a more specific listener is that listener's alone.
			if on := a.gateway.ports[l.Port]; l.serves() && on.listenerFor(host) == l {
				a.hosts[on] = appendNew(a.hosts[on], host)
			}
		}
	}
	switch {
	case p.notAllowed != nil:
		return nil, problemf(gwv1.RouteReasonNoMatchingParent, "%s", p.notAllowed.message)
	case !named:
		return nil, problemf(gwv1.RouteReasonNoMatchingParent, "%v has no listener with that name and port", p.key)
	case !allowed:
		return nil, problemf(gwv1.RouteReasonNotAllowedByListeners, "the allowedRoutes of %v do not include a %s in namespace %s", p.key, r.key.Kind, r.key.Namespace)
	case attached == nil:
		return nil, problemf(gwv1.RouteReasonNoMatchingListenerHostname, "no listener of %v has any of the route's hostnames", p.key)
	}
	return attached, nil
}

func (t *translation) allows(l *listener, home string, route objects.Key) bool {
	var namespaces gwv1.RouteNamespaces
	if l.AllowedRoutes != nil && l.AllowedRoutes.Namespaces != nil {
		namespaces = *l.AllowedRoutes.Namespaces
	}
	return slices.Contains(l.kinds, route.Kind) && t.admits(ptr.Deref(namespaces.From, gwv1.NamespacesFromSame), namespaces.Selector, home, route.Namespace)
}

func intersect(listener string, hostnames []string) (hosts []string) {
	if len(hostnames) == 0 {
		return []string{listener}
	}
	for _, host := range hostnames {
		if covers(listener, host) {
			hosts = append(hosts, host)
		} else if covers(host, listener) {
			hosts = append(hosts, listener)
		}
	}
	return hosts
}

// A placement is ports that serve a route for the same hosts. No hosts means any.
type placement struct {
	ports []*port
	hosts []string
}

func (a *attachment) placements() (all []placement) {
	add := func(p *port, hosts []string) {
		if i := slices.IndexFunc(all, func(other placement) bool { return slices.Equal(other.hosts, hosts) }); i >= 0 {
			all[i].ports = append(all[i].ports, p)
		} else {
			all = append(all, placement{[]*port{p}, hosts})
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(a.hosts), func(a, b *port) int { return cmp.Compare(a.number, b.number) }) {
		hosts := slices.Sorted(slices.Values(a.hosts[p]))
		if hosts[0] == anyName { // it sorts first
			add(p, nil)
			hosts = hosts[1:]
		}
		if len(hosts) > 0 {
			add(p, hosts)
		}
	}
	return all
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
