package translate

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/objects"
)

// A rule is an HTTPRoute's, or a GRPCRoute's in the same terms.
type rule struct {
	gwv1.HTTPRouteRule
	matches []match
}

// A match is in the gateway's terms.
type match struct {
	path string
	// rank is that of the path: the length of a prefix, or one of the constants.
	rank            int
	method          bool
	headers, params int
	when            spec.Conditions
}

const (
	maxPrefixRank = 4096
	regexRank     = maxPrefixRank + 1
	exactRank     = regexRank + 1
	// lastOrder comes after that of every match.
	lastOrder = 1
)

// route returns a route with the match's fields. Its order puts it where Gateway API does: by path, method, headers and
// parameters. That depends on no other route, so one can change alone. Ties go by position, which is by age.
func (m *match) route() spec.Route {
	const counts = 17 // of headers, and of parameters
	precedence := m.rank * 2
	if m.method {
		precedence++
	}
	r := spec.Route{Path: []string{m.path}, Exact: m.rank == exactRank, Order: -1 - ((precedence*counts+m.headers)*counts + m.params)}
	if m.when != nil {
		r.When = []spec.Conditions{m.when}
	}
	return r
}

// literalPath escapes what would be a wildcard to the gateway.
var literalPath = strings.NewReplacer("*", "%2A", ":", "%3A", "{", "%7B", "}", "%7D", " ", "%20")

func exactMatch(path string) match {
	if path = literalPath.Replace(path); strings.HasSuffix(path, "/") {
		path += "{$}"
	}
	return match{path: path, rank: exactRank}
}

func prefixMatch(path string) match {
	path = strings.TrimSuffix(path, "/")
	return match{path: literalPath.Replace(path) + "/", rank: min(len(path), maxPrefixRank)}
}

// wholeRegex is for an expression that must match all of a text.
func wholeRegex(expression string) string { return "~^(?:" + expression + ")$" }

// require adds a condition and returns 1, unless the variable has one already: only the first counts.
func (m *match) require(variable, value string, isRegex bool) (added int) {
	if slices.ContainsFunc(m.when, func(c spec.Condition) bool { return c.Variable == variable }) {
		return 0
	}
	if isRegex {
		value = wholeRegex(value)
	} else {
		value = "=" + value
	}
	m.when = append(m.when, spec.Condition{Variable: variable, Values: []string{value}})
	return 1
}

func (m *match) requireHeader(name, value string, isRegex bool) {
	variable := "header." + strings.ToLower(name)
	if variable == "header.host" {
		variable = "request.authority" // HTTP/2 has no such header
	}
	m.headers += m.require(variable, value, isRegex)
}

func httpMatch(from gwv1.HTTPRouteMatch) (m match) {
	path := ptr.Deref(from.Path, gwv1.HTTPPathMatch{})
	switch value := ptr.Deref(path.Value, "/"); ptr.Deref(path.Type, gwv1.PathMatchPathPrefix) {
	case gwv1.PathMatchExact:
		m = exactMatch(value)
	case gwv1.PathMatchRegularExpression:
		m = match{path: wholeRegex(value), rank: regexRank}
	default:
		m = prefixMatch(value)
	}
	if m.method = from.Method != nil; m.method {
		m.require("request.method", string(*from.Method), false)
	}
	for _, h := range from.Headers {
		m.requireHeader(string(h.Name), h.Value, ptr.Deref(h.Type, "") == gwv1.HeaderMatchRegularExpression)
	}
	for _, q := range from.QueryParams {
		m.params += m.require("query."+string(q.Name), q.Value, ptr.Deref(q.Type, "") == gwv1.QueryParamMatchRegularExpression)
	}
	return m
}

func grpcMatch(from gwv1.GRPCRouteMatch) (m match) {
	call := ptr.Deref(from.Method, gwv1.GRPCMethodMatch{})
	switch service, method := ptr.Deref(call.Service, ""), ptr.Deref(call.Method, ""); {
	case ptr.Deref(call.Type, "") == gwv1.GRPCMethodMatchRegularExpression:
		m = match{path: wholeRegex("/(?:" + cmp.Or(service, "[^/]+") + ")/(?:" + cmp.Or(method, "[^/]+") + ")"), rank: regexRank}
	case service != "" && method != "":
		m = exactMatch("/" + service + "/" + method)
	case service != "":
		m = prefixMatch("/" + service)
	case method != "":
		m = match{path: "/{service}/" + method, rank: 1}
	default:
		m = prefixMatch("/")
	}
	for _, h := range from.Headers {
		m.requireHeader(string(h.Name), h.Value, ptr.Deref(h.Type, "") == gwv1.GRPCHeaderMatchRegularExpression)
	}
	return m
}

func matchesOf[T any](list []T, convert func(T) match) (all []match) {
	if len(list) == 0 {
		list = make([]T, 1)
	}
	for _, item := range list {
		all = append(all, convert(item))
	}
	return all
}

func newRoute(object objects.Object) *route {
	r := &route{Object: object, key: objects.KeyOf(object)}
	switch o := object.(type) {
	case *gwv1.HTTPRoute:
		r.parents, r.hostnames = o.Spec.ParentRefs, texts(o.Spec.Hostnames)
		for _, from := range o.Spec.Rules {
			r.rules = append(r.rules, rule{from, matchesOf(from.Matches, httpMatch)})
		}
	case *gwv1.GRPCRoute:
		r.parents, r.hostnames = o.Spec.ParentRefs, texts(o.Spec.Hostnames)
		for _, from := range o.Spec.Rules {
			asHTTP := gwv1.HTTPRouteRule{Name: from.Name, Filters: httpFilters(from.Filters), SessionPersistence: from.SessionPersistence}
			for _, backend := range from.BackendRefs {
				asHTTP.BackendRefs = append(asHTTP.BackendRefs, gwv1.HTTPBackendRef{BackendRef: backend.BackendRef, Filters: httpFilters(backend.Filters)})
			}
			r.rules = append(r.rules, rule{asHTTP, matchesOf(from.Matches, grpcMatch)})
		}
	}
	return r
}

func httpFilters(list []gwv1.GRPCRouteFilter) (all []gwv1.HTTPRouteFilter) {
	for _, f := range list {
		all = append(all, gwv1.HTTPRouteFilter{
			Type: gwv1.HTTPRouteFilterType(f.Type), RequestMirror: f.RequestMirror, ExtensionRef: f.ExtensionRef,
			RequestHeaderModifier: f.RequestHeaderModifier, ResponseHeaderModifier: f.ResponseHeaderModifier,
		})
	}
	return all
}
