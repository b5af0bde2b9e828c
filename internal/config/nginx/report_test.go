package nginx_test

import (
	"fmt"
	"strings"
	"testing"
)

// Each text stands on line 2. With no loss wanted, the import must be complete.
func TestSmallDifferencesAreNamed(t *testing.T) {
	const pass, asks = "proxy_pass http://a;", "auth_request /check; "
	for text, want := range map[string]struct{ loss, note string }{
		`location / { proxy_set_header X-Path $uri; ` + pass + `}`:                                                        {loss: "keeps its escapes"},
		`location / { add_header X-Name $leaf; ` + pass + `}`:                                                             {loss: "keeps its escapes"},
		`location ~ ^/u/(.+) { proxy_set_header X-User $1; ` + pass + `}`:                                                 {loss: "keeps its escapes"},
		`location ~ ^/u/(\d+) { proxy_set_header X-User $1; ` + pass + `}`:                                                {},
		`location = /a { proxy_set_header X-Path $uri; ` + pass + `}`:                                                     {},
		`location / { proxy_set_header X-Path $request_uri; ` + pass + `}`:                                                {},
		`location / { root /srv; error_page 405 =200 $uri; }`:                                                             {loss: "the first error"},
		`location / { ` + asks + `auth_request_set $s $upstream_status; ` + pass + `}`:                                    {},
		`location / { ` + asks + `auth_request_set $s $upstream_status; add_header X-S $s; ` + pass + `}`:                 {loss: "reads as 200"},
		`location / { ` + asks + `auth_request_set $c $upstream_http_set_cookie; add_header Set-Cookie $c; ` + pass + `}`: {note: "site.conf:2: the client gets all"},
		`location / { auth_request /open; ` + pass + `} location = /open { proxy_pass_request_body off; ` + pass + `}`:    {loss: "the client's body"},
		`location / { proxy_pass_request_body off; ` + pass + `}`:                                                         {loss: "the client's body"},
		`location / { proxy_cache_min_uses 2; ` + pass + `}`:                                                              {loss: "the first time"},
		`location / { proxy_cache_min_uses 1; proxy_cache_methods GET HEAD; ` + pass + `}`:                                {},
		`location /a { limit_conn z 1; ` + pass + `} location /b { limit_conn z 2; ` + pass + `}`:                         {loss: "a budget for each"},
		`location / { root /srv; if (-d $request_filename) { return 403; } }`:                                             {loss: "as if its file were there"},

		`location / { root /srv; ` + asks + `}`:                                               {note: "site.conf:2: the service is asked once"},
		`location / { root /srv; }`:                                                           {note: "built-in media types"},
		`location / { root /srv; expires 400d; }`:                                             {note: "site.conf:2: the response has nginx's Cache-Control"},
		`location ~ ^/a/(.+) { return 301 /b/$1; }`:                                           {loss: "keeps its escapes"},
		`location ~ ^/a/(\d+) { return 301 /b/$1; }`:                                          {},
		`location ~ ^/a/(.+) { proxy_pass http://a/$1; }`:                                     {loss: "keeps its escapes"},
		`location / { rewrite ^/a/(.+) /b/$1 permanent; }`:                                    {note: "site.conf:2: a %3F in the path"},
		`location /a { rewrite ^/a(.*) $1 break; ` + pass + `}`:                               {loss: "lacks its first slash"},
		`location /a { rewrite ^/a(/.*)?$ $1 break; ` + pass + `}`:                            {loss: "lacks its first slash"},
		`location /a/ { rewrite ^/a(.*) $1 break; ` + pass + `}`:                              {},
		`location /a { rewrite ^/a(/.*) $1 break; rewrite (.+)/$ $1 break; ` + pass + `}`:     {},
		`location / { limit_conn z 1; deny 10.0.0.1; ` + pass + `}`:                           {loss: "address rules come first"},
		`location / { root /srv; deny 10.0.0.1; if (!-f $request_filename) { return 410; } }`: {loss: "must be admitted"},
		`location / { return 200 up; }`:                                                       {note: "site.conf:2: the body has one media type"},
		`location / { proxy_set_header app_key 1; ` + pass + `}`:                              {note: "site.conf:2: it also replaces a client's app-key"},
		`location / { if ($arg_as = root) { return 403; } ` + pass + `}`:                      {note: "site.conf:2: a request gets 400 if a repeat"},
		`location / { return 302 /login?next=$request_uri; }`:                                 {loss: "escaped in a query"},
		`location / { root /srv; try_files $uri /?q=$uri; }`:                                  {loss: "keeps its escapes"},
		`location / { brotli on; ` + pass + `}`:                                               {note: "site.conf:2: brotli is left out"},
		`location / { ` + pass + `} location /files/ { internal; }`:                           {note: "X-Sendfile-Type"},
	} {
		result, _ := imported(t, "limit_conn_zone $binary_remote_addr zone=z:1m; map $uri $leaf { ~([^/]+)$ $1; } server { location = /check { internal; "+pass+" }\n"+text+"}")
		switch lost := result.Lost; {
		case want.loss == "" && lost != nil,
			want.loss != "" && (len(lost) != 1 || lost[0].Line != 2 || !strings.Contains(lost[0].Reason, want.loss)),
			!strings.Contains(fmt.Sprint(result.Notes), want.note):
			t.Errorf("%s\nwant %+v in %v", text, want, result.Report)
		}
	}
}
