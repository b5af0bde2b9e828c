package cgi

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

func newSite(tb testing.TB, front string, patterns ...string) *Site {
	s := &Site{Front: front}
	for _, text := range patterns {
		p, err := ParsePattern(text)
		if err != nil {
			tb.Fatal(text, err)
		}
		s.Scripts = append(s.Scripts, p)
	}
	return s
}

func wantScripts(t *testing.T, s *Site, cases map[string]string) {
	t.Helper()
	for target, want := range cases {
		script, err := s.Find(target)
		got := strings.TrimSpace(script.Name + " " + script.PathInfo)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

func TestOnlyListedScriptsRun(t *testing.T) {
	wantScripts(t, newSite(t, "/index.php", "cron.php", "/wp-admin/*.php"), map[string]string{
		"/":                             "/index.php",
		"*":                             "/index.php",
		"/posts/1/":                     "/index.php",
		"/index.php/a%20b/":             "/index.php /a b/",
		"/%63ron.php":                   "/cron.php",
		"/cron.phpx":                    "/index.php",
		"/wp-admin/":                    "/wp-admin/index.php",
		"//wp-admin//edit.php/x.php//y": "/wp-admin/edit.php /x.php//y",
		"/uploads/evil.php":             "/index.php",
		"/wp-admin/a.jpg/x.php":         "/index.php",
		"/wp-admin/a.jpg%2fx.php":       "/index.php",
		"/wp-admin/a.jpg%5cx.php":       "/index.php",
		"/wp-admin/a.jpg%20.php":        "/index.php",
		"/wp-admin/a.jpg%3f.php":        "/index.php",
		"/wp-admin/.hidden.php":         "/index.php",
		"/wp-admin/%20/":                "/index.php",
		"/wp-admin/a.jpg%00.php":        ErrBadPath.Error(),
		"/wp-admin/../uploads/x.php":    ErrBadPath.Error(),
		"/wp-admin/%2e%2e%2fx.php":      ErrBadPath.Error(),
		"/cron.php/../../etc":           ErrBadPath.Error(),
	})
}

func TestAWildFolderLeadsOnlyToFiles(t *testing.T) {
	s := newSite(t, "", "/**/*.php")
	s.LocalRoot = t.TempDir()
	for _, name := range []string{"index.php", "a/b/c.php", "a/index.php", "up/a.jpg", "up/bare", "folder.php/x"} {
		name = filepath.Join(s.LocalRoot, name)
		_ = os.MkdirAll(filepath.Dir(name), 0o700) // or else the write fails
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	wantScripts(t, s, map[string]string{
		"/":                "/index.php",
		"/a/":              "/a/index.php",
		"/a/b/c.php/d.php": "/a/b/c.php /d.php",
		"/a/b/":            ErrNoScript.Error(),
		"/up/a.jpg/x.php":  ErrNoScript.Error(),
		"/up/bare/x.php":   ErrNoScript.Error(),
		"/up/a.jpg/":       ErrNoScript.Error(),
		"/folder.php":      ErrNoScript.Error(),
	})
}

func TestBadPatterns(t *testing.T) {
	for _, text := range []string{"", "/", "/a/", "/*", "/a/**", "/*.*", "/a.*", "/../a.php", "/a b.php", "/**/**/a.php", "/**.php", "/[a].php"} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestAliases(t *testing.T) {
	s := newSite(t, "/index.php", "/login.php", "/blog/index.php")
	for target, want := range map[string]string{
		"/admin/":               "",
		"/login.php":            "",
		"/login.php/admin":      "/login.php",
		"/index.php/admin/":     "/index.php /admin/",
		"/%69ndex.phpadmin":     "/admin",
		"/x/index.php/admin":    "/x/admin /admin",
		"/blog/":                "/blog/index.php",
		"/blog/index.php/admin": "/blog/index.php /blog/admin",
	} {
		script, _ := s.Find(target)
		if got := strings.Join(s.Aliases(script, []byte(target)), " "); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

func FuzzFind(f *testing.F) {
	s := newSite(f, "/index.php", "/wp-admin/*.php")
	f.Add("/wp-admin/a%2fb.php/c")
	f.Fuzz(func(t *testing.T, target string) {
		script, err := s.Find(target)
		if listed, _ := path.Match("/wp-admin/*.php", script.Name); err == nil && !listed && script.Name != s.Front {
			t.Errorf("%q runs %q", target, script.Name)
		}
		s.Aliases(script, []byte(target))
	})
}
