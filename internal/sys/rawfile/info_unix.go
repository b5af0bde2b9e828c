//go:build unix

package rawfile

import "golang.org/x/sys/unix"

func infoOf(s *unix.Stat_t) Info {
	info := Info{Size: s.Size, Device: uint64(s.Dev), Inode: s.Ino, Modified: s.Mtim.Nano(), Changed: s.Ctim.Nano()} //nolint:unconvert // its type varies
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Kind = Regular
	case unix.S_IFDIR:
		info.Kind = Folder
	}
	return info
}
