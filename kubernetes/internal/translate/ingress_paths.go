package translate

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

func (b ingressBuilder) addPaths() {
	var hosts []string
	for _, rule := range b.object.Spec.Rules {
		hosts = appendNew(hosts, rule.Host)
		for _, path := range pathsOf(rule) {
			if m, err := b.match(b.object, rule.Host, path); err != nil {
				b.closeStartOf(rule.Host, path.Path, err)
			} else if older := b.olderWith(rule.Host, path.Path, m); older != nil {
				b.warn("PathTaken", "%s%s is served by the older %v", rule.Host, path.Path, objects.KeyOf(older))
			} else {
				b.addPath(m.route(), rule.Host, cmp.Or(path.Path, "/"), path.Backend)
			}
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
// As there, one Ingress turns on expressions for its whole host. That changes only paths with an operator.
func (b ingressBuilder) match(ingress *networkingv1.Ingress, host string, from networkingv1.HTTPIngressPath) (match, error) {
	path, kind := cmp.Or(from.Path, "/"), ptr.Deref(from.PathType, networkingv1.PathTypeImplementationSpecific)
	rank := min(len(strings.TrimSuffix(path, "/")), maxPrefixRank)
	switch {
	case kind == networkingv1.PathTypeExact:
		return exactMatch(path), nil
	case usesRegex(ingress) && kind != networkingv1.PathTypePrefix,
		strings.ContainsAny(path, regexOperators) && b.anyInClass(ingressesWithRegex(host)):
		_, err := regexp.Compile(path)
		return match{path: "~(?i)^(?:" + path + ")", rank: rank}, err
	case kind == networkingv1.PathTypePrefix || strings.HasSuffix(path, "/"):
		return prefixMatch(path), nil
	}
	return match{path: literalPath.Replace(path) + "*", rank: rank}, nil
}

// regexOperators lacks the dot, which is common in plain paths.
const regexOperators = `\+*?()|[]{}^$`

// closeStartOf stands in for an expression that RE2 cannot read, such as one that looks ahead. It worked in
// ingress-nginx, so its requests will come, and they must not fall to a path that may be less protected.
func (b ingressBuilder) closeStartOf(host, expression string, err error) {
	start := expression[:strings.IndexAny(expression+"$", regexOperators+".")]
	if len(start) > 1 && strings.IndexAny(expression, "?*{") == len(start) { // its last character is optional
		_, size := utf8.DecodeLastRuneInString(start)
		start = start[:len(start)-size]
	}
	m := match{path: "~(?i)^" + start, rank: min(len(start), maxPrefixRank)}
	r := onHost(m.route(), host)
	b.add(feed.Closed(&r, http.StatusInternalServerError), host+expression)
	b.warn(closedReason, "the paths that start with %s%s refuse their requests: %v", host, start, err)
}

// onHost puts a route on both listeners, for a rule's host.
func onHost(r spec.Route, host string) spec.Route {
	r.Listeners = []string{portName(httpPort), portName(httpsPort)}
	if host != "" {
		r.Host = []string{host}
	}
	if domain, isWildcard := strings.CutPrefix(host, "*"); isWildcard { // it stands for one label only
		r.When = []spec.Conditions{{{Variable: "request.host", Values: []string{wholeRegex(`[^.]+` + regexp.QuoteMeta(domain) + `\.?`)}}}}
	}
	return r
}

// addPath completes a route that has only its match. path is empty for the default backend.
func (b ingressBuilder) addPath(selection spec.Route, host, path string, backend networkingv1.IngressBackend) {
	name := host + cmp.Or(path, "/(default)")
	r := onHost(b.template, host)
	r.Path, r.Order, r.Exact = selection.Path, selection.Order, selection.Exact

	// A certificate authority comes by plain HTTP.
	if (b.forceRedirect || b.sslRedirect && b.hasTLS(host)) && !strings.HasPrefix(path, "/.well-known/acme-challenge") {
		plain := append(slices.Concat(r.When...), spec.Condition{Variable: "request.scheme", Values: []string{"http"}})
		b.add(spec.Route{
			Listeners: r.Listeners[:1], Host: r.Host, Path: r.Path, Order: r.Order, When: []spec.Conditions{plain},
			Redirect: &spec.Redirect{To: "https://{request.host}{request.path}", Status: http.StatusPermanentRedirect, KeepPath: new(false)},
		}, name+" to https")
	}
	if status := b.complete(&r, host, name, backend); status != 0 {
		r = feed.Closed(&r, status)
	}
	b.add(r, name)
}

// complete adds the action and the policies, or else returns the status with which the route refuses its requests.
func (b ingressBuilder) complete(r *spec.Route, host, name string, backend networkingv1.IngressBackend) (refusal int) {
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
	if b.forwardAuth != nil {
		b.useAuth(r, b.authFor(host))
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
