package target

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"regexp"
	"strings"
	"testing"
)

// render returns a request much as it goes out, with its origin first.
func render(r *Request, vars *Vars) string {
	lines := []string{r.Origin.Scheme + " " + r.Origin.String(), r.Method + " " + r.Path.Text(vars), "Host: " + r.Host.Text(vars)}
	for _, field := range r.Header {
		if line := field.Name + ": " + field.Value.Text(vars); line != "User-Agent: plateau" {
			lines = append(lines, line)
		}
	}
	return strings.Join(append(lines, r.Body.Text(vars)), "|")
}

func TestCompile(t *testing.T) {
	for _, c := range []struct {
		Target
		tokens bool
		want   string
	}{
		{Target{URL: " HTTP://Example.com "}, false, "http example.com:80|GET /|Host: example.com|"},
		{Target{URL: "https://a_b:8443?x#part"}, false, "https a_b:8443|GET /?x|Host: a_b:8443|"},
		{Target{URL: "h2c://[fe80::1%25lo]:81//q/%2F/../x?a=%zz;b"}, false, "h2c [fe80::1%lo]:81|GET //q/%2F/../x?a=%zz;b|Host: [fe80::1]:81|"},
		{Target{URL: "http://bücher.test/é a"}, false, "http xn--bcher-kva.test:80|GET /%C3%A9%20a|Host: xn--bcher-kva.test|"},
		{Target{URL: "http://u:p%40@a/"}, false, "http a:80|GET /|Host: a|Authorization: Basic dTpwQA==|"},
		{Target{URL: "http://a/", Header: []Field{{"host", "x"}, {"user-agent", "mine"}}}, false, "http a:80|GET /|Host: x|user-agent: mine|"},
		{Target{URL: "http://a/", Body: []byte("hi"), Header: []Field{{"Content-Length", "2"}}}, false, "http a:80|POST /|Host: a|hi"},
		{
			Target{Method: " put", URL: "http://a/{{ seq }}", Header: []Field{{"N", "{{seq}}"}}, Body: []byte(`{"a":{{seq}},"b":"{{!other}}"}`)},
			false, `http a:80|PUT /7|Host: a|N: 7|{"a":7,"b":"{{other}}"}`,
		},
		{Target{URL: "http://a/", Body: []byte("\xff{{a}}{{!b}}")}, false, "http a:80|POST /|Host: a|\xff{{a}}{{!b}}"},
		{Target{URL: "http://a/"}, true, "http a:80|GET /|Host: a|Authorization: Bearer T|"},
		{Target{URL: "http://a/", Header: []Field{{"X-Key", "{{token}}"}}}, true, "http a:80|GET /|Host: a|X-Key: T|"},
	} {
		r, err := c.Compile(c.tokens)
		if err != nil {
			t.Errorf("%s: %v", c.URL, err)
		} else if got := render(r, &Vars{Seq: 7, Token: "T"}); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	header := func(name, value string) Target { return Target{URL: "http://a/", Header: []Field{{name, value}}} }
	for _, c := range []struct {
		Target
		want string
	}{
		{Target{URL: "localhost:8080/x"}, "must start with http://"},
		{Target{URL: "ftp://u:hunter2@a/"}, "must start with http://"},
		{Target{URL: "http://u:hunter2/x@a/"}, "no valid host"},
		{Target{URL: "http:///x"}, "no valid host"},
		{Target{URL: "http://a:99999/"}, "port must be"},
		{Target{URL: "http://{{seq}}.a/"}, "not in the host"},
		{Target{URL: "http://a/{{id}}"}, `"{{id}}" is none of`},
		{Target{URL: "http://a/", Body: []byte("{\n\"a\": \"{{$guid}}\"}")}, `line 2 of the body: "{{$guid}}" is none of`},
		{Target{URL: "http://a/", Form: []Part{{Name: "a", Content: []byte("{{ UUID }}")}}}, `"{{UUID}}" is none of`},
		{header("X-Id", "{{.RequestNumber}}"), `header X-Id: "{{.RequestNumber}}" is none of`},
		{Target{URL: "http://a/x\r\nB: c"}, "control character"},
		{Target{URL: "http://a/{{token}}", Source: "f:3"}, "f:3: {{token}} needs a file"},
		{Target{URL: "http://a/", Method: "GET."}, "not a method"},
		{Target{URL: "http://a/", Body: []byte("x"), Form: []Part{{Name: "a"}}}, "a form sets the body"},
		{header("Cookie", "hunter2\r\nB: c"), "line break"},
		{header("A B", "c"), "not a header name"},
		{header("Host", "a b"), "not a value for Host"},
		{header("Content-Length", "5"), "the body has 0 bytes"},
		{header("Transfer-Encoding", "chunked"), "cannot be set"},
	} {
		_, err := c.Compile(false)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q and no password", c.Target, err, c.want)
		}
	}
	if _, err := header("Authorization", "x").Compile(true); err == nil {
		t.Error("tokens were silently left unused")
	}
}

func TestATargetsOwnHeaderBeatsTheDefault(t *testing.T) {
	own := Target{URL: "http://a/", Header: []Field{{"a", "own"}}}
	r, err := own.WithDefaults(Target{Method: "PUT", Header: []Field{{"A", "x"}, {"B", "1"}, {"B", "2"}}}).Compile(false)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := render(r, &Vars{}), "http a:80|PUT /|Host: a|a: own|B: 1|B: 2|"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestUUIDIsNewForEachRequestAndSameWithinIt(t *testing.T) {
	template, _ := Scope(nil).Parse("{{uuid}} {{uuid}}")
	first, second, _ := strings.Cut(template.Text(&Vars{}), " ")
	version4 := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	if first != second || !version4.MatchString(first) || strings.Contains(template.Text(&Vars{}), first) {
		t.Errorf("got %s and %s", first, second)
	}
}

func TestFormsFillFieldsButLeaveFilesAlone(t *testing.T) {
	const content = "\x00\xff{{seq}}\r\n"
	var form []Part
	for _, text := range []string{"id=n{{seq}}!", "photo=@" + write(t, "a.bin", content) + ";type=image/x"} {
		part, err := ParsePart(text)
		if err != nil {
			t.Fatal(err)
		}
		form = append(form, part)
	}
	body, contentType, _ := Scope(nil).formBody(form)
	_, params, _ := mime.ParseMediaType(contentType)
	reader := multipart.NewReader(bytes.NewReader(body.Bytes(nil, &Vars{Seq: 7})), params["boundary"])
	for _, want := range []string{"id|||n7!", "photo|a.bin|image/x|" + content} {
		part, err := reader.NextPart()
		if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(part)
		if got := strings.Join([]string{part.FormName(), part.FileName(), part.Header.Get("Content-Type"), string(data)}, "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
