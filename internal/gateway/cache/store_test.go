package cache

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"example.com/plateau/internal/httpmsg"
)

// content is a body that differs for each seed, and in each block.
func content(seed, size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b) // it never fails
	return string(b)
}

// newDiskRig keeps bodies of up to 64 KiB in memory.
func newDiskRig(t *testing.T, dir string) *rig {
	return newRig(t, "", fmt.Sprintf("memory: 8MiB, disk: 2MiB, dir: %q", dir))
}

func (r *rig) file() osFile {
	disk := r.store.limits.Load().disk
	if disk.file == nil {
		if err := disk.grow(1); err != nil {
			r.t.Fatal(err)
		}
	}
	return disk.file.(osFile)
}

func TestTenTimesMoreThanFits(t *testing.T) {
	r := newDiskRig(t, t.TempDir())
	var bodies []string
	for i := range 8 {
		bodies = append(bodies, content(i, 300<<10))
	}
	var clients sync.WaitGroup
	for client := range 4 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(client), 0))
			for range 500 {
				i := random.IntN(1 + random.IntN(1000)) // some are popular
				body := bodies[i%8][i : i+[]int{100, 30 << 10, 60 << 10, 200 << 10}[i%4]]
				if got := r.exchange(fmt.Sprint("GET /", i), forAMinute, body); got.body != body {
					t.Errorf("/%d: a wrong body of %d bytes", i, len(got.body))
				}
				if used := r.store.memory.Load(); used > 2<<20 {
					t.Errorf("%d bytes of memory are in use", used)
				}
			}
		})
	}
	clients.Wait()
	if info, err := r.file().Stat(); err != nil || info.Size() > 2<<20 {
		t.Errorf("the file has grown to %d bytes: %v", info.Size(), err)
	}
	if hits := r.policy.counts[Hit].Load(); hits == 0 || r.store.evictions.Load() == 0 {
		t.Errorf("%d hits and %d evictions", hits, r.store.evictions.Load())
	}
}

func TestTheCountedMemoryCoversTheHeap(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newRig(t, "", "memory: 16MiB")
	before := heap()
	for i := range 10_000 {
		r.exchange(fmt.Sprint("GET /some/path/", i), forAMinute+`|ETag: "abc"|Content-Type: text/plain|Vary: Accept`, "a")
	}
	const hashSets = 2 * hashSlots * 8
	if grown := heap() - before; grown > 4<<20+hashSets || r.store.evictions.Load() == 0 {
		t.Errorf("the heap has grown by %d bytes, after %d evictions", grown, r.store.evictions.Load())
	}
}

func TestAScanDisplacesNothingPopular(t *testing.T) {
	r, body := newRig(t, "", "memory: 4MiB"), content(0, 10<<10)
	for i := range 2 * 40 {
		r.exchange(fmt.Sprint("GET /popular/", i%40), forAMinute, body)
	}
	for i := range 1000 {
		r.exchange(fmt.Sprint("GET /once/", i), forAMinute, body)
	}
	for i := range 40 {
		if !r.holds(fmt.Sprint("/popular/", i)) {
			t.Fatalf("popular response %d was evicted", i)
		}
	}
}

func TestABodyThatIsBeingReadCountsAndStaysWhole(t *testing.T) {
	r, body := newDiskRig(t, t.TempDir()), content(0, 500<<10)
	r.exchange("GET /slow", forAMinute, body)
	slow, _ := r.begin(r.request("GET /slow"))
	defer slow.End()
	slow.Find(r.now)
	reader, _ := slow.Respond(new(httpmsg.Response), slow.request, nil, r.now)
	r.store.purgePrefix("")
	for i := range 10 {
		r.exchange(fmt.Sprint("GET /", i), forAMinute, content(1+i, 500<<10))
	}
	if got, err := readAll(reader); err != nil || got != body {
		t.Errorf("read %d bytes, which differ: %v", len(got), err)
	}
}

func TestVariantsAreBounded(t *testing.T) {
	r := newRig(t, "", "")
	for i := range maxVariants + 1 {
		r.exchange(fmt.Sprint("GET /|A: ", i), forAMinute+"|Vary: A", fmt.Sprint(i))
	}
	if r.holds("/|A: 0") || r.store.inMemory.len() != maxVariants {
		t.Errorf("%d variants are stored", r.store.inMemory.len())
	}
	r.exchange("GET /|A: 1", "", "").want(t, Hit, 200, "1")
}

