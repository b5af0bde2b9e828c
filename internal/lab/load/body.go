package load

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"sync"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/transport"
)

// maxKeptBody bounds a body that is looked into, as sent and as decoded.
const maxKeptBody = 16 << 20

var errBodyTooLarge = fmt.Errorf("the body is too large to check: over %d MiB", maxKeptBody>>20)

// A keptBody holds a reply's body while it is checked.
type keptBody struct {
	sent    []byte
	source  bytes.Reader
	gzip    gzip.Reader
	decoded bytes.Buffer
}

// keptBodies makes memory follow the replies being read, and not the number of workers.
var keptBodies = sync.Pool{New: func() any { return new(keptBody) }}

// readBody reads a body to its end. Unless kept is nil, it keeps it there.
func readBody(x *transport.Exchange, kept *keptBody) (size int64, err error) {
	for {
		piece, err := x.Next()
		if kept != nil && size <= maxKeptBody {
			kept.sent = append(kept.sent[:size], piece...)
		}
		size += int64(len(piece))
		if err == io.EOF { //nolint:errorlint // a wrapped io.EOF is no clean end
			return size, nil
		}
		if err != nil {
			return size, err
		}
	}
}

// decode returns the body without its Content-Encoding.
func (b *keptBody) decode(coding []byte) ([]byte, error) {
	var decoder io.Reader
	var err error
	switch b.source.Reset(b.sent); {
	case len(b.sent) > maxKeptBody:
		return nil, errBodyTooLarge
	case len(b.sent) == 0 || len(coding) == 0 || httpmsg.EqualFold(coding, "identity"):
		return b.sent, nil
	case httpmsg.EqualFold(coding, "gzip"):
		decoder, err = &b.gzip, b.gzip.Reset(&b.source)
	case httpmsg.EqualFold(coding, "deflate"):
		decoder, err = zlib.NewReader(&b.source)
	default:
		return nil, fmt.Errorf("a body in %.20q cannot be checked; accept only gzip", coding)
	}
	if b.decoded.Reset(); err == nil {
		_, err = b.decoded.ReadFrom(io.LimitReader(decoder, maxKeptBody+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the body is not valid %s: %w", coding, err)
	case b.decoded.Len() > maxKeptBody:
		return nil, errBodyTooLarge
	}
	return b.decoded.Bytes(), nil
}
