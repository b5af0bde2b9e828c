package load

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/scenario"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// An idleSet is the connections held beside a run. They need no goroutine.
type idleSet struct {
	conns []*transport.Conn
	// err is why there are fewer than were asked for.
	err error
}

// openIdle opens up to n connections, and stops at the first that fails.
func (g *Generator) openIdle(ctx context.Context, n int) *idleSet {
	var set idleSet
	var mu sync.Mutex
	unreported := new(dialLog)
	dials, ctx := errgroup.WithContext(ctx)
	dials.SetLimit(parallelDials)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		dials.Go(func() error {
			conn, err := g.openOneIdle(ctx, int64(i), unreported)
			if err == nil {
				mu.Lock()
				set.conns = append(set.conns, conn)
				mu.Unlock()
			}
			return err
		})
	}
	set.err = dials.Wait()
	return &set
}

// openOneIdle sends one HEAD request. A server takes a connection that has said
// nothing for a slow client, not an idle one, and soon closes it.
func (g *Generator) openOneIdle(ctx context.Context, number int64, log *dialLog) (*transport.Conn, error) {
	var m message
	var session scenario.Session
	request, _ := g.begin(&session, number)
	m.compose(request, &session)
	h := request.host
	m.Method, m.Body, m.Close = []byte(http.MethodHead), nil, false
	m.Framing, m.Length = httpmsg.NoBody, httpmsg.NoLength
	m.Deadline = mono.Now().After(max(g.timeout, probeTimeout))
	conn, err := h.dial(ctx, m.Deadline, log)
	if err != nil {
		return nil, err
	}
	if !conn.Reserve() {
		conn.Close()
		return nil, errNotTaking
	}

	var x transport.Exchange
	defer context.AfterFunc(ctx, func() { x.Abort(errInterrupted) })()
	x.Send(conn, &m.Request)
	if err = receiveHead(&x); err == nil {
		_, err = readBody(&x, nil)
	}
	if x.Close(); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// describe counts the connections that are still open.
func (s *idleSet) describe(r *Result) {
	r.Connections.IdleOpened = len(s.conns)
	for _, conn := range s.conns {
		if conn.Reserve() {
			r.Connections.IdleHeld++
		}
	}
	if s.err == nil {
		return
	}
	when := fmt.Sprintf("after %s of %s", format.Count(int64(len(s.conns))), format.Plural(int64(r.Plan.Idle), "idle connection"))
	if limit, reason := exhausted(causeOf(s.err), when); limit != "" {
		r.Generator.Limit, r.Generator.Reason = limit, reason
	}
}

func (s *idleSet) close() {
	for _, conn := range s.conns {
		conn.Close()
	}
}
