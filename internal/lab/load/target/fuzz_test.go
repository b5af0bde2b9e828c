package target

import (
	"bufio"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// Every target that is accepted makes one request, which net/http reads as it was meant.
func FuzzTargets(f *testing.F) {
	f.Add("# two\r\nGET http://me:pw@a.test:81/é x?n={{ seq }} HTTP/1.1\r\nX-Id: {{uuid}}\r\nHost: b\r\n\r\nh2c://[::1%25lo]#f")
	f.Add(`{"method":"put","url":"https://bücher.test","header":{"A":["1","2"],"B":"{{seq}}"},"body":"e3tzZXF9fQ=="}`)
	f.Add("// all\n[{\"url\":\"http://a_b/\"},\n{\"url\":\"http://b?c\"}]")
	namesFile := regexp.MustCompile(`(?m)^[^\w"]*@`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\x00") || namesFile.MatchString(strings.ReplaceAll(text, "\r", "\n")) {
			return // it could be any file of this machine's; in UTF-16 too
		}
		targets, err := ReadFile("-", strings.NewReader(text))
		if err != nil && !strings.HasPrefix(err.Error(), "stdin:") {
			t.Fatalf("the error does not say where: %v", err)
		}
		for _, target := range targets {
			if r, err := target.Compile(false); err == nil {
				wantSendable(t, r)
			}
		}
	})
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"a.test", "me:pw@Bücher.test:81/é x?n={{ seq }}#f", "[fe80::1%25lo]:1?a", "a_b./%zz", "<a>", "\u00ad"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		if r, err := (Target{URL: "http://" + rest}).Compile(false); err == nil {
			wantSendable(t, r)
		}
	})
}

func wantSendable(t *testing.T, r *Request) {
	vars := &Vars{Seq: 7}
	host, path := r.Host.Text(vars), r.Path.Text(vars)
	if r.Origin.Host == "" || r.Origin.Port == 0 || host == "" || !httpguts.ValidHostHeader(host) {
		t.Fatalf("it goes to %+v with the Host %q", r.Origin, host)
	}
	// A stray % is sent as it was written, though net/http would refuse it.
	path = strings.ReplaceAll(path, "%", "%25")
	head := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n", r.Method, path, host)
	for _, field := range r.Header {
		head += field.Name + ": " + field.Value.Text(vars) + "\r\n"
	}
	in := bufio.NewReader(strings.NewReader(head + "\r\n"))
	got, err := http.ReadRequest(in)
	if err != nil || got.Method != r.Method || got.RequestURI != path || got.Body != http.NoBody || in.Buffered() > 0 {
		t.Fatalf("net/http reads %q as %+v, %v", head, got, err)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("{{seq}}{{{ token }}} {{other}} {{se{{seq}}q}} {{!a}} {{!}}")
	f.Fuzz(func(t *testing.T, text string) {
		template, err := Scope(nil).Parse(Literal(text))
		if got := template.Text(&Vars{}); utf8.ValidString(text) && (err != nil || got != text) {
			t.Errorf("%q as a literal gives %q, %v", text, got, err)
		}
	})
}

func FuzzFormField(f *testing.F) {
	f.Add("a\"\r\nb=one\r\n--two")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "=@") || strings.Contains(text, "{{") {
			return // a file, or a template
		}
		part, err := ParsePart(text)
		if err != nil {
			return
		}
		body, contentType, _ := Scope(nil).formBody([]Part{part})
		_, params, _ := mime.ParseMediaType(contentType)
		read, err := multipart.NewReader(strings.NewReader(body.Text(&Vars{})), params["boundary"]).NextPart()
		if err != nil {
			t.Fatalf("%q makes a form that cannot be read: %v", text, err)
		}
		if content, err := io.ReadAll(read); err != nil || len(read.Header) != 1 || part.Name+"="+string(content) != text {
			t.Errorf("%q is sent as %q and %q: %v", text, read.Header, content, err)
		}
	})
}

func FuzzTokens(f *testing.F) {
	f.Add("# ours\r\nBearer a.b.c\r\n\"d.e.f\"\n\n\uFEFFg")
	path := filepath.Join(f.TempDir(), "tokens")
	safe := regexp.MustCompile(`^[!-~]+$`)
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		tokens, err := ReadTokens(path)
		if err != nil {
			return
		}
		for n := range int64(len(text)) {
			if token := tokens.At(n); !safe.MatchString(token) {
				t.Fatalf("%q gives the token %q, which cannot stand in a request", text, token)
			}
		}
	})
}
