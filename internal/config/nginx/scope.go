package nginx

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// A scope is a block whose settings apply to requests: http, server, location, if or limit_except.
type scope struct {
	*directive
	parent *scope
	own    map[string][]*directive
	// inner has the scopes of the blocks in this one.
	inner map[*directive]*scope
	// singles has the directives of which the block may have only one.
	singles map[string]*directive
	// gaps could have kept clients out of the block, and cannot be carried over.
	gaps []*flaw
	// unserved is set if the block's responses come from a module that Plateau lacks.
	unserved *flaw
}

// all returns the directives with these names, in the file's order. As in nginx, a block
// inherits them only if it has none of its own.
func (s *scope) all(names ...string) []*directive {
	for ; s != nil; s = s.parent {
		if len(names) == 1 && s.own[names[0]] != nil {
			return s.own[names[0]]
		}
		if slices.ContainsFunc(names, func(name string) bool { return s.own[name] != nil }) {
			return filter(s.Block, func(d *directive) bool { return slices.Contains(names, d.Name) })
		}
	}
	return nil
}

// get returns the directive that is in effect, or nil.
func (s *scope) get(names ...string) *directive { return last(s.all(names...)) }

// arg returns the first argument of the directive that is in effect.
func (s *scope) arg(name, fallback string) string {
	if d := s.get(name); d != nil {
		return d.Args[0]
	}
	return fallback
}

// args returns the arguments of all the directives that are in effect.
func (s *scope) args(name string) (args []string) {
	for _, d := range s.all(name) {
		args = append(args, d.Args...)
	}
	return args
}

func (s *scope) isOn(name string) bool  { return strings.EqualFold(s.arg(name, ""), "on") }
func (s *scope) isOff(name string) bool { return strings.EqualFold(s.arg(name, ""), "off") }

// allGaps returns those of the block and of the blocks around it.
func (s *scope) allGaps() (gaps []*flaw) {
	for ; s != nil; s = s.parent {
		gaps = append(gaps, s.gaps...)
	}
	return gaps
}

// walk calls visit for each directive in a block, at any depth.
func walk(block []*directive, visit func(*directive)) {
	for _, d := range block {
		visit(d)
		walk(d.Block, visit)
	}
}

// contains reports whether a block has a directive with one of the names, at any depth.
func contains(block []*directive, names ...string) bool {
	return slices.ContainsFunc(block, func(d *directive) bool { return slices.Contains(names, d.Name) || contains(d.Block, names...) })
}

// option returns the value of an argument such as weight=2.
func option(args []string, name string) (value string) {
	for _, arg := range args {
		if rest, ok := strings.CutPrefix(arg, name+"="); ok {
			value = rest
		}
	}
	return value
}

// timeout returns the time of the directive in effect, or zero. None is longer than Plateau's limit.
func (s *scope) timeout(name string) time.Duration {
	d, _ := parseTime(s.arg(name, ""))
	return min(d, year)
}

func (s *scope) size(name, fallback string) int64 {
	n, _ := parseSize(s.arg(name, fallback))
	return n
}

func (s *scope) number(name string, fallback int) int {
	if n, err := strconv.Atoi(s.arg(name, "")); err == nil {
		return n
	}
	return fallback
}
