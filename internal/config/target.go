package config

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// ServerHost as Route.UpstreamHost sends the chosen server's own authority.
const ServerHost = "{server}"

// A Redirect sends the client to a path or a URL.
type Redirect struct {
	To     variable.Template
	Status int
	// Prefix, unless empty, stands in for what the route matched, and the result follows To.
	Prefix string
	// DropsPath keeps the rest of the path from following a To that ends in a slash.
	DropsPath bool
}

func (b *builder) redirect(s *spec.Redirect, phase variable.Phase) *Redirect {
	if s == nil {
		return nil
	}
	if status := b.at(&s.Status); status.usable() {
		if err := checkChoice(strconv.Itoa(s.Status), "301", "302", "303", "307", "308"); err != nil {
			status.fail("%v %v", status, err)
		}
	}
	r := &Redirect{
		To:        parse(b, &s.To, nil, parseLocation),
		Status:    cmp.Or(s.Status, http.StatusFound),
		Prefix:    parse(b, &s.ReplacePrefix, "", parseReplacement),
		DropsPath: !orDefault(s.KeepPath, true),
	}
	b.useVariables(b.at(&s.To), r.To, phase, nil)
	b.checkDollarGroups(&s.To, nil)
	if !b.at(&s.ReplacePrefix).given() {
		b.at(s).require(&s.To, "add a path or a URL")
	} else if _, _, rest := splitURL(sampleURL(r.To)); rest != "" {
		b.at(&s.To).fail("%v has more than a scheme and a host, but replace_prefix makes the path; end it after the host", b.at(&s.To))
	}
	return r
}

// shortHost matches {host}, the short form of {request.host}.
var shortHost = regexp.MustCompile(`^(https?://|\{request\.scheme\}://)\{host\}([:/?#{]|$)`)

func parseLocation(text string) (variable.Template, error) {
	t, err := parseTemplate(shortHost.ReplaceAllString(text, "${1}{request.host}$2"))
	if err != nil {
		return nil, err
	}
	scheme, authority, rest := splitURL(sampleURL(t))
	switch {
	case scheme == "":
		return t, checkTarget(t, "is neither a path nor a URL; write it like /new/ or https://example.com/new/")
	case authority == "" && !t.Constant():
		return nil, errors.New("would let a client choose the host; write the host, or look it up in a table under variables")
	}
	if _, _, err := splitAuthority(authority); err != nil {
		return nil, err
	}
	return t, cmp.Or(checkURLText(rest), checkQueryEnds(t))
}

// target reads the path and query that take the place of a request's.
func (b *builder) target(s *string, phase variable.Phase) variable.Template {
	t, ok := tryParse(b, s, func(text string) (variable.Template, error) {
		t, err := parseTemplate(text)
		if err != nil {
			return nil, err
		}
		if strings.Contains(sampleURL(t), "#") {
			return nil, errors.New("has a fragment, which servers are never sent; remove it")
		}
		return t, checkTarget(t, "is not a path; write it like /new/{path.id}?a=b")
	})
	if !ok || !b.useVariables(b.at(s), t, phase, nil) {
		return nil
	}
	b.checkDollarGroups(s, nil)
	return t
}

func checkTarget(t variable.Template, otherwise string) error {
	if len(t) == 0 {
		return errors.New(otherwise)
	}
	switch first := t[0]; {
	case first.Kind == variable.Literal && strings.HasPrefix(first.Text, "/") && !strings.HasPrefix(first.Text, "//"):
	case first.Kind.IsTarget(), first.Kind == variable.RequestPath, first.Kind == variable.Path, first.Kind == variable.Var:
	default:
		return errors.New(otherwise)
	}
	return cmp.Or(checkURLText(sampleURL(t)), checkQueryEnds(t))
}

// checkQueryEnds refuses text that would land in the path or in the query, as the client chooses.
func checkQueryEnds(t variable.Template) error {
	var inQuery, mayBeInQuery bool
	for _, part := range t {
		switch {
		case mayBeInQuery && (part.Kind != variable.Literal || strings.ContainsAny(part.Text, "?&")):
			return errors.New("goes on after a query that may be missing; write it like {request.path}?a=b&{request.query}")
		case part.Kind == variable.Literal:
			inQuery = inQuery || strings.Contains(part.Text, "?")
		case part.Kind.IsTarget() || part.Kind == variable.RequestSearch:
			mayBeInQuery = !inQuery
		}
	}
	return nil
}

// sampleURL fills in a template as a usual request would, so that its own text can be checked.
// The request's host is sampleHost, and a whole path is samplePath.
func sampleURL(t variable.Template) string {
	var url string
	for i, part := range t {
		scheme, _, rest := splitURL(url)
		inHost, after := scheme != "" && rest == "", t.After(i)
		switch kind := part.Kind; {
		case kind == variable.Literal:
			url += part.Text
		case url == "" && strings.HasPrefix(after, "://") && (kind == variable.RequestScheme || kind == variable.Var):
			url += "http"
		case kind == variable.RequestHost, kind == variable.RequestAuthority, kind == variable.UpstreamHost,
			kind == variable.Header && strings.EqualFold(part.Text, "Host"):
			url += sampleHost
		case kind == variable.RequestPath || kind.IsTarget():
			url += samplePath
		case kind == variable.RequestSearch:
			url += "?q"
		case kind.IsNumber() || kind == variable.Var && strings.HasSuffix(url, ":"):
			url += "1"
		case inHost && (kind == variable.Var && strings.HasSuffix(url, "/") || variable.IsLabel(url[len(url)-1], after)):
			url += "label"
		case inHost || url == "":
			url += "/value"
		default:
			url += "value"
		}
	}
	return url
}

const sampleHost, samplePath = "request-host", "/request-path"

// splitURL returns no scheme and no authority unless url is an http or https URL.
func splitURL(url string) (scheme, authority, rest string) {
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok || scheme != "http" && scheme != "https" {
		return "", "", url
	}
	end := strings.IndexAny(rest+"/", "/?#")
	return scheme, rest[:end], rest[end:]
}

// HasVariableHost reports whether the Host that goes upstream depends on the request.
func (r *Route) HasVariableHost() bool {
	return r.UpstreamHost != ServerHost && strings.Contains(r.UpstreamHost, "{")
}

func (b *builder) upstreamHost(s *string, inherited string) string {
	host, ok := tryParse(b, s, parseUpstreamHost)
	if !ok {
		return inherited
	}
	b.useVariables(b.at(s), MustTemplate(host), variable.Routed, nil)
	return host
}

func parseUpstreamHost(text string) (string, error) {
	switch text {
	case ServerHost, "{upstream.host}":
		return ServerHost, nil
	case "{client}", "{request.authority}":
		return "", nil
	}
	t, err := parseTemplate(text)
	if err != nil {
		return "", err
	}
	var sample string
	for _, part := range t {
		if part.Kind == variable.Literal {
			sample += part.Text
		} else if strings.HasSuffix(sample, ":") {
			sample += "1"
		} else {
			sample += "label"
		}
	}
	if _, _, err := splitAuthority(sample); err != nil {
		return "", errors.New(`is not a host; write it like api.internal:8080, or as "{server}" or "{client}"`)
	}
	return text, nil
}

// MustTemplate returns the template of a header's value or a host in a checked Config. Those
// are kept as text, since routes are compared by them.
func MustTemplate(text string) variable.Template {
	t, err := parseTemplate(text)
	if err != nil {
		panic("config: a checked value " + err.Error())
	}
	return t
}
