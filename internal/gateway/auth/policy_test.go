package auth

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/jwt"
	"example.com/plateau/internal/redisconn"
	"example.com/plateau/internal/testkit/jwttest"
	"example.com/plateau/internal/testkit/redistest"
	"example.com/plateau/internal/testkit/wait"
)

var (
	signer = jwttest.NewSigner("HS256", "")
	quiet  = slog.New(slog.DiscardHandler)
)

// waitingCaller is a caller that waits for as long as a check takes.
type waitingCaller struct{}

func (waitingCaller) WaitContext() (context.Context, context.CancelFunc) {
	return context.Background(), func() {}
}

func (waitingCaller) MayUseCookies() bool { return true }

func (waitingCaller) AppendForwarded(fields httpmsg.Fields) httpmsg.Fields { return fields }

func with(fields httpmsg.Fields) *Request {
	head := &httpmsg.Request{Head: httpmsg.Head{Fields: fields}}
	return &Request{Request: attr.Request{Request: head}, Caller: waitingCaller{}}
}

// newPolicy returns the policy of a route that requires a scope and a role. top
// and auth are further settings in those places, each followed by a comma.
func newPolicy(t testing.TB, top, auth string) *Policy {
	t.Helper()
	auth += "secret: " + signer.Secret + ","
	cfg, err := config.Parse("plateau.yaml", fmt.Appendf(nil, `{%s listeners: ":80",
		auth: {users: {%s issuer: %q, audience: api, claim_headers: {X-User: sub}}},
		routes: {path: /, respond: {}, auth: users,
			require: [{claim: scope, all: "orders:read"}, {claim: [realm_access, roles], any: [admin, staff]}]}}`,
		top, auth, jwttest.Issuer))
	if err != nil {
		t.Fatal(err)
	}
	var redis *redisconn.Conn
	if cfg.Redis != nil {
		redis = redisconn.Open(cfg.Redis, quiet)
		t.Cleanup(redis.Close)
	}
	registry := NewRegistry(quiet)
	t.Cleanup(registry.Close)
	generation := registry.Prepare(cfg, redis, nil)
	policy := generation.Policy(cfg.Routes[0])
	generation.Commit()()
	return policy
}

// request carries a token with the claims of a real one: about 700 bytes, if
// the signer is HS256.
func request(s *jwttest.Signer, id string) httpmsg.Fields {
	return httpmsg.Fields{
		{Name: []byte("Accept"), Value: []byte("*/*")},
		{Name: []byte("Authorization"), Value: []byte("Bearer " + s.Token(jwttest.Claims{
			"jti": id, "scope": "openid profile email orders:write orders:read", "azp": "web",
			"realm_access": jwttest.Claims{"roles": []string{"offline_access", "staff"}},
			"email":        "ada@example.com", "email_verified": true, "sid": strings.Repeat("5", 195),
		}))},
	}
}

func mustAdmit(t testing.TB, g *Policy, fields httpmsg.Fields) {
	if _, refusal := g.Check(with(fields)); refusal != nil {
		t.Fatal(refusal)
	}
}

