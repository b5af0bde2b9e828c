package nginx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/config/nginx"
	"example.com/plateau/internal/testkit/certstest"
)

func imported(t *testing.T, text string) (*nginx.Result, *config.Config) {
	t.Helper()
	result, err := nginx.Import(filepath.Join(t.TempDir(), "site.conf"), strings.NewReader(text), nginx.Options{})
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	c, err := config.Parse("plateau.yaml", result.YAML)
	if err != nil {
		t.Fatalf("%s\n%v", result.YAML, err)
	}
	return result, c
}

func isClosed(r *config.Route) bool {
	return r.RefusesAll() || len(r.Deny) == 2 && r.Deny[0].Bits() == 0
}

// Each directive stands on line 3, in a location beside an open one.
func TestWhatIsLostIsReported(t *testing.T) {
	for directive, closes := range map[string]bool{
		`ssi on;`:                                  false,
		`frobnicate 3;`:                            false,
		`sub_filter a b;`:                          false,
		`limit_rate 5k;`:                           false,
		`limit_req zone=z burst=5;`:                false,
		`add_header X-T $time_local;`:              false,
		`proxy_method PUT;`:                        false,
		`error_page 497 /plain;`:                   false,
		`lua_ssl_verify_depth 2;`:                  false,
		`log_by_lua_block { }`:                     false,
		`if (-f /absent) {return 503;}`:            false,
		`if ($geoip_city = X) { add_header A b; }`: false,

		`access_by_lua_block { if x then ngx.exit(403) end }`:    true,
		`ipset_blacklist spam;`:                                  true,
		`if ($http_content_length ~ ....) { return 413; }`:       true,
		`signed_urls on;`:                                        true,
		`try_files $uri =404;`:                                   true,
		`auth_ldap "Staff";`:                                     true,
		`if (-f /banned/$remote_addr) { return 403; }`:           true,
		`if (-f /banned/$remote_addr) { rewrite ^ /no last; }`:   true,
		`limit_conn absent 5;`:                                   true,
		`modsecurity on;`:                                        true,
		`secure_link $arg_md5;`:                                  true,
		`include absent.conf;`:                                   true,
		`limit_req zone=absent;`:                                 true,
		`auth_request /$arg_a;`:                                  true,
		`allow example.com;`:                                     true,
		`content_by_lua_file a;`:                                 true,
		`return 302 $arg_to;`:                                    true,
		`proxy_pass http://$host;`:                               true,
		`proxy_pass "http://a b";`:                               true,
		`auth_basic a; auth_basic_user_file absent;`:             true,
		`if ($geoip_country_code = XX) { return 403; }`:          true,
		`if ($arg_a != $cookie_a) { return 403; }`:               true,
		`if ($ssl_client_verify != SUCCESS) { return 403; }`:     true,
		`if ($geoip_city) { set $x 1; } if ($x) { return 403; }`: true,
	} {
		pass := "proxy_pass http://127.0.0.1:9;"
		if strings.Contains(directive, "proxy_pass") {
			pass = ""
		}
		result, c := imported(t, "limit_req_zone $binary_remote_addr zone=z:1m rate=1r/s;\nserver { location / { proxy_pass http://127.0.0.1:9; } location /x {\n"+directive+"\n"+pass+"} }")
		if !slices.ContainsFunc(result.Lost, func(l nginx.Loss) bool { return l.Line == 3 && l.Closed == closes }) {
			t.Errorf("%s: the report has %v", directive, result.Lost)
		}
		if len(c.Routes) != 2 || isClosed(c.Routes[0]) != closes || isClosed(c.Routes[1]) {
			t.Errorf("%s: want closed to be %v in\n%s", directive, closes, result.YAML)
		}
	}
}

