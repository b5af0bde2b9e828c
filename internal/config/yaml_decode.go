package config

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/format/spelling"
)

// A decoder fills a Spec from YAML, and notes where each field was written. It
// knows no key and no default: it goes by the tags of the Spec's fields.
//
//	key      the field's key
//	item     what messages call an item of the list
//	on, off  words that stand for the whole section
//	example  what to write in place of any other single value
//	without  keys of the section's type that are unknown here
//	form     short     the section may be shortened to this field's value
//	         unnamed   messages about that value then have the section's key
//	         several   takes its key's mapping or list, and leaves one value to another field
//	         list      the section may be shortened to this field's list
//	         named     a mapping from each item's Name to the rest of it
//	         pairs     a mapping from each item's first field to its second
//	         maps      a list of such mappings
//	         expanded  the environment is filled into those names too
//	         statuses  an item may stand for several, as 5xx does
//	         empty     the list may be empty
//	         secret    the value is never quoted
//	         secrets   the section may hold a password
type decoder struct {
	errors  problems
	origins map[any]origin // by the field's address
	keys    map[reflect.Type][]keyedField
}

type keyedField struct {
	key string
	reflect.StructField
}

func hasForm(tag reflect.StructTag, form string) bool {
	return slices.Contains(strings.Fields(tag.Get("form")), form)
}

// decode fills target from v, and reports whether v has the right shape for it.
func (v value) decode(target reflect.Value, tag reflect.StructTag) (ok bool) {
	o, before := v.origin(), v.errors.added
	switch off := tag.Get("off"); {
	case off != "" && v.says(strings.Fields(off)...):
		if ok = turnOff(target); !ok {
			return true // off is the same as absent
		}
	case target.Kind() == reflect.Pointer:
		inner := reflect.New(target.Type().Elem())
		if d, literal := inner.Interface().(*time.Duration); literal {
			*d, ok = convert(v, parseDuration)
		} else {
			ok = v.decode(inner.Elem(), tag)
		}
		if ok || inner.Elem().Kind() == reflect.Struct {
			target.Set(inner)
		}
	case target.Kind() == reflect.Struct:
		o.key, ok = v.decodeSection(target, tag)
	case target.Kind() == reflect.Slice:
		v.decodeList(target, tag)
		ok = true
	default:
		ok = v.decodeScalar(target.Addr().Interface(), tag)
	}
	o.invalid, o.faulty = !ok, v.errors.added > before
	v.origins[target.Addr().Interface()] = o
	return ok
}

// turnOff reports false for a section that has no field Off.
func turnOff(target reflect.Value) bool {
	switch target.Kind() {
	case reflect.Int64:
		target.SetInt(spec.None)
	case reflect.Struct:
		target.FieldByName("Off").SetBool(true)
	case reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), 1, 1))
		return turnOff(target.Index(0))
	default:
		if _, has := target.Type().Elem().FieldByName("Off"); !has {
			return false
		}
		target.Set(reflect.New(target.Type().Elem()))
		return turnOff(target.Elem())
	}
	return true
}

func (v value) decodeScalar(target any, tag reflect.StructTag) (ok bool) {
	switch target := target.(type) {
	case *string:
		if hasForm(tag, "secret") && v.is(yaml.ScalarNode) && !strings.HasPrefix(v.node.ShortTag(), "!!") {
			v.fail("secret starts with !, which YAML takes for a tag; put it in quotes")
			return false
		}
		*target, ok = v.text()
	case *bool:
		*target, ok = convert(v, parseBool)
	case *int:
		*target, ok = convert(v, func(text string) (int, error) {
			if n, err := strconv.Atoi(strings.ReplaceAll(text, "_", "")); err == nil {
				return n, nil
			}
			return math.MinInt, nil // out of every range, so that the message names the range
		})
	case *int64:
		if *target, ok = convert(v, parseSize); ok && *target == 0 && tag.Get("off") != "" {
			*target = spec.None
		}
	case *time.Duration:
		if ok = v.says(noneWords...); !ok {
			*target, ok = convert(v, parseDuration)
		}
		if ok && *target == 0 {
			*target = spec.None
		}
	}
	return ok
}

