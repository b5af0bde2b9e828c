package attr

import (
	"net/netip"
	"testing"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

func TestVariablesAreAsTheClientSentThem(t *testing.T) {
	head := &httpmsg.Request{Method: []byte("GET"), Host: []byte("Shop.test:8443"), Target: []byte("/t/a%20b?q=x%26y&q=2&flag")}
	head.Fields.Add([]byte("x-tenant"), []byte("acme"))
	head.Fields.Add([]byte("Cookie"), []byte(`a="1"; theme=dark`))
	r := Request{
		Request: head, Client: netip.MustParseAddr("192.0.2.1"), Scheme: "https", ID: []byte("42"),
		Identity: &Identity{Subject: []byte("ann")}, Captures: []Capture{{"id", []byte("a%20b")}},
	}
	for text, want := range map[string]string{
		"{request.method} {request.scheme}://{request.host}{request.path}": "GET https://Shop.test/t/a%20b",
		"{request.authority}{request.target}":                              "Shop.test:8443/t/a%20b?q=x%26y&q=2&flag",
		"{client.ip} {request.id} {claim.sub} {path.id}":                   "192.0.2.1 42 ann a%20b",
		"{header.X-Tenant} {header.host} {cookie.theme} {query.q}":         "acme Shop.test:8443 dark x%26y",
		"{cookie.a}": `"1"`,
		"[{header.No}{query.no}{query.flag}{cookie.no}{claim.no}{path.no}]": "[]",
	} {
		template, err := variable.Parse(text)
		if got := r.Append(nil, template); err != nil || string(got) != want {
			t.Errorf("%s gave %q, %v; want %q", text, got, err, want)
		}
	}
}
