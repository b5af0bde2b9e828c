package gateway_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"example.com/plateau/internal/testkit/browsertest"
	"example.com/plateau/internal/testkit/wait"
)

var overQUIC = pairing{h3, h1}

func (gw *rig) altSvc() string {
	return fmt.Sprintf(`h3=":%d"; ma=86400`, gw.Addr("main").(*net.TCPAddr).Port)
}

func TestAltSvcAnnouncesHTTP3OnlyWhereItIsServed(t *testing.T) {
	eachTLSFront(t, func(t *testing.T, p pairing) {
		s := setup{
			Listener: "http3: true", Listeners: []string{`{name: other, address: "127.0.0.1:0"}`},
			Routes: []string{"{path: /app, upstream: origin}"},
			Origin: func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Alt-Svc", `h3=":1"`) },
		}
		gw := p.start(t, s)
		wantField(t, gw.Call("GET /app").Header, "Alt-Svc", gw.altSvc())
		wantField(t, gw.Call("GET /unrouted").Header, "Alt-Svc", gw.altSvc())

		other, err := readReply(http.Get("http://" + gw.Addr("other").String() + "/app"))
		check(t, err)
		wantField(t, other.Header, "Alt-Svc", `h3=":1"`)

		s.Listener += ", alt_svc_port: 443"
		check(t, gw.Reload(gw.Config(s)))
		wantField(t, gw.Call("GET /app").Header, "Alt-Svc", `h3=":443"; ma=86400`)
	})
}

func TestHTTP3KeepsTheOrderOfFieldsAndJoinsCookies(t *testing.T) {
	heads := make(chan string, 1)
	gw := overQUIC.start(t, setup{Servers: []string{startScripted(t, h1, func(w *wire) {
		heads <- w.ReadHead()
		w.Send(message("HTTP/1.1 200 OK", "Z: 1", "A: 2", "Z: 3", "Content-Length: 2") + "ok")
	})}})
	stream := gw.DialQUIC().Send(h3Frame(h3Reserved, "skipped") + h3Head("GET", "/", "z", "1", "cookie", "a=1", "b", "2", "cookie", "c=3", "z", "3"))
	if head := wait.Receive(t, heads, "the request"); !strings.Contains(head, "Z: 1\r\nCookie: a=1; c=3\r\nB: 2\r\nZ: 3\r\n") {
		t.Errorf("the server got:\n%s", head)
	}
	want(t, "head", list(readH3Head(t, stream)...), list(":status: 200", "z: 1", "a: 2", "z: 3", "alt-svc: "+gw.altSvc(), "content-length: 2"))
	want(t, "body", string(readH3Frame(t, stream, h3Data)), "ok")
}

func TestAMalformedHTTP3RequestIsResetAndRecorded(t *testing.T) {
	gw := overQUIC.start(t, setup{})
	w := gw.DialQUIC()
	cases := map[string]string{
		"CR and LF":         h3Head("GET", "/", "a", "b\r\nc: d"),
		"NUL":               h3Head("GET", "/", "a", "b\x00"),
		"LF in the path":    h3Head("GET", "/\n"),
		"colon in a name":   h3Head("GET", "/", "a:b", "c"),
		"upper case":        h3Head("GET", "/", "A", "b"),
		"connection":        h3Head("GET", "/", "connection", "close"),
		"transfer-encoding": h3Head("POST", "/", "transfer-encoding", "chunked"),
		"no path":           h3Fields(":method", "GET", ":scheme", "https", ":authority", "gateway.test"),
		"late pseudo":       h3Head("GET", "/", "a", "b", ":path", "/other"),
		"no body":           h3Head("POST", "/", "content-length", "3"),
		"short body":        h3Head("POST", "/", "content-length", "3") + h3Frame(h3Data, "ab"),
		"long body":         h3Head("POST", "/", "content-length", "1") + h3Frame(h3Data, "ab"),
		"body goes on":      h3Head("POST", "/", "content-length", "1") + h3Frame(h3Data, "a") + h3Frame(h3Data, "b"),
		"pseudo in trailer": h3Head("POST", "/") + h3Frame(h3Data, "a") + h3Fields(":path", "/"),
	}
	for name, frames := range cases {
		wantH3Reset(t, w.Send(frames), http3.ErrCodeMessageError)
		want(t, "cause for "+name, gw.Logged().Cause, "bad_request")
	}
	gw.WantMetric(float64(len(cases)), connectionErrors, `cause="http3_violation"`)
	want(t, "the connection still serves", readH3Head(t, w.Send(h3Head("GET", "/")))[0], ":status: 200")
}

