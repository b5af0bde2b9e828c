package config_test

import (
	"strings"
	"testing"

	"example.com/plateau/internal/config"
)

func TestMistakesWithVariablesAreNamed(t *testing.T) {
	const forward = "upstream: app, "
	for _, c := range []struct{ route, top, want string }{
		{forward + `request_headers: {set: {A: "x $http_user_agent"}}`, "", "write {header.User-Agent}"},
		{forward + `request_headers: {set: {A: $ssl_cipher}}`, "", "no counterpart"},
		{forward + `request_headers: {set: {A: "{path.id}"}}`, "", "does not capture"},
		{forward + `request_headers: {set: {A: "{claim.sub}"}}`, "", "has no auth"},
		{forward + `request_headers: {set: {A: "{response.status}"}}`, "", "until the request has a response"},
		{forward + `rewrite: "/$uri"`, "", "write {request.path}"},
		{forward + `rewrite: "{request.target}&a=b"`, "", "a query that may be missing"},
		{forward + `rewrite_location: {from: "~(a)", to: "/{match.2}"}`, "", "no such group"},
		{forward + `rewrite_cookies: {flags: {a: [secure, nosecure]}}`, "", "two things of Secure"},
		{forward + `rewrite_cookies: {flags: {a: secur}}`, "", `did you mean "secure"`},
		{`redirect: "https://{query.to}/"`, "", "would let a client choose the host"},
		{`respond: {content_type: application/json, body: '{"a": {query.a}}'}`, "", "outside a JSON string"},
		{`respond: {content_type: text/html, body: '<a href="{query.a}">'}`, "", "at the start of a URL"},
		{`respond: {content_type: text/html, body: '<a onclick="f({query.a})">'}`, "", "could run it"},
		{`respond: {body: "{var.b}"}`, `variables: {a: {from: "{query.a}"}}`, "not defined"},
		{`respond: {}`, `variables: {a: {from: "{var.b}"}, b: {from: "{query.a}", default: "{var.a}"}}`, "depends on itself"},
		{`respond: {}`, `variables: {a: {from: "{client.ip}", map: {10.0.0/8: x}}}`, "not an IP address or range"},
		{`respond: {}`, `variables: {a: {from: "{query.a}", map: {"~(?!x)": x}}}`, "looks ahead"},
		{`respond: {}`, `limits: {a: {rate: 1/s, by: ip, skip_empty: true}}`, "a key that can be empty"},
		{`respond: {}`, `access_log: {to: stdout, fields: {encoding: x}}`, "has a field \"encoding\" already"},
	} {
		text := "listeners: ':80'\nupstreams: {app: 'http://app'}\nroutes: {path: /, " + c.route + "}\n" + c.top
		if _, err := config.Parse("plateau.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot %v, want %q", text, err, c.want)
		}
	}
}
