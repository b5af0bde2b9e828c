package proxy

import (
	"example.com/plateau/internal/gateway/compress"
	"example.com/plateau/internal/httpmsg"
)

func (x *exchange) beginCompression() {
	if x.compression == nil {
		x.compression = compress.Begin(&x.in.Request, x.in.Peer.Certificate != nil)
	}
}

// prepareCompression runs before any source looks at the request's conditions.
func (x *exchange) prepareCompression() {
	x.beginCompression()
	x.compression.Prepare(x.route.compress, &x.in.Request)
}

// compressResponse is the filter of a route that compresses.
func (x *exchange) compressResponse(from source) source {
	x.beginCompression()
	if !x.downloading() {
		x.up.Eager = true // a small body is often in the socket already, and can go with a length
		defer func() { x.up.Eager = false }()
	}
	from, x.Encoding = x.compression.Filter(x.route.compress, &x.in.Request, from)
	if head := from.Head(); x.Encoding != httpmsg.Identity && len(x.trailers) > 0 {
		head.Framing, head.Length = httpmsg.Chunked, httpmsg.NoLength // only chunks carry trailers
	}
	return from
}
