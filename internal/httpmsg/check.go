package httpmsg

import (
	"bytes"
	"net/netip"
)

// Check returns an *Error unless the method, target and host are well formed.
func (r *Request) Check() error {
	switch {
	case !IsToken(r.Method):
		return ErrRequestLine
	case string(r.Method) == "CONNECT":
		return errConnect
	case !ValidTarget(r.Target) && (string(r.Target) != "*" || string(r.Method) != "OPTIONS"):
		return errTarget
	case !ValidHost(r.Host):
		return errHost
	}
	return nil
}

// CheckTrailerNames returns an *Error if the Trailer field announces one that frames the body.
func (h *Head) CheckTrailerNames() error {
	for _, field := range h.Fields {
		if !EqualFold(field.Name, "Trailer") {
			continue
		}
		for name := range Elements(field.Value) {
			if k := KindOf(name); k == ContentLength || k == TransferEncoding || EqualFold(name, "Trailer") {
				return errTrailerNames
			}
		}
	}
	return nil
}

// ValidTarget accepts a path, with an optional query.
func ValidTarget(target []byte) bool {
	if len(target) == 0 || target[0] != '/' {
		return false
	}
	inPath := true
	for i, c := range target {
		switch {
		case plainInTarget[c]:
		case c <= ' ' || c == 0x7f || c == '#':
			return false
		case c == '?':
			// What a query means is the upstream's business.
			inPath = false
		case c == '%' && inPath:
			if len(target) < i+3 || hexDigits.span(target[i+1:i+3]) < 2 {
				return false
			}
		}
	}
	return true
}

// ValidHost accepts a name or bracketed IPv6 address, with an optional port.
func ValidHost(b []byte) bool {
	n := hostChars.span(b)
	if len(b) > 0 && b[0] == '[' {
		n = 1 + ipv6Chars.span(b[1:])
		if n == len(b) || b[n] != ']' {
			return false
		}
		n++
	}
	port := b[n:]
	return len(port) == 0 || (port[0] == ':' && digits.span(port[1:]) == len(port)-1)
}

// SplitAbsoluteTarget splits a target of the form http://host/path. That host
// overrides the Host field (RFC 9112, section 3.2.2).
func (r *Request) SplitAbsoluteTarget() error {
	scheme, rest, ok := bytes.Cut(r.Target, []byte("://"))
	if !ok || (!EqualFold(scheme, "http") && !EqualFold(scheme, "https")) {
		return nil // Check has the last word
	}
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	if end == 0 || !ValidHost(r.Host) {
		return errHost
	}
	r.Host, r.Target = rest[:end], rest[end:]
	if closing := bytes.IndexByte(r.Host, ']'); closing > 0 {
		if addr, err := netip.ParseAddr(string(r.Host[1:closing])); err != nil || !addr.Is6() {
			return errHost
		}
	}
	if len(r.Target) == 0 || r.Target[0] != '/' {
		r.Target = append([]byte{'/'}, r.Target...)
	}
	return nil
}
