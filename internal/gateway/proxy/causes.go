package proxy

import (
	"errors"
	"io/fs"
	"os"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/spool"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// recordFailure records a failure of the exchange with the server, or of a file, and
// names its cause.
func (x *exchange) recordFailure(err error) record.Cause {
	if isFileError(err) {
		if x.Err = err; socket.OutOfDescriptors(err) {
			return record.OutOfDescriptors
		}
		return record.FileError
	}
	failure := transport.AsError(err)
	x.Err = failure
	return x.attemptCause(failure)
}

func isFileError(err error) bool {
	_, ok := err.(*fs.PathError) //nolint:errorlint // a wrapped one has been given its meaning
	return ok
}

// attemptCause is causeOf, except for a gRPC call whose own deadline has passed.
func (x *exchange) attemptCause(failure *transport.Error) record.Cause {
	switch cause := causeOf(failure); cause {
	case record.Deadline, record.UpstreamBroken, record.ClientGone:
		if x.call.outOfTime(failure.Reset || cause == record.ClientGone) {
			return record.ClientDeadline
		}
		return cause
	default:
		return cause
	}
}

func causeOf(failure *transport.Error) record.Cause {
	switch failure.Fault {
	case transport.Unreachable:
		if socket.OutOfDescriptors(failure) {
			return record.OutOfDescriptors
		}
		return record.UpstreamUnreachable
	case transport.BadTLS:
		return record.UpstreamTLS
	case transport.ConnectTimeout, transport.Timeout:
		return record.UpstreamTimeout
	case transport.PastDeadline:
		return record.Deadline
	case transport.StalledUpload:
		return record.ClientTimeout
	case transport.Aborted, transport.BadUpload:
		return clientCause(failure.Err)
	}
	return record.UpstreamBroken
}

// clientCause names the cause of an error on the client's side.
func clientCause(err error) record.Cause {
	_, malformed := errors.AsType[*httpmsg.Error](err)
	_, evicted := errors.AsType[*front.Eviction](err)
	switch {
	case evicted:
		return record.Evicted
	case malformed:
		return record.BadRequest
	case errors.Is(err, errBodyTooLarge):
		return record.BodyTooLarge
	case errors.Is(err, spool.ErrLost):
		return record.BufferFull
	case errors.Is(err, front.ErrShutdown):
		return record.Shutdown
	case errors.Is(err, os.ErrDeadlineExceeded):
		return record.ClientTimeout
	}
	return record.ClientGone
}

// recordClientFailure records a failure to write to the client, and names its cause.
func (x *exchange) recordClientFailure(err error) record.Cause {
	// Cutting a stream for its slowness also looks like its client leaving.
	if aborted := x.aborted(); aborted != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return x.recordFailure(aborted)
	}
	x.Err = err
	if x.deadline != 0 && mono.Now() >= x.deadline {
		return record.Deadline
	}
	return clientCause(err)
}
