package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/testenv"
	"example.com/plateau/internal/testkit/wait"
)

func (gw *rig) wantNoViolation() {
	gw.t.Helper()
	want(gw.t, "violations", gw.Metric(connectionErrors, `cause="http2_violation"`), 0)
}

func TestABrowserMayCancelAllItsImages(t *testing.T) {
	gw := h2cBoth.start(t, setup{Origin: onPath("/image", hold)})
	p := gw.DialPeer()
	for id := range streamIDs(1, 200) {
		p.Headers(id, true, pseudo("GET", "/image")...)
	}
	for id := range streamIDs(1, 200) {
		check(t, p.WriteRSTStream(id, http2.ErrCodeCancel))
	}
	p.Headers(401, true, pseudo("GET", "/")...)
	p.WantStatus(401, "200")
	want(t, "GOAWAY", p.Verdict(), "no GOAWAY")
	gw.wantNoViolation()
}

// grpc-go measures the link with a ping whenever data arrives and none is outstanding.
func TestABusyGRPCClientTripsNoGuard(t *testing.T) {
	gw := h2cBoth.startGRPC(t, unlogged(setup{}))
	talk := gw.converse()
	exchange := func(stream pb.TestService_FullDuplexCallClient) error {
		if err := stream.Send(&pb.StreamingOutputCallRequest{Payload: payload("x")}); err != nil {
			return err
		}
		_, err := stream.Recv()
		return err
	}
	rounds := 150
	if testenv.Raced() {
		rounds = 15
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for i := range rounds {
				ctx, cancel := context.WithCancel(gw.ctx)
				stream, err := gw.FullDuplexCall(ctx)
				if err == nil && i%4 > 0 { // the others are cancelled before any answer
					err = exchange(stream)
				}
				if err == nil {
					_, err = gw.UnaryCall(ctx, &pb.SimpleRequest{Payload: payload("x")})
				}
				if cancel(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 25 * rounds {
		check(t, exchange(talk))
	}
	callers.Wait()
	gw.wantNoViolation()
}

func TestAGRPCStreamOutlivesAStormOfCancelledCalls(t *testing.T) {
	t.Parallel()
	gw := h2cBoth.startGRPC(t, unlogged(setup{}))
	talk := gw.converse()
	for range 1000 {
		ctx, cancel := context.WithCancel(gw.ctx)
		_, err := gw.StreamingInputCall(ctx)
		cancel()
		check(t, err)
	}
	check(t, talk.Send(&pb.StreamingOutputCallRequest{Payload: payload("still here")}))
	_, err := talk.Recv()
	check(t, err)
	gw.converse()
}

func TestTinyMessagesThatCrossACancellationAreForgiven(t *testing.T) {
	url, accept := startPeer(t, h2c)
	gw := h2cBack.start(t, setup{Servers: []string{url}})
	call := gw.Start(gw.Request("GET /", nil))
	p := accept()
	call.Abort()
	p.WantReset(1, http2.ErrCodeCancel)
	for range p.firstWindow / 8 {
		check(t, p.WriteData(1, false, []byte("message\n")))
	}
	p.Settle()
	want(t, "GOAWAY", p.Verdict(), "no GOAWAY")
}

func TestAClientWithASmallWindowGetsALongResponse(t *testing.T) {
	const window, size = 512, 4 << 20 // which takes more updates than the budget holds
	gw := h2cFront.start(t, setup{Origin: says(noise(size))})
	p := gw.DialPeer(streamWindow(window))
	p.onData = p.grantAgain
	p.Headers(1, true, pseudo("GET", "/")...)
	p.Await("the response's end", func() bool { return p.Stream(1).ended })
	want(t, "bytes", p.Stream(1).received, size)
}

func (p *framePeer) grantAgain(stream uint32, size int) {
	_, _ = p.WriteWindowUpdate(0, uint32(size)), p.WriteWindowUpdate(stream, uint32(size)) // as in Send
}

func TestStreamsThatWaitTheirTurnOnASlowConnectionAreNotCut(t *testing.T) {
	t.Parallel()
	const streams = 60 // so a round of turns takes longer than the timeout
	gw := h2cFront.start(t, setup{Origin: says(noise(64 << 10)), Route: timeouts("idle", ample)})
	p := gw.DialPeer(streamWindow(1 << 20))
	for id := range streamIDs(1, streams) {
		p.Headers(id, true, pseudo("GET", "/")...)
	}
	for range delay.Repeat(streams, ample/40) {
		check(t, p.WriteWindowUpdate(0, 16<<10))
		p.Settle() // unread, the socket would fill, and the connection truly stall
	}
	check(t, p.WriteWindowUpdate(0, 1<<30))
	p.Await("every end", func() bool { return p.Count(func(s *streamTally) bool { return s.ended || s.reset != "" }) == streams })
	want(t, "whole responses", p.Count(func(s *streamTally) bool { return s.received == 64<<10 }), streams)
}

// The neighbour shares both connections with all the other streams that they allow.
func TestStalledDownloadsBlockNoNeighbour(t *testing.T) {
	const stalled, size = streamsAllowed - 1, 4 << 20
	url, accept := startPeer(t, h2c)
	gw := h2cBoth.start(t, setup{Servers: []string{url}, Upstream: "overload: off"})
	client := gw.DialPeer(streamWindow(100))
	check(t, client.WriteWindowUpdate(0, 1<<30))
	for id := range streamIDs(1, stalled) {
		client.Headers(id, true, pseudo("GET", "/")...)
	}
	server := accept()
	for id := range streamIDs(1, stalled) {
		server.Await("a request", func() bool { return server.Stream(id).opened })
		server.Headers(id, false, ":status: 200")
		server.sendWithinWindows(id, server.firstWindow)
	}

	const neighbour = 2*stalled + 1
	client.Headers(neighbour, true, pseudo("GET", "/")...)
	check(t, client.WriteWindowUpdate(neighbour, size))
	server.Await("the neighbour's request", func() bool { return server.Stream(neighbour).opened })
	server.Headers(neighbour, false, ":status: 200")
	relayBody(server, client, neighbour, size)
}

func TestStalledUploadsBlockNoNeighbour(t *testing.T) {
	const stalled, size = streamsAllowed - 1, 4 << 20
	url, accept := startPeer(t, h2c, streamWindow(100))
	gw := h2cBoth.start(t, setup{Servers: []string{url}, Upstream: "overload: off"})
	client := gw.DialPeer()
	for id := range streamIDs(1, stalled) {
		client.Headers(id, false, pseudo("POST", "/")...)
		client.sendWithinWindows(id, client.firstWindow)
	}
	server := accept()
	check(t, server.WriteWindowUpdate(0, 1<<30))
	server.Await("all requests", func() bool { return server.Stream(2*stalled - 1).opened })

	const neighbour = 2*stalled + 1
	client.Headers(neighbour, false, pseudo("POST", "/")...)
	server.Await("the neighbour's request", func() bool { return server.Stream(neighbour).opened })
	check(t, server.WriteWindowUpdate(neighbour, size))
	relayBody(client, server, neighbour, size)
}

func relayBody(from, to *framePeer, stream uint32, size int) {
	for sent := len(fullFrame); sent <= size; sent += len(fullFrame) {
		from.sendWithinWindows(stream, len(fullFrame))
		to.Await("the next piece", func() bool { return to.Stream(stream).received == sent })
	}
}

// window returns how much the gateway allows on a stream now.
func (p *framePeer) window(stream uint32) int {
	s, all := p.Stream(stream), p.Stream(0)
	return min(p.firstWindow+s.granted-s.sent, 1<<16-1+all.granted-all.sent)
}

func (p *framePeer) sendWithinWindows(stream uint32, size int) {
	p.t.Helper()
	for size > 0 {
		p.Await("a window", func() bool { return p.window(stream) > 0 })
		n := min(size, p.window(stream))
		p.SendBody(stream, n)
		size -= n
	}
}

func TestASmallResponseWaitsForOneTurnOfTheBulkOnes(t *testing.T) {
	const bulk, small = 8, 2*8 + 1
	gw := h2cFront.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/long" {
			flooding(w, r)
		}
		w.Write([]byte("small"))
	}})
	p := gw.DialPeer(streamWindow(1 << 30))
	// The client holds little itself. Left to the kernel, its buffer may grow to tens of megabytes.
	check(t, p.wire.Conn.(*net.TCPConn).SetReadBuffer(256<<10))
	check(t, p.WriteWindowUpdate(0, 1<<30))
	for id := range streamIDs(1, bulk) {
		p.Headers(id, true, pseudo("GET", "/long")...)
	}
	p.Await("all are flowing", func() bool { return p.Count(func(s *streamTally) bool { return s.received > 1<<20 }) == bulk })

	delay.By(brief)
	p.Headers(small, true, pseudo("GET", "/")...)
	delay.By(brief)
	ahead := 0
	p.onData = func(_ uint32, size int) {
		ahead += size
		delay.By(time.Millisecond)
	}
	p.Await("the small response", func() bool { return p.Stream(small).ended })
	most := 2 << 20
	if portableSockets() { // which leave the kernel's queue as long as it likes
		most = 8 << 20
	}
	wantAtMost(t, "KiB ahead of it", ahead>>10, most>>10)
}

