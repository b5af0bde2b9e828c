package static

import (
	"errors"
	"io"
	"io/fs"
	"net/http"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/gateway/conditional"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
)

// A body is what remains to be sent.
type body struct {
	left []conditional.Range
	// delimiters are those of a multipart body: one before each range, and one at the end.
	delimiters [][]byte
	// inPart says that the delimiter before left[0] has been sent.
	inPart bool
	// copying says that Next was asked for what NextSection could have taken, so the
	// client takes no sections of files.
	copying bool
	room    *buffer.Buffer
}

// Head returns the head that Prepare completed.
func (w *Response) Head() *httpmsg.Response { return w.head }

// Content describes the whole file that Prepare chose, whatever the status.
func (w *Response) Content() (contentType []byte, size int64, coding httpmsg.Coding) {
	return w.contentType, w.file.info.Size, w.coding
}

// Streams reports whether the body has yet to be read from a file.
func (w *Response) Streams() bool { return len(w.left) > 0 && w.file.isOpen }

func (w *Response) atDelimiter() bool { return len(w.delimiters) > 0 && !w.inPart }

// atSection reports whether the next piece is better sent from the file than copied.
func (w *Response) atSection() bool {
	return w.Streams() && !w.copying && !w.atDelimiter() && w.left[0].Length > buffer.Small
}

// Poll is Next, but returns nothing for a piece that NextSection may take.
func (w *Response) Poll() ([]byte, error) {
	if w.atSection() {
		return nil, nil
	}
	return w.Next()
}

// NextSection returns up to limit bytes that can stay in the kernel.
func (w *Response) NextSection(limit int64) socket.FileSection {
	if !w.atSection() {
		return socket.FileSection{}
	}
	part := w.take(min(limit, w.left[0].Length))
	section := socket.FileSection{File: &w.file, Offset: part.Start, Length: part.Length, Cached: w.file.raw.Cached}
	if len(w.left) == 0 {
		section.Verifier = w
	}
	return section
}

// Verify fails if the file has changed. No response is completed without it.
func (w *Response) Verify() error { return w.file.verify(&w.file.raw) }

// take uses up n bytes of the current range.
func (w *Response) take(n int64) conditional.Range {
	current := &w.left[0]
	taken := conditional.Range{Start: current.Start, Length: n}
	if current.Start, current.Length = current.Start+n, current.Length-n; current.Length == 0 {
		w.left, w.inPart = w.left[1:], false
	}
	return taken
}

// Next returns the next piece of the body, and io.EOF with the last.
func (w *Response) Next() (piece []byte, err error) {
	switch {
	case w.atDelimiter():
		piece, w.delimiters, w.inPart = w.delimiters[0], w.delimiters[1:], true
	case len(w.left) == 0:
	case !w.file.isOpen:
		part := w.take(w.left[0].Length)
		piece = w.file.content[part.Start:][:part.Length]
	default:
		if piece, err = w.read(); err != nil {
			return nil, &fs.PathError{Op: "read", Path: w.file.path, Err: err}
		}
	}
	if len(w.left) > 0 || len(w.delimiters) > 0 {
		return piece, nil
	}
	if w.file.isOpen && w.head.Status == http.StatusOK && !w.Attrs.IsHEAD() { // all of it has been read
		w.file.readAt.Store(int64(w.Now))
	}
	return piece, io.EOF
}

func (w *Response) read() ([]byte, error) {
	w.copying = w.copying || w.atSection()
	size := min(w.left[0].Length, int64(buffer.Bulk()))
	w.room.Return()
	w.room = buffer.Borrow(int(size))
	piece := w.room.Bytes[:size]
	if _, err := w.file.ReadAt(piece, w.take(size).Start); errors.Is(err, io.EOF) {
		return nil, errChanged
	} else if err != nil || len(w.left) > 0 {
		return piece, err
	}
	return piece, w.Verify()
}

// End frees the file, and returns no trailers.
func (w *Response) End() httpmsg.Fields {
	w.release()
	return nil
}

func (w *Response) release() {
	w.file.close()
	w.room.Return()
	w.room = nil
}
