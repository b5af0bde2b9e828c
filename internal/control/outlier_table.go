package control

import (
	"math"

	"example.com/plateau/internal/adaptive"
)

// The table has watchSets sets of watchWays places. A key can be in one set only.
const watchSets, watchWays = 64, 4

// WatchPlaces is how many classes an Outliers can have state for.
const WatchPlaces = watchSets * watchWays

// A WatchCopy keeps a copy of the key in each of the WatchPlaces, so that its owner
// can call Watched without a lock. Zero marks a free place.
type WatchCopy interface {
	Key(place int) uint64
	SetKey(place int, key uint64)
}

// Watched reports whether any of a request's classes has state. If none has, the
// request may go to any server, and only a failure needs to be recorded.
func Watched(keys WatchCopy, class adaptive.ClassKey) bool {
	for _, key := range levelKeys(class) {
		for i := firstWay(key); i < firstWay(key)+watchWays; i++ {
			if keys.Key(i) == key {
				return true
			}
		}
	}
	return false
}

// A watchTable holds a bounded number of classes. It takes no memory until the first, which most upstreams never have.
type watchTable[S comparable] struct {
	keys    []uint64 // zero marks a free place
	classes []*watchedClass[S]
	copy    WatchCopy // nil means none
}

func (t *watchTable[S]) setKey(place int, key uint64) {
	if t.keys[place] = key; t.copy != nil {
		t.copy.SetKey(place, key)
	}
}

// classLevels is how many classes a request is in: its path, section and route, and
// the class of all requests.
const classLevels = 4

const everyRequest = 1

// levelKeys lists a request's classes, the narrowest first.
func levelKeys(k adaptive.ClassKey) [classLevels]uint64 {
	return [...]uint64{k.Path | 2, k.Section | 2, k.Route | 2, everyRequest} // never zero or everyRequest
}

func firstWay(key uint64) int { return int((key^key>>32)>>2%watchSets) * watchWays }

// find returns the place of a key, or -1.
func (t *watchTable[S]) find(key uint64) int {
	for i := firstWay(key); i < min(firstWay(key)+watchWays, len(t.keys)); i++ {
		if t.keys[i] == key {
			return i
		}
	}
	return -1
}

func (t *watchTable[S]) get(key uint64) *watchedClass[S] {
	if i := t.find(key); i >= 0 {
		return t.classes[i]
	}
	return nil
}

// open adds a class, if need be in the place of the one with the fewest results, so
// that a scan of random paths displaces only itself. One with an ejection stays.
func (t *watchTable[S]) open(key uint64) *watchedClass[S] {
	if t.keys == nil {
		t.keys, t.classes = make([]uint64, WatchPlaces), make([]*watchedClass[S], WatchPlaces)
	}
	place, fewest := -1, math.MaxInt
	for i := firstWay(key); i < firstWay(key)+watchWays; i++ {
		c := t.classes[i]
		if c == nil {
			t.classes[i], place = new(watchedClass[S]), i
			break
		}
		if results := c.comparisons[allErrors].total.results; len(c.ejections) == 0 && results < fewest {
			place, fewest = i, results
		}
	}
	if place < 0 {
		return nil
	}
	*t.classes[place] = watchedClass[S]{}
	t.setKey(place, key)
	return t.classes[place]
}

func (t *watchTable[S]) close(place int) {
	t.setKey(place, 0)
	t.classes[place] = nil
}

// all yields each class with its place.
func (t *watchTable[S]) all(yield func(int, *watchedClass[S]) bool) {
	for place, c := range t.classes {
		if c != nil && !yield(place, c) {
			return
		}
	}
}
