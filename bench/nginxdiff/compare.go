package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An aspect is a part of an outcome.
type aspect string

const (
	inStatus     aspect = "status"
	inServers    aspect = "servers"
	inMethod     aspect = "sent method"
	inTarget     aspect = "sent target"
	inSentField  aspect = "sent field"
	inSentBody   aspect = "sent body"
	inReplyField aspect = "response field"
	inReplyBody  aspect = "response body"
)

// A difference is one thing that the two gateways did differently.
type difference struct {
	aspect aspect
	// field is the name of a field or parameter, if the aspect has such.
	field          string
	nginx, plateau string
}

func (d difference) subject() string { return strings.TrimSpace(string(d.aspect) + " " + d.field) }

func (d difference) String() string {
	brief := func(text string) string {
		line, _, _ := strings.Cut(text, "\n")
		return fmt.Sprintf("%.160q", line)
	}
	if brief(d.nginx) == brief(d.plateau) {
		return fmt.Sprintf("%s: nginx %d bytes, Plateau %d, both starting %s", d.subject(), len(d.nginx), len(d.plateau), brief(d.nginx))
	}
	return fmt.Sprintf("%s: nginx %s, Plateau %s", d.subject(), brief(d.nginx), brief(d.plateau))
}

// An exchange is a request, and what came of it.
type exchange struct {
	*request
	trail          trail
	nginx, plateau *outcome
}

// A comparison collects the differences of an exchange.
type comparison struct {
	*site
	exchange
	differences []difference
}

func (c *comparison) check(a aspect, field, nginx, plateau string) bool {
	if nginx != plateau {
		c.differences = append(c.differences, difference{a, field, nginx, plateau})
	}
	return nginx == plateau
}

// compare leaves out the differences that merely follow from another status or server.
func (s *site) compare(x exchange) []difference {
	c := &comparison{site: s, exchange: x}
	if x.announced {
		// The body never comes, so all that shows is whether its length is refused.
		c.check(inStatus, "", refusesLength(x.nginx), refusesLength(x.plateau))
		return c.differences
	}
	sameStatus := c.check(inStatus, "", strconv.Itoa(x.nginx.status), strconv.Itoa(x.plateau.status))
	if x.nginx.body == brokenBody {
		return c.differences // as when the server of an error page accepts an upgrade
	}
	// How often a gateway tries a dead server depends on what it has seen of it.
	sameServers := x.wish != nil && x.wish.hangUp || c.compareCalls()
	if sameStatus && sameServers {
		c.compareReplies()
	}
	return c.differences
}

func refusesLength(o *outcome) string {
	if o.status == http.StatusRequestEntityTooLarge {
		return "413"
	}
	return "not 413"
}

func (c *comparison) compareCalls() bool {
	ours, theirs := c.nginx.calls, c.plateau.calls
	if !slices.EqualFunc(ours, theirs, func(a, b call) bool { return a.protocol == b.protocol && c.sameServer(a.server, b.server) }) {
		return c.check(inServers, "", fmt.Sprint(ours), fmt.Sprint(theirs))
	}
	for i, a := range ours {
		b := theirs[i]
		// A cache may fetch the body that a HEAD leaves out.
		if c.method != http.MethodHead || !c.trail.cached() {
			c.check(inMethod, "", a.method, b.method)
		}
		c.check(inTarget, "", a.target, b.target)
		// nginx leaves the body on a request that it turns into a GET, where no server looks for one.
		if a.method == c.method {
			c.check(inSentBody, "", a.body, b.body)
		}
		c.check(inSentField, "Upgrade", a.upgrade(), b.upgrade())
		for _, name := range fieldNames(a.fields, b.fields) {
			c.compareSent(a, b, name)
		}
	}
	return true
}

func fieldNames(a, b http.Header) []string {
	return unique(append(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))...))
}

// joined returns a field as one list. An empty field counts as none.
func joined(h http.Header, name string) string {
	if name == "Set-Cookie" {
		return strings.Join(h[name], " | ")
	}
	return strings.Join(h[name], ", ")
}

// isFraming is true of the fields that concern only one connection.
func isFraming(name string) bool {
	return slices.Contains([]string{"Connection", "Keep-Alive", "Upgrade", "Te", "Trailer", "Transfer-Encoding", "Content-Length", "Expect"}, name)
}

