package gateway_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/wait"
)

// A framePeer is a client or a server of the gateway that chooses every frame, and keeps
// a tally of those that it reads. It grants no window unless the test does.
type framePeer struct {
	*frames
	wire *wire

	streams map[uint32]*streamTally
	// firstWindow is the gateway's, and pongs counts its answers to pings.
	firstWindow, pongs int
	goAways            []http2.GoAwayFrame
	closed             bool
	// onData, unless it is nil, is told of each DATA frame.
	onData func(stream uint32, size int)
}

// A streamTally is what has passed on one stream, or with ID zero on all.
type streamTally struct {
	status, reset     string
	received, granted int
	// sent is what SendBody has sent.
	sent          int
	opened, ended bool
}

func newFramePeer(w *wire, f *frames) *framePeer {
	f.AllowIllegalWrites = true
	return &framePeer{frames: f, wire: w, streams: map[uint32]*streamTally{}}
}

// DialPeer connects as a client, and exchanges settings.
func (gw *rig) DialPeer(settings ...http2.Setting) *framePeer {
	w := gw.Dial()
	p := newFramePeer(w, w.asClient())
	check(gw.t, p.WriteSettings(settings...))
	p.Settle()
	return p
}

// startPeer is a server whose first connection is the test's. It answers all requests on the others.
func startPeer(t *testing.T, speaks protocol, settings ...http2.Setting) (url string, accept func() *framePeer) {
	first := make(chan *framePeer, 1)
	var taken atomic.Bool
	url = startScripted(t, speaks, func(w *wire) {
		if !taken.Swap(true) {
			first <- newFramePeer(w, w.asServer(settings...))
			<-t.Context().Done()
			return
		}
		f := w.asServer()
		for frame := f.Next(); frame != nil; frame = f.Next() {
			if headers, ok := frame.(*http2.MetaHeadersFrame); ok {
				f.Headers(headers.StreamID, true, ":status: 200")
			}
		}
	})
	return url, func() *framePeer {
		p := wait.Receive(t, first, "a connection")
		p.Await("the first request", func() bool { return p.Stream(1).opened })
		return p
	}
}

func streamWindow(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

// streamIDs yields the IDs of n streams of a client, from first on.
func streamIDs(first uint32, n int) func(func(uint32) bool) {
	return func(yield func(uint32) bool) {
		for i := 0; i < n && yield(first+2*uint32(i)); i++ {
			continue
		}
	}
}

func (p *framePeer) Stream(id uint32) *streamTally {
	if p.streams[id] == nil {
		p.streams[id] = new(streamTally)
	}
	return p.streams[id]
}

// Count returns how many streams something holds for.
func (p *framePeer) Count(holds func(*streamTally) bool) (n int) {
	for _, s := range p.streams {
		if holds(s) {
			n++
		}
	}
	return n
}

// Await reads until something holds, and ends the test if the connection ends first.
func (p *framePeer) Await(what string, holds func() bool) {
	p.t.Helper()
	if p.readUntil(what, holds); !holds() {
		p.t.Fatalf("the connection ended before %s, with %s", what, p.Verdict())
	}
}

// Settle returns once the gateway has handled all that was sent, or has closed.
func (p *framePeer) Settle() {
	p.t.Helper()
	before := p.pongs
	_ = p.WritePing(false, settlePing) // as in Send
	p.readUntil("the answer to a ping", func() bool { return p.pongs > before })
}

var settlePing = [8]byte([]byte("settled?"))

// Verdict returns the code of the gateway's last GOAWAY.
func (p *framePeer) Verdict() string {
	if len(p.goAways) == 0 {
		return "no GOAWAY"
	}
	return p.goAways[len(p.goAways)-1].ErrCode.String()
}

// WantEnd checks that the gateway closes the connection, and why.
func (p *framePeer) WantEnd(code http2.ErrCode) {
	p.t.Helper()
	p.readUntil("the end of the connection", func() bool { return false })
	want(p.t, "GOAWAY", p.Verdict(), code.String())
}

// WantStatus waits for the head of a response.
func (p *framePeer) WantStatus(stream uint32, status string) {
	p.t.Helper()
	p.Await("a response", func() bool { return p.Stream(stream).opened || p.Stream(stream).reset != "" })
	want(p.t, "status", p.Stream(stream).status, status)
}

// WantReset waits for a stream to be reset.
func (p *framePeer) WantReset(stream uint32, code http2.ErrCode) {
	p.t.Helper()
	p.Await("a reset", func() bool { return p.Stream(stream).reset != "" })
	want(p.t, "RST_STREAM", p.Stream(stream).reset, code.String())
}

var fullFrame = make([]byte, 16<<10)

// SendBody sends size bytes, whatever the window.
func (p *framePeer) SendBody(stream uint32, size int) {
	p.Stream(stream).sent += size
	p.Stream(0).sent += size
	for ; size > 0; size -= len(fullFrame) {
		_ = p.WriteData(stream, false, fullFrame[:min(size, len(fullFrame))]) // as in Send
	}
}

func (p *framePeer) readUntil(what string, holds func() bool) {
	p.t.Helper()
	for !p.closed && !holds() {
		frame, err := p.ReadFrame()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			p.t.Fatal("gave up waiting for " + what)
		}
		if p.closed = err != nil; !p.closed {
			p.tally(frame, p.Stream(frame.Header().StreamID))
		}
	}
}

