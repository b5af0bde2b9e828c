package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
)

// A transcript lists the calls on a source and a client, in order.
type transcript []string

func (t *transcript) add(format string, args ...any) error {
	*t = append(*t, fmt.Sprintf(format, args...))
	return nil
}

type fakeClient struct {
	front.Client
	*transcript
}

func (c fakeClient) Start(head *httpmsg.Response)      { _ = c.add("start %s", head.Fields) }
func (c fakeClient) Interim(h *httpmsg.Response) error { return c.add("interim %s", h.Fields) }
func (c fakeClient) Write(p []byte) error              { return c.add("write %s", p) }
func (c fakeClient) Flush() error                      { return c.add("flush") }
func (c fakeClient) End(f httpmsg.Fields) error        { return c.add("end %s", f) }
func (c fakeClient) TakesPipes() bool                  { return true }
func (c fakeClient) WritePipe(*socket.Pipe) error      { return c.add("write pipe") }

// A slowSource has to wait for its body, and has the same headers and trailers.
type slowSource struct {
	*transcript
	head httpmsg.Response
}

func someFields() (fields httpmsg.Fields) {
	fields.Add([]byte("Secret"), []byte("1"))
	fields.Add([]byte("Public"), []byte("2"))
	return fields
}

func newSlowSource(calls *transcript) *slowSource {
	return &slowSource{calls, httpmsg.Response{Head: httpmsg.Head{Fields: someFields()}}}
}

func (s *slowSource) Head() *httpmsg.Response         { return &s.head }
func (s *slowSource) Poll() ([]byte, error)           { return nil, nil }
func (s *slowSource) Next() ([]byte, error)           { return []byte("body"), io.EOF }
func (s *slowSource) NextPipe() (*socket.Pipe, error) { return nil, s.add("ask for a pipe") }

func (s *slowSource) End() httpmsg.Fields {
	_ = s.add("free the source")
	return someFields()
}

type upperCase struct{ source }

func (u upperCase) Next() ([]byte, error) {
	piece, err := u.source.Next()
	return bytes.ToUpper(piece), err
}

func TestFiltersApplyToAnySource(t *testing.T) {
	headerEdits := &liveRoute{Route: &config.Route{}, responseEdits: newEdits(config.HeaderEdits{Remove: []string{"Secret"}})}
	plain := &liveRoute{Route: &config.Route{}}
	new(site).chooseFilters(plain)
	new(site).chooseFilters(headerEdits)
	if len(plain.filters) != 0 {
		t.Errorf("a plain route has %d filters", len(plain.filters))
	}
	bodyFilter := &liveRoute{filters: []filter{{response: func(_ *exchange, from source) source { return upperCase{from} }}}}

	const all, public = "[{Secret 1} {Public 2}]", "[{Public 2}]"
	for name, c := range map[string]struct {
		route *liveRoute
		want  transcript
	}{
		"none":    {plain, transcript{"interim " + all, "start " + all, "flush", "ask for a pipe", "write body", "free the source", "end " + all}},
		"headers": {headerEdits, transcript{"interim " + public, "start " + public, "flush", "ask for a pipe", "write body", "free the source", "end " + public}},
		"body":    {bodyFilter, transcript{"interim " + all, "start " + all, "flush", "write BODY", "free the source", "end " + all}},
	} {
		var calls transcript
		x := new(exchange)
		x.in = new(front.Request)
		x.route, x.client = c.route, fakeClient{transcript: &calls}
		x.sendInterim(newSlowSource(&calls))
		if cause := x.send(newSlowSource(&calls)); cause != record.OK || x.BytesOut != 4 || !slices.Equal(calls, c.want) {
			t.Errorf("%s: %v after %d bytes\ngot  %q\nwant %q", name, cause, x.BytesOut, calls, c.want)
		}
	}
}

func TestAbortEndsWaitsWithItsFirstCause(t *testing.T) {
	for _, waitsFirst := range []bool{true, false} {
		x := new(exchange)
		x.in = new(front.Request)
		var ctx context.Context
		if waitsFirst {
			ctx = x.abortContext()
		}
		x.Abort(front.ErrShutdown)
		x.Abort(front.ErrClientGone)
		if !waitsFirst {
			ctx = x.abortContext()
		}
		if err, cause := context.Cause(ctx), x.interrupted(); !errors.Is(err, front.ErrShutdown) || cause != record.Shutdown {
			t.Errorf("waitsFirst %v: the context ended with %v, and the request with %v", waitsFirst, err, cause)
		}
	}
}
