package static

import (
	"bytes"
	"errors"
	"path"

	"example.com/plateau/internal/sys/rawfile"
)

// openFolder opens the index of the folder w.name. fixed is as for open, and isPath says
// that the folder is the one that the request's path names.
func (w *Response) openFolder(fixed int, isPath bool) error {
	folder := len(w.name)
	err := w.openIndex(fixed, isPath)
	if isAbsent(err) && w.root.ForbidFolders {
		if w.name = w.name[:folder]; w.isFolderInBounds() && w.admitsFolder(fixed) {
			err = errNoIndex
		}
	}
	isThere := err == nil || errors.Is(err, errScript) || errors.Is(err, errNoIndex) || errors.Is(err, errIndexElsewhere)
	if isThere && fixed != allFixed && w.Router.LacksSlash() {
		return errAddSlash
	}
	return err
}

// forbidDotFolder takes an error of setName. With ForbidFolders, a dot folder such as /.git/ counts
// as one with no index, so that no fallback answers for it.
func (w *Response) forbidDotFolder(err error, fixed int) error {
	isDotFolder := errors.Is(err, errRefused) && path.Clean(string(w.name)) == string(w.name)
	switch {
	case !w.root.ForbidFolders || !isDotFolder || w.exists(rawfile.Folder) != nil || !w.admitsFolder(fixed):
		return err
	case fixed != allFixed && w.Router.LacksSlash():
		return errAddSlash
	}
	return errNoIndex
}

// admitsFolder asks for the folder's path with the ending that the request gave it.
func (w *Response) admitsFolder(fixed int) bool {
	if !bytes.HasSuffix(w.Path, slash) {
		return w.admitsName(fixed)
	}
	w.name = append(w.name, '/')
	admitted := w.admitsName(fixed)
	w.name = w.name[:len(w.name)-1]
	return admitted
}

func (w *Response) openIndex(fixed int, isPath bool) error {
	folder, err := len(w.name), errMissing
	for _, index := range w.root.Index {
		w.name = append(append(w.name[:folder], '/'), index...)
		if isPath && w.root.RerouteIndex && w.Router.TakesIndex(index) {
			if err = w.exists(rawfile.Regular); err == nil || w.exists(rawfile.Folder) == nil { // that route judges a folder of this name
				return errIndexElsewhere
			}
		} else {
			err = w.open(fixed)
		}
		if !isAbsent(err) {
			return err
		}
	}
	if errors.Is(err, errFolder) {
		return errMissing
	}
	return err
}

// Index returns the name of the index that is IndexElsewhere.
func (w *Response) Index() string { return path.Base(string(w.name)) }

func (w *Response) isFolderInBounds() bool {
	if w.exists(rawfile.Folder) != nil {
		return false
	}
	if len(w.name) == 0 {
		return true
	}
	_, _, err := w.root.resolve(string(w.name))
	return err == nil
}
