package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
)

// applyFilter fails the rule for a filter that it does not know. That may be there to keep clients out.
func (b *builder) applyFilter(a *action, f gwv1.HTTPRouteFilter) {
	switch {
	case f.RequestHeaderModifier != nil:
		edits := *f.RequestHeaderModifier
		if i := slices.IndexFunc(edits.Set, func(h gwv1.HTTPHeader) bool { return strings.EqualFold(string(h.Name), "Host") }); i >= 0 {
			a.UpstreamHost, edits.Set = gateway.Literal(edits.Set[i].Value), slices.Concat(edits.Set[:i], edits.Set[i+1:])
		}
		a.RequestHeaders = headerEdits(&edits)
	case f.ResponseHeaderModifier != nil:
		a.ResponseHeaders = headerEdits(f.ResponseHeaderModifier)
	case f.RequestRedirect != nil:
		a.redirect = f.RequestRedirect
	case f.URLRewrite != nil:
		a.UpstreamHost = cmp.Or(string(ptr.Deref(f.URLRewrite.Hostname, "")), a.UpstreamHost)
		a.Rewrite, a.ReplacePrefix = newPath(f.URLRewrite.Path)
	case f.RequestMirror != nil:
		if mirror := b.mirror(f.RequestMirror); mirror.Upstream != "" {
			a.Mirror = append(a.Mirror, mirror)
		}
	case f.CORS != nil:
		a.CORS = cors(f.CORS)
	case f.ExtensionRef != nil:
		p := problemf(gwv1.RouteReasonInvalidKind, "the filter %s %s is not one of Plateau's; attach a RoutePolicy instead", f.ExtensionRef.Kind, f.ExtensionRef.Name)
		b.noteUnresolved(p)
		a.fail(gwv1.RouteReasonUnsupportedValue, "%s", p.message)
	default:
		a.fail(gwv1.RouteReasonUnsupportedValue, "the filter %s is not supported", f.Type)
	}
}

// headerEdits keeps the first entry for a name. A header that is set need not be removed.
func headerEdits(f *gwv1.HTTPHeaderFilter) *spec.HeaderEdits {
	edits := new(spec.HeaderEdits)
	isFirst := func(seen map[string]bool, name string) bool {
		name = strings.ToLower(name)
		first := !seen[name]
		seen[name] = true
		return first
	}
	replaced, added := map[string]bool{}, map[string]bool{}
	for _, h := range f.Set {
		if isFirst(replaced, string(h.Name)) {
			edits.Set = append(edits.Set, spec.Pair{Name: string(h.Name), Value: gateway.Literal(h.Value)})
		}
	}
	for _, name := range f.Remove {
		if isFirst(replaced, name) {
			edits.Remove = append(edits.Remove, name)
		}
	}
	for _, h := range f.Add {
		if isFirst(added, string(h.Name)) {
			edits.Add = append(edits.Add, spec.HeaderValues{Name: string(h.Name), Values: []string{gateway.Literal(h.Value)}})
		}
	}
	return edits
}

var withoutBraces = strings.NewReplacer("{", "%7B", "}", "%7D")

// newPath returns at most one of a whole path, as text with variables, and a prefix.
func newPath(m *gwv1.HTTPPathModifier) (whole, prefix string) {
	rooted := func(path string) string { return "/" + withoutBraces.Replace(strings.TrimPrefix(path, "/")) }
	switch {
	case m != nil && m.ReplaceFullPath != nil:
		return gateway.Literal(rooted(*m.ReplaceFullPath)), ""
	case m != nil && m.ReplacePrefixMatch != nil:
		return "", rooted(*m.ReplacePrefixMatch)
	}
	return "", ""
}

// redirect takes the port from the filter, or else from the filter's scheme, or else from the listener.
func redirect(f *gwv1.HTTPRequestRedirectFilter, on *port) *spec.Redirect {
	wellKnown := map[string]int32{"http": 80, "https": 443}
	scheme, number := "{request.scheme}", on.number
	if f.Scheme != nil {
		scheme, number = *f.Scheme, wellKnown[*f.Scheme]
	}
	number = ptr.Deref(f.Port, number)
	r := &spec.Redirect{To: scheme + "://" + string(ptr.Deref(f.Hostname, "{request.host}")), Status: ptr.Deref(f.StatusCode, 0)}
	if number != wellKnown[ptr.Deref(f.Scheme, strings.ToLower(string(on.protocol)))] {
		r.To += ":" + portName(number)
	}
	var whole string
	if whole, r.ReplacePrefix = newPath(f.Path); r.ReplacePrefix == "" {
		r.To, r.KeepPath = r.To+cmp.Or(whole, "{request.path}"), new(false)
	}
	return r
}

func (b *builder) mirror(f *gwv1.HTTPRequestMirrorFilter) spec.Mirror {
	m := spec.Mirror{Upstream: b.upstream(f.BackendRef), Credentials: true}
	if f.Percent != nil {
		m.Share = fmt.Sprintf("%d%%", *f.Percent)
	} else if f.Fraction != nil {
		m.Share = fmt.Sprintf("%d/%d", f.Fraction.Numerator, ptr.Deref(f.Fraction.Denominator, 100))
	}
	return m
}

// cors gives an empty list its meaning in Gateway API, which is only what browsers always allow. To the gateway it means any.
func cors(f *gwv1.HTTPCORSFilter) *spec.CORS {
	orElse := func(list []string, fallback ...string) []string {
		if slices.Contains(list, "*") {
			return []string{"*"}
		}
		if list == nil {
			return fallback
		}
		return list
	}
	return &spec.CORS{
		Origins:     orElse(texts(f.AllowOrigins), "https://no-origin.invalid"),
		Methods:     orElse(texts(f.AllowMethods), "GET", "HEAD", "POST"),
		Headers:     orElse(texts(f.AllowHeaders), "Accept", "Accept-Language", "Content-Language"),
		Expose:      orElse(texts(f.ExposeHeaders)),
		Credentials: ptr.Deref(f.AllowCredentials, false),
		MaxAge:      time.Duration(min(cmp.Or(f.MaxAge, 5), maxSeconds)) * time.Second,

		ListAll:                  true,
		AnyOriginWithCredentials: true,
	}
}

// maxSeconds is the gateway's longest duration.
const maxSeconds = 365 * 24 * 60 * 60
