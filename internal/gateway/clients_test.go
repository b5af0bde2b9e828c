package gateway_test

import (
	"encoding/binary"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

var forged = []string{"X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: wss", "X-Forwarded-Host: shop.test"}

func TestForwardingHeadersOfAStrangerAreReplaced(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Listener: "trusted_proxies: 10.0.0.0/8"})
		seen := gw.Forwarded("GET /", append(forged, "Forwarded: for=192.0.2.1", "X_Forwarded_For: 192.0.2.1", "X-Real-IP: 192.0.2.1")...).Header
		wantField(t, seen, "X-Forwarded-For", "127.0.0.1")
		wantField(t, seen, "X-Forwarded-Proto", gw.scheme())
		wantField(t, seen, "X-Forwarded-Host", "gateway.test")
		for _, name := range []string{"Forwarded", "X_Forwarded_For", "X-Real-IP"} {
			wantField(t, seen, name)
		}
	})
}

func TestTrailersCannotForgeWhatTheGatewaySets(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: "request_headers: {set: {X-Tenant: blue}}", Origin: func(w http.ResponseWriter, r *http.Request) {
			echo(w, r)
			_ = r.Trailer.Write(w)
		}})
		req := gw.Request("POST /", unsized("body "))
		req.Trailer = http.Header{"X-Forwarded-For": {"192.0.2.1"}, "X-Tenant": {"red"}, "X-Sum": {"1"}}
		gw.WantOK(gw.Do(req), "body X-Sum: 1\r\n")
	})
}

func TestForwardingHeadersOfATrustedProxyAreKept(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Listener: "trusted_proxies: 127.0.0.1, trusted_headers: x-forwarded-host"})
		seen := gw.Forwarded("GET /", append(forged, "X-Forwarded-For: 2001:db8::9c82")...).Header
		want(t, "X-Forwarded-For", strings.Join(seen["X-Forwarded-For"], ", "), "192.0.2.1, 2001:db8::9c82, 127.0.0.1")
		wantField(t, seen, "X-Forwarded-Proto", "wss")
		wantField(t, seen, "X-Forwarded-Host", "shop.test")

		seen = gw.Forwarded("GET /").Header
		wantField(t, seen, "X-Forwarded-For", "127.0.0.1")
		wantField(t, seen, "X-Forwarded-Proto", gw.scheme())
		wantField(t, seen, "X-Forwarded-Host", "gateway.test")
	})
}

func TestTrustedHeadersAreRemovedFromAStranger(t *testing.T) {
	gw := plain.start(t, setup{Listener: "trusted_proxies: 10.0.0.0/8, trusted_headers: [CF-Connecting-IP, X-Real-IP]"})
	seen := gw.Forwarded("GET /", "CF-Connecting-IP: 192.0.2.1", "CF_Connecting_IP: 192.0.2.1", "X-Real-IP: 192.0.2.1").Header
	for _, name := range []string{"CF-Connecting-IP", "CF_Connecting_IP", "X-Real-IP"} {
		wantField(t, seen, name)
	}
}

func TestALimitByAProxysFieldIsNotDodgedByForgingIt(t *testing.T) {
	for listener, second := range map[string]int{
		"trusted_proxies: 127.0.0.1":                              http.StatusTooManyRequests,
		"trusted_proxies: 10.0.0.0/8, trusted_headers: X-Real-IP": http.StatusTooManyRequests,
		"trusted_proxies: 127.0.0.1, trusted_headers: X-Real-IP":  http.StatusOK,
	} {
		gw := plain.start(t, setup{Top: `limits: {once: {rate: 1/h, by: "header:X-Real-IP"}}`, Listener: listener, Route: "limits: once"})
		gw.Forwarded("GET /", "X-Real-IP: 192.0.2.1")
		want(t, listener, gw.Call("GET /", "X-Real-IP: 192.0.2.2").StatusCode, second)
	}
}

