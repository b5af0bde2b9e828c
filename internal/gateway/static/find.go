package static

import (
	"bytes"
	"errors"
	"io/fs"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/rawfile"
	"example.com/plateau/internal/variable"
)

// An Outcome is the result of looking for a file.
type Outcome uint8

// The outcomes.
const (
	NotFound Outcome = iota
	Found
	// AddSlash is for a folder whose URL lacks one.
	AddSlash
	// NoIndex is for a folder without one, on a route with ForbidFolders.
	NoIndex
	// IndexElsewhere is for an index that another route takes.
	IndexElsewhere
)

// These end a search. A script is left to the route's other action.
var (
	errAddSlash       = errors.New("the path lacks a slash")
	errNoIndex        = errors.New("the folder has no index")
	errIndexElsewhere = errors.New("another route takes the index")
	errScript         = errors.New("it is a script")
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
	case errors.Is(err, errNoIndex):
		return NoIndex, nil
	case errors.Is(err, errIndexElsewhere):
		return IndexElsewhere, nil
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
	return w.root.open(&w.file, nil, w, false)
}

// tryPath takes the request's path for a file, and then for a folder.
func (w *Response) tryPath() error {
	if err := w.setName(w.Path); err != nil {
		return w.forbidDotFolder(err, w.Fixed)
	}
	if !bytes.HasSuffix(w.Path, slash) {
		if err := w.open(w.Fixed); !errors.Is(err, errFolder) {
			return err
		}
	}
	return w.openFolder(w.Fixed, true)
}

func (w *Response) tryEach() error {
	absence := errMissing
	for _, template := range w.root.Try {
		if template.Constant() && errors.Is(absence, errRefused) && hasDotfile(w.Path) {
			continue // like the fallback, it stands in for no dotfile
		}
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
	isFolder := last.Kind == variable.Literal && last.Text[len(last.Text)-1] == '/'
	switch err := w.setName(path); {
	case errors.Is(err, errRefused) && bytes.HasSuffix(w.Path, slash) && !hasDotfile(w.Path):
		return errMissing // "{request.path}.html" has made a dotfile of /docs/
	case err != nil && isFolder:
		return w.forbidDotFolder(err, fixed)
	case err != nil:
		return err
	case isFolder:
		return w.openFolder(fixed, len(template) == 2 && template[0].Kind == variable.RequestPath && last.Text == "/")
	case len(w.name) == 0 || bytes.HasSuffix(path, slash):
		return errFolder
	}
	return w.open(fixed)
}

func (w *Response) setName(path []byte) error {
	var ok bool
	switch w.name, ok = appendName(w.name[:0], path); {
	case w.root.isScript(w.name):
		return errScript
	case isHidden(w.name):
		return errRefused
	case !ok:
		return errMissing
	}
	return nil
}

// open opens w.name, of which the config has decided the first fixed segments.
func (w *Response) open(fixed int) error {
	if w.root.isScript(w.name) {
		if err := w.exists(rawfile.Regular); err != nil {
			return err
		}
		return errScript
	}
	err := w.root.open(&w.file, w.name, w, false)
	isThere := err == nil || errors.Is(err, fs.ErrPermission)
	if isThere && !w.admitsName(fixed) || err == nil && fixed != allFixed && !w.admitsLink() {
		w.file.close()
		return errMissing // a client must not even learn that a protected file exists
	}
	return err
}

// exists follows any link, also out of the root, so it is no check of what may be served.
func (w *Response) exists(kind rawfile.Kind) error {
	switch info, err := rawfile.Stat(w.root.locate(&w.key, w.name), false); {
	case err != nil:
		return w.root.classify(w.name, err)
	case info.Kind != kind:
		return errMissing
	}
	return nil
}

func (w *Response) admitsName(fixed int) bool {
	return w.Guard == nil || w.Guard.AdmitsFile(w.root.place, w.name, fixed)
}

func (w *Response) admitsLink() bool {
	to := w.file.linked
	return w.Guard == nil || to.name == "" || w.Guard.AdmitsFile(to.folder, []byte(to.name), 0)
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
