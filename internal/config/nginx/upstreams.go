package nginx

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
)

// schemes has Plateau's scheme for each of a module's.
var schemes = map[[2]string]string{
	{"proxy", "http"}: "http", {"proxy", "https"}: "https", {"fastcgi", ""}: "fastcgi",
	{"grpc", ""}: "h2c", {"grpc", "grpc"}: "h2c", {"grpc", "grpcs"}: "https",
}

func (im *importer) upstreamBlock(to destination) *directive {
	return im.upstreamBlocks[strings.ToLower(to.authority)]
}

// upstream adds the upstream for a destination, and returns its name and how many servers it has.
// One block makes several if locations reach it in different ways.
func (im *importer) upstream(st state, to destination, scripts *spec.FastCGI) (name string, servers int, err error) {
	scheme := schemes[[2]string{to.module, to.scheme}]
	if scheme == "" {
		return "", 0, errors.New("it does not start with a scheme that nginx knows, such as http://")
	}
	u := spec.Upstream{FastCGI: scripts, Timeouts: spec.UpstreamTimeouts{Connect: st.scope.timeout(to.module + "_connect_timeout")}}
	block, serverName := im.upstreamBlock(to), ""
	if block == nil {
		url, err := im.serverURL(scheme, proxyHostOrSocket(to))
		if err != nil {
			return "", 0, err
		}
		name, u.Servers = nameForAddress(to), []spec.Server{{URL: url}}
		if host, _, _ := strings.Cut(to.authority, ":"); to.hasVariables() && net.ParseIP(host) == nil && host != "unix" && !strings.HasPrefix(host, "[") {
			im.useResolver(st.scope)
		}
	} else {
		name, serverName = block.Args[0], block.Args[0]
		if !strings.Contains(name, ".") && !st.scope.isOn(to.module+"_ssl_verify") {
			serverName = ""
		}
		if err := im.readUpstreamBlock(st, block, scheme, &u); err != nil {
			return "", 0, err
		}
	}
	if scheme == "https" {
		u.TLS = im.upstreamTLS(st, to.module, serverName)
		if to.module == "proxy" {
			u.HTTP2 = new(false)
		}
	}
	if _, taken := im.origins[sectionID{"Upstream", name}]; to.module == "grpc" && (taken || block != nil && !strings.Contains(name, "grpc")) {
		name += "-grpc"
	}
	return section(im, &im.spec.Upstreams, name, u, cmp.Or(block, to.directive)), len(u.Servers), nil
}

func proxyHostOrSocket(to destination) string {
	if strings.HasPrefix(to.authority, "unix:") || to.module == "fastcgi" {
		return to.authority
	}
	return proxyHost(to)
}

func (im *importer) serverURL(scheme, address string) (string, error) {
	socket, isSocket := strings.CutPrefix(address, "unix:")
	switch {
	case !isSocket:
		return scheme + "://" + address, nil
	case scheme == "https":
		return "", errors.New("Plateau speaks no TLS over a Unix socket") //nolint:staticcheck // a name
	}
	return strings.TrimPrefix(scheme+"+unix:", "http+") + under(im.prefix, socket), nil
}

// nameForAddress names an upstream after its host, or after its port if the host says little.
func nameForAddress(to destination) string {
	if socket, ok := strings.CutPrefix(to.authority, "unix:"); ok {
		return cmp.Or(slug(strings.TrimSuffix(socket[strings.LastIndexByte(socket, '/')+1:], ".sock")), "socket")
	}
	host, port, err := net.SplitHostPort(to.authority)
	if err != nil {
		host = to.authority
	}
	if addr, err := netip.ParseAddr(host); host == "localhost" || err == nil && (addr.IsLoopback() || addr.IsUnspecified()) {
		return strings.TrimSuffix("local-"+port, "-")
	} else if err == nil {
		return slug(to.authority)
	}
	return cmp.Or(slug(host), "app")
}

var (
	tunesPool = anyOf(`keepalive\w* zone least_conn least_time random fair ntlm resolver_timeout`)
	hasPort   = regexp.MustCompile(`:\d+$|^unix:`)
)

