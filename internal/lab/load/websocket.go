package load

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/load/events"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// closeTimeout is how long a server has to answer a WebSocket's close.
const closeTimeout = time.Second

var errNotSwitched = errors.New("the server did not switch to WebSocket")

// A webSocket is one that a worker holds open.
type webSocket struct {
	*websocket.Conn
	tunnel *tunnelConn
	// forget undoes the arrangement to break it when the run is interrupted.
	forget  func() bool
	reply   bytes.Buffer
	awaited []byte
}

// talk is attempt for a WebSocket. A request with nothing to send or await only opens one.
func (w *worker) talk(request *request) {
	o, message := &w.outcome, w.message.Body
	if request.opensSocket() {
		w.closeSocket()
	}
	o.connected, o.reused = o.started, w.socket != nil
	if w.socket == nil {
		if w.openSocket(request); w.socket == nil || request.opensSocket() {
			return
		}
		o.status, o.connected = 0, mono.Now()
	}
	s := w.socket
	if err := s.roundTrip(message, request.Await.Bytes(&s.awaited, &w.session.Vars), w.message.Deadline); err != nil {
		o.ended, o.err = mono.Now(), socketError(err)
		s.tunnel.Break() // a late reply would pass for the next one's
		w.closeSocket()
		return
	}
	o.ended = mono.Now()
	o.status, o.firstByte, o.bodyBytes = http.StatusSwitchingProtocols, o.ended, int64(s.reply.Len())
	o.cause, o.err = w.checkStep(request, nil, s.reply.Bytes())
}

// roundTrip sends any message, and reads until a reply holds awaited.
func (s *webSocket) roundTrip(message, awaited []byte, deadline mono.Time) error {
	ctx := context.Background() // the tunnel keeps the deadlines
	s.tunnel.LimitPoll(deadline)
	if len(message) > 0 {
		kind := websocket.MessageText
		if !utf8.Valid(message) {
			kind = websocket.MessageBinary
		}
		if err := s.Write(ctx, kind, message); err != nil {
			return err
		}
	}
	for mono.Now() < deadline {
		_, reply, err := s.Reader(ctx)
		if s.reply.Reset(); err == nil {
			_, err = s.reply.ReadFrom(reply)
		}
		if err != nil || bytes.Contains(s.reply.Bytes(), awaited) {
			return err
		}
	}
	return os.ErrDeadlineExceeded
}

func socketError(err error) error {
	switch closed, ok := errors.AsType[websocket.CloseError](err); {
	case ok:
		return closed
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &transport.Error{Fault: transport.PastDeadline}
	case errors.Is(err, websocket.ErrMessageTooBig):
		return &transport.Error{Fault: transport.Malformed, Err: events.ErrTooLarge}
	}
	return err
}

// openSocket sets w.socket, or says in w.outcome why not.
func (w *worker) openSocket(request *request) {
	o := &w.outcome
	h := &handshake{worker: w, request: request}
	conn, _, err := websocket.Dial(context.Background(), "ws://server", &websocket.DialOptions{ //nolint:bodyclose // the body is the socket
		HTTPClient: &http.Client{Transport: h}, Subprotocols: w.message.subprotocols(),
	})
	if h.tunnel == nil {
		return
	}
	if err != nil {
		o.status, o.cause, o.err = 0, "", &transport.Error{Fault: transport.Malformed, Err: err}
		h.tunnel.Tunnel.Close()
		return
	}
	conn.SetReadLimit(events.MaxSize)
	w.socket = &webSocket{Conn: conn, tunnel: h.tunnel, forget: context.AfterFunc(w.run.ctx, h.tunnel.Break)}
	if o.cause != "" {
		w.closeSocket()
	}
}

