package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// CreateUnnamed returns a private file that vanishes with its descriptor.
func CreateUnnamed(dir string) (*os.File, error) {
	file, err := os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EISDIR) { // as on NFS
		return createUnlinked(dir)
	}
	return file, err
}
