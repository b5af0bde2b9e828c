package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/files"
	"example.com/plateau/internal/variable"
)

// CacheStore bounds what the caches of all routes hold together. Sizes are in bytes.
type CacheStore struct {
	// Disk is zero if no file may be used.
	Memory, Disk, MaxObject int64
	Dir                     string
}

// Cache is how a route stores responses, where they do not say themselves.
type Cache struct {
	// DefaultTTL is for ttlStatuses. Zero means none.
	DefaultTTL time.Duration
	// ByStatus is by a status such as 404, a class such as 4, or 0 for any. A lifetime of
	// zero keeps a response out of the store.
	ByStatus map[int]time.Duration
	// StaleIfUnanswered is StaleIfError for when no server answers. Only it has a default.
	StaleWhileRevalidate, StaleIfError, StaleIfUnanswered time.Duration
	// StaleStatuses are the errors for StaleIfError.
	StaleStatuses StatusSet

	Key variable.Template
	// Each of these holds if one of its variables has a value other than "0".
	Bypass, Refresh, NoStore variable.Template
	Ignore                   CacheIgnore
}

// CacheIgnore has the parts of requests and responses that a route's cache ignores.
type CacheIgnore struct {
	Query, Cookie, RequestCacheControl                   bool
	CacheControl, Expires, AccelExpires, SetCookie, Vary bool
}

// ByName returns the flags by their names in a config.
func (i *CacheIgnore) ByName() map[string]*bool {
	return map[string]*bool{
		"query": &i.Query, "cookie": &i.Cookie, "request_cache_control": &i.RequestCacheControl,
		"cache_control": &i.CacheControl, "expires": &i.Expires, "x_accel_expires": &i.AccelExpires,
		"set_cookie": &i.SetCookie, "vary": &i.Vary,
	}
}

// ttlStatuses leave out errors, and temporary redirects such as one to a login page.
var ttlStatuses = []int{200, 203, 204, 300, 301, 308}

// TTL returns the lifetime of a response that states none, if the route gives it one.
func (c *Cache) TTL(status int) (ttl time.Duration, ok bool) {
	for _, named := range [...]int{status, status / 100} {
		if ttl, ok = c.ByStatus[named]; ok {
			return ttl, true
		}
	}
	if c.DefaultTTL > 0 && slices.Contains(ttlStatuses, status) {
		return c.DefaultTTL, true
	}
	ttl, ok = c.ByStatus[0]
	return ttl, ok
}

func (b *builder) cacheStore(s *spec.CacheStore) CacheStore {
	const least = 1 << 20
	c := CacheStore{
		Memory:    b.size(&s.Memory, 256<<20),
		Disk:      b.optionalSize(&s.Disk, 1<<30),
		MaxObject: b.size(&s.MaxObject, 256<<20),
		Dir:       cmp.Or(b.file(&s.Dir), os.TempDir()),
	}
	if c.Memory < least {
		b.at(&s.Memory).fail("%v is too little; use at least 1MiB", b.at(&s.Memory))
	}
	if c.Disk != 0 && c.Disk < least {
		b.at(&s.Disk).fail("%v is too little; use at least 1MiB, or off", b.at(&s.Disk))
	}
	if c.MaxObject == 0 {
		b.at(&s.MaxObject).fail("%v would store nothing; give a size, such as 10MiB", b.at(&s.MaxObject))
	}
	return c
}

// checkCacheDir must follow the routes. It only warns, since the cache works without its
// file, and a config may be checked on another machine or by another user.
func (b *builder) checkCacheDir(c *Config) {
	if !b.fromFile() || c.CacheStore.Disk == 0 || !slices.ContainsFunc(c.Routes, func(r *Route) bool { return r != nil && r.Cache != nil }) {
		return
	}
	at := b.at(&b.spec.Cache.Dir)
	if !at.given() {
		at = b.at(&b.spec.Routes)
	}
	if err := tryFolder(c.CacheStore.Dir); err != nil {
		at.warn("the cache cannot make its file in %s (%v), so it stores no large response; "+
			"set cache.dir to a writable folder, or cache.disk to none", quote(c.CacheStore.Dir), err)
	}
}

// tryFolder returns why no file could be made in dir, which may be yet to create. It leaves nothing behind.
func tryFolder(dir string) error {
	for {
		file, err := files.CreateUnnamed(dir)
		if err == nil {
			return file.Close()
		}
		parent := filepath.Dir(dir)
		if _, missing := os.Lstat(dir); !errors.Is(missing, fs.ErrNotExist) || parent == dir {
			return cmp.Or(errors.Unwrap(err), err)
		}
		dir = parent
	}
}

