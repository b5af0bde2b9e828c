package gateway_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/route"
)

// An editor makes small random changes to a spec, in place. Some are mistakes.
type editor struct {
	*rand.Rand
	spec.Spec
	servers []spec.Server
	page    string // a file
	named   int
}

var (
	someHosts = []string{"a.test", "b.test", "c.test", "d.test", "e.test", "f.test", "*.test", "a.*"}
	somePaths = []string{"/", "/x/", "/X/", "/x/y", "/x/{id}", "/x*", "/y/"}
)

func pick[T any](e *editor, among ...T) T { return among[e.IntN(len(among))] }

func newEditor(t *testing.T, seed uint64, servers ...spec.Server) *editor {
	e := &editor{Rand: rand.New(rand.NewPCG(seed, 0)), servers: servers, page: filepath.Join(t.TempDir(), "page.txt")}
	e.Listeners = []spec.Listener{{Name: "web", Address: "127.0.0.1:0"}, {Name: "other", Address: "127.0.0.1:0"}}
	e.Upstreams = []spec.Upstream{{Name: "u", Servers: servers[:1]}, {Name: "v", Servers: servers[1:]}}
	e.Auth = []spec.Auth{{Name: "key", Keys: &spec.APIKeys{Header: "X-Key", Content: []byte("ann 0123456789abcdef0123456789abcdef\n")}}}
	e.Limits = []spec.Limit{{Name: "limit", Rate: "100000/s"}}
	e.Variables = []spec.Variable{{Name: "table", From: "{header.X-When}", Default: "one"}}
	for range 20 {
		e.Routes = append(e.Routes, e.route())
	}
	e.writePage()
	return e
}

func (e *editor) writePage() {
	if err := os.WriteFile(e.page, fmt.Append(nil, e.Int()), 0o600); err != nil {
		panic(err)
	}
}

func (e *editor) route() spec.Route {
	e.named++
	r := spec.Route{
		Name: pick(e, fmt.Sprint("route-", e.named), fmt.Sprint("route-", e.named), fmt.Sprint("route-", e.named/2), ""),
		Host: []string{pick(e, someHosts...)}, Path: []string{pick(e, somePaths...)}, Order: e.IntN(3), Upstream: pick(e, "u", "v"),
	}
	for range e.IntN(3) {
		e.editRoute(&r)
	}
	return r
}

func (e *editor) editRoute(r *spec.Route) {
	pick(e,
		func() { r.Host = pick(e, nil, []string{pick(e, someHosts...), pick(e, someHosts...)}) },
		func() { r.Path = append(r.Path, pick(e, somePaths...)) },
		func() { r.Order = e.IntN(3) },
		func() { r.Listeners = pick(e, nil, []string{"web"}, []string{"other"}) },
		func() { r.Methods = pick(e, nil, []string{"POST"}) },
		func() { r.When = []spec.Conditions{{{Variable: "header.X-When", Values: []string{pick(e, "1", "2")}}}} },
		func() { r.Upstream, r.Respond, r.Reroute = pick(e, "u", "v", "missing"), nil, nil },
		func() { r.Upstream, r.Respond = "", &spec.Respond{Status: pick(e, 200, 403), Body: "{var.table}"} },
		func() { r.Upstream, r.Reroute = "", &spec.Reroute{Route: "pathless"} },
		func() { r.Auth = pick(e, nil, []string{"key"}) },
		func() { r.Limits = pick(e, nil, []string{"limit"}) },
		func() { r.Allow = pick(e, nil, []string{"192.0.2.1"}, []string{}) },
		func() { r.StripPrefix = new(e.IntN(2) == 0) },
		func() { r.ErrorPages = []spec.ErrorPage{{For: "403", File: e.page}} },
		func() {
			r.ResponseHeaders = &spec.HeaderEdits{Set: []spec.Pair{{Name: "X-Set", Value: pick(e, "1", "{var.table}", "{host}")}}}
		},
	)()
}

func (e *editor) edit() {
	i := e.IntN(len(e.Routes))
	editRoute := func() { e.editRoute(&e.Routes[i]) }
	pick(e, editRoute, editRoute, editRoute, e.writePage,
		func() { e.Routes[i] = e.route() },
		func() { e.Routes[i] = e.route() },
		func() { e.Routes = append(slices.Delete(e.Routes, i, i+1), e.route()) },
		func() { e.Routes = slices.Insert(e.Routes, i, e.Routes[0])[:15+e.IntN(len(e.Routes)-14)] },
		func() { e.Routes = append(e.Routes, e.route()) },
		func() { e.Routes[i] = spec.Route{Name: "pathless", Internal: true, Upstream: "u"} },
		func() { e.Upstreams[i%2].Servers = []spec.Server{pick(e, e.servers...)} },
		func() {
			e.Auth[0].ClaimHeaders = pick(e, nil, []spec.ClaimHeader{{Name: "X-User", Claim: []string{"sub"}}})
		},
		func() { e.Auth[0].Keys.Content[0] = pick[byte](e, 'a', 'b') },
		func() { e.Limits[0].By = pick(e, "ip", "claim:sub") },
		func() { e.Variables[0].Default = pick(e, "one", "two") },
		func() { e.Listeners[1].Name = pick(e, "other", "other", "renamed") },
		func() { e.Defaults.Limits = pick(e, nil, nil, []string{"limit"}) },
		func() { e.RequestID = pick(e, "", "X-Id") },
	)()
}

