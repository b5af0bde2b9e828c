package route_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
)

// parseRequest takes a request written like "GET host/path?query | Name: value | Name: value".
func parseRequest(text string) route.Request {
	lines := strings.Split(text, " | ")
	method, rest, _ := strings.Cut(lines[0], " ")
	host, target, _ := strings.Cut(rest, "/")
	head := &httpmsg.Request{Host: []byte(host)}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		head.Fields.Add([]byte(name), []byte(value))
	}
	attrs := attr.Request{Request: head, Client: netip.MustParseAddr("10.1.2.3"), Scheme: "http"}
	return route.Request{Attrs: attrs, Method: []byte(method), Target: []byte("/" + target)}
}

func TestRegexesComeBetweenLiteralPathsAndTheRest(t *testing.T) {
	newRig(t, `
- {name: root, path: /}
- {name: php, path: '~\.php(?:$|/)'}
- {name: images, path: '~(?i)\.(png|jpe?g)$'}
- {name: late, path: '~^/u/\d+'}
- {name: user, path: '/u/{id}'}
- {name: literal, path: /info.php}
- {name: static, path: /static/, order: -1}
- {name: line, path: '~^/l/.*x$'}
- {name: list, path: [/one, /two/, '~^/th+ree$']}`).want(t, map[string]string{
		"GET /a.php/b.png": "php", "GET /a.PNG": "images", "GET /a.%70hp": "php", "GET /a.php%2Fb": "root", "GET /a?b.php": "root",
		"GET /u/7": "late", "GET /u/7.php": "php", "GET /u/me": "user", "GET /info.php": "literal", "GET /static/a.php": "static",
		"GET /l/%0Ax": "line", "GET /one": "list", "GET /two/x": "list", "GET /thhree": "list", "GET /one/x": "root",
	})
}

func TestPartialSegments(t *testing.T) {
	r := newRig(t, `
- {path: /api*, replace_prefix: /v2/}
- path: /api-docs*
- path: /api/v1/
- path: /files/*
- path: /files/{id}
- path: /{any}/x`)
	r.want(t, map[string]string{
		"GET /api": "/api*", "GET /apix/x": "/api*", "GET /%61pi/": "/api*", "GET /ap": "404", "GET /api-docs2": "/api-docs*", "GET /api/v1/a": "/api/v1/",
		"GET /files": "404", "GET /files/": "/files/*", "GET /files/a": "/files/{id}", "GET /files/a/b": "/files/*",
		"GET /api../x": "400", "GET /api%2e%2e/x": "400", "GET /api.json": "/api*",
	})
	if m := r.match("GET /%61pix/y"); m.Prefix != len("/%61pi") {
		t.Errorf("got %+v", m)
	}
}

func TestHostPatterns(t *testing.T) {
	newRig(t, `
- {name: regex, host: '~^(git|n\d+)\.', path: /}
- {name: stem, host: 'git.*', path: /a/}
- {name: longer, host: 'git.eu.*', path: /a/}
- {name: wild, host: '*.example.com', path: /a/}
- {name: any, path: /, order: -5}`).want(t, map[string]string{
		"GET git.example.com/a/": "wild", "GET GIT.test:80/a/": "stem", "GET git.eu.test/a/": "longer", "GET git.test/b": "regex",
		"GET n12.test/": "regex", "GET git./a/": "any", "GET gitx.test/a/": "any",
	})
}

func TestConditions(t *testing.T) {
	newRig(t, `
- {name: plain, path: /}
- {name: beta, path: /, when: {header.X-Beta: ["1", "=*"]}}
- {name: both, path: /, when: {header.X-Beta: "1", query.v: ~^2}}
- {name: either, path: /e, when: [{cookie.a: "*"}, {query.a b: "x y"}]}
- {name: guest, path: /g, unless: {cookie.session: "*"}}
- {name: empty, path: /n, when: {query.q: ""}}
- {name: method, path: /m, when: {request.method: post}}
- {name: inside, path: /ip, when: {client.ip: 10.0.0.0/8}, unless: {client.ip: 10.1.2.4}}
- {name: origin, path: /t, when: {"{request.scheme}://{request.host}": "http://a.test"}}
- {name: script, path: '~^/s/(?<name>.+)\.php$', unless: {path.name: [index, cron]}}
- {name: read, path: /r, methods: GET}
- {name: write, path: /r, methods: PUT, when: {header.X-Beta: "*"}}`).want(t, map[string]string{
		"GET / | x-beta: 1": "beta", "GET / | X-Beta: *": "beta", "GET / | X-Beta: 2": "plain", "GET /?v=2.1 | X-Beta: 1": "both",
		"GET /?%76=%32 | X-Beta: 1": "both", "GET / | X-Beta: 2 | X-Beta: 1": "plain",
		"GET /e | Cookie: b=1; a=": "either", "GET /e?a+b=x%20y": "either", "GET /e | Cookie: ab=1": "plain",
		"GET /g": "guest", "GET /g | Cookie: session=1": "plain", "GET /n": "empty", "GET /n?q": "empty", "GET /n?q=1": "plain",
		"POST /m": "method", "GET /m": "plain", "GET /ip": "inside", "GET A.test.:80/t": "origin", "GET b.test/t": "plain",
		"GET /s/a.php": "script", "GET /s/%69ndex.php": "plain",
		"PUT /r": "405 GET, HEAD", "PUT /r | X-Beta: 1": "write", "POST /r | X-Beta: 1": "405 GET, HEAD, PUT",
	})
}

