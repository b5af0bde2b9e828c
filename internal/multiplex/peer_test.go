package multiplex_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/testkit/wait"
	"example.com/plateau/internal/wire"
)

// A role is what the connection under test is.
type role string

const (
	server role = "server"
	client role = "client"
)

// A subject uses the connection under test, in the same way in both roles. On each stream it
// sends a head and a body, reads the peer's message, reports that, and ends when it is told to.
type subject struct {
	*multiplex.Conn
	// head and bodySize describe the messages that it sends.
	head     atomic.Pointer[httpmsg.Head]
	bodySize atomic.Int64
	// received gets each of the peer's messages as "head|body|trailers", or an error's text.
	received chan string
	mayEnd   chan struct{}
}

const failed = "failed: "

func (s *subject) sendField(name, value string) {
	s.head.Store(&httpmsg.Head{Fields: httpmsg.Fields{{Name: []byte(name), Value: []byte(value)}}, Length: httpmsg.NoLength})
}

func (s *subject) sendBody(stream *multiplex.Stream) {
	// A failure shows in what is read.
	_ = stream.Write(make([]byte, s.bodySize.Load()))
	_ = stream.Flush()
}

func (s *subject) readRest(stream *multiplex.Stream, head string, err error) {
	var body []byte
	if err == nil {
		body, err = io.ReadAll(stream)
	}
	if err != nil {
		s.received <- failed + err.Error()
		return
	}
	s.received <- fmt.Sprintf("%s|%s|%s", head, body, describe(stream.Trailers()))
	<-s.mayEnd
	_ = stream.End(nil) // the test may be over
}

func describe(fields httpmsg.Fields) string {
	var lines []string
	for _, f := range fields {
		lines = append(lines, fmt.Sprintf("%s: %s", f.Name, f.Value))
	}
	return strings.Join(lines, ", ")
}

func (s *subject) request() {
	var stream multiplex.ClientStream
	stream.Begin(s.Conn)
	defer func() { stream.Close(mono.Now()) }()
	stream.Send(&httpmsg.Request{Head: *s.head.Load(), Method: []byte("POST"), Target: []byte("/"), Host: []byte("a.test")}, nil, true)
	s.sendBody(&stream.Stream)
	var r httpmsg.Response
	err := stream.Receive(&r)
	for err == nil && r.Interim() {
		err = stream.Receive(&r)
	}
	s.readRest(&stream.Stream, describe(r.Fields), err)
}

func (*subject) Limits() httpmsg.Limits              { return httpmsg.Limits{HeadSize: 64 << 10, Fields: 100} }
func (*subject) SetState(multiplex.State, mono.Time) {}
func (*subject) Breach(error)                        {}
func (*subject) AwaitMemory(int)                     {}
func (*subject) Closed()                             {}

func (s *subject) NewStream() (multiplex.Owner, *multiplex.Stream, *httpmsg.Request) {
	h := &handler{subject: s}
	return h, &h.stream, &h.request
}

type handler struct {
	subject *subject
	stream  multiplex.Stream
	request httpmsg.Request
	refusal error
}

func (h *handler) Refuse(err error) { h.refusal = err }
func (*handler) Lost(error)         {}

func (h *handler) Ready() {
	if h.refusal == nil {
		h.stream.SetHead(&httpmsg.Response{Status: 200, Head: *h.subject.head.Load()})
		h.subject.sendBody(&h.stream)
	}
	h.subject.readRest(&h.stream, describe(h.request.Fields), h.refusal)
	h.stream.Finish(mono.Now())
}

// A peer is the other end, on which a test chooses every frame. The subject may rightly have
// closed, so a failed write is left for the next read to find.
type peer struct {
	t       *testing.T
	role    role // the subject's
	subject *subject
	conn    net.Conn
	framer  *http2.Framer
	encoder *hpack.Encoder
	encoded bytes.Buffer
	// id is the latest stream.
	id uint32

	// These are what the subject has sent.
	settings map[http2.SettingID]uint32
	acks     int
	heads    map[uint32][]hpack.HeaderField
	data     int
	ended    bool
	// lastServed is from its latest GOAWAY.
	lastServed uint32
}

