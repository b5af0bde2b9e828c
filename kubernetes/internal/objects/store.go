// Package objects holds the objects of a cluster, and remembers what was computed from them,
// so that a change costs only the work that depends on it.
package objects

import (
	"cmp"
	"iter"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// An Object is a pointer to an API type. It is never changed once it is in a Store.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Key names an object, an index entry or a computed value. Each of those has Kinds of its own.
type Key struct{ Kind, Namespace, Name string }

// KeyOf returns the key of an object.
func KeyOf(o Object) Key { return Key{reflect.TypeOf(o).Elem().Name(), o.GetNamespace(), o.GetName()} }

// KeyFor returns the key of the T with that name.
func KeyFor[T any](namespace, name string) Key {
	return Key{reflect.TypeFor[T]().Name(), namespace, name}
}

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// A Store is not safe for concurrent use.
type Store struct {
	indexKeys func(Object) []Key
	alike     func(old, next Object) bool

	byKind  map[string]map[Key]Object
	indexes map[Key][]Key
	memory
}

// NewStore returns an empty store. indexKeys gives the index entries that list an object.
// alike reports whether nothing that is computed can tell two versions of an object apart.
func NewStore(indexKeys func(Object) []Key, alike func(old, next Object) bool) *Store {
	return &Store{
		indexKeys: indexKeys, alike: alike,
		byKind: map[string]map[Key]Object{}, indexes: map[Key][]Key{}, memory: memory{cells: map[Key]*cell{}},
	}
}

// Set adds or replaces an object.
func (s *Store) Set(o Object) {
	key := KeyOf(o)
	if s.byKind[key.Kind] == nil {
		s.byKind[key.Kind] = map[Key]Object{}
	}
	if old := s.Peek(key); old == nil || !s.alike(old, o) {
		s.Delete(key)
		for _, entry := range s.indexKeys(o) {
			if !slices.Contains(s.indexes[entry], key) {
				s.indexes[entry] = append(s.indexes[entry], key)
			}
			s.invalidate(entry)
		}
	}
	s.byKind[key.Kind][key] = o
}

// Delete removes an object, if it is there.
func (s *Store) Delete(key Key) {
	s.invalidate(key)
	s.invalidate(Key{Kind: key.Kind})
	old := s.Peek(key)
	if old == nil {
		return
	}
	delete(s.byKind[key.Kind], key)
	for _, entry := range s.indexKeys(old) {
		if s.indexes[entry] = slices.DeleteFunc(s.indexes[entry], func(k Key) bool { return k == key }); len(s.indexes[entry]) == 0 {
			delete(s.indexes, entry)
		}
		s.invalidate(entry)
	}
}

// Peek returns an object or nil, and nothing comes to depend on it.
func (s *Store) Peek(key Key) Object { return s.byKind[key.Kind][key] }

// PeekAll is Peek for every object of a kind. The caller may delete objects meanwhile.
func (s *Store) PeekAll(kind string) iter.Seq2[Key, Object] {
	return func(yield func(Key, Object) bool) {
		for key, o := range s.byKind[kind] {
			if !yield(key, o) {
				return
			}
		}
	}
}

// Find returns an object, or nil.
func (s *Store) Find(key Key) Object {
	s.read(key)
	return s.Peek(key)
}

// Get returns the T with that name, or nil.
func Get[T any](s *Store, namespace, name string) *T {
	o, _ := any(s.Find(KeyFor[T](namespace, name))).(*T)
	return o
}

// Keys yields the key of every T, in no order.
func Keys[T any](s *Store) iter.Seq[Key] {
	all := KeyFor[T]("", "")
	s.read(all)
	return func(yield func(Key) bool) {
		for key := range s.byKind[all.Kind] {
			if !yield(key) {
				return
			}
		}
	}
}

// Count returns how many Ts there are. Nothing comes to depend on that.
func Count[T any](s *Store) int { return len(s.byKind[KeyFor[T]("", "").Kind]) }

// Indexed returns the objects that an index entry lists: the oldest first, then by name.
func Indexed[T Object](s *Store, entry Key) []T {
	s.read(entry)
	var list []T
	for _, key := range s.indexes[entry] {
		list = append(list, s.Peek(key).(T))
	}
	slices.SortFunc(list, func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
			cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return list
}
