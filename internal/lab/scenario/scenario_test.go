package scenario

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/testkit/manual"
)

// read saves a scenario beside a users.csv, and reads it.
func read(t testing.TB, text string) (*File, error) {
	dir := t.TempDir()
	for name, content := range map[string]string{"s.yaml": text, "users.csv": "name,password\nann,hunter2\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Read(filepath.Join(dir, "s.yaml"))
}

func compile(t testing.TB, text string) (*Program, error) {
	f, err := read(t, text)
	if err != nil {
		return nil, err
	}
	return f.Compile(target.Target{URL: "https://shop.test/v1/"}, "", false)
}

// begin returns the first flow of a scenario.
func begin(t *testing.T, text string) (*Session, []*Action) {
	t.Helper()
	p, err := compile(t, text)
	if err != nil {
		t.Fatal(err)
	}
	s := new(Session)
	return s, s.Begin(p, p.NewUser(0), 0)
}

func TestMistakesNameTheirLine(t *testing.T) {
	const step = "data: {users: users.csv, ids: [1]}\nflows:\n- steps:\n  - get: /\n    "
	for text, want := range map[string]string{
		"flow: []":                                                `:1: unknown key "flow"; did you mean "flows"?`,
		"flows: []":                                               ":1: there are no flows",
		"flows:\n- {weight: 0}":                                   ":2: weight must be a number above zero",
		"flows:\n- name: a":                                       ":2: this flow has no steps",
		"flows:\n- steps: [{think: 1s}]":                          ":2: this step sends nothing",
		"flows:\n- steps: [{get: items}]":                         ":2: a path starts with /",
		"flows:\n- steps: [{get: /{{id}}}]":                       "put a value that has braces in quotes",
		"\ndata: {users: none.csv}":                               "s.yaml:2: ",
		step + "post: /":                                          ":4: this step has two methods",
		step + "get: /":                                           `:5: "get" is set twice`,
		step + "think: 2":                                         `:5: "2" is not a think time`,
		step + "json: {a: {{ids}}}":                               ":5: put a value that starts with {{ in quotes",
		step + `json: '{"a": 1}'`:                                 ":5: this would send one JSON string",
		step + "body: '{{user.name}}'":                            `:5: {{user.name}} has no value here; did you mean "users"?`,
		step + "body: '{{users.pasword}}'":                        `has no column "pasword"; did you mean "password"?`,
		step + "body: '{{ids.id}}'":                               ":5: ids is a list of values",
		step + "body: '{{env.NO_A}}{{env.PATH}}{{env.NO_B}}'":     ":5: the environment variable NO_A is not set, or is empty; export it before the run, and also NO_B",
		step + "body: '{{env.PLATEAU_UNSET}}'":                    ":5: the environment variable PLATEAU_UNSET is not set",
		step + "take: {a: {json: 'b[*].c'}}":                      `:5: "b[*].c" is not a path`,
		step + "take: {a: {pattern: '('}}":                        ":5: error parsing regexp",
		step + "take: {a: token}":                                 ":5: a takes keys and values",
		step + "take: {a: {json: a}}\n- steps: [{get: '/{{a}}'}]": ":6: {{a}} has no value here",
		step + "slo: a\n  - {get: /, slo: b}":                     `:6: "GET /" has another objective`,
	} {
		if _, err := compile(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestValuesStayTextWhereverTheyLand(t *testing.T) {
	s, steps := begin(t, `
data: {v: [x]}
flows:
- steps:
  - {post: "/a/{{v}}/b?p={{v}}", query: {q: "& {{v}}"}, headers: {X: "{{v}}"}, json: {'"': "<{{v}}>", n: 1.50, id: 007}}
  - {post: /, form: {f: "{{v}}", g: "="}}
  - {post: /, headers: {Content-Type: application/json}, body: '[{{v}}]'}`)
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"..", "{{seq}}", "a\r\nB: c", "007", "1+1 %41"})).Draw(t, "value")
		s.Vars.Values[0] = []byte(value)
		address, urlErr := url.ParseRequestURI(steps[0].Path.Text(&s.Vars))
		form, formErr := url.ParseQuery(steps[1].Body.Text(&s.Vars))
		var body map[string]any
		if err := json.Unmarshal([]byte(steps[0].Body.Text(&s.Vars)), &body); err != nil || urlErr != nil || formErr != nil {
			t.Fatal(err, urlErr, formErr)
		}
		got := []any{address.Path, strings.Count(address.EscapedPath(), "/"), address.Query(), form, body}
		want := []any{"/v1/a/" + value + "/b", 4, url.Values{"p": {value}, "q": {"& " + value}}, url.Values{"f": {value}, "g": {"="}}, map[string]any{`"`: "<" + value + ">", "n": 1.5, "id": "007"}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
		if header, raw := steps[0].Header[0].Value.Text(&s.Vars), steps[2].Body.Text(&s.Vars); !httpguts.ValidHeaderFieldValue(header) || !json.Valid([]byte(raw)) {
			t.Fatalf("got %q and %q", header, raw)
		}
	})
}

