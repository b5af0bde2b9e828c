package config

import (
	"cmp"
	"os"

	"example.com/plateau/gateway/spec"
)

// Buffers bound the bodies that all routes hold together. Sizes are in bytes.
type Buffers struct {
	// Dir has the files of the bodies that do not fit in memory.
	Dir string
	// BodyMemory is how much of one body stays in memory while the disk has room.
	Memory, BodyMemory int64
	// Disk is zero if no file may be used.
	Disk int64
}

// Buffer says which bodies of a route are held.
type Buffer struct{ Request, Response Buffering }

// Buffering says whether a body is held.
type Buffering uint8

// The choices.
const (
	BufferForFastCGI Buffering = iota
	BufferAlways
	BufferNever
)

// For reports whether the body is held on its way to or from u.
func (b Buffering) For(u *Upstream) bool {
	return b == BufferAlways || (b == BufferForFastCGI && u.FastCGI != nil)
}

func (b *builder) buffers(s *spec.Buffers) Buffers {
	const leastMemory = 1 << 20
	c := Buffers{
		Dir:        cmp.Or(b.file(&s.Dir), os.TempDir()),
		Memory:     b.size(&s.Memory, 64<<20),
		BodyMemory: b.size(&s.BodyMemory, 256<<10),
		Disk:       b.optionalSize(&s.Disk, 4<<30),
	}
	if c.Memory < leastMemory {
		b.at(&s.Memory).fail("%v is too little; use at least 1MiB", b.at(&s.Memory))
	}
	// Only a warning, since the file may be checked on another machine.
	if dir := b.at(&s.Dir); dir.usable() {
		if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
			dir.warn("%v is not a folder; create it", dir)
		}
	}
	return c
}

func buffer(s *spec.Buffer, inherited Buffer) Buffer {
	switch {
	case s == nil:
		return inherited
	case s.Off:
		return Buffer{BufferNever, BufferNever}
	case s.Request == nil && s.Response == nil:
		return Buffer{BufferAlways, BufferAlways}
	}
	return Buffer{buffering(s.Request, inherited.Request), buffering(s.Response, inherited.Response)}
}

func buffering(on *bool, inherited Buffering) Buffering {
	switch {
	case on == nil:
		return inherited
	case *on:
		return BufferAlways
	}
	return BufferNever
}
