package translate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
	"example.com/plateau/kubernetes/internal/objects"
	"example.com/plateau/kubernetes/internal/provision"
)

// maxName leaves room for a suffix within the gateway's limit on names.
const maxName = 180

// A part is what one route or Ingress adds to one data plane.
type part struct {
	*feed.Part
	name         string
	owner, plane objects.Key
	// endpoints says where each upstream's servers are. They change often, so they are looked up apart.
	endpoints   []endpoints
	tlsPolicies []objects.Key
}

// A builder makes a part.
type builder struct {
	*translation
	site  *site
	owner objects.Key
	part  *part
	// origins has, for each of the part's routes, the rule that it came from.
	origins []string
	uses    map[string]int // of each route name
	// unresolved is the first reference that could not be followed.
	unresolved *problem
}

func (t *translation) newBuilder(s *site, owner objects.Object) *builder {
	key := objects.KeyOf(owner)
	return &builder{
		translation: t, site: s, owner: key, uses: map[string]int{},
		part: &part{Part: &feed.Part{Created: owner.GetCreationTimestamp().Unix()}, name: key.Namespace + "/" + key.Name + " " + key.Kind, owner: key, plane: s.key},
	}
}

func (b *builder) noteUnresolved(p *problem) { b.unresolved = cmp.Or(b.unresolved, p) }

// add names a route after its object and rule, for metrics and logs.
func (b *builder) add(r spec.Route, rule string) {
	name := provision.Shorten(b.owner.Kind+"/"+b.owner.Namespace+"/"+b.owner.Name+"/"+rule, maxName)
	if b.uses[name]++; b.uses[name] > 1 {
		r.Name = name + "#" + strconv.Itoa(b.uses[name])
	} else {
		r.Name = name
	}
	b.part.Routes, b.origins = append(b.part.Routes, r), append(b.origins, rule)
}

// failure is the status of a route or a share that cannot be served. gRPC clients read 503 as UNAVAILABLE.
func (b *builder) failure() int {
	if b.owner.Kind == grpcRouteKind {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// check closes each route that the gateway would refuse, and leaves out one whose very match is invalid.
// It returns the first mistake of each rule that has any.
func (b *builder) check() (mistakes map[string]string) {
	p := b.part
	s := spec.Spec{Redis: b.site.base.Redis, Upstreams: p.Upstreams, Auth: p.Auth, Limits: p.Limits}
	for _, l := range b.site.base.Listeners {
		s.Listeners = append(s.Listeners, spec.Listener{Name: l.Name, Address: l.Address})
	}
	mistakes, closed := map[string]string{}, map[string]bool{}
	for s.Routes = p.Routes; len(s.Routes) > 0; {
		found := gateway.Check(&s)
		if found == nil {
			break
		}
		byRoute := blame(found, len(s.Routes))
		if byRoute == nil { // the mistake is in what they share
			s.Upstreams, s.Auth, s.Limits, p.endpoints, byRoute = nil, nil, nil, nil, slices.Repeat([]string{found[0].Message}, len(s.Routes))
		}
		var routes []spec.Route
		var origins []string
		for i, r := range s.Routes {
			if byRoute[i] != "" {
				if mistakes[b.origins[i]] = cmp.Or(mistakes[b.origins[i]], byRoute[i]); closed[r.Name] {
					continue
				}
				r, closed[r.Name] = feed.Closed(&r, b.failure()), true
			}
			routes, origins = append(routes, r), append(origins, b.origins[i])
		}
		s.Routes, b.origins = routes, origins
	}
	p.Routes, p.Upstreams, p.Auth, p.Limits = s.Routes, s.Upstreams, s.Auth, s.Limits
	return mistakes
}

// blame returns the first mistake of each route, or nil if the first of all is in no route.
func blame(mistakes spec.Errors, routes int) (byRoute []string) {
	for _, mistake := range mistakes {
		var i int
		if _, err := fmt.Sscanf(mistake.Field, "Routes[%d]", &i); err != nil {
			break
		}
		if byRoute == nil {
			byRoute = make([]string, routes)
		}
		byRoute[i] = cmp.Or(byRoute[i], mistake.Message)
	}
	return byRoute
}

// useBackend adds a backend's upstream to the part, and returns its name.
func (b *builder) useBackend(from *backend) (upstream string, p *problem) {
	b.part.tlsPolicies = appendNew(b.part.tlsPolicies, from.tlsPolicies...)
	if from.problem != nil {
		return "", from.problem
	}
	u := from.upstream
	if u.TLS != nil {
		if b.site.clientProblem != nil {
			return "", problemf(unusableBackend, "the Gateway's client certificate is invalid: %s", b.site.clientProblem.message)
		}
		u.TLS = new(*u.TLS)
		u.TLS.Certificate = b.site.clientCertificate
	}
	if !slices.ContainsFunc(b.part.Upstreams, func(other spec.Upstream) bool { return other.Name == u.Name }) {
		b.part.Upstreams, b.part.endpoints = append(b.part.Upstreams, u), append(b.part.endpoints, from.endpoints)
	}
	return u.Name, nil
}
