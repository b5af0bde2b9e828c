// Auth measures the gateway's check of a token: what each algorithm costs when the
// token is cached and when it is not, and the memory that a million tokens take.
// bench/forward's token scenarios measure whole requests.
//
//	go run -C bench ./auth
//
// It exits with 1 if the memory passes its bound.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"example.com/plateau/bench/internal/rig"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/testkit/jwttest"
)

type options struct {
	rounds, tokens int
	round          time.Duration
}

func main() {
	var o options
	flag.IntVar(&o.rounds, "rounds", 5, "rounds for each timing")
	flag.DurationVar(&o.round, "round", 40*time.Millisecond, "length of a round")
	flag.IntVar(&o.tokens, "tokens", 1_000_000, "distinct tokens")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "auth:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	if o.rounds < 1 || o.round <= 0 || o.tokens < heapSamples {
		return fmt.Errorf("-rounds and -round must be positive, and -tokens at least %d", heapSamples)
	}
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	fmt.Printf("%s\n\n", rig.Hardware())
	return errors.Join(timeAlgorithms(r, o), floodTokens(r, o))
}

// A route requires a scope and a role, and passes one claim upstream.
type route struct {
	*auth.Registry
	policy *auth.Policy
	// cacheSize is the bound in force, in bytes.
	cacheSize int64
	request   auth.Request
}

// newRoute accepts the tokens of s. top is further lines for the config.
func newRoute(r *rig.Rig, s *jwttest.Signer, top string) (*route, error) {
	file, err := r.Write("keys.json", jwttest.KeySet(s))
	if err != nil {
		return nil, err
	}
	cfg, err := config.Parse("plateau.yaml", fmt.Appendf(nil, `
listeners: ":80"
auth: {users: {key_file: %q, issuer: %q, audience: %q, claim_headers: {X-User: sub}}}
routes:
  - {path: /, respond: {}, auth: users, require: [{claim: scope, all: "orders:read"}, {claim: [realm_access, roles], any: staff}]}
%s`, file, jwttest.Issuer, jwttest.Audience, top))
	if err != nil {
		return nil, err
	}
	registry := auth.NewRegistry(slog.New(slog.DiscardHandler))
	generation := registry.Prepare(cfg, nil, nil)
	policy := generation.Policy(cfg.Routes[0])
	generation.Commit()()
	made := &route{Registry: registry, policy: policy, cacheSize: cfg.TokenCache}
	made.request.Caller, made.request.Request.Request = made, new(httpmsg.Request)
	return made, nil
}

// WaitContext implements auth.Caller.
func (*route) WaitContext() (context.Context, context.CancelFunc) {
	return context.Background(), func() {}
}

// MayUseCookies implements auth.Caller.
func (*route) MayUseCookies() bool { return true }

// AppendForwarded implements auth.Caller.
func (*route) AppendForwarded(fields httpmsg.Fields) httpmsg.Fields { return fields }

func (r *route) identify(fields httpmsg.Fields) (*attr.Identity, *auth.Refusal) {
	r.request.Fields = fields
	return r.policy.Check(&r.request)
}

func (r *route) check(request httpmsg.Fields) error {
	if _, refusal := r.identify(request); refusal != nil {
		return refusal
	}
	return nil
}

// issue returns a token with claims like a real one's: 700 bytes, with HS256.
func issue(s *jwttest.Signer, id int) string {
	return s.Token(jwttest.Claims{
		"jti": fmt.Sprintf("%07d", id), "scope": "openid profile email orders:write orders:read", "azp": "web",
		"realm_access": jwttest.Claims{"roles": []string{"offline_access", "staff"}},
		"email":        "ada@example.com", "email_verified": true, "sid": strings.Repeat("5", 180),
	})
}

func bearing(token string) httpmsg.Fields {
	return httpmsg.Fields{{Name: []byte("Authorization"), Value: []byte("Bearer " + token)}}
}
