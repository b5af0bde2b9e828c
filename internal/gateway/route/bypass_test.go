package route_test

import "testing"

func TestARewriteIsNoWayToAProtectedPath(t *testing.T) {
	newRig(t, `
- {name: public, path: /public/, strip_prefix: true}
- {name: tenant, path: "/t/{id}/", replace_prefix: /v2/}
- {name: office, path: /office/, strip_prefix: true, allow: 10.1.0.0/16}
- {name: probe, path: /probe, replace_prefix: /admin/health}
- {name: admin, path: /admin/, allow: 10.0.0.0/8}
- {name: login, path: /admin/login}
- {name: keys, path: /v2/keys, exact: true, allow: 10.0.0.0/8}
- {name: upload, path: /upload/, max_body: 1k}
- {name: write, path: /notes/, methods: PUT, allow: 10.0.0.0/8}
- {name: read, path: /notes/}
- {name: blocked, path: /.git/, respond: {status: 404}}
- {name: hidden, path: "/t/{id}/debug/", respond: {status: 404}}
- {name: ops, path: /ops/, replace_prefix: /internal/, allow: 10.0.0.0/8}
- {name: open, path: /}`).want(t, map[string]string{
		"GET /public/admin/users": "400", "GET /public/admin": "400", "GET /public/Admin/x": "400",
		"GET /public//admin/": "400", "GET /public/x/../%61dmin/": "400", "GET /public/admin;v/x": "400",
		"GET /t/a/keys": "400", "GET /t/a/Keys/": "400", "GET /public/v2/keys": "400",
		"PUT /public/upload/x": "400", "PUT /public/notes/1": "400", "GET /public/.git/config": "400",
		"GET /internal/x": "400", "GET /v2/debug/x": "400", "GET /public/internal/x": "400",

		"GET /public/": "public", "GET /public": "public", "GET /public/administer": "public",
		"GET /public/admin/login": "public", "GET /public/notes/1": "public", "GET /public/a%2Fb": "public",
		"GET /t/a/admin/": "tenant", "GET /office/admin/x": "office", "GET /probe": "probe",
		"GET /ops/x": "ops", "GET /admin/x": "admin", "GET /index": "open",
	})
}

func TestARewriteMayOpenAPartOfAProtectedServer(t *testing.T) {
	newRig(t, `
- {name: assets, path: /assets/, replace_prefix: /static/}
- {name: rest, path: /, allow: 10.0.0.0/8}`).want(t, map[string]string{"GET /assets/a.css": "assets"})
}

func TestAHostThatTheClientChoosesMayBeTheProtectedSite(t *testing.T) {
	for host, answer := range map[string]string{
		"{request.host}": "400", "{header.X-Site}.internal": "400", "{header.X-Site}.tenants.internal": "public", "www.internal": "public",
	} {
		newRig(t, `
- {name: admin, path: /admin/, allow: 10.0.0.0/8, upstream_host: app.internal}
- {name: public, path: /public/, strip_prefix: true, upstream_host: "`+host+`"}`).want(t, map[string]string{"GET /public/admin/x": answer})
	}
}

func TestAHostIsNoWayToAProtectedPath(t *testing.T) {
	newRig(t, `
- {name: shop, host: shop.test, path: /}
- {name: tenants, host: "*.apps.test", path: /}
- {name: own, host: own.test, path: /admin/}
- {name: office, host: office.test, path: /, allow: 10.1.0.0/16}
- {name: billing, host: "*.test", path: /billing/, allow: 10.0.0.0/8}
- {name: admin, path: /admin/, allow: 10.0.0.0/8}
- {name: upload, path: /upload/, max_body: 1k}
- {name: blocked, path: /debug/, respond: {status: 404}}
- {name: open, path: /}`).want(t, map[string]string{
		"GET shop.test/admin/x": "400", "GET SHOP.test:80/Admin": "400", "GET a.apps.test//admin/": "400",
		"GET shop.test/billing/": "400", "GET shop.test/debug/vars": "400",

		"GET shop.test/about": "shop", "GET shop.test/upload/x": "shop", "GET own.test/admin/x": "own",
		"GET office.test/admin/x": "office", "GET office.test/debug/vars": "office", "GET other.example/billing/": "open",
	})
}
