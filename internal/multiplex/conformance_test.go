package multiplex_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/httpmsg"
)

// A rule is a requirement of an RFC. Its name begins with the section.
type rule struct {
	name string
	// only is empty for a rule of both roles.
	only role
	want outcome
	play func(*peer)
}

// An outcome is the frame that the subject must answer with.
type outcome string

const (
	both role = ""

	accepted outcome = ""

	protocolError    outcome = "GOAWAY PROTOCOL_ERROR"
	frameSizeError   outcome = "GOAWAY FRAME_SIZE_ERROR"
	flowControlError outcome = "GOAWAY FLOW_CONTROL_ERROR"
	compressionError outcome = "GOAWAY COMPRESSION_ERROR"

	// malformed also requires that the subject's user does not get the message.
	malformed    outcome = "RST_STREAM PROTOCOL_ERROR"
	streamClosed outcome = "RST_STREAM STREAM_CLOSED"
)

func (p *peer) wantOutcome(want outcome) {
	p.t.Helper()
	if want != accepted {
		p.wantFrame(string(want))
	}
	if strings.HasPrefix(string(want), "GOAWAY") || want == "closed" {
		p.wantFrame("closed")
		return
	}
	if p.sync(); want == malformed {
		p.wantFailure()
	}
}

func run(t *testing.T, start func(*testing.T, role) *peer, rules []rule) {
	for _, r := range rules {
		for _, role := range []role{server, client} {
			if r.only == both || r.only == role {
				t.Run(r.name+"/"+string(role), func(t *testing.T) {
					p := start(t, role)
					r.play(p)
					p.wantOutcome(r.want)
				})
			}
		}
	}
}

// frame sends one frame before any stream is open.
func frame(t http2.FrameType, flags http2.Flags, stream uint32, payload string) func(*peer) {
	return func(p *peer) { p.raw(t, flags, stream, payload) }
}

// onStream sends one frame on an open stream.
func onStream(t http2.FrameType, flags http2.Flags, payload string) func(*peer) {
	return func(p *peer) {
		p.open()
		p.raw(t, flags, p.id, payload)
	}
}

// inBlock sends one frame where the block of stream 1 awaits its CONTINUATION.
func inBlock(t http2.FrameType, flags http2.Flags, stream uint32, payload string) func(*peer) {
	return func(p *peer) {
		p.next()
		p.raw(http2.FrameHeaders, more, p.id, p.block(p.head()...))
		p.raw(t, flags, stream, payload)
	}
}

func setting(id http2.SettingID, value uint32) func(*peer) {
	return func(p *peer) { p.set(http2.Setting{ID: id, Val: value}) }
}

// head sends a head of just these fields.
func head(fields ...string) func(*peer) {
	return func(p *peer) {
		p.next()
		p.headers(end, fields...)
	}
}

// with sends a valid head with these fields added.
func with(fields ...string) func(*peer) {
	return func(p *peer) { head(p.head(fields...)...)(p) }
}

// withBytes sends a valid head with encoded fields added.
func withBytes(encoded string) func(*peer) {
	return func(p *peer) {
		p.next()
		p.raw(http2.FrameHeaders, end|endHeaders, p.id, p.block(p.head()...)+encoded)
	}
}

// readAs checks the message that the subject gets from play.
func readAs(message string, play func(*peer)) func(*peer) {
	return func(p *peer) {
		play(p)
		p.wantReceived(message)
	}
}

// refused checks that the subject's user is told to answer with an error.
func refused(play func(*peer)) func(*peer) {
	return func(p *peer) {
		play(p)
		p.wantFailure()
		p.wantFrame("RST_STREAM INTERNAL_ERROR") // since the subject does not answer
	}
}

func trailers(flags http2.Flags, fields ...string) func(*peer) {
	return func(p *peer) {
		p.open()
		p.body(more, "hi")
		p.headers(flags, fields...)
	}
}

