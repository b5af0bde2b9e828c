package route_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/route"
)

// A rig is the table of the listener "public".
type rig struct {
	routes []*config.Route
	*route.Table
}

func newRig(t testing.TB, routes string) rig {
	t.Helper()
	c, err := config.Parse("test.yaml", []byte(`
listeners: [{name: public, address: ":1"}, {name: inner, address: ":2"}]
upstreams: {app: "http://app", other: "http://other"}
defaults: {upstream: app}
routes:`+routes))
	if err != nil {
		t.Fatal(err)
	}
	return rig{c.Routes, route.NewTable(c.Routes, "public")}
}

// match takes a request written for parseRequest.
func (r rig) match(request string) route.Match { return r.Lookup(parseRequest(request)) }

// want checks the name of each request's route, or the status that refuses it.
func (r rig) want(t *testing.T, answers map[string]string) {
	t.Helper()
	for request, want := range answers {
		var got string
		switch m := r.match(request); m.Outcome {
		case route.Found:
			got = r.routes[m.Route].Name
		case route.NoRoute:
			got = "404"
		case route.MethodNotAllowed:
			got = "405 " + m.Allow
		case route.Ambiguous:
			got = "400"
		}
		if got != want {
			t.Errorf("%.100s: got %s, want %s", request, got, want)
		}
	}
}

func TestHostDecidesFirst(t *testing.T) {
	newRig(t, `
- {name: exact, host: [example.com, a.example.com, "::1"], path: /a/}
- {name: wild, host: "*.example.com", path: /}
- {name: deep, host: "*.eu.example.com", path: /}
- {name: any, path: /a/b}`).want(t, map[string]string{
		"GET Example.COM:443/a/b":  "exact",
		"GET example.com./a/b":     "exact",
		"GET example.com.:80/a/b":  "exact",
		"GET [::1]:8080/a/b":       "exact",
		"GET a.example.com/other":  "wild",
		"GET x.y.example.com/a/b":  "wild",
		"GET x.eu.example.com/a/b": "deep",
		"GET badexample.com/a/b":   "any",
		"GET /a/b":                 "any",
		"GET [/a/b":                "any",
		"GET example.com/other":    "404",

		"GET " + strings.Repeat("x", 999) + ".example.com/a/b": "wild",
	})
}

func TestPathsFromLeftToRight(t *testing.T) {
	newRig(t, `
- path: /orders/
- path: /users/
- path: /users
- path: /users/{id}
- path: /users/me/
- path: /users/{id}/posts/{rest...}
- path: /home/{$}
- path: /{tenant}/x/y
- path: /café`).want(t, map[string]string{
		"GET /orders":           "/orders/",
		"GET /ordersx":          "404",
		"GET /orders/x/y":       "/orders/",
		"GET /users":            "/users",
		"GET /users/":           "/users/",
		"GET /users/7":          "/users/{id}",
		"GET /users/7/":         "/users/",
		"GET /users/me":         "/users/me/",
		"GET /users/me/posts/1": "/users/me/",
		"GET /users/7/posts":    "/users/{id}/posts/{rest...}",
		"GET /home/":            "/home/{$}",
		"GET /home":             "404",
		"GET /home/x/y":         "/{tenant}/x/y",
		"GET /caf%C3%a9":        "/café",
		"GET /%6Frders/":        "/orders/",
	})
}

func TestMethodsNeverFallThrough(t *testing.T) {
	newRig(t, `
- {name: open, path: /}
- {name: read, path: /a/, methods: GET}
- {name: write, path: /a/, methods: [PUT, POST]}
- {name: rest, path: /b}
- {name: get, path: /b, methods: GET}
- {name: head, path: /b, methods: HEAD}
- {name: everywhere, path: /c, methods: GET}
- {name: here, path: /c, listeners: public}
- {name: there, path: /d, listeners: inner}`).want(t, map[string]string{
		"HEAD /a/": "read", "POST /a/": "write", "DELETE /a/": "405 GET, HEAD, POST, PUT", "get /a/": "405 GET, HEAD, POST, PUT",
		"GET /b": "get", "HEAD /b": "head", "PUT /b": "rest",
		"GET /c": "here", "GET /d": "open",
	})
}

// naiveMatch scores every route on its own, and keeps the lowest score.
func naiveMatch(routes []*config.Route, method, host, path string) route.Match {
	type candidate struct {
		score         string
		route, prefix int
	}
	var all []candidate
	for i, r := range routes {
		hostScore, hostOK := naiveHost(r.Hosts, host)
		pathScore, prefix, pathOK := naivePath(r.Path, path)
		if hostOK && pathOK && !slices.Contains(r.Listeners, "inner") {
			all = append(all, candidate{hostScore + pathScore, i, prefix})
		}
	}
	if len(all) == 0 {
		return route.Match{Outcome: route.NoRoute, Route: -1}
	}
	best := slices.MinFunc(all, func(a, b candidate) int { return strings.Compare(a.score, b.score) })
	all = slices.DeleteFunc(all, func(c candidate) bool { return c.score != best.score })
	for _, listeners := range []int{1, 0} {
		for _, takes := range []func([]string) bool{
			func(methods []string) bool { return slices.Contains(methods, method) },
			func(methods []string) bool { return method == "HEAD" && slices.Contains(methods, "GET") },
			func(methods []string) bool { return len(methods) == 0 },
		} {
			for _, c := range all {
				if r := routes[c.route]; len(r.Listeners) == listeners && takes(r.Methods) {
					return route.Match{Outcome: route.Found, Route: c.route, Prefix: c.prefix}
				}
			}
		}
	}
	return route.Match{Outcome: route.MethodNotAllowed, Route: -1}
}

