package transport

import (
	"fmt"
	"io"
	"sync/atomic"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/httpmsg"
)

// An upload copies a BodyStream to the server while the response is being read. It
// shares nothing with the Exchange, which it may outlive.
type upload struct {
	watchdog *watchdog
	// pauses says that the body is a stream of messages, which may be hours apart.
	pauses bool
	// lastWrite says that the body has ended, so only the server can hold the
	// upload up.
	lastWrite atomic.Bool
	done      chan struct{}
	whole     bool // valid once done is closed
}

// A sink is where an upload goes.
type sink interface {
	write(p []byte) error
	end(last []byte, trailers httpmsg.Fields) error
}

func startUpload(req *Request, w *watchdog, to sink) *upload {
	u := &upload{watchdog: w, pauses: req.GRPC, done: make(chan struct{})}
	go u.run(req.Stream, to)
	return u
}

func (u *upload) run(from BodyStream, to sink) {
	defer close(u.done)
	defer func() {
		if p := recover(); p != nil {
			u.watchdog.fail(&Error{Fault: BadUpload, Err: fmt.Errorf("panic: %v", p)})
		}
	}()
	// A failed write is not the exchange's end: the server may have answered
	// before it stopped reading, and if not, the reader will find out.
	u.whole = u.copy(from, to) == nil
	u.watchdog.enter(uploadOver)
}

func (u *upload) copy(from BodyStream, to sink) error {
	piece := buffer.Borrow(buffer.Small)
	defer func() { piece.Return() }()
	for {
		u.watchdog.enter(readingUpload)
		n, err := from.Read(piece.Bytes)
		u.watchdog.enter(writingUpload)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body cut short
			u.lastWrite.Store(true)
			return to.end(piece.Bytes[:n], from.Trailers())
		}
		if err != nil {
			u.watchdog.fail(&Error{Fault: BadUpload, Err: err})
			return err
		}
		if err := to.write(piece.Bytes[:n]); err != nil {
			return err
		}
		if size := u.nextPieceSize(len(piece.Bytes), n); size != len(piece.Bytes) {
			piece.Return()
			piece = buffer.Borrow(size)
		}
	}
}

// nextPieceSize follows a read of n bytes into a piece of a size.
func (u *upload) nextPieceSize(size, n int) int {
	switch {
	case n == size && size == buffer.Small:
		return buffer.Bulk()
	case n < size && u.pauses:
		return buffer.Small
	}
	return size
}

// sentWhole reports whether all of the body reached the server. The response can
// arrive before the last write has returned, so it waits for that write, after
// interrupting it in case the server is not reading.
func (u *upload) sentWhole(interrupt func()) bool {
	if !u.lastWrite.Load() {
		return false
	}
	interrupt()
	<-u.done
	return u.whole
}
