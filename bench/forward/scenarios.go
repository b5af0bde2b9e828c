package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/plateau/bench/internal/rig"
)

// The origin's bodies.
const (
	reply      = "Hello, Plateau\n"
	largeReply = 1 << 20
)

// A scenario is a kind of traffic.
type scenario struct {
	name, about string
	driver      driver
	tls         bool
	connections int
	// streams is how many requests or tunnels share an HTTP/2 or HTTP/3 connection at a time.
	// Zero means HTTP/1.1.
	streams int
	// peers are those whose configs can play the scenario, beside Plateau. Empty means all.
	peers []subject
	// path is asked for beneath the root.
	path string
	// args are added to those of wrk.
	args []string
	// upload is the size of a body to POST.
	upload int
	Tuning
	unpinned bool
	// share is the part of the reference's top rate that a paced driver sends.
	share float64
	// inTurn loads one server at a time, for a latency that the other has no part in.
	inTurn bool
	// users is how many tokens are sent in turn. Zero means that requests have none.
	users int
	// session sends a cookie, about which a guarded plateau asks the origin.
	session bool
	// store is where a guarded plateau keeps its rate limit.
	store string
}

// Tuning is what a scenario changes in the subjects' configs.
type Tuning struct {
	// Bulk gives nginx buffers that keep large bodies off the disk.
	Bulk bool
	// Logs has nginx and Plateau write an access log.
	Logs bool
	// Collector is the path at the origin to which Plateau exports every trace.
	Collector string
	// Recorder turns Plateau's flight recorder on.
	Recorder bool
	// H2C has the plain listener speak HTTP/2, by prior knowledge.
	H2C bool
	// H2COrigin has the origin do so.
	H2COrigin bool
	// HTTP3 adds HTTP/3 to the TLS listener, on the same port.
	HTTP3 bool
	// Files serves the folder "site" in place of forwarding.
	Files bool
	// Cache keeps the origin's replies.
	Cache bool
	// Gzip is the level at which replies are compressed. Zero means that they are not.
	Gzip int
	// Rules each get a route with a regular expression, which sets three headers from variables.
	Rules []string
}

// A driver makes a scenario's requests.
type driver int

const (
	wrk driver = iota
	h2load
	paced
	fullHandshakes
	resumedHandshakes
	grpcCalls
	grpcStreams
	http3Requests
	// These two measure memory, not CPU.
	idleConnections
	idleTunnels
)

var (
	onlyNginx = []subject{nginx}
	h2cPeers  = []subject{nginx, haproxy, caddy}

	acceptGzip = []string{"--header=Accept-Encoding: gzip"}

	resources = strings.Fields(`accounts addresses baskets brands carriers coupons customers invoices offers orders
		payments prices products refunds returns reviews shipments stores suppliers taxes`)

	h2cIn   = Tuning{H2C: true}
	h2cBoth = Tuning{H2C: true, H2COrigin: true}
)

