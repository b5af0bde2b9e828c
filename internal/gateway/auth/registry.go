package auth

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"sync/atomic"

	"example.com/plateau/client"
	"example.com/plateau/dnscache"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/jwt"
	"example.com/plateau/internal/redisconn"
)

// A Registry holds a gateway's keys, lists, verified tokens and decisions. Each outlives the
// reloads that leave its settings as they are, and no other. Only Collect may be
// called while another method runs.
type Registry struct {
	log       *slog.Logger
	cache     *cache
	decisions atomic.Pointer[decisions] // nil until an auth needs it
	hashing   *hashQueue
	current   atomic.Pointer[Generation]

	refusals [reasonCount]atomic.Uint64
	lookups  lookupCounts
}

// A Generation is the running parts for one config.
type Generation struct {
	registry                 *Registry
	cacheSize, decisionsSize int64
	dns                      []netip.AddrPort

	issuers    map[string]*issuer
	issuerSets map[string]*issuerSet // by their issuers' names
	files      map[string]*fileLists
	redis      *redisLists // nil unless some list is in Redis

	// The auths that take no JWTs, by name. local has those with passwords or API keys.
	services    map[string]*service
	local       map[string]method
	credentials map[string]*fileState
	counts      map[string]*checkCounts
}

// NewRegistry returns a registry with no issuers. Logging must not block.
func NewRegistry(log *slog.Logger) *Registry {
	r := &Registry{log: log, cache: newCache(), hashing: newHashQueue(runtime.GOMAXPROCS(0))}
	r.current.Store(&Generation{})
	return r
}

// Prepare starts what cfg needs and the config in force lacks. Nothing changes
// for requests under the old config. redis is nil if cfg has none.
func (r *Registry) Prepare(cfg *config.Config, redis *redisconn.Conn, targets map[*config.Upstream]*upstream.Target) *Generation {
	old := r.current.Load()
	g := &Generation{
		registry: r, cacheSize: cfg.TokenCache, decisionsSize: cfg.DecisionCache, dns: cfg.DNS.Servers,
		issuers: map[string]*issuer{}, issuerSets: map[string]*issuerSet{}, files: map[string]*fileLists{},
		services: map[string]*service{}, local: map[string]method{}, credentials: map[string]*fileState{}, counts: map[string]*checkCounts{},
	}
	if len(cfg.Auths) > 0 {
		r.cache.resize(max(g.cacheSize, old.cacheSize))
	}
	for _, a := range cfg.Auths {
		switch {
		case a.Forward != nil:
			g.services[a.Name] = g.newService(a, targets[a.Forward.Upstream])
		case a.Basic != nil:
			g.local[a.Name] = g.newBasic(a)
		case a.Keys != nil:
			g.local[a.Name] = g.newAPIKeys(a)
		default:
			g.issuers[a.Name] = g.newIssuer(a, redis, old)
		}
	}
	return g
}

func (g *Generation) newIssuer(a *config.Auth, redis *redisconn.Conn, old *Generation) *issuer {
	next := &issuer{Auth: a, counts: new(issuerCounts)}
	was := old.issuers[a.Name]
	if was != nil {
		next.counts = was.counts
	}
	g.setKeyrings(next, was, old)
	g.setLists(next, redis, old)
	if was != nil && slices.Equal(next.keyrings, was.keyrings) && next.file == was.file && next.redis == was.redis && sameRules(*a, *was.Auth) {
		return was
	}
	return next
}

// setKeyrings gives i its keys, and takes from was, which may be nil, those whose
// source is the same.
func (g *Generation) setKeyrings(i, was *issuer, old *Generation) {
	log := g.registry.log.With("auth", i.Name)
	if i.Local != nil {
		if was != nil && was.Local != nil && sameLocalKeys(i.Local, was.Local) {
			i.keyrings = was.keyrings
		} else {
			i.keyrings = []*keyring{localKeyring(i.Local, log)}
		}
		return
	}

	var reusable []*keyring
	if was != nil && was.Remote != nil && slices.Equal(g.dns, old.dns) {
		reusable = was.keyrings
	}
	names := i.Issuers
	if len(names) == 0 {
		names = []string{""}
	}
	i.keyringOf = map[string]*keyring{}
	for _, name := range names {
		source := *i.Remote
		source.URL = i.KeysURL(name)
		ring := findKeyring(i.keyrings, source)
		if ring == nil {
			if ring = findKeyring(reusable, source); ring == nil {
				ring = g.startFetching(&source, log)
			}
			i.keyrings = append(i.keyrings, ring)
		}
		i.keyringOf[name] = ring
	}
}

