package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	tlsSettings    = "TLS 1.3, X25519, TLS_AES_128_GCM_SHA256, an ECDSA P-256 certificate, one session ticket a handshake"
	requestTimeout = 10 * time.Second
)

// tlsConfig fails any handshake that ends with other settings than tlsSettings.
func tlsConfig(s *server) *tls.Config {
	return &tls.Config{
		ServerName:       "localhost",
		RootCAs:          s.Roots,
		MinVersion:       tls.VersionTLS13,
		CurvePreferences: []tls.CurveID{tls.X25519},
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
				return fmt.Errorf("the server chose %s", tls.CipherSuiteName(state.CipherSuite))
			}
			return nil
		},
	}
}

// awaitForwarding waits until s relays the origin's reply, which a load
// generator does not check. Some proxies listen before they have their routes.
func (b *bench) awaitForwarding(ctx context.Context, sc scenario, s *server) error {
	for giveUp := time.Now().Add(requestTimeout); ; time.Sleep(20 * time.Millisecond) {
		err := b.probe(ctx, sc, s)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || time.Now().After(giveUp) {
			return fmt.Errorf("%s does not forward: %w\n%s", s.Subject, err, s.Log())
		}
	}
}

// probe makes one request in the scenario's protocol, and checks the reply.
func (b *bench) probe(ctx context.Context, sc scenario, s *server) error {
	if sc.isGRPC() || sc.HTTP3 {
		sc.connections, sc.streams = 1, 1
		_, err := b.drive(ctx, sc, s, 0)
		return err
	}
	var token string
	if sc.users > 0 {
		token = b.tokens.issued[0]
	} else if sc.session {
		token = sessionCookie
	}
	resp, err := get(ctx, sc, s, token)
	if err != nil {
		return err
	}
	return checkReply(resp, sc.wantBody())
}

// get makes one request, with a token unless that is empty.
func get(ctx context.Context, sc scenario, s *server, token string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, sc.url(s), nil)
	if err != nil {
		return nil, err
	}
	if sc.session {
		req.Header.Set("Cookie", token)
	} else if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	var protocols http.Protocols
	protocols.SetHTTP1(sc.streams == 0)
	protocols.SetHTTP2(sc.streams > 0)
	protocols.SetUnencryptedHTTP2(sc.H2C)
	client := http.Client{
		Transport: &http.Transport{TLSClientConfig: tlsConfig(s), DisableKeepAlives: true, DisableCompression: true, Protocols: &protocols},
		Timeout:   requestTimeout,
	}
	return client.Do(req)
}

func checkReply(resp *http.Response, want string) error {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && (resp.StatusCode != http.StatusOK || string(body) != want) {
		return fmt.Errorf("got %s, %.100q", resp.Status, body)
	}
	return err
}

// handshakes makes one request on each of many connections, and returns their
// number. Neither wrk nor h2load can choose, or tell, whether a session is resumed.
func handshakes(ctx context.Context, s *server, workers int, d time.Duration, resume bool) (int, error) {
	loop := newClosedLoop(ctx, d)
	for range workers {
		loop.start(func(context.Context) error {
			config := tlsConfig(s)
			config.ClientSessionCache = &lastSession{offer: resume}
			// The first handshake of a worker has nothing to resume: 16 among thousands.
			return loop.repeat(func(turn int) error { return handshake(s.TLS, config, resume && turn > 0) })
		})
	}
	return loop.wait()
}

func handshake(addr string, config *tls.Config, wantResumed bool) error {
	deadline := time.Now().Add(requestTimeout)
	conn, err := tls.DialWithDialer(&net.Dialer{Deadline: deadline}, "tcp", addr, config)
	if err != nil {
		return err
	}
	defer conn.Close()
	if resumed := conn.ConnectionState().DidResume; resumed != wantResumed {
		return fmt.Errorf("session resumed: %t, want %t", resumed, wantResumed)
	}
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	return checkReply(resp, reply)
}

// lastSession is one worker's session cache. Full handshakes need one too:
// without it Go asks for no ticket, which spares Go's servers and not OpenSSL's.
type lastSession struct {
	offer bool
	state *tls.ClientSessionState
}

func (l *lastSession) Put(_ string, state *tls.ClientSessionState) { l.state = state }

func (l *lastSession) Get(string) (*tls.ClientSessionState, bool) {
	return l.state, l.offer && l.state != nil
}
