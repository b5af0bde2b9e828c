package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/socket"
)

func client(n byte) netip.Prefix { return netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, n}), 32) }

func newStore(t *testing.T, settings config.Buffers) *Store {
	s := new(Store)
	s.Configure(settings)
	t.Cleanup(func() {
		if s.memory.used != 0 || s.disk.used != 0 || len(s.memory.byClient)+len(s.disk.byClient)+socket.OpenCount() != 0 {
			t.Errorf("left over: memory %+v, disk %+v, %d descriptors", s.memory, s.disk, socket.OpenCount())
		}
	})
	return s
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestABodyIsAQueueWithinItsBounds(t *testing.T) {
	data := noise(1 << 20)
	for seed := range uint64(24) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		if seed%4 == 0 {
			dir = filepath.Join(dir, "missing")
		}
		s := newStore(t, config.Buffers{Dir: dir, Memory: random.Int64N(1 << 20), BodyMemory: random.Int64N(200 << 10), Disk: random.Int64N(2 << 20)})
		body, model := s.New(client(1)), new(bytes.Buffer)
		for range 200 {
			size := 1 + random.IntN(1<<random.IntN(18))
			if random.IntN(5) < 3 {
				p := data[random.IntN(len(data)-size):][:size]
				n, err := body.Write(p)
				if model.Write(p[:n]); (n < size) != errors.Is(err, ErrFull) {
					t.Fatalf("seed %d: wrote %d of %d: %v", seed, n, size, err)
				}
			} else {
				got := make([]byte, size)
				if n, _ := body.Read(got); !bytes.Equal(got[:n], model.Next(size)) {
					t.Fatalf("seed %d: read other bytes than were written", seed)
				}
			}
			if body.Len() != int64(model.Len()) || s.memory.used > s.memory.limit/2 || s.disk.used > s.disk.limit/2 {
				t.Fatalf("seed %d: holds %d of %d, memory %+v, disk %+v", seed, body.Len(), model.Len(), s.memory, s.disk)
			}
		}
		body.Close()
	}
}

func TestTheLargestBodyIsReadAgainAndAgainFromAFileWithNoName(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, config.Buffers{Dir: dir, Memory: 1 << 20, BodyMemory: 100 << 10, Disk: 3_000_000})
	body, data := s.New(client(1)), noise(int(s.Largest()))
	if _, err := body.Write(data); err != nil || s.memory.used > 100<<10 {
		t.Fatalf("%d bytes in memory: %v", s.memory.used, err)
	}
	if n := socket.OpenCount(); n != 1 {
		t.Errorf("the file counts as %d descriptors", n)
	}
	if names, _ := os.ReadDir(dir); len(names) > 0 && runtime.GOOS != "windows" {
		t.Errorf("the folder has %v", names)
	}
	for range 2 {
		if got, err := io.ReadAll(body.Reader()); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %d of %d bytes: %v", len(got), len(data), err)
		}
	}
	late := body.Reader()
	body.Close()
	if _, err := io.ReadAll(late); err == nil {
		t.Error("a closed body reads as a whole one")
	}
}

func TestAClientLeavesRoomForOthers(t *testing.T) {
	s := newStore(t, config.Buffers{Dir: t.TempDir(), Memory: 1 << 20, BodyMemory: 64 << 10, Disk: 4 << 20})
	write := func(from byte) error {
		body := s.New(client(from))
		t.Cleanup(body.Close)
		_, err := body.Write(make([]byte, 300<<10))
		return err
	}
	for write(1) == nil {
		continue
	}
	if err := write(2); err != nil {
		t.Error(err)
	}
}

func TestADiskThatFailsLosesNothing(t *testing.T) {
	s := newStore(t, config.Buffers{Dir: t.TempDir(), Memory: 1 << 20, Disk: 8 << 20})
	body, data := s.New(client(1)), noise(2<<20)
	defer body.Close()
	const before = 100_000
	if _, err := body.Write(data[:before]); err != nil {
		t.Fatal(err)
	}
	// The same bytes in a file that takes no more.
	name := filepath.Join(t.TempDir(), "full")
	if err := os.WriteFile(name, data[:before], 0o600); err != nil {
		t.Fatal(err)
	}
	body.file.Close()
	body.file, _ = os.Open(name)

	n, err := body.Write(data[before:])
	if n != 512<<10 || !errors.Is(err, ErrFull) || body.DiskError() == nil {
		t.Errorf("wrote %d: %v, %v", n, err, body.DiskError())
	}
	if got, err := io.ReadAll(body.Reader()); err != nil || !bytes.Equal(got, data[:before+n]) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
	body.file.Close()
	if _, err := io.ReadAll(body.Reader()); !errors.Is(err, ErrLost) {
		t.Errorf("reading a broken file: %v", err)
	}
}
