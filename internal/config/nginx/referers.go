package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// invalidReferer returns the variable that valid_referers defines.
func (im *importer) invalidReferer(st state) (value, error) {
	t := table{from: value{{Kind: variable.Header, Text: "Referer"}}, fallback: literal("1")}
	args := st.scope.args("valid_referers")
	if slices.Contains(args, "server_names") {
		args = append(args, st.server.args("server_name")...)
	}
	for _, arg := range args {
		switch expr, isRegex := strings.CutPrefix(arg, "~"); {
		case arg == "none":
			t.rows = append(t.rows, row{key: ""})
		case arg == "blocked", arg == "server_names", arg == "":
		case isRegex:
			forms, err := pcre.Translate(expr, false)
			if err != nil || !forms[0].IsPlain() {
				return nil, fmt.Errorf("valid_referers has %.40q, which RE2 cannot match", arg)
			}
			rest, anchored := strings.CutPrefix(forms[0].Match, "^")
			if !anchored {
				rest = ".*(?:" + rest + ")"
			}
			t.rows = append(t.rows, row{key: "~(?i)^https?://" + rest})
		default:
			host, path, hasPath := strings.Cut(arg, "/")
			expr := strings.NewReplacer("(?:^|", "(?:|[^/:]+", "^", "", "$", "", ".+", "[^/:]+").Replace(hostExpr(host)) + `(?::\d*)?`
			expr += "(?:/|$)"
			if hasPath {
				expr = strings.TrimSuffix(expr, "(?:/|$)") + regexp.QuoteMeta("/"+path)
			}
			t.rows = append(t.rows, row{key: "~(?i)^https?://" + expr})
		}
	}
	if slices.Contains(args, "blocked") {
		t.rows, t.fallback = append(t.rows, row{"", t.fallback}, row{"~(?i)^https?://", t.fallback}), nil
	}
	t.rows = distinctRows(t.rows)
	if len(args) == 0 {
		return nil, nil
	}
	return im.addTable("invalid_referer", t, st.scope.get("valid_referers")), nil
}