func (im *importer) readUpstreamBlock(st state, block *directive, scheme string, u *spec.Upstream) error {
	u.Balance.Method = "round_robin"
	for _, d := range block.Block {
		switch {
		case d.Name == "server" && len(d.Args) > 0:
			if err := im.addServer(st, d, scheme, u); err != nil {
				return err
			}
		case d.Name == "ip_hash":
			u.Balance = spec.Balance{Hash: "{client.ip}", MaxLoad: "off"}
		case d.Name == "hash" && len(d.Args) > 0:
			if key, err := im.expand(st, d.Args[0]); err != nil || key.Constant() {
				im.lose(d, "%v", cmp.Or(err, errors.New("its key has no variable")))
			} else {
				u.Balance = spec.Balance{Hash: text(key), MaxLoad: "off"}
			}
		case d.Name == "sticky" && len(d.Args) > 1 && d.Args[0] == "cookie":
			lifetime, _ := parseTime(option(d.Args, "expires"))
			u.Balance.Cookie = &spec.AffinityCookie{Name: d.Args[1], MaxAge: min(lifetime, year), Path: option(d.Args, "path"), Domain: option(d.Args, "domain")}
		case d.Name == "resolver":
			im.useResolver(&scope{own: map[string][]*directive{"resolver": {d}}})
		case tunesPool.MatchString(d.Name):
			if slices.Contains([]string{"least_conn", "least_time", "fair"}, d.Name) {
				u.Balance.Method = ""
			} else {
				im.skip(d.Name)
			}
		case d.Name != "include" || d.Unread != nil:
			im.lose(d, "%v", cmp.Or(d.Unread, errors.New(whyMissing(d.Name))))
		}
	}
	switch len(u.Servers) {
	case 0:
		return errors.New("its upstream has no server that is up")
	case 1:
		u.Servers[0].Weight = 0
		if u.Balance.Hash == "" {
			u.Balance.Method = ""
		}
	default:
		u.Retries = retries(nil, 0, len(u.Servers))
	}
	if u.Balance.Hash != "" {
		im.note("a hash keeps each key on one server, but not on the one that nginx chose")
	}
	return nil
}

func (im *importer) addServer(st state, d *directive, scheme string, u *spec.Upstream) error {
	address := d.Args[0]
	if !hasPort.MatchString(address) && scheme != "http" {
		address += ":80" // whatever the scheme
	}
	url, err := im.serverURL(scheme, address)
	if err != nil || slices.Contains(d.Args, "down") {
		return err
	}
	if slices.Contains(d.Args, "resolve") {
		im.useResolver(st.scope)
	}
	if n := option(d.Args, "max_conns"); n != "" && n != "0" || option(d.Args, "service") != "" {
		im.lose(d, "a server has no max_conns or service of its own; see overload.max_limit")
	}
	weight, _ := strconv.Atoi(cmp.Or(option(d.Args, "weight"), "1"))
	i := slices.IndexFunc(u.Servers, func(s spec.Server) bool { return s.URL == url })
	if i >= 0 {
		u.Servers[i].Weight = max(u.Servers[i].Weight, 1) + weight
		return nil
	}
	if weight == 1 {
		weight = 0
	}
	u.Servers = append(u.Servers, spec.Server{URL: url, Weight: weight, Backup: slices.Contains(d.Args, "backup")})
	return nil
}

// ownRetries returns nil unless the scope has settings that replace those of the upstream.
func ownRetries(s *scope, module string, servers int) *spec.Retries {
	cases, tries := module+"_next_upstream", module+"_next_upstream_tries"
	if s.get(cases, tries) == nil || servers == 1 {
		return nil
	}
	return retries(s.args(cases), s.number(tries, 0), servers)
}

// retries translates the arguments of proxy_next_upstream. With no limit on tries, each server gets one.
func retries(cases []string, tries, servers int) *spec.Retries {
	const most = 10
	r := &spec.Retries{OnTimeout: cases == nil || slices.Contains(cases, "timeout"), AnyMethod: slices.Contains(cases, "non_idempotent")}
	for _, name := range cases {
		if status, err := strconv.Atoi(strings.TrimPrefix(name, "http_")); err == nil {
			r.Statuses = append(r.Statuses, status)
		}
	}
	if tries <= 0 || tries > servers {
		tries = servers
	}
	if slices.Contains(cases, "off") || tries == 1 {
		return &spec.Retries{Count: new(0)}
	}
	r.Count = new(min(tries-1, most))
	return r
}

// useResolver has Plateau ask the scope's resolver. nginx asks it only for names that it looks up as it runs.
func (im *importer) useResolver(s *scope) {
	for _, address := range s.args("resolver") {
		address = strings.TrimSuffix(address, ":53")
		_, withPort := netip.ParseAddrPort(address)
		if addr, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil {
			address = addr.String()
		} else if strings.Contains(address, "=") {
			continue
		} else if withPort != nil {
			im.lose(s.get("resolver"), "dns.servers takes only addresses")
			continue
		}
		if !slices.Contains(im.spec.DNS.Servers, address) {
			im.spec.DNS.Servers = append(im.spec.DNS.Servers, address)
		}
	}
}
