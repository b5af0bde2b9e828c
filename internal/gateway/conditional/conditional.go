// Package conditional evaluates a request's preconditions and ranges against a
// representation (RFC 9110, sections 13 and 14).
package conditional

import (
	"bytes"
	"iter"
	"net/http"
	"time"

	"example.com/plateau/internal/httpmsg"
)

// Validators describe the representation that a request selected.
type Validators struct {
	// ETag has its quotes and any W/. Empty means none.
	ETag []byte
	// LastModified is zero if there is none. Its fraction of a second is ignored.
	LastModified time.Time
	// WeakDate says that LastModified may also stand for other content (section 8.8.2.2),
	// so that it cannot satisfy If-Range.
	WeakDate bool
}

// Check evaluates the preconditions of a GET or HEAD as an origin server does, in the order
// of section 13.2.2. It returns 412, 304, or 200 if the request goes on to Ranges.
func Check(r *httpmsg.Request, v Validators) (status int) {
	if matched, asked := matchTags(r.Fields, "If-Match", v.ETag, StrongMatch); asked {
		if !matched {
			return http.StatusPreconditionFailed
		}
	} else if modified, known := v.modifiedSince(r.Fields, "If-Unmodified-Since"); known && modified {
		return http.StatusPreconditionFailed
	}
	if NotModified(r, v) {
		return http.StatusNotModified
	}
	return http.StatusOK
}

// NotModified evaluates If-None-Match, or else If-Modified-Since. These are the
// preconditions that a cache may answer (RFC 9111, section 4.3.2).
func NotModified(r *httpmsg.Request, v Validators) bool {
	if matched, asked := matchTags(r.Fields, "If-None-Match", v.ETag, WeakMatch); asked {
		return matched
	}
	modified, known := v.modifiedSince(r.Fields, "If-Modified-Since")
	return known && !modified
}

var weakPrefix = []byte("W/")

// StrongMatch reports whether two entity tags are the same, and not weak.
func StrongMatch(a, b []byte) bool {
	return len(a) > 0 && bytes.Equal(a, b) && !bytes.HasPrefix(a, weakPrefix)
}

// WeakMatch reports whether two entity tags are the same but for W/.
func WeakMatch(a, b []byte) bool {
	a, b = bytes.TrimPrefix(a, weakPrefix), bytes.TrimPrefix(b, weakPrefix)
	return len(a) > 0 && bytes.Equal(a, b)
}

// matchTags looks for etag in all the fields of that name.
func matchTags(fields httpmsg.Fields, name string, etag []byte, same func(a, b []byte) bool) (matched, asked bool) {
	for i := range fields {
		if !httpmsg.EqualFold(fields[i].Name, name) {
			continue
		}
		asked = true
		for tag := range Tags(fields[i].Value) {
			if string(tag) == "*" || same(tag, etag) {
				return true, true
			}
		}
	}
	return false, asked
}

// Tags yields the members of a list of entity tags, which may have commas inside their quotes.
func Tags(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(list) > 0 {
			var tag []byte
			if tag, list = cutTag(list); len(tag) > 0 && !yield(tag) {
				return
			}
		}
	}
}

// cutTag splits a list at the first comma that is not inside quotes.
func cutTag(list []byte) (tag, rest []byte) {
	quoted := false
	for i, c := range list {
		if c == '"' {
			quoted = !quoted
		} else if c == ',' && !quoted {
			return httpmsg.TrimSpace(list[:i]), list[i+1:]
		}
	}
	return httpmsg.TrimSpace(list), nil
}

// modifiedSince compares with the named field, which counts only if it is one valid date.
func (v Validators) modifiedSince(fields httpmsg.Fields, name string) (modified, known bool) {
	value, count := only(fields, name)
	if count != 1 || v.LastModified.IsZero() {
		return false, false
	}
	since, err := http.ParseTime(string(value))
	return v.LastModified.Unix() > since.Unix(), err == nil
}

// only is for a field that must not be repeated.
func only(fields httpmsg.Fields, name string) (value []byte, count int) {
	for i := range fields {
		if httpmsg.EqualFold(fields[i].Name, name) {
			value = fields[i].Value
			count++
		}
	}
	return value, count
}