func TestAMemoAndEarlierTablesChangeNoResult(t *testing.T) {
	var built, kept int
	for seed := range uint64(20) {
		e, memo := newEditor(t, seed, spec.Server{URL: "http://127.0.0.1:1"}, spec.Server{URL: "http://127.0.0.1:2"}), new(config.Memo)
		last, lastWanted := new(config.Config), new(config.Config)
		var tables []*route.Table
		for step := range 60 {
			e.edit()
			got, gotErr := config.Build(&e.Spec, config.Options{IsolateRoutes: true, Memo: memo})
			want, wantErr := config.Build(&e.Spec, config.Options{IsolateRoutes: true})
			if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotErr, wantErr) || !reflect.DeepEqual(last, lastWanted) {
				t.Fatalf("seed %d, step %d: this config or the last differs from a fresh one; errors %v and %v", seed, step, gotErr, wantErr)
			}
			if got == nil {
				continue
			}
			for _, r := range got.Routes {
				if r.Upstream != nil && !slices.Contains(got.Upstreams, r.Upstream) ||
					r.Auth != nil && r.Auth[0] != got.Auths[0] || r.Limits != nil && r.Limits[0] != got.Limits[0] {
					t.Fatalf("seed %d, step %d: route %s points into an earlier config", seed, step, r.Name)
				}
				if built++; slices.Contains(last.Routes, r) {
					kept++
				}
			}
			last, lastWanted, tables = got, want, route.NewTables(got.Routes, got.Listeners, tables)
			for i, l := range got.Listeners {
				fresh := route.NewTable(want.Routes, l.Name)
				for host, path := range someRequests {
					method, host, path := []byte("GET"), []byte(host), []byte(path)
					if got, want := tables[i].Match(method, host, path), fresh.Match(method, host, path); got != want {
						t.Fatalf("seed %d, step %d: %s%s matches %+v, want %+v", seed, step, host, path, got, want)
					}
				}
			}
		}
	}
	if t.Logf("%d of %d routes were kept", kept, built); kept < 3000 {
		t.Error("that is too few to show anything")
	}
}

func someRequests(yield func(host, path string) bool) {
	for _, host := range []string{"a.test", "b.test", "c.test", "d.test", "e.test", "f.test", "g.test", "a.b"} {
		for _, path := range []string{"/", "/x/y", "/X/y", "/xy", "/y/../x/"} {
			if !yield(host, path) {
				return
			}
		}
	}
}

func TestApplyServesWhatAFreshStartDoes(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI, r.Header["X-User"]) }
	e := newEditor(t, 1, startBackend(t, "one", echo).Server, startBackend(t, "two", echo).Server)
	options := gateway.Options{Logger: slog.New(slog.DiscardHandler), OnBadRoute: func(int, spec.Errors) {}}
	r, compared := start(t, forwardTo(), options), 0
	ask := func(g *gateway.Gateway, host, path string) string {
		request, err := http.NewRequest(http.MethodGet, "http://"+g.Addr("web").String()+path, nil)
		r.must(err)
		request.Host = host
		request.Header = http.Header{"X-When": {"1"}, "X-User": {"forged"}, "X-Key": {"0123456789abcdef0123456789abcdef"}}
		response, err := r.client.Do(request)
		r.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		r.must(err)
		if response.Header.Get("Content-Type") == "application/problem+json" {
			body = nil // it may have the request's id
		}
		return fmt.Sprint(response.Status, response.Header["X-Set"], len(response.Header["X-Id"]), string(body))
	}
	for step := range 80 {
		e.edit()
		fresh, wantErr := gateway.Start(&e.Spec, options)
		if err := r.Apply(&e.Spec); !reflect.DeepEqual(err, wantErr) {
			t.Fatalf("step %d: got %v, want %v", step, err, wantErr)
		} else if err != nil {
			continue
		}
		for host, path := range someRequests {
			if got, want := ask(r.Gateway, host, path), ask(fresh, host, path); got != want {
				t.Fatalf("step %d: %s%s got %q, want %q", step, host, path, got, want)
			}
		}
		compared++
		r.client.CloseIdleConnections()
		r.must(fresh.Shutdown(context.Background()))
	}
	if compared < 40 {
		t.Errorf("only %d specs were valid", compared)
	}
}
