package cache

import (
	"hash/maphash"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A Request is what the cache needs to know of one.
type Request struct {
	// Received is the request that the route took, and Sent the one for the upstream.
	Received attr.Request
	Sent     *httpmsg.Request
	// Target is the one to store it by, which is mostly the client's.
	Target   []byte
	Upstream string
	// SignedIn says that the gateway, or the connection to the server, knows who the client is.
	SignedIn bool
}

// A Lookup is one request's use of the cache, from Begin to End. It can then be used
// again, and keeps its memory.
type Lookup struct {
	key, variant, value []byte
	lookupState
}

type lookupState struct {
	Status
	policy *Policy
	// request is the one that goes to the server.
	request   *httpmsg.Request
	asks      requestDirectives
	personal  bool
	urlLength int
	shard     *shard
	// noStore says that the route lets no response to this request be stored.
	noStore bool

	// entry is the response at hand, fresh or not. The lookup holds its body.
	entry *Entry
	// own are fields of the server's response that are for this request alone.
	own httpmsg.Fields
	// latest is what the store had when it was last asked, usable or not.
	latest *Entry
	// validating says that the request to the server has the entry's validators.
	validating bool
	// At most one of fetch and leader is set.
	fetch, leader *Fetch
	reader        Reader
}

// Begin reports false for a request that the cache stays out of.
func (l *Lookup) Begin(p *Policy, r *Request) bool {
	sent := r.Sent
	l.policy, l.request = p, sent
	l.refreshes, l.noStore = l.holds(p.Refresh, &r.Received), l.holds(p.noStoreByRequest, &r.Received)
	if !p.Ignore.RequestCacheControl {
		l.asks = parseRequestDirectives(sent.Fields)
	}
	switch {
	case string(sent.Method) != "GET" && !sent.IsHEAD():
		l.forward = "method"
	case sent.Framing != httpmsg.NoBody || len(sent.Upgrade) > 0 || p.isAmbiguous(&r.Received),
		(l.refreshes && l.noStore) || l.holds(p.Bypass, &r.Received):
		l.forward = "bypass"
	// Only the server can judge these conditions (RFC 9111, section 4.3.2).
	case l.asks.noStore || has(sent.Fields, "If-Match") || has(sent.Fields, "If-Unmodified-Since"):
		l.forward = "request"
	default:
		l.key, l.urlLength = p.appendKey(l.key[:0], r)
		l.shard, l.personal = p.store.shardOf(l.key[:l.urlLength]), p.isPersonal(r)
		l.Outcome = Miss
		return true
	}
	l.Outcome = Bypass
	return false
}

// OnlyIfCached reports whether the client wants no server to be asked.
// Other methods than GET and HEAD always go to one (RFC 9111, section 4).
func (l *Lookup) OnlyIfCached() bool { return l.asks.onlyIfCached && l.forward != "method" }

// Find looks in the store, and reports whether what is there answers the request. If so,
// and the outcome is Stale, the response should be refreshed.
func (l *Lookup) Find(now mono.Time) bool {
	l.leave()
	l.hold(nil)
	l.forward, l.latest = "uri-miss", nil
	l.shard.mu.RLock()
	if r := l.shard.byKey[string(l.key)]; r != nil && len(r.entries) > 0 {
		switch l.latest = l.selectFrom(r); {
		case l.latest == nil:
			l.forward = "vary-miss"
		case l.refreshes || (l.personal && !l.latest.shared):
			l.forward = "request"
		default:
			l.hold(l.latest)
		}
	}
	l.shard.mu.RUnlock()

	e := l.entry
	if e == nil {
		return false
	}
	e.noteUse()
	fresh := e.remaining(now) > 0
	switch usable := e.usable(&l.asks, now, e.whileRevalidating); {
	case usable && fresh:
		l.Outcome, l.forward = Hit, ""
	case usable:
		l.Outcome, l.forward = Stale, ""
	case fresh && !e.noCache:
		l.forward = "request"
	default:
		l.forward = "stale"
	}
	return l.forward == ""
}

// selectFrom needs the shard's lock.
func (l *Lookup) selectFrom(r *resource) *Entry {
	l.variant = appendVariant(l.variant[:0], r.vary, l.request.Fields)
	return r.find(l.variant)
}

// hold makes e the entry at hand, unless it is nil or its body has been freed.
func (l *Lookup) hold(e *Entry) bool {
	if e != nil && !e.body.retain() {
		return false
	}
	if l.entry != nil {
		l.entry.body.release()
	}
	l.entry = e
	return e != nil
}

func (l *Lookup) hash() uint64 { return maphash.Bytes(l.policy.store.seed, l.key) }

// collapseHash keeps personal requests, whose responses are seldom shared, from deciding
// whether the others wait.
func (l *Lookup) collapseHash() uint64 {
	if l.personal {
		return ^l.hash()
	}
	return l.hash()
}

// isPlain reports whether the server will be asked for the whole response, or to confirm the entry.
func (l *Lookup) isPlain() bool {
	if l.request.IsHEAD() || l.noStore || has(l.request.Fields, "Range") {
		return false
	}
	return l.entry != nil || !isConditional(l.request)
}

// Join follows a Find that failed. If mayWait is set and another request is fetching the
// response, it returns that fetch, to wait for and then Adopt. If the store has changed,
// it asks for another Find. Otherwise the request has begun a fetch of its own.
func (l *Lookup) Join(mayWait bool) (leader *Fetch, findAgain bool) {
	collapses := !l.policy.store.uncollapsed.has(l.collapseHash())
	// A range may lie far ahead of a download.
	waits := mayWait && collapses && !l.refreshes && !l.asks.noCache && l.asks.maxAge != (delta{given: true}) &&
		!l.request.IsHEAD() && !has(l.request.Fields, "Range")

	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	r := l.resource()
	if latest := l.selectFrom(r); mayWait && latest != nil && latest != l.latest {
		return nil, true
	}
	if leader = l.leaderOf(r); leader != nil && waits {
		leader.addFollowers(1)
		l.leader = leader
		return leader, false
	}
	l.beginFetch(r, leader == nil && collapses && l.isPlain())
	return nil, false
}

// resource, leaderOf and beginFetch need the shard's lock.
func (l *Lookup) resource() *resource {
	if r := l.shard.byKey[string(l.key)]; r != nil {
		return r
	}
	return l.shard.add(string(l.key), l.urlLength, l.hash())
}

func (l *Lookup) leaderOf(r *resource) *Fetch {
	for _, f := range r.leaders {
		if f.variant == string(l.variant) && f.personal == l.personal {
			return f
		}
	}
	return nil
}

func (l *Lookup) beginFetch(r *resource, leads bool) {
	l.fetch = &Fetch{store: l.policy.store, resource: r, variant: string(l.variant), personal: l.personal, answered: make(chan struct{})}
	if r.fetching++; leads {
		r.leaders = append(r.leaders, l.fetch)
	}
}

// Fetch returns the request's own fetch, or nil.
func (l *Lookup) Fetch() *Fetch { return l.fetch }

// Adopt reports whether the leader's response, or its failure, gives the request an answer.
// failed says that the leader got none, so that waiting for another is no use.
func (l *Lookup) Adopt(now mono.Time) (answered, failed bool) {
	e, failure := l.leader.entry, l.leader.failure
	if e != nil && (e.shared || !l.personal) && e.usable(&l.asks, now, e.whileRevalidating) {
		if l.variant = appendVariant(l.variant[:0], e.vary, l.request.Fields); string(l.variant) == e.variant && l.hold(e) {
			e.noteUse()
			l.Outcome = Collapsed
			return true, false
		}
	}
	l.leave()
	return l.FallBack(failure, now), failure != NoFailure
}

func (l *Lookup) leave() {
	if l.leader != nil {
		l.leader.addFollowers(-1)
		l.leader = nil
	}
}

// MayFallBack reports whether the entry at hand may take the place of a failure.
func (l *Lookup) MayFallBack(failure Failure, now mono.Time) bool {
	switch e := l.entry; {
	case e == nil || failure == NoFailure:
		return false
	case failure == Unanswered:
		return e.usable(&l.asks, now, e.ifUnanswered)
	default:
		return e.usable(&l.asks, now, e.ifError)
	}
}

// FallBack is MayFallBack for a failure that has happened. It tells the followers too.
func (l *Lookup) FallBack(failure Failure, now mono.Time) bool {
	falls := l.MayFallBack(failure, now)
	if l.fetch != nil && (falls || failure != ServerError) { // an error may itself be stored
		l.fetch.answer(nil, failure)
		l.fetch.Stop()
	}
	if falls {
		l.leave()
		l.Outcome = Stale
	}
	return falls
}

// GiveUp is for an entry whose body turns out to be lost. The request goes to the server instead.
func (l *Lookup) GiveUp() {
	if l.validating {
		l.AskForWhole()
	}
	l.reader.close()
	l.Status = Status{Outcome: Miss, forward: "miss"}
}

// End gives back what the request holds, and counts it.
func (l *Lookup) End() {
	if l.fetch != nil {
		l.fetch.WhenAlone(nil)
		l.fetch.Stop()
	}
	l.leave()
	l.reader.close()
	l.hold(nil)
	if l.Outcome != 0 {
		l.policy.counts[l.Outcome].Add(1)
	}
	l.lookupState = lookupState{}
}
