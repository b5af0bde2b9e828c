package gateway_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
)

// Each test here plays a peer that misbehaves, and bounds what that costs. Errors in
// writing are dropped: they mean that the gateway has had enough.

const (
	streamsAllowed = 250
	// smallCost allows for a few connections of the test's own.
	smallCost = 1 << 20
)

var (
	h2cFront = pairing{h2c, h1}
	h2cBack  = pairing{h1, h2c}
	h2cBoth  = pairing{h2c, h2c}
)

// asBadClient and asBadServer run a test with stream 1 open both ways and stream 3 reset by
// the gateway. The test must get the connection closed.
func asBadClient(t *testing.T, test func(*testing.T, *framePeer)) {
	t.Run("client", func(t *testing.T) {
		gw := h2cFront.start(t, setup{Origin: onPath("/held", hold)})
		meter, p := startMeter(t), gw.DialPeer()
		p.Headers(1, false, pseudo("POST", "/held")...)
		gw.Origin.Received()
		p.Headers(3, false, pseudo("POST", "/", "connection: close")...)
		p.WantReset(3, http2.ErrCodeProtocol)
		gw.WantOthersServed()

		test(t, p)
		gw.WantOthersServed()
		meter.WantAtMost(smallCost, 0)
		gw.WantMetric(2, connectionErrors, `cause="http2_violation"`)
		want(t, "requests at the origin", gw.Origin.Requests.Load(), 3)
	})
}

func asBadServer(t *testing.T, test func(*testing.T, *framePeer)) {
	t.Run("server", func(t *testing.T) {
		url, accept := startPeer(t, h2c)
		gw := h2cBack.start(t, setup{Servers: []string{url}})
		meter, call := startMeter(t), gw.Start(gw.Request("POST /", nil))
		p := accept()
		cancelled := gw.Start(gw.Request("GET /", nil))
		p.Await("the second request", func() bool { return p.Stream(3).opened })
		cancelled.Abort()
		p.WantReset(3, http2.ErrCodeCancel)

		test(t, p)
		if r, err := readReply(call.Head(), nil); err == nil {
			want(t, "status", r.StatusCode, http.StatusBadGateway)
		}
		gw.WantOthersServed()
		meter.WantAtMost(smallCost, 0)
	})
}

func asEitherPeer(t *testing.T, test func(*testing.T, *framePeer)) {
	asBadClient(t, test)
	asBadServer(t, test)
}

// cutOffWithin repeats a frame, and checks how many of them the gateway takes.
func cutOffWithin(most int, send func(*framePeer) error) func(*testing.T, *framePeer) {
	return func(t *testing.T, p *framePeer) {
		sent := 0
		for ; sent <= most && len(p.goAways) == 0 && !p.closed; p.Settle() {
			for range 1 + most/100 {
				_, sent = send(p), sent+1
			}
		}
		wantAtMost(t, "frames taken", sent, most)
		p.WantEnd(http2.ErrCodeEnhanceYourCalm)
	}
}

