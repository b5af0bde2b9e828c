package static

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"example.com/plateau/internal/httpmsg"
)

var suffixes = [httpmsg.NumCodings]string{httpmsg.Gzip: ".gz", httpmsg.Zstd: ".zst", httpmsg.Brotli: ".br"}

// OriginalOf returns the name of the file that name would be a precompressed copy of, or nil.
func OriginalOf(name []byte) []byte {
	for _, suffix := range suffixes {
		if end := len(name) - len(suffix); suffix != "" && end > 0 && httpmsg.EqualFold(name[end:], suffix) {
			return name[:end]
		}
	}
	return nil
}

// usePrecompressed puts in the file's place the best copy of it that the client accepts.
func (w *Response) usePrecompressed() httpmsg.Coding {
	accepted, original := w.Attrs.AcceptedCodings(), w.file
	defer original.close()
	offered := append(make([]httpmsg.Coding, 0, httpmsg.NumCodings), w.root.Precompressed...)
	for {
		coding := accepted.Best(offered...)
		if coding == httpmsg.Identity {
			w.file, original = original, file{}
			return coding
		}
		if w.file = (file{}); w.openCopy(original.version, coding) {
			return coding
		}
		w.file.close()
		offered = slices.DeleteFunc(offered, func(c httpmsg.Coding) bool { return c == coding })
	}
}

// openCopy reports no error: a copy that cannot be read is no reason to withhold the original.
func (w *Response) openCopy(original *version, coding httpmsg.Coding) bool {
	if w.precedes(&original.noCopyAt[coding]) {
		return false
	}
	name := append(w.name, suffixes[coding]...)
	w.name = name[:len(w.name)]
	err := w.root.open(&w.file, name, w, original.local)
	if errors.Is(err, errMissing) {
		original.noCopyAt[coding].Store(int64(w.Now))
	}
	return err == nil && w.admitsLink() && w.file.isCopyOf(original, coding)
}

// isCopyOf trusts a copy that is no older than its original. An older one may be left from
// an earlier build, or merely have been unpacked first, and only decoding it tells which.
func (f *file) isCopyOf(original *version, coding httpmsg.Coding) bool {
	c, o := f.info, original.info
	switch {
	case c.Size == 0:
		return false
	case c.Modified >= o.Modified:
		return true
	case coding == httpmsg.Brotli || o.Size > maxHashed:
		// Some compressors give the copy its original's time, cut to the second.
		return c.Modified == o.Modified-o.Modified%int64(time.Second) && c.Changed >= o.Modified
	}
	last := f.compared.Load()
	if last == nil || last.digest != original.digest {
		last = f.compare(original, coding)
	}
	return last.same
}

// A comparison says whether a copy decodes to the content with a digest.
type comparison struct {
	digest uint64
	same   bool
}

// comparing bounds the memory of decoders, and saves a crowd from repeating the work.
var comparing sync.Mutex

func (f *file) compare(original *version, coding httpmsg.Coding) *comparison {
	comparing.Lock()
	defer comparing.Unlock()
	last := f.compared.Load()
	if last == nil || last.digest != original.digest {
		digest, err := f.decodedDigest(coding, original.info.Size+1)
		last = &comparison{original.digest, err == nil && digest == original.digest}
		f.compared.Store(last)
	}
	return last
}

// maxZstdWindow is the most that a client need support (RFC 9659).
const maxZstdWindow = 8 << 20

func (f *file) decodedDigest(coding httpmsg.Coding, limit int64) (uint64, error) {
	var from io.Reader = bytes.NewReader(f.content)
	if f.isOpen {
		from = io.NewSectionReader(f, 0, min(f.info.Size, 2*maxHashed))
	}
	var err error
	if coding == httpmsg.Gzip {
		from, err = gzip.NewReader(from)
	} else { // with no goroutines, the decoder needs no closing
		from, err = zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	if err != nil {
		return 0, err
	}
	hash := xxhash.New()
	_, err = io.Copy(hash, io.LimitReader(from, limit))
	return hash.Sum64(), err
}