var (
	// Plateau adds these fields to every request, and takes a client's out.
	forwarding = regexp.MustCompile(`^(?:X-Forwarded-.*|Forwarded|X-Real-Ip)$`)
	// A cache may answer these itself, and they are not meant for an auth service.
	conditional = regexp.MustCompile(`^(?:Range|If-.*)$`)
	// These variables have no value that two runs, or two programs, share.
	volatile = regexp.MustCompile(`^(?:request_id|msec|pid|remote_port|connection|connection_requests|nginx_version|(?:time|date)_\w+|\w+_time|upstream_addr|ssl_session_id)$`)
)

func (c *comparison) compareSent(a, b call, key string) {
	name, nginx, plateau := key, joined(a.fields, key), joined(b.fields, key)
	if nginx == plateau || key == "REQUEST_METHOD" || key == "REQUEST_URI" {
		return
	}
	inField, isField := strings.CutPrefix(key, "HTTP_")
	if isField {
		name = fieldName(inField)
	}
	set := c.trail.naming(name, a.setter())
	unset := len(set) == 0
	switch {
	case isFraming(name):
	case a.protocol == "fastcgi" && unset && (!isField && nginx == "" || name == "Content-Type"):
		// An application finds the parameters that the config names, and the type under CONTENT_TYPE.
	case forwarding.MatchString(name) && name != "X-Real-Ip" && nginx == "" && !slices.ContainsFunc(set, setsNothing):
	case forwarding.MatchString(name) && unset && name != "X-Forwarded-For" && (nginx != "" || c.isTrusted()):
	case conditional.MatchString(name) && unset && (c.trail.cached() || c.trail.isOn("auth_request") && a.String() == c.nginx.calls[0].String()):
	case c.isVolatile(set):
		c.check(inSentField, name, presence(nginx), presence(plateau))
	default:
		c.check(inSentField, name, nginx, plateau)
	}
}

// setter returns the directive that sets the call's fields.
func (c call) setter() string {
	switch {
	case c.protocol == "fastcgi":
		return "fastcgi_param"
	case strings.HasSuffix(c.protocol, "h2"):
		return "grpc_set_header"
	}
	return "proxy_set_header"
}

func setsNothing(d *directive) bool { return d.arg(1) == "" }

func presence(value string) string { return map[bool]string{true: "some value"}[value != ""] }

func (s *site) isVolatile(directives []*directive) bool {
	return slices.ContainsFunc(directives, func(d *directive) bool { return slices.ContainsFunc(s.reads(d), volatile.MatchString) })
}

// isTrusted reports whether the client is one of the config's own proxies.
func (x exchange) isTrusted() bool {
	for _, prefix := range ranges(x.trail.settings("set_real_ip_from")) {
		if prefix.Contains(x.client()) {
			return true
		}
	}
	return false
}

// isBuiltIn reports whether nginx answered with a page of its own, or would have but for HEAD.
func (o *outcome) isBuiltIn() bool {
	if o.body != "" {
		return strings.Contains(o.body, "<hr><center>nginx")
	}
	return o.status >= 300 && !o.isRelayed() && o.header.Get("Last-Modified") == ""
}

// isRelayed reports whether the response is a server's.
func (o *outcome) isRelayed() bool { return o.header.Get(relayedField) != "" }

func (c *comparison) compareReplies() {
	if !c.nginx.isBuiltIn() {
		c.check(inReplyBody, "", c.nginx.body, c.plateau.body)
	}
	for _, name := range fieldNames(c.nginx.header, c.plateau.header) {
		nginx, plateau := joined(c.nginx.header, name), joined(c.plateau.header, name)
		switch {
		case nginx == plateau || !c.matters(name):
		case name == "Location":
			c.check(inReplyField, name, c.resolve(nginx), c.resolve(plateau))
		case name == "Expires" && sameLifetime(c.nginx, c.plateau):
		case name == "Content-Type":
			c.check(inReplyField, name, c.contentType(nginx), c.contentType(plateau))
		case name == "Vary":
			c.check(inReplyField, name, withoutEncoding(nginx), withoutEncoding(plateau))
		case c.isVolatile(c.trail.naming(name, "add_header")):
			c.check(inReplyField, name, presence(nginx), presence(plateau))
		default:
			c.check(inReplyField, name, nginx, plateau)
		}
	}
}

