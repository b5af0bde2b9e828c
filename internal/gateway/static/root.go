// Package static serves files from a folder: it finds the file for a request, and produces
// the response. Nothing outside the folder is read, whatever the path and
// however links change meanwhile.
package static

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/sys/rawfile"
)

// A Root is the files of one route.
type Root struct {
	*config.Files
	cache *Cache
	place string
	// rules is the part of a cache key that says what links may lead to.
	rules string
	// linkable are the folders that they may lead into. The root is the first.
	linkable []string

	types       map[string]*mediaType
	defaultType mediaType
	fallback    []byte // a name
	// isFolder says that the root was a folder when last seen, and not one file.
	isFolder atomic.Bool
}

// New returns the Root for a route's settings. It does not touch the file system.
func New(settings *config.Files, cache *Cache) *Root {
	r := &Root{Files: settings, cache: cache, place: Place(settings.Root), types: map[string]*mediaType{}, defaultType: mediaType{value: []byte(settings.DefaultType)}}
	// In a Kubernetes volume, every file is a link into ..data.
	r.linkable = slices.Concat([]string{r.Root, filepath.Join(r.Root, "..data")}, r.Links)
	r.rules = strings.Join(slices.Concat([]string{r.Root}, r.Links, r.Scripts), "\x00")
	for extension, value := range r.Types {
		usual := builtinTypes[extension]
		r.types[extension] = &mediaType{[]byte(value), usual != nil && usual.packed && r.OnlyTypes}
	}
	r.fallback, _ = appendName(nil, []byte(r.Fallback))
	return r
}

// Why a name is not served. Any other error is a failure.
var (
	errMissing = errors.New("there is no such file")
	// errNotInFolder is errMissing where a step of the path is a file, as the root may be.
	errNotInFolder = fmt.Errorf("%w: a step is no folder", errMissing)
	errFolder      = errors.New("it is a folder")
	// errRefused is for a file that is there, and not for clients.
	errRefused = errors.New("it is not to be served")
)

// A file is a version with the means to read it.
type file struct {
	*version
	raw    rawfile.File
	isOpen bool
}

// Name implements socket.File, as do Fd and ReadAt.
func (f *file) Name() string { return f.path }
func (f *file) Fd() uintptr  { return f.raw.Fd() }

func (f *file) ReadAt(p []byte, offset int64) (int, error) { return f.raw.ReadAt(p, offset) }

func (f *file) hold(raw rawfile.File) {
	f.raw, f.isOpen = raw, true
	socket.CountFiles(1)
}

func (f *file) close() {
	if f.isOpen {
		f.raw.Close()
		f.isOpen = false
		socket.CountFiles(-1)
	}
}

// locate sets key to the cache key of a name, and returns the start of that, which is the
// file's path with a NUL after it.
func (r *Root) locate(key *[]byte, name []byte) (path []byte) {
	*key = append(append(append((*key)[:0], r.Root...), name...), 0)
	end := len(*key)
	*key = append(*key, r.rules...)
	return (*key)[:end]
}

// open fills in f, which must be closed. A small file that was served a moment ago takes
// one stat at most. cached says that the kernel has its folder in memory.
func (r *Root) open(f *file, name []byte, w *Response, cached bool) error {
	path := r.locate(&w.key, name)
	known := r.cache.get(w.key)
	checked := known != nil && isRecent(&known.checkedAt, w.Now)
	if checked && known.content != nil && w.precedes(&known.seenAt) {
		f.version = known
		return nil
	}
	cached = cached || checked && known.local
	if checked && known.content == nil {
		if f.version = known; f.reopen(path, cached, w.Now) {
			return nil
		}
	}

	switch info, err := rawfile.Stat(path, cached); {
	case err != nil:
		return r.classify(name, err)
	case info.Kind == rawfile.Folder:
		return errFolder
	case info.Kind != rawfile.Regular:
		return errRefused
	case checked && known.content != nil && info == known.info:
		f.version = known
		known.seenAt.Store(int64(w.Now))
		return nil
	}

	// A file that changes under the first attempt is likely to be at rest for another.
	const attempts = 3
	var err error
	for range attempts {
		if err = r.load(f, string(name), string(w.key), known); err == nil {
			return nil
		}
		if f.close(); !errors.Is(err, errChanged) && !errors.Is(err, rawfile.ErrLink) {
			break
		}
	}
	return r.classify(name, err)
}

// reopen follows any link, and so reports false unless it arrives at the known version.
func (f *file) reopen(path []byte, cached bool, now mono.Time) bool {
	raw, err := rawfile.Open(path, cached)
	if err != nil {
		return false
	}
	raw.Cached = cached
	f.hold(raw)
	if info, err := f.raw.Stat(); err != nil || info != f.info {
		f.close()
		return false
	}
	f.raw.Cached = f.local && f.info.Size <= maxHashed && isRecent(&f.readAt, now)
	return true
}

// load opens a name with every check, and reads the file unless it is the known version.
func (r *Root) load(f *file, name, key string, known *version) error {
	began := time.Now()
	raw, linked, err := r.openInBounds(name)
	if err != nil {
		return err
	}
	f.hold(raw)
	info, err := f.raw.Stat()
	switch {
	case err != nil:
		return err
	case info.Kind != rawfile.Regular:
		return errRefused
	case known != nil && info == known.info && linked == known.linked:
		f.version = known
	default:
		f.version = &version{info: info, path: r.Root + name, linked: linked, settled: info.Settled(began)}
		if err := f.read(&f.raw); err != nil {
			return err
		}
		if f.settled {
			r.cache.put(key, f.version)
		}
	}
	if f.checkedAt.Store(int64(mono.Now())); f.content != nil {
		f.close()
	}
	return nil
}

func (r *Root) classify(name []byte, err error) error {
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return errNotInFolder
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENAMETOOLONG):
		return errMissing
	case errors.Is(err, errRefused), errors.Is(err, rawfile.ErrLink), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENXIO):
		return errRefused
	}
	return &fs.PathError{Op: "open", Path: r.Root + string(name), Err: err}
}
