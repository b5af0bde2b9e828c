//go:build linux

package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"example.com/plateau/internal/testkit/delay"
)

// A front is one way to the gateway.
type front struct {
	name, scheme, address string
	http2                 bool
	tls                   *tls.Config
	transport             *http.Transport
}

func (w *world) openFronts() {
	plain, secure := w.gateway.addresses["plain"], w.gateway.addresses["secure"]
	w.fronts = []*front{
		{name: "h1", scheme: "http", address: plain}, {name: "h1tls", scheme: "https", address: secure},
		{name: "h2c", scheme: "http", address: plain, http2: true}, {name: "h2", scheme: "https", address: secure, http2: true},
	}
	for _, f := range w.fronts {
		f.tls = &tls.Config{RootCAs: w.ca.Pool, ServerName: "localhost", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		f.transport = &http.Transport{
			TLSClientConfig: f.tls.Clone(), Protocols: new(http.Protocols),
			DisableCompression: true, MaxIdleConnsPerHost: 16, ExpectContinueTimeout: patience,
		}
		f.transport.Protocols.SetHTTP1(!f.http2)
		f.transport.Protocols.SetHTTP2(f.http2)
		f.transport.Protocols.SetUnencryptedHTTP2(f.http2)
	}
}

func (w *world) closeFronts() {
	for _, f := range w.fronts {
		f.transport.CloseIdleConnections()
	}
}

// A visit is one thing that a client does.
type visit struct {
	*world
	rand    *rand.Rand
	front   *front
	service *service
	access  access
	user    user
	method  string
	act     act
	coding  string // the one that it accepts
	// careful says that it reads a whole document at once.
	careful bool
	// sent and wanted are the request and its reply.
	sent, wanted message
}

func (w *world) newVisit() *visit {
	id := w.lastID.Add(1)
	r := random(id)
	v := &visit{
		world: w, rand: r, front: pick(r, w.fronts...), service: pick(r, w.services...),
		access: pick(r, open, open, open, open, signed, signed, listed, listed, limited, compressed, buffered, buffered, scripted),
		coding: pick(r, codings...), user: pick(r, w.users.all...),
		method: pick(r, http.MethodGet, http.MethodGet, http.MethodPost, http.MethodPost, http.MethodPut),
		act:    pick(r, answer, answer, answer, answer, stream, hint),
		sent:   message{id, someSize(r)}, wanted: message{id, someSize(r)},
	}
	if r.IntN(8) == 0 {
		v.act = pick(r, refuse, cut, drop, hang, stall, overrun, retire)
		v.wanted.size = max(v.wanted.size, 2) // so that half of it is not all
	}
	if v.access == limited {
		v.method = http.MethodPost // which the origin can count, since none comes twice
	}
	return v
}

func (v *visit) String() string {
	return fmt.Sprintf("%s %d (%s to %s, %s; the origin %s)", v.method, v.sent.id, v.front.name, v.service.name, v.access, v.act)
}

// manners are what one visit in four does in place of a plain call.
var manners = []struct {
	name string
	do   func(*visit) outcome
}{
	{"vanishes", (*visit).vanish},
	{"breaks off an upload", func(v *visit) outcome { return v.spoilUpload(0) }},
	{"stalls in an upload", func(v *visit) outcome { return v.spoilUpload(pick(v.rand, timeout/2, 2*timeout)) }},
	{"stops reading", (*visit).stopReading},
	{"has a bad token", (*visit).intrude},
	{"pipelines", (*visit).pipeline},
	{"multiplexes", (*visit).multiplex},
	{"sends part of a request", (*visit).sendPart},
	{"opens a WebSocket", (*visit).webSocket},
	{"streams over gRPC", (*visit).callGRPC},
}

func (v *visit) run() {
	name, do := "calls", (*visit).call
	switch v.rand.IntN(12) {
	case 0, 1, 2:
		manner := pick(v.rand, manners...)
		name, do = manner.name, manner.do
	case 3:
		name, do = "gets a file", (*visit).getFile
	case 4, 5:
		name, do = "gets a cached document", (*visit).getCached
	}
	began := time.Now()
	result := do(v)
	if time.Since(began) >= patience {
		v.wrong("%v: a client that %s was left waiting", v, name)
	}
	v.count("client " + name)
	v.count("outcome: " + string(result))
}

func (v *visit) url() string {
	return fmt.Sprintf("%s://%s/%s/%s/%d", v.front.scheme, v.front.address, v.access, v.service.name, v.sent.id)
}

func (v *visit) request() *http.Request {
	if v.method == http.MethodGet {
		v.sent.size = 0
	}
	req, err := http.NewRequest(v.method, v.url(), nil)
	check(v.t, err)
	if v.sent.size > 0 {
		// With no GetBody, net/http cannot be the one to send it twice.
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(v.sent.body())), pick(v.rand, int64(v.sent.size), -1)
	}
	v.sent.label(req.Header)
	req.Header.Set("Soak-Act", string(v.act))
	req.Header.Set("Soak-Reply-Size", strconv.Itoa(v.wanted.size))
	req.Header.Set("Accept-Encoding", v.coding)
	if v.access == scripted {
		req.Header.Set("Soak-Reply-Sum", checksum(v.wanted.id, v.wanted.body()))
	}
	if v.access == signed || v.access == listed {
		req.Header.Set("Authorization", "Bearer "+v.user.token)
		req.Header.Set("Soak-User", v.user.name)
	}
	return req
}