func TestAGapClosesAllThatItCovers(t *testing.T) {
	leaf := certstest.NewCA(t).Server()
	tls := fmt.Sprintf("listen 443 ssl; ssl_certificate %q; ssl_certificate_key %q;", leaf.CertFile, leaf.KeyFile)
	const site = "location / { proxy_pass http://127.0.0.1:9; }"
	for _, text := range []string{
		"server { server_name a; include absent; " + site + " } server { server_name b; " + site + " }",
		"server { " + tls + "server_name a; ssl_verify_client on; ssl_client_certificate ca.pem; " + site + " } server { " + tls + "server_name b; " + site + " }",
		"server { listen 127.0.0.1:80; server_name a; " + site + " } server { listen 80; server_name b; " + site + " }",
		"server { location /a { access_by_lua_file a; try_files /dev/null @app; } location @app { proxy_pass http://a; } " + site + " }",
		`server { location ~ ^/(a+)/\1 { root /srv; } ` + site + " }",
		`server { rewrite ^/(a+)/\1 /sign-in redirect; ` + site + " }",
		`server { location ~ ^/node/(\d+)(/.*) { proxy_pass http://node$1$2; } ` + site + " }",
		`server { location ~ ^/(a+)/\1 { allow 10.0.0.1; deny all; proxy_pass http://127.0.0.1:9; } ` + site + " }",
	} {
		result, c := imported(t, text)
		if len(c.Routes) != 2 || !isClosed(c.Routes[0]) || isClosed(c.Routes[1]) || !slices.ContainsFunc(result.Lost, func(l nginx.Loss) bool { return l.Closed }) {
			t.Errorf("%s\n%s%v", text, result.YAML, result.Lost)
		}
	}
}

func TestConditionsThatMultiplyCloseTheirLocation(t *testing.T) {
	text := "location /open { return 204; }\nlocation / { proxy_pass http://a;"
	for i := range 40 {
		text += fmt.Sprintf("if ($arg_a%d) { add_header A %[1]d; }", i)
	}
	result, c := imported(t, text+"}")
	if len(c.Routes) != 2 || !isClosed(c.Routes[1]) || len(result.Lost) != 1 || result.Lost[0].Line != 2 {
		t.Errorf("%s%v", result.YAML, result.Lost)
	}
}

func TestAListenerWithoutItsCertificateIsOffTheNetwork(t *testing.T) {
	result, c := imported(t, "server { listen 443 ssl;\nssl_certificate /absent.pem; return 204; }")
	if c.Listeners[0].Address.Network != "unix" || len(result.Lost) != 2 || !strings.Contains(string(result.YAML), `address: ":443" and tls: {cert: /absent.pem`) {
		t.Errorf("%s%v", result.YAML, result.Lost)
	}
}

func TestAHeaderWithoutAValueCannotBeForged(t *testing.T) {
	_, c := imported(t, "location / { proxy_pass http://a; proxy_set_header X-Subject $ssl_client_s_dn; }")
	if got := c.Routes[0].RequestHeaders.Remove; !slices.Equal(got, []string{"X-Subject"}) {
		t.Errorf("it removes %q", got)
	}
}

func TestSourceThatNginxWouldSendIsReported(t *testing.T) {
	root := t.TempDir()
	text := "server { root " + filepath.ToSlash(root) + ";\nlocation ^~ /open/ {}\nlocation ~ \\.php$ { try_files $uri =404; fastcgi_pass 127.0.0.1:9; } }"
	if result, _ := imported(t, text); result.Lost != nil || !strings.Contains(fmt.Sprint(result.Notes), "site.conf:2: nginx would send the source") {
		t.Errorf("with no script there: %v", result.Report)
	}
	writeFile(t, filepath.Join(root, "open", "deep", "a.php"), "")
	if result, _ := imported(t, text); len(result.Lost) != 1 || result.Lost[0].Line != 2 {
		t.Errorf("with a script there: %v", result.Report)
	}
}

func TestScriptsThatPlateauWillNotRunAreReported(t *testing.T) {
	const checks = "try_files $uri =404;"
	for _, c := range []struct{ location, file, loss string }{
		{`~ \.php$ {`, "a.php", "names no script"},
		{`~ .php$ {` + checks, "a.php", ""},
		{`~ .php$ {` + checks, "aphp", `"/aphp" gets 404`},
		{`~ \.php$ {` + checks, "a b.php", `"/a b.php" gets 404`},
	} {
		root := t.TempDir()
		writeFile(t, filepath.Join(root, c.file), "")
		result, _ := imported(t, "root "+filepath.ToSlash(root)+"; location "+c.location+" fastcgi_pass 127.0.0.1:9; }")
		if (c.loss == "") != (result.Lost == nil) || !strings.Contains(fmt.Sprint(result.Lost), c.loss) {
			t.Errorf("%+v: the report has %v", c, result.Lost)
		}
	}
}

