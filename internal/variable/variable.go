// Package variable reads text with variables in it, such as "{client.ip}" or
// "/v2/{path.id}". It knows their names only: package attr finds their values.
package variable

import (
	"fmt"
	"slices"
	"strings"

	"example.com/plateau/internal/format/spelling"
	"example.com/plateau/internal/httpmsg"
)

// A Kind says where a part of a template gets its text.
type Kind uint8

// The kinds. Those from Path on take a name.
const (
	Literal Kind = iota

	ClientIP
	RequestScheme
	RequestMethod
	RequestHost      // without a port
	RequestAuthority // the host as sent, with any port
	RequestPort      // that of the authority, or else of the scheme
	RequestPath
	RequestQuery  // without the "?"
	RequestSearch // the query with its "?", or nothing
	RequestTarget // the path and the query
	RequestID
	OriginalTarget // as the client sent it, before any reroute
	RequestProtocol
	Reroutes     // how often it has been routed again
	ForwardedFor // the X-Forwarded-For that goes upstream
	PeerIP
	ListenerName
	ListenerPort
	RouteName
	Time
	UpstreamName
	UpstreamHost    // the chosen server, as its URL names it
	UpstreamAddress // the chosen server, as it is connected to
	ResponseStatus
	CacheStatus // in nginx's words, such as "HIT"

	Path
	Header
	UntrustedHeader // as it was sent, by whoever
	Query
	Cookie
	Claim
	Var   // the result of a Table
	Match // a group of the regular expression that chose the template
	ResponseHeader
)

// names has each variable's name, or what comes before the name that it takes.
var names = [...]string{
	ClientIP:         "client.ip",
	RequestScheme:    "request.scheme",
	RequestMethod:    "request.method",
	RequestHost:      "request.host",
	RequestAuthority: "request.authority",
	RequestPort:      "request.port",
	RequestPath:      "request.path",
	RequestQuery:     "request.query",
	RequestSearch:    "request.search",
	RequestTarget:    "request.target",
	RequestID:        "request.id",
	OriginalTarget:   "request.original_target",
	RequestProtocol:  "request.protocol",
	ForwardedFor:     "request.forwarded_for",
	PeerIP:           "peer.ip",
	Reroutes:         "request.reroutes",
	ListenerName:     "listener.name",
	ListenerPort:     "listener.port",
	RouteName:        "route.name",
	Time:             "time.unix",
	UpstreamName:     "upstream.name",
	UpstreamHost:     "upstream.host",
	UpstreamAddress:  "upstream.address",
	ResponseStatus:   "response.status",
	CacheStatus:      "cache.status",
	Path:             "path.",
	Header:           "header.",
	UntrustedHeader:  "untrusted.",
	Query:            "query.",
	Cookie:           "cookie.",
	Claim:            "claim.",
	Var:              "var.",
	Match:            "match.",
	ResponseHeader:   "response.header.",
}

// A Phase is the point in a request from which a variable has its value.
type Phase uint8

// The phases, in order.
const (
	Received  Phase = iota
	Routed          // it has a route, and is authenticated
	Sending         // it has a server
	Answering       // it has a response
)

// Phase returns when a variable of this kind is known.
func (k Kind) Phase() Phase {
	switch k {
	case Path, Claim, RouteName:
		return Routed
	case UpstreamName, UpstreamHost, UpstreamAddress:
		return Sending
	case ResponseStatus, ResponseHeader, CacheStatus:
		return Answering
	}
	return Received
}

// IsNumber reports whether the value is always a number.
func (k Kind) IsNumber() bool {
	return k == RequestPort || k == ListenerPort || k == ResponseStatus || k == Time || k == Reroutes
}

// IsHeader reports whether the value is that of a header.
func (k Kind) IsHeader() bool { return k == Header || k == UntrustedHeader || k == ResponseHeader }

