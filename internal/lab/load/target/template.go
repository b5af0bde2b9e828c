package target

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Vars fill the placeholders of one request.
type Vars struct {
	Seq   int64
	Token string
	// Values are those of a Scope's names, by slot.
	Values [][]byte
	// uuid is drawn at first use, so that it is the same all over a request.
	uuid [16]byte
}

func (v *Vars) appendUUID(dst []byte) []byte {
	id := v.uuid[:]
	if v.uuid == [16]byte{} {
		binary.LittleEndian.PutUint64(id, rand.Uint64())
		binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
		id[6] = id[6]&0x0f | 0x40 // version 4, RFC 9562 section 5.4
		id[8] = id[8]&0x3f | 0x80
	}
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:size]), '-'), id[size:]
	}
	return hex.AppendEncode(dst, id)
}

type variable string

const (
	seqVar   variable = "seq"
	uuidVar  variable = "uuid"
	tokenVar variable = "token"
	// scopeVar is any name that a Scope knows.
	scopeVar variable = "scope"
)

// placeholder matches other tools' too, such as {{$guid}}, so that they are not sent by mistake.
var placeholder = regexp.MustCompile(`\{\{(!*) *([^{}"\n]{1,100}?) *\}\}`)

// Literal returns a template that stands for text as it is.
func Literal(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string { return "{{!" + found[2:] })
}

// EscapeAround applies escape to all of a template but its placeholders.
func EscapeAround(template string, escape func(string) string) string {
	var escaped string
	start := 0
	for _, match := range placeholder.FindAllStringSubmatchIndex(template, -1) {
		escaped += escape(template[start:match[0]])
		if found := template[match[0]:match[1]]; match[3] > match[2] {
			escaped += escape("{{" + found[3:])
		} else {
			escaped += found
		}
		start = match[1]
	}
	return escaped + escape(template[start:])
}

// A Scope returns the slot in Vars.Values that a placeholder's name stands for,
// or BuiltIn to leave the name its usual meaning.
type Scope func(name string) (slot int, err error)

// BuiltIn is the slot of {{seq}}, {{uuid}} and {{token}}.
const BuiltIn = -1

// A Template is text with placeholders. {{!name}} stands for the text {{name}}.
type Template struct{ pieces []piece }

// A piece is some text and then a variable, which may be empty.
type piece struct {
	text     []byte
	variable variable
	// slot and escape are set for scopeVar.
	slot   int
	escape escape
}

// Parse reads a template whose values are filled in as they are. s may be nil.
func (s Scope) Parse(text string) (Template, error) { return s.parse([]byte(text), always(verbatim)) }

func (s Scope) parse(text []byte, escapeAfter syntax) (Template, error) {
	var t Template
	start, binary := 0, !utf8.Valid(text)
	for _, match := range placeholder.FindAllSubmatchIndex(text, -1) {
		p, end := piece{text: text[start:match[0]]}, match[1]
		var err error
		if match[3] > match[2] {
			p.text, end = text[start:match[2]], match[2]+1
		} else {
			p.variable, p.slot, err = s.find(string(text[match[4]:match[5]]))
		}
		switch {
		case binary && (err != nil || p.variable == ""):
			continue // braces by chance
		case err != nil && bytes.Contains(bytes.TrimSpace(text), []byte("\n")):
			return t, fmt.Errorf("line %d of the body: %w", 1+bytes.Count(text[:match[0]], []byte("\n")), err)
		case err != nil:
			return t, err
		}
		p.escape = escapeAfter(p.text)
		t.pieces, start = append(t.pieces, p), end
	}
	if start < len(text) {
		t.pieces = append(t.pieces, piece{text: text[start:]})
	}
	return t, nil
}

func (s Scope) find(name string) (variable, int, error) {
	if s != nil {
		if slot, err := s(name); err != nil || slot != BuiltIn {
			return scopeVar, slot, err
		}
	}
	if v := variable(name); v == seqVar || v == uuidVar || v == tokenVar {
		return v, BuiltIn, nil
	}
	return "", 0, fmt.Errorf("%.40q is none of {{seq}}, {{uuid}} and {{token}}; write {{!name}} to send the text {{name}}", "{{"+name+"}}")
}

func (t Template) uses(v variable) bool {
	return slices.ContainsFunc(t.pieces, func(p piece) bool { return p.variable == v })
}

// Fixed returns a template that stands for any bytes, as they are.
func Fixed(text []byte) Template { return Template{[]piece{{text: text}}} }

// Empty reports whether t has neither text nor placeholders.
func (t Template) Empty() bool { return len(t.pieces) == 0 }

// Varies reports whether t has a placeholder.
func (t Template) Varies() bool {
	return slices.ContainsFunc(t.pieces, func(p piece) bool { return p.variable != "" })
}

// Sample returns t with a 1 for each placeholder, which keeps JSON valid inside quotes and out.
func (t Template) Sample() (text []byte) {
	for _, p := range t.pieces {
		if text = append(text, p.text...); p.variable != "" {
			text = append(text, '1')
		}
	}
	return text
}

// Append appends t, filled in, to dst.
func (t Template) Append(dst []byte, vars *Vars) []byte {
	for _, p := range t.pieces {
		dst = append(dst, p.text...)
		switch p.variable {
		case seqVar:
			dst = strconv.AppendInt(dst, vars.Seq, 10)
		case uuidVar:
			dst = vars.appendUUID(dst)
		case tokenVar:
			dst = append(dst, vars.Token...)
		case scopeVar:
			if p.slot < len(vars.Values) {
				dst = p.escape(dst, vars.Values[p.slot])
			}
		}
	}
	return dst
}

// Text returns t filled in.
func (t Template) Text(vars *Vars) string { return string(t.Append(nil, vars)) }

// Bytes returns t filled in, for reading only. Text that never varies is not
// copied; other text is built in *scratch, unless that is nil.
func (t Template) Bytes(scratch *[]byte, vars *Vars) []byte {
	if len(t.pieces) == 1 && t.pieces[0].variable == "" {
		return t.pieces[0].text
	}
	if scratch == nil {
		return t.Append(nil, vars)
	}
	*scratch = t.Append((*scratch)[:0], vars)
	return *scratch
}
