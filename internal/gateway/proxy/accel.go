package proxy

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
)

const accelRedirect = "X-Accel-Redirect"

var (
	// sendfileFields tell Rails and Symfony which files to name. A client's could expose any internal route.
	sendfileFields = []string{"X-Accel-Mapping", "X-Sendfile-Type"}

	// These fields of the upstream's response go on to the client. The last describe the content.
	accelCookieFields  = []string{"Set-Cookie"}
	accelVaryFields    = []string{"Vary"}
	accelContentFields = []string{"Cache-Control", "Expires", "Content-Disposition", "Content-Type"}

	errAccelTarget = errors.New("the response's X-Accel-Redirect is neither a path without .. nor the @name of a route with no path")
)

// hideAccelRedirect keeps internal paths from clients. A proxy in front may be the one to follow it.
func (x *exchange) hideAccelRedirect() {
	if fields := &x.up.Response.Fields; fields.Get(accelRedirect) != nil && !x.route.AccelRedirect && !x.viaProxy {
		fields.Remove([]byte(accelRedirect))
	}
}

// followAccelRedirect answers with the route that the upstream has named.
func (x *exchange) followAccelRedirect() {
	named := x.replaced.head.Fields.Get(accelRedirect)
	// Applications often write a file's name as it is. Then a percent sign may start no escape.
	namedPath, _, _ := strings.Cut(string(named), "?")
	_, badEscape := url.PathUnescape(namedPath)
	target := x.keep(httpmsg.AppendEscaped(x.scratch, named, func(c byte) bool {
		return c > ' ' && c <= '~' && c != '#' && (c != '%' || badEscape == nil)
	}))
	path, _, _ := bytes.Cut(target, []byte("?"))
	x.Cause, x.Err = x.subrequest(func(sub *exchange) record.Cause {
		sub.deadline = x.deadline
		if name, ok := bytes.CutPrefix(named, []byte("@")); ok && x.site.table.Named(string(name)).Outcome == route.Found {
			return sub.rerouteByName(string(name))
		}
		if !bytes.HasPrefix(path, rootPath) || !httpmsg.ValidTarget(target) || route.MayClimb(path) {
			sub.Err = errAccelTarget
			return record.UpstreamBroken
		}
		return sub.rerouteTo(target, nil, attr.URL{})
	})
}

// adaptAccelRedirect leaves its own type to a fixed body, whose variables are escaped for that.
func (r *replacement) adaptAccelRedirect(head *httpmsg.Response, isFixed bool) {
	if r.carry(head, accelCookieFields); head.Status >= http.StatusBadRequest {
		if bytes.Contains(r.head.Fields.Get("Cache-Control"), []byte("no-store")) { // a lifetime was meant for the file
			r.override(head, []string{"Cache-Control"})
		}
		return
	}
	content := accelContentFields
	if isFixed || head.Status/100 != 2 || bytes.HasPrefix(head.Fields.Get("Content-Type"), []byte("multipart/byteranges")) {
		content = content[:len(content)-1] // the type is that of the file, and this body is not the file
	}
	r.carry(head, accelVaryFields)
	r.override(head, content)
}