// closeSocket says goodbye on any open WebSocket, and waits for the answer.
func (w *worker) closeSocket() {
	s := w.socket
	if s == nil {
		return
	}
	s.tunnel.LimitPoll(mono.Now().After(closeTimeout))
	s.tunnel.LimitSend(closeTimeout)
	_ = s.Close(websocket.StatusNormalClosure, "") // what was measured stands either way
	s.forget()
	s.tunnel.Tunnel.Close()
	w.socket = nil
}

func (m *message) subprotocols() (names []string) {
	for name := range bytes.SplitSeq(m.Fields.Get("Sec-WebSocket-Protocol"), []byte(",")) {
		if name = bytes.TrimSpace(name); len(name) > 0 {
			names = append(names, string(name))
		}
	}
	return names
}

// A handshake sends the worker's own message where package websocket would send
// its own, so that a socket is dialled and counted as any connection is.
type handshake struct {
	*worker
	request *request
	tunnel  *tunnelConn // nil unless the server switched
}

func (h *handshake) RoundTrip(asked *http.Request) (*http.Response, error) {
	o, x, m := &h.outcome, &h.exchange, &h.message
	m.setBody(nil)
	m.Upgrade, m.Close = []byte("websocket"), false
	defer func() { m.Upgrade = nil }()
	m.Fields.Remove([]byte("Sec-WebSocket-Extensions"))
	for _, name := range []string{httpmsg.WebSocketKey, "Sec-WebSocket-Version"} {
		m.Fields.Remove([]byte(name))
		m.Fields.Add([]byte(name), []byte(asked.Header.Get(name)))
	}
	conn, err := h.line.reserve(h.run.ctx, h.request.host, m.Deadline)
	if o.connected, o.err = 0, err; err != nil {
		return nil, err
	}
	o.connected = mono.Now()
	x.Send(conn.Conn, &m.Request)
	if o.err = receiveHead(x); o.err == nil {
		o.status, o.firstByte, o.ended = x.Response.Status, x.Now, x.Now
	}
	if o.status != http.StatusSwitchingProtocols {
		if o.status != 0 {
			o.cause, o.err = statusCause(o.status), errNotSwitched
		}
		x.Close()
		h.line.release(conn.connection, false)
		return nil, o.err
	}
	reply := &http.Response{StatusCode: o.status, Header: http.Header{}}
	for _, field := range x.Response.Fields {
		reply.Header.Add(string(field.Name), string(field.Value))
	}
	// The parser has taken these two out of the fields.
	reply.Header.Set("Connection", "Upgrade")
	reply.Header.Set("Upgrade", string(x.Response.Upgrade))
	if h.request.opensSocket() {
		o.cause, o.err = h.checkStep(h.request, x.Response.Fields, nil)
	}
	h.line.remove(conn.connection)
	h.tunnel = &tunnelConn{Tunnel: x.Tunnel(), ready: make(chan struct{}, 1)}
	h.tunnel.LimitSend(h.run.timeout)
	reply.Body = h.tunnel
	return reply, nil
}

// A tunnelConn is a tunnel as an io.ReadWriteCloser.
type tunnelConn struct {
	transport.Tunnel
	ready chan struct{}
	piece []byte
	err   error
}

var _ io.ReadWriteCloser = (*tunnelConn)(nil)

func (t *tunnelConn) Read(p []byte) (int, error) {
	for len(t.piece) == 0 {
		if t.err != nil {
			return 0, t.err
		}
		if t.piece, t.err = t.Poll(); len(t.piece) == 0 && t.err == nil && t.Park(t) {
			<-t.ready
		}
	}
	n := copy(p, t.piece)
	t.piece = t.piece[n:]
	return n, nil
}

// Ready wakes a parked Read.
func (t *tunnelConn) Ready() { t.ready <- struct{}{} }

func (t *tunnelConn) Write(p []byte) (int, error) {
	if err := t.Send(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close may be called during a Read, so it leaves the tunnel to be freed by its owner.
func (t *tunnelConn) Close() error {
	t.Break()
	return nil
}
