package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// byRealm divides the requests by the realm of auth_basic, if a map or the like chooses that. It may be "off" for some.
func (im *importer) byRealm(st state) (states []state) {
	source := st.scope.arg("auth_basic", "off")
	if realm, err := im.expand(st, source); err == nil && is(realm, variable.Var) {
		choices, _ := im.choices(st, realm, 0) // without any, basicAuth reports the realm
		for _, c := range choices {
			states = append(states, c.with(variableName(source), bound(c.value, nil)))
		}
	}
	if states == nil || !im.spend(len(states)) {
		return []state{st}
	}
	return states
}

func (im *importer) basicAuth(st state) state {
	d, file := st.scope.get("auth_basic"), st.scope.get("auth_basic_user_file")
	if d == nil || file == nil || d.Args[0] == "off" {
		return st.with("remote_user", bound(nil, nil))
	}
	realm, realmErr := im.expand(st, d.Args[0])
	name, err := im.expand(st, file.Args[0])
	if !realm.Constant() || !name.Constant() {
		err = errors.New("the file of basic auth must be fixed, and the realm one of some fixed texts")
	}
	if err = cmp.Or(realmErr, err); err != nil {
		st.gaps = plus(st.gaps, &flaw{d, err})
		return st.with("remote_user", bound(nil, nil))
	} else if realm.String() == "off" {
		return st.with("remote_user", bound(nil, nil))
	}
	auth := spec.Auth{Basic: &spec.BasicAuth{File: under(im.dir, name.String()), Realm: realm.String()}}
	st.guard.auth = plus(st.guard.auth, section(im, &im.spec.Auth, cmp.Or(slug(realm.String()), "basic"), auth, file))
	return st.with("remote_user", bound(value{{Kind: variable.Claim, Text: "sub"}}, nil))
}

// forwardAuth translates auth_request, with a verdict for each way through the location that is asked.
func (im *importer) forwardAuth(st state) (verdicts []verdict) {
	d := st.scope.get("auth_request")
	if d == nil || d.Args[0] == "off" {
		return []verdict{{state: st}}
	}
	routes, err := im.ask(st, d.Args[0], nil)
	if err != nil {
		st.gaps = plus(st.gaps, &flaw{d, err})
		return []verdict{{state: st}}
	}
	for _, r := range routes {
		v := verdict{state: st}
		v.selector, v.kind = r.selector, st.kind
		switch {
		case r.Respond == nil:
			v.state = im.withAuthService(v.state, d, r)
		case r.Respond.Status == http.StatusUnauthorized || r.Respond.Status == http.StatusForbidden:
			v.refusal = r.Respond.Status
		case r.Respond.Status/100 == 2:
			v.vouched = true
		default:
			v.refusal = http.StatusInternalServerError
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// withAuthService returns the state once the service that r forwards to has admitted the request.
func (im *importer) withAuthService(st state, d *directive, r *route) state {
	f := &spec.ForwardAuth{Upstream: r.Upstream, URL: cmp.Or(strings.TrimSuffix(r.Rewrite, "?"), "{request.target}"), Timeout: cmp.Or(r.Timeouts.FirstByte, time.Minute)}
	f.Host = cmp.Or(r.UpstreamHost, "{request.authority}")
	if f.Host == "{server}" {
		f.Host = ""
	}
	if edits := r.RequestHeaders; edits != nil {
		f.SetHeaders = edits.Set
		for _, name := range edits.Remove {
			f.SetHeaders = append(f.SetHeaders, spec.Pair{Name: name})
		}
	}
	asked := st.server.find(d.Args[0])
	f.Method = asked.arg("proxy_method", "")
	if asked.isOff("proxy_pass_request_headers") {
		f.SendHeaders = []string{"Cookie"}
	}
	if asked.arg("proxy_cache", "off") != "off" {
		im.noteAt(asked.get("proxy_cache"), "the decisions of an auth service are not cached; see cache under forward")
	}
	f.ErrorStatus, f.CookieStatuses = http.StatusInternalServerError, im.cookieStatuses(st)
	name := section(im, &im.spec.Auth, cmp.Or(slug(d.Args[0]), "forward"), spec.Auth{Forward: f}, d)
	st.guard.auth = plus(st.guard.auth, name)
	return im.withDecision(st, variable.Claim)
}

// cookieStatuses returns those of the responses to which the config adds the auth service's cookies.
func (im *importer) cookieStatuses(st state) []string {
	sets := filter(st.scope.all("auth_request_set"), func(d *directive) bool { return strings.EqualFold(d.Args[1], "$upstream_http_set_cookie") })
	adds := addedHeaders(st.scope)
	walk(st.server.Block, func(d *directive) { adds = plus(adds, d) }) // the location of an error page may add them too
	adds = filter(adds, func(d *directive) bool {
		return d.Name == "add_header" && strings.EqualFold(d.Args[0], "Set-Cookie") && strings.Contains(d.Args[1], "$")
	})
	if sets == nil || adds == nil {
		return []string{"none"}
	}
	im.noteAt(sets[0], "the client gets all of the auth service's cookies, and no shared cache may keep that response")
	if slices.ContainsFunc(adds, func(d *directive) bool { return len(d.Args) > 2 }) {
		return nil
	}
	return []string{"success"}
}

// withDecision binds the variables of auth_request_set. The headers of the service's response are variables of the given kind.
func (im *importer) withDecision(st state, kind variable.Kind) state {
	for _, d := range st.scope.all("auth_request_set") {
		v, err := im.expand(st, d.Args[1])
		v = slices.Clone(v)
		assumesOK := false
		for i, part := range v {
			switch {
			case part.Kind == variable.ResponseHeader:
				v[i].Kind = kind
			case part.Kind == variable.ResponseStatus && kind == variable.Claim:
				v[i], assumesOK = literal("200")[0], true
			}
		}
		st = st.with(variableName(d.Args[0]), func() (value, error) {
			if assumesOK {
				im.lose(d, "the status of a service that admits the request always reads as 200")
			}
			return v, err
		})
	}
	return st
}
