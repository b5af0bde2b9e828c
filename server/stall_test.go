package server_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
	"example.com/plateau/server"
)

// everyTimeoutShort would end any of the slow exchanges below, if a timeout
// spanned a whole body or the handler's own time.
var everyTimeoutShort = server.Config{HeaderTimeout: short, StallTimeout: short, IdleTimeout: short}

const drips = 30

// drip writes a byte at a time, for twice the short timeout.
func drip(w io.Writer, flush func()) {
	for range delay.Repeat(drips, 2*short/drips) {
		w.Write([]byte("x")) //nolint:errcheck // the reader counts what arrives
		flush()
	}
}

func echoWhole(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Write(body)
}

// openBody returns a request body that stays open until the test ends or closes it.
func openBody(t *testing.T) (io.Reader, *io.PipeWriter) {
	r, w := io.Pipe()
	t.Cleanup(func() { w.Close() })
	return r, w
}

func TestSlowUploadIsNotCut(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := start(t, p, everyTimeoutShort, echoWhole)
		body, upload := openBody(t)
		go func() {
			drip(upload, func() {})
			upload.Close()
		}()
		wantReply(t, g.open(g.request(http.MethodPost, "/", body)), http.StatusOK, strings.Repeat("x", drips))
		g.wantFaults(nil)
	})
}

func TestEventStreamIsNotCut(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		headersSeen := make(chan struct{})
		g := start(t, p, everyTimeoutShort, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			<-headersSeen
			drip(w, w.(http.Flusher).Flush)
		})
		resp := g.get("/")
		close(headersSeen)
		wantReply(t, resp, http.StatusOK, strings.Repeat("x", drips))
	})
}

func TestTimeInTheHandlerIsNoStall(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := start(t, p, everyTimeoutShort, func(w http.ResponseWriter, r *http.Request) {
			delay.Outlast(short * 5 / 4)
			body, _ := io.ReadAll(r.Body)
			w.Write(body)
			w.(http.Flusher).Flush()
			delay.Outlast(short * 5 / 4)
			if r.Context().Err() == nil {
				w.Write([]byte("!"))
			}
		})
		body := strings.Repeat("x", 100<<10)
		wantReply(t, g.open(g.request(http.MethodPost, "/", strings.NewReader(body))), http.StatusOK, body+"!")
	})
}

// smallBuffers keeps the kernel from taking a whole reply off the server's hands.
func smallBuffers(t *testing.T) net.Listener {
	return wrapConns{listen(t), func(nc net.Conn) net.Conn {
		if err := nc.(*net.TCPConn).SetWriteBuffer(64 << 10); err != nil {
			t.Error(err)
		}
		return nc
	}}
}

// One call to Write, or to sendfile, lasts longer than the stall limit.
func TestSlowDownloadIsNotCut(t *testing.T) {
	content, path := largeFile(t)
	handlers := map[string]http.HandlerFunc{
		"write": func(w http.ResponseWriter, _ *http.Request) { w.Write(content) },
		"file":  func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) },
	}
	for name, handler := range handlers {
		t.Run(name, func(t *testing.T) {
			eachAlone(t, everyProtocol, func(t *testing.T, p protocol) {
				g := startOn(t, smallBuffers(t), p, everyTimeoutShort, handler)
				g.client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 128 << 10}
				resp := g.get("/")
				var got bytes.Buffer
				for range delay.Every(t.Context(), 2*short/drips) {
					if _, err := io.CopyN(&got, resp.Body, int64(len(content)/drips)); err != nil {
						break
					}
				}
				if !bytes.Equal(got.Bytes(), content) {
					t.Errorf("got %d bytes of %d, or the wrong ones", got.Len(), len(content))
				}
				g.wantFaults(nil)
			})
		})
	}
}

func TestStalledUpload(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		readErr := make(chan error, 1)
		g := start(t, p, server.Config{StallTimeout: short}, func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			readErr <- err
		})
		body, upload := openBody(t)
		g.background(g.request(http.MethodPost, "/", body))
		send(t, upload, "the start")
		if err := wait.Receive(t, readErr, "the read to fail"); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("reading the body: %v", err)
		}
		g.wantFaults(faults{server.ReadStall: 1})
	})
}

// net/http reads what a handler left of the body before it replies.
func TestStalledBodyThatTheHandlerIgnores(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{StallTimeout: 50 * time.Millisecond}, hello)
		nc := g.dial()
		send(t, nc, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\nhalf")
		wantClosed(t, nc)
		g.wantOnly(server.ReadStall)
	})
}

func TestStalledDownload(t *testing.T) {
	_, path := largeFile(t)
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		released := make(chan struct{})
		g := startOn(t, smallBuffers(t), p, server.Config{StallTimeout: short}, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, path)
			close(released)
		})
		resp := g.get("/")
		wait.Receive(t, released, "the handler to be released")
		if _, err := io.Copy(io.Discard, resp.Body); err == nil {
			t.Error("the reply ended cleanly")
		}
		g.wantFaults(faults{server.WriteStall: 1})
	})
}

func TestNoWindowForTheEndOfAReply(t *testing.T) {
	each(t, onlyHTTP2, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{StallTimeout: short}, hello)
		peer := g.dialHTTP2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
		must(t, peer.get(1))
		peer.wantDropped()
		g.wantOnly(server.WriteStall)
	})
}

func TestHandlerCanTakeOverTheReadDeadline(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{StallTimeout: short}, func(w http.ResponseWriter, r *http.Request) {
			if err := http.NewResponseController(w).SetReadDeadline(time.Time{}); err != nil {
				t.Error(err)
			}
			echoWhole(w, r)
		})
		body, upload := openBody(t)
		reply := g.background(g.request(http.MethodPost, "/", body))
		send(t, upload, "before ")
		delay.Outlast(short * 3 / 2)
		send(t, upload, "after")
		upload.Close()
		if got := wait.Receive(t, reply, "the response"); got.body != "before after" {
			t.Errorf("got %q, %v", got.body, got.err)
		}
	})
}

func TestHandlerCanTakeOverTheWriteDeadline(t *testing.T) {
	content, _ := largeFile(t)
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := startOn(t, smallBuffers(t), p, server.Config{StallTimeout: short}, func(w http.ResponseWriter, _ *http.Request) {
			if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour)); err != nil {
				t.Error(err)
			}
			w.Write(content)
		})
		resp := g.get("/")
		delay.Outlast(2 * short)
		wantReply(t, resp, http.StatusOK, string(content))
	})
}

func TestIdleConnectionIsClosedWithoutFault(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{IdleTimeout: short}, hello)
		wantReply(t, g.get("/"), http.StatusOK, "hello")
		g.wantConns(conns{})
		g.wantFaults(nil)
	})
}