func TestAnUnusableHTTP3HeadIsAnswered(t *testing.T) {
	t.Parallel()
	gw := overQUIC.start(t, setup{Listener: "max_head_size: 1KB, timeouts: {head: 500ms}"})
	w := gw.DialQUIC()
	for _, c := range []struct{ frames, status, cause string }{
		{h3Head("GET", "/", "a", strings.Repeat("b", 1000)), "431", "head_too_large"},
		{h3Head("GET", "/", "a", strings.Repeat("b", 100_000)), "431", "head_too_large"},
		{h3Head("GET", "/a b"), "400", "bad_request"},
		{h3Head("GET", "/", "host", "other.test"), "400", "bad_request"},
		{h3Head("CONNECT", "/", ":protocol", "websocket"), "501", "bad_request"},
		{h3Head("GET", "/")[:5], "408", "client_timeout"},
	} {
		want(t, "status", readH3Head(t, w.Open(c.frames))[0], ":status: "+c.status)
		want(t, "protocol", gw.WantCause(c.cause).Protocol, "HTTP/3")
	}
}

func TestBreakingHTTP3ClosesTheConnection(t *testing.T) {
	const control, push, encoder = "\x00", "\x01", "\x02"
	settings := control + h3Frame(h3Settings, "")
	type breach struct {
		oneWay  []string
		request string
		code    http3.ErrCode
	}
	gw := overQUIC.start(t, setup{})
	for _, b := range []breach{
		{request: h3Frame(h3Data, "a"), code: http3.ErrCodeFrameUnexpected},
		{request: h3Head("POST", "/") + h3Frame(h3Settings, ""), code: http3.ErrCodeFrameUnexpected},
		{request: h3Head("POST", "/") + h3Fields("a", "b") + h3Frame(h3Data, "a"), code: http3.ErrCodeFrameUnexpected},
		{request: h3Head("POST", "/") + h3Frame(h3Data, "abc")[:3], code: http3.ErrCodeFrameError},
		{request: h3Frame(h3Headers, "\x00\x00\x80"), code: 0x200}, // refers to a dynamic table
		{request: h3Head("POST", "/") + strings.Repeat(h3Frame(h3Data, ""), 40_000), code: http3.ErrCodeExcessiveLoad},
		{oneWay: []string{settings + strings.Repeat(h3Frame(h3Reserved, ""), 40_000)}, code: http3.ErrCodeExcessiveLoad},
		{oneWay: []string{control + h3Frame(h3GoAway, "\x00")}, code: http3.ErrCodeMissingSettings},
		{oneWay: []string{control + h3Frame(h3Settings, "\x02\x00")}, code: http3.ErrCodeSettingsError},
		{oneWay: []string{settings + h3Frame(h3Data, "a")}, code: http3.ErrCodeFrameUnexpected},
		{oneWay: []string{settings, settings}, code: http3.ErrCodeStreamCreationError},
		{oneWay: []string{push}, code: http3.ErrCodeStreamCreationError},
		{oneWay: []string{encoder + "\x3f\x01"}, code: 0x201}, // asks for a dynamic table
	} {
		w := gw.DialQUIC()
		for _, text := range b.oneWay {
			stream, err := w.OpenUniStream()
			check(t, err)
			_, _ = io.WriteString(stream, text) // the gateway may close halfway
		}
		if b.request != "" {
			w.Send(b.request)
		}
		w.WantClosed(b.code)
	}
	gw.WantServed()
}

