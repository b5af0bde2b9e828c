package static

import (
	"bytes"
	"errors"
	"math"
	"strings"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/sys/rawfile"
	"example.com/plateau/internal/variable"
)

// A Request asks for a file.
type Request struct {
	// Attrs is the request, and gives variables their values.
	Attrs attr.Request
	// Path is the path to look up, in the encoding of a URL.
	Path []byte
	// LacksSlash says that a folder is to be redirected, so that its relative links work.
	LacksSlash bool
	// Guard may be nil. Fixed, which is for its sake, counts the segments at the start of
	// Path that the route decides.
	Guard Guard
	Fixed int
	Now   mono.Time
}

// A Guard keeps a request from files that other routes protect.
type Guard interface {
	// AdmitsFile is given the file's name beneath the root, and the number of segments at its
	// start that the config decides. The client or a link chose the rest.
	AdmitsFile(name []byte, fixed int) bool
}

// An Outcome is the result of looking for a file.
type Outcome uint8

// The outcomes.
const (
	NotFound Outcome = iota
	Found
	// AddSlash is for a folder that has an index, and a request that LacksSlash.
	AddSlash
)

// allFixed stands for the number of segments in a name that the client had no say in.
const allFixed = math.MaxInt

// FixedSegments counts the segments at the start of a path that its template decides.
// inPath is that number for {request.path}.
func FixedSegments(template variable.Template, inPath int) int {
	var start string
	if template[0].Kind == variable.Literal {
		start, template = template[0].Text, template[1:]
	}
	start, _, hasQuery := strings.Cut(start, "?")
	switch {
	case len(template) == 0 || hasQuery:
		return strings.Count(strings.TrimSuffix(start, "/"), "/")
	case template[0].Kind == variable.RequestPath:
		return strings.Count(strings.TrimSuffix(start, "/"), "/") + inPath
	}
	return max(strings.Count(start, "/")-1, 0)
}

// errAddSlash ends a search, as does errScript, which leaves it to the route's other action.
var (
	errAddSlash = errors.New("the path lacks a slash")
	errScript   = errors.New("it is a script")
)

// Find looks for the file that answers w.Request. If it is Found, Prepare comes next. An
// error is an *fs.PathError.
func (r *Root) Find(w *Response) (Outcome, error) {
	w.root = r
	switch err := w.find(); {
	case err == nil:
		return Found, nil
	case errors.Is(err, errAddSlash):
		return AddSlash, nil
	case isAbsent(err), errors.Is(err, errScript):
		return NotFound, nil
	default:
		return NotFound, err
	}
}

// isAbsent reports whether the search may go on.
func isAbsent(err error) bool {
	return errors.Is(err, errMissing) || errors.Is(err, errFolder) || errors.Is(err, errRefused)
}

func (w *Response) find() error {
	r := w.root
	if !r.isFolder.Load() {
		if err := w.openRoot(); !errors.Is(err, errFolder) {
			return err
		}
		r.isFolder.Store(true)
	}
	var err error
	if r.Try == nil {
		err = w.tryPath()
	} else {
		err = w.tryEach()
	}
	if errors.Is(err, errNotInFolder) && w.rootIsFile() {
		r.isFolder.Store(false)
		return w.openRoot()
	}
	if errors.Is(err, errMissing) && r.Fallback != "" && w.wantsPage() {
		w.name = append(w.name[:0], r.fallback...)
		return w.open(allFixed)
	}
	return err
}

func (w *Response) rootIsFile() bool {
	info, err := rawfile.Stat(w.root.locate(&w.key, nil), false)
	return err == nil && info.Kind == rawfile.Regular
}

func (w *Response) openRoot() error {
	w.name = w.name[:0]
	return w.root.open(&w.file, nil, &w.key, w.Now, false)
}

// tryPath takes the request's path for a file, and then for a folder.
func (w *Response) tryPath() error {
	if err := w.setName(w.Path); err != nil {
		return err
	}
	if !bytes.HasSuffix(w.Path, slash) {
		if err := w.open(w.Fixed); !errors.Is(err, errFolder) {
			return err
		}
	}
	return w.openIndex(w.Fixed)
}

func (w *Response) tryEach() error {
	absence := errMissing
	for _, template := range w.root.Try {
		switch err := w.try(template); {
		case !isAbsent(err):
			return err
		case errors.Is(err, errRefused), errors.Is(err, errNotInFolder):
			absence = err
		}
	}
	return absence
}

func (w *Response) try(template variable.Template) error {
	path := w.text[:0]
	for i, part := range template {
		if part.Kind == variable.RequestPath {
			path = append(path, w.Path...)
		} else {
			path = w.Attrs.Append(path, template[i:i+1])
		}
	}
	w.text = path[:0]
	last, fixed := template[len(template)-1], allFixed
	if !template.Constant() {
		fixed = FixedSegments(template, w.Fixed)
	}
	switch err := w.setName(path); {
	case errors.Is(err, errRefused) && bytes.HasSuffix(w.Path, slash) && !isHidden(w.Path):
		return errMissing // "{request.path}.html" has made a dotfile of /docs/
	case err != nil:
		return err
	case last.Kind == variable.Literal && last.Text[len(last.Text)-1] == '/':
		return w.openIndex(fixed)
	case len(w.name) == 0 || bytes.HasSuffix(path, slash):
		return errFolder
	}
	return w.open(fixed)
}

func (w *Response) setName(path []byte) error {
	var ok bool
	switch w.name, ok = appendName(w.name[:0], path); {
	case !ok:
		return errMissing
	case isScript(w.name, w.root.Scripts):
		return errScript
	case isHidden(w.name):
		return errRefused
	}
	return nil
}

// openIndex opens the index of the folder w.name. fixed is as for open.
func (w *Response) openIndex(fixed int) error {
	folder, err := len(w.name), errMissing
	for _, index := range w.root.Index {
		w.name = append(append(w.name[:folder], '/'), index...)
		if err = w.open(fixed); isAbsent(err) {
			continue
		}
		if w.LacksSlash && fixed != allFixed && (err == nil || errors.Is(err, errScript)) {
			return errAddSlash
		}
		return err
	}
	if errors.Is(err, errFolder) {
		return errMissing
	}
	return err
}

// open opens w.name. fixed is for the Guard.
func (w *Response) open(fixed int) error {
	r := w.root
	if isScript(w.name, r.Scripts) {
		if _, err := rawfile.Stat(r.locate(&w.key, w.name), false); err != nil {
			return r.classify(w.name, err)
		}
		return errScript
	}
	err := r.open(&w.file, w.name, &w.key, w.Now, false)
	if err == nil && fixed != allFixed && w.Guard != nil {
		if linked := w.file.linked; !w.Guard.AdmitsFile(w.name, fixed) || linked != nil && !w.Guard.AdmitsFile(linked, 0) {
			w.file.close()
			return errMissing // nor may a client learn that it is there
		}
	}
	return err
}

var htmlType = []byte("text/html")

// wantsPage tells a link into a single-page app from a missing script, style or image,
// which must fail as such and not be answered with HTML.
func (w *Response) wantsPage() bool {
	name := w.Path[bytes.LastIndexByte(w.Path, '/')+1:]
	if t, known := w.root.typeOf(name); !known || bytes.HasPrefix(t.value, htmlType) {
		return true
	}
	w.variesByAccept = true
	for element := range httpmsg.Elements(w.Attrs.Fields.Get("Accept")) {
		if bytes.HasPrefix(element, htmlType) {
			return true // a browser is navigating, to a page such as /repo/main.js
		}
	}
	return false
}
