package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// loadHTTP3 makes requests for d, and returns their number. Debian's h2load has no QUIC.
func loadHTTP3(ctx context.Context, sc scenario, s *server, d time.Duration) (int, error) {
	addr, err := net.ResolveUDPAddr("udp", s.TLS)
	if err != nil {
		return 0, err
	}
	config := tlsConfig(s)
	config.NextProtos = []string{http3.NextProtoH3}

	// A Transport on its own would hide a lost connection, by dialling again.
	transport := http3.Transport{DisableCompression: true}
	var clients []*http3.ClientConn
	for range sc.connections {
		socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: addr.IP})
		if err != nil {
			return 0, err
		}
		defer socket.Close()
		conn, err := quic.Dial(ctx, socket, addr, config, nil)
		if err != nil {
			return 0, err
		}
		defer func() { _ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") }() // every reply is in by then
		clients = append(clients, transport.NewClientConn(conn))
	}

	loop := newClosedLoop(ctx, d)
	for i := range sc.connections * sc.streams {
		loop.start(func(ctx context.Context) error {
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, sc.url(s), nil)
			if err != nil {
				return err
			}
			return loop.repeat(func(int) error {
				resp, err := clients[i%len(clients)].RoundTrip(req)
				if err != nil {
					return err
				}
				return checkReply(resp, sc.wantBody())
			})
		})
	}
	return loop.wait()
}
