package tokenlist

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestVerdictsOfAFile(t *testing.T) {
	f, err := parseFile("list", []byte(`# tokens
version 1
allow jti good
allow jti lapsed until 2026-03-01T13:00:00+01:00
allow jti stolen
DENY  jti "stolen"   # leaked
deny jti forgiven
allow jti forgiven until 1800000000
deny sub "Ada L" before 2026-03-01T11:00:00Z
deny sub bob before 2026-03-01T11:00:00Z until 2026-03-01T11:30:00Z`))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		id, subject string
		age         time.Duration
		want        Verdict
	}{
		{"good", "x", 0, Admitted},
		{"Good", "x", 0, Unlisted},
		{"lapsed", "x", 0, Unlisted},
		{"stolen", "x", 0, Revoked},
		{"forgiven", "x", 0, Admitted},
		{"good", "Ada L", time.Hour, Admitted},
		{"good", "Ada L", time.Hour + time.Second, Revoked},
		{"good", "bob", 2 * time.Hour, Admitted},
	} {
		q := Question{ID: []byte(c.id), Subject: []byte(c.subject), IssuedAt: noon.Add(-c.age), AllowList: true, DenyList: true}
		if got := f.Judge(&q, noon); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestMistakesNameTheirLineAndQuoteNothing(t *testing.T) {
	for line, want := range map[string]string{
		"hunter2":                            "not an entry",
		"deny hunter2":                       "not an entry",
		"deny jti hunter2 hunter2":           "not an entry",
		"deny jti a before 1800000000":       "not an entry",
		"version 2":                          "only version 1",
		"deny sub hunter2":                   `needs "before TIME"`,
		"deny jti a until 01/02/2026":        "the time after until cannot be read",
		"deny jti a until 20260301":          "cannot be read",
		"deny sub a before 1800000000000":    "cannot be read",
		`deny jti "hunter2`:                  "not closed",
		"deny jti “hunter2”":                 "straight double quotes",
		"deny jti 'hunter2'":                 "straight double quotes",
		"deny jti hunter2,":                  "a comma",
		"deny jti hunter2\u200b":             "invisible",
		"deny jti eyJhunter2.hunter2.hunter": "whole token",
	} {
		_, err := parseFile("list", []byte("\n"+line))
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "list:2: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestAnyNameSurvivesTheFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringN(1, 20, -1).Draw(t, "name")
		f, err := parseFile("list", []byte(Entry{Kind: Deny, Name: name}.String()))
		if err != nil || len(f.ids) > 2 || f.Judge(&Question{ID: []byte(name), DenyList: true}, noon) != Revoked {
			t.Fatalf("got %v, %v", f, err)
		}
	})
}

func TestAppendingKeepsWhatWasThere(t *testing.T) {
	const line = "deny jti old"
	for name, content := range map[string][]byte{
		"no final newline": []byte(line),
		"CRLF":             []byte(line + "\r\n"),
		"UTF-16":           encodeLike([]byte{0xFF, 0xFE}, "\uFEFF"+line+"\r\n"),
		"big-endian":       encodeLike([]byte{0xFE, 0xFF}, "\uFEFF"+line),
	} {
		path := filepath.Join(t.TempDir(), "list")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		var writers sync.WaitGroup
		for i := range 4 {
			writers.Go(func() {
				if err := AppendToFile(path, []Entry{{Kind: Deny, Name: fmt.Sprint("é", i)}}); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		f, err := ReadFile(path)
		if err != nil || len(f.ids) != 5 || f.ids["old"].kind != Deny || f.ids["é3"].kind != Deny {
			t.Errorf("%s: got %v, %v", name, f, err)
		}
	}
}

func TestAppendingNeverMakesTheFileUnreadable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "list")
	if err := os.WriteFile(path, encodeLike([]byte{0xFF, 0xFE}, "\uFEFFdeny jti old\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := AppendToFile(path, []Entry{{Kind: Deny, Name: "caf\xe9"}}); err == nil {
		t.Error("a name that is not text was accepted")
	}
	if f, err := ReadFile(path); err != nil || len(f.ids) != 1 {
		t.Errorf("got %v, %v", f, err)
	}
}

func FuzzLine(f *testing.F) {
	f.Add(`deny sub "Ada\tL" before 1772366400 until 2026-03-01T13:00:00+01:00 # leaked`)
	f.Add("allow jti 4f1c9a")
	f.Fuzz(func(t *testing.T, line string) {
		words, err := SplitWords(line)
		if err != nil {
			return
		}
		for _, word := range words {
			written := strings.TrimPrefix(Entry{Name: word}.String(), kindWords[Allow])
			if again, err := ParseName(written); again != word {
				t.Errorf("%q was written as %q, and read as %q: %v", word, written, again, err)
			}
		}
		if e, err := parseEntry(words); err == nil && e.Name != words[2] {
			t.Errorf("%q names %q", line, e.Name)
		}
	})
}
