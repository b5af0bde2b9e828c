package gateway_test

import (
	"net/http"
	"testing"
)

func TestALimitOnRequestsInFlight(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		s := setup{Origin: occupiable, Top: "limits: {l: {in_flight: 1, by: 'header:X-Key', status: 503}}", Route: "limits: l"}
		gw := p.start(t, s)
		held := gw.Start(gw.Request("GET /held", nil, "X-Key: a"))
		gw.Origin.Received()

		r := gw.Call("GET /", "X-Key: a")
		gw.WantRefusal(r, http.StatusServiceUnavailable, "rate_limited")
		wantField(t, r.Header, "Retry-After", "1")
		gw.WantOK(gw.Call("GET /", "X-Key: b"), "")
		gw.WantMetric(1, "plateau_limit_keys", `limit="l"`)

		s.Top = "limits: {l: {in_flight: 1, by: 'header:X-Key'}}"
		check(t, gw.Reload(gw.Config(s)))
		gw.WantRefusal(gw.Call("GET /", "X-Key: a"), http.StatusTooManyRequests, "rate_limited")

		held.Abort()
		gw.WantCause("client_gone")
		gw.WantOK(gw.Call("GET /", "X-Key: a"), "")
		gw.WantMetric(0, "plateau_limit_keys", `limit="l"`)
	})
}

func TestARequestTakesOnePlaceAndGivesItBack(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Top: "limits: {l: {in_flight: 1}, once: 1/d}, defaults: {limits: l}", Routes: []string{
		"{path: /old, reroute: /new}", "{path: /new, upstream: origin}",
		"{path: /gone, respond: {status: 404}, error_pages: {404: {path: /new, status: 200}}}",
		"{path: /once, upstream: origin, limits: [l, once]}",
	}})
	for _, step := range []struct {
		path   string
		status int
	}{{"/old", 200}, {"/gone", 200}, {"/once", 200}, {"/once", 429}, {"/new", 200}} {
		want(t, step.path, gw.Call("GET "+step.path).StatusCode, step.status)
		gw.Logged()
	}
}

func TestAWebSocketKeepsItsPlace(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Top: "limits: {l: {in_flight: 1}}", Route: "limits: l", Origin: onPath("/ws", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		write(t, conn, message("HTTP/1.1 101 Switching Protocols", "Connection: upgrade", "Upgrade: websocket"))
		_, _ = buffered.ReadByte() // until the client closes
	})})
	w := gw.Dial()
	w.Send(get("/ws", "Connection: upgrade", "Upgrade: websocket"))
	w.ReadHead()
	gw.WantRefusal(gw.Call("GET /"), http.StatusTooManyRequests, "rate_limited")
	w.Close()
	gw.Logged()
	gw.WantOK(gw.Call("GET /"), "")
}
