//go:build linux

package soak

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/iotest"
)

const (
	maxBody = 1 << 20
	// stride is how far apart in the noise the bodies of two ids start.
	stride = 7919
)

// noise is random words, so that compression finds matches in it.
var noise = sync.OnceValue(func() (text []byte) {
	r := rand.New(rand.NewChaCha8([32]byte{}))
	words := make([]string, 4096)
	for i := range words {
		words[i] = strconv.FormatUint(r.Uint64()>>r.IntN(48), 36) + " "
	}
	for len(text) < 2*maxBody {
		text = append(text, pick(r, words...)...)
	}
	return text
})

// A message is a request or a reply. Its body follows from its id and size, so
// that even the start of one can be checked.
type message struct {
	id   uint64
	size int
}

// someSize is mostly small, and often within a few bytes of a buffer's size.
func someSize(r *rand.Rand) int {
	switch n := r.IntN(100); {
	case n < 60:
		return r.IntN(500)
	case n < 99:
		return 1<<(10+r.IntN(8)) - r.IntN(pick(r, 3, 400)) + 1
	}
	return r.IntN(maxBody)
}

func (m message) body() []byte {
	return noise()[(m.id*stride+uint64(m.size))%maxBody:][:m.size]
}

func checksum(id uint64, body []byte) string {
	return strconv.FormatUint(uint64(crc32.Update(uint32(id), crc32.IEEETable, body)), 16)
}

func (m message) label(h http.Header) {
	h.Set("Soak-Id", strconv.FormatUint(m.id, 10))
	h.Set("Soak-Size", strconv.Itoa(m.size))
	h.Set("Soak-Sum", checksum(m.id, m.body()))
}

// verify reads a body, and compares it and its labels with m. A body that fails
// is not whole, but is wrong only if the part that came is.
func (m message) verify(h http.Header, body io.Reader) (isWhole bool, wrong error) {
	if id := h.Get("Soak-Id"); id != strconv.FormatUint(m.id, 10) {
		return false, fmt.Errorf("crossed: it has the id %q", id)
	}
	got := bytes.NewBuffer(make([]byte, 0, m.size+bytes.MinRead))
	_, err := got.ReadFrom(body)
	switch {
	case !bytes.HasPrefix(m.body(), got.Bytes()):
		return false, fmt.Errorf("damaged within the first %d of %d bytes", got.Len(), m.size)
	case err == nil && checksum(m.id, got.Bytes()) != h.Get("Soak-Sum"):
		return false, fmt.Errorf("passed off as whole with %d of %d bytes and the checksum %q", got.Len(), m.size, h.Get("Soak-Sum"))
	}
	return err == nil, nil
}

func TestVerifyTellsWholeFromBrokenFromWrong(t *testing.T) {
	m, other, cut := message{1, 100}, message{2, 100}, iotest.ErrReader(errors.New("cut"))
	for name, c := range map[string]struct {
		labelled     message
		body         io.Reader
		whole, wrong bool
	}{
		"whole":             {m, bytes.NewReader(m.body()), true, false},
		"broken":            {m, io.MultiReader(bytes.NewReader(m.body()[:50]), cut), false, false},
		"short":             {m, bytes.NewReader(m.body()[:50]), false, true},
		"crossed":           {other, bytes.NewReader(other.body()), false, true},
		"broken, and other": {m, io.MultiReader(bytes.NewReader(other.body()[:50]), cut), false, true},
	} {
		h := http.Header{}
		c.labelled.label(h)
		if isWhole, err := m.verify(h, c.body); isWhole != c.whole || (err != nil) != c.wrong {
			t.Errorf("%s: got %v, %v", name, isWhole, err)
		}
	}
}
