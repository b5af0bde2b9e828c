package static

import "sync"

const (
	// maxCached bounds the memory of a Cache.
	maxCached = 16 << 20
	// entryOverhead is about what an entry takes besides its key and content.
	entryOverhead = 384
)

// A Cache remembers the versions of files that were served lately, for all routes and
// across reloads. It holds no descriptors. Its zero value is ready.
type Cache struct {
	mu       sync.RWMutex
	versions map[string]*version
	size     int
}

func (c *Cache) get(key []byte) *version {
	c.mu.RLock()
	v := c.versions[string(key)]
	c.mu.RUnlock()
	return v
}

// put makes room by dropping entries at random, which needs no bookkeeping on a hit.
func (c *Cache) put(key string, v *version) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.versions == nil {
		c.versions = map[string]*version{}
	}
	c.remove(key)
	c.size += sizeOf(key, v)
	for other := range c.versions {
		if c.size <= maxCached {
			break
		}
		c.remove(other)
	}
	c.versions[key] = v
}

func (c *Cache) remove(key string) {
	if v := c.versions[key]; v != nil {
		c.size -= sizeOf(key, v)
		delete(c.versions, key)
	}
}

// sizeOf counts the key thrice, for the version's path and its link's target too.
func sizeOf(key string, v *version) int { return entryOverhead + 3*len(key) + len(v.content) }
