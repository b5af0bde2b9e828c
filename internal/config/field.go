package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

// A field is a part of a Spec that a message can be about. It is known by its
// address, so a check names it as &s.Timeout and the compiler checks the name.
type field struct {
	b     *builder
	ptr   any
	route int // the index of the route that it is in, or -1
}

func (b *builder) at(ptr any) field { return field{b, ptr, b.route} }

// An origin is how a file wrote a field. A Spec from a program has none.
type origin struct {
	position
	// key is what messages call the field. text is as written, so what comes from
	// the environment stays out of logs.
	key, text string
	single    bool // not written as a list
	// invalid says that it could not be decoded, faulty that something in it could
	// not, and misspelt that an unknown key probably meant it. All are reported already.
	invalid, faulty, misspelt bool
}

func (f field) origin() origin { return f.b.origins[f.ptr] }

// given reports whether the field is set. In a file, a zero is set too.
func (f field) given() bool {
	return !reflect.ValueOf(f.ptr).Elem().IsZero() || f.origin().line > 0
}

// usable reports whether there is a value to check.
func (f field) usable() bool { return f.given() && !f.origin().invalid }

// lacks reports that the section f has none of the fields, even misspelt.
func (f field) lacks(ptrs ...any) bool {
	return every(ptrs, func(ptr any) bool { return !f.b.at(ptr).given() && !f.b.origins[ptr].misspelt }) && !f.origin().invalid
}

// require reports a field that the section f lacks.
func (f field) require(ptr any, advice string) {
	if f.lacks(ptr) {
		_, key, _ := find(reflect.ValueOf(f.ptr).Elem(), ptr, "", "")
		f.fail("%s has no %s; %s", f.key(), key, advice)
	}
}

func (f field) fail(format string, args ...any) {
	problem := f.problem(fmt.Sprintf(format, args...))
	if f.route >= 0 && f.b.IsolateRoutes {
		f.b.rejected[f.route] = append(f.b.rejected[f.route], problem.FieldError)
	} else {
		f.b.errors.add(problem)
	}
}

// ofWhole returns f such that a mistake in it fails the whole spec, and not only its route.
func (f field) ofWhole() field { return field{f.b, f.ptr, -1} }

func (f field) warn(format string, args ...any) {
	f.b.warnings.add(f.problem("warning: " + fmt.Sprintf(format, args...)))
}

func (f field) problem(message string) problem {
	if o := f.origin(); o.line > 0 {
		return o.problem(message)
	}
	path, _ := f.locate()
	return problem{FieldError: spec.FieldError{Field: path, Message: message}}
}

func (f field) key() string {
	if o := f.origin(); o.line > 0 {
		return o.key
	}
	_, key := f.locate()
	return key
}

// String is the key with its value, to start a message.
func (f field) String() string {
	if o := f.origin(); o.line > 0 {
		return o.key + " " + quote(o.text)
	}
	return f.key() + " " + quote(fmt.Sprint(reflect.ValueOf(f.ptr).Elem()))
}

// where points to the field from a message about another.
func (f field) where() string {
	if o := f.origin(); o.line > 0 {
		return fmt.Sprint("on line ", o.line)
	}
	path, _ := f.locate()
	return "at " + path
}

// locate searches the Spec for the field. Only messages pay for that, and one
// about a route or a part of an upstream searches only there.
func (f field) locate() (path, key string) {
	if f.route >= 0 {
		path, key, _ = find(reflect.ValueOf(&f.b.spec.Routes[f.route]).Elem(), f.ptr, "route", "")
		return fmt.Sprintf("Routes[%d]%s", f.route, path), key
	}
	if i := f.b.upstreamAt; i >= 0 && i < len(f.b.spec.Upstreams) {
		if path, key, _ = find(reflect.ValueOf(&f.b.spec.Upstreams[i]).Elem(), f.ptr, "", ""); path != "" {
			return fmt.Sprintf("Upstreams[%d]%s", i, path), key
		}
	}
	path, key, _ = find(reflect.ValueOf(f.b.spec).Elem(), f.ptr, "the config", "")
	return strings.TrimPrefix(path, "."), key
}

// find returns the path from v to ptr, and the key there. v has the given key and tag.
func find(v reflect.Value, ptr any, key string, tag reflect.StructTag) (path, foundKey string, found bool) {
	switch {
	case v.Addr().Interface() == ptr:
		return "", key, true
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return find(v.Elem(), ptr, key, tag)
	case v.Kind() == reflect.Struct:
		for f, part := range v.Fields() {
			name := cmp.Or(f.Tag.Get("key"), f.Name)
			if f.Anonymous {
				name = key
			}
			if path, key, found := find(part, ptr, name, f.Tag); found {
				return "." + f.Name + path, key, true
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			if path, key, found := find(v.Index(i), ptr, cmp.Or(tag.Get("item"), key), ""); found {
				if path == "" && hasForm(tag, "named") {
					key += " " + quote(v.Index(i).Field(0).String())
				}
				return fmt.Sprintf("[%d]%s", i, path), key, true
			}
		}
	}
	return "", "", false
}

// requireOne reports a section that has none of the fields, or several.
func (f field) requireOne(advice string, ptrs ...any) {
	if f.lacks(ptrs...) {
		f.fail("%s is empty; %s", f.key(), advice)
	}
	given := slices.DeleteFunc(ptrs, func(ptr any) bool { return !f.b.at(ptr).given() })
	if len(given) > 1 {
		f.b.at(given[1]).fail("%s has both %s and %s; keep one", f.key(), f.b.at(given[0]).key(), f.b.at(given[1]).key())
	}
}
