package variable

import (
	"fmt"
	"net/textproto"
	"regexp"
	"strings"
)

// fromNginx has the variables of nginx that have a counterpart.
var fromNginx = map[string]Kind{
	"remote_addr": ClientIP, "binary_remote_addr": ClientIP, "realip_remote_addr": PeerIP,
	"proxy_add_x_forwarded_for": ForwardedFor, "scheme": RequestScheme, "request_method": RequestMethod,
	"host": RequestHost, "server_name": RequestHost, "http_host": RequestAuthority, "server_port": ListenerPort,
	"uri": RequestPath, "document_uri": RequestPath, "request_uri": OriginalTarget,
	"args": RequestQuery, "query_string": RequestQuery, "is_args": RequestSearch,
	"request_id": RequestID, "server_protocol": RequestProtocol, "msec": Time, "status": ResponseStatus,
	"proxy_host": UpstreamHost, "upstream_addr": UpstreamAddress, "upstream_status": ResponseStatus,
	"upstream_cache_status": CacheStatus,
}

var nginxFamilies = []struct {
	prefix string
	kind   Kind
}{{"http_", Header}, {"arg_", Query}, {"cookie_", Cookie}, {"sent_http_", ResponseHeader}, {"upstream_http_", ResponseHeader}}

var (
	dollarName = regexp.MustCompile(`\\?\$\{?([a-z]\w*|[1-9])`)
	// onlyInNginx matches the common variables that have no counterpart.
	onlyInNginx = regexp.MustCompile(`^(?:(?:ssl|upstream|proxy|remote|server|request|time|connection|document|fastcgi|content)_[a-z_0-9]+|hostname|https)$`)
)

// FromNginx returns the counterpart of an nginx variable, named without its "$".
func FromNginx(name string) (Part, bool) {
	if kind, ok := fromNginx[name]; ok {
		return Part{Kind: kind}, true
	}
	if name == "remote_user" {
		return Part{Claim, "sub"}, true
	}
	for _, family := range nginxFamilies {
		if rest, ok := strings.CutPrefix(name, family.prefix); ok && rest != "" {
			if family.kind == Header || family.kind == ResponseHeader {
				rest = textproto.CanonicalMIMEHeaderKey(strings.ReplaceAll(rest, "_", "-"))
			}
			return Part{family.kind, rest}, true
		}
	}
	return Part{}, false
}

// CheckNginx returns an error if text has one of nginx's variables, which would be sent as it
// stands. Otherwise it returns text without the backslashes that say that one is meant as text.
func CheckNginx(text string) (string, error) {
	if !strings.Contains(text, "$") {
		return text, nil
	}
	var plain strings.Builder
	from := 0
	for _, at := range dollarName.FindAllStringSubmatchIndex(text, -1) {
		name := text[at[2]:at[3]]
		ours, known := FromNginx(name)
		// A password hash has random letters after a "$", but no underscore.
		inHash := strings.Contains(text[:at[0]], "$") && !strings.Contains(name, "_")
		switch {
		case !isEscapable(name):
		case text[at[0]] == '\\':
			plain.WriteString(text[from:at[0]])
			from = at[0] + 1
		case inHash, isGroup(name): // only the caller knows whether there is such a group
		case known:
			return "", fmt.Errorf(`has nginx's variable $%s; write %v in quotes, or \$%[1]s for the text itself`, name, ours)
		default:
			return "", fmt.Errorf(`has nginx's variable $%s, which has no counterpart; see docs/variables.md, or write \$%[1]s for the text itself`, name)
		}
	}
	return plain.String() + text[from:], nil
}

func isGroup(name string) bool { return name[0] <= '9' }

// isEscapable reports whether a name after a "$" may be refused, unless a backslash comes first.
func isEscapable(name string) bool {
	_, known := FromNginx(name)
	return known || isGroup(name) || onlyInNginx.MatchString(name)
}

func escapeNginx(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	return dollarName.ReplaceAllStringFunc(text, func(match string) string {
		if isEscapable(strings.TrimLeft(match, `\${`)) {
			return `\` + match
		}
		return match
	})
}