// startLongLink relays to address, and delays each direction by half of roundTrip.
func startLongLink(t *testing.T, address string, roundTrip time.Duration) net.Addr {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	carry := func(from, to net.Conn) {
		inFlight := make(chan packet, 4096)
		go func() {
			defer to.Close()
			for p := range inFlight {
				delay.By(time.Until(p.due))
				_, _ = to.Write(p.bytes) // the other direction's read fails too
			}
		}()
		defer close(inFlight)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(roundTrip / 2)}
		}
	}
	l := listen(t)
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", address)
			if err != nil {
				near.Close()
				continue
			}
			context.AfterFunc(t.Context(), func() { near.Close() })
			go carry(near, far)
			go carry(far, near)
		}
	}()
	return l.Addr()
}

const longRoundTrip = 100 * time.Millisecond

// sendUntilWindowIs sends all that each stream's window allows, once for each round trip,
// until each has had a window of size.
func (p *framePeer) sendUntilWindowIs(size int, streams ...uint32) {
	p.t.Helper()
	widest := map[uint32]int{}
	for reached := 0; reached < len(streams); {
		for _, id := range streams {
			window := p.window(id)
			if p.SendBody(id, window); window >= size && widest[id] < size {
				reached++
			}
			widest[id] = max(widest[id], window)
		}
		if p.Settle(); p.closed {
			p.t.Fatalf("the connection ended with %s, and windows of %v", p.Verdict(), widest)
		}
	}
}

