package httpmsg

import (
	"strings"
	"testing"
)

func accepting(lines string) *Request {
	r := new(Request)
	for line := range strings.SplitSeq(lines, "\n") {
		r.Fields.Add([]byte("accept-ENCODING"), []byte(line))
	}
	return r
}

func TestBestCoding(t *testing.T) {
	for lines, want := range map[string]Coding{
		"":                           Identity,
		"gzip, deflate, br, zstd":    Zstd,
		"GZip":                       Gzip,
		"x-gzip":                     Gzip,
		"deflate, br, gzipped":       Identity,
		"zstd;q=0.5, gzip":           Gzip,
		"zstd ; Q=0.501,gzip;q=0.5":  Zstd,
		"gzip;q=0":                   Identity,
		"gzip;q=0.000":               Identity,
		"gzip;q=0.001":               Gzip,
		"gzip;q=.2":                  Gzip,
		"gzip;q=1.0":                 Gzip,
		"gzip;q=high":                Identity,
		"gzip;q=-1":                  Identity,
		"gzip;q=0, gzip":             Identity,
		"*":                          Zstd,
		"*, zstd;q=0":                Gzip,
		"*;q=0":                      Identity,
		"*;q=0, gzip;q=0.1":          Gzip,
		"identity":                   Identity,
		"identity, gzip":             Gzip,
		"identity, gzip;q=0.9":       Identity,
		"identity;q=0":               Identity,
		"deflate\n,, gzip\nzstd;q=0": Gzip,
	} {
		if got := accepting(lines).AcceptedCodings().Best(Zstd, Gzip); got != want {
			t.Errorf("Accept-Encoding %q: got %v, want %v", lines, got, want)
		}
	}
	if got := new(Request).AcceptedCodings().Best(Zstd, Gzip); got != Identity {
		t.Errorf("no Accept-Encoding: got %v", got)
	}
}

func TestNegotiationDoesNotAllocate(t *testing.T) {
	r := accepting("gzip;q=0.8, deflate, br, *;q=0.1")
	if n := testing.AllocsPerRun(10, func() { r.AcceptedCodings().Best(Brotli, Gzip) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzAcceptedCodings(f *testing.F) {
	f.Add("gzip;q=0.8, *;q=1.999\nbr")
	f.Fuzz(func(t *testing.T, lines string) {
		accepted := accepting(lines + "\nzstd;q=0").AcceptedCodings()
		if best := accepted.Best(Zstd, Gzip); best == Zstd || !accepted.Has(best) || accepted[best] > fullWeight {
			t.Errorf("chose %v from %v", best, accepted)
		}
	})
}
