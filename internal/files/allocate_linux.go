package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Allocate takes room on the disk for a part of a file, so that a full disk shows now
// and not at a later write. Where the system cannot, it does nothing.
func Allocate(file *os.File, offset, length int64) error {
	err := unix.Fallocate(int(file.Fd()), 0, offset, length)
	if err == nil || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINTR) {
		return nil
	}
	return &os.PathError{Op: "allocate", Path: file.Name(), Err: err}
}
