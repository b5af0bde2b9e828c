package route_test

import (
	"net/url"
	"strings"
	"testing"
	"unicode"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/route"
)

func FuzzMatch(f *testing.F) {
	f.Add("/ /a/ /a/{id} /a/b/{$} GET,/a/b *.test/a/ b.test/{id}/c", "HEAD", "b.test", "/a/b")
	f.Add("POST,/a/{id}/ a.test/ *.a.test/a", "GET", "B.a.test.:80", "/a//c")
	f.Fuzz(func(t *testing.T, written, method, host, path string) {
		// The naive matcher knows no escapes, and no IPv6 hosts.
		if !strings.HasPrefix(path, "/") || strings.Contains(written+path, "%") || strings.Contains(host, "[") ||
			strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) || strings.HasPrefix(host, ".") || len(written)+len(host) > 250 {
			return
		}
		routes := routesOf(written)
		got := route.NewTable(routes, "public").Match([]byte(method), []byte(host), []byte(path))
		got.Allow = ""
		name, _, _ := strings.Cut(strings.ToLower(host), ":")
		want := naiveMatch(routes, method, strings.TrimRight(name, "."), path)
		// Here only methods protect a path against its variants.
		hasVariants := strings.Contains(written, ",")
		if plain := !hasVariants && !strings.ContainsAny(path, `\;#`) && !strings.Contains(path, "//") && !strings.Contains(path, "/."); got != want && (plain || got.Outcome != route.Ambiguous) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

// routesOf reads words like GET,host/path, and drops those that the naive matcher cannot read.
func routesOf(written string) (routes []*config.Route) {
	for word := range strings.FieldsSeq(written) {
		r := new(config.Route)
		if method, rest, found := strings.Cut(word, ","); found && method != "" {
			r.Methods, word = []string{method}, rest
		}
		host, path, _ := strings.Cut(word, "/")
		r.Hosts, r.Path = strings.Fields(host), "/"+path
		_, err := config.ParsePattern(r.Path)
		otherWildcard := strings.Contains(strings.NewReplacer("{id}", "", "{$}", "").Replace(path), "{")
		if err == nil && !otherWildcard && !strings.HasPrefix(strings.Replace(host, "*.", "a", 1), "*") {
			routes = append(routes, r)
		}
	}
	return routes
}

func FuzzReadings(f *testing.F) {
	for _, seed := range []string{"public/a", "public/../private/a", "public/%2e%2E;x/private", `a\..\%70rivate/`, "/private", "a%2F..%2Fprivate"} {
		f.Add(seed)
	}
	f.Add("v1/a/../private/")
	r := newRig(f, guarded+"\n- {name: stripped, path: /v1/, strip_prefix: true}")
	f.Fuzz(func(t *testing.T, rest string) {
		sent := "/" + rest
		if _, err := url.PathUnescape(sent); err != nil {
			return // refused before it is routed
		}
		m := r.match("GET " + sent)
		if m.Outcome != route.Found || r.routes[m.Route].Name == "private" {
			return
		}
		if prefix := r.routes[m.Route].ReplacePrefix; prefix != "" {
			sent = string(route.AppendRewritten(nil, []byte(sent), m.Prefix, &config.Route{ReplacePrefix: prefix}))
		}
		for name, read := range servers {
			if strings.HasPrefix(read(sent)+"/", "/private/") {
				t.Errorf("%q is served openly, but is %q to the server %q", sent, read(sent), name)
			}
		}
	})
}

// No path or query can send a redirect to another host.
func FuzzRedirect(f *testing.F) {
	for _, seed := range []string{"a/b?c=d", "/evil.test", `\evil.test`, "\t/evil.test", "@evil.test#x", "?\r\nSet-Cookie: a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		for to, start := range map[string]string{"/": "/", "/new/": "/new/", "https://{request.host}/": "https://a.test/", "{request.target}": "/", "https://b.test{query.a}/": "https://b.test/", "https://b.test": "https://b.test"} {
			location, ok := route.AppendLocation(nil, &config.Redirect{To: config.MustTemplate(to)}, sent("a.test:80", "/old/"+rest), len("/old"))
			if !ok {
				continue
			}
			got := string(location)
			path, _, _ := strings.Cut(got, "?")
			added, kept := strings.CutPrefix(path, start)
			if !kept || strings.HasPrefix(path, "//") || strings.Contains(path, `\`) || added != "" && !strings.HasSuffix(start, "/") ||
				strings.ContainsFunc(got, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
				t.Errorf("%q, redirected to %s, goes to %q", rest, to, got)
			}
		}
	})
}
