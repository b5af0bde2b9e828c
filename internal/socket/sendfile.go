package socket

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// A File is a regular file that is open for reading, such as an *os.File.
type File interface {
	io.ReaderAt
	Fd() uintptr
	Name() string
}

// A FileSection is a run of bytes in a File.
type FileSection struct {
	File           File
	Offset, Length int64
	// Cached says that the bytes are in the page cache, so that sending them will not
	// wait for a disk and the scheduler need not be told.
	Cached bool
	// Verifier, if there is one, is asked just before the section's end is sent, so that
	// the peer never gets all of a file that changed while it was sent.
	Verifier interface{ Verify() error }
}

func (s *FileSection) verify() error {
	if s.Verifier == nil {
		return nil
	}
	if err := s.Verifier.Verify(); err != nil {
		return &fs.PathError{Op: "read", Path: s.File.Name(), Err: err}
	}
	return nil
}

// maxPacket is the most that the kernel sends in one piece. A longer section gains nothing by sharing its first with a prefix.
const maxPacket = 64 << 10

// WriteFile writes prefix and then the section, which stays in the kernel if SendsFiles.
// It neither uses nor moves the file's position. If the fault lies with the file, which
// includes its being too short, the error is an *fs.PathError.
func (c *Conn) WriteFile(prefix []byte, s FileSection) (written int64, err error) {
	c.device.expectMore(s.Length > 0 && s.Length < maxPacket)
	n, err := c.Write(prefix)
	c.device.expectMore(false)
	if written = int64(n); err != nil {
		return written, err
	}

	err = c.sendFile(&s, &written)
	if errors.Is(err, errors.ErrUnsupported) {
		err = c.copyFile(&s, &written)
	}
	if errors.Is(err, io.EOF) {
		err = &fs.PathError{Op: "read", Path: s.File.Name(), Err: io.ErrUnexpectedEOF}
	}
	return written, err
}

func (c *Conn) copyFile(s *FileSection, written *int64) error {
	content := io.NewSectionReader(s.File, s.Offset, s.Length)
	n, err := io.CopyN(c, content, s.Length-1)
	if *written += n; err == nil {
		err = s.verify()
	}
	if err == nil {
		n, err = io.CopyN(c, content, 1)
		*written += n
	}
	return err
}

// maxAtOnce is the most that a socket takes without the peer's reading, by Linux's default.
const maxAtOnce = 4 << 20

// sendSome keeps the last byte of s for a call of its own, after the check. A short
// section is first offered whole, since that call is over before the file can change.
func (c *Conn) sendSome(s FileSection, first bool) (int, error) {
	whole := first && s.Length <= maxAtOnce
	if s.Verifier != nil && !whole && s.Length > 1 {
		s.Length--
	} else if err := s.verify(); err != nil {
		return 0, err
	}
	return c.device.sendFile(&s)
}

// sendFile moves s past the bytes that it sends, and adds them to written.
func (c *Conn) sendFile(s *FileSection, written *int64) (err error) {
	progress := writeProgress{conn: c}
	defer progress.end(&err)
	for first := true; s.Length > 0; first = false {
		c.mu.Lock()
		if err := c.await(&c.out, true); err != nil {
			c.mu.Unlock()
			return err
		}
		c.unlockForCall(&c.out)
		n, err := c.sendSome(*s, first)
		s.Offset, s.Length, *written = s.Offset+int64(n), s.Length-int64(n), *written+int64(n)
		// A short count may mean the end of the file, so only a refusal shows a full socket.
		blocked := errors.Is(err, ErrWouldBlock)
		stall := c.endCall(&c.out, !blocked)
		if err != nil && !blocked {
			return err
		}
		if s.Length > 0 && progress.stalled(n, stall) {
			return os.ErrDeadlineExceeded
		}
	}
	return nil
}
