package gateway_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/testkit/certstest"
)

// A backend answers with its name, and counts its connections.
type backend struct {
	spec.Server
	connections atomic.Int32
}

// startBackend calls before, if that is not nil, ahead of each response.
func startBackend(t *testing.T, name string, before http.HandlerFunc) *backend {
	b := new(backend)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before != nil {
			before(w, r)
		}
		fmt.Fprint(w, name)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			b.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

func forwardTo(servers ...spec.Server) *spec.Spec {
	return &spec.Spec{
		Listeners: []spec.Listener{{Name: "web", Address: "127.0.0.1:0"}},
		Upstreams: []spec.Upstream{{Name: "app", Servers: servers, Balance: spec.Balance{Method: "round_robin"}, SlowStart: spec.None}},
		Routes:    []spec.Route{{Path: []string{"/"}, Upstream: "app"}},
	}
}

// A rig is a running gateway, with a client and the messages of its log.
type rig struct {
	*gateway.Gateway
	t      *testing.T
	client *http.Client
	url    string
	log    logLines
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func start(t *testing.T, s *spec.Spec, options gateway.Options) *rig {
	t.Helper()
	r := &rig{t: t, client: &http.Client{Transport: new(http.Transport), Timeout: time.Minute}, log: make(logLines, 1000)}
	options.Logger = slog.New(slog.NewTextHandler(r.log, nil))
	var err error
	r.Gateway, err = gateway.Start(s, options)
	r.must(err)
	r.url = "http://" + r.Addr("web").String()
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.must(r.Shutdown(context.Background()))
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// get returns the body of a 200, or else the status or the error.
func (r *rig) get(path string) string {
	response, err := r.client.Get(r.url + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil && response.StatusCode == http.StatusOK {
		return string(body) + response.Header.Get("X-Suffix")
	}
	return fmt.Sprint(response.StatusCode)
}

// want sends one request for each answer, which may come in any order.
func (r *rig) want(path string, answers ...string) {
	r.t.Helper()
	var got []string
	for range answers {
		got = append(got, r.get(path))
	}
	if slices.Sort(got); !slices.Equal(got, answers) {
		r.t.Errorf("%s: got %q, want %q", path, got, answers)
	}
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	for deadline := time.After(time.Minute); ; {
		select {
		case line := <-r.log:
			if strings.Contains(line, text) {
				return
			}
		case <-deadline:
			r.t.Fatalf("the log never said %q", text)
		}
	}
}

func TestABadSpecChangesNothing(t *testing.T) {
	s := forwardTo(startBackend(t, "a", nil).Server)
	r := start(t, s, gateway.Options{})
	s.Routes[0] = spec.Route{Path: []string{"nowhere"}, Upstream: "gone"}
	_, startErr := gateway.Start(s, gateway.Options{})
	for _, err := range []error{startErr, r.Apply(s)} {
		if all, _ := errors.AsType[spec.Errors](err); len(all) != 2 || all[0].Field != "Routes[0].Path[0]" || all[1].Field != "Routes[0].Upstream" {
			t.Errorf("got %v", err)
		}
	}
	r.want("/", "a")
}

func TestABadRouteFailsAloneAndClosed(t *testing.T) {
	s := forwardTo(startBackend(t, "a", nil).Server)
	s.Routes = append(s.Routes, spec.Route{Path: []string{"/admin/"}, Upstream: "app", Allow: []string{"10.0.0.0/33"}})
	var reported []string
	r := start(t, s, gateway.Options{OnBadRoute: func(i int, mistakes spec.Errors) { reported = append(reported, fmt.Sprint(i, " ", mistakes[0].Field)) }})
	r.want("/", "a")
	r.want("/admin/users", "500")

	s.Routes[1].Allow = []string{"127.0.0.1"}
	r.must(r.Apply(s))
	r.want("/admin/users", "a")
	if want := []string{"1 Routes[1].Allow[0]"}; !slices.Equal(reported, want) {
		t.Errorf("got %q, want %q", reported, want)
	}
}

func TestNoOtherRouteLeadsToABadRoutesPaths(t *testing.T) {
	s := forwardTo(startBackend(t, "a", nil).Server)
	bad := spec.Route{Upstream: "app", Allow: []string{"10.0.0.1"}, Limits: []string{"misspelt"}}
	admin, ops := bad, bad
	admin.Path, ops.Path, ops.ReplacePrefix = []string{"/admin/"}, []string{"/ops/"}, "/internal/"
	s.Routes = append(s.Routes, admin, ops, spec.Route{Path: []string{"/public/"}, Upstream: "app", StripPrefix: new(true), Allow: []string{"127.0.0.1"}})
	r := start(t, s, gateway.Options{OnBadRoute: func(int, spec.Errors) {}})
	r.want("/public/x", "a")
	r.want("/admin/x", "500")
	r.want("/public/admin/x", "400")
	r.want("/internal/jobs", "400")
}

func TestNoOtherRouteLeadsToABadRoutesFiles(t *testing.T) {
	s, dir := forwardTo(startBackend(t, "a", nil).Server), t.TempDir()
	vault := filepath.Join(dir, "vault")
	s.Routes = append(s.Routes,
		spec.Route{Path: []string{"/all/"}, StripPrefix: new(true), Files: &spec.Files{Root: dir}},
		spec.Route{Path: []string{"/staff/"}, StripPrefix: new(true), Files: &spec.Files{Root: vault}, Allow: []string{"10.0.0.0/33"}})
	r := start(t, s, gateway.Options{OnBadRoute: func(int, spec.Errors) {}})
	r.must(errors.Join(os.Mkdir(vault, 0o700), os.WriteFile(filepath.Join(vault, "x"), []byte("x"), 0o600), os.WriteFile(filepath.Join(dir, "y"), []byte("y"), 0o600)))
	r.want("/all/y", "y")
	r.want("/staff/x", "500")
	r.want("/all/vault/x", "404")
}

func TestTheProgramsDefaultMuxGetsNoProfiles(t *testing.T) {
	if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil)); pattern != "" {
		t.Errorf("importing the package registers %s", pattern)
	}
}

func TestANilSpecIsAMistake(t *testing.T) {
	if _, err := gateway.Start(nil, gateway.Options{}); !strings.Contains(fmt.Sprint(err), "no listeners") {
		t.Errorf("got %v", err)
	}
}

func TestConnectionsAndHealthOutlastChanges(t *testing.T) {
	// Health checks open connections too, so those are counted on an upstream with none.
	quiet, well, added := startBackend(t, "quiet", nil), startBackend(t, "well", nil), startBackend(t, "added", nil)
	ill := startBackend(t, "ill", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	s := forwardTo(well.Server, ill.Server)
	s.Upstreams[0].HealthCheck = &spec.HealthCheck{Path: "/healthz", Interval: 200 * time.Millisecond, Timeout: time.Minute, Fall: 2}
	s.Upstreams = append(s.Upstreams, spec.Upstream{Name: "quiet", Servers: []spec.Server{quiet.Server}})
	s.Routes = append(s.Routes, spec.Route{Path: []string{"/quiet/"}, Upstream: "quiet"})
	r := start(t, s, gateway.Options{})
	r.want("/quiet/", "quiet")
	r.awaitLog("server is unhealthy")

	s.Routes = append(s.Routes, spec.Route{Path: []string{"/new"}, Respond: &spec.Respond{Body: "new"}})
	r.must(r.Apply(s))
	r.want("/new", "new")
	r.want("/", "well", "well")
	r.want("/quiet/", "quiet")

	r.must(r.SetServers("app", []spec.Server{ill.Server, added.Server}))
	r.want("/", "added", "added")
	r.must(r.SetServers("quiet", []spec.Server{{URL: quiet.URL, Weight: 2}}))
	r.want("/quiet/", "quiet")
	if n := quiet.connections.Load(); n != 1 {
		t.Errorf("the unchanged server got %d connections", n)
	}
}

func TestAGatewayMayStartEmpty(t *testing.T) {
	s := forwardTo()
	r := start(t, &spec.Spec{Listeners: s.Listeners}, gateway.Options{})
	r.want("/", "404")
	r.must(r.Apply(s))
	r.want("/", "503")
	r.must(r.SetServers("app", []spec.Server{startBackend(t, "a", nil).Server, startBackend(t, "b", nil).Server}))
	r.want("/", "a", "b")
	if err := r.SetServers("app", []spec.Server{{}}); err == nil {
		t.Error("a server with no URL passes")
	}
	r.want("/", "a", "b")
	r.must(r.SetServers("app", nil))
	r.want("/", "503")
}

func TestARequestFinishesUnderTheSpecThatItBeganWith(t *testing.T) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	var attempts atomic.Int32
	dropFirst := func(http.ResponseWriter, *http.Request) {
		if attempts.Add(1) == 1 {
			close(arrived)
			<-proceed
			panic(http.ErrAbortHandler)
		}
	}
	s := forwardTo(startBackend(t, "old", dropFirst).Server, startBackend(t, "old", dropFirst).Server)
	s.Routes[0].ResponseHeaders = &spec.HeaderEdits{Set: []spec.Pair{{Name: "X-Suffix", Value: ", edited"}}}
	r := start(t, s, gateway.Options{})
	answer := make(chan string)
	go func() { answer <- r.get("/") }()
	<-arrived

	r.must(r.Apply(&spec.Spec{Listeners: s.Listeners}))
	r.want("/", "404")
	close(proceed)
	if got := <-answer; got != "old, edited" {
		t.Errorf("the retry at the removed upstream got %q", got)
	}
}

func TestChangesUnderLoadLoseNoRequest(t *testing.T) {
	servers := []spec.Server{startBackend(t, "ok", nil).Server, startBackend(t, "ok", nil).Server, startBackend(t, "ok", nil).Server}
	r := start(t, forwardTo(servers[0]), gateway.Options{})
	var all sync.WaitGroup
	for worker := range 4 {
		all.Go(func() {
			for i := range 100 {
				var err error
				if pair := servers[i%2 : i%2+2]; worker == 0 {
					err = r.Apply(forwardTo(pair...))
				} else if worker == 1 {
					err = r.SetServers("app", pair)
				}
				if got := r.get("/"); got != "ok" || err != nil {
					t.Errorf("got %s, and from the change %v", got, err)
				}
			}
		})
	}
	all.Wait()
}

func TestCertificatesInMemoryServeAndAreReplaced(t *testing.T) {
	ca := certstest.NewCA(t)
	caPEM, err := os.ReadFile(ca.File)
	if err != nil {
		t.Fatal(err)
	}
	inMemory := func(leaf *certstest.Leaf) spec.Certificate {
		return spec.Certificate{CertPEM: leaf.CertPEM, KeyPEM: leaf.KeyPEM}
	}
	inner := forwardTo(startBackend(t, "a", nil).Server)
	inner.Listeners[0].TLS = &spec.ListenerTLS{Certificate: inMemory(ca.Server("inner.test")), ClientCAPEM: caPEM}
	outer := forwardTo(spec.Server{URL: "https://" + start(t, inner, gateway.Options{}).Addr("web").String()})
	outer.Upstreams[0].TLS = &spec.ClientTLS{CAPEM: caPEM, ServerName: "inner.test", Certificate: inMemory(ca.Client("outer"))}
	r := start(t, outer, gateway.Options{})
	r.url = "https://" + r.Addr("web").String()
	for _, name := range []string{"first.test", "second.test"} {
		outer.Listeners[0].TLS = &spec.ListenerTLS{Certificate: inMemory(ca.Server(name))}
		r.must(r.Apply(outer))
		r.client.CloseIdleConnections()
		r.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool, ServerName: name}}
		r.want("/", "a")
	}
}

func TestShutdownWaitsForRequestsUpToTheTimeout(t *testing.T) {
	for _, finishes := range []bool{true, false} {
		arrived, proceed := make(chan struct{}), make(chan struct{})
		s := forwardTo(startBackend(t, "a", func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			select {
			case <-proceed:
			case <-r.Context().Done():
			}
		}).Server)
		if !finishes {
			s.DrainTimeout = new(time.Millisecond)
		}
		r := start(t, s, gateway.Options{})
		answer, stopped := make(chan string), make(chan error)
		go func() { answer <- r.get("/") }()
		<-arrived
		go func() { stopped <- r.Shutdown(t.Context()) }()
		if r.awaitLog("draining"); finishes {
			close(proceed)
		}
		if got, err := <-answer, <-stopped; (got == "a") != finishes || errors.Is(err, context.DeadlineExceeded) == finishes {
			t.Errorf("finishes %v: the request got %q, and Shutdown %v", finishes, got, err)
		}
		if r.Apply(s) == nil || r.SetServers("app", nil) == nil {
			t.Error("a stopped gateway takes changes")
		}
	}
}
