package target

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	rewrite(t, path, content)
	return path
}

func rewrite(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestBothFormatsReadAlikeHoweverTheyWereSaved(t *testing.T) {
	want := []Target{
		{Method: "POST", URL: "http://a/1", Header: []Field{{"A", "1"}, {"Referer", "http://b/"}}, Body: []byte("hi\r\n")},
		{Method: "GET", URL: "http://a/2#x"},
		{URL: "http://a/3"},
	}
	const first = `{"method":"POST","url":"http://a/1","header":{"A":["1"],"Referer":"http://b/"},"body":"aGkNCg=="}`
	formats := map[string]string{
		"lines": "# orders\nPOST http://a/1\nA: 1\n# among headers\n  Referer: http://b/\n@body.txt\n\nGET\thttp://a/2#x HTTP/1.1\nhttp://a/3 # last\n",
		"json":  "# orders\n// more\n" + first + "\n\n{\"method\":\"GET\",\n \"url\":\"http://a/2#x\"}\n{\"url\":\"http://a/3\"}\n",
		"array": "[\n" + first + ",\n{\"method\":\"GET\",\"url\":\"http://a/2#x\"},{\"url\":\"http://a/3\"}\n]\n",
	}
	for format, text := range formats {
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for saved, content := range map[string]string{"clean": text, "CRLF, no final newline": strings.TrimSpace(crlf), "BOM": "\uFEFF" + text, "UTF-16": utf16} {
			path := write(t, "targets", content)
			rewrite(t, filepath.Join(filepath.Dir(path), "body.txt"), "hi\r\n")
			got, err := ReadFile(path, nil)
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Target{}, "Source")); err != nil || diff != "" {
				t.Errorf("%s, %s: %v\n%s", format, saved, err, diff)
			}
		}
	}
}

func TestErrorsGiveFileAndLine(t *testing.T) {
	const ok = "{\"url\":\"http://a/\"}\n"
	for text, want := range map[string]string{
		"# nothing\n":                         "stdin: there are no targets",
		"\nA: 1\n":                            "stdin:2: expected a method and a whole URL",
		"GET http://a/\r\nGET /b:c":           "stdin:2: expected a method and a whole URL",
		"GET http://a/\n#\nno colon":          `stdin:3: a header is written "Name: value"`,
		"POST http://a/\n\n{\"a\":1}":         "stdin:3: a body goes in a file",
		"POST http://a/\n@missing.json":       "stdin:2: missing.json: ",
		"GET http://a/ 5":                     "stdin:1: targets have no weights",
		"http://a/\n70% GET http://a/":        "stdin:2: targets have no weights",
		"http://a/\nweight: 3":                "stdin:2: targets have no weights",
		"http://a/ POST a=1":                  "stdin:1: the method goes first",
		"GET http://a/ -H x":                  "stdin:1: nothing may follow the URL",
		"http://a/\nlocalhost:8080/b":         "stdin:2: expected a method and a whole URL",
		"GET http://a/\n\xff":                 "stdin: line 2 is not valid UTF-8",
		ok + `{"uri":"x"}`:                    `stdin:2: unknown key "uri"`,
		ok + "\n{}":                           `stdin:3: the target has no "url"`,
		ok + `{"url":"x","body":"{\"a\":1}"}`: `stdin:2: "body" must be a string in base64`,
		ok + `{"url":"x","body":{"a":1}}`:     `stdin:2: "body" must be a string in base64`,
		ok + `{"url":7}`:                      `stdin:2: "url" cannot hold this number`,
		ok + `{"url":"ht`:                     "stdin:2: the file ends inside this target",
		ok + `{url}`:                          "stdin:2: this target is not valid JSON",
		ok + "}" + ok:                         "stdin:2: the brackets do not match",
		"[" + ok:                              "stdin:2: the brackets do not match",
	} {
		if _, err := ReadFile("-", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestOversizeFilesAreRefusedUnread(t *testing.T) {
	path := write(t, "huge", "")
	if err := os.Truncate(path, MaxBody+1); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadBody(path); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("body: got %v", err)
	}
	if _, err := ReadFile(path, nil); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("targets: got %v", err)
	}
}

func TestTokensFollowTheirFile(t *testing.T) {
	path := write(t, "tokens", "\uFEFF# staff\r\na\r\n\r\nBearer b \r\n\"c\"")
	tokens, err := ReadTokens(path)
	if err != nil {
		t.Fatal(err)
	}
	refresh := func(want string, wantErr bool) {
		t.Helper()
		err := tokens.Refresh()
		if got := tokens.At(0) + tokens.At(1) + tokens.At(2) + tokens.At(3); got != want || (err != nil) != wantErr {
			t.Fatalf("got %s and %v, want %s", got, err, want)
		}
	}
	refresh("abca", false)

	rewrite(t, path, "x")
	refresh("abca", false) // it may be half written
	rewrite(t, path, "x\ny\n")
	refresh("abca", false)
	refresh("xyxy", false)

	rewrite(t, path, "")
	refresh("xyxy", false)
	refresh("xyxy", true)
	refresh("xyxy", false)
}

func TestTokensSavedAsATable(t *testing.T) {
	for text, want := range map[string]string{
		"token\na\nb": "a b",
		"user,Access Token\nann,a\n,\nbo,\"Bearer b\"\n": "a b",
		"jwt;user\na;ann\njwt;user\nb;bo":                "a b",
		"id\tapi_key\n1\ta\n2\tb":                        "a b",
		"ann-token\n1|b":                                 "ann-token 1|b",
		"my_token\nmy_token_2":                           "my_token my_token_2",
		"user|token\nann|a":                              "a",
		"X-API-Key\na\nb":                                "a b",
		"session_id\nab12\ncd34":                         "f:1: this looks like a heading",
		"customer_token\ntok-a\ntok-b":                   "f:1: this looks like a heading",
		"\"a=1;b=2\"":                                    "a=1;b=2",
		"a\nAPI_TOKEN=b":                                 "f:2: this line sets a variable",
		"\"TOKEN=a\"\nAKEY==\ntoken=b":                   "TOKEN=a AKEY== token=b",
		"Export\ntoken\na":                               "f:2: this is a heading",
		"ann,a\nbo,b":                                    "f:1: this line has several columns",
		"a\nbo;b":                                        "f:2: this line has several columns",
		"user,token\nann,a\nbo":                          "f:3: this line has no token",
		"shop\n0123456789abcdef0":                        "f:1: this looks like a heading",
		"[\n\"a\"\n]":                                    "f:1: this is not a token",
	} {
		tokens, err := parseTokens("f", text)
		if err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && strings.Join(tokens, " ") != want {
			t.Errorf("%q: got %q, %v; want %s", text, tokens, err, want)
		}
	}
}

func TestABadTokenIsNotQuoted(t *testing.T) {
	_, err := ReadTokens(write(t, "tokens", "a\nalice hunter2\n"))
	if err == nil || !strings.Contains(err.Error(), "tokens:2: ") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