func defaultCache() Cache {
	c := Cache{StaleIfUnanswered: time.Minute}
	c.StaleStatuses.add(500, 500) // RFC 5861, section 4
	c.StaleStatuses.add(502, 504)
	return c
}

// cache must follow the route's action.
func (b *builder) cache(route *spec.Route, r *Route) *Cache {
	s := route.Cache
	if s == nil {
		return r.Cache
	}
	if s.Off {
		return nil
	}
	if route != &b.spec.Defaults && r.Upstream == nil && r.Split == nil && !b.at(&route.Upstream).given() && !b.lacksAction(route) {
		b.at(&route.Cache).fail("cache has no effect without an upstream; remove it")
	}
	c := orDefault(r.Cache, defaultCache())
	c.DefaultTTL = b.optionalTimeout(&s.TTL, c.DefaultTTL)
	if s.TTLByStatus != nil {
		c.ByStatus = map[int]time.Duration{}
	}
	for _, item := range pointers(s.TTLByStatus) {
		if status, ok := parseItem(b, &item.Status, parseCachedStatus); ok {
			c.ByStatus[status] = b.optionalTimeout(&item.TTL, 0)
		}
	}
	c.StaleWhileRevalidate = b.optionalTimeout(&s.StaleWhileRevalidate, c.StaleWhileRevalidate)
	if c.StaleIfError = b.optionalTimeout(&s.StaleIfError, c.StaleIfError); s.StaleIfError != 0 {
		c.StaleIfUnanswered = c.StaleIfError
	}
	c.StaleStatuses = b.staleStatuses(&s.StaleStatuses, c.StaleStatuses)
	if key, ok := b.cacheVariables(&s.Key, variable.Routed); ok {
		c.Key = key
	}
	c.Bypass = b.cacheCondition(&s.Bypass, variable.Routed, c.Bypass)
	c.Refresh = b.cacheCondition(&s.Refresh, variable.Routed, c.Refresh)
	c.NoStore = b.cacheCondition(&s.NoStore, variable.Answering, c.NoStore)
	c.Ignore = b.cacheIgnore(&s.Ignore, c.Ignore)
	return &c
}

func (b *builder) staleStatuses(list *[]string, inherited StatusSet) (all StatusSet) {
	if !b.at(list).given() {
		return inherited
	} else if b.says(list, noneWords...) {
		return all
	}
	for _, set := range parseEach(b, list, parseStatusSet) {
		if status, found := set.firstNonError(); found {
			b.at(list).fail("stale_statuses has %d, which is no error; list statuses from 400 on", status)
			return inherited
		}
		all.addAll(set)
	}
	return all
}

// cacheVariables returns the variables of a text, without what stands between them.
func (b *builder) cacheVariables(s *string, phase variable.Phase) (variable.Template, bool) {
	t, ok := b.template(s, phase)
	if !ok {
		return nil, false
	} else if t.Constant() {
		b.at(s).fail(`%v has no variable, so it is the same for every request; write it like "{cookie.theme}"`, b.at(s))
	}
	for _, part := range b.tables.Variables(t) {
		if part.Kind == variable.RequestID || part.Kind == variable.Time {
			b.at(s).fail("%v differs for every request, so nothing would be used again; remove %v", b.at(s), part)
		}
	}
	return slices.DeleteFunc(t, func(part variable.Part) bool { return part.Kind == variable.Literal }), true
}

func (b *builder) cacheCondition(list *[]string, phase variable.Phase, inherited variable.Template) (all variable.Template) {
	if !b.at(list).given() {
		return inherited
	} else if b.says(list, noneWords...) {
		return nil
	}
	for _, item := range atMost(b, maxVariables, "conditions", items(b, list)) {
		variables, _ := b.cacheVariables(item, phase)
		all = append(all, variables...)
	}
	return all
}

func (b *builder) cacheIgnore(list *[]string, inherited CacheIgnore) (ignore CacheIgnore) {
	if !b.at(list).given() {
		return inherited
	} else if b.says(list, noneWords...) {
		return ignore
	}
	flags := ignore.ByName()
	for _, name := range parseEach(b, list, func(text string) (string, error) {
		return text, checkChoice(text, slices.Sorted(maps.Keys(flags))...)
	}) {
		*flags[name] = true
	}
	return ignore
}

var statusOrClass = regexp.MustCompile(`^[2-5](\d\d|xx)$`)

func parseCachedStatus(text string) (int, error) {
	switch {
	case text == "any":
		return 0, nil
	case !statusOrClass.MatchString(text):
		return 0, errors.New("is not a status; write it like 404, 4xx or any")
	case text[1] == 'x':
		text = text[:1]
	}
	return strconv.Atoi(text)
}
