//go:build unix

package rawfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestNeitherWayOfOpeningFollowsALinkOrBlocks(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(os.Mkdir(at("a"), 0o755), os.WriteFile(at("a/file"), nil, 0o644), unix.Mkfifo(at("fifo"), 0o644),
		os.Symlink("a", at("folder-link")), os.Symlink("file", at("a/link"))); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{
		"a/file": nil, "fifo": nil, "a/link": ErrLink, "folder-link/file": ErrLink, "a/none": fs.ErrNotExist, "fifo/x": syscall.ENOTDIR,
	} {
		f, err := OpenBeneath(dir, name)
		if err == nil {
			f.Close()
		}
		walked, walkErr := walk(dir, name)
		walked.Close()
		if !errors.Is(err, want) || !errors.Is(walkErr, want) {
			t.Errorf("%s: got %v, and %v by walking; want %v", name, err, walkErr, want)
		}
	}
}

func TestAFileIsSettledOnceItsClockHasMovedOn(t *testing.T) {
	fine, whole := time.Unix(100, 5), time.Unix(100, 0)
	for _, c := range []struct {
		changed time.Time
		age     time.Duration
		want    bool
	}{{fine, time.Millisecond, false}, {fine, time.Second, true}, {whole, time.Second, false}, {whole, 3 * time.Second, true}} {
		if got := (Info{Changed: c.changed.UnixNano()}).Settled(c.changed.Add(c.age)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
