package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/certstest"
)

// Each of these makes a whole config from one part.
func withTop(text string) string { return preamble + "routes: {path: /, upstream: app}\n" + text }
func withRoute(keys string) string {
	return preamble + "routes: [{" + keys + "}]"
}
func withForwarding(keys string) string { return withRoute("path: /, upstream: app, " + keys) }
func withPath(path string) string       { return withRoute(fmt.Sprintf("path: %q, upstream: app", path)) }
func withListeners(text string) string {
	return "routes: {path: /, respond: {}}\nlisteners: " + text
}
func withUpstream(text string) string { return withListeners("':80'\nupstreams: {app: " + text + "}") }

func aliasBomb() string {
	text := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return text
}

var mistakes = []struct{ text, want string }{
	{"# nothing\n", "1:1: the file is empty"},
	{"hello", `1:1: the config is a single value; write it as "key: value" pairs`},
	{"a:\n\tb: 1", "indent with spaces, not tabs"},
	{"a: 1\nb: x\x01", "2:5: invalid YAML"},
	{"a: [1,\nb: 2\n", "from line 1 on"},
	{"host: *.example.com", "put a value that starts with * in quotes"},
	{"a: {path: /a/{id}}", "put a value that has braces in quotes"},
	{"a: [${X}]", "put a value that has braces in quotes"},
	{"```yaml\na: 1\n```", "remove the ``` lines"},
	{"a:\n  b:\u00a01\n  c: 2", "line 2 has a no-break space"},
	{"a: *b", "define an anchor"},
	{strings.Repeat("[", 100_000), "invalid YAML"},
	{aliasBomb(), "aliases make this larger than 128 MiB"},
	{"a: &a {<<: *a}", "1:12: aliases make this larger than 128 MiB, or make it contain itself"},
	{withTop("---\na: 1"), "5:1: a second YAML document"},
	{withTop("routes: []"), `4:1: key "routes" is already set on line 3`},
	{withTop("<<: 1"), "only a mapping can be merged"},
	{withTop("version: 2"), `version "2" is not known; use 1`},
	{withTop("Admin: ':1'"), `4:1: unknown key "Admin"; did you mean "admin"?`},
	{withTop("dns: {ttl: 1}"), `unknown key "ttl"; use servers`},
	{withTop("dns: {servers: dns.example.com}"), "is not an IP address"},
	{withTop("dns: {servers: 'fe80::1%eth0:5353'}"), "is not an IP address"},
	{withTop("admin: localhost:8080"), "is taken by the listener on line 1"},
	{withTop("admin:"), "admin has no address"},
	{withTop("limits: {a: {rate: 1/s, by: 'header:X-Forwarded-For'}}"), "use by: ip"},
	{withTop("max_connections: 0"), "use a whole number from 1 to"},
	{withTop("self_protection: {max_connections_per_client: 0}"), "use a whole number from 1 to"},
	{withTop("self_protection: {max_requests_per_client: 10/s}"), "use a whole number from 1 to"},
	{withTop("self_protection: {max_request_per_client: 10}"), `"max_requests_per_client"`},
	{withTop("drain_timeout: -1s"), "is out of range"},
	{withTop("drain_timeout: [1s]"), "drain_timeout is a list"},
	{withTop("request_id: my id"), "is not a header name"},
	{withTop("access_log: ${LOG"), "starts no valid reference"},
	{withTop("access_log: ${A:-${B}}"), "starts no valid reference"},
	{withTop("access_log: !env LOG"), `has the YAML tag "!env"`},
	{withTop("defaults: {path: /}"), `unknown key "path"`},
	{preamble, "the config has no routes"},
	{preamble + "routes: []", "routes is an empty list"},
	{preamble + "defaults: {upstream: apq}\nroutes: [{path: /a}, {path: /b}]", `did you mean "app"?`},
	{preamble + "routes: [{path: /a, name: x, upstream: app}, {path: /b, name: x, upstream: app}]", `route name "x" is already used`},
	{preamble + "routes: [{path: '/{a}', host: [a, b], upstream: app}, {path: '/{b}', host: B., upstream: app}]", `"b/{b}" is already taken`},

	{withListeners("8080"), `is not an address; write it like ":8080"`},
	{withListeners("':99999'"), "has a bad port"},
	{withListeners("10.0.0.256:80"), "has a bad host"},
	{withListeners("http://localhost:80"), "is a URL"},
	{withListeners("unix:/" + strings.Repeat("s", 200)), "a socket's path can have 103"},
	{withListeners("['unix:a', 'unix:./a']"), "is taken"},
	{withListeners("['[::]:80', '0.0.0.0:80']"), "is taken"},
	{withListeners("[{name: a, address: ':1'}, {name: a, address: ':2'}]"), `listener name "a" is already used`},
	{withListeners("{address: ':1', proxy_protocol: true}"), "or write trusted_proxies: all"},
	{withListeners("{address: ':1', proxy_protocol: true, trusted_proxy: all}"), `did you mean "trusted_proxies"?`},
	{withListeners("{address: ':1', trusted_proxies: []}"), "is an empty list"},
	{withListeners("{address: ':1', trusted_headers: Forwarded}"), "believed only from trusted_proxies"},
	{withListeners("{address: ':1', trusted_proxies: all, trusted_headers: 'X-Forwarded-*'}"), "name each header"},
	{withListeners("{name: a}"), "listener has no address"},
	{withListeners("{address: ':1', http2: maybe}"), "use true or false"},
	{withListeners("{address: ':1', max_head_size: 64}"), "use 1KB to 1MiB"},
	{withListeners("{address: ':1', timeouts: {head: none}}"), "cannot be turned off"},
	{withListeners("{address: ':1', tls: {}}"), "tls has no cert"},
	{withListeners("{address: ':1', tls: {cert: [a, b], key: a}}"), "cert names 2 files and key 1"},
	{withListeners("{address: ':1', tls: {cert: missing.pem}}"), "missing.pem: "},
	{withListeners("[" + strings.Repeat("':0',", 1001) + "]"), "there are 1001 listeners; the limit is 1000"},

	{withUpstream("{}"), `upstream "app" has no servers`},
	{withUpstream("'http://a/base'"), "has a path"},
	{withUpstream("'http://a:0'"), "has a bad port"},
	{withUpstream("'http://a:'"), "has a bad port"},
	{withUpstream("'http://'"), "has a bad host"},
	{withUpstream("'http://::1'"), "in brackets"},
	{withUpstream("'http://bücher.test'"), "xn--"},
	{withUpstream("'http://user:secret@a'"), `url "http://...@a" has a user name`},
	{withUpstream("['http://a', 'http://A:80/']"), `server "a:80" is already listed`},
	{withUpstream("[{url: 'http://a', weight: 0}]"), "from 1 to 10000"},
	{withUpstream("{servers: 'https://a', tls: {key: k}}"), "tls has no cert"},

	{withForwarding("auth: users, limits: a") + anAuth + "\nlimits: {a: {rate: 1/s, by: 'header:X-User'}}", `use by: "claim:NAME"`},
	{withRoute("upstream: app"), "route has no path"},
	{withRoute("path: /"), "route does nothing"},
	{withRoute("path: /, upstream: 'http://a'"), "define it under upstreams"},
	{withRoute("path: /, redirect: /x, strip_prefix: true"), "strip_prefix has no effect with redirect"},
	{withRoute("path: /, redirect: //elsewhere"), "is neither a path nor a URL"},
	{withRoute(`path: /, redirect: /\elsewhere`), "a character that a URL cannot hold"},
	{withRoute("path: /, redirect: 'https://{host}.x/'"), "has a bad host"},
	{withRoute("path: '/{id}', redirect: '/x/{id}'"), "nothing is filled in"},
	{withRoute("path: /, redirect: {to: /x, status: 200}"), "use 301, 302, 303, 307 or 308"},
	{withRoute("path: /, respond: {status: 204, body: x}"), "has no body"},
	{withRoute("path: /, respond: {close: true, body: x}"), "close sends no response"},
	{"listeners: {address: ':80', client_ip_header: X-Real-IP}\nroutes: {path: /, respond: {}}", "believed only from trusted_proxies"},
	{withRoute("path: /, respond: {body: {ok: true}}"), "in quotes if it has braces"},
	{withPath("GET /a"), "does not start with /"},
	{withPath("/a?b"), "has a query"},
	{withPath("/a/:id"), "like /users/{id}"},
	{withPath("/a/{id}.json"), "has a bad wildcard"},
	{withPath("/{rest...}/a"), "can only end a path"},
	{withPath("/a//b"), "empty or dot segment"},
	{withPath("/a/%2e%2e/"), "empty or dot segment"},
	{withPath("/100%"), "has a bad escape"},
	{withPath("/a\u200b"), "invisible character"},
	{withPath("/" + strings.Repeat("a", 256)), "the limit is 255 bytes"},
	{withForwarding("respond: {}"), "has both upstream and respond"},
	{withForwarding("listeners: public"), `listener "public" is not defined; use :8080`},
	{withForwarding("host: 'a:80'"), "has a port"},
	{withForwarding("host: 'a.*.com'"), "misplaced *"},
	{withForwarding("methods: 'GET, POST'"), "write several as a list"},
	{withForwarding("name: \"a\\nb\""), `name "a\nb" is not a usable name`},
	{withForwarding("auth: users"), `auth "users" is not defined; define it under auth`},
	{withForwarding("allow: []"), "allow is an empty list"},
	{withForwarding("allow: "), "allow has no value"},
	{withForwarding("allow: 10.0.0.0/33"), "is not an IP address or range"},
	{withForwarding("deny: 'fe80::%eth0/64'"), "is not an IP address or range"},
	{withForwarding("deny: all"), "would refuse everyone"},
	{withForwarding("max_body: 0.1"), "is not a size"},
	{withForwarding("max_body: -1"), "is not a size"},
	{withForwarding("strip_prefix: /api"), "use true or false"},
	{withForwarding("strip_prefix: true, replace_prefix: /a"), "keep one"},
	{withForwarding("replace_prefix: '/a b'"), "a character that a URL cannot hold"},
	{withForwarding("upstream_host: 'a/b'"), "is not a host"},
	{withForwarding("request_headers: {set: {Host: a}}"), "use upstream_host"},
	{withForwarding("request_headers: {remove: content-length}"), "frames the message"},
	{withForwarding("response_headers: {set: {Connection: close}}"), "belongs to one connection"},
	{withForwarding(`response_headers: {set: {A: "x\r\nB: y"}}`), "the value of A has a line break"},
	{withForwarding("response_headers: {set: {A: x, a: y}}"), `header "a" is edited twice`},
}