// sized declares a length, and sends a body in pieces.
func sized(length int, pieces ...string) func(*peer) {
	return func(p *peer) {
		p.open(fmt.Sprint("content-length: ", length))
		for _, piece := range pieces {
			p.body(more, piece)
		}
		p.body(end, "")
	}
}

func zeros(n int) string { return strings.Repeat("\x00", n) }

const (
	one       = "\x00\x00\x00\x01"
	priority  = "\x00\x00\x00\x00\x0f"
	maxWindow = 1<<31 - 1
	unknown   = 0xfa
)

// connect itself checks the subject's preface.
func TestRFC9113Preface(t *testing.T) {
	ungreeted := func(t *testing.T, r role) *peer {
		p, _ := connect(t, r)
		return p
	}
	run(t, ungreeted, []rule{
		{"3.4 wrong preface", server, protocolError, func(p *peer) { _, _ = io.WriteString(p.conn, "PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n") }},
		{"3.4 PING first", both, protocolError, func(p *peer) { p.preface(); p.raw(http2.FramePing, 0, 0, zeros(8)) }},
		{"3.4 acknowledgement first", both, protocolError, func(p *peer) { p.preface(); p.raw(http2.FrameSettings, http2.FlagSettingsAck, 0, "") }},
		{"3.4 SETTINGS is acknowledged", both, accepted, func(p *peer) { p.preface(); p.set(); p.await(func() bool { return p.acks == 1 }) }},
		{"6.9.3 a body may fill the default window until the settings are known", server, accepted, func(p *peer) {
			p.preface()
			p.set()
			p.subject.bodySize.Store(1 << 20) // keeps the subject from reading
			p.open()
			for range 5 {
				p.body(more, zeros(65535/5))
			}
		}},
	})
}

