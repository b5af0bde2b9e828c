package gateway_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/wait"
)

const (
	// The passwords are "lovelace" and "pä:ss".
	adasEntry = "ada:$2y$04$5FOVV1Pi8aTxeX2LE70pjOj5Ev71BsghxGdU8sXUIeCA.m5NLIZ5u\n"
	bobsEntry = "bob:$apr1$nzRMXLX4$VocuVHO25Cwikino/NoZO0\n"

	billingKey, mobileKey = "billing+key/0123456789", "mobile-key-0123456789"
)

func basicAuth(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func staffAuth(t *testing.T) string {
	return fmt.Sprintf("staff: {basic: %q, claim_headers: {X-User: sub}}", tempFile(t, adasEntry))
}

func keysAuth(t *testing.T, settings ...string) string {
	file := tempFile(t, "billing "+billingKey+" plan=gold scope=read,write\nmobile "+mobileKey+" scope=read\n")
	return "clients: {claim_headers: {X-User: sub, X-Plan: plan}, keys: " + mapping(append(settings, fmt.Sprintf("file: %q", file))...) + "}"
}

func TestBasicAuthAdmitsTheUsersOfAFile(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: "auth: staff", Top: fmt.Sprintf(
			`auth: {staff: {basic: {file: %q, realm: 'The "A" team'}, claim_headers: {X-User: sub}}}`, tempFile(t, adasEntry+bobsEntry))})
		got := gw.Forwarded("GET /", basicAuth("ada", "lovelace"), "X-User: root").Header
		wantField(t, got, "X-User", "ada")
		want(t, "Authorization", "Authorization: "+got.Get("Authorization"), basicAuth("ada", "lovelace"))
		wantField(t, gw.Forwarded("GET /", basicAuth("bob", "pä:ss")).Header, "X-User", "bob")

		// An unknown name is checked against one of these two hashes, and must fail all the same.
		for _, field := range []string{
			"Accept: */*", bearer("a"), "Authorization: Basic", "Authorization: Basic !!", "Authorization: Basic YWRh",
			basicAuth("ada", ""), basicAuth("ada", "pä:ss"), basicAuth("Ada", "lovelace"), basicAuth("ada", strings.Repeat("x", 600)),
			basicAuth("eve", "lovelace"), basicAuth("eve", "pä:ss"),
		} {
			r := gw.Call("GET /", field)
			gw.WantRefusal(r, 401, "unauthenticated")
			wantField(t, r.Header, "WWW-Authenticate", `Basic realm="The \"A\" team"`)
		}
		gw.WantRefusal(gw.Call("GET /", basicAuth("ada", "lovelace"), basicAuth("root", "")), 400, "bad_request")
	})
}

func TestAPasswordIsHashedOnceForEachAddress(t *testing.T) {
	s := setup{Top: "auth: " + mapping(staffAuth(t)), Route: "auth: staff", Listener: "trusted_proxies: 127.0.0.1"}
	gw := plain.start(t, s)
	for range 3 {
		gw.Forwarded("GET /", basicAuth("ada", "lovelace"))
		gw.Forwarded("GET /", basicAuth("ada", "lovelace"), "X-Forwarded-For: 192.0.2.1")
		want(t, "a wrong password", gw.StatusOf("GET /", basicAuth("ada", "lovelac")), 401)
		want(t, "an unknown name", gw.StatusOf("GET /", basicAuth("eve", "lovelace")), 401)
		check(t, gw.Reload(gw.Config(s)))
	}
	gw.WantMetric(2, "plateau_auth_checks_total", `auth="staff"`, `result="allowed"`)
	gw.WantMetric(2, "plateau_auth_checks_total", `auth="staff"`, `result="refused"`)
}

func TestChangesToUsersAndKeysApplyWithoutAReload(t *testing.T) {
	t.Parallel()
	users, keys := tempFile(t, adasEntry), tempFile(t, "billing "+billingKey)
	gw := plain.start(t, setup{Top: fmt.Sprintf("auth: {staff: {basic: %q}, clients: {keys: %q}}", users, keys), Route: "auth: [staff, clients]"})
	until := func(field string, status int) {
		t.Helper()
		wait.Until(t, "a change applies", func() bool { return gw.StatusOf("GET /", field) == status })
	}
	until(basicAuth("ada", "lovelace"), 200)
	until("X-API-Key: "+billingKey, 200)
	writeFile(t, users, strings.Replace(bobsEntry, "bob", "ada", 1))
	writeFile(t, keys, "billing "+mobileKey)
	until(basicAuth("ada", "pä:ss"), 200)
	until("X-API-Key: "+mobileKey, 200)
	want(t, "the old password", gw.StatusOf("GET /", basicAuth("ada", "lovelace")), 401)
	want(t, "the old key", gw.StatusOf("GET /", "X-API-Key: "+billingKey), 401)

	writeFile(t, keys, "\n"+billingKey)
	want(t, "the log shows the key", strings.Contains(gw.WantLog("file:2: is not a name and a key"), billingKey), false)
	gw.WantMetric(1, "plateau_auth_keys_failing", `auth="clients"`)
	writeFile(t, users, "")
	until(basicAuth("ada", "pä:ss"), 401)
}

