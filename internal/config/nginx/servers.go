package nginx

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/variable"
)

// A server is a server block.
type server struct {
	*scope
	listeners []*listener
	// entries are its locations in the order in which nginx would try them, were it to go one by one.
	entries []entry
	named   map[string]*location
	// readers has the scopes that read a variable which they do not set.
	readers map[string][]*scope
	// reroutes says that a request's target may change after it has arrived.
	reroutes bool
	routes   []*route
	// restarts match the paths of indexes, fallbacks and error pages, with which nginx starts from the top.
	restarts []pattern
	// backends has the URLs of the servers that they forward to, once that is needed.
	backends map[string]bool
}

func (s *server) primaryName() string {
	return strings.TrimPrefix(strings.ToLower(append(s.args("server_name"), "")[0]), ".")
}

func (s *server) requestURI() value {
	if s.reroutes {
		return ofKind(variable.OriginalTarget)
	}
	return ofKind(variable.RequestTarget)
}

func (s *server) trustsProxies() bool {
	return slices.ContainsFunc(s.listeners, func(l *listener) bool { return l.TrustedProxies != nil })
}

// byTLS returns a value that depends on whether the connection is encrypted. To Plateau's own
// {request.scheme}, the word of a trusted proxy counts too.
func (im *importer) byTLS(s *server, name, secure, plain string) value {
	t := table{from: ofKind(variable.ListenerName), fallback: literal(plain)}
	for _, l := range s.listeners {
		if l.secure {
			t.rows = append(t.rows, row{l.Name, literal(secure)})
		}
	}
	switch {
	case len(t.rows) == 0:
		return literal(plain)
	case len(t.rows) == len(s.listeners):
		return literal(secure)
	case name == "scheme" && !s.trustsProxies():
		return ofKind(variable.RequestScheme)
	}
	return im.addTable(name, t, nil)
}

func (im *importer) serverRoutes(s *server) []*route {
	im.arrange(s)
	if s.isOn("ssl_reject_handshake") && every(s.listeners, func(l *listener) bool { return l.secure }) {
		im.noteAt(s.get("ssl_reject_handshake"), "in place of ssl_reject_handshake, the connection is closed at the first request")
		return im.status(newState(s), noResponse)
	}
	s.reroutes = contains(s.Block, "rewrite", "try_files", "fastcgi_pass", "internal") || s.get("error_page") != nil || contains(s.Block, "error_page")
	var afterRewrite *state
	reached := false
	done := func(st state) []*route {
		if st.moved {
			afterRewrite = &st
			return im.reroute(st)
		}
		reached = reached || !st.isConditional()
		if st.isConditional() && !im.spend(len(s.entries)) {
			return nil
		}
		return im.locationRoutes(st)
	}
	routes := im.bounded(newState(s), s.directive, func() []*route { return im.run(im.firstState(s), rewritesOf(s.Block), done) })
	if !reached && afterRewrite != nil { // the locations take only what the server has rewritten
		st := newState(s)
		st.vars = im.withoutCaptures(*afterRewrite).vars
		routes = append(routes, im.locationRoutes(st)...)
	}
	return im.runServerRulesOnce(s, routes)
}

func (im *importer) locationRoutes(st state) (routes []*route) {
	// A rewritten path gets past the server's rules, so what those have taken may still come.
	st.changed, st.takenPaths = nil, nil
	st.taken = filter(st.taken, func(t test) bool { return !im.uses(text(t.subject), "{request.path") })
	var slashes []*route
	for _, e := range st.server.entries {
		own := im.entryRoutes(st, e)
		routes = append(routes, own...)
		slashes = append(slashes, im.folderRedirect(st, e, own)...)
	}
	return append(slashes, routes...)
}