func TestRFC9113Frames(t *testing.T) {
	run(t, greet, []rule{
		{"4.1 unknown type", both, accepted, frame(unknown, 0xff, 7, "anything")},
		{"4.1 unused flags", both, "PING true 12345678", frame(http2.FramePing, 0xfe, 0, "12345678")},
		{"4.1 reserved bit", both, "PING true 12345678", frame(http2.FramePing, 0, 1<<31, "12345678")},
		{"4.2 largest frame", both, accepted, readAs("|"+zeros(16384)+"|", onStream(http2.FrameData, end, zeros(16384)))},
		{"4.2 DATA too large", both, frameSizeError, onStream(http2.FrameData, end, zeros(16385))},
		{"4.2 HEADERS too large", both, frameSizeError, with("x: " + strings.Repeat("~", 16384))},
		{"4.2 large messages are sent in small frames", both, accepted, func(p *peer) {
			p.subject.sendField("X", strings.Repeat("~", 40000))
			p.subject.bodySize.Store(60000)
			p.open()
			p.wantData(60000)
			p.want("size of the field", len(p.heads[1][len(p.heads[1])-1].Value), 40000)
		}},
		{"4.3 PRIORITY in a block", both, protocolError, inBlock(http2.FramePriority, 0, 1, priority)},
		{"4.3 HEADERS in a block", both, protocolError, inBlock(http2.FrameHeaders, endHeaders, 3, "")},
		{"4.3 a malformed block fills the table", both, accepted, func(p *peer) {
			with("Bad: 1", "x-late: 1")(p)
			p.wantOutcome(malformed)
			readAs("X-Late: 1||", with("x-late: 1"))(p)
		}},
		{"4.3.1 a lowered table size is confirmed", both, accepted, func(p *peer) {
			setting(http2.SettingHeaderTableSize, 0)(p)
			p.sync()
			p.framer.ReadMetaHeaders = nil
			if p.role == server {
				p.open()
			} else if p.subject.Reserve() {
				go p.subject.request()
			}
			p.want("first byte", p.read().(*http2.HeadersFrame).HeaderBlockFragment()[0], byte(0x20))
		}},
		{"5.5 unknown frame in a block", both, protocolError, inBlock(unknown, 0, 1, "")},

		{"6.1 DATA without a stream", both, protocolError, frame(http2.FrameData, 0, 0, "hi")},
		{"6.1 padding", both, accepted, readAs("|hi|", onStream(http2.FrameData, end|padded, "\x02hi\x00\x00"))},
		{"6.1 too much padding", both, protocolError, onStream(http2.FrameData, padded, "\x03hi")},
		{"6.2 HEADERS without a stream", both, protocolError, frame(http2.FrameHeaders, endHeaders, 0, "\x88")},
		{"6.2 padding and priority", both, accepted, readAs("X: y||", func(p *peer) {
			p.next()
			p.raw(http2.FrameHeaders, end|endHeaders|padded|http2.FlagHeadersPriority, 1, "\x01"+priority+p.block(p.head("x: y")...)+"\x00")
		})},
		{"6.2 too much padding", both, protocolError, onStream(http2.FrameHeaders, end|endHeaders|padded, "\x01")},
		{"6.3 PRIORITY without a stream", both, protocolError, frame(http2.FramePriority, 0, 0, one+"\x0f")},
		{"6.3 short PRIORITY, escalated", both, frameSizeError, onStream(http2.FramePriority, 0, one)},
		{"6.3 PRIORITY opens no stream", both, accepted, func(p *peer) { p.raw(http2.FramePriority, 0, 9, priority); p.finish() }},
		{"6.4 RST_STREAM without a stream", both, protocolError, frame(http2.FrameRSTStream, 0, 0, one)},
		{"6.4 short RST_STREAM", both, frameSizeError, onStream(http2.FrameRSTStream, 0, zeros(3))},

		{"6.5 acknowledgement with a payload", both, frameSizeError, frame(http2.FrameSettings, http2.FlagSettingsAck, 0, zeros(6))},
		{"6.5 SETTINGS on a stream", both, protocolError, onStream(http2.FrameSettings, 0, "")},
		{"6.5 half a setting", both, frameSizeError, frame(http2.FrameSettings, 0, 0, zeros(3))},
		{"6.5.2 ENABLE_PUSH of 2", both, protocolError, setting(http2.SettingEnablePush, 2)},
		{"6.5.2 ENABLE_PUSH from a server", client, protocolError, setting(http2.SettingEnablePush, 1)},
		{"6.5.2 ENABLE_PUSH from a client", server, accepted, setting(http2.SettingEnablePush, 1)},
		{"6.5.2 pushes are not invited", both, accepted, func(p *peer) {
			value, sent := p.settings[http2.SettingEnablePush]
			p.want("ENABLE_PUSH is off", value == 0 && (sent || p.role == server), true)
		}},
		{"6.5.2 window too large", both, flowControlError, setting(http2.SettingInitialWindowSize, maxWindow+1)},
		{"6.5.2 frame size too small", both, protocolError, setting(http2.SettingMaxFrameSize, 16383)},
		{"6.5.2 frame size too large", both, protocolError, setting(http2.SettingMaxFrameSize, 1<<24)},
		{"6.5.2 unknown setting", both, accepted, setting(unknown, 1)},
		{"6.5.3 each SETTINGS is acknowledged", both, accepted, func(p *peer) { p.set(); p.set(); p.sync(); p.want("acknowledgements", p.acks, 3) }},
		{"6.5.3 values apply in order", both, accepted, func(p *peer) {
			p.set(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 100}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1})
			p.sync()
			p.subject.bodySize.Store(10)
			p.open()
			p.wantData(1)
		}},

		{"6.6 PUSH_PROMISE", both, protocolError, onStream(http2.FramePushPromise, endHeaders, "\x00\x00\x00\x02\x82")},
		{"6.7 PING", both, "PING true 12345678", frame(http2.FramePing, 0, 0, "12345678")},
		{"6.7 an answer is not answered", both, accepted, frame(http2.FramePing, http2.FlagPingAck, 0, "12345678")},
		{"6.7 PING on a stream", both, protocolError, onStream(http2.FramePing, 0, zeros(8))},
		{"6.7 short PING", both, frameSizeError, frame(http2.FramePing, 0, 0, zeros(6))},
		{"6.8 GOAWAY on a stream", both, protocolError, onStream(http2.FrameGoAway, 0, zeros(8))},
		{"6.9 long WINDOW_UPDATE", both, frameSizeError, frame(http2.FrameWindowUpdate, 0, 0, one+"\x00")},

		{"6.10 a block in pieces", both, accepted, readAs("X: y||", func(p *peer) {
			p.next()
			block := p.block(p.head("x: y")...)
			p.raw(http2.FrameHeaders, end, 1, "")
			for i := range len(block) {
				p.raw(http2.FrameContinuation, 0, 1, block[i:i+1])
			}
			p.raw(http2.FrameContinuation, endHeaders, 1, "")
		})},
		{"6.10 DATA in a block", both, protocolError, inBlock(http2.FrameData, 0, 1, "hi")},
		{"6.10 CONTINUATION without a stream", both, protocolError, inBlock(http2.FrameContinuation, endHeaders, 0, "")},
		{"6.10 CONTINUATION of another stream", both, protocolError, inBlock(http2.FrameContinuation, endHeaders, 3, "")},
		{"6.10 CONTINUATION of a whole block", both, protocolError, onStream(http2.FrameContinuation, endHeaders, "")},
	})
}

