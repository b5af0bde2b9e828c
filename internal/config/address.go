package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An Address is a place to listen on or connect to, as package net spells it.
type Address struct {
	Network string // "tcp" or "unix"
	Address string // host:port, or the socket's file
}

// String returns the address as a config file spells it.
func (a Address) String() string {
	if a.Network == "unix" {
		return "unix:" + a.Address
	}
	return a.Address
}

func (b *builder) parseListenAddress(text string) (Address, error) {
	if file, ok := strings.CutPrefix(text, "unix:"); ok {
		return b.parseSocketFile(file)
	}
	if strings.Contains(text, "://") {
		return Address{}, errors.New(`is a URL; write only the host and port, like "127.0.0.1:8080"`)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return Address{}, errors.New(`is not an address; write it like ":8080", "127.0.0.1:8080", "[::1]:8080" or "unix:FILE"`)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return Address{}, errors.New("has a bad port; use a number from 0 to 65535")
	}
	if host != "" && !isIP(host) && !isHostName(host) {
		return Address{}, errors.New("has a bad host; use an IP address or a name, or leave it out for every interface")
	}
	return Address{"tcp", net.JoinHostPort(host, strconv.FormatUint(number, 10))}, nil
}

func (b *builder) parseSocketFile(name string) (Address, error) {
	const longest = 103 // what macOS allows; Linux allows 107
	name = strings.TrimPrefix(name, "//")
	file, err := b.parseFile(name)
	if strings.HasPrefix(name, "@") { // Linux's abstract namespace
		file = name
	}
	if len(file) > longest {
		err = fmt.Errorf("makes a path of %d bytes; a socket's path can have %d", len(file), longest)
	}
	return Address{"unix", file}, err
}

// Overlaps reports whether two addresses cannot both be listened on.
func (a Address) Overlaps(b Address) bool {
	if a.Network != "tcp" || b.Network != "tcp" {
		return a == b
	}
	hostA, portA, _ := net.SplitHostPort(a.Address)
	hostB, portB, _ := net.SplitHostPort(b.Address)
	if portA != portB || portA == "0" {
		return false
	}
	hostA, hostB = boundHost(hostA), boundHost(hostB)
	return hostA == hostB || hostA == "" || hostB == ""
}

// boundHost is one spelling of what package net binds for a host, and empty for every interface.
func boundHost(host string) string {
	switch addr, err := netip.ParseAddr(host); {
	case strings.EqualFold(host, "localhost"):
		return "127.0.0.1"
	case err != nil:
		return strings.ToLower(host)
	case addr.IsUnspecified():
		return ""
	default:
		return addr.Unmap().String()
	}
}

// sockets are the addresses that are listened on so far.
type sockets []socket

type socket struct {
	address Address
	at      field
}

func (s *sockets) claim(address Address, at field) {
	if address.Network == "" {
		return
	}
	if i := slices.IndexFunc(*s, func(other socket) bool { return address.Overlaps(other.address) }); i >= 0 {
		at.fail("address %s is taken by the listener %s; choose another", quote(address.String()), (*s)[i].at.where())
	}
	*s = append(*s, socket{address, at})
}

// normalHost is one spelling for all the ways to write a name.
func normalHost(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// zoneName is checked here because package netip takes any text for one.
var zoneName = regexp.MustCompile(`^[\w.-]*$`)

func isIP(host string) bool {
	if !strings.Contains(host, ":") && strings.Trim(host, ".0123456789") != "" {
		return false // ParseAddr would allocate an error
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && zoneName.MatchString(addr.Zone())
}

// isLoopback reports whether what is sent to a URL's host stays on this machine.
func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// isHostName allows underscores, which container names have. The last label is
// not all digits, which tells a name from a mistyped IP address.
func isHostName(host string) bool {
	var last string
	for last = range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		if last == "" || strings.ContainsFunc(last, func(r rune) bool { return !isLabelByte(r) }) {
			return false
		}
	}
	return len(host) <= 253 && strings.Trim(last, "0123456789") != ""
}

func isLabelByte(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_'
}

// splitAuthority takes apart host or host:port. The port is empty if not given.
func splitAuthority(authority string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(authority)
	if err != nil {
		if host, port, err = net.SplitHostPort(authority + ":"); err != nil {
			return "", "", errors.New("has a bad host; put an IPv6 address in brackets")
		}
	} else if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", "", errors.New("has a bad port; use a number from 1 to 65535")
	}
	switch {
	case strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }):
		return "", "", errors.New("has letters outside ASCII; write the name in its xn-- form")
	case strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' }) || !isIP(host) && !isHostName(host):
		return "", "", errors.New("has a bad host; use a name or an IP address")
	}
	return host, port, nil
}

// Bound returns one spelling for all the addresses that bind the same socket,
// such as ":80" and "0.0.0.0:80".
func (a Address) Bound() Address {
	if host, port, err := net.SplitHostPort(a.Address); a.Network == "tcp" && err == nil {
		a.Address = net.JoinHostPort(boundHost(host), port)
	}
	return a
}