func TestFramesWithoutAMessageEndTheConnection(t *testing.T) {
	// The budget is 10,000, and time adds 100 a second for as long as the test's patience.
	const small, large = 12_000, 200
	manySettings := slices.Repeat([]http2.Setting{streamWindow(1), streamWindow(2)}, 1365)
	for name, c := range map[string]struct {
		most int
		send func(*framePeer) error
	}{
		"PING":           {small, func(p *framePeer) error { return p.WritePing(false, [8]byte{}) }},
		"SETTINGS":       {small, func(p *framePeer) error { return p.WriteSettings() }},
		"long SETTINGS":  {large, func(p *framePeer) error { return p.WriteSettings(manySettings...) }},
		"PRIORITY":       {small, func(p *framePeer) error { return p.WritePriority(1, http2.PriorityParam{StreamDep: 3}) }},
		"WINDOW_UPDATE":  {small, func(p *framePeer) error { return p.WriteWindowUpdate(1, 1) }},
		"RST_STREAM":     {small, func(p *framePeer) error { return p.WriteRSTStream(3, http2.ErrCodeCancel) }},
		"unknown":        {small, func(p *framePeer) error { return p.WriteRawFrame(0xee, 0, 0, nil) }},
		"long unknown":   {large, func(p *framePeer) error { return p.WriteRawFrame(0xee, 0, 0, fullFrame) }},
		"empty DATA":     {small, func(p *framePeer) error { return p.WriteData(1, false, nil) }},
		"DATA once over": {large, func(p *framePeer) error { return p.WriteData(3, false, fullFrame) }},
		"HEADERS once over": {small, func(p *framePeer) error {
			return p.WriteRawFrame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 3, nil)
		}},
	} {
		t.Run(name, func(t *testing.T) { asEitherPeer(t, cutOffWithin(c.most, c.send)) })
	}
	t.Run("interim responses", func(t *testing.T) {
		asBadServer(t, cutOffWithin(small, func(p *framePeer) error {
			p.Headers(1, false, ":status: 102")
			return nil
		}))
	})
}

func TestAWindowThatOpensAByteAtATimeEndsTheConnection(t *testing.T) {
	gw := h2cFront.start(t, setup{Origin: onPath("/long", flooding)})
	p := gw.DialPeer(streamWindow(0))
	p.Headers(1, true, pseudo("GET", "/long")...)
	p.WantStatus(1, "200")
	cutOffWithin(12_000, func(p *framePeer) error { return p.WriteWindowUpdate(1, 1) })(t, p)
	gw.WantCause("bad_request")
	gw.WantOthersServed()
}

func TestAFieldBlockCannotGoOnForEver(t *testing.T) {
	for name, c := range map[string]struct {
		fragment []byte
		frames   int // a few more than are allowed for a response, whose limit is the larger
	}{"empty frames": {nil, 570}, "full frames": {fullFrame, 34}} {
		t.Run(name, func(t *testing.T) {
			asEitherPeer(t, func(_ *testing.T, p *framePeer) {
				_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
				for range c.frames {
					_ = p.WriteContinuation(1, false, c.fragment)
				}
				p.WantEnd(http2.ErrCodeEnhanceYourCalm)
			})
		})
	}
}

// The GOAWAY has a quarter of a second to leave, so this is never parallel.
func TestAFieldBlockMustArriveInTime(t *testing.T) {
	atOnce(t, map[string]func(p *framePeer, i int){
		"one frame": func(p *framePeer, i int) {
			p.wire.Send(("\x00\x10\x00\x01\x04\x00\x00\x00\x01" + string(fullFrame))[i : i+1])
		},
		"many frames": func(p *framePeer, i int) {
			if i == 0 {
				_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
			}
			_ = p.WriteContinuation(1, false, nil)
		},
	}, func(t *testing.T, _ string, send func(*framePeer, int)) {
		gw := h2cFront.start(t, setup{Listener: timeouts("head", ample)})
		p := gw.DialPeer()
		for i := range delay.Repeat(10, tick) {
			send(p, i)
		}
		gw.WantOthersServed()
		p.WantEnd(http2.ErrCodeEnhanceYourCalm)
	})
}

