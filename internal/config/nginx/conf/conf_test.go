package conf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/plateau/internal/config/nginx/conf"
)

func show(block []*conf.Directive) (text string) {
	for _, d := range block {
		text += fmt.Sprintf("%s:%d %s%q", filepath.Base(d.File), d.Line, d.Name, d.Args)
		if d.Block != nil {
			text += "{" + show(d.Block) + "}"
		}
		text += ";"
		if d.Unread != nil {
			text += "unread;"
		}
	}
	return text
}

func read(name, text string) string {
	c, err := conf.Read(name, strings.NewReader(text))
	if err != nil {
		return err.Error()
	}
	return show(c.Directives)
}

func TestWordsAreSplitAsInNginx(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a é;\r\nb;")
	for text, want := range map[string]string{
		`a "b c" 'd"' "";`:            `f:1 a["b c" "d\"" ""];`,
		`a "\\" \. "\"\n" b\ c \{;`:   `f:1 a["\\" "\\." "\"\n" "b\\ c" "\\{"];`,
		"a b#c d} ${e}f `g; # h;\ni;": "f:1 a[\"b#c\" \"d}\" \"${e}f\" \"`g\"];f:2 i[];",
		"if ($a = \"b\"){c;}":         `f:1 if["($a" "=" "b" ")"]{f:1 c[];};`,
		"a\n'b\nc'\n;d{}":             `f:1 a["b\nc"];f:4 d[]{};`,
		"\ufeffa;\r\nb;\rc;":          `f:1 a[];f:2 b[];f:3 c[];`,
		utf16:                         `f:1 a["é"];f:2 b[];`,
		"# caf\xe9\na;":               `f:2 a[];`,
		"x_by_lua_block { s = '}' .. [[}]] -- }\n t = {} }\nb;":                                                `f:1 x_by_lua_block[]{};f:3 b[];`,
		"nginx: ok\n# configuration file /n/nginx.conf:\ninclude s/*;\n\n# configuration file /n/s/a:\n\nb;\n": `a:2 b[];`,
	} {
		if got := read("f", text); got != want {
			t.Errorf("%q\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestMistakesHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"a;\nserver {\nb;":          `f:2: the block of "server" has no closing "}"`,
		"a;\n}":                     `f:2: this "}" closes no block`,
		"a {\nb c\n}":               `f:2: "b" has no ";"`,
		"a;;":                       `f:1: this ";" follows no directive`,
		"\na 'b;\n":                 `f:2: the quote that starts here is never closed`,
		"a \"b\"c;":                 `f:1: the quote that starts here is followed by "c"`,
		"\nlisten {{ port }};":      `f:2: "{{ port }}" belongs to a template`,
		"a http://b:{{port}};":      `f:1: "{{port}}" belongs to a template`,
		"{% if tls %}":              `f:1: "{% if tls %}" belongs to a template`,
		"a <%= @b %>;":              `belongs to a template`,
		"a\u00a0b;":                 `has the character U+00A0`,
		"a “b”;":                    `has the character U+201C`,
		"a caf\xe9;":                `is not UTF-8`,
		"a\x00b":                    `holds binary data`,
		strings.Repeat("a {", 1000): `nested more than 64 deep`,
		"include a b;":              `include takes one file`,
	} {
		if got := read("f", text); !strings.Contains(got, want) {
			t.Errorf("%.40q\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestIncludes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a[1]")
	for name, text := range map[string]string{
		"sites-available/shop": "server { include snippets/tls; }", "snippets/tls": "\nssl;",
		"conf.d/b.conf": "b;", "conf.d/a.conf": "a;", "conf.d/.hidden.conf": "hidden;", "sites-enabled/.keep": "",
		"one": "include two;", "two": "include one;",
	} {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../sites-available/shop", filepath.Join(dir, "sites-enabled", "shop")); err != nil {
		t.Skip(err)
	}
	for _, c := range []struct{ name, text, want string }{
		{"nginx.conf", "http { include conf.d/*.conf; include sites-enabled/*; }", "{a.conf:1 a[];b.conf:1 b[];shop:1 server[]{tls:2 ssl[];};}"},
		{"sites-enabled/blog", "include snippets/tls;", "tls:2 ssl[];"},
		{"nginx.conf", "include absent;", "unread;"},
		{"nginx.conf", "include snippets;", "unread;"},
		{"nginx.conf", "include absent/*;", `include["absent/*"];`},
		{"nginx.conf", "include one;", "one includes itself"},
	} {
		if got := read(filepath.Join(dir, c.name), c.text); !strings.Contains(got, c.want) {
			t.Errorf("%s\ngot  %s\nwant %s", c.text, got, c.want)
		}
	}
}
