package auth

import (
	"net/http"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

// The token that is checked is the one that a server behind the gateway would read.
func FuzzFindToken(f *testing.F) {
	f.Add("bearer  a.b.c", "session=d.e.f", "")
	f.Add("Basic YTpi", `theme=dark; session="a.b.c"`, "session=a.b.c")
	f.Add("", "session=a.b.c;session=", "session=d.e.f")
	p := &issuerSet{issuers: []*issuer{{Auth: &config.Auth{Cookie: "session"}}}}
	f.Fuzz(func(t *testing.T, authorization, cookies, moreCookies string) {
		header := http.Header{"Authorization": {authorization}, "Cookie": {cookies, moreCookies}}
		var fields httpmsg.Fields
		for name, values := range header {
			for _, value := range values {
				fields.Add([]byte(name), httpmsg.TrimSpace([]byte(value)))
			}
		}
		raw, cookie, refusal := p.findToken(fields)
		if refusal != nil || len(raw) == 0 {
			return
		}
		if cookie == "" {
			if words := strings.Fields(authorization); !strings.EqualFold(words[0], "Bearer") || !strings.Contains(authorization, string(raw)) {
				t.Errorf("%q gives the bearer token %q", authorization, raw)
			}
			return
		}
		for _, c := range (&http.Request{Header: header}).CookiesNamed(cookie) {
			if theirs := strings.TrimSpace(c.Value); theirs != "" && theirs != strings.TrimSpace(string(raw)) {
				t.Errorf("%q is checked, but net/http finds %q", raw, theirs)
			}
		}
	})
}
