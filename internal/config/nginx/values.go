package nginx

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A value is text as it will be for a request: literal parts, and Plateau's variables.
type value = variable.Template

// A binding gives a variable's value. It runs only if that is used, since it may add a table to the config.
type binding func() (value, error)

func bound(v value, err error) binding { return func() (value, error) { return v, err } }

func literal(text string) value        { return variable.Text(text) }
func ofKind(k variable.Kind) value     { return value{{Kind: k}} }
func is(v value, k variable.Kind) bool { return len(v) == 1 && v[0].Kind == k }

const maxValueLength = 1 << 20

func concat(values ...value) (joined value) {
	for _, part := range slices.Concat(values...) {
		if n := len(joined) - 1; n >= 0 && part.Kind == variable.Literal && joined[n].Kind == variable.Literal {
			joined[n].Text += part.Text
		} else {
			joined = append(joined, part)
		}
	}
	return joined
}

// start returns the literal text at the start of v.
func start(v value) string {
	if len(v) > 0 && v[0].Kind == variable.Literal {
		return v[0].Text
	}
	return ""
}

// dropStart returns v without the first n bytes of its literal start.
func dropStart(v value, n int) value {
	if n == 0 {
		return v
	}
	return concat(literal(v[0].Text[n:]), v[1:])
}

// cutPrefix is strings.CutPrefix for values.
func cutPrefix(v, prefix value) (rest value, ok bool) {
	for _, part := range prefix {
		switch {
		case part.Kind == variable.Literal && strings.HasPrefix(start(v), part.Text):
			v = dropStart(v, len(part.Text))
		case len(v) > 0 && v[0] == part:
			v = v[1:]
		default:
			return nil, false
		}
	}
	return v, true
}

// cut splits v at the first sep in its literal parts.
func cut(v value, sep string) (before, after value, found bool) {
	for i, part := range v {
		if head, tail, ok := strings.Cut(part.Text, sep); ok && part.Kind == variable.Literal {
			return concat(v[:i], literal(head)), concat(literal(tail), v[i+1:]), true
		}
	}
	return v, nil, false
}

func render(v value, escape func(string) string) string {
	var text strings.Builder
	for _, part := range v {
		if part.Kind == variable.Literal {
			part.Text = escape(part.Text)
		}
		text.WriteString(part.String())
	}
	return text.String()
}

// text writes v for a key that takes variables.
func text(v value) string { return render(v, variable.Escape) }

var strayPercent = regexp.MustCompile(`%([^0-9a-fA-F]|.[^0-9a-fA-F]|.?$)`)

// urlText writes v for a key that takes a path or a URL.
func urlText(v value) string {
	return render(v, func(text string) string {
		text = strayPercent.ReplaceAllString(text, "%25$1")
		return string(httpmsg.AppendEscaped(nil, []byte(text), func(c byte) bool {
			return c > ' ' && c <= '~' && !strings.ContainsRune(`\{}$`, rune(c))
		}))
	})
}

// shape returns a regular expression for the texts that v can be.
func shape(v value) string {
	expr := "^"
	for _, part := range v {
		switch part.Kind {
		case variable.Literal:
			expr += regexp.QuoteMeta(part.Text)
		case variable.RequestPath, variable.RequestTarget, variable.OriginalTarget:
			expr += "/.*"
		default:
			expr += ".*"
		}
	}
	return expr + "$"
}

var reference = regexp.MustCompile(`\$is_args\$(?:args|query_string)\b|\$[1-9]|\$\{\w+\}|\$\w+`)

func variableName(reference string) string { return strings.ToLower(strings.Trim(reference, "${}")) }

// expand fills in nginx's variables. With an error, the value lacks those that have no counterpart.
func (im *importer) expand(st state, source string) (v value, err error) {
	from := 0
	for _, at := range reference.FindAllStringIndex(source, -1) {
		filled, failed := im.lookUp(st, variableName(source[at[0]:at[1]]))
		if v, from = concat(v, literal(source[from:at[0]]), filled), at[1]; err == nil {
			err = failed
		}
		if len(v) > maxValueLength>>10 || len(v.String()) > maxValueLength {
			return nil, errors.New("its value is too long")
		}
	}
	return concat(v, literal(source[from:])), err
}

