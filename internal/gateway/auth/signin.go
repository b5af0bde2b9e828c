package auth

import (
	"bytes"
	"net/http"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// signIn turns a service's 401 into a redirect, if a person would see the response.
func signIn(to variable.Template, r *Request, refusal *Refusal) *Refusal {
	if refusal.Status != http.StatusUnauthorized || !isNavigation(r.Request.Request) {
		return refusal
	}
	if first := to[0]; first.Kind == variable.ResponseHeader && len(refusal.Fields.Get(first.Text)) == 0 {
		return refusal
	}
	request := r.Request
	request.Gateway = withResponse{r.Gateway, refusal}
	location, url := request.AppendURL(nil, to, variable.Location)
	if url.Refused {
		return refusal
	}
	redirect := &Refusal{Status: http.StatusFound, Cookies: refusal.Cookies, Relayed: true, reason: serviceRefused}
	redirect.Fields.Add([]byte("Location"), location)
	redirect.Fields.Add([]byte("Cache-Control"), []byte("no-store"))
	return redirect
}

// isNavigation reports whether a browser is loading a page. Browsers say so themselves
// only over HTTPS and to localhost.
func isNavigation(r *httpmsg.Request) bool {
	if mode := r.Fields.Get("Sec-Fetch-Mode"); mode != nil {
		return string(mode) == "navigate"
	}
	return bytes.Contains(r.Fields.Get("Accept"), []byte("text/html")) &&
		!httpmsg.EqualFold(r.Fields.Get("X-Requested-With"), "XMLHttpRequest") && len(r.Upgrade) == 0
}

// withResponse gives the variables of a response their values from a service's refusal.
type withResponse struct {
	attr.Gateway
	refusal *Refusal
}

// AppendVariable implements attr.Gateway.
func (g withResponse) AppendVariable(dst []byte, part variable.Part) []byte {
	switch part.Kind {
	case variable.ResponseHeader:
		return append(dst, g.refusal.Fields.Get(part.Text)...)
	case variable.ResponseStatus:
		return append(dst, "401"...)
	}
	return g.Gateway.AppendVariable(dst, part)
}
