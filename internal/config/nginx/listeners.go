package nginx

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
)

// A listener is a socket, and the servers on it.
type listener struct {
	spec.Listener
	// source is its first listen directive.
	source     *directive
	host, port string
	secure     bool
	// servers has the default one first.
	servers    []*server
	hasDefault bool
	// hasIPv6 says that some listen is for an IPv6 address.
	hasIPv6 bool
	// remarks are comments for the config file.
	remarks []string
}

func (l *listener) hasUsualPort() bool {
	return l.port == "" || l.port == "443" && l.secure || l.port == "80" && !l.secure
}

// splitListen returns no host for every interface, since Plateau takes IPv4 and IPv6 on one socket.
func splitListen(address string) (host, port string, ok bool) {
	if strings.HasPrefix(address, "unix:") {
		return address, "", true
	}
	host, port, err := net.SplitHostPort(address)
	if strings.Trim(address, "0123456789") == "" {
		host, port = "", address
	} else if err != nil {
		host, port = strings.Trim(address, "[]"), "80"
	}
	if addr, err := netip.ParseAddr(host); host == "*" || err == nil && addr.IsUnspecified() {
		host = ""
	} else if host == "localhost" {
		host = "127.0.0.1"
	}
	n, err := strconv.ParseUint(port, 10, 16)
	return host, strconv.FormatUint(n, 10), err == nil && n > 0
}

func (im *importer) addListeners() error {
	for _, s := range im.servers {
		listens := s.own["listen"]
		if listens == nil {
			listens = []*directive{{Position: s.Position, Name: "listen", Args: []string{"80"}}}
		}
		for _, d := range listens {
			if err := im.listen(s, d); err != nil {
				return err
			}
		}
	}
	im.mergeAddresses()
	taken := map[string]bool{}
	for _, l := range im.listeners {
		l.Name = "http"
		if l.secure {
			l.Name = "https"
		}
		if !l.hasUsualPort() {
			l.Name += "-" + l.port
		}
		l.Name = unique(l.Name, func(name string) bool { return taken[name] })
		taken[l.Name] = true
		for _, s := range l.servers {
			s.listeners = append(s.listeners, l)
		}
		im.listenerSettings(l)
	}
	if drain := im.http.timeout("worker_shutdown_timeout"); drain > 0 {
		im.spec.DrainTimeout = &drain
	}
	return nil
}

func (im *importer) listen(s *server, d *directive) error {
	host, port, ok := splitListen(d.Args[0])
	if !ok {
		return d.Errorf("listen has %.40q, which is not an address like 80 or 127.0.0.1:8080", d.Args[0])
	}
	i := slices.IndexFunc(im.listeners, func(l *listener) bool { return l.host == host && l.port == port })
	if i < 0 {
		i = len(im.listeners)
		im.listeners = append(im.listeners, &listener{source: d, host: host, port: port})
	}
	l := im.listeners[i]
	has := func(flag string) bool { return slices.Contains(d.Args[1:], flag) }
	l.secure = l.secure || has("ssl") || has("quic") || s.isOn("ssl")
	l.hasIPv6 = l.hasIPv6 || strings.HasPrefix(d.Args[0], "[")
	l.ProxyProtocol = l.ProxyProtocol || has("proxy_protocol")
	l.HTTP3 = l.HTTP3 || has("quic") && !s.isOff("http3")
	if (has("default_server") || has("default")) && !l.hasDefault {
		l.hasDefault = true
		l.servers = append([]*server{s}, filter(l.servers, func(other *server) bool { return other != s })...)
	} else if !slices.Contains(l.servers, s) {
		l.servers = append(l.servers, s)
	}
	return nil
}

// mergeAddresses moves the servers of a single address to the listener for every address on that
// port, if there is one. nginx tells the two apart after accepting, and Plateau cannot.
func (im *importer) mergeAddresses() {
	all := slices.Clone(im.listeners)
	im.listeners = slices.DeleteFunc(im.listeners, func(l *listener) bool {
		i := slices.IndexFunc(all, func(other *listener) bool { return other != l && other.host == "" && other.port == l.port })
		if i < 0 {
			return false
		}
		for _, s := range l.servers {
			if slices.Contains(all[i].servers, s) {
				continue
			}
			f := flawf(l.source, "port %s is also open on every address, and Plateau does not tell addresses of one port apart", l.port)
			if addr, err := netip.ParseAddr(l.host); err != nil || !addr.IsGlobalUnicast() || addr.IsPrivate() || l.secure && !all[i].secure {
				s.gaps = append(s.gaps, f)
			}
			im.add(f, false)
			all[i].servers = append(all[i].servers, s)
		}
		return true
	})
}