func TestAPartGetsTheMediaTypesOfItsNginx(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "nginx.conf"), "http { include mime.types; include sites-enabled/*; }")
	writeFile(t, filepath.Join(dir, "mime.types"), "types { text/x-own own; }")
	result, err := nginx.Import(filepath.Join(dir, "sites-enabled", "shop"), strings.NewReader("root /srv; location = /a.own { return 200 a; }"), nginx.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"type_table: " + filepath.Join(dir, "mime.types"), "content_type: text/x-own", "is only a part"} {
		if got := fmt.Sprint(string(result.YAML), result.Notes); !strings.Contains(got, want) {
			t.Errorf("there is no %q in\n%s", want, got)
		}
	}
}

func TestSettingsWithNoSignInAResponse(t *testing.T) {
	for text, wants := range map[string][]string{
		`upstream app { hash $arg_k; server a:1 weight=2; server b:1 down; server unix:/s backup; } server { location / { proxy_pass http://app; } }`: {
			"{url: 'http://a:1', weight: 2}", "{url: 'unix:/s', backup: true}", "hash: '{query.k}'",
		},
		`upstream a { server a; server b; } server { location / { proxy_pass http://a; proxy_next_upstream error http_503; proxy_read_timeout "1h 30m"; } }`: {
			"retries: {count: 1, statuses: 503", "first_byte: 90m", "tunnel: 90m",
		},
		`location / { proxy_pass http://unix:/run/app.sock:/v2/; }`:                                                 {"app: unix:/run/app.sock", "replace_prefix: /v2/"},
		`location / { proxy_pass https://api.test; proxy_buffering off; }`:                                          {"insecure: true", "buffer: {request: true, response: false}"},
		`client_max_body_size 10g; location / { proxy_pass http://a; }`:                                             {"disk: 20GiB"},
		`location / { proxy_pass http://a; proxy_pass_request_headers off; }`:                                       {"remove: [Cookie, Authorization]"},
		`root /absent; location ~ ^/w/(index|api)\.php(/|$) { fastcgi_pass a:1; }`:                                  {"fastcgi: {script: none, scripts: [/w/api.php, /w/index.php]}"},
		`root /absent; location ~ \.php$ { fastcgi_pass a:1; }`:                                                     {"Not carried over: site.conf:1 fastcgi_pass"},
		`root /a; location / { auth_request /c; try_files $uri /app.html; } location = /c { proxy_pass http://a; }`: {"reroute: /app.html"},
		`limit_conn_zone $binary_remote_addr zone=ip:1m; limit_conn_zone $server_name zone=all:1m; limit_conn ip 2; limit_conn all 9;
		server { server_name a; location / { proxy_pass http://a; } } server { server_name b; limit_conn_status 429; limit_conn all 9; location / { proxy_pass http://a; } }`: {
			"ip: {in_flight: 2, by: ip, status: 503}", "all-a: {in_flight: 9, status: 503}", "all-b: {in_flight: 9}", "limits: [ip, all-a]",
		},
		`limit_req_zone $remote_addr zone=api2:1m rate=1r/s; limit_req_zone $remote_addr zone=api:1m rate=1r/s;
		location /a { limit_req zone=api2; proxy_pass http://a; } location /b { limit_req zone=api; proxy_pass http://a; }`: {"  api2: {", "  api: {"},
		`http { server { root /srv; } }`:                                                         {"type_table: none", "html: text/html", "default_type: text/plain"},
		`root /srv; gzip on; gzip_types application/javascript;`:                                 {"js: application/javascript"},
		`location /app.json { return 200 '{}'; }`:                                                {"content_type: application/json"},
		`root /a; location ~ \.php$ { try_files $uri $uri/; fastcgi_pass a:1; }`:                 {"Not carried over: site.conf:1 try_files"},
		`location / { grpc_pass grpc://a:1; }`:                                                   {"h2c://a:1"},
		`resolver 10.0.0.2 valid=5s; location / { set $a app; proxy_pass http://$a; }`:           {"servers: 10.0.0.2"},
		`listen 81 proxy_protocol; set_real_ip_from 10.0.0.1; real_ip_header proxy_protocol;`:    {"proxy_protocol: true", "trusted_proxies: 10.0.0.1"},
		`listen 80; listen [::]:80; keepalive_timeout 0; location /a/ { proxy_pass http://a; }`:  {"{name: http, address: ':80', keep_alive: false, refuse_methods: TRACE}", "to: '{request.path}/'"},
		`split_clients $uri $v { 5% a:1; * b:1; } location / { proxy_pass http://$v; }`:          {"{upstream: a, weight: 500}, {upstream: b, weight: 9500}"},
		`access_log /dev/stdout own; log_format own '$status $http_x_a'; server { return 204; }`: {"to: stdout", "x_a: '{header.X-A}'"},
	} {
		result, _ := imported(t, text)
		for _, want := range wants {
			if !strings.Contains(string(result.YAML), want) {
				t.Errorf("%s\nthere is no %q in\n%s", text, want, result.YAML)
			}
		}
	}
}

