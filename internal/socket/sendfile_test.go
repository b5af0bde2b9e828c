package socket_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/plateau/internal/socket"
)

func randomFile(t *testing.T, size int) (*os.File, []byte) {
	t.Helper()
	content, name := make([]byte, size), filepath.Join(t.TempDir(), "file")
	_, _ = rand.Read(content)
	check(t, os.WriteFile(name, content, 0o600))
	file, err := os.Open(name)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	return file, content
}

func TestWriteFileSendsThePrefixAndTheSection(t *testing.T) {
	file, content := randomFile(t, 6<<20)
	for _, cached := range []bool{false, true} {
		conn, peer := pair(t, listen(t))
		want := append([]byte("head"), content[7:len(content)-9]...)
		go func() {
			defer conn.Close()
			section := socket.FileSection{File: file, Offset: 7, Length: int64(len(content) - 16), Cached: cached}
			if n, err := conn.WriteFile([]byte("head"), section); err != nil || n != int64(len(want)) {
				t.Errorf("wrote %d of %d bytes: %v", n, len(want), err)
			}
		}()
		if got, err := io.ReadAll(peer); err != nil || !bytes.Equal(got, want) {
			t.Errorf("read %d bytes that differ from the %d sent: %v", len(got), len(want), err)
		}
	}
}

func TestWriteFileBlamesAFileThatIsTooShort(t *testing.T) {
	file, _ := randomFile(t, 100)
	conn, _ := pair(t, listen(t))
	n, err := conn.WriteFile(nil, socket.FileSection{File: file, Length: 101})
	if _, blamed := errors.AsType[*fs.PathError](err); !blamed || n != 100 {
		t.Errorf("wrote %d bytes with the error %v, want 100 and the file's error", n, err)
	}
}

type changedFile struct{}

func (changedFile) Verify() error { return errors.New("changed") }

func TestWriteFileKeepsBackTheEndOfAFileThatChanged(t *testing.T) {
	file, _ := randomFile(t, 6<<20)
	for length, want := range map[int64]int64{100: 0, 6 << 20: 6<<20 - 1} {
		conn, peer := pair(t, listen(t))
		go func() { _, _ = io.Copy(io.Discard, peer) }()
		n, err := conn.WriteFile(nil, socket.FileSection{File: file, Length: length, Verifier: changedFile{}})
		if _, blamed := errors.AsType[*fs.PathError](err); !blamed || n != want {
			t.Errorf("wrote %d of %d bytes with the error %v, want %d and the file's error", n, length, err, want)
		}
	}
}

func TestWriteFileGivesUpOnAPeerThatReadsNothing(t *testing.T) {
	file, content := randomFile(t, 1<<20)
	conn, _ := pair(t, listen(t))
	conn.LimitWrites(0, 20*time.Millisecond)
	var err error
	for i := 0; i < 256 && err == nil; i++ {
		_, err = conn.WriteFile(nil, socket.FileSection{File: file, Length: int64(len(content))})
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want a timeout", err)
	}
}
