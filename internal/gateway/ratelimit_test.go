package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/jwttest"
	"example.com/plateau/internal/testkit/redistest"
	"example.com/plateau/internal/testkit/wait"
)

// admitted makes so many requests, and counts those that are not refused with a 429.
func (gw *rig) admitted(requests int, line string, fields ...string) (n int) {
	gw.t.Helper()
	for range requests {
		switch r := gw.Call(line, fields...); r.StatusCode {
		case http.StatusOK:
			n++
		case http.StatusTooManyRequests:
		default:
			gw.t.Fatalf("%s: got %s", line, r.Status)
		}
	}
	return n
}

// sharing is a gateway whose route has the one limit "l", kept in Redis.
func sharing(redis, limit string) setup {
	return setup{
		Top:    fmt.Sprintf("redis: {timeout: 5s, %s}, limits: {l: {store: redis, %s}}", redis, limit),
		Route:  "limits: l",
		Stdout: io.Discard,
	}
}

func urlOf(server *redistest.Server) string { return fmt.Sprintf("url: %q", server.URL()) }

func TestARequestOverItsLimitIsToldWhenToReturn(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{
			Top:    "limits: {api: {rate: 1/h, by: ip}}",
			Route:  "limits: api",
			Origin: func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("RateLimit", `"own";r=7`) },
		})
		r := gw.Call("GET /")
		gw.WantOK(r, "")
		wantField(t, r.Header, "RateLimit-Policy", `"api";q=1;w=3600`)
		wantField(t, r.Header, "RateLimit", `"own";r=7`, `"api";r=0;t=3600`)
		wantField(t, r.Header, "Retry-After")

		r = gw.Do(gw.Request("POST /", strings.NewReader("unread")))
		want(t, "attempts", gw.WantRefusal(r, http.StatusTooManyRequests, "rate_limited").Attempts, 0)
		wait, err := time.ParseDuration(r.Header.Get("Retry-After") + "s")
		if err != nil || wait > time.Hour || wait < time.Hour-patience {
			t.Errorf("Retry-After is %v (%v)", wait, err)
		}
		wantField(t, r.Header, "RateLimit", `"api";r=0;t=`+r.Header.Get("Retry-After"))
		gw.WantMetric(1, "plateau_limit_requests_total", `limit="api"`, `outcome="allowed"`)
		gw.WantMetric(1, "plateau_limit_requests_total", `limit="api"`, `outcome="refused"`)
	})
}

func TestAGRPCClientIsToldResourceExhausted(t *testing.T) {
	gw := pairing{h2c, h2c}.start(t, setup{Top: "limits: {l: 1/d}", Route: "limits: l"})
	gw.Call("GET /")
	wantField(t, gw.Call("POST /a.B/C", "Content-Type: application/grpc").Header, "Grpc-Status", "8")
}

func TestRoutesThatNameALimitShareItsBudget(t *testing.T) {
	gw := plain.start(t, setup{Top: "limits: {l: 3/d}, defaults: {limits: l}", Routes: []string{
		"{path: /a, upstream: origin}", "{path: /b, respond: {status: 200}}", "{path: /free, upstream: origin, limits: none}",
	}})
	want(t, "on the first route", gw.admitted(2, "GET /a"), 2)
	want(t, "on the second", gw.admitted(5, "GET /b"), 1)
	want(t, "on the free one", gw.admitted(5, "GET /free"), 5)
}

func TestOnlyATrustedProxyNamesTheLimitedClient(t *testing.T) {
	s := setup{Top: "limits: {l: {rate: 2/d, by: ip}}", Route: "limits: l"}
	gw := plain.start(t, s)
	from := func(address string) int { return gw.admitted(3, "GET /", "X-Forwarded-For: "+address) }
	want(t, "two made-up addresses", from("192.0.2.1")+from("192.0.2.2"), 2)
	s.Listener = "trusted_proxies: 127.0.0.1"
	check(t, gw.Reload(gw.Config(s)))
	want(t, "two clients", from("192.0.2.1")+from("192.0.2.2"), 4)
	want(t, "one /64", from("2001:db8::1")+from("2001:db8::2"), 2)
}

func TestALimitGoesFromDryRunToForceWithWhatWasSpent(t *testing.T) {
	limited := func(keys string) setup {
		return setup{Top: "limits: {l: {by: 'header:X-Api-Key', " + keys + "}}", Route: "limits: l"}
	}
	gw := plain.start(t, limited("rate: 3/d, dry_run: true"))
	want(t, "in the dry run", gw.admitted(5, "GET /", "X-Api-Key: hunter2"), 5)
	gw.WantMetric(2, "plateau_limit_requests_total", `outcome="would_refuse"`)
	gw.WantLog("would have refused")
	check(t, gw.Reload(gw.Config(limited("rate: 4/d"))))
	want(t, "in force", gw.admitted(5, "GET /", "X-Api-Key: hunter2"), 1)
	want(t, "another key", gw.admitted(5, "GET /", "X-Api-Key: other"), 4)
	_, metrics := gw.Admin("/metrics")
	want(t, "the key is shown", strings.Contains(gw.Log.String()+gw.accessLog.String()+metrics, "hunter2"), false)
}

