package upstream

import (
	"sync/atomic"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/control"
)

// watchedKeys copies the keys of an Upstream's outliers, so that a request can learn
// without a lock that nothing like it has failed. Writing needs the Upstream's lock.
type watchedKeys struct {
	used atomic.Int32
	// keys is nil until the first is set.
	keys atomic.Pointer[[control.WatchPlaces]atomic.Uint64]
}

func (w *watchedKeys) has(class adaptive.ClassKey) bool {
	return w.used.Load() != 0 && control.Watched(w, class)
}

// Key implements control.WatchCopy.
func (w *watchedKeys) Key(place int) uint64 {
	if keys := w.keys.Load(); keys != nil {
		return keys[place].Load()
	}
	return 0
}

// SetKey implements control.WatchCopy.
func (w *watchedKeys) SetKey(place int, key uint64) {
	if w.keys.Load() == nil {
		w.keys.Store(new([control.WatchPlaces]atomic.Uint64))
	}
	if key != 0 {
		w.used.Add(1)
	}
	if w.keys.Load()[place].Swap(key) != 0 {
		w.used.Add(-1)
	}
}
