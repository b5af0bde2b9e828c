package nginx

import "slices"

// last returns the zero value for an empty list.
func last[T any](items []T) (item T) {
	if len(items) > 0 {
		item = items[len(items)-1]
	}
	return item
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// plus appends to a copy, since the branches of a condition share their slices.
func plus[T any](items []T, more ...T) []T { return append(slices.Clip(items), more...) }

// filter returns a new list of the items for which a test holds.
func filter[T any](items []T, holds func(T) bool) (kept []T) {
	for _, item := range items {
		if holds(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// distinct returns the first item for each key.
func distinct[T any](items []T, key func(T) string) []T {
	seen := map[string]bool{}
	return filter(items, func(item T) bool {
		isNew := !seen[key(item)]
		seen[key(item)] = true
		return isNew
	})
}