func TestTwoGatewaysSpendOneBudget(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"standalone": func(t *testing.T) string { return urlOf(redistest.Start(t, redistest.Options{})) },
		"password and TLS": func(t *testing.T) string {
			ca := certificates(t).ca
			return urlOf(redistest.Start(t, redistest.Options{Password: "hunter2", CA: ca})) + fmt.Sprintf(", tls: {ca: %q}", ca.File)
		},
		"sentinel": func(t *testing.T) string {
			return urlOf(redistest.StartSentinel(t, "hunter2").Watcher) + ", password: hunter2, sentinel: " + redistest.MasterName
		},
		"cluster": func(t *testing.T) string { return urlOf(redistest.StartCluster(t).Nodes[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sharing(start(t), "rate: 10/d, by: 'header:X-Api-Key'")
			busy, quiet := plain.start(t, s), plain.start(t, s)
			for client := range 8 { // enough to reach every node of a cluster
				key := fmt.Sprint("X-Api-Key: ", client)
				want(t, key, quiet.admitted(2, "GET /", key)+busy.admitted(12, "GET /", key)+quiet.admitted(2, "GET /", key), 10)
			}
			check(t, busy.Reload(busy.Config(s)))
			want(t, "after a reload", busy.admitted(1, "GET /", "X-Api-Key: 0"), 0)
			busy.WantMetric(0, "plateau_limit_fallbacks_total")
			busy.WantMetric(1, "plateau_redis_up")
			want(t, "the password is logged", strings.Contains(busy.Log.String(), "hunter2"), false)
		})
	}
}

func TestAGatewayStartsAndLimitsWithoutItsRedis(t *testing.T) {
	redis := redistest.Start(t, redistest.Options{})
	redis.Kill()
	gw := plain.start(t, sharing(urlOf(redis), "rate: 3/d"))
	want(t, "admitted", gw.admitted(5, "GET /"), 3)
	gw.WantLog("Redis is down")
	gw.WantMetric(5, "plateau_limit_fallbacks_total")
}

func TestLimitsOutliveARedisKilledUnderLoad(t *testing.T) {
	t.Parallel()
	const rate, burst = 10, 4
	redis := redistest.Start(t, redistest.Options{})
	s := sharing(urlOf(redis), fmt.Sprintf("rate: %d/s, burst: %d", rate, burst))
	gateways := []*rig{plain.start(t, s), plain.start(t, s)}

	var admitted, refused atomic.Int64
	var clients sync.WaitGroup
	began := time.Now()
	running, cancel := context.WithCancel(t.Context())
	stop := func() { cancel(); clients.Wait() }
	defer stop()
	for _, gw := range []*rig{gateways[0], gateways[0], gateways[0], gateways[1]} {
		request := gw.Request("GET /", nil).WithContext(t.Context())
		clients.Go(func() {
			for range delay.Every(running, 5*time.Millisecond) {
				switch r, err := readReply(gw.Client.Do(request)); {
				case err != nil || r.StatusCode != http.StatusOK && r.StatusCode != http.StatusTooManyRequests:
					t.Errorf("got %+v, %v", r.Response, err)
					return
				case r.StatusCode == http.StatusOK:
					admitted.Add(1)
				default:
					refused.Add(1)
				}
			}
		})
	}
	goesOn := func(when string) {
		a, r := admitted.Load(), refused.Load()
		wait.Until(t, "requests are both admitted and refused "+when, func() bool { return admitted.Load() > a+burst && refused.Load() > r })
	}

	goesOn("with Redis")
	redis.Kill()
	for _, gw := range gateways {
		gw.WantLog("limits on its own")
		gw.WantMetric(0, "plateau_redis_up")
	}
	goesOn("without Redis")
	redis.Restart()
	for _, gw := range gateways {
		gw.WantLog("shared through Redis again")
		want(t, "outages in the log", strings.Count(gw.Log.String(), "Redis is down"), 1)
	}
	fallbacks := gateways[0].Metric("plateau_limit_fallbacks_total")
	goesOn("with Redis again")
	stop()
	want(t, "local decisions after the recovery", gateways[0].Metric("plateau_limit_fallbacks_total"), fallbacks)
	// At worst each gateway had the whole limit, and the new Redis a full bucket.
	if most := 3*burst + 2*rate*time.Since(began).Seconds(); float64(admitted.Load()) > most {
		t.Errorf("admitted %d, want at most %.0f", admitted.Load(), most)
	}
}

func TestEqualClaimsOfTwoIssuersAreTwoClients(t *testing.T) {
	t.Parallel()
	other := jwttest.NewSigner("HS384", "")
	ours, theirs := "secret: "+signer.Secret, "secret: "+other.Secret
	redis := redistest.Start(t, redistest.Options{})
	for name, c := range map[string]struct {
		a, b, iss string
		signer    *jwttest.Signer
		admitted  int
	}{
		"two-auths":     {"issuer: a, " + ours, "issuer: b, " + theirs, "b", other, 2},
		"one-auth":      {"issuer: [a, b], " + ours, theirs, "b", signer, 2},
		"unnamed":       {ours, theirs, "a", other, 2},
		"two-spellings": {"issuer: [a, 'https://a'], " + ours, theirs, "https://a", signer, 0},
		"made-up":       {ours, theirs, "b", signer, 0},
	} {
		for _, store := range []string{"local", "redis"} {
			gw := plain.start(t, setup{Route: "auth: [a, b], limits: " + name, Top: fmt.Sprintf(
				"redis: {timeout: 5s, %s}, auth: {a: {%s}, b: {%s}}, limits: {%s: {rate: 2/d, by: 'claim:sub', store: %s}}", urlOf(redis), c.a, c.b, name, store)})
			want(t, name+", the first", gw.admitted(3, "GET /", bearer(signer.Token(claims{"iss": "a", "sub": "7"}))), 2)
			want(t, name+", the second", gw.admitted(3, "GET /", bearer(c.signer.Token(claims{"iss": c.iss, "sub": "7"}))), c.admitted)
		}
	}
}
