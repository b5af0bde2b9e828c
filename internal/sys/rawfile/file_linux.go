//go:build (amd64 || arm64) && !portable

package rawfile

import (
	"errors"
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A File is open for reading.
type File struct {
	// Cached says that the file's bytes are in memory, so that calls will not wait.
	Cached bool
	fd     uintptr
}

const workingFolder = ^uintptr(-unix.AT_FDCWD - 1)

// Stat describes the file at a path that ends in a NUL, following links. cached says that
// the kernel has the path in memory.
func Stat(path []byte, cached bool) (Info, error) {
	var s unix.Stat_t
	_, err := call(cached, func() (uintptr, uintptr, syscall.Errno) {
		if cached {
			return syscall.RawSyscall6(unix.SYS_NEWFSTATAT, workingFolder, uintptr(unsafe.Pointer(&path[0])), uintptr(unsafe.Pointer(&s)), 0, 0, 0)
		}
		return syscall.Syscall6(unix.SYS_NEWFSTATAT, workingFolder, uintptr(unsafe.Pointer(&path[0])), uintptr(unsafe.Pointer(&s)), 0, 0, 0)
	})
	return infoOf(&s), err
}

// Open opens the file at a path that ends in a NUL, following links. cached is as for Stat.
func Open(path []byte, cached bool) (File, error) {
	const flags = uintptr(openFlags | unix.O_CLOEXEC)
	fd, err := call(cached, func() (uintptr, uintptr, syscall.Errno) {
		if cached {
			return syscall.RawSyscall(unix.SYS_OPENAT, workingFolder, uintptr(unsafe.Pointer(&path[0])), flags)
		}
		return syscall.Syscall(unix.SYS_OPENAT, workingFolder, uintptr(unsafe.Pointer(&path[0])), flags)
	})
	return File{fd: fd}, err
}

// OpenBeneath opens a name inside folder, and follows no link in the name.
func OpenBeneath(folder, name string) (File, error) {
	beginBlocking()
	defer endBlocking()
	fd, err := openat2(folder, name)
	for errors.Is(err, unix.EINTR) {
		fd, err = openat2(folder, name)
	}
	switch {
	case errors.Is(err, unix.ELOOP):
		err = ErrLink
	case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EPERM): // an old kernel, or a sandbox
		file, err := walk(folder, name)
		if err != nil {
			return File{}, err
		}
		defer file.Close()
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		return File{fd: uintptr(fd)}, err
	}
	return File{fd: uintptr(fd)}, err
}

func openat2(folder, name string) (int, error) {
	root, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	return unix.Openat2(root, name, &unix.OpenHow{
		Flags:   uint64(openFlags | unix.O_CLOEXEC),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// Fd returns the descriptor.
func (f *File) Fd() uintptr { return f.fd }

// Stat describes the file.
func (f *File) Stat() (Info, error) {
	var s unix.Stat_t
	_, err := call(f.Cached, func() (uintptr, uintptr, syscall.Errno) {
		if f.Cached {
			return syscall.RawSyscall(unix.SYS_FSTAT, f.fd, uintptr(unsafe.Pointer(&s)), 0)
		}
		return syscall.Syscall(unix.SYS_FSTAT, f.fd, uintptr(unsafe.Pointer(&s)), 0)
	})
	return infoOf(&s), err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) {
		rest, at := p[read:], uintptr(offset)+uintptr(read)
		n, err := call(f.Cached, func() (uintptr, uintptr, syscall.Errno) {
			if f.Cached {
				return syscall.RawSyscall6(unix.SYS_PREAD64, f.fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), at, 0, 0)
			}
			return syscall.Syscall6(unix.SYS_PREAD64, f.fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), at, 0, 0)
		})
		if err != nil {
			return read, err
		} else if n == 0 {
			return read, io.EOF
		}
		read += int(n)
	}
	return read, nil
}

// Local reports whether the file system answers from memory what it was asked a moment ago.
// One on a network, or in another process, may not.
func (f *File) Local() bool {
	const zfs = 0x2fc12fc1
	beginBlocking()
	defer endBlocking()
	var s unix.Statfs_t
	if unix.Fstatfs(int(f.fd), &s) != nil {
		return false
	}
	switch s.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfs,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1:
		return true
	}
	return false
}

// Close closes the file. The descriptor is gone whatever the result.
func (f *File) Close() {
	if f.Cached {
		_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, f.fd, 0, 0)
	} else {
		Blocking(func() { unix.Close(int(f.fd)) })
	}
}

// call repeats a system call that a signal interrupts.
func call(cached bool, attempt func() (uintptr, uintptr, syscall.Errno)) (uintptr, error) {
	if !cached {
		beginBlocking()
		defer endBlocking()
	}
	for {
		if result, _, errno := attempt(); errno == 0 {
			return result, nil
		} else if errno != syscall.EINTR {
			return 0, errno
		}
	}
}
