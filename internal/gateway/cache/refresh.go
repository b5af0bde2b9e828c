package cache

import (
	"bytes"
	"net/http"
	"slices"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A refresh is a fetch with no client. It renews a stale response that is being sent
// meanwhile, or stores the whole of one that clients ask for only in part.

// wantsWhole takes a 304 or a 206 to the client's own conditions.
func (l *Lookup) wantsWhole(head *httpmsg.Response, at *Arrival) bool {
	_, total, _ := bytes.Cut(head.Fields.Get("Content-Range"), []byte("/"))
	size, sized := httpmsg.ParseDecimal(total)
	if head.Status == http.StatusPartialContent && (!sized || size > l.policy.store.limits.Load().maxBody) {
		return false
	}
	e, _, storable := l.newEntry(&httpmsg.Response{Status: http.StatusOK, Head: head.Head}, at)
	return storable && l.wantedAgain(e, at.Received)
}

// WantsRest follows a Fill whose fetch has ended. It reports whether the download was
// dropped, since the client needed only a part, and should be made again with Refresh.
func (l *Lookup) WantsRest(now mono.Time) bool {
	return !l.entry.body.complete.Load() && l.wantedAgain(l.entry, now)
}

// wantedAgain notes a request for a part of e. It reports true from the second on, so that
// a single small range does not cost a large download.
func (l *Lookup) wantedAgain(e *Entry, now mono.Time) bool {
	s := l.policy.store
	if !e.usable(&requestDirectives{}, now, 0) || s.uncollapsed.has(l.collapseHash()) {
		return false
	}
	defer s.wanted.add(l.hash())
	return s.wanted.has(l.hash())
}

// Refresh returns a lookup that has begun to fetch the same response, for a request with no
// client. It returns nil if such a fetch is under way, and otherwise calls detach for the
// request to send.
func (l *Lookup) Refresh(detach func() *httpmsg.Request) *Lookup {
	if l.asks.onlyIfCached || l.noStore {
		return nil
	}
	l.shard.mu.Lock()
	r := l.resource()
	if latest := l.selectFrom(r); l.leaderOf(r) != nil || (latest != nil && latest != l.latest) {
		l.shard.mu.Unlock()
		return nil
	}
	refresh := &Lookup{key: slices.Clone(l.key), variant: slices.Clone(l.variant)}
	refresh.policy, refresh.personal, refresh.urlLength, refresh.shard = l.policy, l.personal, l.urlLength, l.shard
	refresh.beginFetch(r, true)
	l.shard.mu.Unlock()

	if l.entry != nil && l.entry.body.complete.Load() {
		refresh.hold(l.entry)
	}
	refresh.request = detach()
	refresh.request.Method = []byte(http.MethodGet)
	refresh.request.Fields.RemoveFunc(func(name []byte) bool { return among(name, "Cache-Control") })
	refresh.AskForWhole()
	refresh.AskToValidate()
	return refresh
}

// KeepsDespiteError reports whether a refresh that met a server's error has an entry, which
// that error must not replace. If so it tells the followers.
func (l *Lookup) KeepsDespiteError() bool {
	if l.entry != nil {
		l.fetch.answer(nil, ServerError)
	}
	return l.entry != nil
}

// EndRefresh is End for a lookup from Refresh, which is no client's request.
func (l *Lookup) EndRefresh() {
	l.Outcome = 0
	l.End()
}
