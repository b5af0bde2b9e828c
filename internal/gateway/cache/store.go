package cache

import (
	"hash/maphash"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/plateau/internal/config"
)

// A Store holds the responses of all routes. A hit takes only the read lock of one shard.
type Store struct {
	log    *slog.Logger
	seed   maphash.Seed
	shards [64]shard
	// uncollapsed has the keys whose last response could not be given to waiting requests,
	// wanted those that were asked for in part or on a condition, and oversized those whose
	// body declared no length and proved too large.
	uncollapsed, wanted, oversized hashSet
	limits                         atomic.Pointer[limits]
	// memory counts heads and bodies, also bodies that are being filled, or read after eviction.
	memory atomic.Int64
	stats

	// mu is held to add or remove an entry. It comes before a shard's lock.
	mu               sync.Mutex
	inMemory, onDisk tier
	counts           map[string]*counts // by the name of a route that has a cache
}

// largestInMemory applies if there is a disk. Larger bodies leave holes that the heap cannot fill.
const largestInMemory = 1 << 20

type limits struct {
	memory int64
	// maxInMemory is the largest body that is kept in memory, and maxBody the largest of all.
	maxInMemory, maxBody int64
	disk                 *disk // nil means none
}

// A shard holds the resources whose URLs hash to it.
type shard struct {
	mu    sync.RWMutex
	byKey map[string]*resource
	// byURL leads to the first of a URL's resources.
	byURL map[string]*resource
	_     [24]byte // a cache line each
}

// A resource is all that is stored, or being fetched, under one key. Its shard's lock guards it.
type resource struct {
	key, url string
	hash     uint64
	shard    *shard
	// previous and next have the same URL.
	previous, next *resource

	// vary is that of all the entries, which are oldest first.
	vary    []string
	entries []*Entry
	// fetching counts the fetches under way. leaders are those that others may wait for.
	fetching int
	leaders  []*Fetch
	// removed says that it has left its shard, so that a fetch that began before a purge stores nothing.
	removed bool
}

// NewStore returns a store that holds nothing until it is configured.
func NewStore(log *slog.Logger) *Store {
	s := &Store{log: log, seed: maphash.MakeSeed()}
	for i := range s.shards {
		s.shards[i].byKey, s.shards[i].byURL = map[string]*resource{}, map[string]*resource{}
	}
	s.limits.Store(&limits{})
	return s
}

// Configure applies a config, and returns what makes the policies of its routes, or nil if
// none has a cache. memoryLimit is the gateway's, or zero.
func (s *Store) Configure(cfg *config.Config, memoryLimit int64) *Policies {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings, old := cfg.CacheStore, s.limits.Load()
	next := &limits{memory: settings.Memory}
	for _, limit := range []int64{memoryLimit, cfg.SelfProtection.MaxHeap} {
		if limit > 0 {
			next.memory = min(next.memory, limit/2) // requests need room too
		}
	}
	next.memory /= 4 // the collector lets the heap grow to twice what is live, and bodies of mixed sizes fragment it
	if s.countRoutes(cfg.Routes); len(s.counts) == 0 {
		next.memory, settings.Disk = 0, 0
	}
	next.maxInMemory = min(settings.MaxObject, next.memory/8)
	next.maxBody = next.maxInMemory
	if settings.Disk > 0 {
		next.maxInMemory = min(settings.MaxObject, next.memory/32, largestInMemory)
		next.maxBody = max(next.maxInMemory, min(settings.MaxObject, settings.Disk/2))
		if next.disk = old.disk; old.disk == nil || old.disk.dir != settings.Dir || old.disk.size != settings.Disk {
			next.disk = &disk{dir: settings.Dir, size: settings.Disk}
		}
	}
	s.limits.Store(next)

	if old.disk != nil && old.disk != next.disk {
		for s.evict(&s.onDisk) {
		}
		old.disk.retire()
	}
	s.makeRoom(0)
	if len(s.counts) == 0 {
		return nil
	}
	return s.newPolicies(cfg)
}

// Memory returns the bytes of the heap that the store holds.
func (s *Store) Memory() int64 { return s.memory.Load() }

// Close empties the store. Its file goes once nobody is reading from it.
func (s *Store) Close() { s.Configure(&config.Config{}, 0) }

func (s *Store) shardOf(url []byte) *shard {
	return &s.shards[maphash.Bytes(s.seed, url)%uint64(len(s.shards))]
}

// add needs the shard's lock.
func (sh *shard) add(key string, urlLength int, hash uint64) *resource {
	r := &resource{key: key, url: key[:urlLength], hash: hash, shard: sh}
	if r.next = sh.byURL[r.url]; r.next != nil {
		r.next.previous = r
	}
	sh.byKey[key], sh.byURL[r.url] = r, r
	return r
}

// The methods of a resource need its shard's lock.

func (r *resource) remove() {
	if r.removed {
		return
	}
	r.removed = true
	delete(r.shard.byKey, r.key)
	if r.next != nil {
		r.next.previous = r.previous
	}
	switch {
	case r.previous != nil:
		r.previous.next = r.next
	case r.next != nil:
		r.shard.byURL[r.next.url] = r.next
	default:
		delete(r.shard.byURL, r.url)
	}
	r.previous, r.next = nil, nil
}

func (r *resource) removeIfUnused() {
	if len(r.entries) == 0 && r.fetching == 0 {
		r.remove()
	}
}

func (r *resource) find(variant []byte) *Entry {
	for _, e := range r.entries {
		if e.variant == string(variant) {
			return e
		}
	}
	return nil
}

// insert stores an entry whose body is complete, in place of those that it outdates.
func (s *Store) insert(r *resource, e *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := e.headSize(r.key)
	if (e.body.disk != nil && e.body.disk != s.limits.Load().disk) || !s.makeRoom(size) {
		return
	}
	r.shard.mu.Lock()
	defer r.shard.mu.Unlock()
	old := r.find([]byte(e.variant))
	// Of two fresh responses that crossed, the later Date wins (RFC 9111, section 4).
	if r.removed || (old != nil && old.date.After(e.date) && old.remaining(e.received) > 0) {
		s.memory.Add(-size)
		return
	}
	proven := old != nil && old.uses.Load() > 0
	if old != nil {
		s.drop(old)
	}
	for len(r.entries) == maxVariants || (len(r.entries) > 0 && !slices.Equal(r.vary, e.vary)) {
		s.drop(r.entries[0])
	}
	e.body.retain()
	e.resource, r.vary, r.entries = r, e.vary, append(r.entries, e)
	if e.body.disk == nil {
		s.inMemory.add(e, proven)
	} else {
		s.onDisk.add(e, proven)
	}
}

// drop takes an entry out of the store. It needs s.mu and the lock of the entry's shard.
func (s *Store) drop(e *Entry) {
	r := e.resource
	e.queue.remove(e)
	r.entries = slices.DeleteFunc(r.entries, func(other *Entry) bool { return other == e })
	e.resource = nil
	s.memory.Add(-e.headSize(r.key))
	e.body.release()
}

// delete is drop for an entry that may have left the store. It needs s.mu.
func (s *Store) delete(e *Entry) {
	if r := e.resource; r != nil {
		r.shard.mu.Lock()
		defer r.shard.mu.Unlock()
		s.drop(e)
		r.removeIfUnused()
	}
}

// discard removes an entry that has turned out to be outdated or damaged.
func (s *Store) discard(e *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delete(e)
}
