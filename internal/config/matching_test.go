package config_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
)

// said returns the errors or else the warnings that routes get.
func said(routes string) string {
	c, err := config.Parse("test.yaml", []byte(`
listeners: [{name: plain, address: ":80"}, {name: other, address: ":81"}]
upstreams: {app: "http://app"}
defaults: {upstream: app}
routes: [`+routes+"]"))
	if err != nil {
		return err.Error()
	}
	return strings.Join(c.Warnings, "\n")
}

func TestMatchingMistakesSayWhatToWrite(t *testing.T) {
	const toHTTPS = `{path: /, listeners: plain, redirect: "https://{host}/"}, `
	for routes, want := range map[string]string{
		`{path: '~^/(?!api)'}`:                                 "unless",
		`{path: '~* \.png$'}`:                                  "right after the ~",
		`{path: '~ ^/a'}`:                                      "right after the ~",
		`{path: '^/a'}`:                                        "start a regular expression with ~",
		`{path: '~^api'}`:                                      "can match no path",
		`{path: '/a/.*'}`:                                      "as a regular expression would",
		`{path: []}`:                                           "empty list",
		`{path: '~^/a', strip_prefix: true}`:                   "use rewrite",
		`{path: /, host: '*.a.*'}`:                             "misplaced *",
		`{path: /, order: first}`:                              "use a whole number",
		`{path: /, when: {}}`:                                  "has no condition",
		`{path: /, when: {heder.X: a}}`:                        "did you mean {header.X}",
		`{path: /, when: {request.path: /a/*}}`:                "no wildcard here",
		`{path: /, request_headers: {set: {A: "{pth.id}"}}}`:   "did you mean {path.id}",
		`{path: /, request_headers: {set: {A: "{req.host}"}}}`: "unknown variable",
		`{path: /, respond: {content_type: text/html, body: '<a href="javascript:go(/{query.a}/)">'}}`: "could run it",
		`{path: /, when: {claim.role: a}}`:                                            "use require",
		`{path: '/{id}', when: {path.di: a}}`:                                         "does not capture",
		`{path: /, when: {client.ip: nobody}}`:                                        "not an IP address",
		`{path: /, unless: {query.a: '~('}}`:                                          "missing closing )",
		`{path: [/a, /b]}, {path: /b}`:                                                "already taken",
		`{path: [/a/, /b], deny: 10.0.0.1}, {path: /}`:                                `write path: "/b/"`,
		`{path: /b, when: {query.a: b}, deny: 10.0.0.1}, {path: /}`:                   `write path: "/b/"`,
		`{path: /admin/, deny: 10.0.0.1}, {path: '~\.php$'}`:                          "add order: 1",
		toHTTPS + `{path: '~\.php$'}`:                                                 "in clear text",
		toHTTPS + `{path: /a/, when: {query.a: b}}`:                                   "in clear text",
		`{path: /a, order: 1}, {path: /a, order: 1}`:                                  "can never match",
		`{path: /a/}, {path: '~^/a/b', order: 1}`:                                     "can never match",
		`{path: /, when: {query.a: b}}, {path: /, when: {query.a: b}}`:                "can never match",
		`{path: /, when: {query.a: b}, unless: {query.a: b}}`:                         "can never match",
		`{path: /a, when: {query.a: b}}, {path: /a, when: {query.a: c}}`:              "",
		`{path: /a/, methods: GET}, {path: /a/, order: 1}`:                            "",
		`{path: /admin/, deny: 10.0.0.1}, {path: '~\.php$', order: -1}`:               "",
		`{path: /admin/, deny: 10.0.0.1}, {path: ['~^/(x|y)/', '~^/admin/.*\.css$']}`: "",
		`{path: /404.html, internal: true}, {path: /}`:                                "",
	} {
		if got := said(routes); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", routes, got, want)
		}
	}
}

func TestABadRouteKeepsItsConditions(t *testing.T) {
	when := []spec.Conditions{{{Variable: "query.a", Values: []string{"b"}}}}
	s := smallSpec(spec.Route{Path: []string{"/a", "~b"}, When: when, Order: 3, Upstream: "missing"})
	if r := mustBuild(t, s, config.Options{IsolateRoutes: true}).Routes[0]; !r.RefusesAll() || !r.IsConditional() || r.Order != 3 || len(r.Paths()) != 2 {
		t.Errorf("got %+v", r)
	}
	// With no way to tell its requests, a protected route cannot fail alone.
	when[0][0].Values[0], s.Routes[0].Deny = "~(", []string{"10.0.0.1"}
	if _, err := config.Build(s, config.Options{IsolateRoutes: true}); err == nil {
		t.Error("got no error")
	}
}

func TestDerivedNamesDifferAndKeepValuesOut(t *testing.T) {
	c := mustParse(t, withRoute("path: /, upstream: app, when: {header.Key: secret}}, {path: /, upstream: app, when: {header.Key: other}"))
	if got := fmt.Sprintf("%s, %s", c.Routes[0].Name, c.Routes[1].Name); got != "/ when header.Key, / when header.Key (2)" {
		t.Errorf("got %s", got)
	}
}