func TestAnUploadsWindowGrowsToFillALongLink(t *testing.T) {
	gw := h2cFront.start(t, setup{Origin: func(_ http.ResponseWriter, r *http.Request) { _, _ = swallow(r.Body) }})
	conn, err := net.Dial("tcp", startLongLink(t, gw.Addr("main").String(), longRoundTrip).String())
	check(t, err)
	w := newWire(t, conn)
	p := newFramePeer(w, w.asClient())
	p.Settle()
	p.Headers(1, false, pseudo("POST", "/")...)
	p.sendUntilWindowIs(wideWindow(), 1)

	// While that one rests, it leaves enough for another to grow.
	p.Headers(3, false, pseudo("POST", "/")...)
	p.sendUntilWindowIs(1<<20, 3)
}

// wideWindow is what a test can ask for. Windows grow only as far as the machine fills them.
func wideWindow() int {
	if testenv.Raced() {
		return 1 << 20
	}
	return 4 << 20
}

func TestADownloadsWindowGrowsToFillALongLink(t *testing.T) {
	url, accept := startPeer(t, h2c)
	link := startLongLink(t, strings.TrimPrefix(url, "h2c://"), longRoundTrip)
	gw := h2cBack.start(t, setup{Servers: []string{serverURL(h2c, link)}})
	w := gw.Dial()
	w.Send(get("/"))
	go func() { _, _ = swallow(w) }() // until the test closes it
	p := accept()
	p.Headers(1, false, ":status: 200")
	p.sendUntilWindowIs(wideWindow(), 1)
}

