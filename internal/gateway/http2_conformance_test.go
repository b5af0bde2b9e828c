package gateway_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/http2"
)

func TestMalformedHTTP2RequestsAreLogged(t *testing.T) {
	head := func(fields ...string) func(*frames, uint32) {
		return func(f *frames, stream uint32) { f.Headers(stream, true, fields...) }
	}
	body := func(length string) func(*frames, uint32) {
		return func(f *frames, stream uint32) {
			f.Headers(stream, false, pseudo("POST", "/", "content-length: "+length)...)
			_ = f.WriteData(stream, true, []byte("hello")) // as in Send
		}
	}
	requests := map[string]func(*frames, uint32){
		"capital in a name":     head(pseudo("GET", "/", "X-A: 1")...),
		"line break in a value": head(pseudo("GET", "/", "x-a: 1\r\nx-b: 2")...),
		"Connection":            head(pseudo("GET", "/", "connection: close")...),
		"no path":               head(":method: GET", ":scheme: http"),
		"length without a body": head(pseudo("POST", "/", "content-length: 5")...),
		"body over its length":  body("2"),
		"body under its length": body("9"),
		"pseudo-header trailing": func(f *frames, stream uint32) {
			f.Headers(stream, false, pseudo("POST", "/")...)
			f.Headers(stream, true, ":path: /other")
		},
	}
	eachOf(t, anyHTTP2, cleartext, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		f, stream := gw.Dial().asClient(), uint32(1)
		for name, send := range requests {
			send(f, stream)
			if reset, ok := f.Next().(*http2.RSTStreamFrame); !ok || reset.StreamID != stream || reset.ErrCode != http2.ErrCodeProtocol {
				t.Fatalf("%s: got %v, want a reset with PROTOCOL_ERROR", name, reset)
			}
			want(t, "cause for "+name, gw.Logged().Cause, "bad_request")
			stream += 2
		}
		f.Headers(stream, true, pseudo("GET", "/")...)
		f.WantHeaders("200")
		gw.WantCause("ok")
	})
}

func TestFieldOrderIsKept(t *testing.T) {
	fields := []string{"x-z: 1", "x-a: 2", "x-z: 3", "x-m: 4", "x-a: 5"}
	pattern := regexp.MustCompile(`(?m)^x-[a-z]: \d`)
	among := func(head string) string { return fmt.Sprint(pattern.FindAllString(strings.ToLower(head), -1)) }
	eachOf(t, cleartext, cleartext, func(t *testing.T, p pairing) {
		received := make(chan string, 1)
		gw := p.start(t, setup{Servers: []string{startScripted(t, p.back, func(w *wire) {
			if !p.back.isHTTP2() {
				received <- w.ReadHead()
				w.Send(message(append([]string{"HTTP/1.1 204 No Content"}, fields...)...))
				return
			}
			f := w.asServer()
			received <- fieldLines(f.Next())
			f.Headers(1, true, append([]string{":status: 204"}, fields...)...)
			f.Next() // waits for the end of the connection
		})}})

		var response string
		if w := gw.Dial(); p.front.isHTTP2() {
			f := w.asClient()
			f.Headers(1, true, pseudo("GET", "/", fields...)...)
			response = fieldLines(f.Next())
		} else {
			w.Send(get("/", fields...))
			response = w.ReadHead()
		}
		if want(t, "response", among(response), fmt.Sprint(fields)); !t.Failed() {
			want(t, "request", among(<-received), fmt.Sprint(fields))
		}
	})
}

func fieldLines(frame http2.Frame) string {
	var lines strings.Builder
	if headers, ok := frame.(*http2.MetaHeadersFrame); ok {
		for _, field := range headers.Fields {
			fmt.Fprintf(&lines, "%s: %s\n", field.Name, field.Value)
		}
	}
	return lines.String()
}

// curl goes on with an upload after a 2xx, and hangs or fails if it cannot finish.
func TestUploadMayFinishAfterAnEarlySuccess(t *testing.T) {
	for status, wantRoom := range map[string]bool{"200": true, "403": false} {
		gw := pairing{h2c, h1}.start(t, setup{Routes: []string{"{path: /, respond: {status: " + status + "}}"}})
		f := gw.Dial().asClient()
		f.Headers(1, false, pseudo("POST", "/")...)
		f.WantHeaders(status)
		var room uint32
		for reset := false; !reset; { // as this upload stalls
			frame, err := f.ReadFrame()
			check(t, err)
			switch frame := frame.(type) {
			case *http2.WindowUpdateFrame:
				room += frame.Increment
			case *http2.RSTStreamFrame:
				want(t, "code", frame.ErrCode, http2.ErrCodeNo)
				reset = true
			}
		}
		want(t, "room for the rest after "+status, room > 100<<20, wantRoom)
	}
}
