package static

import (
	"bytes"
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"
)

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"/a/b.txt", "//a//%2e%2e/", "/%2F", `/\host`, "/%", "/a%20%3F%25", "/\t/host"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		name, ok := appendName(nil, []byte(target))
		if !ok || len(name) == 0 || isHidden(name) {
			return
		}
		if decoded, err := url.PathUnescape(target); err != nil || path.Clean("/"+decoded) != string(name) {
			t.Fatalf("%q became %q: %v", target, name, err)
		}
		if again, ok := appendName(nil, AppendPath(nil, name)); ok && !bytes.Equal(again, name) {
			t.Fatalf("%q came back as %q", name, again)
		}
		if location := string(AppendFolderLocation(nil, []byte(target))); strings.HasPrefix(location, "//") || strings.ContainsAny(location, "\\\t\r\n") {
			t.Fatalf("%q is redirected to %q", target, location)
		}
	})
}

func TestTheCacheStaysWithinItsBound(t *testing.T) {
	var c Cache
	v := &version{content: make([]byte, maxInMemory)}
	for i := range 10 * maxCached / maxInMemory {
		key := strconv.Itoa(i / 2)
		if c.put(key, v); c.get([]byte(key)) != v {
			t.Fatalf("entry %s is missing at once", key)
		}
	}
	held := 0
	for key, v := range c.versions {
		held += sizeOf(key, v)
	}
	if held != c.size || held > maxCached || held < maxCached/2 {
		t.Errorf("it holds %d bytes, and counts %d", held, c.size)
	}
}
