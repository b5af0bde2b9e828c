package translate

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

const httpPort, httpsPort = 80, 443

// classAnnotation is how an Ingress named its class before there was a field for it.
const classAnnotation = "kubernetes.io/ingress.class"

// An ingressClass is one data plane for all its Ingresses.
type ingressClass struct {
	site
	problem *problem
	status  networkingv1.IngressStatus
}

// A Warning is the reason and the message of an event.
type Warning struct{ Reason, Message string }

type ingressStatus struct {
	networkingv1.IngressStatus
	warnings []Warning
}

type ingressResult struct {
	part   *part
	status *ingressStatus
}

// ingressClass returns nil unless the class exists and is Plateau's.
func (t *translation) ingressClass(name string) *ingressClass {
	key := objects.KeyFor[networkingv1.IngressClass]("", name)
	return objects.Memo(t.store, derived("view", key), func() *ingressClass {
		object, _ := t.store.Find(key).(*networkingv1.IngressClass)
		if object == nil || object.Spec.Controller != api.ControllerName {
			return nil
		}
		settings := defaultSettings()
		if ref := object.Spec.Parameters; ref != nil {
			settings = t.settings(ptr.Deref(ref.APIGroup, ""), ref.Kind, ptr.Deref(ref.Namespace, ""), ref.Name)
		}
		c := &ingressClass{problem: settings.problem, site: site{
			key: key, name: types.NamespacedName{Namespace: t.namespace, Name: provision.NameFor(key)}, base: new(settings.base),
		}}
		c.base.Listeners = []spec.Listener{
			settings.listenerOn(httpPort, nil),
			settings.listenerOn(httpsPort, &spec.ListenerTLS{Certificates: settings.defaultCertificate}),
		}
		if c.problem == nil {
			owner := metav1.OwnerReference{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: key.Kind, Name: name, UID: object.UID}
			c.resources = &provision.DataPlane{NamespacedName: c.name, Owner: owner, Ports: []int32{httpPort, httpsPort}, Settings: settings.GatewaySettingsSpec}
		}
		for _, address := range t.addresses(&c.site) {
			c.status.LoadBalancer.Ingress = append(c.status.LoadBalancer.Ingress, networkingv1.IngressLoadBalancerIngress{IP: address.ip, Hostname: address.hostname})
		}
		return c
	})
}

// classNameOf takes the default class for an Ingress that names none, if there is just one.
func (t *translation) classNameOf(ingress *networkingv1.Ingress) string {
	if name := cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), ingress.Annotations[classAnnotation]); name != "" {
		return name
	}
	if defaults := objects.Indexed[*networkingv1.IngressClass](t.store, defaultIngressClasses); len(defaults) == 1 {
		return defaults[0].Name
	}
	return ""
}

// An ingressBuilder makes the part of one Ingress.
type ingressBuilder struct {
	*builder
	*annotations
	object *networkingv1.Ingress
}

// ingress returns nil for another controller's Ingress.
func (t *translation) ingress(key objects.Key) *ingressResult {
	return objects.Memo(t.store, derived("result", key), func() *ingressResult {
		object := t.store.Find(key).(*networkingv1.Ingress)
		class := t.ingressClass(t.classNameOf(object))
		if class == nil {
			return nil
		}
		b := ingressBuilder{t.newBuilder(&class.site, object), readAnnotations(object.Annotations), object}
		if class.problem != nil {
			b.warn(class.problem.reason, "%v: %s", class.key, class.problem.message)
		}
		if !b.canary {
			b.addCertificates()
			b.addPaths()
		}
		return &ingressResult{b.part, &ingressStatus{class.status, b.warnings}}
	})
}

// tlsHosts takes an entry that names no hosts to be for those of the rules.
func tlsHosts(ingress *networkingv1.Ingress, tls networkingv1.IngressTLS) (hosts []string) {
	if len(tls.Hosts) > 0 {
		return appendNew(nil, tls.Hosts...)
	}
	for _, rule := range ingress.Spec.Rules {
		if rule.Host != "" {
			hosts = appendNew(hosts, rule.Host)
		}
	}
	return hosts
}

func (b ingressBuilder) addCertificates() {
	for _, tls := range b.object.Spec.TLS {
		if tls.SecretName == "" {
			continue
		}
		c, mistake := b.keyPair(objects.KeyFor[corev1.Secret](b.owner.Namespace, tls.SecretName))
		if c.Hosts = tlsHosts(b.object, tls); mistake != "" {
			b.warn("InvalidCertificate", "%s; the default certificate is shown instead", mistake)
		} else if c.Hosts != nil {
			b.part.Certificates = append(b.part.Certificates, c)
		}
	}
}

// hasTLS reports whether any Ingress of the class lists the host under tls.
func (b ingressBuilder) hasTLS(host string) bool {
	return host != "" && slices.ContainsFunc([]string{host, widen(host)}, func(name string) bool {
		return slices.ContainsFunc(objects.Indexed[*networkingv1.Ingress](b.store, ingressesWithTLS(name)), func(other *networkingv1.Ingress) bool {
			return b.classNameOf(other) == b.site.key.Name
		})
	})
}

