package nginx

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/nginx/pcre"
)

// locationRewrites translates proxy_redirect, whose default leads from the URL in proxy_pass back to the location.
func (im *importer) locationRewrites(st state, to destination, upstream string) (all []spec.Replacement) {
	directives := st.scope.all("proxy_redirect")
	prefix := st.location.text
	if outer, ok := st.redirectsLike(); ok && outer.directive != to.directive {
		found := destinationStart.FindStringSubmatch(outer.Args[0])
		to = destination{outer.directive, to.module, strings.ToLower(found[1]), found[2], literal(strings.TrimPrefix(outer.Args[0][len(found[0]):], ":"))}
		prefix, upstream = outer.prefix, ""
	}
	if directives == nil && !to.hasVariables() {
		directives = []*directive{{Args: []string{"default"}}}
	}
	for _, d := range directives {
		if len(d.Args) == 2 {
			if from, replacement, ok := im.replacement(st, d); ok {
				all = append(all, spec.Replacement{From: from, To: text(im.absolute(st, replacement))})
			}
			continue
		}
		if d.Args[0] != "default" {
			return nil
		}
		host := proxyHost(to)
		if strings.HasPrefix(to.authority, "unix:") {
			if host = to.authority; strings.Contains(to.Args[0], host+":") {
				host += ":"
			}
		} else if im.upstreamBlock(to) == nil && upstream != "" {
			host = "{upstream.host}"
		} else if host == upstream {
			host = "{upstream.name}"
		}
		from, back := "/", "/"
		if len(to.uri) > 0 {
			from, back = text(to.uri), prefix
		}
		all = append(all, spec.Replacement{From: to.scheme + "://" + host + from, To: text(im.absolute(st, literal(back)))})
	}
	return all
}

// An outerPass is a proxy_pass, with its location's prefix.
type outerPass struct {
	*directive
	prefix string
}

// redirectsLike returns the proxy_pass that the default proxy_redirect is made from. That is the outermost,
// since an inner block inherits the finished rule.
func (st state) redirectsLike() (outer outerPass, ok bool) {
	for s := st.scope; s != nil; s = s.parent {
		if d := last(s.own["proxy_pass"]); d != nil && !strings.Contains(d.Args[0], "$") && s.Name == "location" {
			outer, ok = outerPass{d, strings.TrimLeft(last(s.Args), "=^~")}, true
		}
		if s.own["proxy_redirect"] != nil {
			break
		}
	}
	return outer, ok
}

// replacement reads the two arguments of proxy_redirect or its like.
func (im *importer) replacement(st state, d *directive) (from string, to value, ok bool) {
	var err error
	if expr, isRegex := strings.CutPrefix(d.Args[0], "~"); isRegex {
		expr, ignoreCase := strings.CutPrefix(expr, "*")
		var forms []pcre.Form
		forms, err = pcre.Translate(expr, ignoreCase)
		if err == nil && !forms[0].IsPlain() {
			err = errors.New("RE2 cannot look ahead or behind")
		}
		from, st = "~"+forms[0].Match, st.withGroups(forms[0].Match, matchGroup)
	} else {
		var v value
		v, err = im.expand(st, d.Args[0])
		from = text(v)
	}
	to, toErr := im.expand(st, d.Args[1])
	if err = cmp.Or(err, toErr); err != nil {
		im.lose(d, "%v", err)
	}
	return from, to, err == nil
}

// flagOrder is that in which nginx appends flags to a cookie.
var flagOrder = map[string]int{"secure": -2, "httponly": -1}

func (im *importer) cookieRewrites(st state) *spec.CookieRewrites {
	pairs := func(name string) (all []spec.Pair) {
		for _, d := range st.scope.all(name) {
			if len(d.Args) == 1 {
				return nil
			}
			from, to, ok := im.replacement(st, d)
			if ok && !slices.ContainsFunc(all, func(p spec.Pair) bool { return p.Name == from }) {
				all = append(all, spec.Pair{Name: from, Value: text(to)})
			}
		}
		return all
	}
	c := &spec.CookieRewrites{Domain: pairs("proxy_cookie_domain"), Path: pairs("proxy_cookie_path")}
	for _, d := range st.scope.all("proxy_cookie_flags") {
		// An expression here ignores case, and the usual one is "~" alone.
		name := strings.Replace(d.Args[0], "~", "~*", 1)
		if name == "~*" {
			name = "*"
		}
		if len(d.Args) > 1 && !slices.ContainsFunc(c.Flags, func(f spec.CookieFlags) bool { return f.Name == name }) {
			flags := strings.Fields(strings.ToLower(strings.Join(d.Args[1:], " ")))
			slices.SortStableFunc(flags, func(a, b string) int { return flagOrder[a] - flagOrder[b] })
			c.Flags = append(c.Flags, spec.CookieFlags{Name: name, Flags: flags})
		}
	}
	if c.Domain == nil && c.Path == nil && c.Flags == nil {
		return nil
	}
	return c
}
