package cache

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A rig drives a store as package proxy does, in time of its own. Messages are written
// like "GET /a|Accept: */*" and "200|Cache-Control: max-age=60". In them, "@-10" stands for
// the date ten seconds before the present.
type rig struct {
	t      testing.TB
	store  *Store
	config *config.Config
	policy *Policy
	now    mono.Time
	// delay is how long the server takes.
	delay time.Duration
}

func newRig(t testing.TB, routeCache, storeSettings string) *rig {
	r := &rig{t: t, store: NewStore(slog.New(slog.DiscardHandler)), now: 1}
	cfg, err := config.Parse("plateau.yaml", fmt.Appendf(nil, `{listeners: [{address: "127.0.0.1:0"}], cache: {%s}, request_id: true,
upstreams: {app: {servers: "http://127.0.0.1:1"}}, routes: [{path: /, upstream: app, cache: {%s}}]}`, storeSettings, routeCache))
	if err != nil {
		t.Fatal(err)
	}
	r.config, r.policy = cfg, r.store.Configure(cfg, 0).For(cfg.Routes[0])
	t.Cleanup(func() {
		disk := r.store.limits.Load().disk
		if r.store.Close(); r.store.memory.Load() != 0 || (disk != nil && (disk.used() != 0 || disk.file != nil)) {
			t.Errorf("a closed store still counts %d bytes of memory, or holds its file", r.store.memory.Load())
		}
		for i := range r.store.shards {
			if sh := &r.store.shards[i]; len(sh.byKey)+len(sh.byURL) > 0 {
				t.Errorf("a closed store still has keys: %v", sh.byKey)
			}
		}
	})
	return r
}

func (r *rig) wall() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.now))
}

var relativeDate = regexp.MustCompile(`@-?\d+`)

func (r *rig) parse(text string) (first string, fields httpmsg.Fields) {
	lines := strings.Split(relativeDate.ReplaceAllStringFunc(text, func(match string) string {
		seconds, _ := strconv.Atoi(match[1:])
		return r.wall().Add(time.Duration(seconds) * time.Second).Format(http.TimeFormat)
	}), "|")
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		fields.Add([]byte(name), []byte(value))
	}
	return lines[0], fields
}

func (r *rig) request(text string) *httpmsg.Request {
	line, fields := r.parse(text)
	method, target, _ := strings.Cut(line, " ")
	request := &httpmsg.Request{Method: []byte(method), Target: []byte(target), Host: []byte("example.com")}
	if host := fields.Get("Host"); host != nil {
		request.Host = host
		fields.Remove([]byte("Host"))
	}
	request.Fields = fields
	return request
}

func (r *rig) response(text string, length int) *httpmsg.Response {
	line, fields := r.parse(text)
	status, _ := strconv.Atoi(line)
	return &httpmsg.Response{Status: status, Head: httpmsg.Head{Fields: fields, Framing: httpmsg.Sized, Length: int64(length)}}
}

// begin starts a lookup, which the caller must end.
func (r *rig) begin(request *httpmsg.Request) (l *Lookup, cacheable bool) {
	l = new(Lookup)
	sent := request.Clone()
	return l, l.Begin(r.policy, &Request{Received: attr.Request{Request: request, Scheme: "https"}, Sent: &sent, Target: request.Target})
}

// A result has its messages in the rig's notation, without the first line. asked is empty
// if the server was not.
type result struct {
	outcome      Outcome
	status       int
	fields, body string
	asked        string
}

func format(fields httpmsg.Fields) (text string) {
	for _, f := range fields {
		text += fmt.Sprintf("|%s: %s", f.Name, f.Value)
	}
	return text + "|"
}

// exchange makes a request, to which the server would answer with response and body.
// An empty response stands for a server that cannot be reached.
func (r *rig) exchange(text, response, body string) (got result) {
	r.t.Helper()
	request := r.request(text)
	l, cacheable := r.begin(request)
	defer l.End()
	if !cacheable || !l.Find(r.now) {
		if cacheable {
			l.Join(false)
			l.AskToValidate()
		}
		got.asked = format(l.request.Fields)
		if head, stored := r.forward(l, response, body); !stored {
			r.store.Invalidate(request.Method, request.Host, request.Target, head)
			return result{l.Outcome, head.Status, format(head.Fields), body, got.asked}
		}
	}
	var head httpmsg.Response
	reader, _ := l.Respond(&head, request, nil, r.now)
	read, err := readAll(reader)
	if err != nil {
		r.t.Errorf("%s: %v", text, err)
	}
	return result{l.Outcome, head.Status, format(head.Fields), read, got.asked}
}

// forward reports whether the answer comes from the lookup's entry.
func (r *rig) forward(l *Lookup, response, body string) (head *httpmsg.Response, stored bool) {
	if response == "" {
		return r.response("502", 0), l.FallBack(Unanswered, r.now)
	}
	sent := r.now
	head = r.response(response, len(body))
	if r.delay > 0 { // requests without one may run at once
		r.now += mono.Time(r.delay)
	}
	if l.Fetch() == nil {
		return head, false
	}
	if r.policy.IsError(head.Status) && l.FallBack(ServerError, r.now) {
		return head, true
	}
	switch l.Receive(head, &Arrival{Sent: sent, Received: r.now, Wall: r.wall()}) {
	case Fill:
		if rest := l.Fetch().Write([]byte(body)); len(rest) > 0 {
			return head, false
		}
		l.Fetch().Finish(nil)
		return head, true
	case Confirmed:
		return head, true
	}
	return head, false
}

// readAll reads what has arrived.
func readAll(reader *Reader) (string, error) {
	var body []byte
	for {
		piece, _, err := reader.Poll()
		if body = append(body, piece...); err == io.EOF { //nolint:errorlint // as the proxy does
			return string(body), nil
		} else if len(piece) == 0 {
			return string(body), io.ErrUnexpectedEOF
		}
	}
}

func (r *rig) pass(seconds int) { r.now += mono.Time(time.Duration(seconds) * time.Second) }

const forAMinute = "200|Cache-Control: max-age=60"

// holds reports whether a GET would be answered from the store.
func (r *rig) holds(target string) bool {
	l, _ := r.begin(r.request("GET " + target))
	defer l.End()
	return l.Find(r.now)
}
