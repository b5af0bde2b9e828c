package adaptive

import "slices"

const (
	// MaxClasses bounds the classes of a Gate. Further paths are judged together.
	MaxClasses = 256
	// A class that was unused for forgetAfter makes way for a new one.
	forgetAfter = 60.0
)

// A classTable finds a request's class. Until a path deserves one of its own,
// it shares that of its section or route.
type classTable struct {
	byKey      map[uint64]*class
	list       []*class
	last       *class // the one found last, which often saves a lookup
	candidates *candidates
	sweptAt    float64
	rest       class
}

func (t *classTable) find(key ClassKey, now float64) *class {
	c := t.last
	if c == nil || c.key != key.Path {
		if c = t.byKey[key.Path]; c == nil {
			c = t.create(key, now)
		}
		t.last = c
	}
	c.usedAt = now
	return c
}

// lookUp is find for a request that has been counted already.
func (t *classTable) lookUp(key ClassKey) *class {
	for _, k := range [...]uint64{key.Path, key.Section, key.Route} {
		if c := t.byKey[k]; c != nil {
			return c
		}
	}
	return &t.rest
}

func (t *classTable) create(key ClassKey, now float64) *class {
	if t.byKey == nil {
		t.byKey, t.candidates = map[uint64]*class{}, new(candidates)
	}
	if len(t.byKey) >= fewClasses && now-t.sweptAt > 1 {
		t.sweep(now)
	}
	wider := t.lookUp(key)
	for _, k := range [...]uint64{key.Path, key.Section, key.Route} {
		if t.byKey[k] != nil || len(t.byKey) >= MaxClasses {
			break
		}
		seen := t.candidates.count(k, now)
		if seen == nil || !seen.deserves(len(t.byKey)) {
			continue
		}
		c := &class{key: k, createdAt: now}
		if l := wider.limit; l != nil && !seen.distinct() {
			// Or else a new URL would be a way past the queue.
			c.usual, c.spread, c.work, c.patience = wider.usual, wider.spread, wider.work, wider.patience
			l.join(c)
		}
		*seen = candidate{}
		t.byKey[k], t.list = c, append(t.list, c)
		return c
	}
	return wider
}

func (t *classTable) sweep(now float64) {
	t.sweptAt, t.last = now, nil
	t.list = slices.DeleteFunc(t.list, func(c *class) bool {
		unused := now-c.usedAt > forgetAfter && c.inFlight == 0 && c.waiting == 0 && c.limit == nil
		if unused {
			delete(t.byKey, c.key)
		}
		return unused
	})
}

// all yields the classes in order of creation, so that a simulation can be repeated.
func (t *classTable) all(yield func(*class) bool) {
	for _, c := range t.list {
		if !yield(c) {
			return
		}
	}
	yield(&t.rest)
}
