package multiplex_test

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	oracle "golang.org/x/net/http2"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
	"example.com/plateau/internal/wire"
)

// Most guards are tested through the gateway. These need a timeout that no config sets, or
// work that ignores its cancellation.

// A handingServer hands its streams to the test.
type handingServer struct {
	streams chan *multiplex.Stream
	closed  chan struct{}
	opened  atomic.Int64
}

type handedStream struct {
	multiplex.Stream
	server *handingServer
}

func (s *handingServer) NewStream() (multiplex.Owner, *multiplex.Stream, *httpmsg.Request) {
	s.opened.Add(1)
	h := &handedStream{server: s}
	return h, &h.Stream, new(httpmsg.Request)
}

func (s *handingServer) Limits() httpmsg.Limits              { return httpmsg.ResponseLimits }
func (s *handingServer) SetState(multiplex.State, mono.Time) {}
func (s *handingServer) Breach(error)                        {}
func (s *handingServer) AwaitMemory(int)                     {}
func (s *handingServer) Closed()                             { close(s.closed) }

func (h *handedStream) Ready()       { h.server.streams <- &h.Stream }
func (h *handedStream) Refuse(error) {}
func (h *handedStream) Lost(error)   {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connectedPair(t *testing.T) (*wire.Conn, net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	far, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	t.Cleanup(func() { far.Close() })
	must(t, far.SetDeadline(time.Now().Add(15*time.Second)))
	near, err := l.Accept()
	must(t, err)
	sock, err := socket.Adopt(near)
	must(t, err)
	t.Cleanup(func() { sock.Close() })
	w := wire.New(sock, nil)
	return &w, far
}

// startHanding returns a server, and its client's end after the preface.
func startHanding(t *testing.T, timeouts multiplex.Timeouts) (*handingServer, *oracle.Framer) {
	w, far := connectedPair(t)
	server := &handingServer{streams: make(chan *multiplex.Stream, 1000), closed: make(chan struct{})}
	multiplex.NewServer(w, server, timeouts).Serve()
	_, err := io.WriteString(far, oracle.ClientPreface)
	must(t, err)
	client := oracle.NewFramer(far, far)
	must(t, client.WriteSettings(oracle.Setting{ID: oracle.SettingInitialWindowSize, Val: 1 << 30}))
	return server, client
}

func sendGET(t *testing.T, client *oracle.Framer, stream uint32) {
	block := []byte("\x82\x86\x84\x01\x01a") // GET http://a/
	must(t, client.WriteHeaders(oracle.HeadersFrameParam{StreamID: stream, BlockFragment: block, EndHeaders: true, EndStream: true}))
}

func TestAResetStreamKeepsItsPlaceUntilItsWorkEnds(t *testing.T) {
	server, client := startHanding(t, multiplex.Timeouts{})
	for i := range uint32(multiplex.MaxStreams + 10) {
		sendGET(t, client, 2*i+1)
		must(t, client.WriteRSTStream(2*i+1, oracle.ErrCodeCancel))
	}
	for want := int64(multiplex.MaxStreams); want < multiplex.MaxStreams+3; want++ {
		wait.Until(t, "all places are taken", func() bool { return server.opened.Load() >= want })
		if delay.Outlast(30 * time.Millisecond); server.opened.Load() != want {
			t.Fatalf("%d requests were begun, want %d", server.opened.Load(), want)
		}
		wait.Receive(t, server.streams, "a stream").Finish(mono.Now())
	}
}

func TestAClientThatLeavesTheSocketUnreadIsClosed(t *testing.T) {
	server, client := startHanding(t, multiplex.Timeouts{Write: 100 * time.Millisecond})
	must(t, client.WriteWindowUpdate(0, 1<<30))
	sendGET(t, client, 1)
	s := wait.Receive(t, server.streams, "a stream")
	go func() {
		s.SetHead(&httpmsg.Response{Status: 200})
		for piece := make([]byte, 64<<10); s.Write(piece) == nil; {
			continue
		}
		s.Finish(mono.Now())
	}()
	wait.Receive(t, server.closed, "the end of the connection")
}

var pingOften = multiplex.Timeouts{Idle: 500 * time.Millisecond, PingAfter: 500 * time.Millisecond, Answer: 500 * time.Millisecond}

// wantKeptWhilePingsAreAnswered answers pings for longer than every timeout, and then stops.
func wantKeptWhilePingsAreAnswered(t *testing.T, peer *oracle.Framer, s *multiplex.Stream) {
	for pings := 0; pings < 3; {
		frame, err := peer.ReadFrame()
		must(t, err)
		switch frame := frame.(type) {
		case *oracle.PingFrame:
			must(t, peer.WritePing(true, frame.Data))
			pings++
		case *oracle.GoAwayFrame:
			t.Fatalf("got %v", frame)
		}
	}
	must(t, s.Err())
	wait.Until(t, "the stream is lost", func() bool { return s.Err() != nil })
}

func TestAQuietStreamLastsAsLongAsItsPeerAnswersPings(t *testing.T) {
	t.Run("client", func(t *testing.T) {
		t.Parallel()
		server, client := startHanding(t, pingOften)
		sendGET(t, client, 1)
		wantKeptWhilePingsAreAnswered(t, client, wait.Receive(t, server.streams, "a stream"))
	})
	t.Run("server", func(t *testing.T) {
		t.Parallel()
		w, far := connectedPair(t)
		server := oracle.NewFramer(far, far)
		must(t, server.WriteSettings())
		conn, err := multiplex.NewClient(t.Context(), w, pingOften, 1<<16)
		must(t, err)
		if !conn.Reserve() {
			t.Fatal("a new connection takes no stream")
		}
		var s multiplex.ClientStream
		s.Begin(conn)
		s.Send(&httpmsg.Request{Method: []byte("GET"), Target: []byte("/"), Host: []byte("a")}, nil, false)
		_, err = io.ReadFull(far, make([]byte, len(oracle.ClientPreface)))
		must(t, err)
		wantKeptWhilePingsAreAnswered(t, server, &s.Stream)
	})
}
