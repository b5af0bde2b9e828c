// Package target describes the requests that a load run sends, and reads them
// from files. It opens no socket.
package target

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/internal/lab/result"
)

// A Target is a request as the user wrote it. Its path, query, header values
// and body may hold {{seq}}, {{uuid}} and {{token}}.
type Target struct {
	// Method is GET when empty, or POST if there is a body.
	Method string
	URL    string
	Header []Field
	Body   []byte
	// Form is sent as multipart/form-data, in place of Body.
	Form []Part
	// BodyType is the media type of Body, and its Content-Type unless Header has one.
	BodyType string
	// Scope gives more placeholders a meaning. It may be nil.
	Scope Scope
	// Link means that the path starts with one of them, whose value is a whole path or URL.
	Link bool
	// Call names a gRPC method at the URL's host. Body is then its message, as JSON.
	Call string
	// Stream, unless zero, has the reply read as events.
	Stream Stream
	// Await is text that marks the reply on a WebSocket. Empty means the next message.
	Await string
	// Source says where the target was written, for errors. It may be empty.
	Source string
}

// A Field is one header line.
type Field struct{ Name, Value string }

// ParseField reads "Name: value". Its errors never quote the value, which may
// be a credential.
func ParseField(line string) (Field, error) {
	name, value, ok := strings.Cut(line, ":")
	if !ok {
		return Field{}, errors.New(`a header is written "Name: value"`)
	}
	field := Field{strings.TrimSpace(name), strings.Trim(value, " \t")}
	return field, field.check()
}

func (f Field) check() error {
	if !httpguts.ValidHeaderFieldName(f.Name) {
		return fmt.Errorf("%.40q is not a header name", f.Name)
	}
	if !httpguts.ValidHeaderFieldValue(f.Value) {
		return fmt.Errorf("the value of %s holds a line break or another control character", f.Name)
	}
	return nil
}

// WithDefaults returns t with the method, headers and body of defaults
// wherever it has none of its own.
func (t Target) WithDefaults(defaults Target) Target {
	t.Method = cmp.Or(t.Method, defaults.Method)
	if !t.hasBody() {
		t.Body, t.Form = defaults.Body, defaults.Form
	}
	own := t
	t.Header = slices.Clip(t.Header)
	for _, field := range defaults.Header {
		if !own.has(field.Name) {
			t.Header = append(t.Header, field)
		}
	}
	return t
}

func (t Target) hasBody() bool { return len(t.Body) > 0 || len(t.Form) > 0 }

func (t Target) has(name string) bool {
	_, ok := t.Lookup(name)
	return ok
}

// Lookup returns the first value of a header.
func (t Target) Lookup(name string) (value string, ok bool) {
	i := slices.IndexFunc(t.Header, func(f Field) bool { return strings.EqualFold(f.Name, name) })
	if i < 0 {
		return "", false
	}
	return t.Header[i].Value, true
}

// Accepting returns t with an Accept-Encoding, unless that is empty, or t has one or is a gRPC call.
func (t Target) Accepting(encoding string) Target {
	if encoding == "" || t.Call != "" {
		return t
	}
	return t.WithDefaults(Target{Header: []Field{{"Accept-Encoding", encoding}}})
}

// A Protocol is what a request speaks on top of HTTP, where that decides whether it succeeded.
type Protocol uint8

// The protocols, which a request's Content-Type and scheme tell apart.
const (
	PlainHTTP Protocol = iota
	GRPC
	GRPCWeb
	GRPCWebText
	WebSocket
)

func protocolOf(contentType string) Protocol {
	switch rest, ok := strings.CutPrefix(strings.ToLower(contentType), "application/grpc"); {
	case !ok:
		return PlainHTTP
	case strings.HasPrefix(rest, "-web-text"):
		return GRPCWebText
	case strings.HasPrefix(rest, "-web"):
		return GRPCWeb
	}
	return GRPC
}

// A Request is a checked Target, ready to be filled in and sent.
type Request struct {
	Method string
	Origin Origin
	// Path is the request target, with its query.
	Path Template
	Host Template
	// Header has neither Host nor Content-Length.
	Header []TemplateField
	Body   Template
	// Close means that the user asked for "Connection: close".
	Close    bool
	Protocol Protocol
	// These are as in Target.
	Call   string
	Stream Stream
	Await  Template
}

// A TemplateField is a header line whose value may vary.
type TemplateField struct {
	Name  string
	Value Template
}

// methodName is stricter than HTTP, to which a stray "GET." is a method too.
var methodName = regexp.MustCompile(`^[A-Z][A-Z0-9_-]*$`)

// Compile checks t and prepares it. With tokens, a target that has no
// {{token}} sends one as "Authorization: Bearer".
func (t Target) Compile(tokens bool) (*Request, error) {
	request, err := t.compile(tokens)
	if err != nil && t.Source != "" {
		err = fmt.Errorf("%s: %w", t.Source, err)
	}
	return request, err
}

