package translate

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
)

// anyName is the host of a listener or a route that names none.
const anyName = "*"

// A listener is one of a Gateway's or a ListenerSet's.
type listener struct {
	gwv1.Listener
	host         string
	kinds        []string
	certificates []spec.Certificate

	// conflict, rejected and broken each keep it from serving. unresolved need not.
	conflict, rejected, broken, unresolved *problem
	// overlaps says that a name of this HTTPS listener also matches another on its port.
	overlaps bool
}

func (l *listener) serves() bool { return l.fault() == nil }

func (l *listener) fault() *problem { return cmp.Or(l.conflict, l.rejected, l.broken) }

// A port is the listeners that share one socket.
type port struct {
	number   int32
	protocol gwv1.ProtocolType
	// byHost also has those that are broken, so that their requests go to no other.
	byHost    map[string]*listener
	listeners []*listener
	// serves says that one of them does, so that the socket is open.
	serves  bool
	clients clientRule
}

// A clientRule says which client certificates a port accepts.
type clientRule struct {
	authorities          []byte
	optional             bool
	rejected, unresolved *problem
}

// listenerFor returns the most specific listener that takes all the names of a host, or nil.
func (p *port) listenerFor(host string) *listener {
	for ; host != ""; host = widen(host) {
		if l := p.byHost[host]; l != nil {
			return l
		}
	}
	return nil
}

// widen goes from a.example.com to *.example.com, *.com, * and "".
func widen(host string) string {
	if _, rest, found := strings.Cut(strings.TrimPrefix(host, "*."), "."); found {
		return "*." + rest
	}
	if host == anyName {
		return ""
	}
	return anyName
}

// covers reports whether every name of inner is one of outer.
func covers(outer, inner string) bool {
	return outer == inner || outer[0] == '*' && strings.HasSuffix(inner, outer[1:])
}

func (t *translation) newParent(g *gatewayView, gateway *gwv1.Gateway, owner objects.Object, specs []gwv1.Listener) *parent {
	p := &parent{key: objects.KeyOf(owner), generation: owner.GetGeneration()}
	for _, s := range specs {
		l := &listener{Listener: s, host: string(ptr.Deref(s.Hostname, anyName))}
		p.listeners = append(p.listeners, l)
		l.readKinds()
		if l.conflict, l.rejected = g.conflictOf(l, specs), l.unsupported(); l.conflict != nil || l.rejected != nil {
			continue
		}
		on := g.ports[l.Port]
		if on == nil {
			on = &port{number: l.Port, protocol: l.Protocol, byHost: map[string]*listener{}}
			if g.ports[l.Port] = on; l.Protocol == gwv1.HTTPSProtocolType {
				on.clients = t.clientRule(gateway, l.Port)
				g.admitsAnyClient = g.admitsAnyClient || on.clients.optional
			}
		}
		if l.Protocol == gwv1.HTTPSProtocolType {
			t.readCertificates(l, p.key)
			l.rejected, l.unresolved = on.clients.rejected, cmp.Or(l.unresolved, on.clients.unresolved)
		}
		on.byHost[l.host], on.listeners, on.serves = l, append(on.listeners, l), on.serves || l.serves()
	}
	return p
}

func isHTTP(protocol gwv1.ProtocolType) bool {
	return protocol == gwv1.HTTPProtocolType || protocol == gwv1.HTTPSProtocolType
}

// conflictOf lets an earlier parent's listener win. Of two in one parent, neither does.
func (g *gatewayView) conflictOf(l *listener, siblings []gwv1.Listener) *problem {
	on := g.ports[l.Port]
	switch {
	case l.Protocol == gwv1.UDPProtocolType:
	case on != nil && on.protocol != l.Protocol:
		return problemf(gwv1.ListenerReasonProtocolConflict, "port %d already serves %s", l.Port, on.protocol)
	case on == nil && isHTTP(l.Protocol) && slices.ContainsFunc(siblings, func(s gwv1.Listener) bool { return s.Port == l.Port && s.Protocol != l.Protocol && isHTTP(s.Protocol) }):
		return problemf(gwv1.ListenerReasonProtocolConflict, "port %d cannot serve both HTTP and HTTPS", l.Port)
	case on != nil && on.byHost[l.host] != nil:
		return problemf(gwv1.ListenerReasonHostnameConflict, "another listener already has hostname %s on port %d", l.host, l.Port)
	}
	return nil
}

func (l *listener) unsupported() *problem {
	switch {
	case !isHTTP(l.Protocol):
		return problemf(gwv1.ListenerReasonUnsupportedProtocol, "protocol %s is not supported; use HTTP or HTTPS", l.Protocol)
	case l.Port == feed.AdminPort:
		return problemf(gwv1.ListenerReasonPortUnavailable, "port %d is the data plane's own, for probes and metrics", l.Port)
	}
	if mistake := mistakeInHost(l.host); mistake != "" {
		return problemf(gwv1.ListenerReasonUnsupportedValue, "%s", mistake)
	}
	return nil
}