func TestInternalRoutesTakeOnlyInternalLookups(t *testing.T) {
	r := newRig(t, "\n- {name: root, path: /}\n- {name: inner, path: /inner/, internal: true}\n- {path: /pub/, strip_prefix: true}")
	r.want(t, map[string]string{"GET /inner/a": "404", "GET /%69nner/a": "404", "GET //inner/a": "400", "GET /INNER/a": "400", "GET /pub/inner/a": "400", "GET /a": "root"})
	request := parseRequest("GET /inner/a")
	if request.Internal = true; r.Lookup(request).Route != 1 {
		t.Errorf("got %+v", r.Lookup(request))
	}
}

func TestCapturesAreAsSent(t *testing.T) {
	r := newRig(t, `
- path: ['/t/{tenant}/{rest...}', '~^/u/(?<id>[^/]+)(/x)?/(é.*)$']`)
	for path, want := range map[string]string{
		"/t/a%20b/c/d":             "tenant=a%20b 1=a%20b rest=c/d 2=c/d",
		"/t/a":                     "tenant=a 1=a rest= 2=",
		"/%75/a%2Fb%41/%C3%A9%20z": "id=a%2Fb%41 1=a%2Fb%41 3=%C3%A9%20z",
	} {
		var got []string
		for _, c := range r.AppendCaptures(nil, r.match("GET "+path), []byte(path)) {
			got = append(got, c.Name+"="+string(c.Value))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", path, got, want)
		}
	}
}

func TestPreflightsFindTheRouteOfTheRequestToCome(t *testing.T) {
	r := newRig(t, `
- {name: plain, path: /a, cors: "*"}
- {name: beta, path: /a, cors: "*", when: {header.X-Beta: "1"}}
- {name: member, path: /b, cors: "*", when: {cookie.session: "*"}}
- {name: own, path: /c}`)
	for request, want := range map[string]string{
		"PUT /a": "plain", "PUT /a | Access-Control-Request-Headers: content-type, x-beta": "beta", "PUT /b": "member", "PUT /c": "",
	} {
		if m, ok := r.LookupPreflight(parseRequest(request)); ok != (want != "") || ok && r.routes[m.Route].Name != want {
			t.Errorf("%s: got %+v, want %q", request, m, want)
		}
	}
}

func tenantRoutes(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "\n- {name: t%d, path: /, when: {request.method: GET, header.X-Tenant: t%[1]d}, order: %d}", i, i+1)
	}
	return text.String()
}

func TestManyConditionsOnOnePath(t *testing.T) {
	newRig(t, tenantRoutes(100)+`
- {name: first, path: /, when: {query.v: ~^2}}
- {name: staff, path: /, when: {header.X-Tenant: staff}, deny: 10.0.0.1}
- {name: last, path: /, order: 999}`).want(t, map[string]string{
		"GET / | X-Tenant: t77": "t77", "GET /?v=2 | X-Tenant: t77": "first", "PUT / | X-Tenant: t77": "last", "GET / | X-Tenant: T77": "last",
		"GET / | X-Tenant: t1 | X-Tenant: STAFF": "400",
	})
}

