//go:build linux

package soak

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing/iotest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// wantNeighboursUnharmed runs while no fault is injected. Calls share their HTTP/2
// connections with others that are reset, stall or cause a GOAWAY, and none may be lost.
func (w *world) wantNeighboursUnharmed() {
	for range 3 { // a busy machine can miss the gateway's short timeouts
		if w.callBesideFailingStreams() == 0 {
			return
		}
		w.awaitCleanRound()
	}
	w.wrong("calls beside streams that fail keep timing out")
}

func (w *world) callBesideFailingStreams() (late int64) {
	var callers, spoilers sync.WaitGroup
	var timedOut atomic.Int64
	for range 8 {
		callers.Go(func() {
			for i := range 40 {
				v := w.newHTTP2Visit()
				if i%10 == 0 {
					v.act = retire
				}
				switch result := v.send(v.request(), patience, 0); result {
				case whole:
				case "upstream_timeout", "client_timeout", "shed", "gateway_overloaded":
					timedOut.Add(1)
				default:
					v.wrong("%v: beside streams that fail, it ended as %q", v, result)
				}
				v.count("calls beside streams that fail")
				if i%4 == 0 {
					spoiler := w.newHTTP2Visit()
					spoil := pick(v.rand, (*visit).vanish, (*visit).stopReading, func(v *visit) outcome { return v.spoilUpload(0) })
					spoilers.Go(func() { spoil(spoiler) })
				}
			}
		})
	}
	callers.Wait()
	spoilers.Wait()
	return timedOut.Load()
}

func (w *world) newHTTP2Visit() *visit {
	v := w.newVisit()
	v.front, v.service, v.access, v.act = pick(v.rand, w.fronts[2:]...), pick(v.rand, w.services[2:]...), open, answer
	v.sent.size = min(v.sent.size, 16<<10) // a long upload cannot be sent again after a GOAWAY
	return v
}

// A rawStream is a GET on a connection whose frames the client chooses.
type rawStream struct {
	*visit
	// resetAfter is how many frames of the reply it waits for before it resets, if it is not negative.
	resetAfter int
	// stalls says that it grants no window.
	stalls bool

	reply *http.Response
	body  bytes.Buffer
}

// multiplex sends several requests on a connection of its own, with a small window. It resets
// some, lets some stall, and may send GOAWAY or vanish while replies are under way.
func (v *visit) multiplex() outcome {
	v.front = pick(v.rand, v.fronts[2:]...)
	conn, socket := v.dial()
	defer socket.Close()
	if v.front.scheme == "https" {
		config := v.front.tls.Clone()
		config.NextProtos = []string{"h2"}
		conn = tls.Client(socket, config)
	}
	// Errors in writing show in the next read.
	_, _ = io.WriteString(conn, http2.ClientPreface)
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: pick[uint32](v.rand, 1000, 16<<10, 1<<20)})
	streams := v.openStreams(framer)
	if v.rand.IntN(4) == 0 {
		_ = framer.WriteGoAway(0, http2.ErrCodeNo, nil)
	}
	if v.rand.IntN(8) == 0 {
		check(v.t, socket.SetLinger(0))
		check(v.t, socket.SetReadDeadline(time.Now().Add(time.Duration(v.rand.IntN(5000))*time.Microsecond)))
	}

	result := broken
	for len(streams) > 0 {
		frame, err := framer.ReadFrame()
		if err != nil {
			break
		}
		id, size := frame.Header().StreamID, frame.Header().Length
		s := streams[id]
		if _, isData := frame.(*http2.DataFrame); isData && size > 0 {
			if _ = framer.WriteWindowUpdate(0, size); s != nil && !s.stalls {
				_ = framer.WriteWindowUpdate(id, size)
			}
		}
		if s == nil {
			continue
		}
		ended, err := s.take(frame)
		if s.resetAfter--; s.resetAfter == 0 && !ended {
			_ = framer.WriteRSTStream(id, http2.ErrCodeCancel)
			ended, err = true, errReset
		}
		if ended {
			if delete(streams, id); s.end(err) == whole {
				result = whole
			}
		}
	}
	for _, s := range streams {
		s.end(errReset)
	}
	return result
}

var errReset = errors.New("the stream was reset")

func (v *visit) openStreams(framer *http2.Framer) map[uint32]*rawStream {
	var block bytes.Buffer
	encoder, streams := hpack.NewEncoder(&block), map[uint32]*rawStream{}
	for id := uint32(1); id < 16; id += 2 {
		s := &rawStream{visit: v.newVisit(), resetAfter: pick(v.rand, -1, -1, -1, -1, 0, 1, 2), stalls: v.rand.IntN(8) == 0}
		s.front, s.method, s.access = v.front, http.MethodGet, open
		req := s.request()
		fields := [][2]string{{":method", req.Method}, {":scheme", req.URL.Scheme}, {":authority", req.Host}, {":path", req.URL.Path}}
		for name := range req.Header {
			fields = append(fields, [2]string{strings.ToLower(name), req.Header.Get(name)})
		}
		block.Reset()
		for _, field := range fields {
			_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}) // to a buffer
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
		if s.resetAfter == 0 {
			_ = framer.WriteRSTStream(id, http2.ErrCodeCancel)
		} else {
			streams[id] = s
		}
	}
	return streams
}

func (s *rawStream) take(frame http2.Frame) (ended bool, err error) {
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		fields := http.Header{}
		for _, field := range f.RegularFields() {
			fields.Add(field.Name, field.Value)
		}
		if status, _ := strconv.Atoi(f.PseudoValue("status")); s.reply != nil {
			s.reply.Trailer = fields
		} else if status >= http.StatusOK {
			s.reply = &http.Response{StatusCode: status, Status: strconv.Itoa(status), Header: fields}
		}
		return f.StreamEnded(), nil
	case *http2.DataFrame:
		s.body.Write(f.Data())
		return f.StreamEnded(), nil
	case *http2.RSTStreamFrame:
		return true, errReset
	}
	return false, nil
}

// end judges what came of the reply before err, which is nil if it ended cleanly.
func (s *rawStream) end(err error) outcome {
	if s.reply == nil {
		return broken
	}
	if s.reply.Body = io.NopCloser(&s.body); err != nil {
		s.reply.Body = io.NopCloser(io.MultiReader(&s.body, iotest.ErrReader(err)))
	}
	result := s.judge(s.reply)
	s.count("multiplexed: " + string(result))
	return result
}