func TestTrustingAllBelievesOneHop(t *testing.T) {
	gw := plain.start(t, setup{Listener: "trusted_proxies: all"})
	want(t, "client", gw.WantOK(gw.Call("GET /", "X-Forwarded-For: 10.0.0.1, 192.0.2.1"), "").Client, "192.0.2.1")

	gw = plain.start(t, setup{Listener: proxyProtocol})
	w := gw.Dial()
	w.Send("PROXY TCP4 192.0.2.1 192.0.2.2 12345 443\r\n" + get("/", "X-Forwarded-For: 10.0.0.1", "X-Forwarded-Proto: https"))
	want(t, "client", gw.WantOK(w.Reply(), "").Client, "192.0.2.1")
	wantField(t, gw.Origin.Received().Header, "X-Forwarded-Proto", "http")
}

func TestProxyHeaderOfAStrangerIsRefused(t *testing.T) {
	gw := plain.start(t, setup{Listener: "proxy_protocol: true, trusted_proxies: 10.0.0.0/8"})
	w := gw.Dial()
	w.Send("PROXY TCP4 10.0.0.1 192.0.2.2 12345 443\r\n" + get("/"))
	w.WantClosed()
}

func TestClientIsTheLastAddressThatIsNotAProxy(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Listener: "trusted_proxies: [127.0.0.1, 10.0.0.0/8]", Route: `allow: ["2001:db8::9c82", 192.0.2.1]`})
		for chain, client := range map[string]string{
			"2001:db8::9c82":                    "2001:db8::9c82",
			"[2001:db8::9c82]:443":              "2001:db8::9c82",
			"192.0.2.1:5000":                    "192.0.2.1",
			"::ffff:192.0.2.1":                  "192.0.2.1",
			"198.51.100.1, 192.0.2.1 ,10.1.2.3": "192.0.2.1",
		} {
			want(t, "client of "+chain, gw.WantOK(gw.Call("GET /", "X-Forwarded-For: "+chain), "").Client, client)
		}
		for _, chain := range []string{"192.0.2.1, 198.51.100.1", "192.0.2.1, unknown", "2001:db8::"} {
			gw.WantRefusal(gw.Call("GET /", "X-Forwarded-For: "+chain), http.StatusForbidden, "address_denied")
		}
	})
}

const proxyProtocol = "proxy_protocol: true, trusted_proxies: all"

// proxyV2 returns a version 2 PROXY header.
func proxyV2(command, family byte, payload ...[]byte) string {
	body := slices.Concat(payload...)
	header := append([]byte("\r\n\r\n\x00\r\nQUIT\n"), 0x20|command, family)
	return string(binary.BigEndian.AppendUint16(header, uint16(len(body)))) + string(body)
}

func TestProxyProtocolNamesTheClient(t *testing.T) {
	ip := func(text string) []byte { return netip.MustParseAddr(text).AsSlice() }
	ports, extension := []byte{0x30, 0x39, 0x01, 0xbb}, []byte{0x04, 0, 3, 'p', 'a', 'd'}
	eachOf(t, anyProtocol, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Listener: "proxy_protocol: true, trusted_proxies: 127.0.0.1"})
		for header, client := range map[string]string{
			"PROXY TCP4 192.0.2.1 192.0.2.2 12345 443\r\n":     "192.0.2.1",
			"PROXY TCP6 2001:db8::1 2001:db8::2 12345 443\r\n": "2001:db8::1",
			"PROXY UNKNOWN\r\n": "127.0.0.1",

			proxyV2(1, 0x11, ip("192.0.2.3"), ip("192.0.2.2"), ports, extension): "192.0.2.3",
			proxyV2(1, 0x21, ip("2001:db8::3"), ip("2001:db8::2"), ports):        "2001:db8::3",
			proxyV2(0, 0): "127.0.0.1", // the balancer's own health check
		} {
			w := gw.DialTCP()
			w.Send(header[:7])
			w.Conn = &prefixed{w.Conn, header[7:]}
			if w = gw.Secure(w); p.front.isHTTP2() {
				f := w.asClient()
				f.Headers(1, true, pseudo("GET", "/")...)
				f.WantHeaders("200")
			} else {
				w.Send(get("/"))
				want(t, "status", w.Reply().StatusCode, http.StatusOK)
			}
			want(t, "logged client", gw.WantCause("ok").Client, client)
			wantField(t, gw.Origin.Received().Header, "X-Forwarded-For", client)
		}
	})
}

