// Package specyaml writes a spec.Spec as a config file for people to read. Like the
// decoder in package config, it knows the keys only from the tags of the Spec's fields.
package specyaml

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/gateway/spec"
)

// An encoder turns values into nodes, in the shortest form that the decoder reads.
type encoder struct {
	// sections has the node of each struct, by its address.
	sections map[any]*yaml.Node
}

// A section's keys are written in this order, and then in that of their fields.
var (
	firstKeys = strings.Fields(`name address listeners host path methods when unless order internal exact servers
		files upstream redirect respond reroute strip_prefix replace_prefix rewrite rate burst in_flight by from to status upstreams variables`)
	lastKeys = strings.Fields("request_headers response_headers defaults routes")
)

func rank(key string) int {
	if i := slices.Index(firstKeys, key); i >= 0 {
		return i - len(firstKeys)
	}
	return slices.Index(lastKeys, key) + 1
}

func hasForm(tag reflect.StructTag, form string) bool {
	return slices.Contains(strings.Fields(tag.Get("form")), form)
}

func firstWord(tag reflect.StructTag, key string) *yaml.Node {
	word, _, _ := strings.Cut(tag.Get(key), " ")
	return plain(cmp.Or(word, "none"))
}

func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// name is text for a key, which the environment is not filled into.
func name(value string) *yaml.Node {
	n := plain(value)
	if slices.Contains([]string{"", "~", "null", "<<"}, strings.ToLower(value)) {
		n.Style = yaml.SingleQuotedStyle
	} else if strings.ContainsAny(value, "\n\r\t") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func text(value string) *yaml.Node { return name(strings.ReplaceAll(value, "${", "$${")) }

func (e *encoder) value(v reflect.Value, tag reflect.StructTag) *yaml.Node {
	switch v.Kind() {
	case reflect.Pointer:
		return e.value(v.Elem(), tag)
	case reflect.Struct:
		return e.section(v, tag)
	case reflect.Slice:
		return e.list(v, tag)
	case reflect.String:
		return text(v.String())
	case reflect.Int64:
		if v.Int() == spec.None {
			return firstWord(tag, "off")
		} else if v.Type() == reflect.TypeFor[time.Duration]() {
			return plain(Duration(time.Duration(v.Int())))
		}
		return plain(size(v.Int()))
	}
	return plain(fmt.Sprint(v))
}

// Duration writes d exactly, in the largest unit that divides it.
func Duration(d time.Duration) string {
	names := []string{"d", "h", "m", "s"}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if d > 0 && d%unit == 0 {
			return strconv.FormatInt(int64(d/unit), 10) + names[i]
		}
	}
	return d.String()
}

func size(n int64) string {
	unit := ""
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if n != 0 && n%1024 == 0 {
			n, unit = n/1024, larger
		}
	}
	return strconv.FormatInt(n, 10) + unit
}

func isOff(v reflect.Value) bool {
	return v.Kind() == reflect.Struct && v.FieldByName("Off").IsValid() && v.FieldByName("Off").Bool()
}

func (e *encoder) section(v reflect.Value, tag reflect.StructTag) *yaml.Node {
	if isOff(v) {
		return firstWord(tag, "off")
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(v.Type()), func(f reflect.StructField) bool {
		value := v.FieldByIndex(f.Index)
		return f.Tag.Get("key") == "" || value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
	})
	slices.SortStableFunc(fields, func(a, b reflect.StructField) int { return rank(a.Tag.Get("key")) - rank(b.Tag.Get("key")) })
	n := &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range fields {
		n.Content = append(n.Content, plain(f.Tag.Get("key")), e.value(v.FieldByIndex(f.Index), f.Tag))
	}
	switch {
	case len(fields) == 0 && tag.Get("on") != "":
		n = firstWord(tag, "on")
	case len(fields) == 1 && len(fields[0].Index) == 1 && hasForm(fields[0].Tag, "short") && n.Content[1].Kind != yaml.MappingNode:
		n = n.Content[1]
	}
	e.sections[v.Addr().Interface()] = n
	return n
}

func (e *encoder) list(v reflect.Value, tag reflect.StructTag) *yaml.Node {
	if v.Len() == 1 && isOff(v.Index(0)) {
		return firstWord(tag, "off")
	}
	if named := hasForm(tag, "named"); named || hasForm(tag, "pairs") && !hasForm(tag, "several") {
		n := &yaml.Node{Kind: yaml.MappingNode}
		for i := range v.Len() {
			item, rest := v.Index(i), v.Index(i).Field(1)
			if named || item.NumField() > 2 {
				rest = item
			}
			n.Content = append(n.Content, name(item.Field(0).String()), e.value(rest, ""))
		}
		return n
	}
	var itemTag reflect.StructTag
	if hasForm(tag, "maps") {
		itemTag = `form:"pairs"`
	}
	n := &yaml.Node{Kind: yaml.SequenceNode}
	for i := range v.Len() {
		n.Content = append(n.Content, e.value(v.Index(i), itemTag))
	}
	isTopLevel := v.Type() == reflect.TypeFor[[]spec.Route]() || v.Type() == reflect.TypeFor[[]spec.Listener]()
	if v.Len() == 1 && !isTopLevel && !hasForm(tag, "several") && n.Content[0].Kind != yaml.SequenceNode {
		return n.Content[0]
	}
	return n
}
