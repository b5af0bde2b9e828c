package transport

import (
	"context"
	"slices"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// A Tunnel is the connection or stream on which a server has switched protocols.
type Tunnel struct {
	wire.Duplex
	// One of these is nil.
	conn   *wire.Conn
	stream *multiplex.ClientStream
}

// Close frees the tunnel. Nobody may be reading or writing.
func (t Tunnel) Close() {
	if t.stream != nil {
		t.stream.Close(mono.Now())
	} else {
		t.conn.Release()
	}
}

// AwaitUpload follows a 101, and waits until the request body has been sent or ctx is done.
// The new protocol begins after that body, and a server may send its 101 before.
func (x *Exchange) AwaitUpload(ctx context.Context) error {
	upload := x.http1.upload // no upgrade with a body goes over HTTP/2
	if upload == nil {
		return nil
	}
	select {
	case <-upload.done:
	case <-x.watchdog.awaitUpload():
		return x.explain(errClosedEarly)
	case <-ctx.Done():
		return x.explain(&Error{Fault: Aborted, Err: context.Cause(ctx)})
	}
	x.watchdog.stop()
	if !upload.whole || x.watchdog.verdict() != nil {
		return x.explain(errClosedEarly)
	}
	return nil
}

// Tunnel follows AwaitUpload. It closes the exchange, but hands its connection or stream
// to the caller.
func (x *Exchange) Tunnel() Tunnel {
	defer x.clear()
	s, _ := x.takeStream()
	return s.tunnel()
}

func (s *http1Stream) tunnel() Tunnel {
	return Tunnel{Duplex: s.conn.wire.Duplex(), conn: &s.conn.wire}
}

func (s *http2Stream) tunnel() Tunnel {
	s.x.http2, s.x = nil, nil
	return Tunnel{Duplex: s.Duplex(), stream: &s.ClientStream}
}

// Over HTTP/2 a WebSocket opens with an extended CONNECT (RFC 8441). The caller sees the
// handshake of HTTP/1.1 all the same.

// fitsConnect reports whether an extended CONNECT can say all that r does. A server that
// takes those need know no protocol but WebSocket.
func (r *Request) fitsConnect() bool {
	return r.IsWebSocket() && string(r.Method) == "GET" && r.Framing == httpmsg.NoBody &&
		r.Fields.Get(httpmsg.WebSocketKey) != nil
}

func (s *http2Stream) sendConnect() {
	head := s.x.request.Request
	head.Upgrade, head.Length, head.Fields = []byte("websocket"), httpmsg.NoLength, slices.Clone(head.Fields)
	head.Fields.Remove([]byte(httpmsg.WebSocketKey))
	s.Send(&head, nil, true)
}

// switchProtocols turns the success of an extended CONNECT into the 101 that it stands for.
func switchProtocols(reply *httpmsg.Response, req *Request) {
	reply.Status, reply.Upgrade, reply.Framing, reply.Length = 101, req.Upgrade, httpmsg.NoBody, httpmsg.NoLength
	name := []byte(httpmsg.WebSocketAccept)
	reply.Fields.Remove(name)
	reply.Fields.Add(name, httpmsg.AcceptWebSocket(req.Fields.Get(httpmsg.WebSocketKey)))
}