func (b ingressBuilder) addPaths() {
	var hosts []string
	for _, rule := range b.object.Spec.Rules {
		hosts = appendNew(hosts, rule.Host)
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			m := b.match(path)
			b.addPath(m.route(), rule.Host, cmp.Or(path.Path, "/"), path.Backend)
		}
	}
	if backend := b.object.Spec.DefaultBackend; backend != nil {
		if hosts == nil {
			hosts = []string{""}
		}
		for _, host := range hosts {
			b.addPath(spec.Route{Path: []string{"/"}, Order: lastOrder}, host, "", *backend)
		}
	}
	mistakes := b.check()
	for _, path := range slices.Sorted(maps.Keys(mistakes)) {
		b.warn(closedReason, "%s refuses its requests: %s", path, mistakes[path])
	}
}

// match puts the longest path first, as ingress-nginx does, whether it is an expression or not.
func (b ingressBuilder) match(from networkingv1.HTTPIngressPath) match {
	path, kind := cmp.Or(from.Path, "/"), ptr.Deref(from.PathType, networkingv1.PathTypeImplementationSpecific)
	rank := min(len(strings.TrimSuffix(path, "/")), maxPrefixRank)
	switch isPlain := regexp.QuoteMeta(strings.ReplaceAll(path, ".", "")) == strings.ReplaceAll(path, ".", ""); {
	case kind == networkingv1.PathTypeExact:
		return exactMatch(path)
	case b.useRegex && (kind != networkingv1.PathTypePrefix || !isPlain):
		return match{path: "~(?i)^(?:" + path + ")", rank: rank}
	case kind == networkingv1.PathTypePrefix || strings.HasSuffix(path, "/"):
		return prefixMatch(path)
	}
	return match{path: literalPath.Replace(path) + "*", rank: rank}
}

// addPath completes a route that has only its match. path is empty for the default backend.
func (b ingressBuilder) addPath(selection spec.Route, host, path string, backend networkingv1.IngressBackend) {
	name := host + cmp.Or(path, "/(default)")
	r := b.template
	r.Listeners, r.Path, r.Order, r.Exact = []string{portName(httpPort), portName(httpsPort)}, selection.Path, selection.Order, selection.Exact
	var when spec.Conditions
	if host != "" {
		r.Host = []string{host}
	}
	if domain, isWildcard := strings.CutPrefix(host, "*"); isWildcard { // it stands for one label only
		when = spec.Conditions{{Variable: "request.host", Values: []string{wholeRegex(`[^.]+` + regexp.QuoteMeta(domain) + `\.?`)}}}
		r.When = []spec.Conditions{when}
	}

	// A certificate authority comes by plain HTTP.
	if (b.forceRedirect || b.sslRedirect && b.hasTLS(host)) && !strings.HasPrefix(path, "/.well-known/acme-challenge") {
		plain := append(slices.Clip(when), spec.Condition{Variable: "request.scheme", Values: []string{"http"}})
		b.add(spec.Route{
			Listeners: r.Listeners[:1], Host: r.Host, Path: r.Path, Order: r.Order, When: []spec.Conditions{plain},
			Redirect: &spec.Redirect{To: "https://{request.host}{request.path}", Status: http.StatusPermanentRedirect, KeepPath: new(false)},
		}, name+" to https")
	}
	if status := b.complete(&r, name, backend); status != 0 {
		r = feed.Closed(&r, status)
	}
	b.add(r, name)
}

// complete adds the action and the policies, or else returns the status with which the route refuses its requests.
func (b ingressBuilder) complete(r *spec.Route, name string, backend networkingv1.IngressBackend) (refusal int) {
	if b.closed {
		return http.StatusInternalServerError
	}
	if backend.Service == nil {
		b.warn("BackendNotFound", "%s: only a Service can be a backend", name)
		return http.StatusServiceUnavailable
	}
	port := intstr.FromInt32(backend.Service.Port.Number)
	if backend.Service.Port.Name != "" {
		port = intstr.FromString(backend.Service.Port.Name)
	}
	var p *problem
	if r.Upstream, p = b.useBackend(b.backend(objects.KeyFor[corev1.Service](b.owner.Namespace, backend.Service.Name), port, b.options)); p != nil {
		b.warn(p.reason, "%s", p.message)
		return http.StatusServiceUnavailable
	}
	b.rewrite(r)
	if b.annotations.auth != nil {
		b.useAuth(r, *b.annotations.auth)
	}
	for _, limit := range b.limits {
		limit.Name = provision.Shorten("Ingress/"+b.owner.Namespace+"/"+b.owner.Name, maxName) + "/" + limit.Name
		b.useLimit(r, limit)
	}
	if p := b.applyPolicies(r, b.object, ""); p != nil {
		b.warn(closedReason, "the Ingress refuses its requests: %s", p.message)
		return http.StatusInternalServerError
	}
	return 0
}
