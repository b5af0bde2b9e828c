package auth

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/jwt"
	"example.com/plateau/internal/sys/background"
)

// A keyring holds the keys from one source, and keeps them up to date.
type keyring struct {
	current atomic.Pointer[keySet]
	// fetcher is nil for local keys.
	fetcher *fetcher
	// failing says that the last attempt to get the keys failed.
	failing atomic.Bool
	log     *slog.Logger
	background.Task
}

// A keySet is the keys at one time. It never changes.
type keySet struct {
	keys []*jwt.Key
	// obtained is zero until the first fetch has succeeded.
	obtained time.Time
	// maxAge is how long the keys serve. Zero means for ever.
	maxAge time.Duration
}

func (s *keySet) usable(now time.Time) bool {
	return !s.obtained.IsZero() && (s.maxAge == 0 || now.Sub(s.obtained) < s.maxAge)
}

func (s *keySet) has(key *jwt.Key, now time.Time) bool {
	return s.usable(now) && slices.Contains(s.keys, key)
}

func newKeyring(log *slog.Logger) *keyring {
	r := &keyring{log: log}
	r.current.Store(&keySet{})
	return r
}

// localKeyring follows each file among the keys on its own, so that a mistake in
// one does not hold up the removal of a key from another.
func localKeyring(local *config.LocalKeys, log *slog.Logger) *keyring {
	r := newKeyring(log)
	r.replace(local.Keys(local.Loaded), 0)

	var mu sync.Mutex
	held, failing := maps.Clone(local.Loaded), map[string]bool{}
	load := func(file string) error {
		keys, err := local.Read(file)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failing[file] = true
		} else {
			held[file] = keys
			delete(failing, file)
		}
		r.failing.Store(len(failing) > 0)
		if all := local.Keys(held); r.replace(all, 0) {
			log.Info("the keys have changed", "keys", len(all))
		}
		return err
	}
	report := func(err error) {
		log.Error("a key file cannot be used; the last good keys stay in force", "error", err)
	}
	var followers []func(context.Context)
	for file := range local.Loaded {
		followers = append(followers, func(ctx context.Context) { follow(ctx, file, func() error { return load(file) }, report) })
	}
	r.Start(followers...)
	return r
}

// replace puts keys in force, and reports whether they differ from the last. One
// that stays keeps its identity, and so the tokens that it verified stay cached.
func (r *keyring) replace(keys []*jwt.Key, maxAge time.Duration) (changed bool) {
	old := r.current.Load().keys
	keys = slices.Clone(keys)
	for i, key := range keys {
		if same := slices.IndexFunc(old, key.Equal); same >= 0 {
			keys[i] = old[same]
		} else {
			changed = true
		}
	}
	r.current.Store(&keySet{keys, time.Now(), maxAge})
	return changed || len(keys) != len(old)
}

// findSigner returns the key that signed t. If that may be a key which the issuer
// has published since the last fetch, it waits for another.
func (r *keyring) findSigner(caller Caller, t *jwt.Token, now time.Time) (*jwt.Key, *Refusal) {
	set := r.current.Load()
	key, refusal := set.findSigner(t, now)
	if refusal == nil || r.fetcher == nil || (set.usable(now) && set.hasID(t.KeyID)) {
		return key, refusal
	}
	ctx, cancel := caller.WaitContext()
	defer cancel()
	r.fetcher.demand(ctx, func() bool {
		if next := r.current.Load(); next != set {
			set = next
			key, refusal = set.findSigner(t, now)
		}
		return refusal == nil
	})
	return key, refusal
}

func (s *keySet) hasID(id string) bool {
	return id != "" && slices.ContainsFunc(s.keys, func(key *jwt.Key) bool { return key.ID == id })
}

func (s *keySet) findSigner(t *jwt.Token, now time.Time) (*jwt.Key, *Refusal) {
	if !s.usable(now) {
		return nil, refuse(keysUnavailable)
	}
	var named, fitted bool
	for _, key := range s.keys {
		if key.ID != "" && t.KeyID != "" && key.ID != t.KeyID {
			continue
		}
		if t.SignedBy(key) {
			return key, nil
		}
		named, fitted = true, fitted || key.Fits(t.Algorithm)
	}
	switch {
	case fitted:
		return nil, refuse(badSignature)
	case named:
		return nil, refuse(wrongAlgorithm)
	}
	return nil, refuse(unknownKey)
}
