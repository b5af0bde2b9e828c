package tokenlist

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"

	"example.com/plateau/internal/files/textfile"
)

const (
	maxFileSize = 64 << 20
	versionLine = "version 1"
)

// A File is the content of a list file. It never changes.
type File struct {
	ids      map[string]idEntry
	subjects map[string][]Entry
}

type idEntry struct {
	kind  Kind
	until time.Time
}

// ReadFile reads a list file. An error starts with the path, and quotes nothing
// from the file, where somebody may have pasted a token.
func ReadFile(path string) (*File, error) {
	text, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return parseFile(path, text)
}

func parseFile(path string, text []byte) (*File, error) {
	f := &File{ids: map[string]idEntry{}, subjects: map[string][]Entry{}}
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		if err := f.addLine(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	return f, nil
}

func (f *File) addLine(line string) error {
	words, err := SplitWords(line)
	if err != nil || len(words) == 0 {
		return err
	}
	if strings.EqualFold(words[0], "version") {
		if !slices.Equal(words[1:], []string{"1"}) {
			return errors.New("this plateau reads only version 1 of the format")
		}
		return nil
	}
	e, err := parseEntry(words)
	if err != nil {
		return err
	}
	f.add(e)
	// The line is read again, and not the name, so that an escape such as \u00a0 is exact.
	if plain := asItLooks(line); plain != line {
		words, _ = SplitWords(plain)
	}
	if len(words) > 2 {
		if other, ok := e.renamed(words[2]); ok {
			f.add(other)
		}
	}
	return nil
}

func (f *File) add(e Entry) {
	if e.Kind == DenySubject {
		f.subjects[e.Name] = append(f.subjects[e.Name], e)
	} else {
		f.ids[e.Name] = idEntry{e.Kind, e.Until}
	}
}

// SplitWords splits at spaces, up to a word that starts with #. A word in double
// quotes has Go's escapes.
func SplitWords(line string) (words []string, err error) {
	for {
		line = strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		if line == "" || line[0] == '#' {
			return words, nil
		}
		var word string
		if line[0] == '"' {
			quoted, err := strconv.QuotedPrefix(line)
			if err != nil {
				return nil, errors.New(`a quote is not closed, or a backslash in it is not doubled`)
			}
			word, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			line = line[len(quoted):]
		} else {
			end := strings.IndexFunc(line, unicode.IsSpace)
			if end < 0 {
				end = len(line)
			}
			// Taken as part of a name, these would leave the intended token unrevoked.
			if word, line = line[:end], line[end:]; needsQuotes(word) {
				return nil, errors.New(`a word has a quote mark, an invisible character, or a comma or semicolon at its end; remove that, or put the word in "straight double quotes"`)
			}
		}
		words = append(words, word)
	}
}

// ParseName reads a line that holds one name, spelt as in a list file. It returns
// "" for a blank line or a comment.
func ParseName(line string) (string, error) {
	words, err := SplitWords(line)
	switch {
	case err != nil || len(words) == 0:
		return "", err
	case len(words) > 1 || words[0] == "":
		return "", errors.New(`not one id; give each a line, and put one with spaces in "double quotes"`)
	}
	return words[0], nil
}

func needsQuotes(word string) bool {
	return word == "" || word[0] == '#' || strings.HasSuffix(word, ",") || strings.HasSuffix(word, ";") ||
		strings.ContainsFunc(word, func(r rune) bool {
			return r == ' ' || !unicode.IsPrint(r) || unicode.Is(unicode.Quotation_Mark, r)
		})
}

var kindWords = []string{Allow: "allow jti", Deny: "deny jti", DenySubject: "deny sub"}

var errNoEntry = errors.New(`not an entry; write "allow jti ID", "deny jti ID" or "deny sub SUBJECT before TIME", each with an optional "until TIME"`)

func parseEntry(words []string) (e Entry, err error) {
	if len(words) < 3 || len(words)%2 == 0 {
		return e, errNoEntry
	}
	kind := slices.Index(kindWords, strings.ToLower(words[0]+" "+words[1]))
	if kind < 0 {
		return e, errNoEntry
	}
	e.Kind, e.Name = Kind(kind), words[2]
	if FindToken(e.Name) != "" {
		return e, errors.New("this is a whole token; write its " + strings.ToLower(words[1]) + " claim instead")
	}
	for option := range slices.Chunk(words[3:], 2) {
		switch name := strings.ToLower(option[0]); {
		case name == "until" && e.Until.IsZero():
			e.Until, err = ParseTime(option[1])
		case name == "before" && e.Before.IsZero() && e.Kind == DenySubject:
			e.Before, err = ParseTime(option[1])
		default:
			return e, errNoEntry
		}
		if err != nil {
			return e, fmt.Errorf("the time after %s %w", option[0], err)
		}
	}
	if e.Kind == DenySubject && e.Before.IsZero() {
		return e, errors.New(`deny sub needs "before TIME": the subject's tokens that were issued earlier are refused`)
	}
	return e, nil
}

var tokenSyntax = regexp.MustCompile(`\beyJ[\w-]*\.[\w-]*\.[\w-]*`)

// FindToken returns a whole JWT in text that should be a jti, or "" if there is
// none. It may stand in quotes, or after "Bearer" or a cookie's name.
func FindToken(text string) string {
	if !strings.Contains(text, "eyJ") { // spares the lines of a large file the search
		return ""
	}
	return tokenSyntax.FindString(text)
}

var secondsSyntax = regexp.MustCompile(`^\d+\.?\d*$`)

// parseSeconds reads seconds since 1970. Their range leaves out milliseconds, a date
// such as 20261225, and the 1 that is often stored for "yes".
func parseSeconds(text string) (time.Time, bool) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || seconds < 1e9 || seconds >= 1<<36 || !secondsSyntax.MatchString(text) {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(seconds * 1000)), true
}

