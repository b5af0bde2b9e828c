package proxy

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"

	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/gateway/static"
	"example.com/plateau/internal/socket"
)

// serveFile answers for a route with files. It reports false if the request is left to
// the route's other action.
func (x *exchange) serveFile() (cause record.Cause, answered bool) {
	alone := x.route.OnlyFiles()
	method := string(x.in.Method)
	reads := method == http.MethodGet || method == http.MethodHead
	switch {
	case x.route.Files.Closed:
		return record.OK, false
	case x.site.table.IsDetour(route.Request{Attrs: x.attrs(), Method: x.in.Method, Target: x.in.Target, Internal: x.reroutes > 0}):
		return record.AmbiguousPath, true // to a file system it is the plain path, which is another route's
	case !reads && x.route.Files.RefuseMethods:
		if alone && method != http.MethodPost {
			return x.refuseMethod(), true
		}
	case !reads:
		if index := x.indexElsewhere(); index != "" {
			return x.rerouteToIndex(index), true // a form may post to a folder's script
		}
		if alone {
			return x.refuseMethod(), true
		}
		return record.OK, false
	case len(x.in.Upgrade) > 0 && !alone && x.mayTunnel(x.in.Upgrade):
		return record.OK, false // a WebSocket may share its path with a page
	}

	w := x.askForFile()
	defer w.Close()
	switch outcome, err := x.route.files.Find(w); {
	case errors.Is(err, fs.ErrPermission):
		x.logUnreadable(err)
		return record.UnreadableFile, alone
	case err != nil:
		return x.recordFailure(err), true
	case !reads && (outcome == static.Found || outcome != static.NotFound && method != http.MethodPost):
		return x.refuseMethod(), true
	case outcome == static.Found:
		return x.sendFile(w), true
	case outcome == static.AddSlash:
		head := x.newHead(http.StatusMovedPermanently)
		head.Fields.Add(locationName, x.targetWithSlash())
		return x.answer(head, nil), true
	case outcome == static.NoIndex && x.route.Files.NoIndex != nil:
		return x.reroute(x.route.Files.NoIndex), true
	case outcome == static.NoIndex:
		return record.NoIndex, true
	case outcome == static.IndexElsewhere:
		return x.rerouteToIndex(w.Index()), true
	}
	return record.NoFile, alone
}

func (x *exchange) refuseMethod() record.Cause {
	x.match.Allow = "GET, HEAD"
	return record.MethodNotAllowed
}

// askForFile returns a Response that the caller must close.
func (x *exchange) askForFile() *static.Response {
	w := static.Begin()
	w.Attrs, w.Router, w.Now = x.attrs(), x, x.Now
	if x.sentTarget == nil { // otherwise an application may have written the file for this very request
		w.SentBefore = x.in.SentBefore()
	}
	w.Path, _, _ = bytes.Cut(x.rewrittenTarget(), []byte("?"))
	if x.site.mounts != nil && !x.route.hasOwnPaths() || x.route.files.hidden != nil {
		w.Guard, w.Fixed = x, x.fixedSegments()
	}
	return w
}

func (x *exchange) sendFile(w *static.Response) record.Cause {
	x.Enter(record.Reply)
	if w.Prepare(x.newHead(http.StatusOK)); w.Streams() {
		x.client.Watch(x)
	}
	x.client.LimitWrites(x.deadline, x.route.Timeouts.Idle)
	return x.send(staticSource{w})
}

// A staticSource is a file of a route.
type staticSource struct{ *static.Response }

func (s staticSource) NextFile() socket.FileSection { return s.NextSection(maxFileSection) }

// logUnreadable tells the operator which file it is, which the client is not told.
func (x *exchange) logUnreadable(err error) {
	const message = "the gateway may not read a file; check its permissions and those of its folders"
	if log := x.site.proxy.throttled(logs.Topic{Message: message, Where: x.Route}); log != nil {
		log.Warn(message, "route", x.Route, "error", err)
	}
}
