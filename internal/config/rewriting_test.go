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
		{forward + `rewrite_location: {from: "~(a)", to: /$1}`, "", "write {match.1}"},
		{`respond: {}`, `variables: {a: {from: "{query.a}", map: {"~(x)": $1}}}`, "write {match.1}"},
		{forward + `request_headers: {set: {A: "{request.uri}"}}`, "", "did you mean {request.target}"},
		{forward + `when: {X-Beta: 1}`, "", "did you mean {header.X-Beta}"},
		{forward + `when: {$arg_v: 1}`, "", "did you mean {query.v}"},
		{forward + `when: {request.host: "*.a.test"}`, "", "no wildcard here"},
		{forward + `error_pages: {404: 404.html}`, "", "write {file: 404.html}"},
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

func TestTextThatLooksLikeAVariableIsReported(t *testing.T) {
	const groups, wildcard = `path: "~^/(?<id>.*)", `, `path: "/{id}", `
	header := func(value string) string { return "upstream: app, request_headers: {set: {A: '" + value + "'}}" }
	for _, c := range []struct{ route, err, warning string }{
		{route: groups + "upstream: app, rewrite: /b/$1", err: "write {path.1}"},
		{route: groups + "reroute: /b/$1", err: "write {path.1}"},
		{route: groups + "redirect: /b/$1", err: "write {path.1}"},
		{route: groups + header("$1"), err: "write {path.1}"},
		{route: groups + "redirect: /b/$id", warning: "write {path.id}"},
		{route: wildcard + header("{id}"), warning: "write {path.id}"},
		{route: wildcard + header("{host}"), warning: "write {request.host}"},
		{route: wildcard + header("{client_ip}"), warning: "write {client.ip}"},
		{route: wildcard + header("{ client.ip }"), warning: "write {client.ip}"},
		{route: wildcard + "respond: {body: you are $remote_addr}", warning: "write {client.ip}"},
		{route: groups + header(`\$1 $2 {other}`)},
		{route: wildcard + header("$1 </users/{id}>")},
		{route: groups + "respond: {body: '$1 <script>$host</script>'}"},
	} {
		cfg, err := config.Parse("plateau.yaml", []byte(withRoute(c.route)))
		if err != nil || c.err != "" {
			if err == nil || c.err == "" || !strings.Contains(err.Error(), c.err) {
				t.Errorf("%s\ngot the error %v, want %q", c.route, err, c.err)
			}
		} else if got := strings.Join(cfg.Warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
			t.Errorf("%s\ngot the warning %q, want %q", c.route, got, c.warning)
		}
	}
}

func TestOtherProxiesBalancingMethodsAreTranslated(t *testing.T) {
	for method, want := range map[string]string{"ip_hash": `{hash: "{client.ip}"}`, "sticky": "{cookie: NAME}"} {
		_, err := config.Parse("plateau.yaml", []byte(withUpstream("{servers: 'http://a', balance: "+method+"}")))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", method, err, want)
		}
	}
}
