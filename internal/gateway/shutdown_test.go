package gateway_test

import (
	"context"
	"net/http"
	"testing"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/wait"
)

// StartShutdown returns the outcome of a shutdown that has begun.
func (gw *rig) StartShutdown(ctx context.Context) <-chan error {
	done := make(chan error, 1)
	go func() { done <- gw.Shutdown(ctx) }()
	return done
}

func TestShutdownLetsRequestsFinish(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gate := make(chan struct{})
		gw := p.start(t, setup{Origin: after(gate, says("finished"))})
		status, _ := gw.Admin("/readyz")
		want(t, "readiness", status, http.StatusOK)
		call := gw.Start(gw.Request("GET /", nil))
		gw.Origin.Received()

		done := gw.StartShutdown(t.Context())
		wait.Until(t, "readiness fails", func() bool {
			status, _ := gw.Admin("/readyz")
			return status == http.StatusServiceUnavailable
		})
		want(t, "shutdown has returned", len(done), 0)
		close(gate)
		r := call.Reply()
		gw.WantOK(r, "finished")
		want(t, "close announced", r.Close, !p.front.hasStreams())
		check(t, wait.Receive(t, done, "the shutdown"))
		wait.Until(t, "the upstream connection is closed", func() bool { return gw.Origin.Closed.Load() == 1 })
	})
}

func TestShutdownClosesIdleConnections(t *testing.T) {
	t.Parallel()
	eachOf(t, anyHTTP1, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		w := gw.Dial()
		w.Send(get("/"))
		gw.WantOK(w.Reply(), "")
		check(t, wait.Receive(t, gw.StartShutdown(t.Context()), "the shutdown"))
		w.WantClosed()
	})
}

func TestShutdownTellsHTTP2ClientsToGoAway(t *testing.T) {
	eachOf(t, anyHTTP2, onlyPlain, func(t *testing.T, p pairing) {
		gate := make(chan struct{})
		gw := p.start(t, setup{Origin: after(gate, echo)})
		w := gw.Dial()
		f := w.asClient()
		f.Headers(1, true, pseudo("GET", "/")...)
		gw.Origin.Received()

		done := gw.StartShutdown(t.Context())
		frame := f.Next()
		if away, ok := frame.(*http2.GoAwayFrame); !ok || away.ErrCode != http2.ErrCodeNo || away.LastStreamID < 1 {
			t.Fatalf("got %v, want a GOAWAY that keeps the stream", frame)
		}
		close(gate)
		f.WantHeaders("200")
		gw.WantCause("ok")
		w.Close()
		check(t, wait.Receive(t, done, "the shutdown"))
	})
}

func TestShutdownCutsWhatOutlastsIt(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: stall})
		call := gw.Start(gw.Request("GET /", nil))
		wantNext(t, call.Head().Body, "start")

		ctx, cancel := context.WithCancel(t.Context())
		done := gw.StartShutdown(ctx)
		cancel()
		if wait.Receive(t, done, "the shutdown") == nil {
			t.Error("the shutdown does not report that it cut a request")
		}
		call.WantBroken()
		gw.WantCause("shutdown")
		wait.Receive(t, gw.Origin.Received().Context().Done(), "the upstream to be cancelled")
	})
}

func TestShutdownCutsTunnels(t *testing.T) {
	gw := plain.start(t, setup{Origin: tunnel})
	w := gw.Tunnel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	want(t, "outcome", wait.Receive(t, gw.StartShutdown(ctx), "the shutdown"), context.Canceled)
	w.Rest()
	gw.WantCause("shutdown")
}