func TestUnfinishedHTTP3HeadsAreBoundedTogether(t *testing.T) {
	gw := overQUIC.start(t, setup{Listener: "max_head_size: 1MiB"})
	w := gw.DialQUIC()
	for range 3 {
		w.Open(h3Frame(h3Headers, strings.Repeat("a", 1<<20))[:100])
	}
	w.WantClosed(http3.ErrCodeExcessiveLoad)
}

func TestAResetHTTP3RequestKeepsItsPlaceUntilItHasEnded(t *testing.T) {
	gw := overQUIC.start(t, setup{Origin: occupiable})
	w := gw.DialQUIC()
	var streams []*quic.Stream
	for range 100 {
		streams = append(streams, w.Send(h3Head("GET", "/held")))
		gw.Origin.Received()
	}
	if _, err := w.OpenStream(); err == nil {
		t.Error("a stream beyond the limit was allowed")
	}
	for _, stream := range streams {
		stream.CancelRead(quic.StreamErrorCode(http3.ErrCodeRequestCanceled))
		gw.WantCause("client_gone")
	}
	want(t, "a later request", readH3Head(t, w.Send(h3Head("GET", "/")))[0], ":status: 200")
}

func TestAStalledHTTP3StreamGivesWayAlone(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]string{
		"upload":       h3Head("POST", "/held", "content-length", "1000"),
		"unread reply": h3Head("GET", "/endless"),
	}, func(t *testing.T, name, frames string) {
		gw := overQUIC.start(t, setup{Origin: occupiable, Top: "self_protection: {max_in_flight: 1}"})
		w := gw.DialQUIC()
		if stream := w.Open(frames); name != "upload" {
			stream.Close()
		}
		gw.Origin.Received()
		gw.WantServed()
		gw.FirstEvicted()
		wait.Until(t, "the same connection is served", func() bool { return readH3Head(t, w.Send(h3Head("GET", "/")))[0] == ":status: 200" })
	})
}

func TestGRPCStatusesReachHTTP3Clients(t *testing.T) {
	gw := pairing{h3, h2c}.start(t, setup{Servers: []string{refusingServer(t, h2c)}})
	head := readH3Head(t, gw.DialQUIC().Send(h3Head("POST", "/a.B/C", "content-type", "application/grpc", "te", "trailers")))
	if head[0] != ":status: 200" || !slices.Contains(head, "grpc-status: 14") {
		t.Errorf("got %q, want UNAVAILABLE", head)
	}
}

func TestChromiumFollowsAltSvcAndLoadsAPageOverHTTP3(t *testing.T) {
	t.Parallel()
	key := sha256.Sum256(certificates(t).server.Certificate.Leaf.RawSubjectPublicKeyInfo)
	browser := browsertest.Open(t, chromedp.Flag("disable-quic", false), chromedp.Flag("enable-quic", true),
		chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])),
		// This admits a private CA for the host. Nothing connects to that port.
		chromedp.Flag("origin-to-force-quic-on", "127.0.0.1:1"))
	gw := overQUIC.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			echo(w, r)
			return
		}
		fmt.Fprint(w, `<!doctype html><link rel=icon href="data:,"><body>hello`)
	}})
	evaluate := func(script string) string {
		result, err := chromedp.Run(browser, chromedp.Evaluate[string](script))
		check(t, err)
		return result
	}
	wait.Until(t, "the page comes over HTTP/3", func() bool {
		check(t, chromedp.Do(browser, chromedp.Navigate("https://"+gw.Addr("main").String())))
		return gw.WantCause("ok").Protocol == "HTTP/3"
	})
	want(t, "page", evaluate(`performance.getEntriesByType("navigation")[0].nextHopProtocol + " " + document.body.innerText`), "h3 hello")
	want(t, "echo", evaluate(`const r = new XMLHttpRequest(); r.open("POST", "/", false); r.send("x".repeat(300000)); "" + r.responseText.length`), "300000")
	want(t, "protocol of the upload", gw.WantCause("ok").Protocol, "HTTP/3")
}