func TestAnAPIKeyNamesItsHolderAndGoesNoFurther(t *testing.T) {
	gw := plain.start(t, setup{Top: "auth: " + mapping(keysAuth(t, "header: X-Key, query: key")), Routes: []string{
		"{path: /, upstream: origin, auth: clients}",
		"{path: /write/, upstream: origin, auth: clients, require: {claim: scope, all: write}}",
		"{path: /away, redirect: 'https://other.test/', auth: clients}",
		"{path: /closed, upstream: origin, auth: clients, exact: true, allow: 192.0.2.1, error_pages: {403: {redirect: '/why?{request.query}'}}}",
	}})
	got := gw.Forwarded("GET /write/", "X-Key: "+billingKey).Header
	want(t, "identity", got.Get("X-User")+" "+got.Get("X-Plan"), "billing gold")
	wantField(t, got, "X-Key")
	wantField(t, gw.Forwarded("GET /", "X-Key: "+mobileKey, "X-Plan: gold").Header, "X-Plan")
	for sent, forwarded := range map[string]string{
		"/a?key=" + billingKey:                      "/a",
		"/a?x=%41&key=billing%2Bkey%2f0123456789&y": "/a?x=%41&y",
	} {
		want(t, "target", gw.Forwarded("GET "+sent).RequestURI, forwarded)
	}
	gw.WantRefusal(gw.Call("GET /write/", "X-Key: "+mobileKey), 403, "forbidden")
	gw.WantRefusal(gw.Call("GET /?key="+billingKey+"&key="+mobileKey), 400, "bad_request")
	for _, field := range []string{"Accept: */*", "X-Key: billing", "X-Key: " + mobileKey + "0", "X-API-Key: " + mobileKey} {
		gw.WantRefusal(gw.Call("GET /", field), 401, "unauthenticated")
	}
	wantField(t, gw.Call("GET /away?a&key="+mobileKey).Header, "Location", "https://other.test/?a")
	wantField(t, gw.Call("GET /closed?a&key="+mobileKey).Header, "Location", "/why?a")
}

func TestAKeyInTheQueryIsNeverLogged(t *testing.T) {
	gw := plain.start(t, setup{})
	check(t, gw.Reload(parseConfig(t, fmt.Sprintf(`{listeners: {name: main, address: "127.0.0.1:0"}, upstreams: {origin: %q}, auth: %s,
		access_log: {to: stdout, fields: {user: "{claim.sub}", url: "{request.target} {request.original_target}"}},
		routes: {path: /a, upstream: origin, auth: clients}}`, gw.Origin.URL, mapping(keysAuth(t, "query: key, pass: true"))))))
	want(t, "target that is passed on", gw.Forwarded("GET /a?b&key="+mobileKey).RequestURI, "/a?b&key="+mobileKey)
	gw.WantRefusal(gw.Call("GET /typo?key="+mobileKey), 404, "no_route")
	logged := gw.accessLog.String()
	want(t, "logs the key", strings.Contains(logged, mobileKey), false)
	want(t, "logs the rest", strings.Contains(logged, `"user":"mobile","url":"/a?b /a?b"`), true)
}

// allKinds is a setup whose route chooses among auths of the four kinds.
func allKinds(t *testing.T, service *origin, route string, keySettings ...string) setup {
	return setup{Route: route, Listener: "trusted_proxies: 127.0.0.1", Top: "auth: " + mapping(
		forwardAuth(service, `set_headers: {X-Caller: "{claim.sub}"}`), staffAuth(t), keysAuth(t, keySettings...),
		"users: "+authOf("secret: "+signer.Secret, "claim_headers: {X-User: sub}"))}
}

func TestAnyOfARoutesAuthsMayAdmit(t *testing.T) {
	service := startOrigin(t, h1, sessions)
	gw := plain.start(t, allKinds(t, service, "auth: [users, clients, staff, sso]"))
	for field, user := range map[string]string{
		bearer(signer.Token(claims{"sub": "jo"})): "jo", "X-API-Key: " + mobileKey: "mobile", basicAuth("ada", "lovelace"): "ada", asBob: "bob",
	} {
		got := gw.Forwarded("GET /", field, "X-API-Key: "+strings.TrimPrefix(field, "X-API-Key: "), "X-Role: admin").Header
		wantField(t, got, "X-User", user)
		wantField(t, got, "X-Role")
		wantField(t, got, "X-API-Key")
	}
	want(t, "questions", service.Requests.Load(), 1)
	wantField(t, service.Received().Header, "X-API-Key")

	r := gw.Call("GET /")
	want(t, "refusal", r.Text, "sign in\n")
	wantField(t, r.Header, "WWW-Authenticate", `Cookie realm="sso"`, `Bearer realm="plateau"`, `ApiKey realm="plateau"`, `Basic realm="plateau"`)
	want(t, "names the wrong password", strings.Contains(gw.Call("GET /", basicAuth("ada", "x")).Text, "password is wrong"), true)
}

