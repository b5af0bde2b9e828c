package proxy

import (
	"io"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
)

// A source produces a response. Every response goes from a source through the
// route's filters to the client. A source that waits does so with x.context.
type source interface {
	// Head returns the head, which filters and the client's protocol may change.
	Head() *httpmsg.Response
	// Poll returns the next piece of the body if that needs no wait, and otherwise
	// nothing. The piece is valid until the next call. The error is io.EOF with or
	// after the last piece.
	Poll() ([]byte, error)
	// Next is Poll, but waits.
	Next() ([]byte, error)
	// End follows io.EOF, and frees what the source holds. After a failure, that is
	// left to exchange.finish.
	End() (trailers httpmsg.Fields)
}

// A pipeSource is a source whose body can stay in the kernel.
type pipeSource interface {
	// NextPipe is Next, but returns no pipe and no error if the piece has to be copied.
	NextPipe() (*socket.Pipe, error)
}

// A fileSource is a source whose body lies in a file. Its Poll returns nothing where
// NextFile would return a section. Next copies the same bytes, for clients that take no
// files. Both report trouble with the file as an *fs.PathError.
type fileSource interface {
	// NextFile is Next for a piece that stays in the kernel, of maxFileSection bytes at
	// most. An empty section means that the next piece, or the end, is for Next.
	NextFile() socket.FileSection
}

// maxFileSection bounds how long one response keeps a processor in a system call.
const maxFileSection = 2 << 20

// send sends a final response. It writes all that is available at once, and flushes
// before every wait. While the client is slow it reads nothing, which slows the source.
func (x *exchange) send(from source) record.Cause {
	if x.isExtendedConnect() && from.Head().Status/100 == 2 {
		return x.refuseTunnel()
	}
	if (x.route.mayReplace || x.parent != nil) && x.holdForReplacement(from) {
		return record.OK
	}
	if x.buffersResponse() {
		return x.sendBuffered(x.sendHead(from))
	}
	from = x.sendHead(from)
	for {
		piece, readErr := from.Poll()
		if len(piece) == 0 && readErr == nil {
			if cause := x.flushAndSplice(from); cause != record.OK {
				return cause
			}
			piece, readErr = from.Next()
		}
		if err := x.client.Write(piece); err != nil {
			return x.recordClientFailure(err)
		}
		x.BytesOut += int64(len(piece))
		if isEOF(readErr) {
			break
		} else if readErr != nil {
			return x.recordFailure(readErr)
		}
	}
	// The source ends before the last write, so that an upstream connection is back
	// in its pool by the time of the same client's next request.
	return x.endResponse(from.End())
}

func (x *exchange) endResponse(trailers httpmsg.Fields) record.Cause {
	if err := x.client.End(x.filterFields(trailers)); err != nil {
		return x.recordClientFailure(err)
	}
	return record.OK
}

// sendHead starts a final response, and returns the source to read its body from.
func (x *exchange) sendHead(from source) source {
	if x.earlier != nil || x.parent != nil {
		x.adaptToParents(from.Head())
		x.addEarlierFields(from)
	}
	for _, f := range x.route.filters {
		from = f.response(x, from)
	}
	head := from.Head()
	x.client.Start(head)
	x.Status, x.replying = head.Status, true
	return from
}

// sendInterim sends a 1xx response. If the client has left, it cancels the request.
func (x *exchange) sendInterim(from source) {
	if x.replying {
		return // the cache is fetching the rest of a response
	}
	head := from.Head()
	head.Fields = x.filterFields(head.Fields)
	if x.client.Interim(head) != nil {
		x.Abort(front.ErrClientGone)
	}
}

// flushAndSplice sends what is buffered, and then as much of the body as can stay
// in the kernel.
func (x *exchange) flushAndSplice(from source) record.Cause {
	if files, ok := from.(fileSource); ok {
		if cause := x.sendFiles(files); cause != record.OK {
			return cause
		}
	}
	if err := x.client.Flush(); err != nil {
		return x.recordClientFailure(err)
	}
	if x.Stage == record.Reply {
		x.Enter(record.Stream)
	}
	pipes, hasPipes := from.(pipeSource)
	to, splices := x.client.(front.Splicer)
	for hasPipes && splices && to.TakesPipes() {
		pipe, err := pipes.NextPipe()
		if err != nil {
			return x.recordFailure(err)
		}
		if pipe == nil {
			break
		}
		size := pipe.Len()
		if err := to.WritePipe(pipe); err != nil {
			return x.recordClientFailure(err)
		}
		x.BytesOut += int64(size)
	}
	return record.OK
}

// sendFiles comes before the flush, so that the head shares a packet with the body.
func (x *exchange) sendFiles(from fileSource) record.Cause {
	to, ok := x.client.(front.FileSender)
	for ok && to.TakesFiles() {
		section := from.NextFile()
		if section.Length == 0 {
			break
		}
		if x.Stage == record.Reply {
			x.Enter(record.Stream)
		}
		sent, err := to.WriteFile(section)
		if x.BytesOut += sent; isFileError(err) {
			return x.recordFailure(err)
		} else if err != nil {
			return x.recordClientFailure(err)
		}
	}
	return record.OK
}

// isEOF reports whether a body has ended whole.
func isEOF(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a truncated body

// maxDiscarded is how much of an unwanted response is read to keep its connection.
const maxDiscarded = 64 << 10

// discardArrived reads what has arrived of an unwanted body, and reports whether that was all of it.
func discardArrived(poll func() ([]byte, error)) (ended bool) {
	for read := 0; read < maxDiscarded; {
		piece, err := poll()
		if read += len(piece); err != nil || len(piece) == 0 {
			return isEOF(err)
		}
	}
	return false
}

// discard drops a response. If it has all arrived, its connection is kept.
func discard(from source) {
	if discardArrived(from.Poll) {
		from.End()
	}
}
