package translate

import (
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"example.com/plateau/kubernetes/internal/objects"
)

// This file has what an Ingress takes from the others of its class that share a host with it.

func ingressesWithTLS(host string) objects.Key { return objects.Key{Kind: "TLS ingresses", Name: host} }

func ingressesWithRegex(host string) objects.Key {
	return objects.Key{Kind: "regex ingresses", Name: host}
}

func ingressesWithPath(host, path string) objects.Key {
	return objects.Key{Kind: "path ingresses", Namespace: host, Name: strings.TrimSuffix(path, "/")}
}

func ingressIndexKeys(ingress *networkingv1.Ingress) (keys []objects.Key) {
	if isOn(ingress, "canary") {
		return nil
	}
	for _, tls := range ingress.Spec.TLS {
		for _, host := range tlsHosts(ingress, tls) {
			keys = append(keys, ingressesWithTLS(host))
		}
	}
	for _, rule := range ingress.Spec.Rules {
		if usesRegex(ingress) {
			keys = append(keys, ingressesWithRegex(rule.Host))
		}
		for _, path := range pathsOf(rule) {
			keys = append(keys, ingressesWithPath(rule.Host, path.Path))
		}
	}
	return keys
}

func pathsOf(rule networkingv1.IngressRule) []networkingv1.HTTPIngressPath {
	return ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths
}

func isOn(ingress *networkingv1.Ingress, annotation string) bool {
	on, _ := strconv.ParseBool(strings.TrimSpace(ingress.Annotations[annotationPrefix+annotation]))
	return on
}

func usesRegex(ingress *networkingv1.Ingress) bool {
	return isOn(ingress, "use-regex") || strings.TrimSpace(ingress.Annotations[annotationPrefix+"rewrite-target"]) != ""
}

func (b ingressBuilder) inClass(other *networkingv1.Ingress) bool {
	return b.classNameOf(other) == b.site.key.Name
}

func (b ingressBuilder) anyInClass(index objects.Key) bool {
	return slices.ContainsFunc(objects.Indexed[*networkingv1.Ingress](b.store, index), b.inClass)
}

// hasTLS reports whether any Ingress lists the host under tls.
func (b ingressBuilder) hasTLS(host string) bool {
	return host != "" && (b.anyInClass(ingressesWithTLS(host)) || b.anyInClass(ingressesWithTLS(widen(host))))
}

// olderWith returns the oldest Ingress before this one that has the same match for a host, or nil.
func (b ingressBuilder) olderWith(host, path string, m match) *networkingv1.Ingress {
	for _, other := range objects.Indexed[*networkingv1.Ingress](b.store, ingressesWithPath(host, path)) {
		if objects.KeyOf(other) == b.owner {
			break
		}
		for _, rule := range other.Spec.Rules {
			if rule.Host == host && b.inClass(other) && slices.ContainsFunc(pathsOf(rule), func(p networkingv1.HTTPIngressPath) bool {
				theirs, _ := b.match(other, host, p)
				return theirs.path == m.path && theirs.rank == m.rank
			}) {
				return other
			}
		}
	}
	return nil
}
