package main

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Each host gets a loopback address of its own, so ports stay as they are. Listeners are in
// 127.2.0.0/16, servers in 127.1.0.0/16, and clients in 127.3.0.0/16.
const (
	listenerNet, serverNet, clientNet = 2, 1, 3
	// resolvedHost is the resolver's answer for every name that is made from a request.
	resolvedHost = "127.1.255.254"
)

func loopback(network byte, n int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, network, byte(n / 250), byte(n%250 + 1)})
}

func (s *site) addListens() {
	for _, server := range s.http().own("server") {
		if first(server.own("listen")) == nil {
			server.begin("listen 80;")
		}
	}
}

func splitListen(address string) (host, port string) {
	if strings.HasPrefix(address, "unix:") {
		return address, "80"
	}
	if strings.Trim(address, "0123456789") == "" {
		return "*", address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "80"
	}
	if host == "0.0.0.0" {
		host = "*"
	}
	return host, port
}

// moveListens also writes HTTP/2 in the way that every version of nginx knows, and supplies certificates.
func (s *site) moveListens() {
	hosts := []string{"*"}
	for _, server := range s.http().own("server") {
		certified := server.setting("ssl_certificate") != nil || server.isOn("ssl_reject_handshake")
		for _, d := range server.own("listen") {
			if d.has("quic") || d.has("http3") {
				d.drop()
				continue
			}
			host, port := splitListen(d.arg(0))
			hosts = unique(append(hosts, host))
			d.setArg(0, fmt.Sprintf("%v:%s", loopback(listenerNet, slices.Index(hosts, host)), port))
			if i := slices.Index(d.args, "ipv6only="+d.option("ipv6only")); i >= 0 {
				d.setArg(i, "")
			}
			if d.has("ssl") && server.isOn("http2") && !d.has("http2") {
				d.addArg("http2")
			}
			if d.has("ssl") && !certified {
				d.precede("ssl_certificate cert; ssl_certificate_key key;")
				certified = true
			}
		}
	}
	for _, d := range s.find("http2") {
		d.drop()
	}
}

// address splits scheme://host:port/path into what precedes the host, the host, and the rest.
var address = regexp.MustCompile(`^([^/]*://)?(unix:[^:]+|\[[^\]]*\]|[^:/?]*?)((?:[:/?]|\$\{?(?:request_uri|uri|is_args)\b).*)?$`)

func (s *site) moveServers() {
	moved := map[*directive]bool{}
	for _, d := range s.find(passes...) {
		s.moveServer(d, 0, moved)
	}
	for _, upstream := range s.find("upstream") {
		for _, d := range upstream.own("server") {
			s.moveServer(d, 0, moved)
		}
	}
	for _, d := range s.find("proxy_redirect", "proxy_cookie_domain") {
		if parts := address.FindStringSubmatch(d.arg(0)); parts != nil && s.hosts[parts[2]] != "" {
			d.setArg(0, parts[1]+s.hosts[parts[2]]+parts[3])
		}
	}
	for _, d := range s.find("resolver") {
		d.file.replace(d.span, fmt.Sprintf("resolver %v ipv6=off;", s.resolver.Addr()))
	}
}

// moveServer replaces the host in an argument, or in each value of the variable that stands for it.
func (s *site) moveServer(d *directive, arg int, moved map[*directive]bool) {
	parts := address.FindStringSubmatch(d.arg(arg))
	if moved[d] || parts == nil || parts[2] == "" {
		return
	}
	moved[d] = true
	switch scheme, host, rest := parts[1], parts[2], parts[3]; {
	case strings.HasPrefix(host, "unix:"):
		// A socket's name may have only about 100 bytes.
		d.setArg(arg, scheme+"unix:"+filepath.Join(s.rig.Dir, s.hostAddress(host)+".sock")+rest)
	case variable.FindString(host) == host:
		for _, definition := range s.definitions(variableName(host)) {
			s.moveServer(definition, len(definition.args)-1, moved)
		}
	case variable.MatchString(host):
	case d.is("server") || s.upstream(host) == nil:
		if d.is(passes...) && !d.is("proxy_pass") && rest == "" {
			rest = ":9000" // the name of an upstream that a part does not define
		}
		d.setArg(arg, scheme+s.hostAddress(host)+rest)
	}
}

func (s *site) hostAddress(host string) string {
	if slices.Contains([]string{"localhost", "127.0.0.1", "0.0.0.0"}, host) {
		s.hosts[host] = "127.0.0.1"
	} else if s.hosts[host] == "" {
		s.hosts[host] = loopback(serverNet, len(s.hosts)).String()
	}
	return s.hosts[host]
}

// serversOf returns the addresses that a directive may send to. A socket's starts with a slash.
func (s *site) serversOf(d *directive) (addresses []string) {
	for _, value := range s.expand(d.arg(0)) {
		parts := address.FindStringSubmatch(value)
		if parts == nil {
			continue
		}
		scheme, host := parts[1], parts[2]
		port := "80"
		if strings.HasSuffix(scheme, "s://") {
			port = "443"
		}
		port = cmp.Or(strings.TrimPrefix(leadingPort.FindString(parts[3]), ":"), port)
		if socket, ok := strings.CutPrefix(host, "unix:"); ok {
			addresses = append(addresses, socket)
		} else if upstream := s.upstream(host); upstream != nil {
			for _, server := range upstream.own("server") {
				addresses = append(addresses, s.serversOf(server)...)
			}
		} else if slices.Contains(slices.Collect(maps.Values(s.hosts)), host) {
			addresses = append(addresses, host+":"+port)
		} else {
			addresses = append(addresses, resolvedHost+":"+port)
		}
	}
	return unique(addresses)
}

var leadingPort = regexp.MustCompile(`^:\d+`)

// sameServer reports whether two addresses are one, or are balanced between.
func (s *site) sameServer(a, b string) bool {
	return a == b || slices.ContainsFunc(s.find("upstream"), func(upstream *directive) bool {
		var active []string
		for _, d := range upstream.own("server") {
			if !d.has("backup") && !d.has("down") {
				active = append(active, s.serversOf(d)...)
			}
		}
		return slices.Contains(active, a) && slices.Contains(active, b)
	})
}

// A listener is an address of the gateway's, with what a client must know about it.
type listener struct {
	address                   string
	tls, http2, proxyProtocol bool
}

// listener takes its options from every server that listens there, as nginx does.
func (s *site) listener(address string) listener {
	l := listener{address: address}
	for _, d := range s.find("listen") {
		if d.arg(0) == address {
			l.tls = l.tls || d.has("ssl") || d.parent.isOn("ssl")
			l.http2 = l.http2 || d.has("http2")
			l.proxyProtocol = l.proxyProtocol || d.has("proxy_protocol")
		}
	}
	return l
}

func (s *site) listenAddresses() (addresses []string) {
	for _, d := range s.find("listen") {
		addresses = append(addresses, d.arg(0))
	}
	return unique(addresses)
}

// ranges returns the IPv4 addresses and ranges that the directives start with.
func ranges(directives []*directive) (prefixes []netip.Prefix) {
	for _, d := range directives {
		text := d.arg(0)
		if d.isEntry() {
			text = d.name
		}
		if !strings.Contains(text, "/") {
			text += "/32"
		}
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Addr().Is4() {
			prefixes = append(prefixes, prefix.Masked())
		}
	}
	return unique(prefixes)
}