// allowingPolicies returns policies whose lists admit the jti "one".
func allowingPolicies(t testing.TB) map[string]*Policy {
	redis := redistest.Start(t, redistest.Options{})
	redis.Do("SET", "plateau:allow:one", "1")
	dead := redistest.Start(t, redistest.Options{})
	dead.Kill()
	file := filepath.Join(t.TempDir(), "tokens.txt")
	if err := os.WriteFile(file, []byte("allow jti one"), 0o600); err != nil {
		t.Fatal(err)
	}
	return map[string]*Policy{
		"redis":                newPolicy(t, fmt.Sprintf("redis: {url: %q, timeout: 5s},", redis.URL()), "allowlist: true,"),
		"redis, unasked":       newPolicy(t, fmt.Sprintf("redis: {url: %q, timeout: 5s},", redis.URL()), ""),
		"a redis that is down": newPolicy(t, fmt.Sprintf("redis: %q,", dead.URL()), ""),
		"file":                 newPolicy(t, "", fmt.Sprintf("allowlist: true, list_file: %q,", file)),
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	for store, policy := range allowingPolicies(t) {
		r := with(request(signer, "one"))
		// The count is the whole process's, background work included.
		fewest := 1.0
		for range 10 {
			fewest = min(fewest, testing.AllocsPerRun(1, func() {
				for range 200 {
					if _, refusal := policy.Check(r); refusal != nil {
						t.Fatal(refusal)
					}
				}
			}))
		}
		if fewest > 0 {
			t.Errorf("with the lists in %s, hits allocate", store)
		}
	}
}

func TestRenewalsInOneBatchEachGetTheirOwnAnswer(t *testing.T) {
	redis := redistest.Start(t, redistest.Options{})
	policy := newPolicy(t, fmt.Sprintf("redis: {url: %q, timeout: 5s},", redis.URL()), "allowlist: true,")
	wanted := map[string]*Refusal{"a": nil, "b": refuse(revoked), "c": nil, "d": refuse(unlisted)}
	requests, tokens := map[string]httpmsg.Fields{}, map[string]*verifiedToken{}
	for id := range wanted {
		redis.Do("SET", "plateau:allow:"+id, "1")
		requests[id] = request(signer, id)
		identity, _ := policy.Check(with(requests[id]))
		tokens[id] = identity.Claims.(*verifiedToken)
	}
	redis.Do("SET", "plateau:deny:jti:b", "1")
	redis.Do("DEL", "plateau:allow:d")
	for id, token := range tokens { // only a renewal can end this trust
		token.listStatus.trustedUntil.Store(math.MaxInt64)
		token.listStatus.renewAt.Store(0)
		mustAdmit(t, policy, requests[id])
	}
	for id, token := range tokens {
		wait.Until(t, id+" is renewed", func() bool { return token.listStatus.trustedUntil.Load() != math.MaxInt64 })
		if trusted := token.listStatus.trustedUntil.Load() > 0; trusted != (wanted[id] == nil) {
			t.Errorf("%s: trusted is %v", id, trusted)
		}
		if _, refusal := policy.Check(with(requests[id])); refusal != wanted[id] {
			t.Errorf("%s: got %v, want %v", id, refusal, wanted[id])
		}
	}
}

func TestACachedTokenEndsAtItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, fields := newPolicy(t, "", "leeway: 5s,"), request(signer, "one")
		mustAdmit(t, policy, fields)
		time.Sleep(time.Hour + 5*time.Second - 1)
		mustAdmit(t, policy, fields)
		time.Sleep(time.Nanosecond)
		if _, refusal := policy.Check(with(fields)); refusal != refuse(expired) {
			t.Errorf("got %v", refusal)
		}
		if n := policy.methods[0].(*issuerSet).issuers[0].counts.verified.Load(); n != 1 {
			t.Errorf("verified %d times", n)
		}
	})
}

