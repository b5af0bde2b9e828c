package nginx

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

// ask returns the routes that answer a request of nginx's own.
func (im *importer) ask(st state, path string, args value) ([]*route, error) {
	if !strings.HasPrefix(path, "/") || strings.ContainsAny(path, "$?") {
		return nil, errors.New("it is not a fixed path")
	}
	own := st
	own.asked, own.inPage, own.args, own.gaps, own.hops, own.guard = true, true, args, nil, 0, guard{}
	routes := im.jump(own, path)
	switch {
	case len(routes) == 0 || !im.spend(len(routes)):
		return nil, errTooComplex
	case !every(routes, func(r *route) bool { return r.gaps == nil }):
		return nil, errors.New("its location cannot be carried over")
	case !every(routes, func(r *route) bool {
		return r.Files == nil && (r.Respond != nil || r.Upstream != "" && r.FastCGI == nil)
	}):
		return nil, errors.New("its location has no proxy_pass")
	}
	return routes, nil
}

func (im *importer) mirrors(st state) (mirrors []spec.Mirror) {
	for _, d := range st.scope.all("mirror") {
		if d.Args[0] == "off" {
			return nil
		}
		if routes, err := im.ask(st, d.Args[0], st.args); err != nil {
			im.lose(d, "%v", err)
		} else if len(routes) > 1 {
			im.lose(d, "its location does different things for different requests")
		} else if r := routes[0]; r.Respond == nil {
			m := spec.Mirror{
				Upstream: r.Upstream, Credentials: true, Rewrite: cmp.Or(r.Rewrite, "{request.target}"),
				UpstreamHost: cmp.Or(r.UpstreamHost, "{client}"), RequestHeaders: r.RequestHeaders,
			}
			if st.scope.isOff("mirror_request_body") {
				m.Body = new(false)
			}
			mirrors = append(mirrors, m)
		}
	}
	return mirrors
}

// isAsked reports whether a location is there for auth_request or mirror, which need no route.
func (s *server) isAsked(l *location) (asked bool) {
	walk(slices.Concat(s.Block, s.parent.own["auth_request"], s.parent.own["mirror"]), func(d *directive) {
		asked = asked || (d.Name == "auth_request" || d.Name == "mirror") && strings.HasPrefix(last(d.Args), "/") && s.find(d.Args[0]).location == l
	})
	return asked
}