// send makes a request, and judges its reply after a pause.
func (v *visit) send(req *http.Request, wait, pause time.Duration) outcome {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	resp, err := v.front.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return broken
	}
	delay.By(pause)
	return v.judge(resp)
}

// causes are the refusals that a sound request may get while things fail.
var causes = []outcome{
	"upstream_unreachable", "upstream_tls", "upstream_broken", "upstream_timeout", "deadline", "client_timeout",
	"no_server", "breaker_open", "shed", "gateway_overloaded",
}

func (v *visit) judge(resp *http.Response) outcome {
	defer resp.Body.Close()
	if resp.Header.Get("Proxy-Status") != "" {
		return v.judgeRefusal(resp)
	}
	isWhole, err := v.wanted.verify(resp.Header, v.decode(resp))
	switch {
	case err != nil:
		v.wrong("%v: %s: %v", v, resp.Status, err)
	case (resp.StatusCode == http.StatusOK) == (v.act == refuse):
		v.wrong("%v: %s", v, resp.Status)
	case isWhole && v.act == stream && v.access != scripted && resp.Trailer.Get("Soak-End") != resp.Header.Get("Soak-Id"):
		v.wrong("%v: the trailers are %q", v, resp.Trailer)
	case isWhole:
		return whole
	}
	return broken
}

func (v *visit) judgeRefusal(resp *http.Response) outcome {
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return broken
	}
	var problem struct{ Cause outcome }
	err = json.Unmarshal(text, &problem)
	switch cause := problem.Cause; {
	case err == nil && slices.Contains(causes, cause):
	case cause == "rate_limited" && v.access == limited:
	case cause == "buffer_full" && (v.access == buffered || v.access == scripted):
	case cause == "auth_unavailable" && v.access == listed:
	// A Redis that restarts has an empty allow-list for a moment.
	case cause == "unauthenticated" && (v.access == listed || v.user.name == intruder):
	default:
		v.wrong("%v: refused with %q", v, text)
	}
	return problem.Cause
}

func (v *visit) call() outcome {
	req := v.request()
	if req.Body != nil && v.rand.IntN(10) == 0 {
		req.Header.Set("Expect", "100-continue")
	}
	req.Close = v.rand.IntN(50) == 0
	return v.send(req, patience, 0)
}

func (v *visit) vanish() outcome {
	if result := v.send(v.request(), time.Duration(v.rand.IntN(3000))*time.Microsecond, 0); result != broken {
		return result
	}
	return left
}

func (v *visit) stopReading() outcome {
	v.wanted.size = maxBody
	return v.send(v.request(), patience, pick(v.rand, timeout/2, 2*timeout))
}

func (v *visit) intrude() outcome {
	if v.access, v.user = signed, v.users.forger; v.rand.IntN(2) == 0 {
		v.access, v.user = listed, v.users.unlisted
	}
	return v.call()
}

// A gap is a pause within a body, or with no length its failure.
type gap time.Duration

func (g gap) Read([]byte) (int, error) {
	if g == 0 {
		return 0, errors.New("the client broke off")
	}
	delay.By(time.Duration(g))
	return 0, io.EOF
}

func (v *visit) spoilUpload(pause time.Duration) outcome {
	v.method, v.sent.size = http.MethodPost, max(v.sent.size, 2)
	req, body := v.request(), v.sent.body()
	req.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body[:len(body)/2]), gap(pause), bytes.NewReader(body[len(body)/2:])))
	if result := v.send(req, patience, 0); result != broken || pause > 0 {
		return result
	}
	return left
}

// dial opens a connection for HTTP/1.1, and returns it and the socket beneath it.
func (v *visit) dial() (net.Conn, *net.TCPConn) {
	conn, err := net.Dial("tcp", v.front.address)
	check(v.t, err)
	check(v.t, conn.SetDeadline(time.Now().Add(patience)))
	if v.front.scheme == "https" {
		return tls.Client(conn, v.front.tls), conn.(*net.TCPConn)
	}
	return conn, conn.(*net.TCPConn)
}
