package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/load/target"
)

// A search is text that a body must hold, or must not.
type search struct {
	text   target.Template
	wanted bool
	failed error
}

// A taker is a checked Take.
type taker struct {
	Take
	slot    int
	path    string // JSON, as gjson spells it
	pattern *regexp.Regexp
	failed  error
}

// checks works out what a step asks of its reply. A failure names the line and
// not the text, which may be a secret, since results are shared.
func (c *compiler) checks(a *Action, step *Step, node *yaml.Node) error {
	for i, text := range slices.Concat(step.Expect.Contains, step.Expect.Lacks) {
		template, err := c.scope(node).Parse(text)
		if err != nil {
			return err
		}
		s := search{template, true, fmt.Errorf("%s: the body lacks what line %d expects", a.Name, find(node, "expect", "contains").Line)}
		if i >= len(step.Expect.Contains) {
			s = search{template, false, fmt.Errorf("%s: the body has what line %d forbids", a.Name, find(node, "expect", "lacks").Line)}
		}
		a.searches, a.ReadsBody = append(a.searches, s), true
	}
	for _, name := range slices.Sorted(maps.Keys(step.Take)) {
		at := find(node, "take", name)
		if err := checkName(at, name); err != nil {
			return err
		}
		if _, isData := c.Data[name]; isData {
			return failAt(at, "%q names data already; take the value by another name", name)
		}
		t, err := newTaker(step.Take[name])
		if err != nil {
			return failAt(at, "%w", err)
		}
		t.slot, t.failed = c.slot(name), fmt.Errorf("%s: the reply has nothing to take for {{%s}}", a.Name, name)
		a.takes, a.ReadsBody = append(a.takes, t), a.ReadsBody || t.Header == "" && t.Cookie == ""
		c.taken = append(c.taken, name)
	}
	return nil
}

var (
	jsonPath = regexp.MustCompile(`^(\.[^.\[\]*]+|\[\d+\]|\["[^"]+"\]|\['[^']+'\])+$`)
	jsonKey  = regexp.MustCompile(`\.([^.\[]+)|\[(\d+)\]|\["([^"]+)"\]|\['([^']+)'\]`)
)

func newTaker(take Take) (t taker, err error) {
	t.Take = take
	sources := slices.DeleteFunc([]string{t.JSON, t.Header, t.Cookie}, func(s string) bool { return s == "" })
	if len(sources) > 1 || take == (Take{}) {
		return t, errors.New("take a value from one place, as in {json: items[0].id}, {header: Location} or {cookie: csrf}")
	}
	if t.JSON != "" {
		path := t.JSON
		if strings.HasPrefix(path, "$.") || strings.HasPrefix(path, "$[") {
			path = path[1:]
		} else if path[0] != '.' && path[0] != '[' {
			path = "." + path
		}
		if !jsonPath.MatchString(path) {
			return t, fmt.Errorf("%.80q is not a path to one value; write keys and indexes, as in items[0].id", t.JSON)
		}
		var keys []string
		for _, match := range jsonKey.FindAllStringSubmatch(path, -1) {
			keys = append(keys, gjson.Escape(strings.Join(match[1:], "")))
		}
		t.path = strings.Join(keys, ".")
	}
	if t.Pattern != "" {
		if t.pattern, err = regexp.Compile(t.Pattern); err == nil && t.pattern.NumSubexp() > 1 {
			err = errors.New("a pattern has at most one group; write the others as (?:...)")
		}
	}
	return t, err
}

// find appends the value to dst.
func (t *taker) find(dst []byte, fields httpmsg.Fields, cookies jar, body []byte) ([]byte, bool) {
	value := body
	switch {
	case t.Header != "":
		value = fields.Get(t.Header)
	case t.Cookie != "":
		value = cookies.value(t.Cookie)
	case t.JSON != "":
		found := gjson.GetBytes(body, t.path)
		if value = append(dst, found.Str...); found.Type != gjson.String && found.Type != gjson.Null {
			value = append(dst, found.Raw...) // a long id would lose digits as a number
		}
	}
	if t.pattern != nil {
		match := t.pattern.FindSubmatch(value)
		if match == nil {
			return dst, false
		}
		value = match[len(match)-1]
	}
	return append(dst, value...), len(value) > 0
}

// Check holds a reply against what a expects, and takes its values. The body has
// no content coding, and is needed only if a.ReadsBody.
func (s *Session) Check(a *Action, fields httpmsg.Fields, body []byte) error {
	for _, search := range a.searches {
		if bytes.Contains(body, search.text.Bytes(&s.scratch, &s.Vars)) != search.wanted {
			return search.failed
		}
	}
	for i := range a.takes {
		t := &a.takes[i]
		var ok bool
		if s.Vars.Values[t.slot], ok = t.find(s.Vars.Values[t.slot][:0], fields, s.cookies, body); !ok {
			return t.failed
		}
	}
	return nil
}
