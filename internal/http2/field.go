package http2

import "example.com/plateau/internal/httpmsg"

type field struct {
	httpmsg.Field
	class
}

// A class is what checking a field found. A table keeps it, so a field that is sent
// by its index is not checked again.
type class struct {
	kind kind
	flaw flaw
}

// A kind is what a field's name makes of it.
type kind uint8

const (
	method kind = iota
	scheme
	authority
	path
	protocol
	status
	pseudoKinds

	regular
	cookie
	host
	contentLength
	te
	connectionSpecific
	// proxyOnly is valid, but meant for this hop.
	proxyOnly
	badName
)

// A flaw is what is wrong with a field's value.
type flaw uint8

const (
	controlCharacter flaw = iota + 1
	outerSpace
)

// classifyName also capitalises a valid name, in place.
func classifyName(name []byte) kind {
	switch string(name) {
	case ":method":
		return method
	case ":scheme":
		return scheme
	case ":authority":
		return authority
	case ":path":
		return path
	case ":protocol":
		return protocol
	case ":status":
		return status
	}
	if !httpmsg.IsToken(name) || !capitalise(name) {
		return badName
	}
	switch httpmsg.KindOf(name) {
	case httpmsg.EndToEnd:
		if string(name) == "Cookie" {
			return cookie
		}
		return regular
	case httpmsg.Host:
		return host
	case httpmsg.ContentLength:
		return contentLength
	case httpmsg.TE:
		return te
	case httpmsg.OtherHopByHop:
		if string(name) != "Proxy-Connection" {
			return proxyOnly
		}
	}
	return connectionSpecific
}

// capitalise reports whether name was in lower case.
func capitalise(name []byte) bool {
	startsWord := true
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			return false
		}
		if startsWord && 'a' <= c && c <= 'z' {
			name[i] = c - 'a' + 'A'
		}
		startsWord = c == '-'
	}
	return true
}

func checkValue(value []byte) flaw {
	switch {
	case httpmsg.TextEnd(value, 0) < len(value):
		return controlCharacter
	case len(httpmsg.TrimSpace(value)) < len(value):
		return outerSpace
	}
	return 0
}
