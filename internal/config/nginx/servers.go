package nginx

import (
	"cmp"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/config/nginx/pcre"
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

var hostName = regexp.MustCompile(`^(?:\*?\.)?[\w-]+(?:\.[\w-]+)*(?:\.\*|\.)?$`)

// hosts returns the server's names as routes take them. Those that no request can have are left out.
func (im *importer) hosts(s *server) (hosts []string) {
	for _, d := range s.own["server_name"] {
		for _, name := range d.Args {
			if name == "$hostname" {
				name, _ = os.Hostname()
			}
			_, err := netip.ParseAddr(strings.Trim(name, "[]"))
			switch expr, isRegex := strings.CutPrefix(name, "~"); {
			case isRegex:
				if forms, err := pcre.Translate(expr, false); err == nil && len(forms) == 1 && forms[0].IsPlain() {
					hosts = append(hosts, "~"+forms[0].Match)
				} else {
					im.lose(d, "%.60q cannot be written in RE2, so those names go to another server", name)
				}
			case name == "_" || err != nil && !hostName.MatchString(name):
			case name[0] == '.':
				hosts = append(hosts, strings.ToLower(name[1:]), "*"+strings.ToLower(name))
			default:
				hosts = append(hosts, strings.TrimSuffix(strings.ToLower(name), "."))
			}
		}
	}
	return hosts
}

// A site is some listeners of a server, on all of which it takes the same hosts. No hosts means any.
type site struct {
	listeners, hosts []string
}

// sites says where each server's routes apply. Every server takes every path, so no request falls through to another.
func (im *importer) sites() map[*server][]site {
	sites := map[*server][]site{}
	add := func(s *server, l *listener, hosts []string) {
		if i := slices.IndexFunc(sites[s], func(other site) bool { return slices.Equal(other.hosts, hosts) }); i >= 0 {
			sites[s][i].listeners = append(sites[s][i].listeners, l.Name)
		} else {
			sites[s] = append(sites[s], site{[]string{l.Name}, hosts})
		}
	}
	for _, l := range im.listeners {
		owned, taken := map[*server][]string{}, map[string]bool{}
		var patterns []pattern
		for _, s := range im.servers { // of two servers with one name, the first has it
			if !slices.Contains(s.listeners, l) {
				continue
			}
			for _, host := range im.hosts(s) {
				if !taken[host] {
					taken[host], owned[s] = true, append(owned[s], host)
				}
				if expr, isRegex := strings.CutPrefix(host, "~"); s != l.servers[0] && isRegex {
					patterns = append(patterns, pattern{regex, "(?i)" + expr})
				} else if s != l.servers[0] && strings.Contains(host, "*") {
					patterns = append(patterns, pattern{regex, hostExpr(host)})
				}
			}
		}
		for _, s := range l.servers[1:] {
			if owned[s] != nil {
				add(s, l, owned[s])
			} else {
				im.note("the server at line %d of %s gets no requests on %s, since it has no name of its own there", s.Line, s.File, l.Address)
			}
		}
		// The default server must name the hosts that another's pattern would take.
		if slices.ContainsFunc(owned[l.servers[0]], func(host string) bool {
			return slices.ContainsFunc(patterns, func(p pattern) bool { return strings.ContainsAny(host, "~*") || p.matches(host) })
		}) {
			add(l.servers[0], l, owned[l.servers[0]])
		}
		add(l.servers[0], l, nil)
	}
	return sites
}

func (im *importer) serverRoutes(s *server) []*route {
	im.arrange(s)
	s.reroutes = contains(s.Block, "rewrite", "try_files", "fastcgi_pass", "internal") || s.get("error_page") != nil || contains(s.Block, "error_page")
	routes := im.run(im.firstState(s), rewritesOf(s.Block), func(st state) (routes []*route) {
		if st.moved {
			return im.reroute(st)
		}
		st.changed = nil
		for _, e := range s.entries {
			routes = append(routes, im.entryRoutes(st, e)...)
		}
		return routes
	})
	runServerRulesOnce(routes)
	return routes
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
			return im.addTable(cmp.Or(strings.TrimLeft(name, "0123456789"), "host-part"), table{from: ofKind(variable.RequestHost), rows: rows}, nil), nil
		})
	}
	return st
}

// runServerRulesOnce keeps the server's own rewrites from seeing a path that a rewrite has made.
// After one, nginx only chooses the location again.
func runServerRulesOnce(routes []*route) {
	for _, rule := range routes {
		if !rule.ofServer || rule.Reroute == nil && !slices.ContainsFunc(slices.Concat(rule.paths, rule.notPaths), func(p pattern) bool { return p != anyPath }) {
			continue
		}
		if slices.ContainsFunc(routes, func(r *route) bool {
			return r.goesTo != "" && possible(plus(rule.paths, pattern{regex, r.goesTo}), rule.notPaths)
		}) {
			rule.when = plus(rule.when, equals(ofKind(variable.Reroutes), "0"))
		}
	}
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
