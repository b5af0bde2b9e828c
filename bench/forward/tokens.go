package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"example.com/plateau/bench/internal/rig"
	"example.com/plateau/internal/testkit/jwttest"
)

// Auth is what a guarded server needs to check tokens. Its fields fill in the templates.
type Auth struct {
	Issuer, Audience, PublicKey, Redis string
	// Store is where the rate limit is kept.
	Store string
}

// tokens are the RS256 tokens of a run, all on the allow-list.
type tokens struct {
	Auth
	issued []string
}

// sessionCookie is one that the origin's /check admits.
var sessionCookie = "session=" + strings.Repeat("8f14e45fceea167a", 4)

// checksTokens names the subjects whose configs can. HAProxy has no allow-list or
// limit in its own, and verifies the signature of every request.
var checksTokens = []string{"plateau", "haproxy"}

// guardedPairs sets each subject's guarded route beside its own plain one.
func (o options) guardedPairs(sc scenario) (pairs [][2]subject) {
	for _, sub := range o.subjects {
		if !slices.Contains(checksTokens, sub.name) || !sc.suits(sub) {
			continue
		}
		if o.control && sub.is(plateau) {
			pairs = append(pairs, [2]subject{sub, sub})
		}
		guarded := sub
		guarded.guarded = true
		pairs = append(pairs, [2]subject{guarded, sub})
	}
	return pairs
}

// prepareTokens issues as many tokens as the scenarios need, and starts a Redis
// that allows them.
func (b *bench) prepareTokens(ctx context.Context) (err error) {
	users := slices.MaxFunc(b.scenarios, func(a, b scenario) int { return a.users - b.users }).users
	if users == 0 {
		return nil
	}
	t, signer := &b.tokens, jwttest.NewSigner("RS256", "key")
	t.Issuer, t.Audience = jwttest.Issuer, jwttest.Audience
	if t.PublicKey, err = b.rig.Write("issuer.pem", signer.PEM()); err != nil {
		return err
	}
	if t.Redis, err = b.rig.Addr(); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(t.Redis)
	server := []string{"redis-server", "--bind", host, "--port", port, "--save", ""}
	if _, err := b.rig.Start(ctx, rig.Command{Args: server, Core: b.loadCore, Listens: []string{t.Redis}}); err != nil {
		return err
	}

	allow := []string{"redis-cli", "-h", host, "-p", port, "MSET"}
	for i := range users {
		id := fmt.Sprintf("%032d", i)
		allow = append(allow, "plateau:allow:"+id, "1")
		t.issued = append(t.issued, signer.Token(jwttest.Claims{
			"jti": id, "sub": fmt.Sprintf("user-%04d", i), "scope": "openid profile email orders:read", "email": "ada@example.com",
		}))
	}
	_, err = b.rig.Run(ctx, rig.Command{Args: allow})
	return err
}

// tokenArgs makes wrk send the scenario's tokens in turn.
func (b *bench) tokenArgs(sc scenario, s *server) ([]string, error) {
	if sc.users == 1 {
		return []string{"--header=Authorization: Bearer " + b.tokens.issued[0]}, nil
	}
	script, err := b.rig.Write(s.Name+".lua", `
local requests, turn = {}, 0
function init()
  for token in ("`+strings.Join(b.tokens.issued[:sc.users], " ")+`"):gmatch("%S+") do
    requests[#requests + 1] = wrk.format(nil, nil, {Authorization = "Bearer " .. token})
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end`)
	return []string{"--script=" + script}, err
}

// checkGuard makes sure that a guarded server does check credentials.
func (b *bench) checkGuard(ctx context.Context, sc scenario, s *server) error {
	forged := "session=forged"
	if !sc.session {
		token := b.tokens.issued[0]
		forged = token[:strings.LastIndexByte(token, '.')+1] + strings.Repeat("A", 342)
	}
	resp, err := get(ctx, sc, s, forged)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusUnauthorized {
		return fmt.Errorf("%s answers forged credentials with %s", s.Subject, resp.Status)
	}
	return nil
}