var scenarios = []scenario{
	{name: "h1", about: "HTTP/1.1, 64 connections", driver: wrk, connections: 64},
	{name: "h1-1000", about: "HTTP/1.1, 1,000 connections", driver: wrk, connections: 1000},
	{name: "unpinned", about: "h1, with the proxies and wrk free to use every core", driver: wrk, connections: 64, unpinned: true},
	{name: "tenth", about: "evenly spaced requests at a tenth of the reference's rate in h1", driver: paced, connections: 64, share: 0.1},
	{name: "half", about: "one proxy at a time, at half of the top rate of the reference alone", driver: paced, connections: 64, share: 0.5, inTurn: true},
	{name: "browser", about: "h1 with a browser's 15 fields, about 1.2 KB, and 12 in the reply", driver: wrk, connections: 64,
		path: "page", args: wrkHeaders(browserFields)},
	{name: "post", about: "h1 with a POST of 16 KiB", driver: wrk, connections: 64, upload: 16 << 10, Tuning: Tuning{Bulk: true}},
	{name: "large", about: "replies of 1 MiB, 16 connections", driver: wrk, connections: 16, path: "large", Tuning: Tuning{Bulk: true}},
	{name: "rules", about: "h1 by the 10th of 20 regular expressions, with three headers from variables; nginx has pcre_jit", driver: wrk, connections: 64,
		path: "api/v2/orders/4711", Tuning: Tuning{Rules: resources}, peers: onlyNginx},
	{name: "file", about: "a file of 1 KiB; nginx has sendfile, tcp_nopush and open_file_cache", driver: wrk, connections: 64,
		path: "small.bin", Tuning: Tuning{Files: true}, peers: onlyNginx},
	{name: "file-large", about: "file, with 1 MiB and 16 connections", driver: wrk, connections: 16,
		path: "large.bin", Tuning: Tuning{Files: true}, peers: onlyNginx},
	{name: "cache", about: "cache hits of 1 KiB; nginx has open_file_cache", driver: wrk, connections: 64,
		path: "cached.json", Tuning: Tuning{Cache: true}, peers: onlyNginx},
	{name: "gzip", about: "16 KiB of JSON gzipped at level 1, nginx's default, 16 connections", driver: wrk, connections: 16,
		path: "orders.json", args: acceptGzip, Tuning: Tuning{Gzip: 1, Bulk: true}, peers: onlyNginx},
	{name: "gzip-5", about: "gzip, at level 5", driver: wrk, connections: 16,
		path: "orders.json", args: acceptGzip, Tuning: Tuning{Gzip: 5, Bulk: true}, peers: onlyNginx},
	{name: "logs", about: "h1 with access logs to a file; nginx's is in its combined format, with a 64 KiB buffer",
		driver: wrk, connections: 64, Tuning: Tuning{Logs: true}, peers: onlyNginx},
	{name: "traced", about: "h1, with Plateau alone tracing every request", driver: wrk, connections: 64,
		Tuning: Tuning{Collector: "/v1/traces"}, peers: onlyNginx},
	{name: "traced-down", about: "traced, with a collector that answers 503", driver: wrk, connections: 64,
		Tuning: Tuning{Collector: "/down"}, peers: onlyNginx},
	{name: "recorder", about: "h1, with Plateau's flight recorder and an objective", driver: wrk, connections: 64,
		Tuning: Tuning{Recorder: true}, peers: onlyNginx},
	{name: "close", about: "a new connection for each request, 64 at a time", driver: wrk, connections: 64,
		args: []string{"--header=Connection: close"}},
	{name: "tls", about: "HTTP/1.1 over TLS, 64 connections", driver: wrk, tls: true, connections: 64},
	{name: "h2", about: "HTTP/2 over TLS, 8 connections of 8 streams", driver: h2load, tls: true, connections: 8, streams: 8},
	{name: "h2c", about: "HTTP/2 without TLS, 8 connections of 8 streams", driver: h2load, connections: 8, streams: 8,
		Tuning: h2cIn, peers: h2cPeers},
	{name: "h2c-64", about: "h2c, with 64 connections of 1 stream", driver: h2load, connections: 64, streams: 1,
		Tuning: h2cIn, peers: h2cPeers},
	{name: "h2c-h2c", about: "h2c, to the origin too; nginx uses grpc_pass, with a connection for each request in flight",
		driver: h2load, connections: 8, streams: 8, Tuning: h2cBoth, peers: h2cPeers},
	{name: "grpc", about: "h2c-h2c between a grpc-go client and server: unary calls that echo 64 bytes",
		driver: grpcCalls, connections: 8, streams: 8, Tuning: h2cBoth, peers: h2cPeers},
	{name: "grpc-stream", about: "grpc, with bidirectional streams that last the round; a message and its echo count as one request",
		driver: grpcStreams, connections: 8, streams: 8, Tuning: h2cBoth, peers: h2cPeers},
	{name: "h3", about: "HTTP/3 from a quic-go client, 8 connections of 8 streams", driver: http3Requests, tls: true, connections: 8, streams: 8,
		Tuning: Tuning{HTTP3: true}, peers: []subject{caddy}},
	{name: "full", about: "a full handshake and one request, 16 at a time", driver: fullHandshakes, tls: true, connections: 16},
	{name: "resumed", about: "a resumed handshake and one request, 16 at a time", driver: resumedHandshakes, tls: true, connections: 16},
	{name: "token", about: "h1 with one RS256 token; a scope, both lists in Redis, and a limit by subject in Redis",
		driver: wrk, connections: 64, users: 1, store: "redis"},
	{name: "token-local", about: "token, with the limit in memory", driver: wrk, connections: 64, users: 1, store: "local"},
	{name: "token-1000", about: "token-local, with 1,000 tokens in turn", driver: wrk, connections: 64, users: 1000, store: "local"},
	{name: "forward-auth", about: "h1 with a session cookie of 64 bytes; an auth service's decision is cached for 30 s, and gives one header",
		driver: wrk, connections: 64, session: true, args: []string{"--header=Cookie: " + sessionCookie}, peers: []subject{plateau}},
	{name: "idle", about: "9,000 keep-alive connections, each used once", driver: idleConnections, connections: 9000},
	{name: "idle-tls", about: "idle, over TLS", driver: idleConnections, tls: true, connections: 9000},
	{name: "idle-ws", about: "9,000 silent WebSockets, each with its connection to the origin", driver: idleTunnels, connections: 9000},
	{name: "idle-h2", about: "9,000 h2c connections, each used once for the request and reply of browser",
		driver: idleConnections, connections: 9000, streams: 1, path: "page", Tuning: h2cIn, peers: h2cPeers},
	{name: "idle-ws-h2", about: "idle-ws over h2c (RFC 8441), 100 on a connection; the figure is for each WebSocket",
		driver: idleTunnels, connections: 90, streams: 100, Tuning: h2cIn, peers: []subject{haproxy}},
}