func (t Target) compile(tokens bool) (*Request, error) {
	address, err := parseURL(t.URL)
	if err != nil {
		return nil, err
	}
	contentType, _ := t.Lookup("Content-Type")
	r := &Request{
		Method:   strings.ToUpper(strings.TrimSpace(t.Method)),
		Origin:   address.origin,
		Host:     Template{[]piece{{text: []byte(address.authority)}}},
		Protocol: protocolOf(contentType),
	}
	if r.Path, err = t.Scope.parsePath(address.path, t.Link); err != nil {
		return nil, err
	}
	bodyType, err := t.setProtocol(r, cmp.Or(t.BodyType, contentType))
	if err != nil {
		return nil, err
	}
	if r.Await, err = t.Scope.Parse(t.Await); err != nil {
		return nil, err
	}
	if r.Body, err = t.Scope.parse(t.Body, bodySyntax(bodyType)); err != nil {
		return nil, err
	}
	switch {
	case r.Method == "" && t.hasBody():
		r.Method = http.MethodPost
	case r.Method == "":
		r.Method = http.MethodGet
	case r.Method == http.MethodConnect || !methodName.MatchString(r.Method):
		return nil, fmt.Errorf("%.40q is not a method that can be sent", t.Method)
	}

	implied := []Field{{"User-Agent", "plateau"}}
	if user := address.user; user != nil {
		password, _ := user.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		implied = append(implied, Field{"Authorization", "Basic " + basic})
	}
	if len(t.Form) > 0 {
		if len(t.Body) > 0 || t.has("Content-Type") {
			return nil, errors.New("a form sets the body and its Content-Type; leave those out")
		}
		if r.Body, t.BodyType, err = t.Scope.formBody(t.Form); err != nil {
			return nil, err
		}
	}
	if t.Call != "" {
		// A Content-Type that was written describes the JSON, which is not what is sent.
		t.Header = slices.DeleteFunc(slices.Clone(t.Header), func(f Field) bool { return strings.EqualFold(f.Name, "Content-Type") })
		t.BodyType = "application/grpc"
	}
	if t.BodyType != "" {
		implied = append(implied, Field{"Content-Type", t.BodyType})
	}
	t = t.WithDefaults(Target{Header: implied})
	for _, field := range t.Header {
		if err := r.addField(field, t.Scope); err != nil {
			return nil, err
		}
	}

	switch usesToken := r.uses(tokenVar); {
	case usesToken && !tokens:
		return nil, errors.New("{{token}} needs a file of tokens; name one with --tokens")
	case tokens && !usesToken && t.has("Authorization"):
		return nil, errors.New("the request has an Authorization header already; write {{token}} where the tokens go")
	case tokens && !usesToken:
		return r, r.addField(Field{"Authorization", "Bearer {{token}}"}, nil)
	}
	return r, nil
}

func (r *Request) addField(field Field, scope Scope) error {
	if err := field.check(); err != nil {
		return err
	}
	value, err := scope.parse([]byte(field.Value), always(escapeField))
	if err != nil {
		return fmt.Errorf("header %s: %w", field.Name, err)
	}
	switch strings.ToLower(field.Name) {
	case "host":
		if sample := value.Text(&Vars{}); sample == "" && !value.uses(scopeVar) || !httpguts.ValidHostHeader(sample) {
			return fmt.Errorf("%.80q is not a value for Host", field.Value)
		}
		r.Host = value
		return nil
	case "content-length":
		// Commands copied from a browser carry one.
		if size := strconv.Itoa(len(r.Body.Bytes(nil, &Vars{}))); field.Value != size {
			return fmt.Errorf("the body has %s bytes, which is not its Content-Length; leave that header out", size)
		}
		return nil
	case "transfer-encoding", "upgrade":
		return fmt.Errorf("the %s header cannot be set: requests are sent whole, with a length", field.Name)
	case "te":
		if r.Protocol == GRPC {
			return nil // every call says "TE: trailers"
		}
	case "connection":
		r.Close = r.Close || httpguts.HeaderValuesContainsToken([]string{field.Value}, "close")
		return nil
	}
	r.Header = append(r.Header, TemplateField{field.Name, value})
	return nil
}

func (r *Request) uses(v variable) bool {
	return r.Path.uses(v) || r.Host.uses(v) || r.Body.uses(v) || r.Await.uses(v) ||
		slices.ContainsFunc(r.Header, func(f TemplateField) bool { return f.Value.uses(v) })
}

// Redacted returns the URL and header lines of t without their credentials.
func (t Target) Redacted() (url string, header []string) {
	for _, field := range t.Header {
		header = append(header, field.Name+": "+result.RedactHeader(field.Name, field.Value))
	}
	if url = strings.TrimSpace(t.URL); t.Call != "" {
		url = strings.TrimRight(url, "/") + "/" + strings.TrimPrefix(t.Call, "/")
	}
	return result.RedactURL(url), header
}
