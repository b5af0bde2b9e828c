// Package static serves files from a folder: it finds the file for a request, and produces
// the response. Nothing outside the folder is opened for reading, whatever the path and
// however links change meanwhile.
package static

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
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
	r := &Root{Files: settings, cache: cache, types: map[string]*mediaType{}, defaultType: mediaType{value: []byte(settings.DefaultType)}}
	// In a Kubernetes volume, every file is a link into ..data.
	r.linkable = slices.Concat([]string{r.Root, filepath.Join(r.Root, "..data")}, r.Links)
	r.rules = strings.Join(slices.Concat([]string{r.Root}, r.Links, r.Scripts), "\x00")
	for extension, value := range r.Types {
		r.types[extension] = &mediaType{value: []byte(value)}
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
// one stat. cached says that the kernel has its folder in memory. key is reusable memory.
func (r *Root) open(f *file, name []byte, key *[]byte, now mono.Time, cached bool) error {
	path := r.locate(key, name)
	known := r.cache.get(*key)
	checked := known != nil && isRecent(&known.checkedAt, now)
	cached = cached || checked && known.local

	switch info, err := rawfile.Stat(path, cached); {
	case err != nil:
		return r.classify(name, err)
	case info.Kind == rawfile.Folder:
		return errFolder
	case info.Kind != rawfile.Regular:
		return errRefused
	case checked && info == known.info:
		if f.version = known; known.content != nil || f.reopen(path, cached, now) {
			return nil
		}
	}

	// A file that changes under the first attempt is likely to be at rest for another.
	const attempts = 3
	var err error
	for range attempts {
		if err = r.load(f, string(name), string(*key), known); err == nil {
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
	case known != nil && info == known.info && bytes.Equal(linked, known.linked):
		f.version = known
	default:
		f.version = &version{info: info, path: r.Root + name, linked: linked}
		if err := f.read(&f.raw); err != nil {
			return err
		}
		if info.Settled(began) {
			r.cache.put(key, f.version)
		}
	}
	if f.checkedAt.Store(int64(mono.Now())); f.content != nil {
		f.close()
	}
	return nil
}

// openInBounds never opens through a link. It works out where the links lead, judges that
// place, and opens it by a path with none, which fails if one has appeared since.
func (r *Root) openInBounds(name string) (f rawfile.File, linked []byte, err error) {
	// Windows has other spellings of a name, such as GIT~1 for .git, which resolving undoes.
	if name != "" && runtime.GOOS != "windows" {
		if f, err = rawfile.OpenBeneath(r.Root, name[1:]); !errors.Is(err, rawfile.ErrLink) {
			return f, nil, err
		}
	}
	var folder, real string
	var inRoot bool
	rawfile.Blocking(func() { folder, real, inRoot, err = r.resolve(name) })
	if err != nil {
		return f, nil, err
	}
	if inRoot && real != name {
		linked = []byte(real)
	}
	f, err = rawfile.OpenBeneath(folder, real[1:])
	return f, linked, err
}

// resolve returns the folder that a name's links lead into, and the name there.
func (r *Root) resolve(name string) (folder, real string, inRoot bool, err error) {
	root, err := filepath.EvalSymlinks(r.Root) // once, since a deploy may swap it
	if err != nil {
		return "", "", false, err
	}
	if name == "" {
		if folder, real = filepath.Split(root); isScript([]byte(real), r.Scripts) {
			err = errRefused
		}
		return folder, "/" + real, false, err
	}
	target, err := filepath.EvalSymlinks(root + name)
	if err != nil {
		return "", "", false, err
	}
	for i, folder := range r.linkable {
		if i == 0 {
			folder = root
		} else if folder, err = filepath.EvalSymlinks(folder); err != nil {
			continue
		}
		rest, err := filepath.Rel(folder, target) // outside, it starts with "..", which is hidden
		if real := []byte("/" + filepath.ToSlash(rest)); err == nil && !isHidden(real) && !isScript(real, r.Scripts) {
			return folder, string(real), i == 0, nil
		}
	}
	return "", "", false, errRefused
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
