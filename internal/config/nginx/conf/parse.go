// Package conf reads the syntax of nginx's config files, and follows their includes.
// It splits words exactly as nginx does, and knows no directive but include.
package conf

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const maxNesting = 64

// A Position is a line of a file. Lines count from 1.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an error that starts with the position.
func (p Position) Errorf(format string, args ...any) error {
	return fmt.Errorf("%v: %w", p, fmt.Errorf(format, args...))
}

// A Directive is a name and its arguments, without quotes and escapes.
type Directive struct {
	Position
	Name string
	Args []string
	// Block is nil unless the directive has braces.
	Block []*Directive
	// Unread is why an include could not be followed. Those that were are replaced by their files.
	Unread error
}

func (d *Directive) String() string { return strings.Join(append([]string{d.Name}, d.Args...), " ") }

// A parser reads one file.
type parser struct {
	Position
	rest string
}

func parse(file, text string) ([]*Directive, error) {
	p := &parser{Position{file, 1}, text}
	return p.block(nil, 0)
}

// block reads up to the brace that closes parent, or to the end if that is nil.
func (p *parser) block(parent *Directive, depth int) ([]*Directive, error) {
	if depth > maxNesting {
		return nil, p.Errorf("blocks are nested more than %d deep", maxNesting)
	}
	all := []*Directive{}
	for {
		p.skipSpace()
		switch {
		case p.rest == "" && parent == nil:
			return all, nil
		case p.rest == "":
			return nil, parent.Errorf(`the block of %.40q has no closing "}"`, parent.Name)
		case p.rest[0] == '}' && parent == nil:
			return nil, p.Errorf(`this "}" closes no block`)
		case p.rest[0] == '}':
			p.take(1)
			return all, nil
		}
		d, err := p.directive(depth)
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
}

var (
	templateTag = regexp.MustCompile(`^(?:\{\{.*?\}\}|\{%.*?%\}|<%.*?%>)`)
	hasCode     = regexp.MustCompile(`_by_lua_block$`)
)

func (p *parser) directive(depth int) (*Directive, error) {
	d := &Directive{Position: p.Position}
	for words := 0; ; words++ {
		p.skipSpace()
		if strings.HasPrefix(p.rest, "{") || strings.HasPrefix(p.rest, "<%") {
			if tag := templateTag.FindString(p.rest); tag != "" {
				return nil, p.Errorf("%.60q belongs to a template; import the file that the template produces", tag)
			}
		}
		switch {
		case p.rest == "" || p.rest[0] == '}':
			return nil, d.Errorf(`%.40q has no ";" at its end`, d.Name)
		case words == 0 && (p.rest[0] == ';' || p.rest[0] == '{'):
			return nil, p.Errorf("this %q follows no directive", p.rest[:1])
		case p.rest[0] == ';':
			p.take(1)
			return d, nil
		case p.rest[0] == '{' && hasCode.MatchString(d.Name):
			d.Block = []*Directive{}
			return d, p.skipLua(d)
		case p.rest[0] == '{':
			p.take(1)
			var err error
			d.Block, err = p.block(d, depth+1)
			return d, err
		}
		word, err := p.word()
		if err != nil {
			return nil, err
		}
		if words == 0 {
			d.Name = word
		} else {
			d.Args = append(d.Args, word)
		}
	}
}

func (p *parser) take(n int) string {
	taken := p.rest[:n]
	p.rest, p.Line = p.rest[n:], p.Line+strings.Count(taken, "\n")
	return taken
}

func (p *parser) skipLine() {
	line, _, _ := strings.Cut(p.rest, "\n")
	p.take(len(line))
}

func (p *parser) skipSpace() {
	for {
		p.take(len(p.rest) - len(strings.TrimLeft(p.rest, " \t\n")))
		if !strings.HasPrefix(p.rest, "#") {
			return
		}
		p.skipLine()
	}
}

var unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

func (p *parser) word() (word string, err error) {
	start := p.Position
	if quote := p.rest[0]; quote == '"' || quote == '\'' {
		end := closingQuote(p.rest)
		if end < 0 {
			return "", start.Errorf("the quote that starts here is never closed")
		}
		word = p.take(end + 1)[1:end]
		if p.rest != "" && !strings.Contains(" \t\n;{)", p.rest[:1]) {
			return "", start.Errorf(`the quote that starts here is followed by %.1q; it may lack its end, or a ";"`, p.rest)
		}
	} else {
		word = p.take(bareWordEnd(p.rest))
		if i := strings.IndexAny(word, "\u00a0“”‘’"); i >= 0 {
			r, _ := utf8.DecodeRuneInString(word[i:])
			return "", start.Errorf("%.40q has the character %U, as text from a web page may; use plain spaces and quotes", word, r)
		}
	}
	if strings.ContainsRune(word, utf8.RuneError) {
		return "", start.Errorf("%.40q is not UTF-8; save the file as UTF-8", word)
	}
	return unescape.Replace(word), nil
}

// closingQuote returns the index of the quote that ends the one at the start of text, or -1.
func closingQuote(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i
		}
	}
	return -1
}

// bareWordEnd lets a word go on through "#" and "}", and through the "{" of "${".
func bareWordEnd(text string) int {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\', strings.HasPrefix(text[i:], "${"):
			i++
		case c == ' ' || c == '\t' || c == '\n' || c == ';' || c == '{':
			return i
		}
	}
	return len(text)
}

var longBracket = regexp.MustCompile(`^(?:--)?\[(=*)\[`)

// skipLua passes over a block of Lua, whose strings and comments may hold braces.
func (p *parser) skipLua(d *Directive) error {
	for depth := 0; p.rest != ""; {
		switch c := p.rest[0]; {
		case c == '{':
			depth++
			p.take(1)
		case c == '}':
			p.take(1)
			depth--
			if depth == 0 {
				return nil
			}
		case c == '"' || c == '\'':
			p.take(max(closingQuote(p.rest), 0) + 1)
		case (c == '[' || c == '-') && longBracket.MatchString(p.rest):
			_, after, _ := strings.Cut(p.rest, "]"+longBracket.FindStringSubmatch(p.rest)[1]+"]")
			p.take(len(p.rest) - len(after))
		case strings.HasPrefix(p.rest, "--"):
			p.skipLine()
		default:
			p.take(1)
		}
	}
	return d.Errorf(`the block of %.40q has no closing "}"`, d.Name)
}
