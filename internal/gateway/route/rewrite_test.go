package route_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
)

func (r rig) prefixOf(t *testing.T, target string) int {
	t.Helper()
	path, _, _ := strings.Cut(target, "?")
	m := r.match("GET " + path)
	if m.Outcome != route.Found {
		t.Fatalf("%s: %+v", target, m)
	}
	return m.Prefix
}

func TestRewritingKeepsTheRestByteForByte(t *testing.T) {
	for _, c := range []struct{ pattern, replacement, target, want string }{
		{"/api/", "/", "/api/queues/%2F/x?a=b;c&d=%zz", "/queues/%2F/x?a=b;c&d=%zz"},
		{"/api/", "/", "/api", "/"},
		{"/api/", "/", "/api/", "/"},
		{"/api/", "/", "/api?", "/?"},
		{"/api/", "/", "/api?a?", "/?a?"},
		{"/api/", "/", "/%61pi//x", "//x"},
		{"/api/", "/v2", "/api/x", "/v2/x"},
		{"/api/", "/v2", "/api?q", "/v2?q"},
		{"/api/", "/v2/", "/api/x/", "/v2/x/"},
		{"/", "/v2/", "/x", "/v2/x"},
		{"/t/{id}/", "/", "/t/acme/x", "/x"},
		{"/health", "/internal/ready", "/health?v", "/internal/ready?v"},
	} {
		prefix := newRig(t, fmt.Sprintf(" {path: %q}", c.pattern)).prefixOf(t, c.target)
		if got := route.AppendRewritten([]byte("GET "), []byte(c.target), prefix, &config.Route{ReplacePrefix: c.replacement}); string(got) != "GET "+c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAnEmptyQueryIsDroppedOnRequest(t *testing.T) {
	for target, want := range map[string]string{"/api/x?": "/x", "/api/x?a?": "/x?a?"} {
		if got := route.AppendRewritten(nil, []byte(target), len("/api"), &config.Route{ReplacePrefix: "/", DropEmptyQuery: true}); string(got) != want {
			t.Errorf("%s became %s, want %s", target, got, want)
		}
	}
}

func sent(host, target string) *attr.Request {
	return &attr.Request{Request: &httpmsg.Request{Host: []byte(host), Target: []byte(target)}, Scheme: "http"}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct{ template, target, want string }{
		{"/new", "/old?q", "/new?q"},
		{"/new?", "/old?q", "/new"},
		{"/new?a=1&{request.query}", "/old?q=%zz&r;s", "/new?a=1&q=%zz&r;s"},
		{"/new?a=1&{request.query}", "/old", "/new?a=1"},
		{"/v2{request.target}", "//a%2F\\é;b?c?", "/v2//a%2F\\é;b?c?"},
		{"/index.php?q={request.path}", "/a&b=c+%20", "/index.php?q=/a%26b=c%2B%20"},
		{"/u/{query.id}/x?", "/?id=a/b?c%20", "/u/a%2Fb%3Fc%20/x"},
		{"/s?q={request.query}", "/?a&admin=1", "/s?q=a%26admin%3D1"},
		{"/u/{query.id}", "/?id=a..b", "/u/a..b?id=a..b"},
		{"/u/{query.id}", "/?id=%", ""},
		{"/u/{query.id}", "/?id=..", ""},
		{"/u/.{query.id}", "/?id=.", ""},
		{"/u/{query.id}", "/?id=a%2f%252e%252E", ""},
		{"/u/{query.id}", `/?id=..\a`, ""},
		{"/v2{request.path}", "/..;/admin", ""},
	} {
		got, url := route.AppendTarget([]byte("GET "), config.MustTemplate(c.template), sent("h", c.target))
		if url.Refused != (c.want == "") || !url.Refused && string(got) != "GET "+c.want {
			t.Errorf("%+v: got %s, %+v", c, got, url)
		}
	}
}

func TestLocation(t *testing.T) {
	for _, c := range []struct{ pattern, to, host, target, want string }{
		{"/old/", "/new/", "h", "/old/a/%2F?q=%zz", "/new/a/%2F?q=%zz"},
		{"/old/", "/new/", "h", "/old", "/new/"},
		{"/old/", "/new", "h", "/old/a?q", "/new?q"},
		{"/old/", "/new/?own", "h", "/old/a?q", "/new/a?own"},
		{"/old/", "/new#top", "h", "/old/a?q", "/new?q#top"},
		{"/old/{$}", "/new/", "h", "/old/", "/new/"},
		{"/", "https://{host}/", "Example.com:80", "/a?q", "https://Example.com/a?q"},
		{"/old/", "/new/?", "h", "/old/a?q", "/new/a"},
		{"/", "https://{host}:443/", "h", "/a", "https://h/a"},
		{"/", "https://{request.host}{request.target}", "h:80", "/a/../%2F/?q", "https://h/a/../%2F/?q"},
		{"/", "/login?next={request.target}", "h", "/a%20b?c=d&e", "/login?next=/a%2520b%3Fc%3Dd%26e"},
		{"/", "{request.path}/", "h", "/a?q", "/a/?q"},
		{"/", "https://{query.t}.example.com/", "h", "/a?t=acme", "https://acme.example.com/a?t=acme"},
		{"/", "https://{host}:8443/", "[::1]:80", "/a", "https://[::1]:8443/a"},

		// No request chooses where the client ends up.
		{"/old/", "/", "h", "/old///elsewhere.test", "/elsewhere.test"},
		{"/old/", "/", "h", `/old/\elsewhere.test`, "/%5Celsewhere.test"},
		{"/old/", "/", "h", "/old/\t/elsewhere.test?\r\n", "/%09/elsewhere.test?%0D%0A"},
		{"/", "{request.target}", "h", `//\elsewhere.test`, "/%5Celsewhere.test"},
		{"/", "/{query.a}/{query.b}?", "h", "/?b=elsewhere.test", "/elsewhere.test"},
		{"/", "https://example.com{query.a}?", "h", "/?a=.elsewhere.test", "https://example.com/.elsewhere.test"},
		{"/", "https://{query.t}.example.com/", "h", "/?t=elsewhere.test/", ""},
		{"/", "/a/{query.t}/b", "h", "/?t=%2e.", ""},
		{"/", "https://example.com", "h", "/.elsewhere.test", "https://example.com"},
		{"/", "https://{host}/", "", "/elsewhere.test", "https://invalid/elsewhere.test"},
		{"/", "https://{host}/", "a@b", "/", "https://a%40b/"},
	} {
		r := newRig(t, fmt.Sprintf(" {path: %q, redirect: %q}", c.pattern, c.to))
		rest := -1
		if r.routes[0].IsPrefix() {
			rest = r.prefixOf(t, c.target)
		}
		got, _ := route.AppendLocation(nil, r.routes[0].Redirect, sent(c.host, c.target), rest)
		if string(got) != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