// IsTarget reports whether the value is a path with its query.
func (k Kind) IsTarget() bool { return k == RequestTarget || k == OriginalTarget }

// A Part is literal text, or one variable.
type Part struct {
	Kind Kind
	// Text is the literal text, or the name that the variable takes.
	Text string
}

// Hostname is {request.hostname}: the request's host in lower case, with no dot at its end. It may stand wherever that may.
var Hostname = Part{RequestHost, "name"}

// String returns the part as it is written.
func (p Part) String() string {
	if p.Kind == Literal {
		return p.Text
	}
	return "{" + names[p.Kind] + p.Text + "}"
}

// ParseName reads a variable without its braces, such as "header.Accept". An error
// reads on from the text that has the name.
func ParseName(name string) (Part, error) {
	if name == names[RequestHost]+Hostname.Text {
		return Hostname, nil
	}
	for kind := ClientIP; int(kind) < len(names); kind++ {
		switch rest, ok := strings.CutPrefix(name, names[kind]); {
		case !ok || (kind >= Path) != (rest != ""):
		case kind.IsHeader() && !httpmsg.IsToken([]byte(rest)):
			return Part{}, fmt.Errorf("has {%s}, but %q is not a header's name", name, rest)
		default:
			return Part{kind, rest}, nil
		}
	}
	if meant := nearest(name); meant != "" {
		return Part{}, fmt.Errorf("has the unknown variable {%s}; did you mean {%s}?", name, meant)
	}
	return Part{}, fmt.Errorf("has the unknown variable {%s}; there are %s", name, list())
}

// nearest returns the variable that name is a slip for, or "".
func nearest(name string) string {
	family, rest, dotted := strings.Cut(name, ".")
	if part, ok := FromNginx(strings.TrimPrefix(name, "$")); ok {
		return names[part.Kind] + part.Text
	}
	switch {
	case name == "request.uri" || name == "request.url":
		return names[RequestTarget]
	case !dotted && strings.Contains(name, "-") && httpmsg.IsToken([]byte(name)):
		return names[Header] + name
	}
	if meant := spelling.Nearest(family+".", names[Path:]); meant != "" && rest != "" && !isFamily(family) {
		return meant + rest
	}
	if header, ok := strings.CutPrefix(name, "request.header."); ok {
		return names[Header] + header
	}
	return spelling.Nearest(name, names[ClientIP:Path])
}

func isFamily(word string) bool {
	return slices.ContainsFunc(names[ClientIP:], func(known string) bool { return strings.HasPrefix(known, word+".") })
}

// isMeant reports whether text in braces is a variable or an attempt at one.
func isMeant(name string) bool {
	family, rest, dotted := strings.Cut(name, ".")
	if !dotted || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'(),;=`, r) }) {
		return false
	}
	family = strings.ToLower(family)
	return isFamily(strings.TrimSuffix(family, "s")) || slices.ContainsFunc(names[ClientIP:], func(known string) bool {
		stem, field, _ := strings.Cut(known, ".")
		isShortened := rest == field && len(family) >= len("req") && strings.HasPrefix(stem, family)
		return isShortened || spelling.OneSlip(name, known) || isSlipFor(family, stem)
	})
}

// isSlipFor reports whether a word is a family's name with a typing mistake. A short name is one
// letter away from many words, as in {math.pi}, so fewer mistakes count for it.
func isSlipFor(word, family string) bool {
	isDistinct := len(family) > len("route") || family == "query" || family == "claim"
	return spelling.OneSlip(word, family) && (isDistinct || letters(word) == letters(family) || family == "path" && len(word) < len(family))
}

func letters(word string) string { return string(slices.Sorted(slices.Values([]byte(word)))) }

func list() string {
	var all []string
	for kind := ClientIP; int(kind) < len(names); kind++ {
		part := Part{Kind: kind}
		if kind >= Path {
			part.Text = "NAME"
		}
		all = append(all, part.String())
	}
	return strings.Join(all, ", ")
}
