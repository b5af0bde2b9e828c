package main

import (
	"bufio"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// idField tells which request a call, or a line of nginx's log, belongs to.
const idField = "X-Diff-Id"

// relayedField marks a response as a server's.
const relayedField = "X-Diff-Relayed"

// A call is what a server received.
type call struct {
	server, protocol string
	method, target   string
	// fields are the header's, or FastCGI's parameters.
	fields http.Header
	body   string
}

func (c call) String() string {
	return fmt.Sprintf("%s://%s %s %s", c.protocol, c.server, c.method, c.target)
}

func (c call) field(name string) string {
	if c.protocol == "fastcgi" {
		return first(c.fields[parameterName(name)])
	}
	return c.fields.Get(name)
}

func parameterName(field string) string {
	return "HTTP_" + strings.ToUpper(strings.ReplaceAll(field, "-", "_"))
}

// upgrade returns the protocol that the call offers to change to, or "".
func (c call) upgrade() string {
	if !strings.Contains(strings.ToLower(c.fields.Get("Connection")), "upgrade") {
		return ""
	}
	return c.fields.Get("Upgrade")
}

// digest stands for a body in a comparison.
func digest(body io.Reader) (string, error) {
	hash := sha256.New()
	n, err := io.Copy(hash, body)
	return fmt.Sprintf("%d bytes, SHA-256 %.4x", n, hash.Sum(nil)), err
}

// An answer is a server's response.
type answer struct {
	status int
	header http.Header
	body   string
	// hangUp closes the connection instead.
	hangUp bool
}

// A recorder is every server of a site. Each address speaks whichever protocol the gateway starts.
type recorder struct {
	tls *tls.Config
	// usual are the fields of every answer.
	usual http.Header
	// mirrors get copies, in no fixed order with other calls.
	mirrors   []string
	listeners []net.Listener

	mu      sync.Mutex
	current *request
	// answered counts the current request's calls, apart from copies.
	answered int
	calls    map[int][]call
}

func (s *site) startRecorder() (*recorder, error) {
	r := &recorder{
		tls:   &tls.Config{Certificates: []tls.Certificate{s.certificate}, NextProtos: []string{"http/1.1", "h2"}},
		usual: s.usualFields(),
		calls: map[int][]call{},
	}
	var addresses []string
	for _, d := range s.find(passes...) {
		addresses = append(addresses, s.serversOf(d)...)
		if slices.ContainsFunc(s.find("mirror"), func(mirror *directive) bool { return mirror.arg(0) == d.parent.arg(-1) }) {
			r.mirrors = append(r.mirrors, s.serversOf(d)...)
		}
	}
	for _, address := range unique(addresses) {
		network := "tcp"
		if strings.HasPrefix(address, "/") {
			network = "unix"
		}
		l, err := net.Listen(network, address)
		if err != nil {
			r.close()
			return nil, err
		}
		r.listeners = append(r.listeners, l)
		go r.accept(l)
	}
	return r, nil
}

// usualFields has each field that the config hides, passes or reads. It keeps answers out of caches,
// so that one request cannot change another's result unless it asks to.
func (s *site) usualFields() http.Header {
	header := http.Header{}
	for _, d := range s.find("_hide_header", "_pass_header") {
		header.Set(d.arg(0), "from-server")
	}
	for _, name := range s.variables("upstream_http_") {
		header.Set(strings.ReplaceAll(name, "_", "-"), "from-server")
	}
	for name := range header {
		if isFraming(name) || strings.HasPrefix(name, "X-Accel-") || slices.Contains([]string{"Date", "Location", "Status"}, name) {
			header.Del(name)
		}
	}
	header.Set("Content-Type", "text/html")
	header.Set("Server", "recorder")
	header.Set(relayedField, "1")
	header.Set("Cache-Control", "no-store")
	header.Set("Vary", "*")
	return header
}

// close stops accepting. Connections end with the gateway that opened them.
func (r *recorder) close() {
	for _, l := range r.listeners {
		l.Close()
	}
}

func (r *recorder) accept(l net.Listener) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go r.serve(conn, call{server: l.Addr().String()})
	}
}

// A peekedConn reads through the buffer that saw its first bytes.
type peekedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// serve takes from c the server, and the protocol "tls+" once that is set up.
func (r *recorder) serve(raw net.Conn, c call) {
	defer raw.Close()
	conn := peekedConn{raw, bufio.NewReader(raw)}
	start, err := conn.in.Peek(3)
	switch {
	case err != nil:
	case start[0] == 0x16:
		c.protocol = "tls+"
		r.serve(tls.Server(conn, r.tls), c)
	case start[0] == fastCGIVersion:
		c.protocol = "fastcgi"
		r.serveFastCGI(conn, c)
	case string(start) == "PRI":
		c.protocol += "h2"
		r.serveHTTP2(conn, c)
	case 'A' <= start[0] && start[0] <= 'Z':
		c.protocol += "http"
		r.serveHTTP1(conn, c)
	default:
		c.protocol = "other"
		r.record(c)
	}
}

// expect says which request is being sent.
func (r *recorder) expect(req *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current, r.answered = req, 0
}

// take returns the calls so far, by request, and forgets them.
func (r *recorder) take() map[int][]call {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := r.calls
	r.calls = map[int][]call{}
	for _, list := range calls {
		slices.SortStableFunc(list, func(a, b call) int { return slices.Index(r.mirrors, a.server) - slices.Index(r.mirrors, b.server) })
	}
	return calls
}

// record keeps a call, and returns the answer to it.
func (r *recorder) record(c call) answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := answer{status: http.StatusOK, header: r.usual.Clone()}
	if r.current == nil {
		return a // a health check
	}
	id, err := strconv.Atoi(c.field(idField))
	if err != nil {
		id = r.current.id
	}
	r.calls[id] = append(r.calls[id], c)
	a.body = padded(answerTo(id))
	if id != r.current.id || slices.Contains(r.mirrors, c.server) {
		return a
	}
	r.answered++
	if r.current.wish != nil && (r.answered == r.current.wishedCall+1 || r.current.wish.hangUp) {
		r.current.wish.grant(c, &a)
	}
	return a
}

func answerTo(id int) string { return fmt.Sprint("answer to request ", id) }

// padded makes a body that is worth compressing. Its first line tells it from others.
func padded(line string) string {
	return line + "\n" + strings.Repeat("Some text to fill the body.\n", 80)
}
