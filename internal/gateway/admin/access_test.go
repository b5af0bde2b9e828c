package admin

import (
	"cmp"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/config"
)

func TestWhoIsLetIn(t *testing.T) {
	const (
		full, reader = "Authorization: Bearer 0123456789abcdef", "Authorization: bearer fedcba9876543210"
		password     = "Authorization: Basic bWU6MDEyMzQ1Njc4OWFiY2RlZg==" // me, and the full token
	)
	loopback, everywhere := &net.TCPAddr{IP: net.IPv6loopback}, &net.TCPAddr{IP: net.IPv6zero}
	tokens := &config.Admin{Token: "0123456789abcdef", ReadToken: "fedcba9876543210"}
	local, localWithToken := newAccessPolicy(&config.Admin{}, loopback), newAccessPolicy(tokens, loopback)
	exposed, exposedBare := newAccessPolicy(tokens, everywhere), newAccessPolicy(&config.Admin{}, everywhere)
	readOnly := newAccessPolicy(&config.Admin{ReadToken: tokens.ReadToken}, everywhere)

	for _, c := range []struct {
		name         string
		accessPolicy *accessPolicy
		request      []string
		want         int
	}{
		{"loopback reads", local, []string{"GET /metrics"}, 200},
		{"loopback acts", local, []string{"POST /act"}, 200},
		{"a GET does not act", local, []string{"GET /act"}, 405},
		{"a token holds on loopback too", localWithToken, []string{"GET /metrics"}, 401},
		{"health needs no token", exposed, []string{"GET /healthz"}, 200},
		{"readiness needs no token", exposedBare, []string{"GET /readyz", "Host: pod.test"}, 200},
		{"none configured", exposedBare, []string{"GET /metrics", "Authorization: Bearer "}, 401},
		{"none given", exposed, []string{"GET /metrics"}, 401},
		{"wrong", exposed, []string{"GET /metrics", full + "0"}, 401},
		{"right", exposed, []string{"POST /act", full, "Host: pod.test"}, 200},
		{"as a password", exposed, []string{"POST /act", password}, 200},
		{"reader reads", exposed, []string{"GET /metrics", reader}, 200},
		{"reader acts", exposed, []string{"POST /act", reader}, 403},
		{"reader profiles", exposed, []string{"GET /debug/pprof/", reader}, 403},
		{"no token is not the empty token", readOnly, []string{"POST /act"}, 401},
		{"a rebound name", local, []string{"GET /metrics", "Host: site.test:9901", "Sec-Fetch-Site: same-origin"}, 403},
		{"another site's form", local, []string{"POST /act", "Sec-Fetch-Site: cross-site"}, 403},
		{"another port's script", local, []string{"GET /metrics", "Sec-Fetch-Site: same-site"}, 403},
		{"another site, password remembered", exposed, []string{"POST /act", password, "Origin: http://site.test"}, 403},
		{"a sandboxed page", local, []string{"POST /act", "Origin: null"}, 403},
		{"another site's image", exposed, []string{"GET /debug/pprof/", password, "User-Agent: Mozilla/5.0"}, 403},
		{"our own page", local, []string{"POST /act", "Origin: http://localhost:9901"}, 200},
		{"a link to the page", local, []string{"GET /", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 200},
		{"the page in a frame", local, []string{"GET /", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe"}, 403},
	} {
		method, path, _ := strings.Cut(c.request[0], " ")
		r := httptest.NewRequest(method, path, nil)
		for _, field := range c.request[1:] {
			name, value, _ := strings.Cut(field, ": ")
			r.Header.Set(name, value)
		}
		r.Host = cmp.Or(r.Header.Get("Host"), "localhost:9901")

		var s Server
		s.accessPolicy.Store(c.accessPolicy)
		done := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		w := httptest.NewRecorder()
		s.routes(Sources{
			Metrics: prometheus.NewRegistry(), Ready: func() error { return nil },
			Routes: map[string]http.Handler{"POST /act": done, "GET /{$}": done},
		}).ServeHTTP(w, r)
		if w.Code != c.want {
			t.Errorf("%s: got %d %s, want %d", c.name, w.Code, w.Body, c.want)
		}
	}
}
