//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheCopyNamesNothingOutside(t *testing.T) {
	s := prepared(t, map[string]string{
		"site.conf": "\ufeffupstream pool { server outside-a:81; server unix:/outside/b.sock; }\r\n" + `
map $arg_to $url { default "http://outside-c:82"; 1 https://outside-d; }
proxy_cache_path /outside/cache keys_zone=z:1m;
server {
    listen 443 ssl; listen [::]:443 ssl ipv6only=on; listen outside-e:8080;
    resolver outside-f valid=5s;
    access_log /outside/log undefined_format;
    root /outside/root;
    include /etc/nginx/parts/*.conf;
    location /map { proxy_pass $url; }
    location /pool { limit_req zone=undefined; proxy_pass http://pool; }
    location /php { include fastcgi_params; fastcgi_pass <php_host>:${PHP_PORT}; }
}`,
		"parts/set.conf": `location /set { set $app outside-g; set $to $app:83; proxy_pass http://$to$request_uri; auth_basic_user_file /outside/users; }`,
	})
	if outside := regexp.MustCompile(`[\s"](?:unix:)?/outside|outside-|php-host`).FindAllString(s.text(), -1); outside != nil {
		t.Errorf("%q remain in:\n%s", outside, s.text())
	}
	var servers []string
	for _, d := range s.find(passes...) {
		servers = append(servers, s.serversOf(d)...)
	}
	isMoved := func(address string) bool {
		return strings.HasPrefix(address, "127.1.0.") || strings.HasPrefix(address, s.rig.Dir)
	}
	if moved := slices.DeleteFunc(unique(servers), func(address string) bool { return !isMoved(address) }); len(moved) != 6 {
		t.Errorf("the servers are %q, want six of their own", servers)
	}
	if d := first(s.find("limit_req")); d.line != 12 {
		t.Errorf("limit_req moved to line %d", d.line)
	}
}

func TestAScriptIsNotMadeAFolder(t *testing.T) {
	s := prepared(t, map[string]string{"site.conf": `server { root /www; location /api.php/ { try_files $uri /api.php?$args; } }`})
	if info := must(os.Stat(s.underRoots("/www/api.php"))); info.IsDir() {
		t.Error("api.php is a folder")
	}
}

func TestTheRecorderSaysThatItCloses(t *testing.T) {
	client, server := net.Pipe()
	defer client.Close()
	go (&recorder{usual: http.Header{}}).serve(server, call{})
	fmt.Fprint(client, "GET / HTTP/1.0\r\nConnection: close\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if !response.Close {
		t.Error("the response has no Connection: close")
	}
}

func TestTemplates(t *testing.T) {
	s := standIns{Values: map[string]any{"name": "a-b", "on": "yes", "SET": "1"}}
	for template, want := range map[string]string{
		`{% if on|bool %}{{ name|replace("-", "_") }}{% endif %}{% if other is defined %}!{% endif %}`: "a_b",
		`{% for x in [1, 2] %}{{ x }}{% endfor %} {{ app.port }}`:                                      "12 8080",
		`{{ $on := .Env.SET | toBool }}{{ if $on }}{{ .Env.UNSET | default "x" }}{{ end }}`:            "x",
		`${SET} ${UNSET:-y} $APP_HOST ${host} <name> <web_root>`:                                       "1 y app-host.test ${host} a-b /web-root",
		`set $MINE 1; ~(?<id>\d+) return 200 '<b>{"a":{"b":$MINE}}'; # <name>`:                         "",
	} {
		if want == "" {
			want = template
		}
		if got, err := s.fill(template); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", template, got, err, want)
		}
	}
}

func TestSamplesTakeEachWay(t *testing.T) {
	for expr, want := range map[string][]string{
		`^/(api|v[12])/\d+$`:     {"/api/7", "/v1/7", "/v2/7"},
		`\.(?:css|jpe?g)$`:       {".css", ".jpg", ".jpeg"},
		`^/(?!admin|cron)(.++)$`: {"/word", "/admin", "/cronword"},
	} {
		got := samples(expr, "word")
		for _, text := range want {
			if !slices.Contains(got, text) {
				t.Errorf("%s gave %q, without %q", expr, got, text)
			}
		}
	}
}