// matters is true of the response fields that a server sent, or that the config has a say in, anywhere.
func (c *comparison) matters(name string) bool {
	mentioned := func(d *directive) bool {
		return slices.ContainsFunc(d.args, func(arg string) bool {
			field, _, _ := strings.Cut(arg, ":")
			return strings.EqualFold(field, name)
		})
	}
	switch name {
	case "Date":
		return false
	case "Server":
		return c.nginx.isRelayed() && len(c.trail.naming(name, "_pass_header")) > 0
	case "Content-Type":
		return !c.nginx.isBuiltIn() && c.nginx.status != http.StatusNoContent && (c.nginx.isRelayed() || c.setsType())
	case "Content-Encoding", "Content-Range", "Grpc-Status":
		return !c.nginx.isBuiltIn()
	case "Location", "Set-Cookie", "Www-Authenticate", "X-Accel-Redirect":
		return true
	case "Cache-Control", "Expires":
		if c.trail.isOn("expires") {
			return true
		}
	}
	_, fromServer := c.usualFields()[name]
	return !isFraming(name) && (fromServer && c.nginx.isRelayed() || slices.ContainsFunc(c.find("add_header", "_hide_header", "more_set_headers", "more_clear_headers"), mentioned))
}

// isInstalledType reports whether the mime.types that came with nginx has an extension.
func (s *site) isInstalledType(extension string) bool {
	text, err := os.ReadFile(filepath.Join(s.nginxConfDir, "mime.types"))
	return err != nil || slices.Contains(strings.Fields(strings.ReplaceAll(string(text), ";", " ")), strings.ToLower(extension))
}

// setsType reports whether the config has a say in the type. The block put around a part has none,
// and neither has the mime.types in it for an extension that it is too old to know.
func (c *comparison) setsType() bool {
	extension := strings.TrimPrefix(filepath.Ext(cmp.Or(c.nginx.fileName(), c.path())), ".")
	tables := c.trail.settings("types")
	// The mime.types around a part is not among the tables, and the importer is never shown it.
	if c.imported != "nginx.conf" && len(tables) == 0 && extension != "" && extension != "unknown" && !c.isInstalledType(extension) {
		return false
	}
	set := slices.Concat(tables, c.trail.settings("default_type", "charset"), c.trail.naming("Content-Type", "add_header"))
	return slices.ContainsFunc(set, func(d *directive) bool { return !c.isPart || c.name(d.file) != "nginx.conf" })
}

// contentType leaves out the character set where nobody chose one, and gives JavaScript its name of RFC 9239.
func (c *comparison) contentType(value string) string {
	value = strings.ToLower(strings.ReplaceAll(value, " ", ""))
	if c.nginx.isRelayed() {
		return value
	}
	if !c.trail.isOn("charset") {
		value, _, _ = strings.Cut(value, ";charset=")
	}
	return strings.Replace(value, "application/javascript", "text/javascript", 1)
}

// resolve returns the URL at which a browser arrives.
func (c *comparison) resolve(location string) string {
	if strings.HasPrefix(location, "/") && !strings.HasPrefix(location, "//") {
		location = c.scheme() + "://" + cmp.Or(c.authority(), c.to.address) + location
	}
	return usualPort.ReplaceAllString(location, "$1$2$3")
}

var usualPort = regexp.MustCompile(`^(?:(http://[^/:]+):80|(https://[^/:]+):443)(/|$)`)

// withoutEncoding takes from Vary what compression adds.
func withoutEncoding(vary string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(vary, ", "), func(name string) bool { return name == "Accept-Encoding" }), ", ")
}

func sameLifetime(a, b *outcome) bool {
	one, errOne := http.ParseTime(a.header.Get("Expires"))
	other, errOther := http.ParseTime(b.header.Get("Expires"))
	return errOne == nil && errOther == nil && (one.Sub(a.time)-other.Sub(b.time)).Abs() < replyTimeout
}
