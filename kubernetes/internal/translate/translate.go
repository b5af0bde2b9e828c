// Package translate turns a cluster's objects into each data plane's configuration and each object's status.
// It does no input or output, and reads no clock.
//
// Each object is translated alone, and checked by the gateway's own rules, so a mistake affects only its object.
package translate

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

// A Result is what should be. It is never changed, and shares what is the same with the one before.
type Result struct {
	// Planes are by their Gateway or IngressClass.
	Planes map[objects.Key]*Plane
	// Statuses are what Plateau has to say of its objects. See StatusOf.
	Statuses map[objects.Key]any
	// Foreign are the Gateways of other controllers. One may have had a data plane before its class was changed.
	Foreign keySet
	// Classless are the Gateways that have had a data plane, and now name a class that does not exist.
	Classless keySet
	// UsedClasses are the GatewayClasses that Plateau's Gateways name.
	UsedClasses keySet
	// overLimit are the objects whose routes a data plane closes. See feed.Assembly.
	overLimit keySet
}

type keySet map[objects.Key]bool

// difference returns the keys that only one of the sets has.
func (s keySet) difference(other keySet) (keys []objects.Key) {
	for _, set := range []keySet{s, other} {
		for key := range set {
			if s[key] != other[key] {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// A Plane is a data plane.
type Plane struct {
	// User is its service account, as the API server names it.
	User   string
	Config *feed.Config
	// Resources is nil if those that exist are to stay as they are, and none are to be made.
	Resources *provision.DataPlane
}

// Since returns the objects whose status or data plane differs from that in an earlier result. One may come twice.
func (r *Result) Since(old *Result) []objects.Key {
	changed := slices.Concat(
		r.Foreign.difference(old.Foreign), r.Classless.difference(old.Classless),
		r.UsedClasses.difference(old.UsedClasses), r.overLimit.difference(old.overLimit),
	)
	for key, status := range r.Statuses {
		if before := old.Statuses[key]; before != status && !reflect.DeepEqual(before, status) {
			changed = append(changed, key)
		}
	}
	for key := range old.Statuses {
		if r.Statuses[key] == nil {
			changed = append(changed, key)
		}
	}
	for key, plane := range r.Planes {
		if before := old.Planes[key]; before == nil || before.Resources != plane.Resources {
			changed = append(changed, key)
		}
	}
	return changed
}

// A translation is one pass over the store. What it computes in a Memo must read only the store.
type translation struct {
	store *objects.Store
	// namespace is the controller's, where the data planes of IngressClasses run.
	namespace string

	result   *Result
	attached map[*listener]int32
	// tlsUsers has the Gateways that use each BackendTLSPolicy.
	tlsUsers map[objects.Key]keySet
	// guarded has each data plane's parts with an auth or a limit.
	guarded map[objects.Key][]*part
}

// Translate does again only the work that depends on what has changed in the store since the last call.
func Translate(store *objects.Store, namespace string) *Result {
	t := &translation{
		store: store, namespace: namespace,
		result: &Result{
			Planes: map[objects.Key]*Plane{}, Statuses: make(map[objects.Key]any, objects.Count[gwv1.HTTPRoute](store)),
			Foreign: keySet{}, Classless: keySet{}, UsedClasses: keySet{}, overLimit: keySet{},
		},
		attached: map[*listener]int32{}, tlsUsers: map[objects.Key]keySet{}, guarded: map[objects.Key][]*part{},
	}
	store.Pass(func() {
		t.addGateways()
		t.addIngresses()
		for key := range objects.Keys[api.RoutePolicy](store) {
			t.result.Statuses[key] = t.policyStatus(key)
		}
	})
	for plane, parts := range t.guarded {
		t.findOverLimit(t.result.Planes[plane].Config, parts)
	}
	return t.result
}

func (t *translation) addGateways() {
	for key := range objects.Keys[gwv1.GatewayClass](t.store) {
		if status := t.classStatus(key.Name); status != nil {
			t.result.Statuses[key] = status
		}
	}
	var gateways []*gatewayView
	for key := range objects.Keys[gwv1.Gateway](t.store) {
		if g := t.gateway(key); g != nil {
			gateways = append(gateways, g)
			t.addPlane(&g.site, g.resources).Config.Parts["listeners"] = g.boundaries
			t.result.UsedClasses[objects.KeyOf(t.classOf(key))] = true
		} else if t.classOf(key) != nil {
			t.result.Foreign[key] = true
		} else if status := t.classlessStatus(key); status != nil {
			t.result.Classless[key], t.result.Statuses[key] = true, status
		}
	}
	for key := range objects.Keys[gwv1.HTTPRoute](t.store) {
		t.addRoute(key)
	}
	for key := range objects.Keys[gwv1.GRPCRoute](t.store) {
		t.addRoute(key)
	}
	for _, g := range gateways {
		t.addGatewayStatuses(g)
	}
	for policy, users := range t.tlsUsers {
		t.result.Statuses[policy] = t.tlsPolicyStatus(policy, users)
	}
}

func (t *translation) addRoute(key objects.Key) {
	r := t.route(key)
	if r == nil {
		return
	}
	t.result.Statuses[key] = r.status
	for _, l := range r.listeners {
		t.attached[l]++
	}
	for _, p := range r.parts {
		t.addPart(p)
		for _, policy := range p.tlsPolicies {
			if t.tlsUsers[policy] == nil {
				t.tlsUsers[policy] = keySet{}
			}
			t.tlsUsers[policy][p.plane] = true
		}
	}
}

func (t *translation) addIngresses() {
	used := map[string]bool{}
	classes := map[string]*ingressClass{}
	for key := range objects.Keys[networkingv1.IngressClass](t.store) {
		if c := t.ingressClass(key.Name); c != nil {
			classes[key.Name] = c
			t.addPlane(&c.site, nil)
		}
	}
	for key := range objects.Keys[networkingv1.Ingress](t.store) {
		if i := t.ingress(key); i != nil {
			t.result.Statuses[key], used[i.part.plane.Name] = i.status, true
			t.addPart(i.part)
		}
	}
	// A load balancer costs money, so it waits for the first Ingress. It then stays, to keep its address.
	for name, c := range classes {
		if used[name] || objects.Get[corev1.Service](t.store, c.name.Namespace, c.name.Name) != nil {
			t.result.Planes[c.key].Resources = c.resources
		}
	}
}

func (t *translation) addPlane(s *site, resources *provision.DataPlane) *Plane {
	plane := &Plane{
		User:      "system:serviceaccount:" + s.name.Namespace + ":" + s.name.Name,
		Config:    &feed.Config{Base: s.base, Parts: map[string]*feed.Part{}, Servers: map[string][]spec.Server{}},
		Resources: resources,
	}
	t.result.Planes[s.key] = plane
	return plane
}

func (t *translation) addPart(p *part) {
	config := t.result.Planes[p.plane].Config
	config.Parts[p.name] = p.Part
	if len(p.Auth)+len(p.Limits) > 0 {
		t.guarded[p.plane] = append(t.guarded[p.plane], p)
	}
	for _, e := range p.endpoints {
		if _, known := config.Servers[e.upstream]; known {
			continue
		}
		if servers := t.servers(e); len(servers) > 0 {
			config.Servers[e.upstream] = servers
		}
	}
}

func (t *translation) findOverLimit(config *feed.Config, guarded []*part) {
	most := 0
	for _, p := range guarded {
		most += max(len(p.Auth), len(p.Limits))
	}
	if most <= feed.MaxGuards {
		return
	}
	over := config.Assemble(nil).OverLimit
	slices.Sort(over)
	for _, p := range guarded {
		if _, found := slices.BinarySearch(over, p.name); found {
			t.result.overLimit[p.owner] = true
		}
	}
}
