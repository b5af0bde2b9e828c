// Package httpmsg is HTTP requests and responses as every version of the protocol
// has them (RFC 9110). Codecs such as http1 read and write these types, and the rest
// of the gateway knows no other form of a message.
//
// Fields that concern one connection only are not among a message's Fields. What
// they said is in its other members, so any protocol can carry it on.
package httpmsg

// Framing is how the end of a body is known.
type Framing uint8

// The framings of RFC 9112, section 6.3.
const (
	NoBody     Framing = iota
	Sized              // by Content-Length, which is above zero
	Chunked            // by a last chunk, or by the end of an HTTP/2 stream
	UntilClose         // by the end of the connection; replies only
)

// NoLength is the Length of a message without Content-Length.
const NoLength = -1

// A Head is what requests and responses have in common.
type Head struct {
	// Fields are the end-to-end fields, in order. They include no Host, no
	// framing and no hop-by-hop field.
	Fields  Fields
	Framing Framing
	// Length is the declared Content-Length, or NoLength. A reply to HEAD can
	// have one and no body.
	Length int64
	// Upgrade is the protocol offered or switched to. Empty means none.
	Upgrade []byte
	// Close says that the connection ends after this exchange.
	Close bool
	// HTTP10 says that the peer speaks HTTP/1.0.
	HTTP10 bool
	// Sensitive says that the sender asked to keep a field out of compression tables.
	Sensitive bool
}

// A Request is the head of a request.
type Request struct {
	Head
	Method []byte
	// Target is a path with its query, as sent, or "*".
	Target []byte
	Host   []byte
	// AcceptsTrailers stands for "TE: trailers".
	AcceptsTrailers bool
}

// A Response is the head of a response.
type Response struct {
	Head
	Status int
	// Reason is the phrase after the status. Empty means the usual one.
	Reason []byte
	// IdleSeconds is how long the server says it keeps an idle connection. Zero
	// means that it does not say.
	IdleSeconds int64
}

// Path returns the target without its query.
func (r *Request) Path() []byte {
	for i, c := range r.Target {
		if c == '?' {
			return r.Target[:i]
		}
	}
	return r.Target
}

// IsHEAD reports whether the reply will have no body, whatever it declares.
func (r *Request) IsHEAD() bool { return string(r.Method) == "HEAD" }

// Idempotent reports whether sending r twice does no more than sending it once
// (RFC 9110, section 9.2.2).
func (r *Request) Idempotent() bool {
	switch string(r.Method) {
	case "GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE":
		return true
	}
	return false
}

// MethodTakesBody reports whether servers expect a body with r's method, if only
// an empty one.
func (r *Request) MethodTakesBody() bool {
	switch string(r.Method) {
	case "GET", "HEAD", "OPTIONS", "TRACE", "DELETE":
		return false
	}
	return true
}

// ExpectsContinue reports whether the client may hold its body back until it
// gets a 100.
func (r *Request) ExpectsContinue() bool {
	return !r.HTTP10 && EqualFold(r.Fields.Get("Expect"), "100-continue")
}

// Interim reports whether another head follows this one.
func (r *Response) Interim() bool { return r.Status < 200 && r.Status != 101 }

// StatusHasBody reports whether a reply with this status can have a body.
func StatusHasBody(status int) bool {
	return status >= 200 && status != 204 && status != 304
}

// Limits bound a head.
type Limits struct {
	HeadSize int // bytes, with the first line and the empty one
	Fields   int
}

// ResponseLimits bound the head of a response.
var ResponseLimits = Limits{HeadSize: 256 << 10, Fields: 1024}