// browserFields are what Chrome sends for a page over HTTP/1.1, but for Host.
var browserFields = []string{
	"Connection: keep-alive",
	`sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24", "Google Chrome";v="140"`,
	"sec-ch-ua-mobile: ?0",
	`sec-ch-ua-platform: "Linux"`,
	"Upgrade-Insecure-Requests: 1",
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8",
	"Sec-Fetch-Site: same-origin",
	"Sec-Fetch-Mode: navigate",
	"Sec-Fetch-Dest: document",
	"Referer: https://shop.example.com/catalogue/garden?page=2&sort=price",
	"Accept-Encoding: gzip, deflate, br, zstd",
	"Accept-Language: en-GB,en;q=0.9,de;q=0.8",
	"Cookie: session=" + strings.Repeat("8f14e45fceea167a", 32) + "; theme=dark; consent=necessary",
}

func wrkHeaders(fields []string) (args []string) {
	for _, field := range fields {
		args = append(args, "--header="+field)
	}
	return args
}

func (sc scenario) suits(sub subject) bool {
	return len(sc.peers) == 0 || sub.isPlateau() || slices.ContainsFunc(sc.peers, sub.is)
}

// isGuarded reports whether a route with auth is set beside a plain one.
func (sc scenario) isGuarded() bool { return sc.users > 0 || sc.session }

func (sc scenario) url(s *server) string {
	if sc.tls {
		return "https://" + s.TLS + "/" + sc.path
	}
	return "http://" + s.Plain + "/" + sc.path
}

func (sc scenario) wantBody() string {
	if content, ok := siteFiles[sc.path]; ok {
		return content
	}
	if sc.path == "large" {
		return strings.Repeat("x", largeReply)
	}
	return reply
}

// cores returns where the subjects and the load run.
func (b *bench) cores(sc scenario) (subject, load rig.Core) {
	if sc.unpinned {
		all := b.subjectCore + "-" + b.loadCore
		return all, all
	}
	return b.subjectCore, b.loadCore
}

// drive loads s for d. One failed request is an error. It leaves the cost's CPU to the caller.
func (b *bench) drive(ctx context.Context, sc scenario, s *server, d time.Duration) (c cost, err error) {
	load := rig.Load{URL: sc.url(s), Connections: sc.connections, Duration: d, Args: sc.args, Env: b.env()}
	_, load.Core = b.cores(sc)
	switch {
	case sc.users > 0:
		load.Args, err = b.tokenArgs(sc, s)
	case sc.upload > 0:
		load.Args = []string{"--script", s.Name + ".lua"}
		_, err = b.rig.Write(load.Args[1], fmt.Sprintf("wrk.method = 'POST'\nwrk.body = string.rep('x', %d)\n", sc.upload))
	}
	if err != nil {
		return c, err
	}
	switch sc.driver {
	case wrk:
		c.requests, err = b.rig.Wrk(ctx, load)
	case h2load:
		load.Args = []string{"--groups=X25519", "--tls13-ciphers=TLS_AES_128_GCM_SHA256", fmt.Sprint("--max-concurrent-streams=", sc.streams)}
		c.requests, err = b.rig.H2load(ctx, load, len(sc.wantBody()))
	case paced:
		return b.pace(ctx, load)
	case fullHandshakes, resumedHandshakes:
		c.requests, err = handshakes(ctx, s, sc.connections, d, sc.driver == resumedHandshakes)
	case grpcCalls, grpcStreams:
		c.requests, err = loadGRPC(ctx, sc, s, d)
	case http3Requests:
		c.requests, err = loadHTTP3(ctx, sc, s, d)
	default:
		panic(fmt.Sprint("unknown driver ", sc.driver))
	}
	return c, err
}
