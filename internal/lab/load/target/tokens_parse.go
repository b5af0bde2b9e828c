package target

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	tokenHeading = regexp.MustCompile(`(?i)^((access|(x-)?api|(x-)?auth|bearer|id|jwt|oauth|refresh|session|user)[ _-]?)?(token|jwt|key|bearer|authorization|credential)s?$`)
	// assignment is a line of a .env file. Base64 has = only at its end.
	assignment = regexp.MustCompile(`^(export +)?[A-Z0-9_]*(TOKEN|KEY|JWT|SECRET)[A-Z0-9_]*=[^=]`)
	// credentialName may be a heading, or a token that someone made up for a test.
	credentialName = regexp.MustCompile(`(?i)^[\pL_ .]*(token|jwt|key|secret|password|session|cookie|auth|value|[ _.]id)s?:?$`)
	plainWords     = regexp.MustCompile(`^[\pL_ -]+$`)
)

type tokenLine struct {
	number int
	text   string
}

// parseTokens reads one token a line, or the column of a table that has a
// heading such as "token".
func parseTokens(path, text string) ([]string, error) {
	var lines []tokenLine
	for i, raw := range strings.Split(text, "\n") {
		if line := trimLine([]byte(raw)); strings.Trim(line, ",;") != "" && line[0] != '#' {
			lines = append(lines, tokenLine{i + 1, line})
		}
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s: there are no tokens; write one a line", path)
	}
	first := lines[0]
	table := tokenTable{delimiter: ',', width: 1}
	if headed, ok := tableUnder(first.text); ok {
		table = headed
		lines = slices.DeleteFunc(lines, func(l tokenLine) bool { return l.text == first.text })
		if len(lines) == 0 {
			return nil, fmt.Errorf("%s:%d: this is a heading, with no tokens under it", path, first.number)
		}
	} else if looksLikeHeading(first.text, lines[1:]) {
		return nil, fmt.Errorf("%s:%d: this looks like a heading; start it with #, or put it in quotes if it is a token", path, first.number)
	}
	tokens := make([]string, len(lines))
	for i, line := range lines {
		var err error
		if tokens[i], err = table.token(line.text); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, line.number, err)
		}
	}
	return tokens, nil
}

// looksLikeHeading reports a word above lines that are all long and random, or the
// name of a credential above lines that are all unlike it.
func looksLikeHeading(first string, rest []tokenLine) bool {
	allRandom := !slices.ContainsFunc(rest, func(l tokenLine) bool {
		return len(l.text) < max(16, len(first)+4) || plainWords.MatchString(l.text)
	})
	allUnlike := !slices.ContainsFunc(rest, func(l tokenLine) bool { return credentialName.MatchString(strings.TrimRight(l.text, "0123456789_-")) })
	return len(rest) > 0 && (plainWords.MatchString(first) && allRandom || credentialName.MatchString(first) && allUnlike)
}

// A tokenTable says which of a line's cells is the token.
type tokenTable struct {
	delimiter     rune
	width, column int
}

func tableUnder(heading string) (tokenTable, bool) {
	for _, delimiter := range ",;\t|" {
		cells := splitCells(heading, delimiter)
		if i := slices.IndexFunc(cells, tokenHeading.MatchString); i >= 0 && !slices.ContainsFunc(cells[i+1:], tokenHeading.MatchString) {
			return tokenTable{delimiter, len(cells), i}, true
		}
	}
	return tokenTable{}, false
}

// splitCells returns nil for a line whose quotes do not match.
func splitCells(line string, delimiter rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.TrimLeadingSpace = delimiter, delimiter != '\t'
	cells, err := reader.Read()
	if err != nil {
		return nil
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (t tokenTable) token(line string) (string, error) {
	cells := splitCells(line, t.delimiter)
	switch {
	case t.width == 1 && assignment.MatchString(line):
		return "", errors.New("this line sets a variable; write only its value, or put the line in quotes if all of it is the token")
	case cells == nil || t.width == 1 && strings.ContainsAny(line[:1], "[{"):
		return "", errors.New("this is not a token; write one a line, with no JSON or stray quotes around it")
	case t.width == 1 && (len(cells) > 1 || len(splitCells(line, ';')) > 1):
		return "", errors.New(`this line has several columns; head the right one "token", or put a token that holds , or ; in quotes`)
	case len(cells) > t.width || len(cells) <= t.column || cells[t.column] == "":
		return "", errors.New("this line has no token under the heading, or more columns than it")
	}
	token := cells[t.column]
	if tokenHeading.MatchString(token) {
		return "", errors.New("this is a heading, and not the first line; start any title above it with #")
	}
	if words := strings.Fields(token); len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
		token = words[1]
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("a token is printable ASCII with no spaces; write one a line")
	}
	return token, nil
}
