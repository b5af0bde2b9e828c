package auth

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/jwttest"
)

func reply(status int, body string, header http.Header) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// fakeIssuer stands in for the network. /keys has a key, /moved redirects to next,
// and discovery names next too. It notes each request with its credentials.
func fakeIssuer(next string, seen *[]string) transportFunc {
	keys := jwttest.KeySet(jwttest.NewSigner("EdDSA", "a"))
	return func(r *http.Request) (*http.Response, error) {
		*seen = append(*seen, strings.TrimSpace(r.URL.Host+" "+r.Header.Get("Authorization")+r.Referer()))
		switch r.URL.Path {
		case "/keys":
			return reply(200, keys, nil)
		case "/moved":
			return reply(302, "", http.Header{"Location": {next}})
		}
		return reply(200, fmt.Sprintf(`{"issuer": "%s://%s", "jwks_uri": %q}`, r.URL.Scheme, r.URL.Host, next), nil)
	}
}

func TestKeysAreNotFetchedInTheClearWhereverTheIssuerLeads(t *testing.T) {
	for _, c := range []struct {
		from, to          string
		insecure, fetched bool
	}{
		{"http://localhost", "http://127.0.0.1:81/keys", false, true},
		{"http://localhost", "http://other.test/keys", false, false},
		{"http://localhost", "http://other.test/keys", true, true},
		{"https://login.test", "http://other.test/keys", true, false},
	} {
		for _, source := range []config.RemoteKeys{{URL: c.from, Discover: true}, {URL: c.from + "/moved"}} {
			var seen []string
			source.Insecure = c.insecure
			_, _, err := (&downloader{&source, fakeIssuer(c.to, &seen)}).download(t.Context())
			if (err == nil) != c.fetched || (len(seen) == 2) != c.fetched {
				t.Errorf("%+v by %s: %v after %q", c, source.URL, err, seen)
			}
		}
	}
}

func TestTheBearerTokenIsReadEachTimeAndGoesOnlyToTheConfiguredServer(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	for i, host := range []string{"login.test", "login.test:8443", "cdn.login.test"} {
		if err := os.WriteFile(file, fmt.Appendln(nil, i), 0o600); err != nil {
			t.Fatal(err)
		}
		want := []string{fmt.Sprint("login.test Bearer ", i), host}
		if host == "login.test" {
			want[1] = want[0]
		}
		for _, source := range []config.RemoteKeys{{URL: "https://login.test", Discover: true}, {URL: "https://login.test/moved?key=hunter2"}} {
			var seen []string
			source.TokenFile = file
			_, _, err := (&downloader{&source, fakeIssuer("https://"+host+"/keys", &seen)}).download(t.Context())
			if err != nil || !slices.Equal(seen, want) {
				t.Errorf("got %q, %v; want %q", seen, err, want)
			}
		}
	}
}

func TestRetryAfterHoldsBackTheScheduleAndTheTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int64
		s, remote := jwttest.NewSigner("EdDSA", "a"), &config.RemoteKeys{URL: "https://login.test/keys", Refresh: time.Second, MaxStale: time.Hour}
		ring := remoteKeyring(remote, transportFunc(func(*http.Request) (*http.Response, error) {
			if fetches.Add(1) == 1 {
				return reply(429, "", http.Header{"Retry-After": {"60"}})
			}
			return reply(200, jwttest.KeySet(s), nil)
		}), func() {}, quiet)
		defer ring.Stop()
		for range 60 {
			if refusal := findSigner(ring, s); refusal != refuse(keysUnavailable) || fetches.Load() != 1 {
				t.Fatalf("got %v after %d fetches", refusal, fetches.Load())
			}
			time.Sleep(time.Second)
		}
		if refusal := findSigner(ring, s); refusal != nil {
			t.Error(refusal)
		}
	})
}