func TestARouteMayNeedAllItsAuths(t *testing.T) {
	service := startOrigin(t, h1, sessions)
	gw := plain.start(t, allKinds(t, service,
		"auth: [clients, sso], auth_mode: all, require: [{claim: plan, any: gold}, {claim: X-Groups, any: staff}]", "header: Authorization"))
	got := gw.Forwarded("GET /", bearer(billingKey), asAda).Header
	wantField(t, got, "X-User", "billing")
	wantField(t, got, "Authorization")
	wantField(t, service.Received().Header, "X-Caller", "billing")
	want(t, "with no session", gw.StatusOf("GET /", bearer(billingKey)), 401)
	want(t, "with no key", gw.StatusOf("GET /", asAda), 401)
	want(t, "with no plan", gw.StatusOf("GET /", bearer(mobileKey), asAda), 403)
}

func TestClientsThatNeedNoCredentialsHaveNoIdentity(t *testing.T) {
	service := startOrigin(t, h1, sessions)
	gw := plain.start(t, allKinds(t, service, "auth: [staff, sso], skip_auth: 10.0.0.0/8, require: {claim: sub, any: ada}"))
	wantField(t, gw.Forwarded("GET /", "X-Forwarded-For: 10.1.2.3", "X-User: root", basicAuth("ada", "x")).Header, "X-User")
	want(t, "questions", service.Requests.Load(), 0)
	want(t, "from elsewhere", gw.StatusOf("GET /", "X-Forwarded-For: 192.0.2.1"), 401)

	check(t, gw.Reload(gw.Config(allKinds(t, service, "auth: [staff, sso], auth_mode: optional"))))
	wantField(t, gw.Forwarded("GET /", "X-User: root").Header, "X-User")
	wantField(t, gw.Forwarded("GET /", asBob).Header, "X-User", "bob")
	want(t, "with a wrong password", gw.StatusOf("GET /", basicAuth("ada", "x")), 401)
}

func TestAuthFollowsARequestToItsNextRoute(t *testing.T) {
	service := startOrigin(t, h1, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Set-Cookie", "session=fresh"); r.Header.Get("Cookie") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s := allKinds(t, service, "", "header: X-Key, query: key")
	s.Routes = []string{
		"{path: /keys, auth: clients, reroute: /open/}", "{path: /twice, auth: clients, reroute: /closed/}",
		"{path: /sso, auth: sso, reroute: /open/, error_pages: {401: {path: /page}}}",
		"{path: /open/, upstream: origin}", "{path: /closed/, upstream: origin, auth: clients}", "{path: /page, respond: {body: sorry}}",
	}
	gw := plain.start(t, s)
	wantField(t, gw.Forwarded("GET /keys", "X-Key: "+mobileKey).Header, "X-Key")
	want(t, "target", gw.Forwarded("GET /twice?a&key="+mobileKey).RequestURI, "/closed/?a")
	wantField(t, gw.Call("GET /sso", asAda).Header, "Set-Cookie", "session=fresh")
	r := gw.Call("GET /sso")
	want(t, "error page", fmt.Sprint(r.StatusCode, " ", r.Text), "401 sorry")
	wantField(t, r.Header, "Set-Cookie", "session=fresh")
}

func TestAForgedClaimFollowsARequestToNoOtherServer(t *testing.T) {
	for name, route := range map[string]string{
		"index":          `files: {root: "DIR", index: index.php, reroute_index: true}`,
		"accel redirect": `upstream: origin, accel_redirect: true, rewrite: "/?X-Accel-Redirect=/index.php"`,
		"error page":     `respond: {status: 404}, error_pages: {404: /index.php}`,
	} {
		t.Run(name, func(t *testing.T) {
			other := startOrigin(t, h1, says("other"))
			s := newFolder(t, "index.php").Routes("path: /, auth: sso, "+route, "path: /index.php, internal: true, upstream: other")
			s.Origin, s.Upstreams, s.Top = byQuery, fmt.Sprintf("other: %q", other.URL), withService(startOrigin(t, h1, sessions)).Top
			want(t, "body", plain.start(t, s).Call("GET /", asAda, "X-Role: admin", "X_User: root").Text, "other")
			got := other.Received().Header
			wantField(t, got, "X-Role")
			wantField(t, got, "X_User")
		})
	}
}

func TestFilesOfPasswordsAndKeysAreNotServed(t *testing.T) {
	dir := newFolder(t, "notes.txt", "docs/users")
	dir.Write("users", adasEntry)
	dir.Write("etc/keys[1].txt", "billing "+billingKey)
	s := dir.Routes(`path: /, files: "DIR"`)
	s.Top = fmt.Sprintf("auth: {staff: {basic: %q}, clients: {keys: %q}}", dir.At("users"), dir.At("etc/keys[1].txt"))
	plain.start(t, s).WantAnswers(map[string]string{
		"GET /users": "404", "GET /etc/keys%5B1%5D.txt": "404", "GET /notes.txt": "notes.txt", "GET /docs/users": "docs/users",
	})
}
