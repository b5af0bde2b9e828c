package importer

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
)

type reader func(io.Reader, Options) (*Import, error)

var everything = Options{AllMethods: true}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func mustImport(t failer, read reader, input string, o Options) *Import {
	t.Helper()
	im, err := read(strings.NewReader(input), o)
	if err != nil {
		t.Fatalf("%v, for\n%s", err, input)
	}
	return im
}

// A loader reads imports back as a run would, with each variable set to its own name.
type loader struct {
	*testing.T
	path string
}

func newLoader(t *testing.T) loader { return loader{t, filepath.Join(t.TempDir(), "scenario.yaml")} }

func (l loader) load(t failer, im *Import) (*scenario.Program, string) {
	t.Helper()
	text, err := im.Marshal()
	if err == nil {
		err = os.WriteFile(l.path, text, 0o600)
	}
	for _, v := range im.Variables {
		l.Setenv(v.Name, v.Name)
	}
	var file *scenario.File
	var program *scenario.Program
	if err == nil {
		file, err = scenario.Read(l.path)
	}
	if err == nil {
		program, err = file.Compile(target.Target{URL: "http://base.test"}, "", false)
	}
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return program, string(text)
}

// sent writes the requests of one flow, each as: method target|header|header|body.
func sent(p *scenario.Program, flow int64) (requests []string) {
	var s scenario.Session
	for _, a := range s.Begin(p, p.NewUser(0), flow) {
		parts := []string{a.Method + " " + a.Path.Text(&s.Vars)}
		for _, f := range a.Header {
			if value := f.Value.Text(&s.Vars); value != "plateau" {
				parts = append(parts, f.Name+": "+value)
			}
		}
		if body := a.Body.Text(&s.Vars); body != "" {
			parts = append(parts, body)
		}
		requests = append(requests, strings.Join(parts, "|"))
	}
	return requests
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}
