//go:build linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"example.com/plateau/internal/testkit/jwttest"
)

// timeout is every timeout of the gateway's, short so that a run meets them often.
const timeout = time.Second

// A variant is the part of the config that reloads change. Each is YAML.
type variant struct{ listener, upstream, route, auth string }

var calm variant

func someVariant(r *rand.Rand) variant {
	return variant{
		listener: pick(r, "", `- {name: spare, address: "127.0.0.1:0"}`),
		upstream: pick(r, "", "balance: round_robin, ") +
			pick(r, "", "probe_after: 20s, ", "warm_connections: 2, probe_after: 10s, ") + // each replaces the pools
			pick(r, "", "health_check: {path: /healthz, interval: 300ms, timeout: 300ms}, ") +
			pick(r, "", "breaker: {open_for: 500ms}, ") +
			pick(r, "", "", "overload: {max_limit: 8}, "),
		route: pick(r, "", "total: 1500ms, "),
		auth:  pick(r, "", "leeway: 1s, "), // which empties the cache of tokens
	}
}

func (w *world) config(v variant) string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line(`admin: {address: "127.0.0.1:0"}`)
	line("access_log: stdout\nrequest_id: true\nredis: %q\ndns: {servers: %q}", w.redis.URL(), w.dns.Addr())
	// Small, so that bodies go to disk, and documents are evicted.
	line("buffers: {memory: 4MiB, body_memory: 64KiB, disk: 32MiB}\ncache: {memory: 1MiB, disk: 4MiB}")

	listener := fmt.Sprintf(`address: "127.0.0.1:0", timeouts: {head: %v, handshake: %[1]v, idle: %v}`, timeout, 2*timeout)
	line("listeners:\n- {name: plain, %s}", listener)
	line("- {name: secure, %s, tls: {cert: %q, key: %q}}\n%s", listener, w.cert.CertFile, w.cert.KeyFile, v.listener)

	auth := fmt.Sprintf("%sissuer: %q, audience: %s, jwks_url: %q, claim_headers: {X-User: sub}", v.auth, jwttest.Issuer, jwttest.Audience, w.users.issuer.URL)
	line("auth: {signed: {%s}, listed: {%[1]s, allowlist: true}}", auth)
	line(`limits: {wide: {rate: 100000/s, by: "claim:sub", store: redis}, tight: {rate: %d/s, burst: %d, store: redis}}`, tightRate, tightBurst)

	line("upstreams:\n  php: {servers: %q, fastcgi: {root: %q}}", w.php.URL, w.php.Dir)
	for _, s := range w.services {
		settings := v.upstream
		if s.scheme == "https" {
			settings += fmt.Sprintf("tls: {ca: %q}, ", w.ca.File)
		}
		line(`  %s: {%sservers: "%s://%s.:%s", timeouts: {connect: %v, idle: %[6]v}, ejection: {time: %[6]v, max_time: %v}}`,
			s.name, settings, s.scheme, s.host(), s.port, timeout, 4*timeout)
	}

	line("defaults: {timeouts: {%sfirst_byte: %v, idle: %[2]v, tunnel: %[2]v}}\nroutes:", v.route, timeout)
	for _, s := range w.services {
		line("- {path: /%s/%s/, upstream: %[2]s}", open, s.name)
		line("- {path: /%s/%s/, upstream: %[2]s, auth: signed, limits: wide}", signed, s.name)
		line("- {path: /%s/%s/, upstream: %[2]s, auth: listed, priority: high}", listed, s.name)
		line("- {path: /%s/%s/, upstream: %[2]s, limits: tight, priority: low}", limited, s.name)
		line("- {path: /%s/%s/, upstream: %[2]s, compress: true}", compressed, s.name)
		line("- {path: /%s/%s/, upstream: %[2]s, compress: true, buffer: true}", buffered, s.name)
		line("- {path: /%s/%s/, upstream: %[2]s, compress: true, cache: true}", cached, s.name)
	}
	line("- {path: /%s/, upstream: php, compress: true}", scripted)
	line(`- {path: "/%s/{service}/", strip_prefix: true, files: {root: %q, default_type: text/plain}, compress: true}`, filed, w.root)
	return b.String()
}

func (w *world) reload(v variant) {
	if !w.gateway.load(w.config(v)) {
		w.wrong("a sound config was refused:\n%s", w.config(v))
	}
}
