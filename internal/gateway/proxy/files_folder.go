package proxy

import (
	"bytes"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/gateway/static"
)

func namesFolder(target []byte) bool {
	path, _, _ := bytes.Cut(target, []byte("?"))
	return bytes.HasSuffix(path, rootPath)
}

func (x *exchange) targetWithSlash() []byte {
	return x.keep(static.AppendFolderLocation(x.scratch, x.in.Target))
}

// LacksSlash implements static.Router. A client is redirected only if it named the folder,
// and the URL with a slash leads to the same files.
func (x *exchange) LacksSlash() bool {
	r := x.route
	if r.Files.ForbidFolders && x.fixedPath && x.newTarget == nil && x.parent == nil {
		return !namesFolder(x.in.Target) // the config named the folder, as in reroute: /docs
	}
	byRewrite := x.newTarget != nil && (x.hasFixedRewrite() || namesFolder(x.newTarget))
	byReroute := x.sentTarget != nil && (x.fixedPath || namesFolder(x.in.Target) || r.hasOwnPaths())
	if namesFolder(x.originalTarget()) || byRewrite || byReroute {
		return false
	}
	if r.Files.ForbidFolders {
		return true // every folder is answered for, wherever its URL leads
	}
	next := x.routeOf(route.Request{Attrs: x.attrs(), Method: x.in.Method, Target: x.targetWithSlash()})
	if next == nil {
		return false
	}
	return next == r || next == x.earlier || r.files.has([]byte(r.files.place), "") && next.files.has([]byte(r.files.place), "")
}

// routeOf returns nil if no route takes the request.
func (x *exchange) routeOf(request route.Request) *liveRoute {
	if match := x.site.table.Lookup(request); match.Outcome == route.Found {
		return x.site.routes[match.Route]
	}
	return nil
}

// TakesIndex implements static.Router.
func (x *exchange) TakesIndex(index string) bool {
	if x.newTarget != nil {
		return false // the request's path is not the folder's
	}
	next := x.routeOf(route.Request{Attrs: x.attrs(), Method: x.in.Method, Target: x.targetOfIndex(index), Internal: true})
	return next != nil && next != x.route
}

func (x *exchange) targetOfIndex(index string) []byte {
	path := x.in.Path()
	target := append(append(x.scratch, bytes.TrimSuffix(path, rootPath)...), '/')
	return x.keep(append(static.AppendPath(target, []byte(index)), x.in.Target[len(path):]...))
}

// indexElsewhere returns the index of the requested folder if another route takes that.
func (x *exchange) indexElsewhere() string {
	if !x.route.Files.RerouteIndex || !namesFolder(x.in.Target) {
		return ""
	}
	w := x.askForFile()
	defer w.Close()
	if outcome, _ := x.route.files.Find(w); outcome != static.IndexElsewhere {
		return ""
	}
	return w.Index()
}

func (x *exchange) rerouteToIndex(index string) record.Cause {
	target := x.targetOfIndex(index)
	return x.rerouteTo(target, &config.Reroute{Example: "/" + index}, attr.URL{Own: len(target), FilledPath: true})
}