func TestRFC9113Streams(t *testing.T) {
	// resetBySubject leaves the peer with a stream that it may still think open.
	resetBySubject := func(p *peer) {
		p.open()
		p.widen(p.id, 0)
		p.wantOutcome(malformed)
	}
	run(t, greet, []rule{
		{"5.1 idle: DATA", both, protocolError, frame(http2.FrameData, 0, 1, "hi")},
		{"5.1 idle: RST_STREAM", both, protocolError, frame(http2.FrameRSTStream, 0, 1, one)},
		{"5.1 idle: WINDOW_UPDATE", both, protocolError, frame(http2.FrameWindowUpdate, 0, 1, one)},
		{"5.1 idle: CONTINUATION", both, protocolError, frame(http2.FrameContinuation, endHeaders, 1, "")},
		{"5.1 idle: HEADERS from a server", client, protocolError, frame(http2.FrameHeaders, endHeaders, 1, "\x88")},
		{"5.1 half-closed: DATA", both, streamClosed, func(p *peer) { with()(p); p.body(more, "hi") }},
		{"5.1 half-closed: HEADERS", both, streamClosed, func(p *peer) { with()(p); p.headers(end, "x: y") }},
		{"5.1 half-closed: frames that manage the stream", both, accepted, func(p *peer) {
			with()(p)
			p.widen(1, 1)
			p.raw(http2.FramePriority, 0, 1, priority)
			p.reset(http2.ErrCodeCancel)
		}},
		{"5.1 closed: DATA", server, streamClosed, func(p *peer) { p.finish(); p.body(more, "hi") }},
		{"5.1 closed: HEADERS", server, "GOAWAY STREAM_CLOSED", func(p *peer) { p.finish(); p.headers(end, p.head()...) }},
		{"5.1 closed: DATA after RST_STREAM", server, streamClosed, func(p *peer) { p.open(); p.reset(http2.ErrCodeCancel); p.body(more, "hi") }},
		{"5.1 closed: frames that manage the stream", both, accepted, func(p *peer) {
			p.finish()
			p.widen(1, 1)
			p.raw(http2.FramePriority, 0, 1, priority)
			p.reset(http2.ErrCodeCancel)
		}},
		{"5.1 closed: frames under way are dropped, but fill the table", both, accepted, func(p *peer) {
			resetBySubject(p)
			p.body(more, "hi")
			p.headers(end, "x-late: 1")
			readAs("X-Late: 1||", with("x-late: 1"))(p)
		}},
		{"5.1 closed: nothing more is sent", both, accepted, func(p *peer) {
			p.subject.bodySize.Store(70000)
			p.open()
			p.wantData(65535)
			p.reset(http2.ErrCodeCancel)
			p.widen(0, 9999)
			p.widen(1, 9999)
			p.wantFailure()
			p.wantData(65535)
		}},
		{"5.1.1 even stream", both, protocolError, func(p *peer) { p.id = 2; p.headers(end, p.head()...) }},
		{"5.1.1 lower stream", server, protocolError, func(p *peer) { p.id = 3; p.open(); p.id = 1; p.open() }},
		{"5.1.1 highest stream", server, accepted, func(p *peer) { p.id = maxWindow - 2; p.finish() }},
		{"5.1.1 streams are odd and rise", client, accepted, func(p *peer) { p.open(); p.open(); p.open(); p.want("streams", len(p.heads), 3) }},
		{"5.1.2 too many streams", server, "RST_STREAM REFUSED_STREAM", func(p *peer) {
			for range p.settings[http2.SettingMaxConcurrentStreams] {
				p.open()
			}
			p.sync()
			p.open()
		}},
		{"5.1.2 the server's limit is kept", client, accepted, func(p *peer) {
			setting(http2.SettingMaxConcurrentStreams, 1)(p)
			p.sync()
			p.open()
			p.want("a second stream is reserved", p.subject.Reserve(), false)
		}},
		{"5.4.2 a reset is not answered with one", both, accepted, func(p *peer) { p.open(); p.reset(http2.ErrCodeCancel); p.wantFailure() }},
		{"7 unknown code", both, accepted, func(p *peer) { p.open(); p.reset(unknown); p.wantFailure() }},

		{"6.8 no stream follows a GOAWAY", client, "GOAWAY after 0", func(p *peer) {
			p.open()
			p.next()
			p.goAway(1)
			p.wantFailure()
			p.want("a stream is reserved", p.subject.Reserve(), false)
			p.id = 1
			p.body(end, "hi")
			p.wantReceived("|hi|")
			p.subject.mayEnd <- struct{}{}
		}},
		{"6.8 a client's GOAWAY spares its streams", server, accepted, readAs("|hi|", func(p *peer) { p.open(); p.goAway(0); p.body(end, "hi") })},
		{"6.8 the last stream never rises, and later ones fill the table", server, "closed", func(p *peer) {
			p.open()
			p.sync()
			p.subject.GoAway()
			p.wantFrame(fmt.Sprint("GOAWAY after ", maxWindow))
			p.wantFrame("PING false goodbye?")
			p.open()
			p.raw(http2.FramePing, http2.FlagPingAck, 0, "goodbye?")
			p.wantFrame("GOAWAY after 3")
			p.open("x-late: 1")
			p.body(end, "hi")
			p.id = 3
			p.headers(end, "x-late: 1")
			p.wantReceived("||X-Late: 1")
			p.want("the ignored stream is answered", p.heads[5] != nil, false)
			p.raw(http2.FrameData, 0, 0, "")
			p.wantFrame(string(protocolError))
			p.want("last stream", p.lastServed, uint32(3))
		}},
	})
}

