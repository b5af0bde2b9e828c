package compress

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

type fakeGuard struct{ short atomic.Bool }

func (g *fakeGuard) ShortOfCPU() bool              { return g.short.Load() }
func (g *fakeGuard) AddOptionalWork(time.Duration) {}

func newPolicy(level int) (*Policy, *fakeGuard) {
	guard := new(fakeGuard)
	return New(guard).Policy(&config.Compress{
		Types: []string{"text/*", "*+json", "application/json"}, MinSize: 100, Level: level,
		Encodings: []httpmsg.Coding{httpmsg.Zstd, httpmsg.Gzip},
	}), guard
}

// A fakeSource has the pieces that a test has let arrive, and then err.
type fakeSource struct {
	head     httpmsg.Response
	arrived  [][]byte
	err      error
	trailers httpmsg.Fields
}

func newSource(status int, fields string) *fakeSource {
	return &fakeSource{head: httpmsg.Response{Status: status,
		Head: httpmsg.Head{Fields: parseFields(fields), Framing: httpmsg.Chunked, Length: httpmsg.NoLength}}}
}

func (s *fakeSource) Head() *httpmsg.Response { return &s.head }
func (s *fakeSource) End() httpmsg.Fields     { return s.trailers }
func (s *fakeSource) Next() ([]byte, error)   { panic("the filter waited") }

func (s *fakeSource) Poll() (piece []byte, err error) {
	if len(s.arrived) == 0 {
		return nil, s.err
	}
	piece, s.arrived = s.arrived[0], s.arrived[1:]
	return piece, nil
}

// parseFields reads fields as in "A: 1|B: 2".
func parseFields(text string) (fields httpmsg.Fields) {
	for line := range strings.SplitSeq(text, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			fields.Add([]byte(name), []byte(value))
		}
	}
	return fields
}

func formatFields(fields httpmsg.Fields) string {
	var lines []string
	for _, f := range fields {
		lines = append(lines, fmt.Sprintf("%s: %s", f.Name, f.Value))
	}
	return strings.Join(lines, "|")
}

func newRequest(method, fields string) *httpmsg.Request {
	return &httpmsg.Request{Method: []byte(method), Head: httpmsg.Head{Fields: parseFields(fields)}}
}

// filter passes a request and its response through p.
func filter(p *Policy, r *httpmsg.Request, from Source) (*Exchange, Source) {
	x := Begin(r, false)
	x.Prepare(p, r)
	to, _ := x.Filter(p, r, from)
	return x, to
}

// drain appends what a source has without waiting.
func drain(from Source, out []byte) ([]byte, error) {
	for {
		piece, err := from.Poll()
		if out = append(out, piece...); len(piece) == 0 || err != nil {
			return out, err
		}
	}
}

// decode returns as much as can be decoded, and an error unless the stream is complete.
func decode(coding httpmsg.Coding, encoded []byte) ([]byte, error) {
	if coding == httpmsg.Gzip {
		r, err := gzip.NewReader(bytes.NewReader(encoded))
		if err != nil {
			return nil, err
		}
		r.Multistream(false)
		return io.ReadAll(r)
	}
	r, err := zstd.NewReader(bytes.NewReader(encoded), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// records returns JSON-like text, with matches at repeating distances.
func records(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var b []byte
	for len(b) < size {
		b = fmt.Appendf(b, `{"id":%d,"state":%q,"pad":%q},`, random.IntN(1000),
			[]string{"paid", "open", "shipped"}[random.IntN(3)], strings.Repeat("abcd"[:1+random.IntN(4)], random.IntN(9)))
	}
	return b[:size]
}