// connect returns before the peer has sent anything. ready waits for the subject's connection.
func connect(t *testing.T, r role) (p *peer, ready func()) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	theirs, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	t.Cleanup(func() { theirs.Close() })
	check(t, theirs.SetDeadline(time.Now().Add(15*time.Second)))
	accepted, err := l.Accept()
	check(t, err)
	sock, err := socket.Adopt(accepted)
	check(t, err)

	s := &subject{received: make(chan string, 2*multiplex.MaxStreams), mayEnd: make(chan struct{})}
	s.head.Store(&httpmsg.Head{Length: httpmsg.NoLength})
	t.Cleanup(func() { close(s.mayEnd) })
	p = &peer{t: t, role: r, subject: s, conn: theirs, framer: http2.NewFramer(theirs, theirs), heads: map[uint32][]hpack.HeaderField{}}
	p.encoder, p.framer.ReadMetaHeaders, p.framer.AllowIllegalWrites = hpack.NewEncoder(&p.encoded), hpack.NewDecoder(4096, nil), true
	p.framer.SetMaxReadFrameSize(16 << 10)

	w, made := wire.New(sock, nil), make(chan *multiplex.Conn, 1)
	go func() {
		if r == client {
			c, _ := multiplex.NewClient(t.Context(), &w, multiplex.Timeouts{}, 64<<10) // the peer sees why it failed
			made <- c
			return
		}
		c := multiplex.NewServer(&w, s, multiplex.Timeouts{})
		made <- c
		c.Serve()
	}()
	if r == client {
		preface := make([]byte, len(http2.ClientPreface))
		_, err := io.ReadFull(theirs, preface)
		check(t, err)
		p.want("preface", string(preface), http2.ClientPreface)
	}
	first, ok := p.read().(*http2.SettingsFrame)
	if !ok || first.IsAck() {
		t.Fatal("the first frame is not SETTINGS")
	}
	p.settings = map[http2.SettingID]uint32{}
	for i := range first.NumSettings() {
		p.settings[first.Setting(i).ID] = first.Setting(i).Val
	}
	return p, func() { s.Conn = wait.Receive(t, made, "the connection") }
}

// greet returns a connection on which both prefaces have been exchanged.
func greet(t *testing.T, r role) *peer {
	p, ready := connect(t, r)
	p.preface()
	p.set()
	p.raw(http2.FrameSettings, http2.FlagSettingsAck, 0, "")
	ready()
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *peer) want(what string, got, want any) {
	p.t.Helper()
	if got != want {
		p.t.Fatalf("%s: got %.200v, want %.200v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (p *peer) preface() {
	if p.role == server {
		_, _ = io.WriteString(p.conn, http2.ClientPreface)
	}
}

func (p *peer) raw(t http2.FrameType, flags http2.Flags, stream uint32, payload string) {
	_ = p.framer.WriteRawFrame(t, flags, stream, []byte(payload))
}

func (p *peer) set(settings ...http2.Setting)  { _ = p.framer.WriteSettings(settings...) }
func (p *peer) widen(stream, increment uint32) { _ = p.framer.WriteWindowUpdate(stream, increment) }
func (p *peer) reset(code http2.ErrCode)       { _ = p.framer.WriteRSTStream(p.id, code) }
func (p *peer) goAway(last uint32)             { _ = p.framer.WriteGoAway(last, http2.ErrCodeNo, nil) }

func (p *peer) setWindow(size uint32) {
	p.set(http2.Setting{ID: http2.SettingInitialWindowSize, Val: size})
}

// block encodes fields, each written as in "accept: */*".
func (p *peer) block(fields ...string) string {
	p.encoded.Reset()
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		_ = p.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}) // to a buffer
	}
	return p.encoded.String()
}

// head returns the fields of a valid request or response, whichever the subject expects.
func (p *peer) head(fields ...string) []string {
	if p.role == client {
		return append([]string{":status: 200"}, fields...)
	}
	return append([]string{":method: POST", ":scheme: http", ":authority: a.test", ":path: /"}, fields...)
}

