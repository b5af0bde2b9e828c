package nginx

import "net/netip"

var everyone = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// addressRules are what a list of allow and deny comes to. In nginx the first that matches decides.
type addressRules struct {
	// admitted are those that are allowed, and those that no rule matches.
	allowed, denied, admitted []netip.Prefix
	gaps                      []*flaw
}

func (im *importer) addressRules(directives []*directive) addressRules {
	rules, known := im.addresses[last(directives)]
	if known {
		return rules
	}
	for _, d := range directives {
		ranges := everyone
		if p, ok := parseRange(d.Args[0]); ok {
			ranges = []netip.Prefix{p}
		} else if d.Args[0] == "unix:" {
			continue
		} else if d.Args[0] != "all" {
			rules.gaps = append(rules.gaps, flawf(d, "it is not an address or a range"))
			continue
		}
		if d.Name == "allow" {
			rules.allowed = append(rules.allowed, without(ranges, rules.denied)...)
		} else {
			rules.denied = append(rules.denied, without(ranges, rules.allowed)...)
		}
	}
	rules.admitted = without(everyone, rules.denied)
	im.addresses[last(directives)] = rules
	return rules
}

func parseRange(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	p, err := netip.ParsePrefix(text)
	return p.Masked(), err == nil
}

// without returns the fewest ranges that have the addresses of all, but for those of others.
func without(all, others []netip.Prefix) (rest []netip.Prefix) {
	for _, p := range all {
		var inside []netip.Prefix
		for _, other := range others {
			if other.Overlaps(p) {
				inside = append(inside, other)
			}
		}
		switch {
		case inside == nil:
			rest = append(rest, p)
		case every(inside, func(other netip.Prefix) bool { return other.Bits() > p.Bits() }):
			upper := p.Addr().AsSlice()
			upper[p.Bits()/8] |= 0x80 >> (p.Bits() % 8)
			addr, _ := netip.AddrFromSlice(upper)
			rest = append(rest, without([]netip.Prefix{netip.PrefixFrom(p.Addr(), p.Bits()+1), netip.PrefixFrom(addr, p.Bits()+1)}, inside)...)
		}
	}
	return rest
}

func written(ranges []netip.Prefix) (texts []string) {
	for _, p := range ranges {
		if p.IsSingleIP() {
			texts = append(texts, p.Addr().String())
		} else {
			texts = append(texts, p.String())
		}
	}
	return texts
}