// firstState binds the groups of the server's names.
func (im *importer) firstState(s *server) state {
	st := newState(s)
	rows := map[string][]row{}
	for _, host := range im.hosts(s) {
		if expr, isRegex := strings.CutPrefix(host, "~"); isRegex {
			for i, name := range regexp.MustCompile(expr).SubexpNames()[1:] {
				for _, name := range []string{strings.ToLower(name), matchGroup(i + 1)[0].Text} {
					rows[name] = append(rows[name], row{"~(?i)" + expr, matchGroup(i + 1)})
				}
			}
		}
	}
	for name, rows := range rows {
		st = st.with(name, func() (value, error) {
			return im.addTable(cmp.Or(strings.TrimLeft(name, "0123456789"), "host-part"), table{from: value{variable.Hostname}, rows: rows}, nil), nil
		})
	}
	return st
}

func (s *server) startsAgainAt(target value) {
	path, _, _ := cut(target, "?")
	if p := (pattern{regex, shape(path)}); !slices.Contains(s.restarts, p) {
		s.restarts = append(s.restarts, p)
	}
}

// runServerRulesOnce keeps the server's own rewrites from seeing a path that a rewrite has made.
// After one, nginx only chooses the location again. They do see the paths with which it starts again.
func (im *importer) runServerRulesOnce(s *server, routes []*route) (all []*route) {
	var targets []pattern
	for _, r := range routes {
		if p := (pattern{regex, r.goesTo}); r.goesTo != "" && !slices.Contains(targets, p) {
			targets = append(targets, p)
		}
	}
	mayBeSkipped := false // otherwise a rule that ignores the path has had its say already
	for _, rule := range routes {
		mayBeSkipped = mayBeSkipped || rule.goesTo != ""
		readsPath := len(rule.notPaths) > 0 || slices.ContainsFunc(rule.paths, func(p pattern) bool { return possible([]pattern{anyPath}, []pattern{p}) })
		all = append(all, rule)
		if !rule.ofServer || !mayBeSkipped && !readsPath || !rule.mayTake(targets) {
			continue
		}
		for _, p := range s.restarts {
			if !readsPath || !rule.mayTake([]pattern{p}) {
				continue
			}
			again := *rule
			again.paths = plus(rule.paths, p)
			if again.mayTake(targets) {
				im.lose(rule.source, "a route cannot tell an index, a fallback or an error page from the same path made by a rewrite")
				if !rule.refusesAll() {
					continue
				}
			}
			all = append(all, &again)
		}
		rule.when = plus(rule.when, equals(ofKind(variable.Reroutes), "0"))
	}
	return all
}

// mayTake reports whether a path that one of some patterns matches could be the route's.
func (r *route) mayTake(some []pattern) bool {
	return slices.ContainsFunc(some, func(p pattern) bool { return possible(plus(r.paths, p), r.notPaths) })
}

// readsElsewhere reports whether a scope other than l's needs a variable's value from earlier.
func (s *server) readsElsewhere(name string, l *location) bool {
	if s.readers == nil {
		s.readers = map[string][]*scope{}
		s.noteReads(s.parent, false)
		s.noteReads(s.scope, true)
	}
	return slices.ContainsFunc(s.readers[name], func(reader *scope) bool { return l == nil || reader != l.scope })
}

func (s *server) noteReads(in *scope, descend bool) {
	sets := map[string]bool{}
	var visit func(block []*directive)
	visit = func(block []*directive) {
		for _, d := range block {
			args := d.Args
			switch {
			case d.Name == "location" && descend && in.inner[d] != nil:
				s.noteReads(in.inner[d], true)
				continue
			case d.Name == "location", d.Name == "server", d.Name == "log_format", isRewrite(d) && in == s.scope:
				continue
			case d.Name == "set":
				args = args[1:]
			}
			for _, found := range reference.FindAllString(strings.Join(args, " "), -1) {
				if name := variableName(found); !sets[name] {
					s.readers[name] = append(s.readers[name], in)
				}
			}
			if d.Name == "set" {
				sets[variableName(d.Args[0])] = true
			}
			visit(d.Block)
		}
	}
	walk([]*directive{in.directive}, func(d *directive) {
		for _, group := range namedGroup.FindAllStringSubmatch(d.String(), -1) {
			sets[strings.ToLower(group[1])] = in.Name == "location"
		}
	})
	visit(in.Block)
}
