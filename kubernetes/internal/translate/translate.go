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
	Foreign []objects.Key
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
	changed := slices.DeleteFunc(slices.Clone(r.Foreign), func(key objects.Key) bool { return slices.Contains(old.Foreign, key) })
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
	tlsUsers map[objects.Key]map[objects.Key]bool
}

// Translate does again only the work that depends on what has changed in the store since the last call.
func Translate(store *objects.Store, namespace string) *Result {
	t := &translation{
		store: store, namespace: namespace,
		result:   &Result{Planes: map[objects.Key]*Plane{}, Statuses: make(map[objects.Key]any, objects.Count[gwv1.HTTPRoute](store))},
		attached: map[*listener]int32{}, tlsUsers: map[objects.Key]map[objects.Key]bool{},
	}
	store.Pass(func() {
		t.addGateways()
		t.addIngresses()
		for key := range objects.Keys[api.RoutePolicy](store) {
			t.result.Statuses[key] = t.policyStatus(key)
		}
	})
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
		} else if t.classOf(key) != nil {
			t.result.Foreign = append(t.result.Foreign, key)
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
				t.tlsUsers[policy] = map[objects.Key]bool{}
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
	for _, e := range p.endpoints {
		if _, known := config.Servers[e.upstream]; known {
			continue
		}
		if servers := t.servers(e); len(servers) > 0 {
			config.Servers[e.upstream] = servers
		}
	}
}