func TestOneMistakeGivesOneMessage(t *testing.T) {
	for _, c := range mistakes {
		_, err := config.Parse("plateau.yaml", []byte(c.text))
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "\n") {
			t.Errorf("%.300s\n got: %s\nwant: %s", c.text, got, c.want)
		}
	}
}

func TestMessagesDoNotShowTheEnvironment(t *testing.T) {
	t.Setenv("SECRET", "hunter2\x01")
	_, err := config.Parse("plateau.yaml", []byte(withForwarding(`max_body: "${SECRET}", request_headers: {set: {A: "${SECRET}"}}`)))
	if got := fmt.Sprint(err); strings.Contains(got, "hunter2") || strings.Count(got, "\n") != 1 {
		t.Error(got)
	}
}

func TestAFloodOfMistakesIsCutShort(t *testing.T) {
	_, err := config.Parse("plateau.yaml", []byte(strings.ReplaceAll(manyRoutes(300), "upstream: app", "upstream: gone")))
	lines := strings.Split(fmt.Sprint(err), "\n")
	wantEqual(t, lines[200:], []string{"plateau.yaml: there are more than these 200; fix them and check again"})
}

func TestOverlapsThatHaveAWinnerAreNoMistake(t *testing.T) {
	c := mustParse(t, preamble+`
defaults: {upstream: app}
routes: [{path: /a}, {path: /a/}, {path: "/a/{$}"}, {path: /a, methods: GET}, {path: /a, host: h}, {path: /a, listeners: ":8080"}]`)
	wantEqual(t, len(c.Routes), 6)
}

