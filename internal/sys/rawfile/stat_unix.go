//go:build unix && (!linux || !(amd64 || arm64) || portable)

package rawfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func statPath(path string) (Info, error) {
	return describe(func(s *unix.Stat_t) error { return unix.Stat(path, s) })
}

func statFile(f *os.File) (Info, error) {
	return describe(func(s *unix.Stat_t) error { return unix.Fstat(int(f.Fd()), s) })
}

func describe(stat func(*unix.Stat_t) error) (Info, error) {
	var s unix.Stat_t
	err := stat(&s)
	for errors.Is(err, unix.EINTR) {
		err = stat(&s)
	}
	return infoOf(&s), err
}
