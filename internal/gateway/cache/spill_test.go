package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/plateau/internal/httpmsg"
)

// newSpillRig has room for 1 MiB of responses in memory, of up to 32 KiB each.
func newSpillRig(t *testing.T, dir string) *rig {
	return newRig(t, "", fmt.Sprintf("memory: 4MiB, disk: 1GiB, dir: %q", dir))
}

const pageSize = 20 << 10

func (r *rig) storePages(t *testing.T, n int) {
	for i := range n {
		body := content(i, pageSize)
		r.exchange(fmt.Sprint("GET /page/", i), forAMinute, body).want(t, Miss, 200, body)
	}
}

func TestTheDiskTakesWhatMemoryHasNoRoomFor(t *testing.T) {
	r := newSpillRig(t, t.TempDir())
	r.storePages(t, 150)
	for i := range 150 {
		r.exchange(fmt.Sprint("GET /page/", i), "", "").want(t, Hit, 200, content(i, pageSize))
	}
	if r.store.inMemory.len() < 30 {
		t.Errorf("only %d responses are in memory", r.store.inMemory.len())
	}
}

func TestAReaderFollowsABodyToTheDisk(t *testing.T) {
	r, body := newSpillRig(t, t.TempDir()), content(0, pageSize)
	r.storePages(t, 40)
	l, _ := r.begin(r.request("GET /"))
	defer l.End()
	l.Find(r.now)
	l.Join(true)
	l.Receive(r.response(forAMinute, len(body)), &Arrival{Sent: r.now, Received: r.now, Wall: r.wall()})
	reader, _ := l.Respond(new(httpmsg.Response), l.request, nil, r.now)
	l.Fetch().Write([]byte(body[:1000]))
	start, _, _ := reader.Poll()
	l.Fetch().Write([]byte(body[1000:]))
	l.Fetch().Finish(nil)
	if rest, err := readAll(reader); err != nil || string(start)+rest != body || l.entry.body.disk == nil {
		t.Errorf("read %d and %d bytes (%v); on disk: %v", len(start), len(rest), err, l.entry.body.disk != nil)
	}
}

func TestABodyStaysInMemoryIfTheDiskFails(t *testing.T) {
	notAFolder := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notAFolder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	unusable, full := newSpillRig(t, notAFolder), newSpillRig(t, t.TempDir())
	full.store.limits.Load().disk.file = fullFile{full.file(), 100}
	for _, r := range []*rig{unusable, full} {
		r.storePages(t, 42)
		if r.store.inMemory.len() != 42 || r.store.diskErrors.Load() != 1 {
			t.Errorf("%d responses are in memory, after %d errors", r.store.inMemory.len(), r.store.diskErrors.Load())
		}
	}
}

func TestTheHeadsOfALargeDiskLeaveRoomForSmallResponses(t *testing.T) {
	r := newSpillRig(t, t.TempDir())
	r.storePages(t, 1000)
	for range 2 {
		for i := range 100 {
			r.exchange(fmt.Sprint("GET /small/", i), forAMinute, "small")
		}
	}
	if hits := r.policy.counts[Hit].Load(); hits != 100 {
		t.Errorf("%d of 100 small responses were kept", hits)
	}
}