func TestSearchAgreesWithANaiveMatcher(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	// From the most specific. The regular expressions, which rank alike, are second.
	ranks := [][]string{{"/a", "/a/b", "/ab"}, {"~b$", "~^/a/.", "~a"}, {"/a/b/"}, {"/a/{id}"}, {"/a/*"}, {"/a/"}, {"/ab*"}, {"/a*"}, {"/{id}/b"}, {"/"}}
	asRegex := strings.NewReplacer("{id}", "[^/]+", "*", ".*")
	type naive struct {
		host, path, when, unless string
		rank, order              int
		expr                     *regexp.Regexp
	}
	count := func(n naive) int { return len(n.when) + len(n.unless) }
	for range 150 {
		var all []naive
		var text strings.Builder
		for i := range 1 + random.IntN(60) {
			n := naive{host: pick("", "", "h"), when: pick("", "1", "2"), unless: pick("", "", "1"), rank: random.IntN(len(ranks)), order: 1 + random.IntN(2)}
			if i%2 == 0 && i > 20 {
				n.rank, n.host = len(ranks)-1, "" // so that one path has enough for an index
			}
			n.path = pick(ranks[n.rank]...)
			source := "^" + asRegex.Replace(regexp.MustCompile("/$").ReplaceAllString(n.path, "(/*)?")) + "$"
			if n.path[0] == '~' {
				source = n.path[1:]
			}
			n.expr = regexp.MustCompile(source)
			fmt.Fprintf(&text, "\n- {name: r%d, path: '%s', host: '%s', order: %d", i, n.path, cmp.Or(n.host, "*"), n.order)
			if n.when != "" {
				fmt.Fprintf(&text, ", when: {header.X: %s}", n.when)
			}
			if n.unless != "" {
				fmt.Fprintf(&text, ", unless: {query.q: %s}", n.unless)
			}
			text.WriteString("}")
			all = append(all, n)
		}
		// A route stands where the first one stands that it beats by having more conditions.
		position := func(i int) int {
			for j, n := range all[:i] {
				if n.host == all[i].host && n.path == all[i].path && n.order == all[i].order && count(n) < count(all[i]) {
					return j
				}
			}
			return i
		}
		r := newRig(t, text.String())
		for range 40 {
			host, path, x, q := pick("h", "other"), pick("/", "/a", "/a/", "/ab", "/abc/b", "/a/b", "/a/c", "/a/b/c", "/c/b", "/c"), pick("1", "2", "3"), pick("1", "2")
			want := -1
			for i, n := range all {
				if n.host != "" && n.host != host || !n.expr.MatchString(path) || n.when != "" && n.when != x || n.unless == q {
					continue
				}
				if best := all[max(want, 0)]; want < 0 ||
					cmp.Or(len(best.host)-len(n.host), n.order-best.order, n.rank-best.rank, position(i)-position(want), count(best)-count(n)) < 0 {
					want = i
				}
			}
			request := fmt.Sprintf("GET %s%s?q=%s | X: %s", host, path, q, x)
			if got := r.match(request).Route; got != want {
				t.Fatalf("%s: got r%d, want r%d, of%s", request, got, want, text.String())
			}
		}
	}
}

// An unrelated regular expression must not change what becomes of a request, unless to refuse more.
func TestSearchRefusesWhatASimpleTableDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	path := func(inner []string, last ...string) (text string) {
		for range random.IntN(3) {
			text += "/" + pick(inner...)
		}
		return text + "/" + pick(last...)
	}
	refused, more := 0, 0
	for range 300 {
		routes := []*config.Route{{Path: "/"}}
		for range random.IntN(6) {
			r := &config.Route{Path: path([]string{"a", "B", "{id}"}, "", "a", "b", "{id}", "{$}"), Methods: strings.Fields(pick("", "", "", "POST"))}
			if random.IntN(2) == 0 {
				r.Deny = config.Ranges{netip.MustParsePrefix("10.0.0.0/8")}
			}
			routes = append(routes, r)
		}
		simple, searched := route.NewTable(routes, ""), route.NewTable(append(routes, &config.Route{Path: "~^/zzz"}), "")
		for range 60 {
			sent := []byte(path([]string{"a", "b", "A", "B", "c", "..", "", "a;x"}, "", "a", "b", "B", "%61", "a%2Fb"))
			got, want := searched.Match([]byte("GET"), nil, sent), simple.Match([]byte("GET"), nil, sent)
			switch {
			case want.Outcome == route.Ambiguous && got == want:
				refused++
			case got.Outcome == route.Ambiguous:
				more++
			case got != want:
				for _, r := range routes {
					t.Log(r.Path, r.Methods, r.Deny)
				}
				t.Fatalf("%s: got %+v, want %+v", sent, got, want)
			}
		}
	}
	if refused < 500 || more > refused/20 {
		t.Errorf("both refused %d, and the search %d more", refused, more)
	}
}

func regexRoutes(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "\n- {path: '~^/api/v[12]/kind%d/(?<id>\\d+)(/.*)?$'}", i)
	}
	return text.String()
}

func TestSearchingDoesNotAllocate(t *testing.T) {
	r := newRig(t, regexRoutes(20)+tenantRoutes(20)+`
- {path: '~^/Admin', deny: 10.0.0.1}
- {path: /*, order: 99}
- {path: /p*, host: '~^h', when: [{query.a: ~b}, {cookie.c: d}], deny: 10.0.0.1}`)
	for _, text := range []string{"GET /api/v2/kind19/7/A%20b", "GET /x | X-Tenant: t7", "GET h/p?a=%61;c | Cookie: c=%65"} {
		request, fewest := parseRequest(text), 1.0
		captures := make([]attr.Capture, 0, 8)
		for range 50 { // under the race detector, a pool drops a quarter of what it is given
			fewest = min(fewest, testing.AllocsPerRun(1, func() { r.AppendCaptures(captures, r.Lookup(request), request.Target) }))
		}
		if fewest > 0 {
			t.Errorf("%s allocates", text)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	for name, c := range map[string]struct{ routes, request string }{
		"regexes":           {regexRoutes(20), "GET /api/v2/kind19/12345/details"},
		"regexes-protected": {regexRoutes(20) + "\n- {path: '~^/admin', deny: 10.0.0.1}", "GET /api/v2/kind19/12345/details"},
		"tenants":           {tenantRoutes(5000), "GET /orders | X-Tenant: t4999"},
	} {
		r, request := newRig(b, c.routes), parseRequest(c.request)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if r.Lookup(request).Outcome != route.Found {
					b.Fatal("no route")
				}
			}
		})
	}
}
