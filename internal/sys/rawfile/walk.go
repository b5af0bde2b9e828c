package rawfile

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// openFlags keep a named pipe from blocking the call, and a terminal from adopting the process.
const openFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// walk is OpenBeneath for a system without openat2. An os.Root follows links that stay
// inside it, so each step must arrive at the very file that was seen not to be one.
func walk(folder, name string) (*os.File, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	return walkFrom(root, name)
}

func walkFrom(root *os.Root, name string) (*os.File, error) {
	defer root.Close()
	step, rest, deeper := strings.Cut(name, "/")
	seen, err := root.Lstat(step)
	switch {
	case err != nil:
		return nil, err
	case seen.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0: // Windows' junctions are irregular
		return nil, ErrLink
	case deeper && !seen.IsDir():
		return nil, syscall.ENOTDIR
	case deeper:
		// With "/." a named pipe that took the folder's place fails, where it would block.
		next, err := root.OpenRoot(step + "/.")
		if err != nil {
			return nil, systemErrorOrLink(err)
		}
		if opened, err := next.Stat("."); err != nil || !os.SameFile(seen, opened) {
			next.Close()
			return nil, ErrLink
		}
		return walkFrom(next, rest)
	}
	file, err := root.OpenFile(step, openFlags, 0)
	if err != nil {
		return nil, systemErrorOrLink(err)
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(seen, opened) {
		file.Close()
		return nil, ErrLink
	}
	return file, nil
}

// systemErrorOrLink recognises os.Root's refusal to follow a link out, which has no name.
func systemErrorOrLink(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return ErrLink
}
