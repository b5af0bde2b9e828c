package regex

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

func mustParse(t testing.TB, text string) *Expr {
	t.Helper()
	e, err := Parse(text)
	if err != nil {
		t.Fatalf("%s %v", text, err)
	}
	return e
}

func randomExpr(r *rand.Rand, depth int) string {
	pick := func(words ...string) string { return words[r.IntN(len(words))] }
	if depth == 0 {
		return pick("a", "b", "/", "K", "é", ".", `\d`, `\w`, "[^/]", "[a-k]", `\pL`, "^", "$", `\b`, `\B`, "(?m:^)", "(?m:$)", "(?-s:.)", "")
	}
	a, b := randomExpr(r, depth-1), randomExpr(r, r.IntN(depth))
	return pick(a+b, a+b, a+b, "^"+a+b, "(?:"+a+"|"+b+")", "("+a+")"+b, "(?i:"+a+")", "("+a+")"+pick("*", "+", "?", "*?", "+?", "{2}", "{0}", "{1,2}"))
}

// wantLikeRegexp checks the set of sources, and each one's groups and prefix, against package regexp.
func wantLikeRegexp(t *testing.T, sources []string, texts ...[]byte) {
	t.Helper()
	var exprs []*Expr
	var standard []*regexp.Regexp
	for _, source := range sources {
		exprs, standard = append(exprs, mustParse(t, source)), append(standard, regexp.MustCompile("(?s)"+source))
	}
	set := NewSet(exprs...)
	for _, text := range texts {
		matches := set.AppendMatches(nil, text)
		for i, e := range exprs {
			want := standard[i].FindSubmatchIndex(text)
			if slices.Contains(matches, i) != (want != nil) {
				t.Fatalf("%q in %q: got the matches %v, want %v", sources[i], text, matches, want)
			}
			if want == nil {
				continue
			}
			if groups := e.AppendGroups(nil, text); !slices.Equal(groups, want[2:]) {
				t.Fatalf("%q in %q: got the groups %v, want %v", sources[i], text, groups, want[2:])
			}
			if runes := []rune(string(text)); !strings.HasPrefix(string(runes), e.Prefix()) || !e.MayStartWith(string(runes[:len(runes)/2])) {
				t.Fatalf("%q matches %q, against what it says of prefixes", sources[i], text)
			}
		}
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	letters := []string{"a", "a", "b", "/", "k", "K", "\u212a", "é", "É", "7", "\n", "\xff"}
	for range 200 {
		sources, texts := make([]string, 1+r.IntN(6)), make([][]byte, 40)
		for i := range sources {
			sources[i] = randomExpr(r, 1+r.IntN(4))
		}
		for i := range texts {
			for range r.IntN(8) {
				texts[i] = append(texts[i], letters[r.IntN(len(letters))]...)
			}
		}
		wantLikeRegexp(t, sources, texts...)
	}
}

// Each part is listed with texts that it matches, so that most texts have groups to find.
func TestGroupsOfARowOfPartsAgreeWithRegexp(t *testing.T) {
	parts := [][]string{
		{"/", "/"}, {"/", "/"}, {`\.`, "."}, {"k", "k"}, {"é", "é"}, {"(?i:k)", "K", "\u212a"}, {"(?i:/k)", "/k", "/\u212a"}, {`v[12]`, "v2"},
		{`\d+`, "7", "42"}, {`[^/]*`, "", "k.é"}, {`[^/]`, "é", "\xff"}, {".*", "", "/k./"}, {".*?", "", "/."}, {"(?-s:.*)", "k\n"},
		{"(?:k|/k)", "k", "/k"}, {`(\d)?`, "", "7"}, {"$", ""}, {"(?m:$)", "", "\n"},
	}
	r := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		source, texts := "^", make([][]byte, 4)
		for range 1 + r.IntN(5) {
			part := parts[r.IntN(len(parts))]
			if r.IntN(2) == 0 {
				source += "(" + part[0] + ")"
			} else {
				source += part[0]
			}
			for i := range texts {
				texts[i] = append(texts[i], part[1+r.IntN(len(part)-1)]...)
			}
		}
		wantLikeRegexp(t, []string{source, source + "$"}, append(texts, slices.Concat(texts...))...)
	}
}

func TestUsualPathsNeedNoSearchForTheirGroups(t *testing.T) {
	for _, source := range []string{`^/api/v[12]/orders/(\d+)$`, `^/old/(.*)`, `^/(users|teams)/([^/]+)/(.+)\.png$`, `^/t/(\w+)/.*`} {
		if mustParse(t, source).pieces == nil {
			t.Errorf("%s needs a search", source)
		}
	}
}

func FuzzExpr(f *testing.F) {
	f.Add(`^/u/(?<id>\d+)(/.*)?$`, []byte("/u/7/x"))
	f.Add(`(?i)\.(css|js)\b`, []byte("/a.JS?"))
	f.Fuzz(func(t *testing.T, source string, text []byte) {
		if _, err := Parse(source); err == nil {
			if _, err := regexp.Compile("(?s)" + source); err == nil {
				wantLikeRegexp(t, []string{source}, text)
			}
		}
	})
}

func TestExponentiallyManyStatesStayWithinTheBudget(t *testing.T) {
	const source = `(a)[ab]{20}$`
	e := mustParse(t, source)
	var clients sync.WaitGroup
	for seed := range uint64(4) {
		clients.Go(func() {
			r := rand.New(rand.NewPCG(seed, 0))
			for _, length := range []int{30, 300, 300, 300, 3000, 12_000} {
				text := make([]byte, length)
				for i := range text {
					text[i] = "ab"[r.IntN(2)]
				}
				if want := text[length-21] == 'a'; e.Match(text) != want || want && e.AppendGroups(nil, text)[0] != length-21 {
					t.Errorf("a text of %d bytes: want %v", length, want)
				}
			}
		})
	}
	clients.Wait()
	if held := len(e.alone.states) * stateOverhead; held > e.alone.budget {
		t.Errorf("the states hold over %d bytes, with a budget of %d", held, e.alone.budget)
	}
}

func TestLowered(t *testing.T) {
	for source, want := range map[string]bool{`^/Admin$`: true, `^/(aD|aX)min`: true, `(?i)ADMIN`: true, `[A-Z]`: false, `^/[^a]`: false} {
		if got := mustParse(t, source).Lowered().Match([]byte("/admin")); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}

func TestMistakesSayWhatToWrite(t *testing.T) {
	for source, want := range map[string]string{
		`^/(?!api)`: "unless", `(?<=a)b`: "unless", `(a`: "missing closing )", `(a)\1`: "invalid escape",
		strings.Repeat("a", MaxLength+1): "too long", strings.Repeat("a{1000}", 11): "too large",
	} {
		if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", source, err, want)
		}
	}
}