func (l *listener) readKinds() {
	var supported []string
	if isHTTP(l.Protocol) {
		supported = []string{httpRouteKind, grpcRouteKind}
	}
	if l.AllowedRoutes == nil || len(l.AllowedRoutes.Kinds) == 0 {
		l.kinds = supported
		return
	}
	for _, k := range l.AllowedRoutes.Kinds {
		if kind := string(k.Kind); ptr.Deref(k.Group, gwv1.GroupName) != gwv1.GroupName || !slices.Contains(supported, kind) {
			l.unresolved = problemf(gwv1.ListenerReasonInvalidRouteKinds, "a listener for %s does not support the kind %s", l.Protocol, kind)
		} else if !slices.Contains(l.kinds, kind) {
			l.kinds = append(l.kinds, kind)
		}
	}
	if l.kinds == nil {
		l.broken = problemf(gwv1.ListenerReasonInvalid, "%s", l.unresolved.message)
	}
}

// readCertificates leaves a listener serving as long as one of its certificates is valid.
func (t *translation) readCertificates(l *listener, owner objects.Key) {
	var first *problem
	for _, ref := range ptr.Deref(l.TLS, gwv1.ListenerTLSConfig{}).CertificateRefs {
		c, p := t.certificate(owner, ref, string(gwv1.ListenerReasonInvalidCertificateRef))
		if first = cmp.Or(first, p); p == nil {
			c.Hosts = []string{l.host}
			l.certificates = append(l.certificates, c)
		}
	}
	if l.certificates == nil {
		first = cmp.Or(first, problemf(gwv1.ListenerReasonInvalidCertificateRef, "an HTTPS listener needs tls.certificateRefs"))
		l.broken = problemf(gwv1.ListenerReasonInvalid, "%s", first.message)
	}
	l.unresolved = cmp.Or(first, l.unresolved)
}

func (t *translation) clientRule(gateway *gwv1.Gateway, port int32) (rule clientRule) {
	if gateway.Spec.TLS == nil || gateway.Spec.TLS.Frontend == nil {
		return rule
	}
	validation := gateway.Spec.TLS.Frontend.Default.Validation
	for _, own := range gateway.Spec.TLS.Frontend.PerPort {
		if own.Port == port {
			validation = own.TLS.Validation
		}
	}
	if validation == nil {
		return rule
	}
	from := objects.KeyOf(gateway)
	var refs []reference
	for _, ref := range validation.CACertificateRefs {
		refs = append(refs, refer(from, ref.Group, ref.Kind, ref.Namespace, ref.Name))
	}
	rule.optional = validation.Mode == gwv1.AllowInsecureFallback
	if rule.authorities, rule.unresolved = t.authorities(from, refs, string(gwv1.ListenerReasonInvalidCACertificateKind)); rule.authorities == nil {
		rule.rejected = problemf(gwv1.ListenerReasonNoValidCACertificate, "no authority for clients' certificates is valid")
	}
	return rule
}

// listen returns the settings with a listener for each port that serves.
func (g *gatewayView) listen(settings *settings) *spec.Spec {
	base := settings.base
	for _, number := range slices.Sorted(maps.Keys(g.ports)) {
		if p := g.ports[number]; p.serves {
			base.Listeners = append(base.Listeners, settings.listenerOn(number, p.tls()))
		}
	}
	return &base
}

func (p *port) tls() *spec.ListenerTLS {
	if p.protocol != gwv1.HTTPSProtocolType {
		return nil
	}
	tls := &spec.ListenerTLS{Misdirected: true, ClientCAPEM: p.clients.authorities}
	if p.clients.optional {
		tls.ClientCert = "unverified"
	}
	for _, l := range p.listeners {
		if l.serves() {
			tls.Certificates = append(tls.Certificates, l.certificates...)
		}
	}
	return tls
}

// isolate gives a last route, for 404, to each listener that lies within another. Without it,
// the gateway would go on to the routes of less specific hosts.
func (g *gatewayView) isolate() *feed.Part {
	part := new(feed.Part)
	for _, number := range slices.Sorted(maps.Keys(g.ports)) {
		p := g.ports[number]
		var hosts []string
		for _, l := range p.listeners {
			if outer := p.listenerFor(widen(l.host)); outer != nil {
				hosts = append(hosts, l.host)
				l.overlaps, outer.overlaps = p.protocol == gwv1.HTTPSProtocolType, p.protocol == gwv1.HTTPSProtocolType
			}
		}
		if hosts != nil && p.serves {
			last := spec.Route{Name: "no route on " + portName(number), Listeners: []string{portName(number)}, Host: hosts, Path: []string{"/"}, Order: lastOrder}
			part.Routes = append(part.Routes, feed.Closed(&last, http.StatusNotFound))
		}
	}
	return part
}