func sameLocalKeys(a, b *config.LocalKeys) bool {
	return slices.Equal(a.KeyFiles, b.KeyFiles) && slices.Equal(a.SecretFiles, b.SecretFiles) &&
		slices.EqualFunc(a.Keys(a.Loaded), b.Keys(b.Loaded), (*jwt.Key).Equal)
}

// findKeyring returns the one that fetches from source, or nil.
func findKeyring(rings []*keyring, source config.RemoteKeys) *keyring {
	for _, ring := range rings {
		other := *ring.fetcher.RemoteKeys
		roots := other.RootCAs
		if other.RootCAs = source.RootCAs; other == source && roots.Equal(source.RootCAs) {
			return ring
		}
	}
	return nil
}

// sameRules compares all but the keys and the lists' place, so that it cannot
// overlook a setting that is added later.
func sameRules(a, b config.Auth) bool {
	a.Local, a.Remote, a.ListFile = b.Local, b.Remote, b.ListFile
	return reflect.DeepEqual(a, b)
}

func (g *Generation) startFetching(source *config.RemoteKeys, log *slog.Logger) *keyring {
	dns := dnscache.New(dnscache.Config{Servers: g.dns})
	c := client.New(client.Config{DNS: dns, TLS: &tls.Config{RootCAs: source.RootCAs}})
	return remoteKeyring(source, c.Transport, func() { c.Close(); dns.Close() }, log.With("from", config.RedactURL(source.URL)))
}

// setLists gives i its lists, which auths share and reloads keep.
func (g *Generation) setLists(i *issuer, redis *redisconn.Conn, old *Generation) {
	r := g.registry
	if i.HasLists() && i.ListFile != nil {
		path := i.ListFile.Path
		if g.files[path] = cmp.Or(g.files[path], old.files[path]); g.files[path] == nil {
			g.files[path] = newFileLists(i.ListFile, r.log)
		}
		i.file = g.files[path]
	}
	if usesRedis := i.DenyList || (i.AllowList && i.file == nil); redis == nil || !usesRedis {
		return
	}
	switch {
	case g.redis != nil:
	case old.redis != nil && old.redis.conn == redis:
		g.redis = old.redis
	default:
		g.redis = newRedisLists(redis, &r.lookups, r.log)
	}
	i.redis = g.redis
}

// issuerSet returns the method for the JWTs of some auths.
func (g *Generation) issuerSet(auths ...*config.Auth) *issuerSet {
	var issuers []*issuer
	var names string
	for _, a := range auths {
		issuers, names = append(issuers, g.issuers[a.Name]), names+a.Name+"\n"
	}
	if g.issuerSets[names] == nil {
		p := g.registry.current.Load().issuerSets[names]
		if p == nil || !slices.Equal(p.issuers, issuers) {
			p = &issuerSet{issuers, rand.Uint64(), g.registry.cache}
		}
		g.issuerSets[names] = p
	}
	return g.issuerSets[names]
}

// Commit makes g the generation in force, once its policies are. It returns a
// function that stops what only the old one needed.
func (g *Generation) Commit() (retire func()) {
	r := g.registry
	old := r.current.Swap(g)
	allowing := slices.DeleteFunc(slices.Collect(maps.Values(g.issuers)), func(i *issuer) bool { return !i.AllowList })
	for _, l := range g.files {
		l.watch(slices.ContainsFunc(allowing, func(i *issuer) bool { return i.file == l }))
	}
	if g.redis != nil {
		g.redis.watch(slices.ContainsFunc(allowing, func(i *issuer) bool { return i.file == nil }))
	}
	issuerSets := map[*issuerSet]bool{}
	for _, p := range g.issuerSets {
		issuerSets[p] = true
	}
	r.cache.keepOnly(issuerSets)
	r.cache.resize(g.cacheSize)

	return func() {
		for _, file := range old.credentials {
			file.Stop()
		}
		for name, i := range old.issuers {
			for _, ring := range i.keyrings {
				if next := g.issuers[name]; next == nil || !slices.Contains(next.keyrings, ring) {
					ring.Stop()
				}
			}
		}
		for path, l := range old.files {
			if g.files[path] != l {
				l.Stop()
			}
		}
		if old.redis != nil && old.redis != g.redis {
			old.redis.Stop()
		}
	}
}

// Close ends all background work.
func (r *Registry) Close() {
	retire := (&Generation{registry: r}).Commit()
	retire()
	r.cache.close()
	if d := r.decisions.Load(); d != nil {
		d.kept.StopAllGoroutines()
	}
}