func TestABlockThatCannotBeDecodedEndsTheConnection(t *testing.T) {
	// A name of 4,000 bytes enters the table, and is then copied for three bytes a time.
	copies := "\x40\x7f\xa1\x1e" + strings.Repeat("a", 4000) + "\x00" + strings.Repeat("\x0f\x2f\x00", 4000)
	for name, c := range map[string]struct {
		block string
		code  http2.ErrCode
	}{
		"a table of 4,097 bytes":  {"\x3f\xe2\x1f", http2.ErrCodeCompression},
		"an endless integer":      {strings.Repeat("\xff", 1000), http2.ErrCodeCompression},
		"a string of 256 MiB":     {"\x00\x7f\xff\xff\xff\x7f", http2.ErrCodeCompression},
		"a whole byte of padding": {"\x00\x82\x1f\xff\x00", http2.ErrCodeCompression},
		"16 MB of copied names":   {copies, http2.ErrCodeEnhanceYourCalm},
	} {
		t.Run(name, func(t *testing.T) {
			asEitherPeer(t, func(_ *testing.T, p *framePeer) {
				_ = p.WriteRawFrame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 1, []byte(c.block))
				p.WantEnd(c.code)
			})
		})
	}
}

// hugeOnceDecoded is 40 MB of fields that take a byte each in a block.
var hugeOnceDecoded = slices.Repeat([]string{"x-a: " + strings.Repeat("a", 3990)}, 10_000)

func TestARequestIsLimitedByItsDecodedSize(t *testing.T) {
	for name, fields := range map[string][]string{
		"bytes":         hugeOnceDecoded,
		"repetitions":   hugeOnceDecoded[:15], // within the listener's limit
		"fields":        slices.Repeat([]string{"x-a: 1"}, 257),
		"cookie crumbs": slices.Repeat([]string{"cookie: a=1"}, 600),
	} {
		t.Run(name, func(t *testing.T) {
			gw := h2cFront.start(t, unlogged(setup{}))
			meter, p := startMeter(t), gw.DialPeer(streamWindow(0)) // so that each stays, with its head
			p.Headers(1, true, pseudo("GET", "/", append(fields, "x-late: 1")...)...)
			again := bytes.Clone(p.block(pseudo("GET", "/", fields[0])...))
			again = append(again, bytes.Repeat(p.block(fields[0]), len(fields))...)
			for id := range streamIDs(3, 49) {
				check(t, p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: again, EndHeaders: true, EndStream: true}))
			}
			for id := range streamIDs(1, 50) {
				p.WantStatus(id, "431")
			}
			meter.WantAtMost(50*(128<<10), 50)
			want(t, "requests at the origin", gw.Origin.Requests.Load(), 0)

			// The refused block was decoded to its end, so the tables agree.
			p.Headers(101, true, pseudo("GET", "/", "x-late: 1")...)
			wantField(t, gw.Origin.Received().Header, "X-Late", "1")
			gw.WantOthersServed()
		})
	}
}

func TestAResponseIsLimitedByItsDecodedSize(t *testing.T) {
	url, accept := startPeer(t, h2c)
	gw := h2cBack.start(t, setup{Servers: []string{url}})
	meter, call := startMeter(t), gw.Start(gw.Request("POST /", nil))
	p := accept()
	p.Headers(1, true, append([]string{":status: 200"}, hugeOnceDecoded...)...)
	want(t, "status", call.Reply().StatusCode, http.StatusBadGateway)
	meter.WantAtMost(smallCost, 0)

	call = gw.Start(gw.Request("GET /", nil))
	p.Await("the next request", func() bool { return p.Stream(3).opened })
	p.Headers(3, true, ":status: 200", hugeOnceDecoded[0])
	want(t, "bytes of a field from the table", len(call.Reply().Header.Get("X-A")), 3990)
}

func TestStreamsAreLimitedBeforeTheSettingsAreRead(t *testing.T) {
	gw := h2cFront.start(t, unlogged(setup{Origin: onPath("/held", hold), Upstream: "overload: off"}))
	meter, w := startMeter(t), gw.Dial()
	p := newFramePeer(w, w.asClient())
	for id := range streamIDs(1, streamsAllowed+50) {
		p.Headers(id, true, pseudo("GET", "/held")...)
	}
	p.Settle()
	want(t, "refused streams", p.Count(func(s *streamTally) bool { return s.reset == "REFUSED_STREAM" }), 50)
	wait.Until(t, "the others have arrived", func() bool { return gw.Origin.Requests.Load() >= streamsAllowed })
	meter.WantAtMost(streamsAllowed*(48<<10), streamsAllowed)
	gw.WantOthersServed()
	want(t, "requests at the origin", gw.Origin.Requests.Load(), streamsAllowed+1)
}

