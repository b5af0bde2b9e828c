//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/testenv"
)

// TestMain runs the tests where the command would run.
func TestMain(m *testing.M) {
	code, err := inNamespace("", func(context.Context) (int, error) { return m.Run(), nil })
	if err != nil {
		fmt.Println("not tested:", err)
		if os.Getenv("CI") != "" {
			code = 1
		}
	}
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// prepared returns the copy of site.conf, which is among the files.
func prepared(t *testing.T, files map[string]string) *site {
	t.Helper()
	testenv.Program(t, "nginx", "/usr/sbin/nginx")
	b := must(newBench(t.Context(), ""))
	t.Cleanup(b.close)
	folder := t.TempDir()
	for name, text := range files {
		if err := writeFile(filepath.Join(folder, name), text); err != nil {
			t.Fatal(err)
		}
	}
	s, err := b.prepare(t.Context(), filepath.Join(folder, "site.conf"), must(b.makeScratch("", "")))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

const shop = `server {
    client_max_body_size 3000;
    proxy_http_version 1.1;
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection upgrade;
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    proxy_set_header X-Team blue;
    location /a/ {
        add_header X-Shelf top;
        proxy_pass http://one:7001;
    }
    location /b/ {
        add_header X-Shelf top;
        proxy_pass http://two:7002;
    }
    location /c/ { return 403; }
    location / { return 200 welcome; }
}`

// disagreements returns each unexcused difference, after the start of its path.
func disagreements(r *result) (found []string) {
	for _, v := range r.verdicts {
		for _, d := range v.unexcused {
			found = append(found, fmt.Sprintf("%.3s %s", v.target, d.subject()))
		}
	}
	return unique(found)
}

func TestTamperingIsCaught(t *testing.T) {
	s := prepared(t, map[string]string{"site.conf": shop})
	honest := must(s.runImporter(t.Context()))
	line := func(number int, directive string) string {
		return fmt.Sprintf("%s/site.conf:%d: not carried over: %s: why\n", s.dir, number, directive)
	}

	r := must(s.judge(t.Context(), honest))
	if found := disagreements(r); found != nil || r.count("X-Forwarded-For") == 0 || len(r.unreached) > 0 {
		t.Fatalf("as imported: %v, with disagreements %q and %d locations unreached", r.row("shop"), found, len(r.unreached))
	}

	for name, test := range map[string]struct {
		// edits are pairs of a text in the imported config and what replaces it.
		edits           []string
		report          string
		caught, excused []string
	}{
		"with no excuse": {
			edits:  []string{"blue", "red", "top", "low", "welcome", "hello", "3000", "3001", "127.1.0.2:7002", "127.1.0.1:7001"},
			report: "note: a report that names no safer default\n",
			caught: []string{"/a/ sent field X-Team", "/a/ response field X-Shelf", "/so response body", "/a/ status", "/b/ servers", "/a/ sent field X-Forwarded-For"},
		},
		"beside reported lines": {
			edits:   []string{"blue", "red", "top", "low", "403", "200"},
			report:  honest.report + line(9, "add_header X-Shelf") + line(16, "return 403"),
			caught:  []string{"/a/ sent field X-Team", "/b/ response field X-Shelf", "/c/ status"},
			excused: []string{"/a/ response field X-Shelf", "/a/ sent field X-Forwarded-For"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tampered := imported{yaml: strings.NewReplacer(test.edits...).Replace(honest.yaml), report: test.report}
			found := disagreements(must(s.judge(t.Context(), tampered)))
			for _, want := range test.caught {
				if !slices.Contains(found, want) {
					t.Errorf("%q was not caught, among %q in:\n%s", want, found, tampered.yaml)
				}
			}
			for _, want := range test.excused {
				if slices.Contains(found, want) {
					t.Errorf("%q was not excused", want)
				}
			}
		})
	}
}

func TestAConfigThatCannotBeCheckedFailsTheRun(t *testing.T) {
	testenv.Program(t, "nginx", "/usr/sbin/nginx")
	folder := t.TempDir()
	for name, text := range map[string]string{"fine.conf": "return 204;", "torn.conf": "server {\n  location / {"} {
		if err := writeFile(filepath.Join(folder, name), text); err != nil {
			t.Fatal(err)
		}
	}
	for only, want := range map[string]struct {
		code int
		says string
	}{"fine": {0, "1 of 1 configs agree"}, "torn": {1, `torn.conf:2: "location" never ends`}} {
		var out strings.Builder
		if code := must(run(t.Context(), options{folder: folder, only: only}, &out)); code != want.code || !strings.Contains(out.String(), want.says) {
			t.Errorf("%s: exit code %d, want %v in:\n%s", only, code, want, &out)
		}
	}
}
