package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/plateau/internal/config"
)

func parseFilesRoute(t *testing.T, keys string) (*config.Config, error) {
	return config.Parse(filepath.Join(t.TempDir(), "plateau.yaml"),
		[]byte("listeners: ':80'\nupstreams: {app: 'http://app'}\ndefaults: {upstream: app}\nroutes: [{path: /, "+keys+"}]"))
}

func TestMistakesInFiles(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "mime.types")
	if err := os.WriteFile(empty, []byte("types {\n}\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for keys, want := range map[string]string{
		"files: {index: a.html}":                          "has no root",
		"files: '/srv/{request.host}'":                    "put the variable in try or rewrite",
		"files: {root: ., index: a/b.html}":               "write it like index.html",
		"files: {root: ., index: a.html b.html}":          "write a list",
		"files: {root: ., fallback: /app/}":               "write it like /index.html",
		"files: {root: ., fallback: /../x.html}":          "starts with a dot",
		"files: {root: ., try: [$uri]}":                   "write {request.path}",
		"files: {root: ., try: ['=404']}":                 "another action",
		"files: {root: ., try: ['{request.pth}']}":        "did you mean {request.path}",
		"files: {root: ., try: ['/index.html?a']}":        "leave out any query",
		"files: {root: ., types: {text/html: html}}":      "is not an extension",
		"files: {root: ., default_type: html}":            "is not a media type",
		"files: {root: ., precompressed: gz}":             "gzip",
		"files: {root: ., type_table: " + empty + "}":     "has no media types",
		"files: ., upstream_host: app":                    "has no effect with files",
		"files: ., upstream: app, respond: {status: 404}": "keep one",
	} {
		if _, err := parseFilesRoute(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestAConfigKnowsItsSecretFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"admin", "hmac", "bearer"} {
		if err := os.WriteFile(name, []byte(strings.Repeat("0123456789abcdef", 4)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := config.Parse("plateau.yaml", []byte(`{listeners: ':80', admin: {address: ':81', token_file: admin}, auth: {
a: {secret_file: hmac, issuer: a, audience: a}, b: {issuer: "https://b.test", audience: b, bearer_token_file: bearer}}, routes: [{path: /, files: .}]}`))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, c.SecretFiles, []string{"plateau.yaml", "admin", "hmac", "bearer"})
}

func TestAMissingRootIsOnlyAWarning(t *testing.T) {
	c, err := parseFilesRoute(t, "files: dist, respond: {status: 404}")
	if err != nil {
		t.Fatal(err)
	}
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "does not exist") {
		t.Errorf("warnings: %q", c.Warnings)
	}
	if r := c.Routes[0]; r.Upstream != nil || r.RefusesAll() {
		t.Errorf("the route inherits an upstream, or is taken for one that serves nothing: %+v", r)
	}
}

func TestAFallbackThatIsNoFileIsAWarning(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(root, "app"), 0o700), os.WriteFile(filepath.Join(root, "a b.html"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for fallback, warns := range map[string]bool{"/a%20b.html": false, "/index.html": true, "/app": true, "/a%20b.html/x": true} {
		c, err := parseFilesRoute(t, fmt.Sprintf("files: {root: %q, fallback: %q}, upstream: app", root, fallback))
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(strings.Join(c.Warnings, "\n"), fmt.Sprintf("fallback %q is not a file in", fallback)) != warns {
			t.Errorf("%s: warnings: %q", fallback, c.Warnings)
		}
	}
}
