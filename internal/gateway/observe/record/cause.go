package record

// A Cause is why a request ended.
type Cause uint8

// The causes. OK means that a reply was delivered whole, whatever its status.
const (
	OK Cause = iota

	ClientGone
	ClientTimeout
	ClientDeadline
	BadRequest
	HeadTooLarge
	BodyTooLarge

	Misdirected
	NoRoute
	NoFile
	NoIndex
	UnreadableFile
	MethodNotAllowed
	AmbiguousPath
	AddressDenied
	CORSDenied

	Unauthenticated
	Forbidden
	AuthUnavailable
	RateLimited
	ClientLimit

	GatewayOverloaded
	Evicted
	Shed
	BreakerOpen

	NoServer
	UpstreamUnreachable
	UpstreamTLS
	UpstreamTimeout
	UpstreamBroken
	Deadline

	RerouteLoop
	FileError
	OutOfDescriptors
	BufferFull
	Shutdown
	Panic

	CauseCount
)

var causeNames = [CauseCount]string{
	OK:                  "ok",
	ClientGone:          "client_gone",
	ClientTimeout:       "client_timeout",
	ClientDeadline:      "client_deadline",
	BadRequest:          "bad_request",
	HeadTooLarge:        "head_too_large",
	BodyTooLarge:        "body_too_large",
	Misdirected:         "misdirected",
	NoRoute:             "no_route",
	NoFile:              "no_file",
	NoIndex:             "no_index",
	UnreadableFile:      "unreadable_file",
	MethodNotAllowed:    "method_not_allowed",
	AmbiguousPath:       "ambiguous_path",
	AddressDenied:       "address_denied",
	CORSDenied:          "cors_denied",
	Unauthenticated:     "unauthenticated",
	Forbidden:           "forbidden",
	AuthUnavailable:     "auth_unavailable",
	RateLimited:         "rate_limited",
	ClientLimit:         "client_limit",
	GatewayOverloaded:   "gateway_overloaded",
	Evicted:             "evicted",
	Shed:                "shed",
	BreakerOpen:         "breaker_open",
	NoServer:            "no_server",
	UpstreamUnreachable: "upstream_unreachable",
	UpstreamTLS:         "upstream_tls",
	UpstreamTimeout:     "upstream_timeout",
	UpstreamBroken:      "upstream_broken",
	Deadline:            "deadline",
	RerouteLoop:         "reroute_loop",
	FileError:           "file_error",
	OutOfDescriptors:    "out_of_descriptors",
	BufferFull:          "buffer_full",
	Shutdown:            "shutdown",
	Panic:               "panic",
}

func (c Cause) String() string { return causeNames[c] }

// Failure reports whether the cause lies with the gateway or behind it, and not
// with the client.
func (c Cause) Failure() bool {
	switch c {
	case AuthUnavailable, GatewayOverloaded, Evicted, Shed, BreakerOpen, NoServer, UpstreamUnreachable, UpstreamTLS,
		UpstreamTimeout, UpstreamBroken, Deadline, RerouteLoop, FileError, OutOfDescriptors, BufferFull, Shutdown, Panic:
		return true
	}
	return false
}