type fullFile struct {
	diskFile
	room int64
}

func (f fullFile) WriteAt(p []byte, offset int64) (int, error) {
	n, _ := f.diskFile.WriteAt(p[:min(max(f.room-offset, 0), int64(len(p)))], offset)
	if n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

// finish reads on from a server's body after the store has stopped, in uneven pieces.
func finish(reader *Reader, body string) (string, error) {
	var got []byte
	for size := 1; ; size = size*3 + 1 {
		piece, err := []byte(body[:min(size, len(body))]), error(nil)
		if body = body[len(piece):]; body == "" {
			err = io.EOF
		}
		piece, err = reader.Take(piece, err)
		if got = append(got, piece...); errors.Is(err, io.EOF) {
			return string(got), nil
		} else if err != nil {
			return string(got), err
		}
	}
}

func TestAFullDiskCutsNoResponse(t *testing.T) {
	body := content(0, 300<<10)
	for _, room := range []int64{0, 100 << 10, 290 << 10} {
		r := newDiskRig(t, t.TempDir())
		r.store.limits.Load().disk.file = fullFile{r.file(), room}
		l, _ := r.begin(r.request("GET /"))
		l.Find(r.now)
		l.Join(true)
		l.Receive(r.response(forAMinute, len(body)), &Arrival{Sent: r.now, Received: r.now, Wall: r.wall()})
		reader, _ := l.Respond(new(httpmsg.Response), l.request, nil, r.now)
		rest := l.Fetch().Write([]byte(body))
		if len(rest) == 0 {
			l.Fetch().Finish(nil)
		}
		l.Fetch().Stop()

		got, err := readAll(reader)
		if reader.Stopped() && reader.Continue() {
			var more string
			more, err = finish(reader, string(rest))
			got += more
		}
		l.End()
		if err != nil || got != body || r.holds("/") || r.store.diskErrors.Load() != 1 {
			t.Errorf("with room for %d: read %d bytes (%v); stored: %v", room, len(got), err, r.holds("/"))
		}
		r.exchange("GET /next", forAMinute, body).want(t, Miss, 200, body)
		r.exchange("GET /small", forAMinute, "small")
		if !r.holds("/small") || r.store.diskErrors.Load() != 1 {
			t.Error("memory is not used after the disk has failed, or the disk is")
		}
	}
}

// A fixedFile is on a disk that says in time that it is full.
type fixedFile struct {
	diskFile
	room int64
}

func (f fixedFile) Allocate(offset, length int64) error {
	if offset+length > f.room {
		return syscall.ENOSPC
	}
	return nil
}

func TestAFileThatCannotGrowServesOn(t *testing.T) {
	r := newDiskRig(t, t.TempDir())
	r.store.limits.Load().disk.file = fixedFile{r.file(), 1500 << 10}
	for i := range 10 {
		target, body := fmt.Sprint("GET /", i), content(i, 300<<10)
		r.exchange(target, forAMinute, body)
		r.exchange(target, "", "").want(t, Hit, 200, body)
	}
	if failures := r.store.diskErrors.Load(); failures == 0 || r.holds("/0") {
		t.Errorf("%d errors, and the first response is stored: %v", failures, r.holds("/0"))
	}
}

func TestADownloadOfKnownLengthBeginsOnlyWithRoomToEnd(t *testing.T) {
	r := newDiskRig(t, t.TempDir())
	for i, want := range []Verdict{Fill, Fill, Relay} {
		l, _ := r.begin(r.request(fmt.Sprint("GET /", i)))
		defer l.End()
		l.Find(r.now)
		l.Join(true)
		if got := l.Receive(r.response(forAMinute, 900<<10), &Arrival{Sent: r.now, Received: r.now, Wall: r.wall()}); got != want {
			t.Errorf("download %d: the verdict is %v, want %v", i, got, want)
		}
	}
}

func TestADamagedFileYieldsNoWrongByte(t *testing.T) {
	body := content(0, 300<<10)
	for name, damage := range map[string]func(*os.File) error{
		"overwritten": func(f *os.File) error { _, err := f.WriteAt([]byte("damage"), 150<<10); return err },
		"truncated":   func(f *os.File) error { return f.Truncate(150 << 10) },
	} {
		for _, c := range []struct {
			request, again, want string
		}{
			{"GET /", body, body},
			{"GET /|Range: bytes=1000-200000", body, body[1000:200001]},
			{"GET /|Range: bytes=160000-", body, body[160000:]},
			{"GET /", "x" + body[1:], ""},
			{"GET /", body[:200<<10], ""},
		} {
			r := newDiskRig(t, t.TempDir())
			r.exchange("GET /", forAMinute, body)
			if err := damage(r.file().File); err != nil {
				t.Fatal(err)
			}
			l, _ := r.begin(r.request(c.request))
			l.Find(r.now)
			reader, _ := l.Respond(new(httpmsg.Response), l.request, nil, r.now)
			got, _ := readAll(reader)
			if !reader.Stopped() || r.holds("/") || reader.Resume(r.response(`200|ETag: "new"`, len(body))) == nil {
				t.Errorf("%s, %s: the damage, or a change, went unnoticed", name, c.request)
			}
			err := reader.Resume(r.response("200", httpmsg.NoLength))
			more, takeErr := finish(reader, c.again)
			if l.End(); err != nil || (takeErr != nil) != (c.want == "") || (takeErr == nil && got+more != c.want) {
				t.Errorf("%s, %s: read %d and %d bytes: %v, %v", name, c.request, len(got), len(more), err, takeErr)
			}
		}
	}
}

// A process that is killed runs no cleanup, so the folder must be right at every moment.
func TestStoresShareAFolderAndLeaveNothingInIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	rigs := []*rig{newDiskRig(t, dir), newDiskRig(t, dir)}
	for i, r := range rigs {
		r.exchange("GET /", forAMinute, content(i, 200<<10))
	}
	for i, r := range rigs {
		r.exchange("GET /", "", "").want(t, Hit, 200, content(i, 200<<10))
	}
	if runtime.GOOS == "windows" {
		return // its files have names until their last handle closes
	}
	names, _ := os.ReadDir(dir)
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 || len(names) > 0 {
		t.Errorf("the folder is %v and holds %v: %v", info, names, err)
	}
}

