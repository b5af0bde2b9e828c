package translate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/objects"
)

// maxServers is the gateway's limit for one upstream.
const maxServers = 10_000

// unusableBackend is the reason for a backend that exists, but cannot be reached in the way that is asked for.
const unusableBackend = gwv1.RouteReasonUnsupportedProtocol

// A backend is a port of a Service. All routes to it share one upstream, and so its health and its learned limit.
type backend struct {
	upstream    spec.Upstream
	endpoints   endpoints
	tlsPolicies []objects.Key
	problem     *problem
}

// endpoints says where an upstream's servers are found.
type endpoints struct {
	upstream                 string
	namespace, service, port string
	scheme                   string
}

// backendOptions are what a route asks of an upstream. Routes that ask for something get an upstream apart.
type backendOptions struct {
	HTTP2 bool
	// UnverifiedTLS applies to a Service with no BackendTLSPolicy.
	UnverifiedTLS  bool
	ConnectTimeout time.Duration
	Cookie         *spec.AffinityCookie
}

// backendRef follows a reference from a route or a policy.
func (t *translation) backendRef(from objects.Key, ref gwv1.BackendObjectReference, options backendOptions) *backend {
	to := refer(from, ptr.Deref(ref.Group, ""), ptr.Deref(ref.Kind, "Service"), ref.Namespace, ref.Name)
	if !to.is("Service") {
		return &backend{problem: problemf(gwv1.RouteReasonInvalidKind, "%v of group %q is not a Service", to.Key, to.group)}
	}
	if p := t.permit(from, to); p != nil {
		return &backend{problem: p}
	}
	return t.backend(to.Key, intstr.FromInt32(ptr.Deref(ref.Port, 0)), options)
}

func (t *translation) backend(key objects.Key, wanted intstr.IntOrString, options backendOptions) *backend {
	service, _ := t.store.Find(key).(*corev1.Service)
	if service == nil {
		return &backend{problem: problemf(gwv1.RouteReasonBackendNotFound, "%v does not exist", key)}
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		// Its name could lead to any namespace, or to anything else that the data plane can reach (CVE-2021-25740).
		return &backend{problem: problemf(gwv1.RouteReasonInvalidKind, "%v is an ExternalName; list the servers in an EndpointSlice instead", key)}
	}
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return (p.Protocol == corev1.ProtocolTCP || p.Protocol == "") && (intstr.FromInt32(p.Port) == wanted || intstr.FromString(p.Name) == wanted)
	})
	if i < 0 {
		return &backend{problem: problemf(gwv1.RouteReasonBackendNotFound, "%v has no TCP port %s", key, wanted.String())}
	}
	port, b := service.Spec.Ports[i], &backend{upstream: spec.Upstream{Discovered: true}}
	b.upstream.TLS, b.tlsPolicies, b.problem = t.backendTLS(key, port.Name)

	scheme := "http"
	switch protocol := strings.ToLower(ptr.Deref(port.AppProtocol, "")); {
	case b.upstream.TLS != nil || b.problem != nil:
		scheme, options.HTTP2, options.UnverifiedTLS = "https", false, false
	case options.UnverifiedTLS:
		scheme, options.HTTP2, b.upstream.TLS = "https", false, &spec.ClientTLS{Insecure: true}
	case protocol == "https" || protocol == "kubernetes.io/wss":
		b.problem = problemf(unusableBackend, "port %d of %v has appProtocol %s; add a BackendTLSPolicy", port.Port, key, *port.AppProtocol)
	case protocol == "kubernetes.io/h2c" || protocol == "grpc":
		scheme, options.HTTP2 = "h2c", false
	case options.HTTP2:
		scheme = "h2c"
	}
	b.upstream.Name = fmt.Sprintf("%s/%s:%d%s", key.Namespace, key.Name, port.Port, options.suffix())
	b.upstream.Timeouts.Connect, b.upstream.Balance.Cookie = options.ConnectTimeout, options.Cookie
	b.endpoints = endpoints{b.upstream.Name, key.Namespace, key.Name, port.Name, scheme}
	return b
}

func (o backendOptions) suffix() string {
	switch o {
	case backendOptions{}:
		return ""
	case backendOptions{HTTP2: true}:
		return "+h2c"
	}
	return "+" + digest(o)
}

// digest names a value by its content. It is long enough that nobody can make a value with the name of another's.
func digest(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // only plain structs come here
	}
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:12])
}

// servers returns the ready endpoints. With none, it returns those that are terminating but still serve, as kube-proxy does.
func (t *translation) servers(e endpoints) []spec.Server {
	return objects.Memo(t.store, objects.Key{Kind: "servers", Namespace: e.scheme + " " + e.port, Name: e.upstream}, func() (servers []spec.Server) {
		families := []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
		if service := objects.Get[corev1.Service](t.store, e.namespace, e.service); service != nil && service.Spec.IPFamilies != nil {
			families = service.Spec.IPFamilies
		}
		all := objects.Indexed[*discoveryv1.EndpointSlice](t.store, slicesOf(e.namespace, e.service))
		for _, usable := range []func(discoveryv1.EndpointConditions) bool{isReady, isServing} {
			for _, family := range families { // one is enough: a pod with both would count twice
				for _, address := range addressesIn(all, family, e.port, usable) {
					servers = append(servers, spec.Server{URL: e.scheme + "://" + address})
				}
				if servers != nil {
					return servers[:min(len(servers), maxServers)]
				}
			}
		}
		return nil
	})
}

func isReady(c discoveryv1.EndpointConditions) bool   { return ptr.Deref(c.Ready, true) }
func isServing(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Serving, false) }

// addressesIn lists each once, although an endpoint that moves is in two slices for a while.
func addressesIn(all []*discoveryv1.EndpointSlice, family corev1.IPFamily, port string, usable func(discoveryv1.EndpointConditions) bool) []string {
	found := map[string]bool{}
	for _, slice := range all {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port })
		if i < 0 || string(slice.AddressType) != string(family) {
			continue
		}
		number := ptr.Deref(slice.Ports[i].Port, 0)
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) == 0 || !usable(endpoint.Conditions) {
				continue
			}
			// One address that the gateway refused would stop all changes to the data plane.
			if ip, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && 0 < number && number <= math.MaxUint16 {
				found[netip.AddrPortFrom(ip.Unmap(), uint16(number)).String()] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