// In these directions the peer sets the window, and the gateway must use all of it.
func TestAWideWindowIsFilledWithoutWaitingForThePeer(t *testing.T) {
	const size = 16 << 20
	t.Run("client", func(t *testing.T) {
		p := h2cFront.start(t, setup{Origin: flooding}).DialPeer(streamWindow(size))
		check(t, p.WriteWindowUpdate(0, size))
		p.Headers(1, true, pseudo("GET", "/")...)
		p.Await("the whole window", func() bool { return p.Stream(1).received == size })
	})
	t.Run("server", func(t *testing.T) {
		url, accept := startPeer(t, h2c, streamWindow(size))
		gw := h2cBack.start(t, setup{Servers: []string{url}})
		gw.Start(gw.Request("POST /", new(flood)))
		p := accept()
		check(t, p.WriteWindowUpdate(0, size))
		p.Await("the whole window", func() bool { return p.Stream(1).received == size })
	})
}

func TestABurstOverAServersStreamLimitOpensMoreConnections(t *testing.T) {
	const limit, burst = 4, 120
	var connections, requests atomic.Int64
	all := make(chan struct{})
	gw := h2cBoth.start(t, setup{Upstream: "overload: off", Servers: []string{startScripted(t, h2c, func(w *wire) {
		connections.Add(1)
		_, _ = w.in.Discard(len(http2.ClientPreface)) // as in Send
		f := http2.NewFramer(w.Conn, w.in)
		_ = f.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: limit})
		open := 0
		for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
			if _, ok := frame.(*http2.HeadersFrame); !ok {
				continue
			}
			if open++; open > limit {
				t.Error("a connection got more streams than it allows")
			}
			if requests.Add(1) == burst {
				close(all)
			}
		}
	})}})
	p := gw.DialPeer()
	for id := range streamIDs(1, burst) {
		p.Headers(id, true, pseudo("POST", "/")...)
	}
	wait.Receive(t, all, "all requests at once")
	wantAtMost(t, "connections", int(connections.Load()), 2*burst/limit)
}

func TestGRPCCallsOfOneConnectionAreBalancedOneByOne(t *testing.T) {
	var calls [3]atomic.Int64
	var servers []string
	for i := range calls {
		servers = append(servers, startGRPCServer(t, func(stream grpc.ServerStream) error {
			calls[i].Add(1)
			return answerCall(stream)
		}))
	}
	gw := h2cBoth.startGRPC(t, setup{Servers: servers, Upstream: "balance: round_robin"})
	for range 30 {
		_, err := gw.EmptyCall(gw.ctx, &pb.Empty{})
		check(t, err)
	}
	want(t, "calls", fmt.Sprint(calls[0].Load(), calls[1].Load(), calls[2].Load()), "10 10 10")
}

func TestAQuietGRPCStreamOutlivesItsConnectionsTimeouts(t *testing.T) {
	t.Parallel()
	echoing := startGRPCServer(t, func(stream grpc.ServerStream) error {
		return grpcService{}.FullDuplexCall(&grpc.GenericServerStream[pb.StreamingOutputCallRequest, pb.StreamingOutputCallResponse]{ServerStream: stream})
	})
	s := setup{Servers: []string{echoing}, Listener: timeouts("head", ample, "idle", ample), Upstream: timeouts("connect", ample, "idle", ample)}
	gw := h2cBoth.startGRPC(t, s)
	cfg := gw.Config(s)
	cfg.Routes[0].Timeouts.FirstByte, cfg.Routes[0].Timeouts.Idle = brief, brief // for the defaults of a minute
	check(t, gw.Reload(cfg))
	stream := gw.converse()
	delay.Outlast(2*ample + brief) // with the second that a GOAWAY gives
	check(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: payload("still here")}))
	_, err := stream.Recv()
	check(t, err)
	check(t, stream.CloseSend())
	_, err = stream.Recv()
	want(t, "end", err, io.EOF)
}