func TestMistakesThatNginxRefusesToo(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":                                     "site.conf: there is no server",
		"stream { server { listen 53; } }":              "site.conf: there is no server",
		"server {\nroot /a\nindex b; }":                 `site.conf:2: root has too many arguments; a ";"`,
		"server {\nproxy_pass http://a; }":              "site.conf:2: proxy_pass cannot stand in server",
		"server { listen ${PORT}; }":                    "site.conf:1: ${PORT} belongs to a template",
		"location / { proxy_pass http://${APP_HOST}; }": "${APP_HOST} belongs to a template",
		"upstream a { server $BACKEND; } server {}":     "$BACKEND belongs to a template",
		"server { server_name <your-domain>; }":         "<your-domain> is a placeholder",
		"server {\nsendfile on\ndeny all; }":            `site.conf:2: sendfile runs on into deny; a ";"`,
		"server {\nlisten 80\nserver_name a; }":         "site.conf:2: listen runs on into server_name",
		"server { rewrite ^ /a forever; }":              `rewrite has "forever", where it takes last, break`,
		"server { add_header A b allways; }":            "where it takes always",
		"server { proxy_ssl_verify yes; }":              "where it takes on, off",
		"location /a {}\nlocation ^~/a { deny all; }":   "site.conf:2: location ^~/a repeats the one at site.conf:1",
		"location / { grpc_pass a;\ngrpc_pass b; }":     "site.conf:2: grpc_pass b repeats",
		"server { listen 99999; }":                      "which is not an address",
		"server { client_max_body_size 5mb; }":          "which is not a size",
		"server { location / { send_timeout soon; } }":  "which is not a time",
		"server { location / { add_header X-Alone; } }": "add_header has too few arguments",
	} {
		if _, err := nginx.Import("site.conf", strings.NewReader(text), nginx.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

// Whatever is read gives a config that loads.
func FuzzImport(f *testing.F) {
	names, _ := filepath.Glob("testdata/agree/*.txtar")
	for _, name := range names {
		archive, _ := txtar.ParseFile(name)
		for line := range strings.Lines(string(archive.Files[0].Data)) {
			if strings.HasPrefix(line, "    ") && strings.Count(line, "{") == strings.Count(line, "}") && strings.Contains(line, "(") {
				f.Add(strings.NewReplacer("@A", "a:1", "@B", "b:1").Replace(line))
			}
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") || strings.Contains(text, "_file") || strings.Contains(text, "certificate") {
			t.Skip("it would read this machine's files")
		}
		_, err := nginx.Import(dir+string(os.PathSeparator)+"site.conf", strings.NewReader(text), nginx.Options{})
		if err != nil && strings.Contains(err.Error(), "would not load") {
			t.Fatal(err)
		}
	})
}