func (im *importer) lookUp(st state, name string) (value, error) {
	switch block := im.lookups[name]; {
	case st.vars[name] != nil:
		return st.vars[name]()
	case block != nil:
		return im.lookupBlock(st, block)
	case im.assigned[name] || len(name) == 1 && name >= "1" && name <= "9":
		return nil, nil // it has no value on this way through the config
	}
	return im.builtIn(st, name)
}

// isOwnVariable matches nginx's variables beyond those that variable.FromNginx knows.
var isOwnVariable = anyOf(`https hostname request(?:_\w+)? (?:document|realpath)_root (?:fastcgi|ssl|upstream|server|remote|content|proxy)_\w+`)

// builtIn returns the value of one of nginx's own variables.
func (im *importer) builtIn(st state, name string) (value, error) {
	switch name {
	case "uri", "document_uri":
		return st.uri, nil
	case "args", "query_string":
		return st.args, nil
	case "is_args$args", "is_args$query_string":
		if is(st.args, variable.RequestQuery) {
			return ofKind(variable.RequestSearch), nil
		}
		return concat(im.ifEmpty("is_args", st.args, nil, literal("?")), st.args), nil
	case "is_args":
		return im.ifEmpty(name, st.args, nil, literal("?")), nil
	case "request_uri":
		return st.server.requestURI(), nil
	case "request":
		return im.expand(st, "$request_method $request_uri $server_protocol")
	case "scheme":
		return im.byTLS(st.server, name, "https", "http"), nil
	case "https":
		return im.byTLS(st.server, name, "on", ""), nil
	case "host":
		return value{variable.Hostname}, nil
	case "server_name":
		return literal(st.server.primaryName()), nil
	case "hostname":
		host, err := os.Hostname()
		return literal(strings.ToLower(host)), err
	case "ssl_early_data": // Plateau accepts none
		return nil, nil
	case "ssl_client_verify":
		if every(st.server.listeners, func(l *listener) bool { return l.TLS != nil && l.TLS.ClientCA != nil && l.TLS.ClientCert == "" }) {
			return literal("SUCCESS"), nil
		}
	case "proxy_protocol_addr":
		return ofKind(variable.ClientIP), nil
	case "proxy_add_x_forwarded_for":
		return im.forwardedFor(st), nil
	case "content_type":
		return im.builtIn(st, "http_content_type")
	case "document_root", "realpath_root":
		return im.documentRoot(st)
	case "request_filename":
		return im.fileName(st)
	case "fastcgi_script_name":
		return scriptName, nil
	case "fastcgi_path_info":
		return pathInfo, nil
	case "invalid_referer":
		return im.invalidReferer(st)
	}
	part, known := variable.FromNginx(name)
	switch {
	case !known, name == "http_content_length", name == "http_transfer_encoding": // Plateau keeps these apart from the headers
		return nil, fmt.Errorf("$%s has no counterpart", name)
	case part.Kind == variable.Header:
		part.Kind = im.readsHeader(st.server, name, part.Text)
		return im.eitherSpelling(st, part), nil
	case part.Kind == variable.Query && !is(st.args, variable.RequestQuery):
		return im.group(st.args, `(?i)(?:^|&)`+regexp.QuoteMeta(part.Text)+`=([^&]*)`, 1), nil
	}
	return value{part}, nil
}

// section adds a named section to a list unless an equal one is there, and returns its name.
func section[T any](im *importer, list *[]T, name string, item T, origin *directive) string {
	nameOf := func(item *T) reflect.Value { return reflect.ValueOf(item).Elem().FieldByName("Name") }
	for i := range *list {
		other := nameOf(&(*list)[i]).String()
		if !strings.HasPrefix(other, name) {
			continue
		}
		if nameOf(&item).SetString(other); reflect.DeepEqual(item, (*list)[i]) {
			return other
		}
	}
	kind := reflect.TypeFor[T]().Name()
	name = unique(name, func(name string) bool {
		_, taken := im.origins[[2]string{kind, name}]
		return taken || name == "none" || name == "off"
	})
	nameOf(&item).SetString(name)
	*list, im.origins[[2]string{kind, name}] = append(*list, item), origin
	return name
}

// unique returns name, with a number after it if it is taken.
func unique(name string, taken func(string) bool) string {
	for base, n := name, 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
