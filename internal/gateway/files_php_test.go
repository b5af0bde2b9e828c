package gateway_test

import (
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/apptest"
)

func TestFilesBesidePHPNeverShowItsSource(t *testing.T) {
	t.Parallel()
	const script = `<?php /* source */ echo "ran ", $_SERVER["DOCUMENT_URI"];`
	site := map[string]string{"app.css": "app.css", "icon.php.svg": "icon.php.svg", "about.html": "about.html"}
	for name := range strings.FieldsSeq(`index.php index.php.gz index.php.bak index.php~ admin/index.php Upper.PHP uploads/evil.php
		lib/db.inc lib/db.inc.gz feed.html run`) {
		site[name] = script
	}
	php := apptest.PHP(t, apptest.Pool{Files: site, Workers: 1})
	s := phpSetup(php, `scripts: ["/admin/*.php", "/lib/*.inc", /feed.html, /run]`)
	s.Routes = folder{t, php.Dir}.Routes(
		`path: /, files: {root: "DIR", index: [index.php, index.html]}, upstream: origin`,
		`path: /raw/, files: {root: "DIR", index: index.php}, strip_prefix: true`,
	).Routes
	gw := plain.start(t, s)
	gw.WantAnswers(map[string]string{
		"GET /app.css": "app.css", "GET /icon.php.svg": "icon.php.svg", "GET /about.html": "about.html", "GET /raw/app.css": "app.css",
		"GET /": "ran /index.php", "GET /posts/7": "ran /index.php", "POST /app.css": "ran /index.php", "GET /uploads/evil.php": "ran /index.php",
		"GET /index.php/app.css": "ran /index.php/app.css", "GET /admin": "301 /admin/", "GET /admin/": "ran /admin/index.php",
		"GET /lib/db.inc": "ran /lib/db.inc", "GET /feed.html": "ran /feed.html", "GET /run": "ran /run",
	})
	for path := range strings.FieldsSeq(`/ /index.php /index.PHP /index.%70hp /index%2ephp //index.php /./index.php /index.php. /index.php%20
		/index.php/ /index.php/. /index.php%00.css /index.php;.css /index.php?.css /index.php%3f.css /index.php::$DATA /index.php.gz /index.php.bak
		/index.php~ /Upper.PHP /admin/ /uploads/evil.php /lib/db.inc /lib/db.inc.gz /feed.html /run`) {
		for _, prefix := range []string{"", "/raw"} {
			w := gw.Dial()
			w.Send(get(prefix+path, "Accept-Encoding: gzip"))
			if r := w.Reply(); strings.Contains(r.Text, "source") {
				t.Errorf("%s%s shows the source", prefix, path)
			}
		}
	}
}
