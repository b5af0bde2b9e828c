package gateway_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/plateau/internal/testkit/wait"
)

// lines collects what a log writes.
type lines struct {
	mu      sync.Mutex
	whole   []string
	partial string
	grew    chan struct{} // closed and replaced at each write
}

func newLines() *lines { return &lines{grew: make(chan struct{})} }

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	split := strings.Split(l.partial+string(p), "\n")
	l.whole, l.partial = append(l.whole, split[:len(split)-1]...), split[len(split)-1]
	close(l.grew)
	l.grew = make(chan struct{})
	return len(p), nil
}

func (l *lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.whole, "\n")
}

// line waits for line i, counted from zero.
func (l *lines) line(t *testing.T, i int, what string) string {
	t.Helper()
	for {
		l.mu.Lock()
		whole, grew := l.whole, l.grew
		l.mu.Unlock()
		if i < len(whole) {
			return whole[i]
		}
		wait.Receive(t, grew, what)
	}
}

// WantLog waits for a message of the gateway's that contains text, and returns it.
func (gw *rig) WantLog(text string) string {
	gw.t.Helper()
	for i := 0; ; i++ {
		if line := gw.Log.line(gw.t, i, "a message with "+text); strings.Contains(line, text) {
			return line
		}
	}
}

// An entry is a line of the access log.
type entry struct {
	Time, Client, Listener, Protocol string
	Method, Host, Path               string
	Status                           int
	GRPCStatus                       string `json:"grpc_status"`
	Cause, Phase                     string
	Route, Upstream, Server          string
	Attempts                         int
	Cache                            string
	RequestID                        string             `json:"request_id"`
	TraceID                          string             `json:"trace_id"`
	BytesIn                          int64              `json:"bytes_in"`
	BytesOut                         int64              `json:"bytes_out"`
	Duration                         float64            `json:"duration_ms"`
	Stages                           map[string]float64 `json:"stages_ms"`
}

// Logged waits for the next entry of the access log. A request is logged after
// its reply is sent, so take each entry before making the next request.
func (gw *rig) Logged() entry {
	gw.t.Helper()
	line := gw.accessLog.line(gw.t, gw.logged, "an entry in the access log")
	gw.logged++
	var e entry
	if err := json.Unmarshal([]byte(line), &e); err != nil {
		gw.t.Fatalf("%v: %s", err, line)
	}
	return e
}

// WantCause checks how the next request in the access log ended.
func (gw *rig) WantCause(cause string) entry {
	gw.t.Helper()
	e := gw.Logged()
	want(gw.t, "cause of "+e.Method+" "+e.Path, e.Cause, cause)
	return e
}

// Admin gets a page from the admin listener.
func (gw *rig) Admin(path string) (status int, body string) {
	gw.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}, Timeout: patience}
	resp, err := client.Get("http://" + gw.AdminAddr().String() + path)
	check(gw.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(gw.t, err)
	return resp.StatusCode, string(text)
}

// Metric sums the series of a name that have all the labels, each written as
// in `route="all"`.
func (gw *rig) Metric(name string, labels ...string) (sum float64) {
	gw.t.Helper()
	_, page := gw.Admin("/metrics")
	for line := range strings.SplitSeq(page, "\n") {
		matches := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		for _, label := range labels {
			matches = matches && strings.Contains(line, label)
		}
		if matches {
			value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
			check(gw.t, err)
			sum += value
		}
	}
	return sum
}

// WantMetric waits until Metric returns value.
func (gw *rig) WantMetric(value float64, name string, labels ...string) {
	gw.t.Helper()
	var got float64
	defer func() {
		gw.t.Helper()
		want(gw.t, name+list(labels...), got, value)
	}()
	wait.Until(gw.t, "a metric has its value", func() bool {
		got = gw.Metric(name, labels...)
		return got == value
	})
}
