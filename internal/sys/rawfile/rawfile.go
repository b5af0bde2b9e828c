// Package rawfile reads files for requests. On Linux it allocates nothing, and keeps
// calls that will not wait for a disk out of the scheduler's sight: telling the scheduler
// can wake a thread, which costs more than the call.
package rawfile

import (
	"errors"
	"time"
)

// A Kind is a type of file.
type Kind uint8

// The kinds. Special files are devices, sockets and named pipes.
const (
	Special Kind = iota
	Regular
	Folder
)

// An Info describes one version of one file, and can be compared with ==.
type Info struct {
	Kind          Kind
	Size          int64
	Device, Inode uint64
	// Modified and Changed are in nanoseconds since 1970. A program can set the first
	// as it likes, but not the second.
	Modified, Changed int64
}

// Settled reports whether a write after now is sure to change the Info. File systems
// take their times from a coarse clock, and some keep only seconds.
func (i Info) Settled(now time.Time) bool {
	tick := 20 * time.Millisecond
	if i.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return now.Sub(time.Unix(0, i.Changed)).Abs() > tick
}

// ErrLink is what OpenBeneath returns for a name that passes through a symbolic link.
var ErrLink = errors.New("the name has a symbolic link in it")

// maxBlocking bounds the calls that may be waiting for a disk. Each holds a thread, and
// a file system that hangs must not use up the process's.
const maxBlocking = 128

var blocking = make(chan struct{}, maxBlocking)

func beginBlocking() { blocking <- struct{}{} }
func endBlocking()   { <-blocking }

// Blocking runs f, which may wait for a disk, within the limit on such calls. It must
// not use this package.
func Blocking(f func()) {
	beginBlocking()
	defer endBlocking()
	f()
}