func (v value) decodeList(target reflect.Value, tag reflect.StructTag) {
	grow := func(n int) {
		if n > 0 {
			target.Set(reflect.MakeSlice(target.Type(), n, n))
		}
	}
	if named := hasForm(tag, "named"); named || hasForm(tag, "pairs") && (!hasForm(tag, "several") || !v.is(yaml.SequenceNode)) {
		entries := v.mapping().entries
		if grow(len(entries)); len(entries) == 0 && hasForm(tag, "several") {
			v.fail(emptyList, v.key)
		}
		for i, e := range entries {
			item := target.Index(i)
			if name := item.Field(0); hasForm(tag, "expanded") {
				e.name.decode(name, "")
			} else {
				o := e.name.origin()
				if hasForm(tag, "several") {
					o.key, e.value.key = v.key, item.Type().Field(1).Tag.Get("key")
				}
				name.SetString(e.name.key)
				v.origins[name.Addr().Interface()] = o
			}
			if named {
				e.value.key = tag.Get("item") + " " + quote(e.name.key)
				e.value.decode(item, tag)
			} else {
				e.value.decode(item.Field(1), "")
			}
		}
		return
	}
	if hasForm(tag, "empty") && v.is(yaml.SequenceNode) && len(v.node.Content) == 0 {
		return
	}
	items, itemTag := v.list(), reflect.StructTag("")
	if hasForm(tag, "secret") {
		itemTag = tag
	} else if hasForm(tag, "maps") {
		itemTag = `form:"pairs"`
	} else if hasForm(tag, "statuses") {
		items = eachStatus(items)
	}
	grow(len(items))
	for i, item := range items {
		item.key = cmp.Or(tag.Get("item"), item.key)
		item.decode(target.Index(i), itemTag)
	}
}

// eachStatus puts an item for each status in place of a class or a range.
func eachStatus(items []value) (each []value) {
	for _, item := range items {
		text, _ := expandEnv(item.node.Value)
		set, err := parseStatusSet(text)
		if err != nil {
			each = append(each, item) // it is reported as a number
			continue
		}
		for status := range statusEnd {
			if set.Has(status) {
				node := *item.node
				node.Value = strconv.Itoa(status)
				each = append(each, item.value(item.key, &node))
			}
		}
	}
	return each
}

// decodeSection returns what messages call the section.
func (v value) decodeSection(target reflect.Value, tag reflect.StructTag) (key string, ok bool) {
	if v.says(strings.Fields(tag.Get("on"))...) {
		return v.key, true
	}
	fields := v.fieldsOf(target.Type(), tag)
	if example := tag.Get("example"); example != "" && v.is(yaml.ScalarNode) && !isNull(v.node) {
		v.fail("%s does not take this value; write %s", v.key, example)
		return v.key, false
	}
	m := v.section(fields)
	if target.Type() == reflect.TypeFor[spec.Spec]() {
		m.ignorePrefix("x-") // a place for anchors
	}
	var misspelt []string
	if hasForm(tag, "secrets") && !m.dropSplitSecrets() {
		misspelt = append(misspelt, "url") // which YAML may have cut in two
	}
	for _, e := range m.entries {
		if i := fieldFor(fields, e); i >= 0 {
			e.value.decode(target.FieldByIndex(fields[i].Index), fields[i].Tag)
		} else if !v.errors.overflow {
			var known []string
			for _, f := range fields {
				if !hasForm(f.Tag, "several") {
					known = append(known, f.key)
				}
			}
			misspelt = append(misspelt, spelling.Nearest(e.name.key, known))
			e.name.fail("unknown key %s; %s", quote(e.name.key), suggest(e.name.key, known))
		}
	}
	for i := range fields {
		if slices.Contains(misspelt, fields[i].key) {
			ptr := target.FieldByIndex(fields[i].Index).Addr().Interface()
			o := v.origins[ptr]
			o.misspelt = true
			v.origins[ptr] = o
		}
	}
	return m.key, !m.broken
}

// fieldFor returns the index of the field that takes an entry, or -1.
func fieldFor(fields []keyedField, e entry) (index int) {
	index = -1
	for i, f := range fields {
		if f.key == e.name.key && (index < 0 || hasForm(f.Tag, "several") != e.value.is(yaml.ScalarNode)) {
			index = i
		}
	}
	return index
}

// section is mapping for a section that may be shortened to one of its fields.
func (v value) section(fields []keyedField) *mapping {
	if v.is(yaml.MappingNode) || isNull(v.node) {
		return v.mapping()
	}
	for _, f := range fields {
		name := value{v.decoder, f.key, v.node}
		if hasForm(f.Tag, "short") && len(f.Index) == 1 { // not that of an embedded section
			if hasForm(f.Tag, "unnamed") {
				return &mapping{value: v, entries: []entry{{name, v}}}
			}
			return &mapping{value: name, entries: []entry{{name, name}}}
		} else if hasForm(f.Tag, "list") && v.is(yaml.SequenceNode) {
			return &mapping{value: v, entries: []entry{{name, v}}}
		}
	}
	return v.mapping()
}

func (d *decoder) fieldsOf(t reflect.Type, tag reflect.StructTag) []keyedField {
	if d.keys[t] == nil {
		for _, f := range reflect.VisibleFields(t) {
			if key := f.Tag.Get("key"); key != "" {
				d.keys[t] = append(d.keys[t], keyedField{key, f})
			}
		}
	}
	if without := strings.Fields(tag.Get("without")); len(without) > 0 {
		return slices.DeleteFunc(slices.Clone(d.keys[t]), func(f keyedField) bool { return slices.Contains(without, f.key) })
	}
	return d.keys[t]
}
