package main

import (
	"bufio"
	"context"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/plateau/internal/lab/footprint"
)

const (
	// openers is how many connections are being opened at a time.
	openers = 64

	plainRequest   = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
	upgradeRequest = "GET /socket HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
	upgradeReply = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Accept: %s\r\n\r\n"
	// websocketGUID is hashed with the client's key to accept it (RFC 6455, section 1.3).
	websocketGUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
)

func (sc scenario) measuresMemory() bool {
	return sc.driver == idleConnections || sc.driver == idleTunnels
}

// measureIdle returns a row of the memory table: what a subject's resident memory
// grows by, from after its first request until the rest after the last.
func (b *bench) measureIdle(ctx context.Context, sc scenario, sub subject) ([]string, error) {
	var held connections
	defer held.close()
	if sc.driver == idleTunnels {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		go acceptTunnels(listener, &held)
		defer func(usual string) { b.origin = usual }(b.origin)
		b.origin = listener.Addr().String()
	}
	s, err := b.start(ctx, sc, sub, b.subjectCore)
	if err != nil {
		return nil, err
	}
	defer s.Stop()
	if err := b.awaitForwarding(ctx, sc, s); err != nil {
		return nil, err
	}
	process, err := footprint.Find(s.PID)
	if err != nil {
		return nil, err
	}
	before, err := process.Read()
	if err != nil {
		return nil, err
	}

	var opening errgroup.Group
	opening.SetLimit(openers)
	for range sc.connections {
		opening.Go(func() error { return useOnce(sc, s, &held) })
	}
	if err := opening.Wait(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", sub.name, err, s.Log())
	}
	select {
	case <-time.After(b.rest):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	after, err := process.Read()
	if err != nil {
		return nil, err
	}
	// A tunnel takes a descriptor towards the origin, even where it shares the client's.
	count := sc.connections * max(1, sc.streams)
	if after.Descriptors < count {
		return nil, fmt.Errorf("%s has only %d descriptors left open", sub.name, after.Descriptors)
	}
	return []string{
		sc.name, sub.name, fmt.Sprintf("%.2f", float64(after.Memory-before.Memory)/1024/float64(count)),
		fmt.Sprintf("%.1f", float64(before.Memory)/(1<<20)), fmt.Sprintf("%.1f", float64(after.Memory)/(1<<20)),
	}, nil
}

func useOnce(sc scenario, s *server, held *connections) (err error) {
	var conn net.Conn
	if dialer := (&net.Dialer{Timeout: requestTimeout}); sc.tls {
		conn, err = tls.DialWithDialer(dialer, "tcp", s.TLS, tlsConfig(s))
	} else {
		conn, err = dialer.Dial("tcp", s.Plain)
	}
	if err != nil {
		return err
	}
	held.add(conn)
	if err := conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return err
	}
	if sc.H2C {
		return useHTTP2Once(sc, conn)
	}
	request := plainRequest
	if sc.driver == idleTunnels {
		request = upgradeRequest
	}
	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	switch {
	case err != nil:
		return err
	case sc.driver != idleTunnels:
		return checkReply(resp, reply)
	case resp.StatusCode != http.StatusSwitchingProtocols:
		return fmt.Errorf("got %s for an upgrade", resp.Status)
	}
	return resp.Body.Close()
}

// acceptTunnels is an origin that agrees to every upgrade and then says nothing.
func acceptTunnels(listener net.Listener, held *connections) {
	server := http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// What cannot be written shows on the client's side.
		if r.Header.Get("Upgrade") == "" {
			_, _ = io.WriteString(w, reply)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			held.add(conn)
			accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + websocketGUID))
			fmt.Fprintf(conn, upgradeReply, base64.StdEncoding.EncodeToString(accept[:]))
		}
	})}
	_ = server.Serve(listener) // until the listener is closed
}

type connections struct {
	mu  sync.Mutex
	all []net.Conn
}

func (c *connections) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all = append(c.all, conn)
}

func (c *connections) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.all {
		conn.Close()
	}
}