func (p *framePeer) tally(frame http2.Frame, s *streamTally) {
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		if s.ended = f.StreamEnded(); !s.opened {
			s.opened, s.status = true, f.PseudoValue("status")
		}
	case *http2.DataFrame:
		if s.received, s.ended = s.received+len(f.Data()), f.StreamEnded(); p.onData != nil && len(f.Data()) > 0 {
			p.onData(f.StreamID, len(f.Data()))
		}
	case *http2.RSTStreamFrame:
		if s.reset == "" {
			s.reset = f.ErrCode.String()
		}
	case *http2.WindowUpdateFrame:
		s.granted += int(f.Increment)
	case *http2.SettingsFrame:
		if size, ok := f.Value(http2.SettingInitialWindowSize); ok {
			p.firstWindow = int(size)
			_ = p.WriteSettingsAck() // as in Send
		}
	case *http2.PingFrame:
		if f.IsAck() && f.Data == settlePing {
			p.pongs++
		}
	case *http2.GoAwayFrame:
		p.goAways = append(p.goAways, *f)
	}
}

// A costMeter measures what the whole process holds beyond what it did at first. That
// includes the test's own peers, and rules out parallel tests.
type costMeter struct {
	t    *testing.T
	heap int
}

func startMeter(t *testing.T) costMeter { return costMeter{t, heapAfterGC()} }

func heapAfterGC() int {
	runtime.GC() // with the next, this empties the pools
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// WantAtMost checks the live heap, and the goroutines that work for HTTP/2.
func (m costMeter) WantAtMost(heap, goroutines int) {
	m.t.Helper()
	var added, running int
	within := wait.Eventually(func() bool {
		added, running = heapAfterGC()-m.heap, http2Goroutines()
		return added <= heap && running <= goroutines
	})
	if m.t.Logf("%d KiB and %d goroutines", added>>10, running); !within {
		m.t.Errorf("want at most %d KiB and %d goroutines", heap>>10, goroutines)
	}
}

func http2Goroutines() (n int) {
	stacks := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "internal/multiplex.") || strings.Contains(stack, "http2Client)") {
			n++
		}
	}
	return n
}

// WantOthersServed makes a request on a new connection.
func (gw *rig) WantOthersServed() {
	gw.t.Helper()
	r, err := readReply(gw.NewClient().Do(gw.Request("GET /", nil)))
	check(gw.t, err)
	want(gw.t, "status for another client", r.StatusCode, http.StatusOK)
}

// unlogged keeps the rig's copy of the access log out of a measurement.
func unlogged(s setup) setup {
	s.Stdout = io.Discard
	return s
}

func wantAtMost(t *testing.T, what string, got, most int) {
	t.Helper()
	if t.Logf("%s: %d", what, got); got > most {
		t.Errorf("%s: want at most %d", what, most)
	}
}