// The flags of the frames that tests send.
const (
	more, end  http2.Flags = 0, http2.FlagDataEndStream
	endHeaders             = http2.FlagHeadersEndHeaders
	padded                 = http2.FlagDataPadded
)

func (p *peer) headers(flags http2.Flags, fields ...string) {
	p.raw(http2.FrameHeaders, flags|endHeaders, p.id, p.block(fields...))
}

func (p *peer) body(flags http2.Flags, text string) { p.raw(http2.FrameData, flags, p.id, text) }

// next moves on to a new stream, on which it is the peer's turn to send a head.
func (p *peer) next() {
	p.t.Helper()
	if p.id = (p.id + 1) | 1; p.role == client {
		p.want("a stream is reserved", p.subject.Reserve(), true)
		go p.subject.request()
		p.awaitHead()
	}
}

// open is next, and a head that leaves the stream open.
func (p *peer) open(fields ...string) {
	p.t.Helper()
	p.next()
	p.headers(more, p.head(fields...)...)
}

// finish runs a whole stream.
func (p *peer) finish() {
	p.t.Helper()
	p.open()
	p.body(end, "")
	p.wantReceived("||")
	p.subject.mayEnd <- struct{}{}
	p.await(func() bool { return p.ended })
}

// read returns nil once the connection has ended.
func (p *peer) read() http2.Frame {
	p.t.Helper()
	f, err := p.framer.ReadFrame()
	if _, broken := errors.AsType[*net.OpError](err); errors.Is(err, io.EOF) || (broken && !errors.Is(err, os.ErrDeadlineExceeded)) {
		return nil
	}
	check(p.t, err)
	return f
}

// step reads a frame. It notes one that is part of the usual traffic, and describes any other.
func (p *peer) step() string {
	p.t.Helper()
	switch f := p.read().(type) {
	case nil:
		return "closed"
	case *http2.MetaHeadersFrame:
		p.heads[f.StreamID], p.ended = f.Fields, f.StreamEnded()
	case *http2.DataFrame:
		p.data, p.ended = p.data+len(f.Data()), f.StreamEnded()
	case *http2.SettingsFrame:
		p.acks++
	case *http2.PingFrame:
		return fmt.Sprintf("PING %t %s", f.IsAck(), f.Data)
	case *http2.RSTStreamFrame:
		return fmt.Sprint("RST_STREAM ", f.ErrCode)
	case *http2.GoAwayFrame:
		if p.lastServed = f.LastStreamID; f.ErrCode == http2.ErrCodeNo {
			return fmt.Sprint("GOAWAY after ", f.LastStreamID)
		}
		return fmt.Sprint("GOAWAY ", f.ErrCode)
	}
	return ""
}

func (p *peer) await(done func() bool) {
	p.t.Helper()
	for !done() {
		p.want("frame", p.step(), "")
	}
}

func (p *peer) awaitHead() {
	p.t.Helper()
	p.await(func() bool { return p.heads[p.id] != nil })
}

func (p *peer) wantFrame(want string) {
	p.t.Helper()
	got := p.step()
	for got == "" {
		got = p.step()
	}
	p.want("frame", got, want)
}

// sync checks that the subject has taken all frames so far without complaint.
func (p *peer) sync() {
	p.t.Helper()
	p.raw(http2.FramePing, 0, 0, "in order")
	p.wantFrame("PING true in order")
}

// wantData checks that the subject sends this much of its bodies in all, and then waits.
func (p *peer) wantData(size int) {
	p.t.Helper()
	p.await(func() bool { return p.data >= size })
	p.sync()
	p.want("bytes of DATA", p.data, size)
}

func (p *peer) received() string {
	p.t.Helper()
	return wait.Receive(p.t, p.subject.received, "the end of the peer's message")
}

func (p *peer) wantReceived(message string) {
	p.t.Helper()
	p.want("message", p.received(), message)
}

func (p *peer) wantFailure() {
	p.t.Helper()
	if got := p.received(); !strings.HasPrefix(got, failed) {
		p.t.Fatalf("the message was accepted as %q", got)
	}
}
