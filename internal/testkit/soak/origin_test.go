//go:build linux

package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
)

// An act is what a request asks its origin to do.
type act string

const (
	answer  act = "answers"
	stream  act = "streams, with a trailer"
	hint    act = "sends early hints"
	retire  act = "answers, and retires the connection"
	refuse  act = "refuses the upload unread"
	cut     act = "dies within the reply"
	drop    act = "dies before the reply"
	hang    act = "never replies"
	stall   act = "stalls within the reply"
	overrun act = "sends bytes after the reply"
)

// A service is an upstream: a name in DNS for two origins on one port.
type service struct {
	name, scheme string
	http2        bool
	port         string
	origins      [2]*origin
}

func (s *service) host() string { return s.name + ".soak.test" }

// address is on loopback, and is this process's own, so that nobody else takes a
// dead origin's port.
func address(i int) string {
	return fmt.Sprintf("127.%d.%d.%d", 100+os.Getpid()>>8%100, os.Getpid()%256, i+1)
}

func (w *world) startServices() {
	w.services = []*service{
		{name: "h1", scheme: "http"}, {name: "h1tls", scheme: "https"},
		{name: "h2c", scheme: "h2c", http2: true}, {name: "h2", scheme: "https", http2: true},
	}
	for _, s := range w.services {
		s.port = "0"
		for i := range s.origins {
			o := &origin{ledger: w.ledger, service: s, address: address(i), cert: w.ca.Server(s.host()).Certificate, grpc: newGRPCEcho(w.ledger)}
			if i == 1 {
				o.http2 = &http.HTTP2Config{MaxConcurrentStreams: 4, MaxReceiveBufferPerStream: 8 << 10}
			}
			o.start()
			w.t.Cleanup(o.kill)
			s.origins[i] = o
		}
		w.point(s, 0, 1)
	}
}

// point makes the service's name stand for some of its origins.
func (w *world) point(s *service, origins ...int) {
	var addresses []string
	for _, i := range origins {
		addresses = append(addresses, address(i))
	}
	w.dns.Set(s.host()+".", time.Second, addresses...)
}

type origin struct {
	*ledger
	service *service
	address string
	cert    tls.Certificate
	grpc    *grpc.Server
	http2   *http.HTTP2Config

	server *http.Server
	cancel context.CancelFunc
	// frozen is locked while the origin stalls.
	frozen sync.RWMutex
	// deaf is locked while it reads nothing from its connections.
	deaf sync.RWMutex
}

// A gatedListener accepts connections whose bytes are held up while gate is locked.
type gatedListener struct {
	net.Listener
	gate *sync.RWMutex
}

func (l gatedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return gatedConn{conn, l.gate}, err
}

type gatedConn struct {
	net.Conn
	gate *sync.RWMutex
}

func (c gatedConn) Read(p []byte) (int, error) {
	defer pass(c.gate)
	return c.Conn.Read(p)
}

func pass(gate *sync.RWMutex) {
	gate.RLock()
	gate.RUnlock() //nolint:staticcheck // only waits for it to open
}

func (o *origin) start() {
	l, err := net.Listen("tcp", net.JoinHostPort(o.address, o.service.port))
	check(o.t, err)
	if o.service.port == "0" {
		_, o.service.port, _ = net.SplitHostPort(l.Addr().String())
	}
	if l = (gatedListener{l, &o.deaf}); o.service.scheme == "https" {
		config := &tls.Config{Certificates: []tls.Certificate{o.cert}}
		if o.service.http2 {
			config.NextProtos = []string{"h2", "http/1.1"}
		}
		l = tls.NewListener(l, config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:     o,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Protocols:   new(http.Protocols),
		HTTP2:       o.http2,
		// Shorter than the gateway's, so that requests race with its closing.
		IdleTimeout: 300 * time.Millisecond,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	o.server, o.cancel = server, cancel
	go func() { _ = server.Serve(l) }() // always ends with ErrServerClosed
}

func (o *origin) kill() {
	o.server.Close()
	o.cancel() // which ends tunnels
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	pass(&o.frozen)
	switch {
	case r.URL.Path == "/healthz":
	case r.Header.Get("Upgrade") != "":
		echoWebSocket(w, r)
	case r.Header.Get("Content-Type") == "application/grpc+soak":
		o.grpc.ServeHTTP(w, r)
	default:
		o.serve(w, r)
	}
}

func (o *origin) serve(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseUint(path.Base(r.URL.Path), 10, 64)
	if strings.HasPrefix(r.URL.Path, "/"+string(cached)) {
		o.serveDocument(w, r, id)
		return
	}
	size, _ := strconv.Atoi(r.Header.Get("Soak-Size"))
	replySize, _ := strconv.Atoi(r.Header.Get("Soak-Reply-Size"))
	if r.Method == http.MethodPost {
		o.once("POST delivered", id)
	}
	if strings.HasPrefix(r.URL.Path, "/"+string(limited)) && r.Method == http.MethodPost {
		o.count(pastTightLimit)
	}
	if user := r.Header.Get("X-User"); user != r.Header.Get("Soak-User") || user == intruder {
		o.wrong("request %d of user %q was admitted as %q", id, r.Header.Get("Soak-User"), user)
	}

	asked := act(r.Header.Get("Soak-Act"))
	if asked != refuse {
		isWhole, err := message{id, size}.verify(r.Header, r.Body)
		if err != nil {
			o.wrong("request %d at %s: %v", id, o.service.name, err)
		}
		if !isWhole {
			panic(http.ErrAbortHandler)
		}
	}
	o.count("origin " + string(asked))
	perform(asked, w, r, message{id, replySize})
}

// perform ignores errors in writing: they are the client's to judge.
func perform(asked act, w http.ResponseWriter, r *http.Request, reply message) {
	body, control := reply.body(), http.NewResponseController(w)
	if asked == hint {
		w.WriteHeader(http.StatusEarlyHints)
	}
	if asked == retire {
		w.Header().Set("Connection", "close") // which is a GOAWAY in HTTP/2
	}
	reply.label(w.Header())
	if asked == stream {
		w.Header().Set("Trailer", "Soak-End")
	} else if reply.id%2 == 0 {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	switch asked {
	case refuse:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	case stream:
		for ; len(body) > 1; body = body[len(body)/2+1:] {
			w.Write(body[:len(body)/2+1])
			_ = control.Flush()
		}
		w.Header().Set("Soak-End", r.Header.Get("Soak-Id"))
	case cut, stall, drop, hang:
		if asked == cut || asked == stall {
			w.Write(body[:len(body)/2])
			_ = control.Flush()
		}
		if asked == stall || asked == hang {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	case overrun:
		if conn, _, err := control.Hijack(); err == nil {
			defer conn.Close()
			// In one write with a short reply. Stray bytes that come only after the
			// next request has gone out are a reply to it, for all that anyone can tell.
			if len(body) < 500 {
				_, _ = conn.Write(append(encode(reply), encode(message{0, 10})...))
				_, _ = io.Copy(io.Discard, conn)
			} else {
				_, _ = conn.Write(encode(reply))
			}
			return
		}
	}
	w.Write(body)
}

func encode(m message) []byte {
	reply := http.Response{
		StatusCode: http.StatusOK, ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{},
		ContentLength: int64(m.size), Body: io.NopCloser(bytes.NewReader(m.body())),
	}
	m.label(reply.Header)
	var text bytes.Buffer
	_ = reply.Write(&text) // never fails
	return text.Bytes()
}