func TestWithoutACacheEveryRequestIsVerified(t *testing.T) {
	policy, fields := newPolicy(t, "token_cache: none,", ""), request(signer, "one")
	for range 3 {
		mustAdmit(t, policy, fields)
	}
	if n := policy.methods[0].(*issuerSet).issuers[0].counts.verified.Load(); n != 3 {
		t.Errorf("verified %d times", n)
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestDistinctTokensStayWithinTheBoundAndLeaveABusyOneCached(t *testing.T) {
	const tokens, bound = 5000, 2 << 20
	var peak int64
	before := liveHeap()
	policy, busy := newPolicy(t, fmt.Sprintf("token_cache: %d,", bound), ""), request(signer, "busy")
	for i := 1; i <= tokens; i++ {
		if mustAdmit(t, policy, request(signer, fmt.Sprintf("%07d", i))); i%10 == 0 {
			mustAdmit(t, policy, busy)
		}
		if i%(tokens/10) == 0 {
			peak = max(peak, liveHeap()-before)
		}
	}
	if peak > bound || peak < bound/2 {
		t.Errorf("the heap grew by %d bytes; want most of %d, and no more", peak, bound)
	}
	if again := policy.methods[0].(*issuerSet).issuers[0].counts.verified.Load() - tokens; again > 5 {
		t.Errorf("the busy token was verified %d times", again)
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// fetchingRing gets its keys from publish, in virtual time.
func fetchingRing(t *testing.T, publish func(context.Context) string) *keyring {
	remote := &config.RemoteKeys{URL: "https://login.example.com/keys", Refresh: time.Hour, MaxStale: 24 * time.Hour}
	ring := remoteKeyring(remote, transportFunc(func(r *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(publish(r.Context())))}, nil
	}), func() {}, quiet)
	t.Cleanup(ring.Stop)
	return ring
}

func findSigner(ring *keyring, s *jwttest.Signer) *Refusal {
	token, _ := jwt.Parse([]byte(s.Token(nil)))
	_, refusal := ring.findSigner(waitingCaller{}, &token, time.Now())
	return refusal
}

func TestMadeUpKeyIDsCannotFloodTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int64
		keys := jwttest.KeySet(jwttest.NewSigner("EdDSA", "real"))
		ring := fetchingRing(t, func(context.Context) string { fetches.Add(1); return keys })
		synctest.Wait()
		for i := range 200 {
			if refusal := findSigner(ring, jwttest.NewSigner("EdDSA", fmt.Sprint(i))); refusal != refuse(unknownKey) {
				t.Fatal(refusal)
			}
			time.Sleep(50 * time.Millisecond)
		}
		if n := fetches.Load(); n != 1+5 {
			t.Errorf("%d fetches in 10s", n)
		}
	})
}

func TestAFetchThatBeganTooEarlyIsFollowedByAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, published := jwttest.NewSigner("EdDSA", "new"), time.Now().Add(time.Millisecond)
		ring := fetchingRing(t, func(context.Context) string {
			defer time.Sleep(time.Second)
			if time.Now().Before(published) {
				return jwttest.KeySet()
			}
			return jwttest.KeySet(s)
		})
		time.Sleep(2 * time.Millisecond)
		if refusal := findSigner(ring, s); refusal != nil {
			t.Error(refusal)
		}
	})
}

func TestASilentIssuerHoldsARequestBrieflyAndIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := jwttest.NewSigner("EdDSA", "a"), time.Now()
		ring := fetchingRing(t, func(ctx context.Context) string {
			if time.Since(began) < time.Minute {
				<-ctx.Done()
				return ""
			}
			return jwttest.KeySet(s)
		})
		if refusal := findSigner(ring, s); refusal != refuse(keysUnavailable) || time.Since(began) != fetchPatience {
			t.Errorf("got %v after %v", refusal, time.Since(began))
		}
		time.Sleep(time.Minute + fetchTimeout + lastRetry)
		if !ring.current.Load().usable(time.Now()) {
			t.Error("the keys were not fetched in the background")
		}
	})
}

func TestAFileIsReadOnlyOnceItHasSettledOrKeepsChanging(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	synctest.Test(t, func(t *testing.T) {
		writeThenLook := func(text string) {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(pollInterval)
			synctest.Wait()
		}
		loads := make(chan string, 10)
		go follow(t.Context(), file, func() error {
			text, err := os.ReadFile(file)
			loads <- string(text)
			return err
		}, func(err error) { t.Error(err) })

		writeThenLook("")
		writeThenLook("whole")
		time.Sleep(time.Minute)
		if len(loads) != 1 || <-loads != "whole" {
			t.Fatal("want one load, of the whole file")
		}
		for i := range 5 {
			writeThenLook(strings.Repeat("a", i))
		}
		if len(loads) != 1 {
			t.Error("a file that keeps changing was not read within half a second")
		}
	})
}
