package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/format/spelling"
)

// A position is a place in a file. Lines count from 1.
type position struct{ line, column int }

// A problem has a position if its field came from a file, and else the field's path.
type problem struct {
	position
	spec.FieldError
}

func (p position) problem(message string) problem {
	return problem{p, spec.FieldError{Message: message}}
}

// problems is a set, because an anchor's content is read once for each alias.
type problems struct {
	list     []problem
	set      map[problem]struct{}
	overflow bool
	added    int // repeats included
}

func (p *problems) add(next problem) {
	p.added++
	if _, known := p.set[next]; known {
		return
	}
	if len(p.set) == maxProblems {
		p.overflow = true
		return
	}
	if p.set == nil {
		p.set = map[problem]struct{}{}
	}
	p.set[next], p.list = struct{}{}, append(p.list, next)
}

// report returns the problems in the file's order, or else in the order found.
func (p *problems) report(file string) (all spec.Errors) {
	if file != "" {
		slices.SortFunc(p.list, func(a, b problem) int {
			return cmp.Or(a.line-b.line, a.column-b.column, strings.Compare(a.Message, b.Message))
		})
	}
	for _, each := range p.list {
		if each.line > 0 {
			each.Field = fmt.Sprintf("%s:%d:%d", file, each.line, each.column)
		}
		all = append(all, each.FieldError)
	}
	if p.overflow {
		all = append(all, spec.FieldError{Field: file, Message: fmt.Sprintf("there are more than these %d; fix them and check again", maxProblems)})
	}
	return all
}

var urlCredentials = regexp.MustCompile(`^(\w+://)?[^/@]*:[^/@]*@`)

// quote makes the user's text fit for a message: short, escaped and without a
// URL's password.
func quote(text string) string {
	const longest = 80
	text = urlCredentials.ReplaceAllString(text, "${1}...@")
	if strings.HasPrefix(text, "-----BEGIN") {
		text = "-----BEGIN..."
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}

// suggest returns advice for a word that is not among the known ones.
func suggest(word string, known []string) string {
	if meant := spelling.Nearest(word, known); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	const mostListed = 24
	if len(known) > mostListed {
		known = append(known[:mostListed:mostListed], "another that is defined")
	}
	return "use " + format.List(known, "or")
}