func naiveHost(hosts []string, host string) (score string, ok bool) {
	switch {
	case len(hosts) == 0:
		return "999", true
	case hosts[0][0] == '*':
		return fmt.Sprint(900 - len(hosts[0])), strings.HasSuffix(host, hosts[0][1:])
	}
	return "000", hosts[0] == host
}

func naivePath(pattern, path string) (score string, prefix int, ok bool) {
	wanted, sent := strings.Split(pattern, "/")[1:], strings.Split(path, "/")[1:]
	for i, want := range wanted {
		switch {
		case want == "":
			return score + "3", prefix, true
		case i == len(sent):
			return "", 0, false
		case want == "{$}" && sent[i] == "":
			score += "1"
			continue
		case want == sent[i]:
			score += "1"
		case want == "{id}" && sent[i] != "":
			score += "2"
		default:
			return "", 0, false
		}
		prefix += 1 + len(sent[i])
	}
	return score + "0", prefix, len(wanted) == len(sent)
}

func otherEnding(path string) string {
	if shorter, had := strings.CutSuffix(path, "/"); had {
		return shorter
	}
	return path + "/"
}

func TestAgreesWithANaiveMatcher(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	path := func(inner []string, last ...string) (text string) {
		for range random.IntN(3) {
			text += "/" + pick(inner...)
		}
		return text + "/" + pick(last...)
	}
	outcomes := map[route.Outcome]int{}
	for range 500 {
		var routes []*config.Route
		for range 1 + random.IntN(25) {
			routes = append(routes, &config.Route{
				Listeners: strings.Fields(pick("", "", "public", "inner")),
				Hosts:     strings.Fields(pick("", "", "a.test", "b.a.test", "*.test", "*.a.test")),
				Methods:   strings.Fields(pick("", "GET", "HEAD", "POST", "GET POST")),
				Path:      path([]string{"a", "b", "{id}"}, "", "", "a", "b", "{id}", "{$}"),
			})
		}
		table := route.NewTable(routes, "public")
		for range 60 {
			method, host := pick("GET", "HEAD", "POST", "PUT"), pick("test", "a.test", "b.a.test", "c.b.a.test")
			sent := path([]string{"a", "b", "cc"}, "", "a", "b", "cc")
			got := table.Match([]byte(method), []byte(host), []byte(sent))
			got.Allow = ""
			if got.Outcome == route.Ambiguous && naiveMatch(routes, method, host, otherEnding(sent)).Outcome == route.MethodNotAllowed {
				continue
			}
			if want := naiveMatch(routes, method, host, sent); got != want {
				for i, r := range routes {
					t.Log(i, r.Listeners, r.Hosts, r.Methods, r.Path)
				}
				t.Fatalf("%s %s%s: got %+v, want %+v", method, host, sent, got, want)
			}
			outcomes[got.Outcome]++
		}
	}
	if min(outcomes[route.Found], outcomes[route.NoRoute], outcomes[route.MethodNotAllowed]) < 1000 {
		t.Errorf("the cases are lopsided: %v", outcomes)
	}
}

func serviceRoutes(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "\n- {host: api.example.com, path: '/service%05d/orders/{id}', methods: [GET, POST]}", i)
	}
	return text.String()
}

func TestEachOfManySiblingsIsFound(t *testing.T) {
	r := newRig(t, serviceRoutes(100))
	for i := range 100 {
		if m := r.match(fmt.Sprintf("GET api.example.com/service%05d/orders/1", i)); m.Route != i {
			t.Errorf("service %d: %+v", i, m)
		}
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	r := newRig(t, serviceRoutes(10)+"\n- {host: '*.example.com', path: /}\n- {host: api.example.com, path: /admin/, deny: 10.0.0.1}\n- {host: api.example.com, path: /v1/, strip_prefix: true}")
	for _, path := range []string{"/v1/about", "/service00007/orders/1", "/elsewhere", "/Admin/É", "/service00007/orders/ABC/", "/%73ervice00007/orders/a%2Fb"} {
		method, host, path := []byte("GET"), []byte("API.example.com:443"), []byte(path)
		// Under the race detector, a pool drops a quarter of what it is given.
		fewest := 1.0
		for range 20 {
			fewest = min(fewest, testing.AllocsPerRun(1, func() { r.Match(method, host, path) }))
		}
		if fewest > 0 {
			t.Errorf("matching %s allocates", path)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, n := range []int{10, 10_000} {
		r := newRig(b, serviceRoutes(n))
		run := func(name string, spread int, id string) {
			paths := make([][]byte, spread)
			for i, service := range rand.New(rand.NewPCG(1, 2)).Perm(spread) {
				paths[i] = fmt.Appendf(nil, "/service%05d/orders/%s", service, id)
			}
			b.Run(fmt.Sprintf("routes=%d/%s", n, name), func(b *testing.B) {
				b.ReportAllocs()
				method, host := []byte("GET"), []byte("api.example.com")
				for i := 0; b.Loop(); i++ {
					if r.Match(method, host, paths[i%spread]).Outcome != route.Found {
						b.Fatal("no route")
					}
				}
			})
		}
		run("ten-in-use", 10, "12345")
		run("all-in-use", n, "12345")
		run("escaped", 10, "a%2Fb")
	}
}
