package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

const (
	// maxAnswerBody bounds the page that goes with a refusal. A longer one is left out.
	maxAnswerBody = 256 << 10
	maxAttempts   = 3
)

// A service is a forward auth, with the servers that it asks.
type service struct {
	*config.Auth
	target *upstream.Target
	// id sets its decisions apart in the cache. It lasts as long as the settings do.
	id     string
	counts *checkCounts
}

// An answer is a service's response.
type answer struct {
	status int
	fields httpmsg.Fields
	body   []byte
}

var errNoServer = errors.New("the service has no server")

// ask returns an answer that admits or refuses, or an error. It tries again on a connection
// that the server had closed, and on another server if one cannot be reached.
func (s *service) ask(ctx context.Context, request httpmsg.Request) (*answer, error) {
	out := &transport.Request{Request: request, Deadline: mono.Now().After(s.Forward.Timeout)}
	class := adaptive.ClassOf(adaptive.Hash(0, s.Name), request.Method, nil)
	var tried []*upstream.Server
	for attempts := 1; ; attempts++ {
		a := attempt{Attempt: upstream.Attempt{Class: class, Began: mono.Now()}}
		if a.Server = s.target.Pick(a.Began, class, tried, upstream.Affinity{}); a.Server == nil {
			return nil, errNoServer
		}
		if len(request.Host) == 0 {
			out.Host = a.Server.Authority
		}
		answer, err := a.run(ctx, s.target, out)
		if err == nil {
			return answer, answer.check()
		}
		if !a.Answered && attempts < maxAttempts && ctx.Err() == nil && mono.Now() < out.Deadline {
			if out.FreshConn = a.stale; a.stale {
				continue
			}
			if tried = append(tried, a.Server); s.target.HasAnotherServer(mono.Now(), a.Server, tried) {
				continue
			}
		}
		return nil, fmt.Errorf("%s: %w", a.Server.Name, err)
	}
}

func (a *answer) check() error {
	if a.status < http.StatusOK || a.status == http.StatusNotModified || a.status >= http.StatusInternalServerError {
		return fmt.Errorf("the service answered with status %d", a.status)
	}
	return nil
}

// An attempt is one exchange with one server, which counts towards its health and its metrics.
type attempt struct {
	upstream.Attempt
	reused bool
	// stale says that it failed only because the server had closed an idle connection.
	stale bool
}

func (a *attempt) run(ctx context.Context, target *upstream.Target, out *transport.Request) (*answer, error) {
	defer a.Server.Done()
	answer, err := a.exchange(ctx, target, out)
	if err == nil {
		a.End = target.JudgeStatus(a.Status)
	} else {
		a.judge(transport.AsError(err))
	}
	target.Report(mono.Now(), a.Attempt)
	return answer, err
}

func (a *attempt) judge(failure *transport.Error) {
	a.stale = failure.Fault == transport.Broken && !a.Answered && (a.reused || failure.Unprocessed)
	switch {
	case a.stale:
		a.End = control.EndUnjudged
	case failure.Fault == transport.Aborted:
		a.End, a.Unreachable = control.EndAbandoned, false
	case failure.Fault == transport.PastDeadline, failure.Fault == transport.ConnectTimeout:
		a.End = control.EndTimedOut
	default:
		a.End = control.EndFailed
	}
}

func (a *attempt) exchange(ctx context.Context, target *upstream.Target, out *transport.Request) (_ *answer, err error) {
	conn := a.Server.Pool.Take(out)
	if a.reused = conn != nil; a.reused {
		target.Reused.Add(1)
	} else if conn, err = a.Server.Pool.Open(ctx, out); err == nil {
		target.Fresh.Add(1)
	} else {
		a.Unreachable = true
		return nil, err
	}
	var x transport.Exchange
	defer x.Close()
	defer context.AfterFunc(ctx, func() { x.Abort(context.Cause(ctx)) })()
	x.Send(conn, out)
	for err = x.Receive(); err == nil && x.Response.Interim(); {
		err = x.Receive()
	}
	if err != nil {
		return nil, err
	}
	a.Server.Answered()
	a.Answered, a.Status, a.Waited = true, x.Response.Status, x.Now.Sub(a.Began)
	return readAnswer(&x)
}

func readAnswer(x *transport.Exchange) (*answer, error) {
	a := &answer{status: x.Response.Status, fields: x.Response.Fields.Clone()}
	for {
		piece, err := x.Next()
		switch a.body = append(a.body, piece...); {
		case len(a.body) > maxAnswerBody:
			a.body = nil
			a.fields.Remove([]byte("Content-Encoding"))
			return a, nil
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a truncated body
			return a, nil
		case err != nil:
			return nil, err
		}
	}
}
