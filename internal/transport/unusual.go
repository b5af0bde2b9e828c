package transport

import (
	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
)

// Some servers end a whole HTTP/2 connection over one request that they dislike: nginx for
// trailers or a long field, HAProxy for a long head or many fields. So that one client
// cannot fail the requests of all others, a Pool keeps such requests on other connections.

// nginx and HAProxy take a head of this size by default. Neither announces its limit.
const (
	usualHeadSize = 8 << 10
	usualFields   = 100
)

// A traffic is the kind of request that an HTTP/2 connection carries. Its first one decides.
type traffic uint8

const (
	noTraffic traffic = iota
	usualTraffic
	unusualTraffic
)

// trafficOf is called with p.mu held.
func (p *Pool) trafficOf(req *Request) traffic {
	if len(req.Fields) > usualFields || http2.ListSize(&req.Request) > p.usualHeadSize || req.announcesTrailers() {
		return unusualTraffic
	}
	return usualTraffic
}

func (r *Request) announcesTrailers() bool {
	return r.Framing == httpmsg.Chunked && r.Fields.Get("Trailer") != nil
}

// passTrailers returns the trailers to send on c. Those that were not announced come too
// late to choose a connection, so they are dropped once the server has refused any.
func (c *Conn) passTrailers(trailers httpmsg.Fields) httpmsg.Fields {
	if len(trailers) == 0 || c.pool == nil {
		return trailers
	}
	if c.traffic == usualTraffic && c.pool.refusesTrailers.Load() {
		return nil
	}
	c.sentTrailers.Store(true)
	return trailers
}

// noteReset learns whether the server refuses trailers.
func (c *Conn) noteReset(reset *multiplex.ResetError) {
	if reset.Connection && reset.Code == http2.ProtocolError && c.sentTrailers.Load() {
		c.pool.refusesTrailers.Store(true)
	}
}
