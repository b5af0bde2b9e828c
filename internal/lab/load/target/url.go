package target

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"example.com/plateau/internal/lab/result"
)

// An Origin is what a request connects to.
type Origin struct {
	// Scheme is "http", "https", "h2c", "ws" or "wss", or "h2" for https that must offer HTTP/2.
	Scheme string
	// Host is a name in ASCII, or an address without brackets.
	Host string
	Port uint16
}

// String returns host:port.
func (o Origin) String() string { return net.JoinHostPort(o.Host, strconv.Itoa(int(o.Port))) }

// Secure reports whether connections use TLS.
func (o Origin) Secure() bool { return o.Scheme == "https" || o.Scheme == "h2" || o.Scheme == "wss" }

// WebSocket reports whether connections become WebSockets.
func (o Origin) WebSocket() bool { return o.Scheme == "ws" || o.Scheme == "wss" }

type parsedURL struct {
	origin    Origin
	user      *url.Userinfo
	authority string
	path      string
}

var (
	defaultPorts = map[string]uint16{"http": 80, "h2c": 80, "https": 443, "ws": 80, "wss": 443}
	hostName     = regexp.MustCompile(`^[\w.-]+$`)
	// Container names have underscores, which the strict profile refuses.
	hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false))
)

func parseURL(raw string) (parsedURL, error) {
	raw = strings.TrimSpace(raw)
	parsed, err := splitURL(raw)
	if err != nil {
		err = fmt.Errorf("bad URL %.200q: %w", result.RedactURL(raw), err)
	}
	return parsed, err
}

// splitURL gives only the authority to net/url, which would respell the path.
func splitURL(raw string) (parsedURL, error) {
	scheme, rest, ok := strings.Cut(raw, "://")
	scheme = strings.ToLower(scheme)
	port := defaultPorts[scheme]
	if !ok || port == 0 {
		return parsedURL{}, errors.New("it must start with http://, https:// or h2c://, or with ws:// or wss://")
	}
	rest, _, _ = strings.Cut(rest, "#")
	authority, path := rest, ""
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		authority, path = rest[:i], rest[i:]
	}
	if strings.Contains(authority, "{{") {
		return parsedURL{}, errors.New("placeholders work in the path and query, not in the host")
	}
	u, err := url.Parse("//" + authority)
	if err != nil || u.Hostname() == "" {
		return parsedURL{}, errors.New("it has no valid host and port")
	}
	host := u.Hostname()
	if _, err := netip.ParseAddr(host); err != nil {
		if host, err = hostNames.ToASCII(host); err != nil || !hostName.MatchString(host) {
			return parsedURL{}, errors.New("its host is not a valid name or address")
		}
	}
	authority, _, _ = strings.Cut(host, "%") // a zone means nothing to the server
	if strings.Contains(host, ":") {
		authority = "[" + authority + "]"
	}
	if u.Port() != "" {
		n, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || n == 0 {
			return parsedURL{}, errors.New("its port must be from 1 to 65535")
		}
		port, authority = uint16(n), authority+":"+u.Port()
	}
	if strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return parsedURL{}, errors.New("it holds a control character")
	}
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	return parsedURL{Origin{scheme, host, port}, u.User, authority, path}, nil
}

// parsePath escapes only those of a path's own bytes that cannot stand in a
// request line. With link, it starts with a value that is itself a URL or a path.
func (s Scope) parsePath(path string, link bool) (Template, error) {
	t, err := s.parse([]byte(path), always(escapeComponent))
	for i, p := range t.pieces {
		t.pieces[i].text = escapeRequestLine(nil, p.text)
	}
	if link && err == nil && t.pieces[0].variable == scopeVar {
		t.pieces[0].text, t.pieces[0].escape = nil, escapeLink
	}
	return t, err
}