func TestAClientThatResetsTooManyStreamsGetsNoMore(t *testing.T) {
	t.Parallel()
	for name, reset := range map[string]func(p *framePeer, id uint32) error{
		"by RST_STREAM":           func(p *framePeer, id uint32) error { return p.WriteRSTStream(id, http2.ErrCodeCancel) },
		"by an empty update":      func(p *framePeer, id uint32) error { return p.WriteWindowUpdate(id, 0) },
		"by a huge window":        func(p *framePeer, id uint32) error { return p.WriteWindowUpdate(id, 1<<31-1) },
		"by a body after the end": func(p *framePeer, id uint32) error { return p.WriteData(id, false, []byte("x")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := make(chan struct{})
			gw := h2cBoth.start(t, setup{Origin: onPath("/held", after(gate, says("late")))})
			p := gw.DialPeer()
			p.Headers(1, true, pseudo("GET", "/held")...)
			gw.Origin.Received()

			// The budget is 250, and 100 more are slowed. Time adds to it.
			const most = 1000
			for id := range streamIDs(3, 2*most) {
				p.Headers(id, true, pseudo("GET", "/held")...)
				_ = reset(p, id)
			}
			gw.WantOthersServed()
			p.Await("GOAWAY", func() bool { return len(p.goAways) > 0 })
			wantAtMost(t, "streams taken", int(p.goAways[0].LastStreamID/2), most)
			wantAtMost(t, "requests at the origin", int(gw.Origin.Requests.Load()), most)

			close(gate)
			p.WantStatus(1, "200")
			p.WantEnd(http2.ErrCodeEnhanceYourCalm)
		})
	}
}

// writeUntilBlocked repeats send until the gateway has stopped reading, and returns how
// often that took. It gives up after most.
func writeUntilBlocked(p *framePeer, most int, send func() error) (rounds int) {
	p.t.Helper()
	for ; rounds <= most; rounds++ {
		check(p.t, p.wire.SetWriteDeadline(time.Now().Add(2*brief)))
		if err := send(); errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			p.t.Fatal(err)
		}
	}
	return rounds
}

// These use a Unix socket, whose buffers are small and do not grow.
func TestAClientThatReadsNothingIsNotRead(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the bounds assume the socket buffers of Linux")
	}
	t.Run("acknowledgements", func(t *testing.T) {
		gw := h2cFront.start(t, setup{Address: "unix:" + socketPath(t), Origin: onPath("/held", hold)})
		meter, p := startMeter(t), gw.DialPeer()
		p.Headers(1, false, pseudo("POST", "/held")...)
		const most = 12_000
		wantAtMost(t, "rounds taken", writeUntilBlocked(p, most, func() error {
			err := p.WriteData(1, false, []byte("x")) // which pays for the pings
			for i := 0; i < 4 && err == nil; i++ {
				err = p.WritePing(false, [8]byte{})
			}
			return err
		}), most)
		meter.WantAtMost(smallCost, 4)
		gw.WantOthersServed()
	})
	t.Run("heads", func(t *testing.T) {
		gw := h2cFront.start(t, unlogged(setup{Address: "unix:" + socketPath(t), Route: timeouts("idle", brief), Origin: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Long", strings.Repeat("~", 30_000))
		}}))
		meter, p := startMeter(t), gw.DialPeer()
		// Requests come slowly enough for the earlier ones to time out and free their places.
		id := uint32(1)
		for range delay.Repeat(4, 2*brief) {
			writeUntilBlocked(p, 100, func() error {
				id += 2
				return p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: p.block(pseudo("GET", "/")...), EndHeaders: true, EndStream: true})
			})
		}
		wantAtMost(t, "requests at the origin", int(gw.Origin.Requests.Load()), streamsAllowed)
		meter.WantAtMost(8<<20, 2)
		gw.WantOthersServed()
	})
}

