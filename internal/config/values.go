package config

import (
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
)

// The functions here check one field each. A field that is unset yields the
// fallback. So does one with a mistake, so that one pass finds every mistake.

// A parser's error continues a sentence that starts with the key and its text,
// as in `timeout "5" has no unit; write it like 5s`.
type parser[T any] = func(text string) (T, error)

func (b *builder) text(s *string) (string, bool) { return *s, b.at(s).usable() }

// parseItem is for an item of a list, where empty text does not mean unset.
func parseItem[T any](b *builder, s *string, convert parser[T]) (result T, ok bool) {
	if b.origins[s].invalid {
		return result, false
	}
	result, err := convert(*s)
	if err != nil {
		b.at(s).fail("%v %v", b.at(s), err)
	}
	return result, err == nil
}

func tryParse[T any](b *builder, s *string, convert parser[T]) (result T, ok bool) {
	if !b.at(s).given() {
		return result, false
	}
	return parseItem(b, s, convert)
}

func parse[T any](b *builder, s *string, fallback T, convert parser[T]) T {
	if result, ok := tryParse(b, s, convert); ok {
		return result
	}
	return fallback
}

// parseEach drops repeats.
func parseEach[T comparable](b *builder, list *[]string, convert parser[T]) (results []T) {
	seen := map[T]bool{}
	for _, item := range items(b, list) {
		if result, ok := parseItem(b, item, convert); ok && !seen[result] {
			seen[result] = true
			results = append(results, result)
		}
	}
	return results
}

// anyOr is parseEach for a list in which a lone "*" means anything. That yields nil.
func (b *builder) anyOr(list *[]string, convert parser[string]) []string {
	if slices.Equal(*list, []string{"*"}) {
		return nil
	}
	return parseEach(b, list, convert)
}

const emptyList = "%s is an empty list; give at least one item"

// items is for a list that may be unset, but not empty.
func items[T any](b *builder, list *[]T) []*T {
	if *list != nil && len(*list) == 0 {
		b.at(list).fail(emptyList, b.at(list).key())
	}
	return pointers(*list)
}

// atMost cuts the items of a list down to a limit.
func atMost[T any](b *builder, limit int, plural string, all []*T) []*T {
	if len(all) > limit {
		b.at(all[limit]).fail("there are %d %s; the limit is %d", len(all), plural, limit)
	}
	return all[:min(len(all), limit)]
}

// says reports whether one of the words stands in place of a list.
func (b *builder) says(list *[]string, words ...string) bool {
	return len(*list) == 1 && slices.Contains(words, (*list)[0]) && (!b.fromFile() || b.origins[list].single)
}

func orDefault[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func (b *builder) integer(n *int, fallback, least, most int) int {
	if b.at(n).given() && b.inRange(n, least, most) {
		return *n
	}
	return fallback
}

func (b *builder) inRange(n *int, least, most int) bool {
	f := b.at(n)
	if f.origin().invalid {
		return false
	}
	ok := *n >= least && *n <= most
	if !ok {
		f.fail("%v is not allowed; use a whole number from %d to %d", f, least, most)
	}
	return ok
}

func (b *builder) oneOf(s *string, fallback string, choices ...string) string {
	return parse(b, s, fallback, func(text string) (string, error) { return text, checkChoice(text, choices...) })
}

func checkChoice(text string, choices ...string) error {
	if !slices.Contains(choices, text) {
		return errors.New("is not known; " + suggest(text, choices))
	}
	return nil
}

// timeout is for a duration that must be above zero.
func (b *builder) timeout(d *time.Duration, fallback time.Duration) time.Duration {
	if *d == spec.None {
		b.at(d).fail("%v cannot be turned off; give a long time instead, such as 24h", b.at(d))
		return fallback
	}
	return b.optionalTimeout(d, fallback)
}

// optionalTimeout returns zero for None.
func (b *builder) optionalTimeout(d *time.Duration, fallback time.Duration) time.Duration {
	switch err := checkDuration(*d); {
	case *d == spec.None:
		return 0
	case err != nil:
		b.at(d).fail("%v %v", b.at(d), err)
	case *d != 0:
		return *d
	}
	return fallback
}

func (b *builder) size(n *int64, fallback int64) int64 {
	if *n < 0 {
		b.at(n).fail("%v %v", b.at(n), errNotASize)
	} else if b.at(n).usable() {
		return *n
	}
	return fallback
}

// optionalSize returns zero for None.
func (b *builder) optionalSize(n *int64, fallback int64) int64 {
	if *n == spec.None {
		return 0
	}
	return b.size(n, fallback)
}

// file returns "" if none is named.
func (b *builder) file(name *string) string { return parse(b, name, "", b.parseFile) }

// byName returns the parser of a name that a section defines.
func byName[T any](b *builder, section string, things []T, nameOf func(T) string) parser[T] {
	defined, names := make(map[string]T, len(things)), make([]string, len(things))
	for i, thing := range things {
		defined[nameOf(thing)], names[i] = thing, nameOf(thing)
	}
	for _, thing := range defined {
		b.define(thing)
	}
	return func(name string) (T, error) {
		thing, ok := defined[name]
		switch {
		case ok:
			b.use(thing)
			return thing, nil
		// A suggestion compares all names, which is too slow for a flood of mistakes.
		case len(names) == 0 || strings.Contains(name, "://") || b.errors.overflow || len(b.rejected) > maxProblems:
			return thing, errors.New("is not defined; define it under " + section + ", and give its name here")
		}
		return thing, errors.New("is not defined; " + suggest(name, names))
	}
}

// uniqueNames holds the first user of each name.
type uniqueNames map[string]field

func (u uniqueNames) claim(kind, name string, owner field) (ok bool) {
	if first, taken := u[name]; taken {
		owner.fail("%s name %s is already used %s; choose another", kind, quote(name), first.where())
		return false
	}
	u[name] = owner
	return true
}

// define checks the name of an upstream, an auth or a limit.
func (u uniqueNames) define(b *builder, kind string, name *string) {
	if _, err := parseName(*name); err != nil {
		b.at(name).fail("%s %s %v", kind, quote(*name), err)
	}
	u.claim(kind, *name, b.at(name))
}

func parseNotEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("is empty; give a value")
	}
	return text, nil
}