func TestPurge(t *testing.T) {
	targets := []string{"/a", "/a?b", "/ab|Host: example.com:8443", "/b", "/a|Host: example.com.other"}
	for order, want := range map[PurgeOrder]int{
		{URL: "https://Example.com/a"}: 1, {URL: "http://example.com/a?b#c"}: 1, {URL: "https://example.com"}: 0,
		{Prefix: "https://example.com/a"}: 3, {Prefix: "https://example.com"}: 4, {Host: "example.com:80"}: 4, {All: true}: 5,
		{}: -1, {URL: "/a"}: -1, {Host: "https://example.com"}: -1, {Host: "example.com", All: true}: -1,
	} {
		r := newRig(t, "", "")
		for _, target := range targets {
			r.exchange("GET "+target, forAMinute, "body")
		}
		if got, err := r.store.Purge(order); got != max(want, 0) || (err != nil) != (want < 0) || r.store.inMemory.len() != 5-got {
			t.Errorf("%+v: purged %d, want %d: %v", order, got, want, err)
		}
	}
}

func TestAFetchFromBeforeAPurgeStoresNothing(t *testing.T) {
	for _, response := range []string{forAMinute, "304"} {
		r := newRig(t, "", "")
		r.exchange("GET /", forAMinute+`|ETag: "a"`, "old")
		r.pass(60)
		early, _ := r.begin(r.request("GET /"))
		early.Find(r.now)
		early.Join(true)
		early.AskToValidate()
		r.exchange("PUT /", "204", "")

		late, _ := r.begin(r.request("GET /"))
		late.Find(r.now)
		if leader, _ := late.Join(true); leader != nil {
			t.Error("a request after the purge follows a fetch from before it")
		}
		r.forward(early, response, "old")
		early.End()
		if late.End(); r.holds("/") {
			t.Errorf("%s brought the response back", response)
		}
	}
}

func TestTheGatewaysMemoryLimitBoundsTheStore(t *testing.T) {
	r := newRig(t, "", "")
	r.store.Configure(r.config, 128<<20)
	if limit := r.store.limits.Load().memory; limit != 16<<20 {
		t.Errorf("the limit is %d", limit)
	}
}