func TestTake(t *testing.T) {
	const body = `{"items": [{"id": 12345678901234567890, "a.b": "q\"\u00e9"}], "none": null}`
	fields := httpmsg.Fields{{Name: []byte("location"), Value: []byte("/orders/42")}, {Name: []byte("set-cookie"), Value: []byte("csrf=c1")}}
	for take, want := range map[string]string{
		"json: 'items[0].id'": "12345678901234567890", "json: items.0.id": "12345678901234567890", `json: '$.items[0]["a.b"]'`: `q"é`,
		`header: Location, pattern: '\d+'`: "42", "cookie: csrf": "c1", `pattern: '"id": (\d{3})'`: "123",
		"json: none": "", "json: 'items[1].id'": "", "json: items.#": "", "header: X": "", "pattern: zz": "",
	} {
		s, steps := begin(t, "flows: [{steps: [{get: /, take: {v: {"+take+"}}}]}]")
		s.KeepCookies(steps[0], &httpmsg.Request{Host: []byte("shop.test"), Target: []byte("/")}, fields)
		if err := s.Check(steps[0], fields, []byte(body)); string(s.Vars.Values[0]) != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", take, s.Vars.Values[0], err, want)
		}
	}
}

func TestCookiesGoWhereABrowserSendsThem(t *testing.T) {
	s, steps := begin(t, "flows: [{steps: [{get: /}, {get: 'http://shop.test/'}]}]")
	request := func(host, path string) *httpmsg.Request {
		return &httpmsg.Request{Host: []byte(host), Target: []byte(path)}
	}
	for _, line := range []string{
		"a=0; Path=/", `a={"n":1}; Path=/`, "here=1", "wide=1; Domain=.shop.test; Path=/; Secure", "foreign=1; Domain=other.test",
		"gone=1; Path=/", "gone=; Path=/; Max-Age=0", "old=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
	} {
		s.KeepCookies(steps[0], request("shop.test:8443", "/cart/add"), httpmsg.Fields{{Name: []byte("Set-Cookie"), Value: []byte(line)}})
	}
	for _, c := range []struct {
		step             int
		host, path, want string
	}{
		{0, "shop.test", "/cart?x", `here=1; a={"n":1}; wide=1`}, {0, "shop.test", "/carts", `a={"n":1}; wide=1`},
		{0, "www.shop.test", "/", "wide=1"}, {0, "myshop.test", "/", ""}, {0, "other.test", "/cart", ""}, {1, "shop.test", "/", `a={"n":1}`},
	} {
		if got := string(s.AppendCookies(nil, nil, steps[c.step], request(c.host, c.path))); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestACookieThatIsSetReplacesTheOneWritten(t *testing.T) {
	s, steps := begin(t, "flows: [{steps: [{get: /}]}]")
	request := &httpmsg.Request{Host: []byte("shop.test"), Target: []byte("/")}
	for _, line := range []string{"sid=new", "theme=dark; Path=/admin"} {
		s.KeepCookies(steps[0], request, httpmsg.Fields{{Name: []byte("Set-Cookie"), Value: []byte(line)}})
	}
	if got := string(s.AppendCookies(nil, []byte("sid=old;theme=light; sid2=x"), steps[0], request)); got != "theme=light; sid2=x; sid=new" {
		t.Errorf("got %s", got)
	}
}

func TestAFragmentDoesNotHideTheQuery(t *testing.T) {
	s, steps := begin(t, "flows: [{steps: [{get: '/a#top?', query: {q: 1}}]}]")
	if got := steps[0].Path.Text(&s.Vars); got != "/v1/a?q=1" {
		t.Errorf("got %s", got)
	}
}

func TestRepeatsCountTowardsTheLimitOnSteps(t *testing.T) {
	_, err := compile(t, "flows:\n- steps:\n  - websocket: /\n"+strings.Repeat("  - {send: a, repeat: 10000}\n", 20))
	if err == nil || !strings.Contains(err.Error(), ":13: a scenario may have at most 100,000 steps") {
		t.Errorf("got %v", err)
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const rows = `[["ann" "007"] ["bo" " a,b"]]`
	for text, want := range map[string]string{
		"name,pin_code\nann,007\nbo,\" a,b\"":                                              rows,
		"sep=;\nUsers, \"new\" ones\n\n;Name;Pin Code;\n; ann ;007;\n;;;\n;bo;\" a,b\";\n": rows,
		"pin_code\tname\n007\tann\npin_code\tname\n# more\n\" a,b\"\tbo\n":                 rows,
		"name,pin_code\nann,007\nbo,a,b":                                                   "f:3: this row has 3 values",
		"name,pin_code\nann,007\nTotal":                                                    "f:3: this row has 1 value",
		"name,pin_code\nann,\"007\nbo,1":                                                   "f:2: the quotes do not match",
		"name,pin_code,name\n1,2,3":                                                        `f:1: two columns are named "name"`,
		"name,pin_code\n":                                                                  "f:1: there are no rows",
		"ann,007":                                                                          `f has no column "name"`,
		"":                                                                                 `f has no column "name"`,
	} {
		got, err := readCSV("f", text, []string{"name", "pin_code"})
		if err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && fmt.Sprintf("%q", got) != want {
			t.Errorf("%q: got %q, %v; want %s", text, got, err, want)
		}
	}
}

func TestWhatIsMarshalledReadsTheSame(t *testing.T) {
	want := Scenario{
		Data:    map[string]Data{"users": {File: "users.csv"}, "ids": {Values: []string{"007", "no", "null", "", "a, b"}}, "one": {Values: []string{"1"}}, "rows": {Rows: []map[string]string{{"a": "1e3"}}}},
		Headers: map[string]string{"X": "{{env.X}}"},
		Setup:   []Step{{Post: "/login", Form: map[string]string{"a": ""}, Take: map[string]Take{"t": {JSON: "t"}}}},
		Users:   2,
		Flows: []Flow{{Name: "f", Weight: 0.5, Steps: []Step{
			{Put: "/{{ids}}", JSON: `{"z":[1.50,null,true,"true","😀\n",1e3],"a":{},"<<":12345678901234567890123}`, Think: Think{time.Second, time.Minute}, SLO: "p99=1s"},
			{Get: "/", Body: " a\r\n\tb", Expect: Expect{Status: List{"201"}, Contains: List{"a", "b"}}},
			{GRPC: "a.B/C", Stream: target.Stream{Events: 2, Duration: time.Minute}},
			{Send: `{"a":1}`, Await: "b", Repeat: 2},
		}}},
	}
	text, err := want.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	f, err := read(t, string(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	if diff := cmp.Diff(want, f.Scenario); diff != "" {
		t.Errorf("%s\n%s", diff, text)
	}
}

func TestTheManualsExamplesCompile(t *testing.T) {
	t.Setenv("API_KEY", "k")
	examples := 0
	for _, block := range manual.Read(t, "docs/scenarios.md").Blocks() {
		if block.Language != "yml" {
			continue
		}
		examples++
		if _, err := compile(t, block.Text); err != nil {
			t.Error(err)
		}
	}
	if examples == 0 {
		t.Error("found no example")
	}
}

func FuzzCSV(f *testing.F) {
	f.Add("title\nA;b\n\"1\n2\"; 3\n;\n")
	f.Fuzz(func(t *testing.T, text string) {
		if rows, err := readCSV("f", text, []string{"a", "b"}); err == nil && len(rows) == 0 || err != nil && !strings.HasPrefix(err.Error(), "f") {
			t.Errorf("got %q, %v", rows, err)
		}
	})
}
