package dnscache

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// The limits of RFC 1035, section 2.3.4, for a name written without its final dot.
const (
	maxNameLength  = 253
	maxLabelLength = 63
)

// parseLiteral spares ordinary names the error that ParseAddr would allocate.
func parseLiteral(host string) (netip.Addr, bool) {
	if host == "" || !unicode.IsDigit(rune(host[len(host)-1])) && !strings.Contains(host, ":") {
		return netip.Addr{}, false
	}
	addr, err := netip.ParseAddr(host)
	return addr.Unmap(), err == nil
}

// canonicalName checks host and lowers its case. A final dot stays, because it
// turns the search list off.
func canonicalName(host string) (string, error) {
	name := strings.TrimSuffix(host, ".")
	if len(name) > maxNameLength {
		return "", fmt.Errorf("%w: longer than %d bytes", errBadName, maxNameLength)
	}
	numeric := true
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabelLength {
			return "", fmt.Errorf("%w: each part between dots needs 1 to %d characters", errBadName, maxLabelLength)
		}
		for _, r := range label {
			switch {
			case r > '~':
				return "", fmt.Errorf("%w: write international names in their xn-- form", errBadName)
			case unicode.IsDigit(r):
			case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', r == '-', r == '_':
				numeric = false
			default:
				return "", fmt.Errorf("%w: it contains %q", errBadName, r)
			}
		}
	}
	if numeric {
		return "", fmt.Errorf("%w, nor a valid IP address", errBadName)
	}
	return strings.ToLower(host), nil
}

// sortedSet gives equal answers an equal order, however a server shuffles them.
func sortedSet(addrs []netip.Addr) []netip.Addr {
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}
