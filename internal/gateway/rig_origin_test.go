package gateway_test

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/wait"
)

// An origin is a net/http server behind the gateway.
type origin struct {
	URL, Addr string
	// Requests and Connections count those that arrived; Closed, the connections that ended.
	Requests, Connections, Closed atomic.Int64

	t        *testing.T
	server   *http.Server
	received chan *http.Request
}

// startOrigin serves handler, or echo if that is nil, until the test ends.
func startOrigin(t *testing.T, speaks protocol, handler http.HandlerFunc) *origin {
	return serveOrigin(t, listen(t), speaks, handler)
}

func serveOrigin(t *testing.T, l net.Listener, speaks protocol, handler http.HandlerFunc) *origin {
	return serveWith(t, l, speaks, originTLS(speaks, certificates(t).server), handler)
}

// serveWith uses config if the protocol has TLS.
func serveWith(t *testing.T, l net.Listener, speaks protocol, config *tls.Config, handler http.HandlerFunc) *origin {
	if handler == nil {
		handler = echo
	}
	o := &origin{Addr: l.Addr().String(), URL: serverURL(speaks, l.Addr()), t: t, received: make(chan *http.Request, 256)}
	o.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if (r.ProtoMajor == 2) != speaks.isHTTP2() && r.Header.Get("Upgrade") == "" {
				http.Error(w, "the gateway spoke "+r.Proto, http.StatusHTTPVersionNotSupported)
				return
			}
			o.Requests.Add(1)
			select {
			case o.received <- r.Clone(r.Context()):
			default: // a test that sends this many does not look at each
			}
			handler(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				o.Connections.Add(1)
			case http.StateClosed:
				o.Closed.Add(1)
			}
		},
		BaseContext:                  func(net.Listener) context.Context { return t.Context() },
		ErrorLog:                     slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		DisableGeneralOptionsHandler: true,
		Protocols:                    new(http.Protocols),
	}
	o.server.Protocols.SetHTTP1(true)
	o.server.Protocols.SetHTTP2(speaks == h2)
	o.server.Protocols.SetUnencryptedHTTP2(speaks == h2c)
	if speaks.isTLS() {
		l = tls.NewListener(l, config)
	}
	go func() { _ = o.server.Serve(l) }() // always ends with ErrServerClosed
	t.Cleanup(o.Close)
	return o
}

// Received waits for the next request. Its body is the handler's to read.
func (o *origin) Received() *http.Request {
	o.t.Helper()
	return wait.Receive(o.t, o.received, "a request at the origin")
}

// Close cuts the origin's connections and stops it listening.
func (o *origin) Close() { o.server.Close() }

// echo reads the request's body, then sends it back.
func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Write(body)
}

// hold reads the request and never answers.
func hold(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // net/http notices a hang-up only after the body
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// abort reads the request, then closes the connection or resets the stream.
func abort(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

// says answers with text.
func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(text)) }
}

// after answers with next once gate is closed, or gives it a value.
func after(gate <-chan struct{}, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-gate:
			next(w, r)
		case <-r.Context().Done():
		}
	}
}

// onPath answers one path with special, and the others with echo.
func onPath(path string, special http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path {
			special(w, r)
		} else {
			echo(w, r)
		}
	}
}

// flush sends the reply's head, if it has not gone, and text.
func flush(w http.ResponseWriter, text string) {
	w.Write([]byte(text))
	w.(http.Flusher).Flush()
}

// startScripted runs script on each connection, then closes it, and returns the
// server's URL. A script is not on the test's goroutine, so it cannot use a
// wire's methods that end the test.
func startScripted(t *testing.T, speaks protocol, script func(*wire)) string {
	l := secure(t, listen(t), speaks)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			running.Go(func() {
				defer conn.Close()
				script(newWire(t, conn))
			})
		}
	})
	t.Cleanup(func() {
		l.Close()
		running.Wait()
	})
	return serverURL(speaks, l.Addr())
}

// startReplying is a server that answers a request's head with text, and closes.
func startReplying(t *testing.T, speaks protocol, text string) string {
	return startScripted(t, speaks, func(w *wire) {
		w.ReadHead()
		w.Send(text)
	})
}

// refusingServer returns a URL where nothing listens. Its port is held by one
// end of a connection, so that no other test can come to listen there.
func refusingServer(t *testing.T, speaks protocol) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listen(t).Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return serverURL(speaks, conn.LocalAddr())
}

// stalledServer returns an https URL whose handshakes are never answered.
func stalledServer(t *testing.T) string { return serverURL(h1TLS, listen(t).Addr()) }

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func secure(t *testing.T, l net.Listener, speaks protocol) net.Listener {
	if !speaks.isTLS() {
		return l
	}
	return tls.NewListener(l, originTLS(speaks, certificates(t).server))
}

func originTLS(speaks protocol, leaf *certstest.Leaf) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{leaf.Certificate}, NextProtos: []string{"http/1.1"}, CurvePreferences: cheapCurves}
	if speaks == h2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	return config
}

// socketPath returns a place for a Unix socket. t.TempDir may be too long for one.
func socketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "socket")
}

func unixURL(speaks protocol, path string) string {
	return map[protocol]string{h1: "unix:", h2c: "h2c+unix:"}[speaks] + path
}

func serverURL(speaks protocol, addr net.Addr) string {
	scheme := map[protocol]string{h1: "http", h1TLS: "https", h2c: "h2c", h2: "https"}[speaks]
	return scheme + "://" + addr.String()
}
