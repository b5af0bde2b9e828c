package upstream

import (
	"slices"

	"example.com/plateau/internal/config"
)

// followPods is called when the pods of one of the target's Services have changed.
func (t *Target) followPods() {
	t.updating.Lock()
	defer t.updating.Unlock()
	if t.ctx.Err() == nil && t.readPods() {
		t.rebalance()
	}
}

// readPods reports whether any entry's addresses changed. It needs t.updating.
func (t *Target) readPods() (changed bool) {
	for i := range t.entries {
		e := &t.entries[i]
		if e.pods == nil {
			continue
		}
		var addresses []config.Address
		for _, pod := range e.pods.Addresses() {
			addresses = append(addresses, config.Address{Network: "tcp", Address: pod.String()})
		}
		changed = changed || !slices.Equal(addresses, e.addresses)
		e.addresses = addresses
	}
	return changed
}

func unsubscribe(entries []entry) {
	for _, e := range entries {
		if e.pods != nil {
			e.pods.Close()
		}
	}
}