func TestRFC9113FlowControl(t *testing.T) {
	run(t, greet, []rule{
		{"6.9 no increment for the connection", both, protocolError, func(p *peer) { p.widen(0, 0) }},
		{"6.9 no increment for a stream", both, malformed, onStream(http2.FrameWindowUpdate, 0, zeros(4))},
		{"6.9 padding is given back", both, accepted, readAs("||", func(p *peer) {
			p.open()
			for range 1000 {
				p.body(padded, "\xff"+zeros(255))
			}
			p.body(end, "")
		})},
		{"6.9 heads need no window", both, accepted, func(p *peer) { p.setWindow(0); p.sync(); p.finish() }},
		{"6.9.1 a stream's window is kept", both, accepted, func(p *peer) {
			p.setWindow(3)
			p.sync()
			p.subject.bodySize.Store(100)
			p.open()
			p.wantData(3)
			p.widen(1, 4)
			p.wantData(7)
		}},
		{"6.9.1 the connection's window is kept", both, accepted, func(p *peer) {
			p.subject.bodySize.Store(50000)
			p.open()
			p.open()
			p.wantData(65535)
			p.setWindow(1 << 20) // which is not about the connection
			p.widen(0, 10)
			p.wantData(65545)
		}},
		{"6.9.1 the connection's window overflows", both, flowControlError, func(p *peer) { p.widen(0, maxWindow) }},
		{"6.9.1 a stream's window overflows", both, "RST_STREAM FLOW_CONTROL_ERROR", func(p *peer) { p.open(); p.widen(1, maxWindow) }},
		{"6.9.1 a window is overrun", both, "RST_STREAM FLOW_CONTROL_ERROR", func(p *peer) {
			p.subject.bodySize.Store(1 << 20) // keeps the subject from reading
			p.open()
			for range 6 {
				p.body(more, zeros(16384))
			}
		}},
		{"6.9.2 a window changes with the setting, to below zero", both, accepted, func(p *peer) {
			p.setWindow(0)
			p.sync()
			p.subject.bodySize.Store(100)
			p.open()
			p.setWindow(10)
			p.wantData(10)
			p.setWindow(4)
			p.widen(1, 6)
			p.wantData(10)
			p.widen(1, 1)
			p.wantData(11)
		}},
		{"6.9.2 the setting makes a window overflow", both, flowControlError, func(p *peer) { p.open(); p.widen(1, 1); p.setWindow(maxWindow) }},
	})
}

