package variable

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Template{
		"":                          nil,
		"{client.ip}":               {{Kind: ClientIP}},
		"/t/{path.id}?{query.a[0]}": {{Literal, "/t/"}, {Path, "id"}, {Literal, "?"}, {Query, "a[0]"}},
		"{claim.https://a.b/role}":  {{Claim, "https://a.b/role"}},
		`{"ip":"{client.ip}"}`:      {{Literal, `{"ip":"`}, {Kind: ClientIP}, {Literal, `"}`}},
		`{"max":1.5} {host} {a.b}}`: {{Literal, `{"max":1.5} {host} {a.b}}`}},
		"{request.abort();}":        {{Literal, "{request.abort();}"}},
	} {
		got, err := Parse(text)
		if err != nil || !slices.Equal(got, want) || got.String() != text {
			t.Errorf("Parse(%q) = %#v, %v", text, got, err)
		}
	}
}

func TestAMisspeltVariableIsAnError(t *testing.T) {
	for text, advice := range map[string]string{
		"{client.ipp}":          "did you mean {client.ip}?",
		"{clinet.ip}":           "did you mean {client.ip}?",
		"{headers.X-A}":         "did you mean {header.X-A}?",
		"{request.certificate}": "{request.method}",
		"{header.}":             "{header.NAME}",
		"{header.a/b}":          "not a header's name",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("Parse(%q): %v, want %q", text, err, advice)
		}
	}
}
