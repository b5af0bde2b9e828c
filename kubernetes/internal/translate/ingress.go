package translate

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/api"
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
	// knowsClients is false while it is unclear which proxies stand before it.
	knowsClients bool
	status       networkingv1.IngressStatus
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
		c := &ingressClass{problem: settings.problem, knowsClients: settings.knowsClients, site: site{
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
		if !class.knowsClients && (b.template.Allow != nil || b.template.Deny != nil) {
			// A proxy's address would be taken for the client's, and it is often within an allowed private range.
			b.closed = true
			b.warn(closedReason, "source ranges cannot be checked without valid settings, so the Ingress refuses all requests")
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
		c.Hosts = tlsHosts(b.object, tls)
		for _, host := range c.Hosts {
			mistake = cmp.Or(mistake, mistakeInHost(host))
		}
		if mistake != "" {
			b.warn("InvalidCertificate", "%s; the default certificate is shown instead", mistake)
		} else if c.Hosts != nil {
			b.part.Certificates = append(b.part.Certificates, c)
		}
	}
}
