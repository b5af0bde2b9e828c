package load

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/load/events"
	"example.com/plateau/internal/lab/load/target"
)

func eventCounts(e EventTimes) [2]int64 { return [2]int64{e.First.Count(), e.Between.Count()} }

func streaming(options Options, stream target.Stream) Options {
	options.Targets[0].Stream = stream
	return options
}

// sendsEvents sends n events, and then keeps the stream open.
func sendsEvents(n int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		for i := range n {
			fmt.Fprintf(w, ": alive\n\nid: %d\ndata: {\"n\": %[1]d}\n\n", i+1)
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
}

func TestAnEndlessStreamIsLeftAsASuccess(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for stream, want := range map[target.Stream][2]int64{{Events: 2}: {2, 2}, {Duration: time.Second}: {2, 4}} {
			res := runPlan(t, connect(t, streaming(p.serve(t, sendsEvents(3)), stream)), Plan{Count: 2})
			same(t, res.Requests, Counts{Planned: 2, OK: 2})
			same(t, eventCounts(res.Events), want)
			contains(t, summary(res), "between events")
		}
	})
}

func TestAStreamThatNeverPausesIsLeftInTime(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		options := p.serve(t, func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat("x", 999)+"\n")
			}
		})
		same(t, runPlan(t, connect(t, streaming(options, target.Stream{Duration: 500 * time.Millisecond})), Plan{Count: 1}).Requests.OK, 1)
	})
}

func TestStreamsThatFail(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range []struct {
			handler http.HandlerFunc
			stream  target.Stream
			timeout time.Duration
			want    Cause
		}{
			{sendsEvents(0), target.Stream{Duration: 50 * time.Millisecond}, patient, CauseTimeout},
			{sendsEvents(1), target.Stream{Duration: patient}, 100 * time.Millisecond, CauseTimeout},
			{sendsEvents(1), target.Stream{Events: 2}, 100 * time.Millisecond, CauseTimeout},
			{answerOK, target.Stream{Format: events.SSE}, patient, CauseCheck},
			{http.NotFound, target.Stream{Format: events.Lines}, patient, "status_404"},
			{func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintln(w, "one")
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			}, target.Stream{Duration: patient}, patient, CauseClosed},
		} {
			options := streaming(p.serve(t, c.handler), c.stream)
			options.Timeout = c.timeout
			if res := runPlan(t, connect(t, options), Plan{Count: 1}); len(res.Errors) != 1 || res.Errors[0].Cause != c.want {
				t.Errorf("%+v: got %v, want %s", c.stream, res.Errors, c.want)
			}
		}
	})
}

// The server sends nothing after the second event, so a decoder that held it back would never finish.
func TestCompressionHoldsNoEventBack(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(io.Writer){
		"gzip flushed": func(w io.Writer) { writeFlushed(gzip.NewWriter(w)) },
		"deflate":      func(w io.Writer) { writeFlushed(zlib.NewWriter(w)) },
		// Go cannot write this: two events from zlib, each followed by Z_PARTIAL_FLUSH.
		"gzip partial": func(w io.Writer) {
			fmt.Fprint(w, "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x4a\x2d\x4b\xcd\x2b\xe1\x02\x08\xa0\x54\x30\x09\x10")
		},
		"gzip members": func(w io.Writer) {
			for range 2 {
				member := gzip.NewWriter(w)
				fmt.Fprintln(member, "event")
				member.Close()
			}
		},
	} {
		options := plain.serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", strings.Fields(name)[0])
			write(w)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		res := runPlan(t, connect(t, streaming(options, target.Stream{Events: 2})), Plan{Count: 1})
		if res.Requests.OK != 1 || eventCounts(res.Events) != [2]int64{1, 1} {
			t.Errorf("%s: %v, with %v", name, res.Errors, res.Events)
		}
	}
}

func TestACompressedStreamEndsCleanly(t *testing.T) {
	t.Parallel()
	options := plain.serve(t, func(w http.ResponseWriter, r *http.Request) {
		var body io.WriteCloser = gzip.NewWriter(w)
		if w.Header().Set("Content-Encoding", "gzip"); seqOf(r)%2 == 0 {
			w.Header().Set("Content-Encoding", "deflate")
			body = zlib.NewWriter(w)
		}
		fmt.Fprint(body, strings.Repeat("event\n", 20_000))
		body.Close()
	})
	res := runPlan(t, connect(t, streaming(options, target.Stream{Format: events.Lines})), Plan{Count: 4, Connections: 1})
	same(t, res.Requests, Counts{Planned: 4, OK: 4})
	same(t, eventCounts(res.Events), [2]int64{4, 4 * 19_999})
	same(t, res.Connections.Opened, 1)
}

func writeFlushed(w interface {
	io.Writer
	Flush() error
}) {
	for range 2 {
		fmt.Fprintln(w, "event")
		w.Flush()
	}
}

func TestAScenarioChecksEventsAndItsShardsMerge(t *testing.T) {
	t.Parallel()
	options := withScenario(t, plain.serve(t, sendsEvents(3)), `
flows:
  - steps:
      - {name: feed, get: /feed, stream: {events: 3, duration: 1m}, expect: {contains: '"n": 3', lacks: alive}, take: {n: {json: n}}}
      - {name: again, get: /feed, stream: {events: 1}, expect: {contains: '"n": {{n}}'}}
`)
	var shards []*Result
	for index := range 2 {
		shard := runPlan(t, connect(t, options), Plan{Count: 4, Shard: Shard{index, 2}})
		shard.Started, shards = noon, append(shards, shard)
	}
	merged, err := merge(shards...)
	if err != nil {
		t.Fatal(err)
	}
	same(t, merged.Requests, Counts{Planned: 8, OK: 8})
	same(t, eventCounts(merged.Events), [2]int64{8, 8})
	same(t, eventCounts(merged.Endpoints[0].Events), [2]int64{4, 8})
}
