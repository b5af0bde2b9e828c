//go:build linux

package soak

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/jwttest"
	"example.com/plateau/internal/testkit/redistest"
)

// An access is a kind of route.
type access string

const (
	open    access = "open"
	signed  access = "signed"  // a token, and a wide shared limit
	listed  access = "listed"  // a token on the allow-list
	limited access = "limited" // a tight shared limit

	// These all compress.
	compressed access = "compressed"
	buffered   access = "buffered"
	scripted   access = "scripted" // PHP, in place of the visit's service
	cached     access = "cached"
	filed      access = "filed"
)

const (
	tightRate, tightBurst = 1, 2
	pastTightLimit        = "requests past the tight limit"
)

// A user has a token. An intruder's must get it nowhere.
type user struct{ name, token string }

const intruder = "intruder"

// users are an issuer and those whom it gave tokens.
type users struct {
	all              []user
	forger, unlisted user
	issuer           *httptest.Server
	issuerDown       atomic.Bool
}

func newUsers(t *testing.T) *users {
	signer := jwttest.NewSigner("ES256", "key")
	issue := func(by *jwttest.Signer, name string) user {
		return user{name, by.Token(jwttest.Claims{"sub": name, "jti": name, "exp": time.Now().Add(*duration + time.Hour).Unix()})}
	}
	u := &users{forger: issue(jwttest.NewSigner("ES256", "key"), intruder), unlisted: issue(signer, intruder)}
	for i := range 50 {
		u.all = append(u.all, issue(signer, fmt.Sprint("user-", i)))
	}
	u.issuer = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if u.issuerDown.Load() {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, jwttest.KeySet(signer)) // the gateway asks again
	}))
	t.Cleanup(u.issuer.Close)
	return u
}

// allow fills the allow-list.
func (u *users) allow(redis *redistest.Server) {
	command := []string{"MSET"}
	for _, user := range u.all {
		command = append(command, "plateau:allow:"+user.name, "1")
	}
	redis.Do(command...)
}
