package translate

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

// A gatewayView is a Gateway with its ListenerSets, settings and certificates.
type gatewayView struct {
	site
	// parents has the Gateway itself and each ListenerSet that names it.
	parents map[objects.Key]*parent
	ports   map[int32]*port
	// boundaries keep each listener's requests from the routes of the others.
	boundaries *feed.Part

	rejected *problem
	// address is the static one, and unusable says why there can be none.
	address  string
	unusable *problem
	// admitsAnyClient says that some port does not insist on a valid client certificate.
	admitsAnyClient bool
}

// A parent is a Gateway or a ListenerSet.
type parent struct {
	key        objects.Key
	generation int64
	listeners  []*listener
	// notAllowed says why the Gateway does not take a ListenerSet. That then has no listeners.
	notAllowed *problem
}

func (p *parent) serves() bool { return slices.ContainsFunc(p.listeners, (*listener).serves) }

// gateway returns nil unless the Gateway exists, and is of one of Plateau's classes.
func (t *translation) gateway(key objects.Key) *gatewayView {
	return objects.Memo(t.store, derived("view", key), func() *gatewayView {
		class := t.classOf(key)
		if class == nil || class.Spec.ControllerName != api.ControllerName {
			return nil
		}
		object := t.store.Find(key).(*gwv1.Gateway)
		g := &gatewayView{
			site:    site{key: key, name: types.NamespacedName{Namespace: key.Namespace, Name: provision.NameFor(key)}},
			parents: map[objects.Key]*parent{}, ports: map[int32]*port{},
		}
		settings := t.gatewaySettings(object, class)
		g.rejected = cmp.Or(g.readAddresses(object.Spec.Addresses), settings.problem)
		if tls := object.Spec.TLS; tls != nil && tls.Backend != nil && tls.Backend.ClientCertificateRef != nil {
			g.clientCertificate, g.clientProblem = t.certificate(key, *tls.Backend.ClientCertificateRef, string(gwv1.GatewayReasonInvalidClientCertificateRef))
		}
		t.addParents(g, object)
		g.base, g.boundaries = g.listen(settings), g.isolate()
		if len(g.base.Listeners) == 0 {
			g.rejected = cmp.Or(g.rejected, problemf(gwv1.GatewayReasonListenersNotValid, "no listener is valid; see their conditions"))
		}
		if g.rejected == nil && g.unusable == nil {
			g.resources = g.describe(object, settings)
		}
		return g
	})
}

func (t *translation) gatewaySettings(object *gwv1.Gateway, class *gwv1.GatewayClass) *settings {
	if infrastructure := object.Spec.Infrastructure; infrastructure != nil && infrastructure.ParametersRef != nil {
		ref := infrastructure.ParametersRef
		return t.settings(string(ref.Group), string(ref.Kind), object.Namespace, ref.Name)
	}
	return t.classSettings(class)
}

// readAddresses allows one address, as a Service's loadBalancerIP does. A Service's externalIPs
// would allow more, but with those the owner of any Gateway could take any address's traffic.
func (g *gatewayView) readAddresses(addresses []gwv1.GatewaySpecAddress) (rejected *problem) {
	for _, address := range addresses {
		ip, err := netip.ParseAddr(address.Value)
		switch kind := ptr.Deref(address.Type, gwv1.IPAddressType); {
		case kind != gwv1.IPAddressType:
			return problemf(gwv1.GatewayReasonUnsupportedAddress, "an address of type %s is not supported; use IPAddress", kind)
		case address.Value == "":
		case err != nil || !ip.IsGlobalUnicast():
			g.unusable = problemf(gwv1.GatewayReasonAddressNotUsable, "%s is not an address that a load balancer can have", address.Value)
		case g.address != "":
			g.unusable = problemf(gwv1.GatewayReasonAddressNotUsable, "a Service can ask for only one address; remove %s or %s", g.address, ip)
		default:
			g.address = ip.String()
		}
	}
	return nil
}

// addParents adds the listeners in their order of precedence: the Gateway's own, and then those of the oldest ListenerSet.
func (t *translation) addParents(g *gatewayView, object *gwv1.Gateway) {
	g.parents[g.key] = t.newParent(g, object, object, object.Spec.Listeners)

	var allowed gwv1.ListenerNamespaces
	if a := object.Spec.AllowedListeners; a != nil && a.Namespaces != nil {
		allowed = *a.Namespaces
	}
	for _, set := range objects.Indexed[*gwv1.ListenerSet](t.store, listenerSetsOf(g.key)) {
		var listeners []gwv1.Listener
		var notAllowed *problem
		if t.admits(ptr.Deref(allowed.From, gwv1.NamespacesFromNone), allowed.Selector, g.key.Namespace, set.Namespace) {
			for _, entry := range set.Spec.Listeners {
				listeners = append(listeners, gwv1.Listener(entry))
			}
		} else {
			notAllowed = problemf(gwv1.ListenerSetReasonNotAllowed, "the allowedListeners of %v do not include namespace %s", g.key, set.Namespace)
		}
		p := t.newParent(g, object, set, listeners)
		g.parents[p.key], p.notAllowed = p, notAllowed
	}
}

func (g *gatewayView) describe(object *gwv1.Gateway, settings *settings) *provision.DataPlane {
	d := &provision.DataPlane{
		NamespacedName: g.name,
		Owner:          metav1.OwnerReference{APIVersion: gwv1.GroupVersion.String(), Kind: gatewayKind, Name: object.Name, UID: object.UID},
		Labels:         map[string]string{},
		Annotations:    map[string]string{},
		Address:        g.address,
		Settings:       settings.GatewaySettingsSpec,
	}
	if infrastructure := object.Spec.Infrastructure; infrastructure != nil {
		for name, value := range infrastructure.Labels {
			d.Labels[string(name)] = string(value)
		}
		for name, value := range infrastructure.Annotations {
			d.Annotations[string(name)] = string(value)
		}
	}
	d.Labels[gwv1.GatewayNameLabelKey] = provision.Shorten(object.Name, provision.MaxLabel)
	d.Labels[gwv1.GatewayClassNameLabelKey] = provision.Shorten(string(object.Spec.GatewayClassName), provision.MaxLabel)
	// A port with a broken certificate stays in the Service, so that the load balancer is not changed over it.
	d.Ports = slices.Sorted(maps.Keys(g.ports))
	return d
}
