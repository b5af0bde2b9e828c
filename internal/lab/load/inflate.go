package load

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
)

// An inflater decodes gzip or deflate, and hands over each block as it ends. The
// standard readers hold data back after zlib's partial flush, and at the end of
// a gzip member until the next begins, which would make events late.
type inflater struct {
	source *arrivingBody
	zlib   bool
	header gzip.Reader
	// blocks is nil between members.
	blocks io.Reader
	// checksum is the size of the last member's, which is skipped.
	checksum int64
}

func (f *inflater) reset(source *arrivingBody, isZlib bool) {
	f.source, f.zlib, f.blocks, f.checksum = source, isZlib, nil, 0
}

func (f *inflater) Read(p []byte) (int, error) {
	if f.blocks == nil {
		if err := f.beginMember(); err != nil {
			return 0, err
		}
	}
	n, err := f.blocks.Read(p)
	if errors.Is(err, io.EOF) {
		f.blocks, err = nil, nil
	}
	return n, err
}

// beginMember returns io.EOF if there is none.
func (f *inflater) beginMember() (err error) {
	if _, err = io.CopyN(io.Discard, f.source, f.checksum); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	if err = f.source.fill(); err != nil {
		return err
	}
	// The standard readers take just the header from a source that has ReadByte.
	if f.zlib {
		f.checksum = 4
		_, err = zlib.NewReader(f.source)
	} else {
		f.checksum, err = 8, f.header.Reset(f.source)
	}
	f.blocks = flate.NewReaderOpts(f.source, flate.WithPartialBlock())
	return err
}