func TestAResponseThatMakesNoProgressIsCut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		window uint32
		drip   func(*framePeer) error
	}{
		"no window":                     {0, func(p *framePeer) error { return p.WritePing(false, [8]byte{}) }},
		"a drip on the stream":          {0, func(p *framePeer) error { return p.WriteWindowUpdate(1, 10) }},
		"a drip on the connection":      {1 << 30, func(p *framePeer) error { return p.WriteWindowUpdate(0, 10) }},
		"a wide window, and no reading": {1 << 30, func(p *framePeer) error { return p.WriteWindowUpdate(0, 1<<20) }},
	} {
		t.Run(name, func(t *testing.T) {
			gw := h2cFront.start(t, setup{Origin: onPath("/long", flooding), Route: timeouts("idle", brief)})
			p := gw.DialPeer(streamWindow(c.window))
			p.Headers(1, true, pseudo("GET", "/long")...)
			go func() {
				for range delay.Every(t.Context(), tick) {
					_ = c.drip(p)
				}
			}()
			gw.WantCause("client_timeout")
		})
	}
}

func TestNoFramesAreBuiltAheadOfTheSocket(t *testing.T) {
	const streams = 50
	var begun atomic.Int64
	gw := h2cFront.start(t, setup{Origin: onPath("/long", func(w http.ResponseWriter, _ *http.Request) {
		flush(w, "x")
		begun.Add(1)
		for _, err := w.Write(fullFrame); err == nil; _, err = w.Write(fullFrame) {
			continue
		}
	})})
	meter, p := startMeter(t), gw.DialPeer(streamWindow(1<<30))
	check(t, p.WriteWindowUpdate(0, 1<<30))
	for id := range streamIDs(1, streams) {
		p.Headers(id, true, pseudo("GET", "/long")...)
	}
	wait.Until(t, "all responses have begun", func() bool { return begun.Load() == streams })
	gw.WantOthersServed()
	meter.WantAtMost(streams*(160<<10), streams+1)
}

func TestUnreadUploadsAreBoundedByTheirWindows(t *testing.T) {
	url, accept := startPeer(t, h2c, streamWindow(0))
	gw := h2cBoth.start(t, unlogged(setup{Servers: []string{url}, Upstream: "overload: off"}))
	meter, p := startMeter(t), gw.DialPeer()
	for id := range streamIDs(1, streamsAllowed) {
		p.Headers(id, false, pseudo("POST", "/", "content-length: 100000000")...)
	}
	server := accept()
	server.Await("all requests", func() bool { return server.Count(func(s *streamTally) bool { return s.opened }) == streamsAllowed })
	for before := -1; before < p.Stream(0).sent; p.Settle() {
		before = p.Stream(0).sent
		for id := range streamIDs(1, streamsAllowed) {
			p.SendBody(id, p.window(id))
		}
	}
	wantAtMost(t, "KiB taken of each", p.Stream(0).sent/streamsAllowed>>10, 48)
	meter.WantAtMost(streamsAllowed*(64<<10), 2*streamsAllowed)

	p.SendBody(1, 256<<10)
	p.WantReset(1, http2.ErrCodeFlowControl)
	want(t, "streams that were reset", p.Count(func(s *streamTally) bool { return s.reset != "" }), 1)
}