// ParseTime reads RFC 3339, or seconds since 1970. The error continues a sentence.
func ParseTime(text string) (time.Time, error) {
	if t, ok := parseSeconds(text); ok {
		return t, nil
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		return t, errors.New("cannot be read; write it like 2026-03-01T12:00:00Z, or as seconds since 1970")
	}
	return t, nil
}

// String returns the entry as a line of a file, without the line's end.
func (e Entry) String() string {
	name := e.Name
	if needsQuotes(name) {
		name = strconv.Quote(name)
	}
	line := kindWords[e.Kind] + " " + name
	if e.Kind == DenySubject {
		line += " before " + e.Before.UTC().Format(time.RFC3339)
	}
	if !e.Until.IsZero() {
		line += " until " + e.Until.UTC().Format(time.RFC3339)
	}
	return line
}

func inForce(until, now time.Time) bool { return until.IsZero() || now.Before(until) }

// Judge answers a question. It allocates nothing.
func (f *File) Judge(q *Question, now time.Time) Verdict {
	id, listed := f.ids[string(q.ID)]
	listed = listed && q.ID != nil && inForce(id.until, now)
	if q.DenyList {
		if listed && id.kind == Deny {
			return Revoked
		}
		for _, e := range f.subjects[string(q.Subject)] {
			if q.Subject != nil && q.IssuedAt.Before(e.Before) && inForce(e.Until, now) {
				return Revoked
			}
		}
	}
	if q.AllowList && (!listed || id.kind != Allow) {
		return Unlisted
	}
	return Admitted
}

// AllowsAny reports whether the allow-list has an entry in force.
func (f *File) AllowsAny(now time.Time) bool {
	for _, e := range f.ids {
		if e.kind == Allow && inForce(e.until, now) {
			return true
		}
	}
	return false
}

// AppendToFile adds entries to a list file, which it creates if need be. They go
// in one write at the end, so writers at the same time lose nothing.
func AppendToFile(path string, entries []Entry) error {
	// A gateway ignores a file with a mistake, and so would ignore these entries.
	if _, err := ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	existing, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var lines []string
	if len(existing) == 0 {
		lines = append(lines, versionLine)
	}
	for _, e := range entries {
		lines = append(lines, e.String())
	}
	text := strings.Join(lines, "\n") + "\n"
	if decoded, _ := textfile.Decode(existing); len(decoded) > 0 && !bytes.HasSuffix(decoded, []byte("\n")) {
		text = "\n" + text
	}
	addition := encodeLike(existing, text)
	if len(existing)+len(addition) > maxFileSize {
		return fmt.Errorf("%s would pass the limit of %d MiB; delete the lines that have lapsed", path, maxFileSize>>20)
	}
	if _, err := textfile.Decode(append(existing, addition...)); err != nil {
		return fmt.Errorf("%s would be unreadable with the new entries: %w", path, err)
	}

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(addition)
	return errors.Join(err, file.Sync(), file.Close())
}

// encodeLike returns text in the encoding that the byte order mark of existing names.
func encodeLike(existing []byte, text string) []byte {
	for mark, order := range map[string]utf.Endianness{"\xFE\xFF": utf.BigEndian, "\xFF\xFE": utf.LittleEndian} {
		if bytes.HasPrefix(existing, []byte(mark)) {
			text, _ = utf.UTF16(order, utf.IgnoreBOM).NewEncoder().String(text) // it never fails
		}
	}
	return []byte(text)
}
