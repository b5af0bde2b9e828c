package target

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"example.com/plateau/internal/files/textfile"
)

const maxFileSize = 64 << 20

// ReadFile reads targets in either of vegeta's formats, and tells them apart
// by their first character. The path "-" stands for stdin.
func ReadFile(path string, stdin io.Reader) ([]Target, error) {
	read := func(path string) ([]byte, error) { return textfile.Read(path, maxFileSize) }
	if path == "-" {
		path, read = "stdin", func(string) ([]byte, error) { return readStream(stdin) }
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	parse := parseLines
	if opensJSON.Match(text) {
		parse = parseJSON
	}
	targets, err := parse(path, text)
	if err == nil && len(targets) == 0 {
		err = fmt.Errorf(`%s: there are no targets; write one a line, as in "GET http://localhost:8080/"`, path)
	}
	return targets, err
}

func readStream(stdin io.Reader) ([]byte, error) {
	text, err := textfile.ReadFrom(stdin, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	return text, nil
}

var (
	opensJSON = regexp.MustCompile(`^(\s|(#|//).*\n)*[{\[]`)
	// A header's name ends in a colon, so "Referer: http://a/" does not match.
	requestLine = regexp.MustCompile(`^(?:([\w-]+)[\s\p{Zs}]+)?(\w+://.*?)(?:\s+HTTP/[\d.]+)?(?:\s+#.*)?$`)
	methodFirst = regexp.MustCompile(`^[A-Z]+\s+[^\s:]`)
	// bareAddress is a URL without its scheme, which would pass for a header.
	bareAddress = regexp.MustCompile(`^[\w.-]+:\d+[/?]|^(localhost|\w+(\.[\w-]+)+):\d+$`)
	weightFirst = regexp.MustCompile(`(?i)^[\d.]+[%x]?[\s,;]+(\w+[\s,;]+)?\w+://|^weight\s*[:=]`)
	weightLast  = regexp.MustCompile(`(?i)^\S+\s+(weight\W*|x)?[\d.]+[%x]?$`)
	siegeForm   = regexp.MustCompile(`://\S+\s+(GET|POST|PUT|PATCH|DELETE)\b`)
)

// parseLines reads a request line, then its headers and "@file" for its body,
// then the next request line.
func parseLines(path string, text []byte) ([]Target, error) {
	var targets []Target
	bodies := bodyFiles{dir: filepath.Dir(path), read: map[string][]byte{}}
	number := 0
	for raw := range bytes.Lines(text) {
		number++
		line := trimLine(raw)
		if line == "" || line[0] == '#' {
			continue
		}
		source := fmt.Sprintf("%s:%d", path, number)
		var err error
		switch match := requestLine.FindStringSubmatch(line); {
		case weightFirst.MatchString(line) || match != nil && weightLast.MatchString(match[2]):
			err = errors.New("targets have no weights; repeat the line, or give flows a weight in a --scenario")
		case match != nil && siegeForm.MatchString(match[2]):
			err = errors.New(`the method goes first, as in "POST http://localhost:8080/", and the body in a file named on the next line, as in "@body.json"`)
		case match != nil && strings.ContainsFunc(placeholder.ReplaceAllString(match[2], ""), unicode.IsSpace):
			err = errors.New("nothing may follow the URL; write a space in it as %20, and each header on a line of its own")
		case match != nil:
			targets = append(targets, Target{Method: match[1], URL: match[2], Source: source})
		case len(targets) == 0 || methodFirst.MatchString(line) || bareAddress.MatchString(line):
			err = errors.New(`expected a method and a whole URL, as in "GET http://localhost:8080/"`)
		default:
			err = targets[len(targets)-1].addLine(line, &bodies)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	return targets, nil
}

// trimLine also drops the byte order marks that joining files leaves behind.
func trimLine(raw []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(raw), "\uFEFF"))
}

func (t *Target) addLine(line string, bodies *bodyFiles) (err error) {
	switch {
	case line[0] == '{' || line[0] == '[':
		return errors.New(`a body goes in a file of its own, named on a line like "@body.json"`)
	case line[0] == '@' && t.Body != nil:
		return errors.New("this request has a body already")
	case line[0] == '@':
		t.Body, err = bodies.get(strings.TrimSpace(line[1:]))
		return err
	}
	field, err := ParseField(line)
	t.Header = append(t.Header, field)
	return err
}

// bodyFiles reads each file once, however many targets name it.
type bodyFiles struct {
	dir  string
	read map[string][]byte
	size int
}

// get looks in the working directory, as vegeta does, then beside the targets.
func (b *bodyFiles) get(name string) ([]byte, error) {
	if body, ok := b.read[name]; ok {
		return body, nil
	}
	body, err := ReadBody(name)
	if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(name) {
		body, err = ReadBody(filepath.Join(b.dir, name))
	}
	if b.size += len(body); b.size > MaxBody {
		return nil, errBodyTooLarge
	}
	b.read[name] = body
	return body, err
}
