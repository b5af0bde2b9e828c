package static

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/format/httpdate"
	"example.com/plateau/internal/gateway/conditional"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/sys/rawfile"
)

const (
	// maxInMemory is the largest file whose content is kept. Above it, sendfile is cheaper.
	maxInMemory = 32 << 10
	// maxHashed is the largest file that is read whole for its ETag. Of a larger one, samples
	// are read, and its time counts too.
	maxHashed  = 8 << 20
	samples    = 16
	sampleSize = 64 << 10
	// recently is how long the kernel is trusted to keep in memory what it was asked for,
	// and how long a file's links go unchecked while they lead to the same version of it.
	recently = time.Second
)

// firstRealTime is later than the times that Nix, zip, npm and Bazel give to all files.
var firstRealTime = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

var errChanged = errors.New("the file changed while it was being read")

// A version is what is known of a file for as long as its Info stays the same.
type version struct {
	info rawfile.Info
	path string // for messages
	// linked is where links lead, if that is elsewhere.
	linked place
	// local says that the file system answers from memory what it was asked a moment ago.
	local bool
	// settled says that any later write changes the Info.
	settled bool

	content      []byte // nil for a large file
	digest       uint64
	validators   conditional.Validators
	lastModified []byte

	// checkedAt is when its path was last found to stay in bounds, and readAt when all of
	// it was last read. Both are mono.Times.
	checkedAt, readAt atomic.Int64
	// seenAt is a mono.Time since which it has been found at its path, and noCopyAt one since
	// which its copy in each coding has been found missing.
	seenAt   atomic.Int64
	noCopyAt [httpmsg.NumCodings]atomic.Int64
	// compared is set once a compressed copy has been decoded.
	compared atomic.Pointer[comparison]
}

// A place is a name beneath a folder of the config.
type place struct {
	folder string // as Place writes it
	name   string
}

// Place writes a folder with forward slashes, and none at the end.
func Place(folder string) string { return strings.TrimSuffix(filepath.ToSlash(folder), "/") }

func isRecent(at *atomic.Int64, now mono.Time) bool {
	then := mono.Time(at.Load())
	return then != 0 && now.Sub(then) < recently
}

// read fills in what follows from the file's content.
func (v *version) read(f *rawfile.File) (err error) {
	v.local = f.Local()
	if v.info.Size <= maxInMemory {
		v.content = make([]byte, v.info.Size)
		if _, err = f.ReadAt(v.content, 0); err == nil {
			v.digest = xxhash.Sum64(v.content)
		}
	} else {
		v.digest, err = digestOf(f, v.info.Size)
	}
	if errors.Is(err, io.EOF) {
		return errChanged
	} else if err != nil {
		return err
	}

	now, modified := time.Now(), time.Unix(0, v.info.Modified)
	v.validators.ETag = fmt.Appendf(nil, `"%x-%016x"`, v.info.Size, v.digest)
	if v.info.Size > maxHashed {
		v.validators.ETag = fmt.Appendf(nil, `"%x-%016x-%x"`, v.info.Size, v.digest, uint64(v.info.Modified))
	} else {
		v.readAt.Store(int64(mono.Now()))
	}
	// A fixed time would validate every deploy, and have browsers keep the file for years.
	// One in the future must not be sent (RFC 9110, section 8.8.2.1).
	if modified.After(firstRealTime) {
		if modified.After(now) {
			modified, v.validators.WeakDate = now, true
		}
		v.validators.LastModified, v.lastModified = modified, httpdate.Append(nil, modified)
	}
	return v.verify(f)
}

// digestOf hashes the first size bytes of f, or samples from the first to the last.
func digestOf(f *rawfile.File, size int64) (uint64, error) {
	room := buffer.Borrow(sampleSize)
	defer room.Return()
	pieces := (size + sampleSize - 1) / sampleSize
	if size > maxHashed {
		pieces = samples
	}
	hash := xxhash.New()
	for i := range pieces {
		offset := i * sampleSize
		if size > maxHashed {
			offset = (size - sampleSize) * i / (samples - 1)
		}
		piece := room.Bytes[:min(sampleSize, size-offset)]
		if _, err := f.ReadAt(piece, offset); err != nil {
			return 0, err
		}
		_, _ = hash.Write(piece) // it never fails
	}
	return hash.Sum64(), nil
}

// verify checks that f still has this version's bytes. It does if it was only renamed,
// replaced by another file, or appended to.
func (v *version) verify(f *rawfile.File) error {
	info, err := f.Stat()
	if err != nil || info == v.info && v.settled {
		return err
	}
	f.Cached = false
	// Samples would miss a small edit in place.
	edited := v.info.Size > maxHashed && info.Size == v.info.Size && info.Modified != v.info.Modified
	if edited || info.Size < v.info.Size {
		return errChanged
	}
	if digest, err := digestOf(f, v.info.Size); err != nil || digest != v.digest {
		return errChanged
	}
	return nil
}
