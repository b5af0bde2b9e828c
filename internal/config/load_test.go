package config_test

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/testkit/certstest"
)

const preamble = "listeners: [{address: ':8080'}]\nupstreams: {app: {servers: ['http://app:9000']}}\n"

func mustParse(t testing.TB, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("plateau.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(config.Config{}, "Hash", "SecretFiles"),
		cmpopts.EquateComparable(netip.Prefix{}, netip.AddrPort{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func ranges(texts ...string) (r config.Ranges) {
	for _, text := range texts {
		r = append(r, netip.MustParsePrefix(text))
	}
	return r
}

func tcp(address string) config.Address { return config.Address{Network: "tcp", Address: address} }

var usualResilience = config.Resilience{RetryBudget: 0.2, SlowStart: 10 * time.Second, Ejection: config.Ejection{
	EjectionSettings: control.EjectionSettings{Failures: 5, Time: 5 * time.Second, MaxTime: 2 * time.Minute, MaxShare: 1},
}}

func TestFlagsAndASmallFileHaveTheSameDefaults(t *testing.T) {
	upstream := &config.Upstream{
		Name:    "default",
		Servers: []config.Server{{URL: "http://app", Scheme: config.HTTP, Address: tcp("app:80"), Authority: "app", Weight: 1}},
		HTTP2:   true, Retries: config.Retries{Count: 2}, ConnectTimeout: 5 * time.Second, IdleTimeout: 50 * time.Second, KeepAlive: 30 * time.Second,
		Resilience: usualResilience,
	}
	want := &config.Config{
		Listeners: []*config.Listener{{
			Name: ":8080", Address: tcp(":8080"), HTTP2: true, KeepAlive: true,
			HeadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeadSize: 64 << 10, MaxFields: 256,
		}},
		Upstreams: []*config.Upstream{upstream},
		Routes: []*config.Route{{
			Name: "default", Path: "/", Upstream: upstream,
			Timeouts: config.Timeouts{FirstByte: time.Minute, Idle: time.Minute, Tunnel: time.Hour},
		}},
		Admin:         &config.Admin{Address: tcp("127.0.0.1:9901")},
		DrainTimeout:  30 * time.Second,
		Buffers:       defaultBuffers,
		CacheStore:    defaultCacheStore,
		TokenCache:    64 << 20,
		DecisionCache: 64 << 20,
	}
	got, err := config.FromFlags(config.Flags{Listen: ":8080", To: "http://app", Admin: "127.0.0.1:9901"})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got, want)
	wantEqual(t, mustParse(t, `
listeners: ":8080"
admin: 127.0.0.1:9901
upstreams: {default: "http://app"}
routes: {name: default, path: /, upstream: default}`), want)
}

func TestBadFlagsAreNamed(t *testing.T) {
	_, err := config.FromFlags(config.Flags{Listen: ":80", To: "app:9000", Admin: "localhost:80"})
	wantEqual(t, fmt.Sprint(err), `--to "app:9000" does not say how to connect; start it with http://, https://, h2c://, fastcgi://, or unix: for a socket
--admin "localhost:80" is taken by --listen; choose another port`)
}

func TestEveryKeyArrives(t *testing.T) {
	got, err := config.Parse(filepath.Join("etc", "plateau.yaml"), []byte(`
version: 1
max_connections: 10_000
drain_delay: 5s
drain_timeout: 1m
request_id: true
access_log: access.log
dns: {servers: [10.0.0.2, "[::1]:5353"]}
listeners:
  - name: inner
    address: unix:in.sock
    http2: false
    keep_alive: no
    proxy_protocol: true
    trusted_proxies: [10.1.2.3/8, "::ffff:1.2.3.4"]
    timeouts: {head: 1s, idle: 2s}
    max_head_size: 8k
    max_header_fields: 50
upstreams:
  app:
    servers: ["h2c://App:1/", {url: "https://[::1]", weight: 3}, "h2c+unix:app.sock"]
    balance: round_robin
    tls: {server_name: app.internal}
    http2: false
    retries: 0
    timeouts: {connect: 3s, idle: 4s}
    probe_after: none
    warm_connections: 4
routes:
  - listeners: inner
    host: [API.example.com., "*.example.org", "0::1"]
    methods: [get, POST, GET]
    path: /a/{id}/
    upstream: app
    auth: none
    replace_prefix: /v2/
    upstream_host: "{server}"
    request_headers: {set: {X-A: 1}, remove: Cookie}
    response_headers: {remove: [Server]}
    timeouts: {total: 800ms, first_byte: none, idle: 5s, tunnel: 0}
    max_body: 1.5MB
    allow: 10.0.0.0/8
    deny: 10.0.0.1
  - {path: /old/, redirect: "https://{host}:8443/"}
  - {path: /teapot, respond: {status: 418, body: short, content_type: text/html}}
`))
	if err != nil {
		t.Fatal(err)
	}
	socket := func(name string) config.Address {
		return config.Address{Network: "unix", Address: filepath.Join("etc", name)}
	}
	app := &config.Upstream{
		Name: "app",
		Servers: []config.Server{
			{URL: "h2c://App:1/", Scheme: config.H2C, Address: tcp("app:1"), Authority: "App:1", Weight: 1},
			{URL: "https://[::1]", Scheme: config.HTTPS, Address: tcp("[::1]:443"), Authority: "[::1]", Weight: 3},
			{URL: "h2c+unix:app.sock", Scheme: config.H2C, Address: socket("app.sock"), Authority: "localhost", Weight: 1},
		},
		Balance: config.RoundRobin, TLS: config.UpstreamTLS{ServerName: "app.internal"},
		ConnectTimeout: 3 * time.Second, IdleTimeout: 4 * time.Second, WarmConnections: 4, Resilience: usualResilience,
	}
	usual := config.Timeouts{FirstByte: time.Minute, Idle: time.Minute, Tunnel: time.Hour}
	wantEqual(t, got, &config.Config{
		Warnings:       []string{filepath.Join("etc", "plateau.yaml") + `:7:13: warning: access_log "access.log" is in a folder that does not exist; create it`},
		Buffers:        defaultBuffers,
		CacheStore:     defaultCacheStore,
		MaxConnections: 10000, DrainDelay: 5 * time.Second, DrainTimeout: time.Minute, TokenCache: 64 << 20,
		DecisionCache: 64 << 20, RequestID: "X-Request-Id",
		AccessLog: &config.AccessLog{File: filepath.Join("etc", "access.log")},
		DNS:       config.DNS{Servers: []netip.AddrPort{netip.MustParseAddrPort("10.0.0.2:53"), netip.MustParseAddrPort("[::1]:5353")}},
		Listeners: []*config.Listener{{
			Name: "inner", Address: socket("in.sock"), ProxyProtocol: true, TrustedProxies: ranges("1.2.3.4/32", "10.0.0.0/8"),
			HeadTimeout: time.Second, IdleTimeout: 2 * time.Second, MaxHeadSize: 8192, MaxFields: 50,
		}},
		Upstreams: []*config.Upstream{app},
		Routes: []*config.Route{{
			Name: "GET,POST api.example.com/a/{id}/ on inner", Listeners: []string{"inner"},
			Hosts: []string{"api.example.com", "*.example.org", "[::1]"}, Methods: []string{"GET", "POST"}, Path: "/a/{id}/",
			Upstream: app, ReplacePrefix: "/v2/", UpstreamHost: config.ServerHost,
			RequestHeaders:  config.HeaderEdits{Set: []config.Header{{Name: "X-A", Value: "1"}}, Remove: []string{"Cookie"}},
			ResponseHeaders: config.HeaderEdits{Remove: []string{"Server"}},
			Timeouts:        config.Timeouts{Total: 800 * time.Millisecond, Idle: 5 * time.Second, CallIdle: 5 * time.Second},
			MaxBody:         1_500_000, Allow: ranges("10.0.0.0/8"), Deny: ranges("10.0.0.1/32"),
		}, {
			Name: "/old/", Path: "/old/", Timeouts: usual, Redirect: &config.Redirect{Status: 302, To: config.MustTemplate("https://{request.host}:8443/")},
		}, {
			Name: "/teapot", Path: "/teapot", Timeouts: usual, Respond: &config.Respond{Status: 418, Body: "short", ContentType: "text/html"},
		}},
	})
}

func TestDefaultsApplyWhereARouteIsSilent(t *testing.T) {
	routes := mustParse(t, preamble+`
defaults:
  upstream: app
  strip_prefix: true
  allow: 10.0.0.0/8
  methods: GET
  timeouts: {total: 1s}
  response_headers: {set: {A: default, B: default}, remove: C}
routes:
  - {path: /a/}
  - {path: /b/, strip_prefix: false, allow: all, methods: "*", timeouts: {idle: 2s}, response_headers: {set: {c: own}, remove: a}}
  - {path: /c/, respond: {}, response_headers: none}
`).Routes
	a, b, c := routes[0], routes[1], routes[2]
	wantEqual(t, []any{a.Upstream.Name, a.ReplacePrefix, a.Allow, a.Methods, len(a.ResponseHeaders.Set)},
		[]any{"app", "/", ranges("10.0.0.0/8"), []string{"GET"}, 2})
	wantEqual(t, []any{b.ReplacePrefix, len(b.Allow), len(b.Methods), b.Timeouts.Total, b.Timeouts.Idle},
		[]any{"", 0, 0, time.Second, 2 * time.Second})
	wantEqual(t, b.ResponseHeaders, config.HeaderEdits{
		Set: []config.Header{{Name: "B", Value: "default"}, {Name: "c", Value: "own"}}, Remove: []string{"a"},
	})
	wantEqual(t, []any{c.Upstream == nil, c.Respond.Status, c.ReplacePrefix, c.ResponseHeaders}, []any{true, 200, "", config.HeaderEdits{}})
}

func TestTheNearerMergedKeyWins(t *testing.T) {
	route := mustParse(t, preamble+`
x-base: &base {upstream: app, max_body: 1, name: base}
x-big: &big {<<: *base, max_body: 2}
x-other: &other {max_body: 3, methods: PUT}
routes: [{<<: [*big, *other], path: /, name: own}]
`).Routes[0]
	wantEqual(t, []any{route.Name, route.MaxBody, route.Methods, route.Upstream.Name}, []any{"own", int64(2), []string{"PUT"}, "app"})
}

func TestEnvironmentFillsValuesAndNothingElse(t *testing.T) {
	t.Setenv("TRICKY", "a\"}, {path: /x, ${OTHER}\n")
	t.Setenv("EMPTY", "")
	routes := mustParse(t, preamble+`# ${IN_A_COMMENT}
routes: [{path: /, respond: {status: "${PLATEAU_UNSET:-201}", body: "${TRICKY}|${EMPTY}|${EMPTY:-d}|$${KEPT}|$5"}}]`).Routes
	wantEqual(t, []any{len(routes), routes[0].Respond.Status, routes[0].Respond.Body},
		[]any{1, 201, "a\"}, {path: /x, ${OTHER}\n||d|${KEPT}|$5"})
}

func TestPortZeroMayRepeat(t *testing.T) {
	c := mustParse(t, "listeners: [':0', ':0']\nadmin: ':0'\nroutes: {path: /, respond: {}}")
	wantEqual(t, []string{c.Listeners[0].Name, c.Listeners[1].Name}, []string{":0", ":0#2"})
}

func TestSeveralCertificatesInEveryForm(t *testing.T) {
	ca := certstest.NewCA(t)
	a, b := ca.Server("a.test"), ca.Server("b.test")
	files := strings.NewReplacer("AC", a.CertFile, "AK", a.KeyFile, "BC", b.CertFile, "BK", b.KeyFile, "CA", ca.File)
	read := func(form string) *config.ListenerTLS {
		return mustParse(t, "listeners: {address: ':443', tls: "+files.Replace(form)+"}\nroutes: {path: /, respond: {}}").Listeners[0].TLS
	}
	for _, form := range []string{
		"{cert: ['AC', 'BC'], key: ['AK', 'BK']}",
		"[{cert: 'AC', key: 'AK'}, {cert: 'BC', key: 'BK'}]",
		"{certificates: [{cert: 'AC', key: 'AK'}, {cert: 'BC', key: 'BK'}]}",
	} {
		got := read(form)
		wantEqual(t, []any{got.Certificates[0].KeyFile, got.Certificates[1].Certificate.Leaf.DNSNames[0], got.MinVersion, got.HandshakeTimeout},
			[]any{a.KeyFile, "b.test", uint16(tls.VersionTLS12), 10 * time.Second})
	}
	got := read("{cert: 'AC', key: 'AK', client_ca: 'CA', client_cert: optional, min_version: 1.3, max_handshakes: 7}")
	wantEqual(t, []any{got.ClientCAs.Equal(ca.Pool), got.ClientCertOptional, got.MinVersion, got.MaxHandshakes},
		[]any{true, true, uint16(tls.VersionTLS13), 7})
}

func manyRoutes(n int) string {
	var text strings.Builder
	text.WriteString(preamble + "routes:\n")
	for i := range n {
		fmt.Fprintf(&text, "  - {host: h%d.example.com, path: '/service%d/{id}/', methods: [GET, POST], upstream: app}\n", i%100, i)
	}
	return text.String()
}

func TestMoreThanTenThousandRoutesLoad(t *testing.T) {
	wantEqual(t, len(mustParse(t, manyRoutes(12_000)).Routes), 12_000)
}

func BenchmarkParseTenThousandRoutes(b *testing.B) {
	text := manyRoutes(10_000)
	for b.Loop() {
		mustParse(b, text)
	}
}
