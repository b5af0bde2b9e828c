package config_test

import (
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
	for keys, want := range map[string]string{
		"files: {index: a.html}":                          "has no root",
		"files: '/srv/{request.host}'":                    "put the variable in try or rewrite",
		"files: {root: ., index: a/b.html}":               "write it like index.html",
		"files: {root: ., fallback: /app/}":               "write it like /index.html",
		"files: {root: ., fallback: /../x.html}":          "starts with a dot",
		"files: {root: ., try: [$uri]}":                   "write {request.path}",
		"files: {root: ., try: ['=404']}":                 "another action",
		"files: {root: ., try: ['{request.pth}']}":        "did you mean {request.path}",
		"files: {root: ., try: ['/index.html?a']}":        "leave out any query",
		"files: {root: ., types: {text/html: html}}":      "is not an extension",
		"files: {root: ., default_type: html}":            "is not a media type",
		"files: {root: ., precompressed: gz}":             "gzip",
		"files: ., upstream_host: app":                    "has no effect with files",
		"files: ., upstream: app, respond: {status: 404}": "keep one",
	} {
		if _, err := parseFilesRoute(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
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
