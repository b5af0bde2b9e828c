package route_test

import (
	"strings"
	"testing"
)

func TestNoReadingGetsPastAProtectedRegex(t *testing.T) {
	for _, protected := range []string{
		`path: '~^/(admin|a/b)(/|$)'`, `path: '~^/(admin|a/b)$'`, `path: [/admin*, /a/b*]`, `path: [/admin/, /a/b/], order: -1`,
		`path: /, when: {request.path: '~^/(admin|a/b)$'}`, `path: '~^/(.+)$', when: {path.1: [admin, a/b]}`,
	} {
		t.Run(protected, func(t *testing.T) {
			newRig(t, "\n- {name: open, path: /}\n- {name: admin, deny: 10.0.0.1, "+protected+"}").want(t, map[string]string{
				"GET /admin": "admin", "GET /%61dmin": "admin", "GET /x/../admin": "400", "GET /ADMIN": "400", "GET //admin": "400",
				"GET /a%2Fb": "400", `GET /a\b`: "400", "GET /%2561dmin": "400", "GET /;x/admin": "400", "GET /Admin;x": "400",
				"GET /About/": "open", "GET /q/%2F/x": "open", "GET /x;admin": "open",
			})
		})
	}
	newRig(t, `
- {name: capital, path: '~^/[A-Z]+x$'}
- {name: slash, path: '~^/[^/]+/$'}
- {name: admin, path: '~^/(admin|box)$', deny: 10.0.0.1}
- {name: public, path: /, unless: {request.path: ~^/staff}}
- {name: staff, path: /, deny: 10.0.0.1}`).want(t, map[string]string{
		"GET /BOx": "400", "GET /admin/": "400", "GET /admin;x": "400", "GET /STAFF/x": "400", "GET //staff/x": "400",
		"GET /FOx": "capital", "GET /about/": "slash", "GET /About/x": "public", "GET /staff/x": "staff",
	})
}

func TestAVariantIsJudgedByItsOwnConditions(t *testing.T) {
	newRig(t, `
- {name: open, path: /}
- {name: source, path: '~\.js$', unless: {request.path: '~\.min\.js$'}, deny: 10.0.0.1}
- {name: staff, path: '~\.txt$', when: {request.path: ~^/Staff/}, deny: 10.0.0.1}`).want(t, map[string]string{
		"GET /a.js": "source", "GET /A.JS": "400", "GET /a.js/": "400", "GET /a.min.js/../b.JS": "400",
		"GET /a.min.js": "open", "GET /A.MIN.JS": "open", "GET /a.min.js/": "open",
		"GET /Staff/a.TXT": "400", "GET /staff/a.txt/": "400", "GET /other/a.TXT": "open",
	})
}

func TestAFolderIsProtectedWithoutItsSlashToo(t *testing.T) {
	for open, answer := range map[string]string{
		`path: '~^/(\w+)$'`: "400", `path: "/{name}", order: -1`: "400",
		`path: ['~^/admin$', /ada]`: "open", `path: '~^/\w+/?$', order: -1`: "open", `path: [/admin, '~^/\w+$']`: "open",
	} {
		newRig(t, "\n- {name: admin, path: /admin/, deny: 10.0.0.1}\n- {name: open, "+open+"}").want(t, map[string]string{
			"GET /admin": answer, "GET /ada": "open", "GET /admin/users": "admin",
		})
	}
}

func TestNoReadingGetsPastAProtectedCondition(t *testing.T) {
	answers := map[string]string{
		"GET /?action=delete": "guarded", "GET /?%61ction=d%65lete": "guarded", "GET / | X-Role: admin": "guarded",
		"GET /?action=view&action=list": "open", "GET / | X-Role: a, b | X-Role: c": "open", "GET /?actions=delete": "open",
	}
	for _, request := range []string{
		"/?action=view&action=delete", "/?Action=delete", "/?action[]=delete", "/?action%5Bx%5D=delete", "/?+action=delete", "/?x=1;action=delete",
		"/?action=delete;x", "/?action=delete#x", "/?action=DELETE", "/?" + strings.Repeat("action=a&", 300),
		"/ | X-Role: user | X-Role: admin", "/ | X_Role: admin", "/ | X-Role: user, admin",
		"/ | Cookie: mode=a; mode=edit", "/ | Cookie: mode=a | Cookie: mode=edit", "/ | Cookie: %6dode=%65dit",
	} {
		answers["GET "+request] = "400"
	}
	answers["delete /"] = "400"
	const conditions = "[{query.action: delete}, {header.X-Role: admin}, {cookie.mode: edit}, {request.method: DELETE}]"
	newRig(t, "\n- {name: open, path: /}\n- {name: guarded, path: /, deny: 10.0.0.1, when: "+conditions+"}").want(t, answers)
	newRig(t, "\n- {name: guarded, path: /, deny: 10.0.0.1}\n- {name: open, path: /, unless: "+conditions+"}").want(t, answers)

	newRig(t, `
- {name: guarded, path: /, deny: 10.0.0.1}
- {name: open, path: /, when: [{query.view: public}, {header.User-Agent: ~Mobile}]}`).want(t, map[string]string{
		"GET /?view=public&view=public": "open", "GET / | User-Agent: A (B, like C) Mobile": "open", "GET /?view=all&view=public": "guarded",
		"GET /?view=public&view=all": "400", "GET /?a#&view=public": "400", "GET /?" + strings.Repeat("a&", 1000) + "view=public": "400",
	})
}

func TestNoRewriteOrHostLeadsPastARegexOrCondition(t *testing.T) {
	newRig(t, `
- {name: root, path: /}
- {name: admin, path: ~^/admin, deny: 10.0.0.1}
- {name: delete, path: /, when: {query.action: delete}, deny: 10.0.0.1}
- {name: hidden, path: '~/\.git', respond: {status: 404}}
- {name: public, path: /public/, strip_prefix: true}
- {name: help, path: /help/, replace_prefix: /admin/help/}
- {name: shop, host: shop, path: /}
- {name: staff, host: own, path: /staff/, deny: 10.0.0.1}
- {name: styles, host: own, path: '~\.css$', order: -1}`).want(t, map[string]string{
		"GET /public/admin": "400", "GET /public/ADMIN": "400", "GET /public/x?action=delete": "400", "GET shop/admin": "400", "GET shop/.git": "400",
		"GET /public/x": "public", "GET /help/x": "help", "GET shop/x?action=view": "shop", "GET own/staff/a.css": "styles",
	})
}

func TestOrdinaryTrafficPassesRoutesThatOnlySetHeaders(t *testing.T) {
	newRig(t, `
- {name: hidden, path: ['~^/(?:config|data)(?:$|/)', '~^/\.'], respond: {status: 404}}
- {name: shouting, path: '~^/x/[A-Z]', respond: {status: 404}}
- {name: php, path: '~\.php(?:$|/)', upstream: other, request_headers: {set: {X-Front: "1"}}}
- {name: assets, path: '~\.(?:css|png)$', response_headers: {set: {Cache-Control: immutable}}}
- {name: known, path: /.well-known*, order: -1}
- {name: root, path: /}`).want(t, map[string]string{
		"GET /Photos/IMG.PNG": "root", "GET /a.png;v=1": "root", "GET /a.png/": "root", "GET /dav.php/Data/.hidden/a%20b;c%2Fd.PNG": "php",
		"GET /.well-known/webfinger": "known", "GET /x/a": "root", "GET /database/": "root", "GET /data/x": "hidden", "GET //data/x": "400",
	})
}