// prefixed puts text in the same packet as the first write.
type prefixed struct {
	net.Conn
	text string
}

func (c *prefixed) Write(p []byte) (int, error) {
	_, err := c.Conn.Write(append([]byte(c.text), p...))
	c.text = ""
	return len(p), err
}

func TestConnectionWithoutASoundProxyHeaderIsClosed(t *testing.T) {
	gw := plain.start(t, setup{Listener: proxyProtocol})
	for i, header := range []string{
		"",
		"PROXY TCP4 192.0.2.1\r\n",
		"PROXY TCP4 example.com 192.0.2.2 1 2\r\n",
		"PROXY TCP4 192.0.2.1 192.0.2.2 70000 2\r\n",
		"PROXY UNKNOWN " + strings.Repeat("a", 200) + "\r\n",
		proxyV2(1, 0x11, []byte{192, 0}),
		proxyV2(7, 0x11, make([]byte, 12)),
	} {
		w := gw.Dial()
		w.Send(header + get("/"))
		w.Rest()
		gw.WantMetric(float64(i+1), connectionErrors, `cause="bad_proxy_header"`)
		want(t, "upstream requests after "+header, gw.Origin.Requests.Load(), 0)
	}
}

func TestProxyHeaderIsRefusedWhereNoneIsExpected(t *testing.T) {
	gw := plain.start(t, setup{})
	w := gw.Dial()
	w.Send("PROXY TCP4 192.0.2.1 192.0.2.2 12345 443\r\n" + get("/"))
	gw.WantRefusal(w.Reply(), http.StatusBadRequest, "bad_request")
}

func TestStalledProxyHeaderIsClosed(t *testing.T) {
	t.Parallel()
	w := plain.start(t, setup{Listener: proxyProtocol + ", " + timeouts("head", brief)}).Dial()
	w.Send("PROXY TCP4 192")
	w.Rest()
}

func TestRequestIDReachesUpstreamClientAndLog(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Top: "request_id: X-Trace", Route: "methods: GET", Origin: func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Trace", r.Header.Get("X-Trace"))
		}})
		taken := map[string]bool{"": true}
		for range 3 {
			r := gw.Call("GET /")
			id := gw.WantOK(r, "").RequestID
			want(t, "id is empty or used before", taken[id], false)
			taken[id] = true
			wantField(t, r.Header, "X-Trace", id)
			wantField(t, gw.Origin.Received().Header, "X-Trace", id)
		}
		r := gw.Call("PUT /")
		wantField(t, r.Header, "X-Trace", gw.WantCause("method_not_allowed").RequestID)
	})
}

func TestRequestIDOfATrustedProxyIsKept(t *testing.T) {
	gw := plain.start(t, setup{Top: "request_id: true", Listener: "trusted_proxies: 127.0.0.1"})
	want(t, "logged id", gw.WantOK(gw.Call("GET /", "X-Request-Id: abc-123"), "").RequestID, "abc-123")
	wantField(t, gw.Origin.Received().Header, "X-Request-Id", "abc-123")
}

func TestUnixSocketsOnBothSides(t *testing.T) {
	eachOf(t, anyProtocol, cleartext, func(t *testing.T, p pairing) {
		l, err := net.Listen("unix", socketPath(t))
		check(t, err)
		origin := serveOrigin(t, l, p.back, echo)

		gw := p.start(t, setup{Address: "unix:" + socketPath(t), Servers: []string{unixURL(p.back, origin.Addr)}})
		body := noise(300_000)
		for range 2 {
			gw.WantOK(gw.Do(gw.Request("POST /", unsized(body))), body)
		}
		want(t, "upstream connections", origin.Connections.Load(), 1)
		if from := origin.Received().Header.Get("X-Forwarded-For"); from != "" && net.ParseIP(from) == nil {
			t.Errorf("X-Forwarded-For: %s", from)
		}
	})
}
