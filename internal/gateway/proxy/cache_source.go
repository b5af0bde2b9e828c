package proxy

import (
	"errors"
	"slices"

	"example.com/plateau/internal/gateway/cache"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
)

// A storedSource is a response from the cache. If the store cannot supply all of the
// body, the rest comes from the upstream.
type storedSource struct {
	x      *exchange
	reader *cache.Reader
	// download is nil unless this request is filling the entry.
	download *download
	// ahead and aheadErr are a result that has been read, and not yet returned.
	ahead    []byte
	aheadErr error
	// direct says that the body now comes from the attempt under way.
	direct bool
}

// sendStored answers from the cache's entry at hand.
func (x *exchange) sendStored() record.Cause {
	c := x.caching
	s := &c.source
	x.Enter(record.Reply)
	s.x = x
	s.reader, x.scratch = c.Respond(&c.head, &x.in.Request, x.scratch, x.Now)
	if s.ahead, s.aheadErr = s.Poll(); s.download == nil && s.reader.Stopped() {
		// Nothing has been sent, so any response will do.
		c.GiveUp()
		*s = storedSource{}
		return x.bypassCache()
	}
	server := c.Server()
	x.serverHost, x.storedFrom = server.Host, server.Address
	if x.deadline != 0 && x.Now >= x.deadline {
		x.deadline = 0 // the response takes the place of that failure
	}
	x.client.LimitWrites(x.deadline, x.route.Timeouts.Idle)
	return x.send(s)
}

// sendsStored reports whether the response comes from the cache, which is its buffer too.
func (x *exchange) sendsStored() bool { return x.caching != nil && x.caching.source.x != nil }

func (s *storedSource) Head() *httpmsg.Response { return &s.x.caching.head }

func (s *storedSource) Poll() ([]byte, error) {
	piece, _, err := s.poll()
	return piece, err
}

// poll returns a channel if the body is being filled, and there is nothing new.
func (s *storedSource) poll() (piece []byte, more <-chan struct{}, err error) {
	switch {
	case len(s.ahead) > 0 || s.aheadErr != nil:
		piece, err, s.ahead = s.ahead, s.aheadErr, nil
		return piece, nil, err
	case s.direct:
		piece, err = s.reader.Take(upstreamSource{s.x}.Poll())
		return piece, nil, err
	}
	piece, more, err = s.reader.Poll()
	if s.download != nil {
		err = s.download.observe(s.x, piece, err, s.reader.ReadAll())
	}
	if isEOF(err) {
		s.x.trailers = slices.Clone(s.reader.Trailers()) // filters change the list
	}
	return piece, more, err
}

func (s *storedSource) Next() ([]byte, error) {
	for {
		piece, more, err := s.poll()
		switch {
		case len(piece) > 0 || err != nil:
		case s.direct:
			piece, err = s.reader.Take(upstreamSource{s.x}.Next())
		case more != nil:
			err = s.await(more)
		default:
			piece, err = s.continueFromUpstream()
		}
		if len(piece) > 0 || err != nil {
			return piece, err
		}
	}
}

func (s *storedSource) await(more <-chan struct{}) error {
	x := s.x
	ctx, cancel := x.context()
	defer cancel()
	select {
	case <-more:
		if x.ticket != nil {
			x.Enter(x.Stage) // the limit needs the time of the first byte
		}
		return nil
	case <-ctx.Done():
		return x.waitError()
	}
}

// continueFromUpstream goes on with the request's own download, or else asks for the response again.
func (s *storedSource) continueFromUpstream() ([]byte, error) {
	x := s.x
	s.direct = true
	if d := s.download; d != nil {
		<-d.done
		if s.reader.Continue() {
			return s.reader.Take(upstreamSource{x}.observe(d.rest, d.err))
		}
		x.endAttempt()
	}
	x.caching.AskForWhole()
	if cause := x.fetch(); cause != record.OK {
		return nil, errors.Join(errors.New("cannot fetch what the cache lacks: "+cause.String()), x.Err)
	}
	x.Enter(record.Stream)
	return nil, s.reader.Resume(&x.up.Response)
}

func (s *storedSource) End() httpmsg.Fields {
	if s.direct {
		return upstreamSource{s.x}.End()
	}
	if !s.x.downloading() {
		s.x.endAttempt()
	}
	return s.x.trailers
}
