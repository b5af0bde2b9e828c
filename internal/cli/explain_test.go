package cli

import (
	"strings"
	"testing"
	"unicode"

	"example.com/plateau/internal/config"
)

func FuzzExplain(f *testing.F) {
	for _, seed := range []string{"/", "post https://a.test:1/old/x?y", "HTTP://[::1]?q", " GET /api/../x ", "/api"} {
		f.Add(seed)
	}
	c, err := config.Parse("test.yaml", []byte(`
listeners: [{name: public, address: ":1"}]
upstreams: {app: "http://app"}
routes:
- {path: /api/, upstream: app, replace_prefix: /v2/}
- {path: /old/, host: a.test, redirect: "https://{host}/new/"}`))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, request string) {
		text, err := explainRequest(c, request, sampleSender{})
		if err != nil {
			return
		}
		answers := strings.Count(text, "\nreply ") + strings.Count(text, "\nsends ")
		if answers != 1 || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%q is explained as %q", request, text)
		}
	})
}
