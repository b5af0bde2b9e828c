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
	// More promises a Write soon after, which is to share a packet with the section's end.
	More bool
}

// WriteFile writes prefix and then the section, which stays in the kernel if SendsFiles.
// It neither uses nor moves the file's position. If the fault lies with the file, which
// includes its being too short, the error is an *fs.PathError.
func (c *Conn) WriteFile(prefix []byte, s FileSection) (written int64, err error) {
	c.device.expectMore(s.Length > 0)
	n, err := c.Write(prefix)
	c.device.expectMore(false)
	if written = int64(n); err != nil {
		return written, err
	}

	err = c.sendFile(&s, &written)
	if errors.Is(err, errors.ErrUnsupported) {
		var copied int64
		copied, err = io.CopyN(c, io.NewSectionReader(s.File, s.Offset, s.Length), s.Length)
		written += copied
	}
	if errors.Is(err, io.EOF) {
		err = &fs.PathError{Op: "read", Path: s.File.Name(), Err: io.ErrUnexpectedEOF}
	}
	return written, err
}

// sendFile moves s past the bytes that it sends, and adds them to written.
func (c *Conn) sendFile(s *FileSection, written *int64) (err error) {
	progress := writeProgress{conn: c}
	defer progress.end(&err)
	for s.Length > 0 {
		c.mu.Lock()
		if err := c.await(&c.out, true); err != nil {
			c.mu.Unlock()
			return err
		}
		c.unlockForCall(&c.out)
		n, err := c.device.sendFile(s)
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