func TestAServerThatOverrunsAWindowLosesThatStream(t *testing.T) {
	url, accept := startPeer(t, h2c)
	gw := h2cBoth.start(t, setup{Servers: []string{url}})
	meter, client := startMeter(t), gw.DialPeer(streamWindow(0))
	client.Headers(1, true, pseudo("GET", "/")...)
	p := accept()
	p.Headers(1, false, ":status: 200")
	p.SendBody(1, 1<<20)
	p.WantReset(1, http2.ErrCodeFlowControl)
	meter.WantAtMost(smallCost, 1)

	call := gw.Start(gw.Request("GET /", nil))
	p.Await("another client's request", func() bool { return p.Stream(3).opened })
	p.Headers(3, true, ":status: 200")
	want(t, "status", call.Reply().StatusCode, http.StatusOK)
}

func TestConnectionsThatNeverPauseHoldUpNoOther(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	gw := h2cFront.start(t, setup{Origin: onPath("/held", hold)})
	// Padding is given back at once, so this stays within the window and the budget.
	var burst bytes.Buffer
	for range 1000 {
		check(t, http2.NewFramer(&burst, nil).WriteDataPadded(1, false, []byte("x"), fullFrame[:255]))
	}
	var floods sync.WaitGroup
	var served atomic.Bool
	defer floods.Wait()
	defer served.Store(true)
	for range 2 {
		p := gw.DialPeer()
		p.Headers(1, false, pseudo("POST", "/held")...)
		gw.Origin.Received()
		go func() { _, _ = io.Copy(io.Discard, p.wire) }()
		floods.Go(func() {
			for !served.Load() {
				if _, err := p.wire.Write(burst.Bytes()); err != nil {
					t.Error("the flood ended before the other client was served: ", err)
					return
				}
			}
		})
	}
	gw.WantOthersServed()
}

func TestThePrefaceMustArriveInTime(t *testing.T) {
	t.Parallel()
	t.Run("client", func(t *testing.T) {
		eachOf(t, anyHTTP2, onlyPlain, func(t *testing.T, p pairing) {
			w := p.start(t, setup{Listener: timeouts("head", brief)}).Dial()
			w.Send(http2.ClientPreface) // and no SETTINGS
			w.Rest()
		})
	})
	t.Run("server", func(t *testing.T) {
		gw := h2cBack.start(t, setup{Upstream: timeouts("connect", brief), Servers: []string{serverURL(h2c, listen(t).Addr())}})
		want(t, "status", gw.Call("GET /").StatusCode, http.StatusGatewayTimeout)
	})
}

func TestPingsDoNotKeepAnIdleConnectionOpen(t *testing.T) {
	t.Parallel()
	gw := h2cFront.start(t, setup{Listener: timeouts("idle", brief)})
	p := gw.DialPeer()
	for range delay.Every(t.Context(), tick) {
		if p.Settle(); len(p.goAways) > 0 || p.closed {
			break
		}
	}
	// A request that crosses the warning is still served.
	p.Headers(1, true, pseudo("GET", "/")...)
	p.WantStatus(1, "200")
	p.WantEnd(http2.ErrCodeNo)
	want(t, "last streams", fmt.Sprint(p.goAways[0].LastStreamID, p.goAways[1].LastStreamID), fmt.Sprint(1<<31-1, 1))
}

func TestAnIdleConnectionHoldsNoGoroutineAndNoBuffer(t *testing.T) {
	const connections = 200
	body := noise(40_000)
	gw := h2cBoth.start(t, unlogged(setup{Origin: says(body)}))
	use := func() {
		p := gw.DialPeer()
		p.Headers(1, true, pseudo("GET", "/")...)
		p.Await("the response", func() bool { return p.Stream(1).ended })
	}
	for range cap(gw.Origin.received) { // which keeps that many requests
		gw.Call("GET /")
	}
	meter := startMeter(t)
	for range connections {
		use()
	}
	each := 4 << 10 // under the smallest buffer, with the test's end of the connection
	if portableSockets() {
		each += 16 << 10 // they read ahead into a buffer of their own
	}
	meter.WantAtMost(connections*each, 0)
}

func portableSockets() bool {
	stacks := make([]byte, 1<<20)
	return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("socket.(*device).readAhead"))
}
