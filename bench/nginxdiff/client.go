package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const replyTimeout = 10 * time.Second

// The example of RFC 6455.
const webSocketKey, webSocketAccept = "dGhlIHNhbXBsZSBub25jZQ==", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

// A request is sent to both gateways, on a connection of its own.
type request struct {
	id int
	to listener
	// from is the client's address. Unless it is set, each request has its own.
	from           netip.Addr
	host           string
	method, target string
	header         http.Header
	// body is its length. An announced one is never sent.
	body                         int
	chunked, announced           bool
	http2, http10, noCertificate bool
	// wish is how a server is to answer. It applies to the first call, or to the one after an auth_request.
	wish       *wish
	wishedCall int
	// follows is the request whose answer a cache may give to this one.
	follows *request
}

// with returns a changed copy.
func (r request) with(changes ...change) request {
	r.header = r.header.Clone()
	for _, apply := range changes {
		apply(&r)
	}
	return r
}

func (r *request) path() string {
	path, _, _ := strings.Cut(r.target, "?")
	return path
}

func (r *request) scheme() string {
	if r.to.tls {
		return "https"
	}
	return "http"
}

// authority is the Host field, with the port that a browser would add.
func (r *request) authority() string {
	_, port, _ := net.SplitHostPort(r.to.address) // it was made as host:port
	if strings.Contains(r.host, ":") || r.host == "" || port == map[bool]string{false: "80", true: "443"}[r.to.tls] {
		return r.host
	}
	return r.host + ":" + port
}

func (r *request) client() netip.Addr { return cmp.Or(r.from, loopback(clientNet, r.id)) }

func (r *request) String() string {
	parts := []string{fmt.Sprintf("%s %s, to %s://%s at %s", r.method, r.target, r.scheme(), r.authority(), r.to.address)}
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.header)) {
		add(true, "%s: %s", name, r.header.Get(name))
	}
	add(r.from.IsValid(), "from %v", r.from)
	add(r.body > 0, "a body of %d bytes", r.body)
	add(r.chunked, "chunked")
	add(r.http2, "HTTP/2")
	add(r.http10, "HTTP/1.0")
	add(r.noCertificate, "no certificate")
	add(r.wish != nil, "call %d gets %v", r.wishedCall+1, r.wish)
	add(r.follows != nil, "after a cacheable answer")
	return strings.Join(parts, "; ")
}

// An outcome is what came of a request at one gateway.
type outcome struct {
	// status is 0 if there was no response.
	status int
	header http.Header
	body   string
	time   time.Time
	calls  []call
}

func (s *site) send(ctx context.Context, r *request) (*outcome, error) {
	if err := addToLoopback(r.client()); err != nil {
		return nil, err
	}
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(r.client(), 0))}
	conn, err := dialer.DialContext(ctx, "tcp", r.to.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return nil, err
	}
	if r.to.proxyProtocol {
		host, port, _ := net.SplitHostPort(r.to.address) // it was just dialled
		fmt.Fprintf(conn, "PROXY TCP4 %v %s 40000 %s\r\n", r.client(), host, port)
	}
	if r.to.tls {
		conn = tls.Client(conn, s.clientTLS(r))
	}
	roundTrip := r.overHTTP1
	if r.http2 {
		roundTrip = r.overHTTP2
	}
	response, err := roundTrip(conn)
	if err != nil {
		return &outcome{header: http.Header{}}, nil
	}
	return readOutcome(response), nil
}

func (s *site) clientTLS(r *request) *tls.Config {
	name, _, _ := strings.Cut(r.host, ":")
	// An unknown host is in no certificate, and the peer is a process of this program's.
	c := &tls.Config{ServerName: name, InsecureSkipVerify: true, NextProtos: []string{"http/1.1"}, CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}}
	if r.http2 {
		c.NextProtos = []string{"h2"}
	}
	if !r.noCertificate {
		c.Certificates = []tls.Certificate{s.certificate}
	}
	return c
}

func (r *request) content() string {
	if r.header.Get("Content-Type") == grpcType {
		return grpcMessage(strings.Repeat("x", r.body))
	}
	return strings.Repeat("x", r.body)
}

func (r *request) overHTTP1(conn net.Conn) (*http.Response, error) {
	header, version, body := r.header.Clone(), "HTTP/1.1", ""
	header.Set(idField, strconv.Itoa(r.id))
	switch {
	case r.http10:
		version = "HTTP/1.0"
	case r.announced:
		header.Set("Content-Length", strconv.Itoa(r.body))
		header.Set("Expect", "100-continue")
	case r.chunked:
		header.Set("Transfer-Encoding", "chunked")
		body = fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", r.body, r.content())
	case r.body > 0:
		body = r.content()
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s %s %s\r\n", r.method, r.target, version)
	if r.host != "" {
		fmt.Fprintf(&out, "Host: %s\r\n", r.authority())
	}
	_ = header.Write(&out) // a buffer does not fail
	out.WriteString("\r\n" + body)
	go out.WriteTo(conn) //nolint:errcheck // a gateway may answer, and close, before the body is sent

	in := bufio.NewReader(conn)
	response, err := http.ReadResponse(in, &http.Request{Method: r.method})
	if err == nil && response.StatusCode == http.StatusSwitchingProtocols {
		const message = "through the tunnel"
		fmt.Fprint(conn, message)
		response.Body = io.NopCloser(io.LimitReader(in, int64(len(message))))
	}
	return response, err
}

func (r *request) overHTTP2(conn net.Conn) (*http.Response, error) {
	// Any TLS is already in conn.
	transport := &http.Transport{DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return struct{ net.Conn }{conn}, nil }
	client, err := transport.NewClientConn(context.Background(), "http", r.to.address)
	if err != nil {
		return nil, err
	}
	target, err := url.ParseRequestURI(r.target)
	if err != nil {
		return nil, err
	}
	target.Scheme, target.Host = r.scheme(), r.authority()
	req := &http.Request{Method: r.method, URL: target, Header: r.header.Clone()}
	req.Header.Set(idField, strconv.Itoa(r.id))
	if r.body > 0 {
		req.Body = io.NopCloser(strings.NewReader(r.content()))
	}
	return client.RoundTrip(req)
}

// brokenBody precedes as much as arrived of a body that was cut short.
const brokenBody = "broken: "

// readOutcome undoes compression, and puts trailers among the fields.
func readOutcome(response *http.Response) *outcome {
	body, err := io.ReadAll(response.Body)
	if err == nil && len(body) > 0 && response.Header.Get("Content-Encoding") == "gzip" {
		var plain io.Reader
		plain, err = gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(plain)
		}
	}
	if err != nil {
		body = append([]byte(brokenBody), body...)
	}
	maps.Copy(response.Header, response.Trailer)
	return &outcome{status: response.StatusCode, header: response.Header, body: string(body), time: time.Now()}
}
