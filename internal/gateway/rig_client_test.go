package gateway_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/wait"
)

// NewClient returns a client with connections of its own, which speaks the
// front protocol and adds nothing to a request.
func (gw *rig) NewClient() *http.Client {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if gw.front == h3 {
		client.Transport = gw.quicTransport(gw.clientTLS())
	} else {
		client.Transport = gw.tcpTransport()
	}
	return client
}

func (gw *rig) tcpTransport() *http.Transport {
	transport := &http.Transport{
		DialContext:           func(context.Context, string, string) (net.Conn, error) { return gw.connect() },
		TLSClientConfig:       gw.clientTLS(),
		Protocols:             new(http.Protocols),
		DisableCompression:    true,
		MaxIdleConnsPerHost:   64,
		ExpectContinueTimeout: 2 * patience,
	}
	transport.Protocols.SetHTTP1(!gw.front.isHTTP2())
	transport.Protocols.SetHTTP2(gw.front == h2)
	transport.Protocols.SetUnencryptedHTTP2(gw.front == h2c)
	gw.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

func (gw *rig) connect() (net.Conn, error) {
	addr := gw.Addr("main")
	if addr == nil {
		return nil, net.ErrClosed
	}
	return net.Dial(addr.Network(), addr.String())
}

// cheapCurves spares the suite's many handshakes a post-quantum key exchange.
var cheapCurves = []tls.CurveID{tls.X25519}

func (gw *rig) clientTLS() *tls.Config {
	return &tls.Config{RootCAs: certificates(gw.t).ca.Pool, ServerName: "localhost", CurvePreferences: cheapCurves}
}

func (gw *rig) scheme() string {
	if gw.front.isTLS() {
		return "https"
	}
	return "http"
}

// Request builds a request from a line such as "GET /a?b", whose target is sent
// as written, and fields such as "Accept: */*". Its Host is gateway.test unless
// a field says otherwise.
func (gw *rig) Request(line string, body io.Reader, fields ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	ctx, cancel := context.WithTimeout(gw.t.Context(), patience)
	gw.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, gw.scheme()+"://gateway.test", body)
	check(gw.t, err)
	if strings.HasPrefix(target, "//") { // as Opaque, it would be taken for a host
		req.URL, err = url.Parse(req.URL.String() + target)
		check(gw.t, err)
	} else {
		req.URL.Opaque = target
	}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		if name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	if req.Header["User-Agent"] == nil {
		req.Header.Set("User-Agent", "")
	}
	return req
}

// A reply is a response that has been read to its end.
type reply struct {
	*http.Response
	Text string
}

// Call makes a request with no body.
func (gw *rig) Call(line string, fields ...string) reply {
	gw.t.Helper()
	return gw.Do(gw.Request(line, nil, fields...))
}

// Do makes a request and reads the reply.
func (gw *rig) Do(req *http.Request) reply {
	gw.t.Helper()
	r, err := readReply(gw.Client.Do(req))
	check(gw.t, err)
	return r
}

func readReply(resp *http.Response, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp, string(body)}, err
}

// WantOK checks for a 200 with text as its body, and for its entry in the access log.
func (gw *rig) WantOK(r reply, text string) entry {
	gw.t.Helper()
	want(gw.t, "status", r.StatusCode, http.StatusOK)
	want(gw.t, "body", r.Text, text)
	return gw.WantCause("ok")
}

// Forwarded makes a request that must succeed, and returns it as the origin saw it.
func (gw *rig) Forwarded(line string, fields ...string) *http.Request {
	gw.t.Helper()
	if r := gw.Call(line, fields...); r.StatusCode != http.StatusOK {
		gw.t.Fatalf("%s: %s: %s", line, r.Status, r.Text)
	}
	gw.WantCause("ok")
	return gw.Origin.Received()
}

// WantRefusal checks for a reply of the gateway's own, and for its entry in the access log.
func (gw *rig) WantRefusal(r reply, status int, cause string) entry {
	gw.t.Helper()
	wantProblem(gw.t, r, status)
	e := gw.WantCause(cause)
	want(gw.t, "logged status", e.Status, status)
	return e
}

func wantProblem(t *testing.T, r reply, status int) {
	t.Helper()
	want(t, "status", r.StatusCode, status)
	want(t, "Content-Type", r.Header.Get("Content-Type"), "application/problem+json")
	var problem struct {
		Title  string
		Status int
	}
	if err := json.Unmarshal([]byte(r.Text), &problem); err != nil || problem.Status != status || problem.Title == "" {
		t.Errorf("not a problem with a title and status %d: %.300q", status, r.Text)
	}
	if proxyStatus := r.Header.Get("Proxy-Status"); !strings.Contains(proxyStatus, "error=") {
		t.Errorf("Proxy-Status names no error: %q", proxyStatus)
	}
	var shown strings.Builder
	check(t, r.Header.Write(&shown))
	if all := shown.String() + r.Text; strings.Contains(all, "127.0.0.1") {
		t.Errorf("the reply shows an internal address:\n%s", all)
	}
}

// wantField checks all the lines of a name. With no values, it must be absent.
func wantField(t *testing.T, h http.Header, name string, values ...string) {
	t.Helper()
	want(t, name, list(h.Values(name)...), list(values...))
	want(t, "lines of "+name, len(h.Values(name)), len(values))
}

// A call is a request in progress.
type call struct {
	// Abort hangs up, or resets the stream.
	Abort context.CancelFunc

	t    *testing.T
	done chan struct{}
	resp *http.Response
	err  error
}

// Start makes a request without waiting for the reply.
func (gw *rig) Start(req *http.Request) *call {
	ctx, cancel := context.WithCancel(req.Context())
	c := &call{Abort: cancel, t: gw.t, done: make(chan struct{})}
	client := gw.Client // the test may go on with another
	go func() {
		defer close(c.done)
		c.resp, c.err = client.Do(req.WithContext(ctx))
	}()
	return c
}

// Upload starts a request whose body is what the test goes on to write.
func (gw *rig) Upload(line string, fields ...string) (*call, *io.PipeWriter) {
	body, w := io.Pipe()
	req := gw.Request(line, body, fields...)
	context.AfterFunc(req.Context(), func() { body.Close() })
	return gw.Start(req), w
}

// Head waits for the reply's head.
func (c *call) Head() *http.Response {
	c.t.Helper()
	wait.Receive(c.t, c.done, "the reply's head")
	check(c.t, c.err)
	return c.resp
}

// Reply waits for the whole reply.
func (c *call) Reply() reply {
	c.t.Helper()
	r, err := readReply(c.Head(), nil)
	check(c.t, err)
	return r
}

// WantBroken checks that the gateway cuts the reply, in a way that the client can tell.
func (c *call) WantBroken() {
	c.t.Helper()
	wait.Receive(c.t, c.done, "the reply's head")
	if r, err := readReply(c.resp, c.err); err == nil {
		c.t.Errorf("the reply ended cleanly: %s, %.100q", r.Status, r.Text)
	} else if errors.Is(err, context.DeadlineExceeded) {
		c.t.Error("the reply was never cut")
	}
}

func write(t *testing.T, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	check(t, err)
}

// wantNext checks that text is what comes next from r.
func wantNext(t *testing.T, r io.Reader, text string) {
	t.Helper()
	got := make([]byte, len(text))
	if n, err := io.ReadFull(r, got); err != nil {
		t.Fatalf("read %.100q of %.100q: %v", got[:n], text, err)
	}
	want(t, "next bytes", string(got), text)
}

// unsized hides a body's length, so that it is sent in chunks.
func unsized(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
