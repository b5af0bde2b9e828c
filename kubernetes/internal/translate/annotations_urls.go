package translate

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
)

// This file reads the annotations whose values are URLs with nginx's variables.

func (a *annotations) readAuth() {
	_, present := a.unread["auth-url"]
	url, signIn := a.take("auth-url"), a.take("auth-signin")
	if !present && signIn == "" {
		return
	}
	if url == "" {
		a.close("auth-url", "is missing or empty")
		return
	}
	a.forwardAuth = &spec.ForwardAuth{URL: a.withVariables("auth-url", url), SetHeaders: []spec.Pair{
		{Name: "X-Original-URL", Value: "{request.scheme}://{request.authority}{request.original_target}"},
		{Name: "X-Original-Method", Value: "{request.method}"},
		{Name: "X-Auth-Request-Redirect", Value: "{request.original_target}"},
		{Name: "X-Real-IP", Value: "{client.ip}"},
	}}
	if signIn != "" {
		a.forwardAuth.SignIn = a.withVariables("auth-signin", withReturnAddress(signIn))
	}
}

var requestHostInURL = regexp.MustCompile(`^(https?://)\{request\.(?:host|authority)\}`)

// authFor returns the auth for a rule's host. That may stand for $host in the URL, as in the usual
// https://$host/oauth2/auth. A client's own Host may not, since the client would then choose whom to ask.
func (a *annotations) authFor(host string) spec.Auth {
	forward := *a.forwardAuth
	if host != "" && host[0] != '*' {
		forward.URL = requestHostInURL.ReplaceAllString(forward.URL, "${1}"+host)
	}
	// Ingresses that ask one service alike share an auth, and so its connections.
	return spec.Auth{Name: "Ingress/auth-url/" + digest(forward), Forward: &forward}
}

func withReturnAddress(url string) string {
	const address = "rd=$scheme://$http_host$escaped_request_uri"
	switch _, query, hasQuery := strings.Cut(url, "?"); {
	case strings.Contains("&"+query, "&rd="):
		return url
	case hasQuery:
		return url + "&" + address
	}
	return url + "?" + address
}

var (
	nginxVariable  = regexp.MustCompile(`\$(\d|[a-z_]+|\{\w+\})`)
	nginxVariables = map[string]string{
		"scheme": "{request.scheme}", "pass_access_scheme": "{request.scheme}",
		"host": "{request.host}", "best_http_host": "{request.authority}", "http_host": "{request.authority}",
		"request_uri": "{request.original_target}", "escaped_request_uri": "{request.original_target}",
		"uri": "{request.path}", "args": "{request.query}", "remote_addr": "{client.ip}", "request_method": "{request.method}",
	}
)

// withVariables puts the gateway's variables in the place of nginx's.
func (a *annotations) withVariables(name, text string) string {
	var out strings.Builder
	from := 0
	for _, at := range nginxVariable.FindAllStringIndex(text, -1) {
		variable := strings.Trim(text[at[0]:at[1]], "${}")
		ours := nginxVariables[variable]
		if _, err := strconv.Atoi(variable); err == nil && name == "rewrite-target" {
			ours = "{path." + variable + "}"
		}
		if ours == "" {
			a.close(name, "has the variable $"+variable+", which is not supported")
		}
		out.WriteString(withoutBraces.Replace(text[from:at[0]]) + ours)
		from = at[1]
	}
	return out.String() + withoutBraces.Replace(text[from:])
}

// readTarget adds the request's query to one in the target, unless that ends in "?", as nginx does.
func (a *annotations) readTarget() {
	if a.target = a.withVariables("rewrite-target", a.target); strings.Contains(a.target, "?") && !strings.HasSuffix(a.target, "?") {
		a.target += "&{request.query}"
	}
}

var capture = regexp.MustCompile(`\{path\.(\d+)\}`)

// rewrite applies rewrite-target to a route. A group that its path lacks is empty.
func (a *annotations) rewrite(r *spec.Route) {
	if a.target == "" {
		return
	}
	groups := 0
	if source, isRegex := strings.CutPrefix(r.Path[0], "~"); isRegex {
		if expression, err := regexp.Compile(source); err == nil { // else the route's check says why
			groups = expression.NumSubexp()
		}
	}
	target := capture.ReplaceAllStringFunc(a.target, func(variable string) string {
		if n, _ := strconv.Atoi(capture.FindStringSubmatch(variable)[1]); n < 1 || n > groups {
			return ""
		}
		return variable
	})
	if strings.HasPrefix(target, "http://") || strings.HasPrefix(target, "https://") {
		r.Upstream, r.Redirect = "", &spec.Redirect{To: target, Status: http.StatusFound, KeepPath: new(false)}
	} else {
		r.Rewrite = cmp.Or(target, "/")
	}
}