func TestRFC9113Messages(t *testing.T) {
	const get, http, root = ":method: GET", ":scheme: http", ":path: /"
	rules := []rule{
		{"8.1 trailers", both, accepted, readAs("|hi|X-Sum: 1", trailers(end, "x-sum: 1"))},
		{"8.1 trailers that do not end the stream", both, malformed, trailers(more, "x-sum: 1")},
		{"8.1 pseudo-header in trailers", both, malformed, trailers(end, ":status: 200")},
		{"8.1 interim responses", client, accepted, readAs("X: y||", func(p *peer) {
			p.next()
			p.headers(more, ":status: 100")
			p.headers(more, ":status: 103", "link: </a>")
			p.headers(end, p.head("x: y")...)
		})},
		{"8.1 interim response that ends the stream", client, malformed, head(":status: 103")},
		{"8.1 DATA before the head", client, malformed, func(p *peer) { p.next(); p.body(end, "hi") }},
		{"8.1 DATA after an interim response", client, malformed, func(p *peer) { p.next(); p.headers(more, ":status: 100"); p.body(end, "hi") }},
		{"8.1 a response outlasts the reset of its upload", client, accepted, readAs("|hi|", func(p *peer) {
			p.subject.bodySize.Store(1 << 20)
			p.open()
			p.body(end, "hi")
			p.reset(http2.ErrCodeNo)
		})},
		{"8.1.1 body of the declared length", both, accepted, readAs("|hello|", sized(5, "he", "llo"))},
		{"8.1.1 shorter body", both, malformed, sized(5, "he")},
		{"8.1.1 longer body", both, malformed, sized(2, "he", "llo")},
		{"8.1.1 body where none is declared", both, malformed, sized(0, "he")},
		{"8.1.1 no body where one is declared", both, malformed, with("content-length: 1")},
		{"8.1.1 trailers after a shorter body", both, malformed, func(p *peer) { p.open("content-length: 1"); p.headers(end, "x: y") }},
		{"8.1.1 length of a response without content", client, accepted, readAs("||", head(":status: 304", "content-length: 5"))},
		{"8.1.1 content in a 204", client, malformed, func(p *peer) { p.next(); p.headers(more, ":status: 204"); p.body(end, "hi") }},

		{"8.2 names are sent in lower case, and values trimmed", both, accepted, func(p *peer) {
			p.subject.sendField("X-MiXed", " y\t")
			p.open()
			p.awaitHead()
			last := p.heads[1][len(p.heads[1])-1]
			p.want("field", last.Name+"="+last.Value, "x-mixed=y")
		}},
		{"8.2.1 bytes above ASCII in a value", both, accepted, readAs("X: \xff||", with("x: \xff"))},
		{"8.2.2 TE of trailers", server, accepted, readAs("||", with("te: trailers"))},
		{"8.2.3 crumbs are joined", server, accepted, readAs("Cookie: a=1; b=2||", with("cookie: a=1", "cookie: b=2"))},

		{"8.3 unknown pseudo-header", both, malformed, with(":other: 1")},
		{"8.3 status in a request", server, malformed, with(":status: 200")},
		{"8.3 path in a response", client, malformed, with(root)},
		{"8.3 pseudo-header after a field", both, malformed, func(p *peer) { head(append([]string{"x: y"}, p.head()...)...)(p) }},
		{"8.3 repeated pseudo-header", both, malformed, func(p *peer) { with(p.head()[0])(p) }},
		{"8.3.1 no method", server, malformed, head(http, root)},
		{"8.3.1 no scheme", server, malformed, head(get, root)},
		{"8.3.1 no path", server, malformed, head(get, http)},
		{"8.3.1 empty path", server, malformed, head(get, http, ":path: ")},
		{"8.3.1 invalid scheme", server, malformed, head(get, ":scheme: http://b.test/?", root)},
		{"8.3.1 relative path", server, accepted, refused(head(get, http, ":path: a"))},
		{"8.3.1 asterisk for GET", server, accepted, refused(head(get, http, ":path: *"))},
		{"8.3.1 asterisk for OPTIONS", server, accepted, readAs("||", head(":method: OPTIONS", http, ":path: *"))},
		{"8.3.1 user in the authority", server, accepted, refused(head(get, http, root, ":authority: me@a.test"))},
		{"8.3.1 Host that differs", server, accepted, refused(with("host: b.test"))},
		{"8.3.1 Host with another port", server, accepted, refused(with("host: a.test:443"))},
		{"8.3.1 Host with the scheme's port", server, accepted, readAs("||", with("host: A.test:80"))},
		{"8.3.1 pseudo-headers that are sent", client, accepted, func(p *peer) {
			p.open()
			var lines []string
			for _, f := range p.heads[1] {
				lines = append(lines, f.Name+": "+f.Value)
			}
			p.want("fields", fmt.Sprint(lines), fmt.Sprint([]string{":method: POST", http, root, ":authority: a.test"}))
		}},
		{"8.3.2 no status", client, malformed, head("x: y")},
		{"8.3.2 status that is no number", client, malformed, head(":status: 200 OK")},
		{"8.5 CONNECT with a path", server, malformed, head(":method: CONNECT", ":authority: a.test:443", root)},
		{"8.5 CONNECT without an authority", server, malformed, head(":method: CONNECT")},
		{"8.5 HEADERS in a tunnel", both, malformed, func(p *peer) { p.openTunnel(); p.headers(end, "x: y") }},
		{"8.5 a tunnel has no length", both, accepted, readAs("|hi|", func(p *peer) { p.openTunnel("content-length: 0"); p.body(end, "hi") })},
		{"8.6 status 101", client, malformed, func(p *peer) { p.next(); p.headers(more, ":status: 101") }},
	}
	for _, field := range []string{"X: y", "x y: z", "x:y: z", "x\x00: y", "x\x7f: y", "x\xff: y", ": y", "x: a\x00b", "x: a\rb", "x: a\nb"} {
		name := fmt.Sprintf("8.2.1 %+q", field)
		rules = append(rules, rule{name, both, malformed, with(field)}, rule{name + " in trailers", both, malformed, trailers(end, field)})
	}
	// Servers in use send these, so a response is repaired where the RFC would have it refused.
	for field, repaired := range map[string]string{
		"x:  y": "X: y", "x: y\t": "X: y", "connection: close": "", "proxy-connection: close": "", "keep-alive: timeout=5": "",
		"transfer-encoding: chunked": "", "upgrade: websocket": "", "te: gzip": "", "te: trailers, gzip": "",
	} {
		name := fmt.Sprintf("8.2 %+q", field)
		rules = append(rules, rule{name, server, malformed, with(field)}, rule{name, client, accepted, readAs(repaired+"||", with(field))})
	}
	run(t, greet, rules)
}