func TestLimitsAreNamed(t *testing.T) {
	numbered := func(format string, n int) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ", ")
	}
	for want, text := range map[string]string{
		"more than 1000000 combinations":      withForwarding("host: [" + numbered("h%d", 1001) + "], methods: [" + numbered("M%d", 1000) + "]"),
		"edits 257 headers; the limit is 256": withForwarding("request_headers: {remove: [" + numbered("H%d", 257) + "]}"),
		"the limit is 16 KiB":                 withForwarding("request_headers: {set: {A: " + strings.Repeat("a", 16<<10+1) + "}}"),
		"body is larger than 1 MiB":           withRoute("path: /, respond: {body: " + strings.Repeat("a", 1<<20+1) + "}"),
		"there are 10001 servers":             withUpstream("[" + numbered("'http://s%d'", 10_001) + "]"),
	} {
		if _, err := config.Parse("plateau.yaml", []byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
}

func TestTLSSettingsDoNotPassForEncryption(t *testing.T) {
	for _, text := range []string{
		withUpstream("{servers: 'http://a', tls: {server_name: a}}"), withTop("tracing: {endpoint: 'http://a', tls: {server_name: a}}"),
	} {
		if _, err := config.Parse("plateau.yaml", []byte(text)); !strings.Contains(fmt.Sprint(err), "with https://, or remove tls") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	wantEqual(t, mustParse(t, withUpstream("{servers: 'https://a', tls: {insecure: true}}")).Warnings, []string{
		"plateau.yaml:3:57: warning: servers are not verified, so anyone on the way can pose as one; name their authority with ca instead",
	})
}

func TestAnExpiredCertificateFailsOnlyAStrictLoad(t *testing.T) {
	leaf := certstest.NewCA(t).Issue(certstest.Spec{NotAfter: time.Now().Add(-time.Minute)})
	file := filepath.Join(filepath.Dir(leaf.CertFile), "plateau.yaml")
	text := withListeners("{address: ':443', tls: {cert: cert.pem, key: '" + leaf.KeyFile + "'}}")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if c, err := config.Load(file); err != nil || len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "expired on") {
		t.Errorf("Load: %+v, %v", c, err)
	}
	if _, err := config.LoadStrict(file); !strings.Contains(fmt.Sprint(err), "expired on") {
		t.Errorf("LoadStrict: %v", err)
	}
}

// A reload parses whatever is in the file, so a panic here would end the gateway.
func FuzzParse(f *testing.F) {
	for _, c := range mistakes {
		if len(c.text) < 500 {
			f.Add(c.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "/dev") || strings.Contains(text, "/proc") {
			t.Skip("a device named as a certificate may never end")
		}
		c, err := config.Parse("plateau.yaml", []byte(text))
		if err != nil {
			return
		}
		for _, r := range c.Routes {
			if _, err := config.ParsePattern(r.Path); err != nil || r.Name == "" || r.Upstream == nil && r.Redirect == nil && r.Respond == nil {
				t.Errorf("incomplete route %+v: %v", r, err)
			}
		}
	})
}
