package proxy

import (
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
)

// An upstreamSource is the response of the attempt under way. As the body passes, it
// reports to the concurrency limit and reads the gRPC status.
type upstreamSource struct{ x *exchange }

// fromUpstream prepares to relay the head that was received last.
func (x *exchange) fromUpstream() source {
	x.client.LimitWrites(x.deadline, x.route.Timeouts.Idle)
	x.up.Response.Close = false // that was about the upstream's connection
	return upstreamSource{x}
}

func (s upstreamSource) Head() *httpmsg.Response { return &s.x.up.Response }

func (s upstreamSource) Poll() ([]byte, error) {
	x := s.x
	piece, err := x.up.Poll()
	if len(piece) == 0 && err == nil && x.ticket != nil {
		x.target.Limiter.Streaming(x.Now, x.ticket)
	}
	return s.observe(piece, err)
}

func (s upstreamSource) Next() ([]byte, error) {
	piece, err := s.x.up.Next()
	if s.x.ticket != nil {
		s.x.Enter(s.x.Stage) // the limit needs the time of the first byte
	}
	return s.observe(piece, err)
}

func (s upstreamSource) observe(piece []byte, err error) ([]byte, error) {
	x, ended := s.x, isEOF(err)
	if ended {
		if x.trailers = x.up.Trailers(); x.call != nil || len(x.trailers) > 0 {
			x.noteCallTrailers(x.trailers)
		}
	}
	if len(piece) > 0 || ended {
		x.release(record.OK)
	}
	return piece, err
}

func (s upstreamSource) NextPipe() (*socket.Pipe, error) {
	if s.x.ticket != nil {
		return nil, nil // observe has yet to see the first byte
	}
	return s.x.up.NextPipe()
}

func (s upstreamSource) End() httpmsg.Fields {
	s.x.endAttempt()
	return s.x.trailers
}
