package importer

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/plateau/internal/lab/scenario"
)

// awkward draws text that means something to YAML, JSON, a URL or a template.
var awkward = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{
		"{{", "}}", "{{seq}}", "{{!a}}", "{{env.HOME}}", "{", "a", "007", "1e3", "null", "~", "true", ": ", " #", "- ", "<<", "*", "&", "!", "|", "%", "+",
		"'", `"`, `\`, "\n", "\r", "\t", " ", "/", "?", "=", ",", "[", "é", "😀", "\u2028", "\u0085", "\ufeff", "\ufffd", "\x01", "\x7f", "---", "${A}",
	}), 0, 5).Draw(t, "pieces"), "")
})

func TestUsersTextArrivesAsItWas(t *testing.T) {
	l := newLoader(t)
	rapid.Check(t, func(t *rapid.T) {
		name, value := awkward.Draw(t, "name"), awkward.Draw(t, "value")
		for contentType, body := range map[string]string{
			"text/plain":                        name + value + ".",
			"text/csv":                          "." + value,
			"application/json":                  "{" + scenario.QuoteJSON(name) + ":[" + scenario.QuoteJSON(value) + "]}",
			"application/x-www-form-urlencoded": url.Values{name: {value}}.Encode(),
		} {
			post, _ := json.Marshal(map[string]string{"mimeType": contentType, "text": body})
			im := mustImport(t, HAR, har(entry(0, "POST", "http://a.test/", 200, "", `"postData": `+string(post)+",", "")), everything)
			program, text := l.load(t, im)
			if got, want := sent(program, 0)[0], "POST /|Content-Type: "+contentType+"|"+body; got != want {
				t.Fatalf("got %q, want %q, from\n%s", got, want, text)
			}
		}
	})
}

func TestLoggedValuesArriveAsTheyWere(t *testing.T) {
	l := newLoader(t)
	rapid.Check(t, func(t *rapid.T) {
		var log string
		var want []string
		for _, value := range rapid.SliceOfN(awkward, 1, 4).Draw(t, "values") {
			escaped := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
			request := "GET /a/1?q=" + escaped + rapid.SampledFrom([]string{"", "&r=" + escaped}).Draw(t, "more")
			log, want = log+logLine(0, request, 200), append(want, request)
		}
		program, text := l.load(t, mustImport(t, AccessLog, log, Options{}))
		var got []string
		for flow := range int64(200) {
			got = append(got, sent(program, flow)...)
		}
		slices.Sort(got)
		slices.Sort(want)
		if got, want = slices.Compact(got), slices.Compact(want); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q, from\n%s", got, want, text)
		}
	})
}

func FuzzEveryImportLoads(f *testing.F) {
	f.Add(visit)
	f.Add(logLine(0, "GET /a/1?q={{x}}&token=t", 200) + logLine(1, "GET /a/2?q=%ff&token=u", 301))
	f.Add(`{"time":"2026-01-02T03:04:05Z","method":"GET","host":"a.test","path":"/a/1","status":200}`)
	f.Add(`curl "a.test/{{$A}}?key=1" -H 'Host: b' -H 'A: {{b}}' -u a:b --json '{"a":[1,"{{c}}"],"pin":1}'; curl a.test -d 'a=b&pw=c'`)
	f.Add("curl ^\"a.test^\" ^\n -F a=b")
	f.Fuzz(func(t *testing.T, input string) {
		for _, read := range []reader{HAR, Curl, AccessLog} {
			if im, err := read(strings.NewReader(input), everything); err == nil {
				newLoader(t).load(t, im)
			}
		}
	})
}
