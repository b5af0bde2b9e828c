package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
)

const threeAuths = "\nauth: {a: {forward: 'http://a'}, b: {forward: 'http://b'}, c: {forward: {url: 'http://c', copy_headers: X-User}}}"

func TestMistakesInOtherKindsOfAuth(t *testing.T) {
	name := filepath.Join(exampleFolder(t), "plateau.yaml")
	forward := func(keys string) string { return withAuth("forward: {url: 'http://sso/check', " + keys + "}") }
	for text, want := range map[string]string{
		withAuth("forwardd: 'http://sso'"):                                                       `did you mean "forward"?`,
		withAuth("forward: {cache: 1s}"):                                                         "has no url",
		withAuth("forward: /check"):                                                              "or add upstream",
		withAuth("forward: 'sso:4180/?hunter2'"):                                                 "is not like http://sso:4180/check",
		withAuth("forward: 'http://a:hunter2@sso'"):                                              "has a user name",
		withAuth("forward: 'https://{request.host}/check'"):                                      "a client could choose who is asked",
		withAuth("forward: 'http://sso/?u=$request_uri'"):                                        "{request.",
		withAuth("forward: 'fastcgi://sso/check.php'"):                                           "must speak HTTP",
		withAuth("forward: {upstream: nowhere}"):                                                 "is not defined",
		withAuth("forward: 'http://sso', basic: staff.htpasswd"):                                 "basic cannot stand beside forward",
		withAuth("basic: staff.htpasswd, audience: api"):                                         "audience cannot stand beside basic",
		withAuth("forward: 'http://sso', claim_headers: {A: sub}"):                               "add subject",
		withAuth("basic: staff.htpasswd, claim_headers: {A: b}"):                                 "no claim but sub",
		withAuth("basic: {realm: a}"):                                                            "has no file",
		withAuth("basic: secret.txt"):                                                            "secret.txt:1: is not user:hash",
		withAuth("keys: hunter2"):                                                                "not its content",
		withAuth("keys: {file: keys.txt, query: 'a=b'}"):                                         "not the name of a query parameter",
		forward("upstream: app"):                                                                 "write only a path",
		forward("tls: {server_name: sso}"):                                                       "would not be encrypted",
		forward("timeout: none"):                                                                 "cannot be turned off",
		forward("cache: {ignore: target}"):                                                       "has no ttl",
		forward("cache: {ttl: 1s, ignore: host}"):                                                "is not known",
		forward("cache: 2d"):                                                                     "24h at most",
		forward("copy_headers: Set-Cookie"):                                                      "reaches the client without it",
		forward("set_headers: {Host: a}"):                                                        "use host",
		forward("sign_in: login"):                                                                "neither a path nor a URL",
		withTop("decision_cache: 1KiB"):                                                          "from 1MiB up",
		withForwarding("skip_auth: 10.0.0.0/8"):                                                  "the route has no auth",
		withForwarding("auth: a, auth_mode: optional, require: {claim: a, any: b}") + threeAuths: "cannot meet",
		withForwarding("auth: c, client_key: 'header:X-User'") + threeAuths:                      "as the client sends it",
		withForwarding("auth: c, when: {header.x_user: root}") + threeAuths:                      "use require",
		withForwarding("auth: c, request_headers: {set: {x-user: a}}") + threeAuths:              "keep one",
	} {
		_, err := config.Parse(name, []byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestTheSubjectIsACopiedHeaderThatNamesAUser(t *testing.T) {
	for headers, want := range map[string]string{
		"[Remote-Groups, Remote-User, Remote-Email]": "Remote-User", "[X-User-Role, X-User-Id]": "X-User-Id",
		"X-Authentik-Username": "X-Authentik-Username", "[Authorization, X-Tenant]": "",
	} {
		if got := mustParse(t, withAuth("forward: {url: 'http://sso', copy_headers: "+headers+"}")).Auths[0].Forward.Subject; got != want {
			t.Errorf("%s: got %q, want %q", headers, got, want)
		}
	}
}

func TestWhichRoutesAdmitNoMoreThanOthers(t *testing.T) {
	// Each admits all that those before it do, and more. The last route inherits its auth.
	ladder := []string{
		"auth: [a, b, c], auth_mode: all", "auth: [a, b], auth_mode: all", "auth: a", "auth: [a, b]",
		"auth: [a, b], skip_auth: 10.1.0.0/16", "auth: [a, b], skip_auth: 10.0.0.0/8", "name: last",
	}
	text := "listeners: ':80'\ndefaults: {auth: a, auth_mode: optional, skip_auth: 192.0.2.1, respond: {}}" + threeAuths + "\nroutes:"
	for i, access := range ladder {
		text += fmt.Sprintf("\n- {path: /%d/, %s}", i, access)
	}
	routes := mustParse(t, text).Routes
	for i, r := range routes {
		for j, other := range routes {
			if got := r.AdmitsOnly(other); got != (i <= j) {
				t.Errorf("{%s} admits only what {%s} does: %v", ladder[i], ladder[j], got)
			}
		}
	}
}

func TestAProgramMayGiveUsersAndKeysWithNoFile(t *testing.T) {
	s := &spec.Spec{Listeners: []spec.Listener{{Address: ":80"}}, Auth: []spec.Auth{
		{Name: "a", Basic: &spec.BasicAuth{Htpasswd: []byte("\uFEFFada:{PLAIN}x\r\n")}},
		{Name: "b", Keys: &spec.APIKeys{List: []spec.APIKey{{Name: "app", Key: goodSecret, Claims: []spec.Pair{{Name: "plan", Value: "gold"}}}}}},
		{Name: "c", Keys: &spec.APIKeys{List: []spec.APIKey{}}},
	}}
	c, err := config.Build(s, config.Options{})
	if err != nil || len(c.Auths[0].Basic.Loaded.Users) != 1 || len(c.Auths[1].Keys.Loaded) != 1 {
		t.Fatal(c, err)
	}
	s.Auth[0].Basic.Htpasswd, s.Auth[1].Keys.List[0].Name = []byte("\nada"), "a\nb"
	_, err = config.Build(s, config.Options{})
	if got := fmt.Sprint(err); !strings.Contains(got, "Auth[0].Basic.Htpasswd: htpasswd:2: ") || !strings.Contains(got, "Auth[1].Keys.List[0]: ") {
		t.Error(got)
	}
}
