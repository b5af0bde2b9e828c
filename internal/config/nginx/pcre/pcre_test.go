package pcre_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/plateau/internal/config/nginx/pcre"
)

func matches(forms []pcre.Form, text string) bool {
	match := func(expr string) bool { return regexp.MustCompile(expr).MatchString(text) }
	return slices.ContainsFunc(forms, func(f pcre.Form) bool {
		return match(f.Match) && !slices.ContainsFunc(f.Unless, match) && !slices.ContainsFunc(f.Also, func(expr string) bool { return !match(expr) })
	})
}

func TestTranslate(t *testing.T) {
	for _, c := range []struct{ expr, yes, no string }{
		{`^/(?'a'\w++)(?#note)(?>/x)\Z`, "/ab/x", "/ab/xy"},
		{`^/[(?!]\/a{2}{`, "/(/aa{", "/a/aa{"},
		{`^/(?!api|static).*\.php$`, "/a.php /x/api.php", "/api.php /static/a.php /a"},
		{`^(?!.*\.(js|css)$).*$`, "/a /a.jsx", "/a.js /b/c.css"},
		{`^/((?!api/).*)$`, "/ /api", "/api/x"},
		{`^/[^/]+/(?!x)(?!y)`, "/a/b /x/", "/a/x /a/y"},
		{`^/(?=.*a)(?=.*b)`, "/ba", "/a /b"},
		{`^((?!skip).)*$`, "/a", "/a/skip/b"},
		{`/\.(?!well-known).*`, "/.git /.well-known/.git /.git/.well-known", "/.well-known/a /a.b"},
		{`/\.(?!well-known/)`, "/.well-known /.well-known/.git", "/.well-known/a"},
		{`(^|/)\.(?!well-known(?:/|$))`, "/.git .git /.well-knowns /.well-known/.git", "/.well-known /.well-known/a /a.b"},
		{`/(?!index\.php).*\.php$`, "/a.php /a/index.php /index.php/a.php", "/index.php /a"},
		{`^/a(?!b)|^/c`, "/a /ac /c", "/ab /d"},
		{`\.(sql|bak)$|^/(\.(?!well-known).*|Root|Tag)$|~$`, "/a.sql /.git /Tag /a~", "/.well-known/a /Tags /a"},
		{`^/(?:(?!a)\w|a1|(?=.*z)a)/`, "/b/ /a1/ /a/z", "/a/ /bb/"},
		{`(?<!\.min)\.js$`, "/a.js", "/a.min.js"},
		{`^.*(?<=/)index$`, "/a/index", "/aindex"},
	} {
		forms, err := pcre.Translate(c.expr, false)
		if err != nil {
			t.Errorf("%s: %v", c.expr, err)
		}
		for text := range strings.FieldsSeq(c.yes + " " + c.no) {
			if want := slices.Contains(strings.Fields(c.yes), text); matches(forms, text) != want {
				t.Errorf("%s became %q, which for %s does not say %v", c.expr, forms, text, want)
			}
		}
	}
}

func TestGroupsKeepTheirNumbers(t *testing.T) {
	forms, _ := pcre.Translate(`^/(?!(a|b))(.*)`, true)
	if got := regexp.MustCompile(forms[0].Match).FindStringSubmatch("/c"); len(got) != 3 || got[2] != "c" || matches(forms, "/A") {
		t.Errorf("got %q from %q", got, forms)
	}
}

func TestWhatCannotBeTranslatedIsWidened(t *testing.T) {
	for expr, text := range map[string]string{
		`^/(\w+)/\1$`: "/a/a", `^/(?:(?!a)x|y)+`: "/y", `^/.*/(?!a)b`: "/x/b", `^(?:/(?!a)\w)+$`: "/b/c", `(?x) a`: "a", `/(?!a)\w+$`: "/a/b", `^/(a`: "/a",
	} {
		if forms, err := pcre.Translate(expr, false); err == nil || !matches(forms, text) {
			t.Errorf("%s became %q, %v", expr, forms, err)
		}
	}
}

func TestTexts(t *testing.T) {
	for expr, want := range map[string]string{`/(app|api|js/a)(_dev)?`: "/api /api_dev /app /app_dev /js/a /js/a_dev", `v[12]`: "v1 v2", `a|b+`: "", `a.`: "", `(?i)a`: "", `\d\d`: ""} {
		if got := strings.Join(pcre.Texts(expr), " "); got != want {
			t.Errorf("%s matches %q", expr, got)
		}
	}
}

func TestPrefix(t *testing.T) {
	for expr, want := range map[string]string{`^/a\.b/(c|d)`: "/a.b/", `^/ab?`: "/a", `^/a+b`: "/a", `^/a|/b`: "", `/a`: "", `^/a\d`: "/a", `^/é?`: "/", `(?i)^/a`: ""} {
		if got := pcre.Prefix(expr); got != want {
			t.Errorf("%s starts with %q", expr, got)
		}
	}
}

// Short expressions over two letters have a short text that fits, if they have any.
func TestPossibleAgreesWithTrying(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 8; i++ {
		texts = append(texts, texts[i]+"a", texts[i]+"b")
	}
	expr := rapid.Custom(func(t *rapid.T) string {
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", ".", "a*", "(?:a|b)", "[^a]", "(?i:A)?"}), 0, 2).Draw(t, "pieces")
		return rapid.SampledFrom([]string{"", "^"}).Draw(t, "start") + strings.Join(pieces, "") + rapid.SampledFrom([]string{"", "$"}).Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		all, none := rapid.SliceOfN(expr, 1, 2).Draw(t, "all"), rapid.SliceOfN(expr, 0, 2).Draw(t, "none")
		var compiled []*regexp.Regexp
		for _, e := range slices.Concat(all, none) {
			compiled = append(compiled, regexp.MustCompile(e))
		}
		want := slices.ContainsFunc(texts, func(text string) bool {
			for i, re := range compiled {
				if re.MatchString(text) != (i < len(all)) {
					return false
				}
			}
			return true
		})
		if got := pcre.Possible(append(all, "^[ab]*$"), none); got != want {
			t.Fatalf("got %v", got)
		}
	})
}
