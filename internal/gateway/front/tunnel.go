package front

import (
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// A Tunneler is a Client that can switch to another protocol.
type Tunneler interface {
	// Tunnel returns the client's end, after a 101 was started and flushed. The bytes of the
	// request's head are no longer valid. The request outlives the call of Serve, and still
	// counts and can be evicted, until EndTunnel.
	Tunnel() wire.Duplex
	// EndTunnel runs the handler's last work for the request, and then ends the connection
	// or stream. Nobody may be reading or writing.
	EndTunnel(finish func())
}

var (
	_ Tunneler = (*http1Client)(nil)
	_ Tunneler = (*http2Client)(nil)
)

func (h *http1Client) Tunnel() wire.Duplex {
	c := h.conn
	h.isTunnel = true
	c.setState(Tunnel)
	c.mu.Lock()
	c.reply = tunnelled
	c.mu.Unlock()
	return c.wire.Duplex()
}

func (h *http1Client) EndTunnel(finish func()) {
	h.request.finishTunnel(finish)
	h.conn.wire.Release()
	h.conn.release()
}

func (h *http2Client) Tunnel() wire.Duplex {
	h.isTunnel = true
	return h.stream.Duplex()
}

func (h *http2Client) EndTunnel(finish func()) {
	h.request.finishTunnel(finish)
	h.stream.Finish(mono.Now())
}

func (r *Request) finishTunnel(finish func()) {
	defer r.conn.detach(r)
	defer func() {
		if p := recover(); p != nil {
			r.conn.listener.reportPanic(p)
		}
	}()
	finish()
}
