package nginx

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"example.com/plateau/internal/variable"
)

var reference = regexp.MustCompile(`\$is_args\$(?:args|query_string)\b|\$[1-9]|\$\{\w+\}|\$\w+`)

func variableName(reference string) string { return strings.ToLower(strings.Trim(reference, "${}")) }

// expand fills in nginx's variables. With an error, the value lacks those that have no counterpart.
func (im *importer) expand(st state, source string) (v value, err error) {
	from := 0
	for _, at := range reference.FindAllStringIndex(source, -1) {
		filled, failed := im.lookUp(st, variableName(source[at[0]:at[1]]))
		v, from = concat(v, literal(source[from:at[0]]), filled), at[1]
		if err == nil {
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
