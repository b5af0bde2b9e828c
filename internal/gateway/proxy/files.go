package proxy

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"

	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/static"
	"example.com/plateau/internal/socket"
)

// serveFile answers for a route with files. It reports false if the request is left to
// the route's other action.
func (x *exchange) serveFile() (cause record.Cause, answered bool) {
	alone := x.route.OnlyFiles()
	if method := string(x.in.Method); method != http.MethodGet && method != http.MethodHead {
		if alone {
			x.match.Allow = "GET, HEAD"
		}
		return record.MethodNotAllowed, alone
	}
	if len(x.in.Upgrade) > 0 && x.route.Upstream != nil {
		return record.OK, false // a WebSocket may share its path with a page
	}

	w := static.Begin()
	defer w.Close()
	x.askForFile(&w.Request)
	switch outcome, err := x.route.files.Find(w); {
	case errors.Is(err, fs.ErrPermission):
		x.logUnreadable(err)
	case err != nil:
		return x.recordFailure(err), true
	case outcome == static.Found:
		return x.sendFile(w), true
	case outcome == static.AddSlash:
		head := x.newHead(http.StatusMovedPermanently)
		head.Fields.Add(locationName, x.keep(static.AppendFolderLocation(x.scratch, x.in.Target)))
		return x.answer(head, nil), true
	}
	return record.NoFile, alone
}

func (x *exchange) askForFile(r *static.Request) {
	r.Attrs, r.Now = x.attrs(), x.Now
	r.Path, _, _ = bytes.Cut(x.rewrittenTarget(), []byte("?"))
	// A rewrite that names a folder means its index. The client cannot add a slash to a
	// path that it did not send, or to one that its route would then not match.
	namesFolder := x.route.Rewrite != nil && bytes.HasSuffix(r.Path, rootPath)
	pattern := &x.route.files.patterns[x.match.Path]
	r.LacksSlash = (pattern.Prefix || pattern.Regex != nil) && !namesFolder && x.sentTarget == nil && !bytes.HasSuffix(x.in.Path(), rootPath)
	if x.site.mounts != nil && !x.route.hasOwnPaths() || x.route.files.scripts != nil {
		r.Guard, r.Fixed = x, x.fixedSegments(pattern)
	}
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

// logUnreadable tells the operator what the client is not told.
func (x *exchange) logUnreadable(err error) {
	const message = "a file counts as missing, since the gateway may not read it"
	if log := x.site.proxy.throttled(logs.Topic{Message: message, Where: x.Route}); log != nil {
		log.Warn(message, "route", x.Route, "error", err)
	}
}
