package certs

import (
	"bytes"
	"crypto/tls"
	"strings"
)

// AnyHost among a Pair's Hosts stands for every name that no other pair serves, and for none.
const AnyHost = "*"

// Hosts are those that some pairs were given, each under the end of the names that it stands
// for: "*.example.com" under ".example.com", and AnyHost under "".
type Hosts map[string]*host

type host struct{ certificates []*tls.Certificate }

// HostsOf returns nil if no pair has any.
func HostsOf(pairs ...Pair) (hosts Hosts) {
	for _, pair := range pairs {
		for _, name := range pair.Hosts {
			key := strings.TrimPrefix(name, "*")
			if hosts == nil {
				hosts = Hosts{}
			}
			if hosts[key] == nil {
				hosts[key] = new(host)
			}
			hosts[key].certificates = append(hosts[key].certificates, pair.Certificate)
		}
	}
	return hosts
}

// named returns the host with exactly this name, or else the longest wildcard for it, or nil.
func (h Hosts) named(name []byte) *host {
	var room [254]byte
	lower := room[:0]
	for _, c := range bytes.TrimSuffix(name[max(0, len(name)-len(room)):], []byte(".")) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower = append(lower, c)
	}
	for start, c := range lower {
		if start == 0 || c == '.' {
			if found := h[string(lower[start:])]; found != nil {
				return found
			}
		}
	}
	return nil
}

// Names reports whether a host other than AnyHost stands for the name.
func (h Hosts) Names(name string) bool { return h.named([]byte(name)) != nil }

// Apart reports whether two names belong to different hosts. It does not allocate.
func (h Hosts) Apart(a, b []byte) bool {
	best := func(name []byte) *host {
		if found := h.named(name); found != nil {
			return found
		}
		return h[""]
	}
	first, second := best(a), best(b)
	return first != nil && second != nil && first != second
}
