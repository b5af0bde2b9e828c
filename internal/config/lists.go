package config

import "slices"

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func subset[T comparable](some, all []T) bool {
	return every(some, func(item T) bool { return slices.Contains(all, item) })
}

// addNames adds to a sorted set.
func addNames(set []string, names ...string) []string {
	for _, name := range names {
		if i, found := slices.BinarySearch(set, name); !found {
			set = slices.Insert(set, i, name)
		}
	}
	return set
}

func orAny(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

func pointers[T any](list []T) []*T {
	all := make([]*T, len(list))
	for i := range list {
		all[i] = &list[i]
	}
	return all
}