func (im *importer) listenerSettings(l *listener) {
	l.Address = l.host
	if l.port != "" {
		l.Address = net.JoinHostPort(l.host, l.port)
	} else {
		l.Address = "unix:" + under(im.prefix, strings.TrimPrefix(l.host, "unix:"))
	}
	if l.host == "" && !l.hasIPv6 {
		im.note("port %s is open to IPv6 too; to prevent that, give its listener one of the machine's IPv4 addresses", l.port)
	}
	l.RefuseMethods = []string{http.MethodTrace} // as nginx always does
	main := l.servers[0]
	l.Timeouts = spec.ListenerTimeouts{Head: main.timeout("client_header_timeout"), Idle: main.timeout("keepalive_timeout")}
	if main.get("keepalive_timeout") != nil && l.Timeouts.Idle == 0 {
		l.KeepAlive = new(false)
	}
	if l.Timeouts.Idle < time.Second {
		l.Timeouts.Idle = 0
	}
	if d := main.get("large_client_header_buffers"); d != nil {
		size, _ := parseSize(d.Args[1])
		if total := min(size, 1<<20) * int64(min(main.number(d.Name, 0), 1<<10)); total > 64<<10 {
			l.MaxHeadSize = min(total, 1<<20)
		}
	}
	im.trustProxies(l)
	if l.secure {
		im.listenerTLS(l)
	}
}

// realIP is how a server finds the client's address behind a proxy.
type realIP struct {
	// from has the proxies, between spaces. header is empty for all of X-Forwarded-For, as is Plateau's default.
	from, header string
}

func (im *importer) realIP(s *server) realIP {
	var from []string
	for _, d := range s.all("set_real_ip_from") {
		if _, ok := parseRange(d.Args[0]); ok {
			from = append(from, d.Args[0])
		} else {
			im.lose(d, "trusted_proxies takes only addresses and ranges")
		}
	}
	header := s.arg("real_ip_header", "X-Real-IP")
	if len(from) == 0 || strings.EqualFold(header, "X-Forwarded-For") && s.isOn("real_ip_recursive") {
		header = ""
	}
	return realIP{strings.Join(from, " "), header}
}

func (im *importer) trustProxies(l *listener) {
	var shared realIP
	for _, s := range l.servers {
		shared = cmp.Or(shared, im.realIP(s))
	}
	l.TrustedProxies = strings.Fields(shared.from)
	if shared.header != "proxy_protocol" {
		l.ClientIPHeader = shared.header
	} else if !l.ProxyProtocol {
		l.TrustedProxies = nil
	}
	if len(l.TrustedProxies) == 0 {
		l.TrustedProxies = nil
		if l.ProxyProtocol {
			l.TrustedProxies = []string{"all"}
			im.lose(l.source, "the address in the PROXY header always counts as the client's; name the balancers in trusted_proxies")
		}
	}
	for _, s := range l.servers {
		own := im.realIP(s)
		walk(s.Block, func(d *directive) {
			if d.Name == "set_real_ip_from" && !slices.Contains(s.Block, d) ||
				d.Name == "real_ip_header" && own.from != "" && !slices.Contains(s.Block, d) {
				im.lose(d, "trusted proxies are the same for all routes of a listener")
			}
		})
		if own == shared || !contains(s.Block, "proxy_pass", "fastcgi_pass", "grpc_pass", "allow", "deny") {
			continue
		}
		f := flawf(s.directive, "it trusts other proxies than a server that shares its port, and Plateau has one list for a listener")
		im.add(f, false)
		if contains(s.Block, "allow", "deny") || s.get("allow", "deny") != nil {
			s.gaps = append(s.gaps, f)
		}
	}
}
