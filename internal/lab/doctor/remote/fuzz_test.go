package remote

import (
	"bytes"
	"compress/gzip"
	"io"
	"runtime/trace"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/doctor/stack"
)

func FuzzParseURL(f *testing.F) {
	f.Add("localhost:6060")
	f.Add("https://me:pw@[::1]/a%2Fb/debug/pprof/heap?debug=1#x")
	f.Fuzz(func(t *testing.T, text string) {
		u, err := ParseURL(text)
		if err != nil {
			return
		}
		if again, err := ParseURL(u.String()); err != nil || again.String() != u.String() || u.RawQuery != "" {
			t.Errorf("%q gives %v, and that gives %v, %v", text, u, again, err)
		}
	})
}

// The input is packed here, since a change to packed bytes only breaks their checksum.
func FuzzProfile(f *testing.F) {
	unpacked, err := gzip.NewReader(bytes.NewReader(profileOf("goroutine")))
	if err != nil {
		f.Fatal(err)
	}
	seed, _ := io.ReadAll(unpacked)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content []byte) {
		raw, err := parseProfile(packed(content, 1))
		if err != nil {
			return
		}
		if columns, err := columnsOf(raw, "goroutine"); err == nil {
			wantSound(t, columns[0])
		}
	})
}

func FuzzTrace(f *testing.F) {
	var recording bytes.Buffer
	if err := trace.Start(&recording); err != nil {
		f.Skip("a trace is already being taken:", err)
	}
	<-time.After(time.Microsecond)
	trace.Stop()
	f.Add(recording.Bytes())
	f.Fuzz(func(t *testing.T, recording []byte) {
		got, err := Recording(recording).Read()
		if err != nil {
			return
		}
		if got.Length <= 0 || got.Running < 0 || got.Procs < 0 {
			t.Errorf("%d procs ran for %v in %v", got.Procs, got.Running, got.Length)
		}
		for _, g := range got.Goroutines {
			for i, s := range g.Spans {
				if s.End < s.Start || i > 0 && s.Start < g.Spans[i-1].End {
					t.Errorf("span %d of %s is out of order", i, g.Entry)
				}
			}
		}
		wantSound(t, got.Events)
		wantSound(t, got.Starts)
	})
}

func wantSound(t *testing.T, p stack.Profile) {
	for _, sample := range p {
		if site := sample.Stack.Site(); sample.Value <= 0 || !strings.HasSuffix(site.Function, stack.Short(site.Function)) {
			t.Errorf("%v at %v", sample.Value, site)
		}
	}
	if top := p.Top(); top.Value > p.Total()*1.000001 || (top.Value > 0) != (len(p) > 0) {
		t.Errorf("the top site has %v of %v", top.Value, p.Total())
	}
}
