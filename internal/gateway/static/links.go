package static

import (
	"errors"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/plateau/internal/sys/rawfile"
)

// The first of a Root's linkable folders. Those of the config's links follow.
const (
	inRoot = iota
	inVolume
)

// openInBounds never opens through a link. It works out where the links lead, judges that
// place, and opens it by a path with none, which fails if one has appeared since.
func (r *Root) openInBounds(name string) (f rawfile.File, linked place, err error) {
	// Windows has other spellings of a name, such as GIT~1 for .git, which resolving undoes.
	if name != "" && runtime.GOOS != "windows" {
		if f, err = rawfile.OpenBeneath(r.Root, name[1:]); !errors.Is(err, rawfile.ErrLink) {
			return f, place{}, err
		}
	}
	folder, target, err := r.resolve(name)
	if err != nil {
		return f, place{}, err
	}
	if name != "" && target != (place{r.place, name}) {
		linked = target
	}
	f, err = rawfile.OpenBeneath(folder, target.name[1:])
	return f, linked, err
}

// resolve returns the place that a name's links lead to, and the real path of its folder.
func (r *Root) resolve(name string) (folder string, target place, err error) {
	rawfile.Blocking(func() { folder, target, err = r.followLinks(name) })
	return folder, target, err
}

func (r *Root) followLinks(name string) (folder string, target place, err error) {
	root, err := filepath.EvalSymlinks(r.Root) // once, since a deploy may swap it
	if err != nil {
		return "", place{}, err
	}
	if name == "" {
		folder, name = filepath.Split(root)
		if name = "/" + name; r.isScript([]byte(name)) {
			err = errRefused
		}
		return folder, place{Place(folder), name}, err
	}
	path, err := filepath.EvalSymlinks(root + name)
	if err != nil {
		return "", place{}, err
	}
	for i, written := range r.linkable {
		if i == inRoot {
			folder = root
		} else if folder, err = filepath.EvalSymlinks(written); err != nil {
			continue
		}
		if i == inVolume {
			if filepath.Dir(folder) != root || !strings.HasPrefix(filepath.Base(folder), "..") {
				continue // it is not Kubernetes' own, and might lead anywhere
			}
			written = r.Root
		}
		rest, err := filepath.Rel(folder, path) // outside, it starts with "..", which is hidden
		if name = "/" + filepath.ToSlash(rest); err == nil && !isHidden([]byte(name)) && !r.isScript([]byte(name)) {
			return folder, place{Place(written), name}, nil
		}
	}
	return "", place{}, errRefused
}
