package feed_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
)

func part(path string) *feed.Part {
	return &feed.Part{Routes: []spec.Route{{Name: path, Path: []string{path}, Split: []spec.Share{{Weight: new(0)}}}}}
}

// serve starts a server to which the token "a" is the user "a".
func serve(t *testing.T) (*feed.Server, *httptest.Server) {
	s := &feed.Server{Log: slog.New(slog.DiscardHandler), Identify: func(_ context.Context, token string) (string, error) {
		if token == "forged" {
			return "", errors.New("not valid")
		}
		return token, nil
	}}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	return s, server
}

func TestAClientFollowsItsOwnConfigAcrossConnections(t *testing.T) {
	s, server := serve(t)
	client := feed.Client{Address: server.Listener.Addr().String(), Roots: x509.NewCertPool(), TokenFile: filepath.Join(t.TempDir(), "token"), Log: s.Log}
	client.Roots.AddCert(server.Certificate())
	if err := os.WriteFile(client.TokenFile, []byte("a\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	received := make(chan *feed.Config, 16)
	go client.Follow(t.Context(), func(c *feed.Config) { received <- c })

	base, kept, servers := &spec.Spec{Listeners: []spec.Listener{{Address: ":80"}}}, part("/kept"), []spec.Server{{URL: "http://10.0.0.1"}}
	publish := func(want *feed.Config) *feed.Config {
		t.Helper()
		s.Publish(map[string]*feed.Config{"a": want, "b": {Base: base, Parts: map[string]*feed.Part{"other": part("/other")}}})
		got := <-received
		if update := want.Since(got); !update.IsEmpty() || !reflect.DeepEqual(got.Parts, want.Parts) {
			t.Fatalf("the client lacks %+v", update)
		}
		return got
	}
	first := publish(&feed.Config{Base: base, Parts: map[string]*feed.Part{"kept": kept, "gone": part("/gone")}, Servers: map[string][]spec.Server{"u": servers}})
	second := publish(&feed.Config{Base: base, Parts: map[string]*feed.Part{"kept": kept, "new": part("/new")}})
	if second.Parts["kept"] != first.Parts["kept"] || second.Base != first.Base || first.Parts["gone"] == nil {
		t.Error("what had not changed was sent again, or an earlier version was changed")
	}
	s.Publish(nil)
	server.CloseClientConnections()
	publish(&feed.Config{Base: base, Parts: map[string]*feed.Part{"later": part("/later")}})
}

type streamRecorder struct{ *httptest.ResponseRecorder }

func (streamRecorder) SetWriteDeadline(time.Time) error { return nil }

// ask returns the status, once the response has ended.
func ask(ctx context.Context, s *feed.Server, from, token string) <-chan int {
	r, w, status := httptest.NewRequestWithContext(ctx, http.MethodGet, "/v1/config", nil), streamRecorder{httptest.NewRecorder()}, make(chan int, 1)
	r.Header.Set("Authorization", "Bearer "+token)
	r.RemoteAddr = from + ":1"
	go func() {
		s.ServeHTTP(w, r)
		status <- w.Code
	}()
	synctest.Wait()
	return status
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expiry := time.Now().Add(time.Hour)
		s := &feed.Server{Log: slog.New(slog.DiscardHandler), Identify: func(context.Context, string) (string, error) {
			if time.Now().After(expiry) {
				return "", errors.New("expired")
			}
			return "a", nil
		}}
		s.Publish(map[string]*feed.Config{"a": {}})
		<-ask(t.Context(), s, "10.0.0.1", "a")
		if late := time.Since(expiry); late < 0 || late > time.Minute {
			t.Errorf("the stream ended %v after its token", late)
		}
	})
}

func TestOnePodCannotFillTheQueueToBeIdentified(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waiting atomic.Int32
		s := &feed.Server{Log: slog.New(slog.DiscardHandler), Identify: func(ctx context.Context, _ string) (string, error) {
			waiting.Add(1)
			<-ctx.Done()
			return "", ctx.Err()
		}}
		for range 100 {
			ask(t.Context(), s, "10.0.0.1", "junk")
		}
		status := <-ask(t.Context(), s, "10.0.0.1", "junk")
		if ask(t.Context(), s, "10.0.0.2", "a"); status != http.StatusTooManyRequests || waiting.Load() != 9 {
			t.Errorf("got %d, with %d waiting; want 429, with 8 and the other pod's", status, waiting.Load())
		}
	})
}

func TestOnlyADataPlaneGetsAConfig(t *testing.T) {
	s, server := serve(t)
	s.Publish(map[string]*feed.Config{"a": {Base: &spec.Spec{Version: "private"}}})
	for authorization, want := range map[string]int{
		"": 401, "Basic a": 401, "Bearer forged": 401, "Bearer " + strings.Repeat("a", 20_000): 401, "Bearer b": 403,
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/v1/config", nil)
		request.Header.Set("Authorization", authorization)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != want || strings.Contains(string(body), "private") {
			t.Errorf("%.20q got %s: %s", authorization, response.Status, body)
		}
	}
}

func TestPartsPastTheGatewaysLimitsAreClosedAndOlderOnesServe(t *testing.T) {
	c := &feed.Config{Base: &spec.Spec{Listeners: []spec.Listener{{Address: ":80"}}}, Parts: map[string]*feed.Part{}}
	for i := range 1001 {
		name := fmt.Sprint(i)
		c.Parts[name] = &feed.Part{
			Created:   int64(i),
			Upstreams: []spec.Upstream{{Name: "shared"}},
			Limits:    []spec.Limit{{Name: name, Rate: "1/s"}},
			Routes:    []spec.Route{{Name: name, Path: []string{"/" + name}, Upstream: "shared", Limits: []string{name}}},
		}
	}
	a := c.Assemble(nil)
	if mistakes := gateway.Check(a.Spec); mistakes != nil {
		t.Fatal(mistakes)
	}
	if routes := a.Spec.Routes; !reflect.DeepEqual(a.OverLimit, []string{"1000"}) || routes[999].Respond != nil || routes[1000].Respond.Status != 500 {
		t.Errorf("closed %v", a.OverLimit)
	}
}
