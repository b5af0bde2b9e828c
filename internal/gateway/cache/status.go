package cache

import (
	"strconv"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// An Outcome is what the cache did for a request.
type Outcome uint8

// The outcomes.
const (
	Hit         Outcome = iota + 1 // answered with a fresh response
	Stale                          // answered with a stale one
	Revalidated                    // answered with one that the server has confirmed
	Collapsed                      // answered with the response to another request under way
	Miss                           // forwarded
	Bypass                         // forwarded without a look in the store
	outcomeCount
)

var outcomeNames = [outcomeCount]string{"", "hit", "stale", "revalidated", "collapsed", "miss", "bypass"}

func (o Outcome) String() string { return outcomeNames[o] }

// A Status is how a request was answered.
type Status struct {
	Outcome Outcome
	// Detail says why a stale response was used. It is a token, or empty.
	Detail string
	// forward is why the store had no answer, in the words of RFC 9211.
	forward       string
	forwardStatus int
	stored        bool
	// refreshes says that the route lets no stored response answer the request.
	refreshes bool
}

// Word is the outcome as nginx's $upstream_cache_status has it.
func (s *Status) Word() string {
	switch {
	case s.Outcome == 0 || s.forward == "method":
		return ""
	case s.Outcome == Bypass || s.refreshes:
		return "BYPASS"
	case s.Outcome == Hit || s.Outcome == Collapsed:
		return "HIT"
	case s.Outcome == Revalidated:
		return "REVALIDATED"
	case s.Outcome == Stale && s.forward == "":
		return "UPDATING"
	case s.Outcome == Stale:
		return "STALE"
	case s.forward == "stale":
		return "EXPIRED"
	}
	return "MISS"
}

var (
	cacheStatusName = []byte("Cache-Status")
	ageName         = []byte("Age")
)

// AddStatus adds Cache-Status (RFC 9211) to the response. Its value is appended to scratch.
func (l *Lookup) AddStatus(head *httpmsg.Response, scratch []byte, now mono.Time) []byte {
	b := append(scratch, "Plateau"...)
	if l.Outcome == Hit || (l.Outcome == Stale && l.forwardStatus == 0) {
		b = append(b, "; hit"...)
	} else {
		b = append(append(b, "; fwd="...), l.forward...)
	}
	if l.forwardStatus != 0 && (l.forwardStatus != head.Status || l.forward == "stale") {
		b = strconv.AppendInt(append(b, "; fwd-status="...), int64(l.forwardStatus), 10)
	}
	if l.stored {
		b = append(b, "; stored"...)
	}
	if l.Outcome == Collapsed {
		b = append(b, "; collapsed"...)
	}
	if l.reader.entry != nil {
		ttl := l.entry.lifetime/time.Second - l.entry.age(now)/time.Second
		b = strconv.AppendInt(append(b, "; ttl="...), int64(ttl), 10)
	}
	if l.Detail != "" {
		b = append(append(b, "; detail="...), l.Detail...)
	}
	head.Fields.Add(cacheStatusName, b[len(scratch):len(b):len(b)])
	return b
}

// NoteServerError records the status that a stale response takes the place of.
func (l *Lookup) NoteServerError(status int) { l.forwardStatus = status }
