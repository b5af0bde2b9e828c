package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
)

// This file reads the annotations for CORS and cookies. As in ingress-nginx, an invalid value is left out
// and the Ingress serves. That lets in nobody who was to be kept out.

// readCORS has the defaults of ingress-nginx.
func (a *annotations) readCORS() {
	list := func(name, fallback string, field func(*spec.CORS) *[]string) []string {
		items := commaList(cmp.Or(a.take(name), fallback))
		if slices.Contains(items, "*") {
			return []string{"*"}
		}
		isValid := func(items ...string) bool {
			c := &spec.CORS{Origins: []string{"*"}}
			*field(c) = items
			return mistakeIn(spec.Spec{Routes: []spec.Route{{Path: []string{"/"}, Respond: &spec.Respond{}, CORS: c}}}) == ""
		}
		if items == nil || isValid(items...) {
			return items
		}
		var valid []string
		for _, item := range items {
			if isValid(item) {
				valid = append(valid, item)
			} else {
				a.ignore(name, item)
			}
		}
		return valid
	}
	if !read(a, "enable-cors", false, strconv.ParseBool) {
		for _, name := range []string{"allow-origin", "allow-methods", "allow-headers", "allow-credentials", "expose-headers", "max-age"} {
			a.take("cors-" + name)
		}
		return
	}
	c := &spec.CORS{
		Origins: list("cors-allow-origin", "*", func(c *spec.CORS) *[]string { return &c.Origins }),
		Methods: list("cors-allow-methods", defaultCORSMethods, func(c *spec.CORS) *[]string { return &c.Methods }),
		Headers: list("cors-allow-headers", defaultCORSHeaders, func(c *spec.CORS) *[]string { return &c.Headers }),
		Expose:  list("cors-expose-headers", "", func(c *spec.CORS) *[]string { return &c.Expose }),
		MaxAge:  cmp.Or(read(a, "cors-max-age", 20*24*time.Hour, parseSeconds), spec.None),
		ListAll: true,
	}
	// For any origin ingress-nginx sends "*", with which browsers use no credentials.
	c.Credentials = read(a, "cors-allow-credentials", true, strconv.ParseBool) && !slices.Contains(c.Origins, "*")
	if c.Origins != nil {
		a.template.CORS = c
	}
}

const (
	defaultCORSMethods = "GET, PUT, POST, DELETE, PATCH, OPTIONS"
	defaultCORSHeaders = "DNT, Keep-Alive, User-Agent, X-Requested-With, If-Modified-Since, Cache-Control, Content-Type, Range, Authorization"
)

func (a *annotations) readAffinity() {
	if a.unread["affinity"] != "cookie" {
		return
	}
	a.take("affinity")
	if a.unread["affinity-mode"] == "persistent" { // which is how the gateway's cookie works
		a.take("affinity-mode")
	}
	expires := read(a, "session-cookie-expires", 0, parseSeconds)
	c := &spec.AffinityCookie{Name: "INGRESSCOOKIE", MaxAge: read(a, "session-cookie-max-age", expires, parseSeconds)}
	if read(a, "session-cookie-secure", false, strconv.ParseBool) {
		c.Secure = new(true)
	}
	set := func(name string, field *string) {
		before := *field
		*field = cmp.Or(a.take(name), before)
		if mistakeIn(spec.Spec{Upstreams: []spec.Upstream{{Name: "any", Balance: spec.Balance{Cookie: c}}}}) != "" {
			a.ignore(name, *field)
			*field = before
		}
	}
	a.unread["session-cookie-samesite"] = strings.ToLower(a.unread["session-cookie-samesite"])
	set("session-cookie-name", &c.Name)
	set("session-cookie-path", &c.Path)
	set("session-cookie-domain", &c.Domain)
	set("session-cookie-samesite", &c.SameSite)
	a.options.Cookie = c
}
