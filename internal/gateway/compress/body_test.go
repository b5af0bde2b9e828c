package compress

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	mathrand "math/rand/v2"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/testkit/testenv"
)

// A flow is a response whose pieces a test sends one at a time.
type flow struct {
	coding         httpmsg.Coding
	from           *fakeSource
	x              *Exchange
	to             Source
	sent, received []byte
}

func startFlow(p *Policy, coding httpmsg.Coding) *flow {
	f := &flow{coding: coding, from: newSource(200, "Content-Type: text/plain")}
	f.x, f.to = filter(p, newRequest("GET", "Accept-Encoding: "+coding.String()), f.from)
	return f
}

func (f *flow) send(piece []byte, end error) (err error) {
	if f.sent, f.from.err = append(f.sent, piece...), end; len(piece) > 0 {
		f.from.arrived = [][]byte{piece}
	}
	f.received, err = drain(f.to, f.received)
	return err
}

// check wants all that was sent to be decodable, and the stream to be complete only if it has ended.
func (f *flow) check(t *testing.T, ended bool) {
	t.Helper()
	if got, err := decode(f.coding, f.received); !bytes.Equal(got, f.sent) || (err == nil) != ended {
		t.Errorf("%v: decoded %d of %d bytes, with error %v; ended: %v", f.coding, len(got), len(f.sent), err, ended)
	}
}

func eachCoding(t *testing.T, test func(*testing.T, httpmsg.Coding)) {
	for _, coding := range codings {
		t.Run(coding.String(), func(t *testing.T) {
			t.Parallel()
			test(t, coding)
		})
	}
}

// Streams take encoders from each other, and the gateway is short of CPU now and then.
func TestEachPieceDecodesWhoeverHadTheEncoder(t *testing.T) {
	eachCoding(t, func(t *testing.T, coding httpmsg.Coding) {
		program := testenv.Program(t, coding.String())
		for level := 1; level <= 9; level += 3 {
			random := mathrand.New(mathrand.NewPCG(uint64(level), 0))
			p, guard := newPolicy(level)
			p.compressor.pools[kindOf(coding, level)].limit = 2
			flows := []*flow{startFlow(p, coding), startFlow(p, coding), startFlow(p, coding)}
			piece := func() []byte { return records(random.Uint64N(4), 1+random.IntN(1<<random.IntN(18))) }
			for range 60 {
				guard.short.Store(random.IntN(8) == 0)
				f := flows[random.IntN(len(flows))]
				if err := f.send(piece(), nil); err != nil {
					t.Fatal(err)
				}
				f.check(t, false)
			}
			for i, f := range flows {
				guard.short.Store(i == 0)
				if err := f.send([][]byte{piece(), piece(), nil}[i], io.EOF); !errors.Is(err, io.EOF) {
					t.Fatal(err)
				}
				f.check(t, true)
				f.x.Close()
				reference := exec.CommandContext(t.Context(), program, "-dc")
				reference.Stdin = bytes.NewReader(f.received)
				if got, err := reference.Output(); err != nil || !bytes.Equal(got, f.sent) {
					t.Errorf("level %d: %s decoded %d of %d bytes: %v", level, program, len(got), len(f.sent), err)
				}
			}
		}
	})
}

func TestACutBodyHasNoEnd(t *testing.T) {
	eachCoding(t, func(t *testing.T, coding httpmsg.Coding) {
		p, _ := newPolicy(4)
		f := startFlow(p, coding)
		if err := f.send(records(1, 5000), io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the body ended with %v", err)
		}
		f.check(t, false)
	})
}

func TestPiecesShareTheirHistory(t *testing.T) {
	eachCoding(t, func(t *testing.T, coding httpmsg.Coding) {
		p, _ := newPolicy(4)
		piece := []byte(rand.Text() + rand.Text() + rand.Text() + string(records(1, 2000)))
		f := startFlow(p, coding)
		_ = f.send(piece, nil)
		first := len(f.received)
		_ = startFlow(p, coding).send(records(2, 5000), io.EOF)
		if _ = f.send(piece, io.EOF); len(f.received) > first+first/3 {
			t.Errorf("a piece took %d bytes, and %d the second time", first, len(f.received)-first)
		}
		f.check(t, true)
	})
}

func TestManyOpenStreamsShareFewEncoders(t *testing.T) {
	p, _ := newPolicy(1)
	const limit = 3
	p.compressor.pools[kindOf(httpmsg.Gzip, 1)].limit = limit
	flows := make([]*flow, 10_000)
	var senders sync.WaitGroup
	for part := range slices.Chunk(flows, 500) {
		senders.Go(func() {
			for i := range part {
				part[i] = startFlow(p, httpmsg.Gzip)
				_ = part[i].send([]byte("an event\n"), nil)
			}
		})
	}
	senders.Wait()
	if slices.ContainsFunc(flows, func(f *flow) bool { return f.x.body.in != nil || f.x.body.out != nil }) {
		t.Error("an idle stream holds a buffer")
	}
	for _, f := range []*flow{startFlow(p, httpmsg.Gzip), flows[0]} {
		if _ = f.send(records(1, 20_000), io.EOF); len(f.received) > len(f.sent)/3 {
			t.Errorf("%d bytes became %d", len(f.sent), len(f.received))
		}
		f.check(t, true)
	}
	if n := p.compressor.encoders(); n != limit {
		t.Errorf("%d encoders, want %d", n, limit)
	}
}

func TestAWholeBodyHasALengthOrGoesAsItCame(t *testing.T) {
	noise := make([]byte, 4000)
	_, _ = rand.Read(noise)
	eachCoding(t, func(t *testing.T, coding httpmsg.Coding) {
		p, _ := newPolicy(4)
		for name, body := range map[string][]byte{"text": records(1, 16<<10), "noise": noise, "tiny": records(1, 99), "empty": nil} {
			from := newSource(200, `Content-Type: text/plain|ETag: "1"`)
			from.arrived, from.err = slices.Collect(slices.Chunk(body, 3000)), io.EOF
			from.trailers = parseFields("Content-Digest: x|Took: 1")
			x, to := filter(p, newRequest("GET", "Accept-Encoding: "+coding.String()), from)
			got, err := to.Poll()
			if !errors.Is(err, io.EOF) {
				t.Errorf("%s: the first piece came with %v", name, err)
			}
			wantTrailers := "Content-Digest: x|Took: 1"
			if name == "text" {
				if from.head.Length != int64(len(got)) || from.head.Framing != httpmsg.Sized {
					t.Errorf("length %d for %d bytes", from.head.Length, len(got))
				}
				got, _ = decode(coding, got)
				wantTrailers = "Took: 1"
			} else if fields := formatFields(from.head.Fields); fields != `Content-Type: text/plain|ETag: "1"|Vary: Accept-Encoding` {
				t.Errorf("%s: %s", name, fields)
			}
			if trailers := formatFields(to.End()); !bytes.Equal(got, body) || trailers != wantTrailers {
				t.Errorf("%s: got %d of %d bytes, and trailers %s", name, len(got), len(body), trailers)
			}
			x.Close()
		}
	})
}
