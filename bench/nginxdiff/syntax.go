package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A file is the text of a config, and the edits to make in it. It is not read with the importer's
// parser, and is edited in place, so that a mistake of that parser cannot reach nginx as well.
// Edits keep every directive on its line.
type file struct {
	path, text string
	edits      []edit
}

type span struct{ start, end int }

type edit struct {
	span
	text string
}

// A directive is a name, its arguments without quotes, and perhaps a block.
type directive struct {
	name   string
	args   []string
	block  []*directive
	parent *directive
	// id numbers the directives of a config in order.
	id int

	file *file
	line int
	span
	argSpans []span
	// inside is the offset after the opening brace, or 0 without a block.
	inside int
}

var (
	token = regexp.MustCompile(`(?s)^(?:\s+|#[^\n]*|[;{}]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:\\.|\$\{|[^\s;{"'])(?:\\.|\$\{|[^\s;{])*)`)

	unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")
	escape   = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`)
)

// parse returns a nameless directive whose block is the file's.
func (f *file) parse() (*directive, error) {
	top := &directive{file: f}
	block, line := top, 1
	var d *directive
	for at := 0; at < len(f.text); {
		text := token.FindString(f.text[at:])
		here := span{at, at + len(text)}
		switch {
		case text == "":
			return nil, fmt.Errorf("%s:%d: a quote is never closed", f.path, line)
		case text[0] == '#' || strings.TrimSpace(text) == "":
		case text == ";" && d != nil:
			d.end, d = here.end, nil
		case text == "{" && d != nil && strings.HasSuffix(d.name, "_by_lua_block"):
			here.end = closingBrace(f.text, at) + 1
			d.end, d = here.end, nil
		case text == "{" && d != nil:
			d.inside = here.end
			block, d = d, nil
		case text == "}" && d == nil && block != top:
			block.end, block = here.end, block.parent
		case text == ";" || text == "{" || text == "}":
			return nil, fmt.Errorf("%s:%d: unexpected %q", f.path, line, text)
		case d == nil:
			d = &directive{name: unquote(text), parent: block, file: f, line: line, span: here}
			block.block = append(block.block, d)
		default:
			d.args, d.argSpans = append(d.args, unquote(text)), append(d.argSpans, here)
		}
		line += strings.Count(f.text[at:here.end], "\n")
		at = here.end
	}
	if open := cmp.Or(d, block); open != top {
		return nil, fmt.Errorf("%s:%d: %q never ends", f.path, open.line, open.name)
	}
	return top, nil
}

// closingBrace returns the index of the brace that closes the one at open, or else the last index.
func closingBrace(text string, open int) int {
	for i, depth := open, 0; i < len(text); i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return len(text) - 1
}

func unquote(word string) string {
	if word[0] == '"' || word[0] == '\'' {
		word = word[1 : len(word)-1]
	}
	return unescape.Replace(word)
}

// edited returns the text with the edits made. One that lies within another is void.
func (f *file) edited() string {
	slices.SortStableFunc(f.edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var b strings.Builder
	at := 0
	for _, e := range f.edits {
		if e.start >= at {
			b.WriteString(f.text[at:e.start] + e.text + strings.Repeat("\n", strings.Count(f.text[e.start:e.end], "\n")))
			at = e.end
		}
	}
	return b.String() + f.text[at:]
}

func (f *file) replace(s span, text string) { f.edits = append(f.edits, edit{s, text}) }

// setArg replaces an argument, or removes it if value is empty. It may be called once for each.
func (d *directive) setArg(i int, value string) {
	if value == d.args[i] {
		return
	}
	d.args[i] = value
	if strings.ContainsAny(value, " \t\n;{}#\"'\\") {
		value = `"` + escape.Replace(value) + `"`
	}
	d.file.replace(d.argSpans[i], value)
}

func (d *directive) addArg(word string)  { d.file.replace(span{d.end - 1, d.end - 1}, " "+word) }
func (d *directive) drop()               { d.file.replace(d.span, "") }
func (d *directive) precede(text string) { d.file.replace(span{d.start, d.start}, text+" ") }

// begin puts text at the start of the directive's block.
func (d *directive) begin(text string) { d.file.replace(span{d.inside, d.inside}, " "+text) }

// arg returns an argument, or "" if there is no such argument or directive. The last is -1.
func (d *directive) arg(i int) string {
	if d == nil || i >= len(d.args) || -i > len(d.args) {
		return ""
	}
	return d.args[(i+len(d.args))%len(d.args)]
}

// option returns the value of an argument such as zone=one.
func (d *directive) option(name string) string {
	for _, arg := range d.args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}

func (d *directive) has(arg string) bool { return slices.Contains(d.args, arg) }

// is reports whether the directive has one of the names. A name that starts with _ is an ending.
func (d *directive) is(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return d.name == name || name[0] == '_' && strings.HasSuffix(d.name, name)
	})
}

// isEntry reports whether d is a row of a table, and so only looks like a directive.
func (d *directive) isEntry() bool {
	return d.parent != nil && d.parent.is("map", "geo", "split_clients", "types", "charset_map")
}

// own returns the directives with those names in the block itself.
func (d *directive) own(names ...string) []*directive {
	return slices.DeleteFunc(slices.Clone(d.block), func(child *directive) bool { return !child.is(names...) })
}

// find returns the directives with those names at any depth, or all of them if there are no names.
func (d *directive) find(names ...string) (found []*directive) {
	for _, child := range d.block {
		if len(names) == 0 || child.is(names...) && !child.isEntry() {
			found = append(found, child)
		}
		found = append(found, child.find(names...)...)
	}
	return found
}

// inherited returns the directives with those names in the nearest block that has any.
func (d *directive) inherited(names ...string) []*directive {
	for ; d != nil; d = d.parent {
		if found := d.own(names...); len(found) > 0 {
			return found
		}
	}
	return nil
}

// setting returns the directive that is in effect in the block, or nil.
func (d *directive) setting(names ...string) *directive { return first(d.inherited(names...)) }

// isOn reports whether a setting is in effect in the block, with any value but off.
func (d *directive) isOn(names ...string) bool {
	s := d.setting(names...)
	return s != nil && s.arg(0) != "off"
}

func first[T any](list []T) (item T) {
	if len(list) > 0 {
		return list[0]
	}
	return item
}

// unique returns the list without repeats, in its order.
func unique[T comparable](list []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
