package load

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/plateau/internal/lab/load/events"
	"example.com/plateau/internal/testkit/wait"
)

// chat greets each socket and answers its messages. It sends how each ended to closes.
type chat struct {
	heard  notes[string]
	closes chan websocket.StatusCode
}

func newChat() *chat { return &chat{closes: make(chan websocket.StatusCode, 100)} }

func (c *chat) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/login" {
		http.SetCookie(w, &http.Cookie{Name: "user", Value: "ann"})
		return
	}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx := context.Background()
	err = conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"hello": %q}`, r.Header.Get("Cookie")+` "`+conn.Subprotocol()))
	for err == nil {
		var message []byte
		if _, message, err = conn.Read(ctx); err != nil {
			break
		}
		switch c.heard.add(string(message)); string(message) {
		case "ignore":
		case "leave":
			err = conn.Close(websocket.StatusTryAgainLater, "full")
		case "flood":
			err = conn.Write(ctx, websocket.MessageBinary, make([]byte, events.MaxSize+2))
		default:
			err = conn.Write(ctx, websocket.MessageText, append([]byte("re: "), message...))
		}
	}
	c.closes <- websocket.CloseStatus(err)
}

func chatting(options Options, message, await string) Options {
	t := &options.Targets[0]
	t.URL, t.Body, t.Await = strings.Replace(t.URL, "http", "ws", 1), []byte(message), await
	return options
}

func TestAWebSocketIsOpenedOnceAndClosedCleanly(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		c := newChat()
		res := runPlan(t, connect(t, chatting(p.serve(t, c.serve), "m{{seq}}", "re: m{{seq}}")), Plan{Count: 3, Connections: 1})
		same(t, res.Requests, Counts{Planned: 3, OK: 3})
		same(t, c.heard.all(), map[string]int64{"m1": 1, "m2": 1, "m3": 1})
		same(t, [2]int64{res.Connections.Opened, res.Connections.Reused}, [2]int64{1, 2})
		same(t, wait.Receive(t, c.closes, "a close"), websocket.StatusNormalClosure)
	})
}

func TestAFlowTalksOverAWebSocket(t *testing.T) {
	t.Parallel()
	c := newChat()
	res := runPlan(t, connect(t, withScenario(t, plain.serve(t, c.serve), `
flows:
  - steps:
      - {name: login, get: /login}
      - {name: open, websocket: /chat, headers: {Sec-WebSocket-Protocol: "other, chat"}}
      - {name: greeting, await: hello, take: {who: {json: hello}}}
      - {name: say, send: {from: "{{who}}"}, repeat: 3, expect: {contains: "re: "}}
      - {name: login, get: /login}
      - {name: wrong, send: bye, expect: {lacks: bye}}
`)), Plan{Rate: 100, Count: 2})
	same(t, endpointCounts(res), map[string]Counts{
		"login": {Planned: 4, OK: 4}, "open": {Planned: 2, OK: 2}, "greeting": {Planned: 2, OK: 2}, "say": {Planned: 6, OK: 6}, "wrong": {Planned: 2, Failed: 2},
	})
	same(t, c.heard.all(), map[string]int64{`{"from":"user=ann \"chat"}`: 6, "bye": 2})
	for range 2 {
		same(t, wait.Receive(t, c.closes, "a close"), websocket.StatusNormalClosure)
	}
}

func TestWebSocketsThatFail(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]Cause{"ignore": CauseTimeout, "leave": CauseClosed, "flood": CauseBadReply, "plain": "status_200"} {
		handler := newChat().serve
		if message == "plain" {
			handler = answerOK
		}
		options := chatting(plain.serve(t, handler), message, "re: ")
		if want == CauseTimeout {
			options.Timeout = 100 * time.Millisecond
		}
		res := runPlan(t, connect(t, options), Plan{Count: 2, Connections: 1})
		if len(res.Errors) != 1 || res.Errors[0].Cause != want || res.Errors[0].Count != 2 || res.Connections.Opened != 2 {
			t.Errorf("%s: got %+v on %d connections, want %s twice", message, res.Errors, res.Connections.Opened, want)
		}
	}
}

func TestAnInterruptEndsAWaitOnAWebSocket(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	c := newChat()
	res, err := connect(t, chatting(plain.serve(t, c.serve), "ignore", "re: ")).Run(ctx, Plan{Count: 1}, func(Progress) {
		if len(c.heard.all()) > 0 {
			interrupt()
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	same(t, res.Abandoned, 1)
}

func TestAStepOfTheWrongKindNamesItsLine(t *testing.T) {
	t.Parallel()
	for steps, want := range map[string]string{
		`{send: hi}`:                             "no WebSocket is open",
		`{websocket: /a}, {send: hi, get: /}`:    "a message has no get",
		`{websocket: /a, body: hi}`:              "only opens a WebSocket",
		`{websocket: /a, expect: {status: 200}}`: "no status",
		`{websocket: /a, stream: sse}`:           "cannot be read as a stream",
		`{get: /, repeat: 2}`:                    "can be repeated",
		`{get: /, stream: json}`:                 "write sse or lines",
		`{get: /, grpc: a.B/C}`:                  "two methods",
		`{grpc: a.B/C, form: {a: b}}`:            "no form",
		`{grpc: Get}`:                            "not a gRPC method",
	} {
		err := fmt.Sprint(withScenario(t, optionsFor("http://127.0.0.1"), "\nflows: [{steps: ["+steps+"]}]").Check())
		contains(t, err, "s.yaml:2: ")
		contains(t, err, want)
	}
}