// openTunnel is open for the extended CONNECT of RFC 8441.
func (p *peer) openTunnel(fields ...string) {
	if p.role == client {
		p.subject.head.Store(&httpmsg.Head{Upgrade: []byte("websocket"), Length: httpmsg.NoLength})
		p.open(fields...)
		return
	}
	p.next()
	p.headers(more, slices.Concat([]string{":method: CONNECT", ":protocol: websocket"}, p.head(fields...)[1:])...)
}

func TestRFC7541(t *testing.T) {
	// resized begins a head with size updates.
	resized := func(updates string) func(*peer) {
		return func(p *peer) {
			p.next()
			p.raw(http2.FrameHeaders, end|endHeaders, p.id, updates+p.block(p.head()...))
		}
	}
	const addXY = "\x40\x01x\x01y"
	run(t, greet, []rule{
		{"2.3.2 duplicate entries", both, accepted, readAs("X: y, X: y, X: y, X: y||", withBytes(addXY+addXY+"\xbe\xbf"))},
		{"2.3.3 index beyond the tables", both, compressionError, withBytes("\xc6")},
		{"2.3.3 name beyond the tables", both, compressionError, withBytes("\x7f\x07\x00")},
		{"3.1 order is kept", both, accepted, readAs("B: 1, A: 2, B: 3||", with("b: 1", "a: 2", "b: 3"))},
		{"4.2 two size updates", both, accepted, readAs("||", resized("\x20\x3f\xe1\x1f"))},
		{"4.2 size update after a field", both, compressionError, withBytes("\x20")},
		{"4.3 a size update evicts", both, compressionError, func(p *peer) { withBytes(addXY)(p); resized("\x20\x3f\xe1\x1f\xbe")(p) }},
		{"4.4 an entry larger than the table empties it", both, compressionError, withBytes(addXY + "\x40\x01x\x7f\x81\x1f" + strings.Repeat("y", 4096) + "\xbe")},
		{"5.1 integer beyond any limit", both, compressionError, withBytes("\xff" + strings.Repeat("\xff", 10) + "\x01")},
		{"5.2 string cut short", both, compressionError, withBytes("\x00\x01x\x05y")},
		{"5.2 padding of eight bits", both, compressionError, withBytes("\x00\x01x\x82\x1f\xff")},
		{"5.2 padding of zeros", both, compressionError, withBytes("\x00\x01x\x81\x18")},
		{"5.2 EOS", both, compressionError, withBytes("\x00\x01x\x84\xff\xff\xff\xff")},
		{"6.1 index zero", both, compressionError, withBytes("\x80")},
		{"6.2 literals that are not added", both, accepted, readAs("X: y, A: 1, B: 2, X: y||", withBytes(addXY+"\x00\x01a\x011\x10\x01b\x012\xbe"))},
		{"6.3 size above the setting", both, compressionError, resized("\x3f\xe2\x1f")},
	})
}
