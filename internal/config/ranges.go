package config

import (
	"errors"
	"net/netip"
	"slices"
)

// Ranges is a set of IP addresses, sorted so that equal sets compare equal.
type Ranges []netip.Prefix

// Contains reports whether addr, which must be unmapped, is in the set.
func (r Ranges) Contains(addr netip.Addr) bool {
	for _, prefix := range r {
		if prefix.Contains(addr) {
			return true
		}
	}
	return false
}

// equal is quick for a long list that two routes inherit.
func (r Ranges) equal(other Ranges) bool {
	return len(r) == len(other) && (len(r) == 0 || &r[0] == &other[0] || slices.Equal(r, other))
}

// holds reports whether one of the ranges has all of inner.
func (r Ranges) holds(inner netip.Prefix) bool {
	for bits := inner.Bits(); bits >= 0; bits-- {
		if _, found := slices.BinarySearchFunc(r, netip.PrefixFrom(inner.Addr(), bits).Masked(), netip.Prefix.Compare); found {
			return true
		}
	}
	return false
}

// ranges parses addresses and CIDR ranges.
func (b *builder) ranges(list *[]string) Ranges {
	return slices.SortedFunc(slices.Values(parseEach(b, list, parseRange)), netip.Prefix.Compare)
}

func parseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil && isIP(text) {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return prefix, errors.New("is not an IP address or range; write it like 10.0.0.1, 10.0.0.0/8 or 2001:db8::/32")
	}
	// Clients' addresses are unmapped, so a mapped range would match nobody.
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, nil
}
