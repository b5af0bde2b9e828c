// Package credentials reads the files that list who may sign in: htpasswd files and
// files of API keys. Its errors name a line, and never quote a password, a hash or a key.
package credentials

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"example.com/plateau/internal/files/textfile"
)

const (
	// MaxFileSize bounds both kinds of file.
	MaxFileSize = 16 << 20
	// MaxName bounds the name of a user or a key, in bytes.
	MaxName = 255
)

// A User is an entry of an htpasswd file.
type User struct {
	Name string
	Hash Hash
}

// An Htpasswd is the content of an htpasswd file.
type Htpasswd struct {
	// Users leaves out those that are locked.
	Users []User
	// Warnings are about lines that have no effect.
	Warnings []string
}

// ReadHtpasswd reads a file.
func ReadHtpasswd(path string) (*Htpasswd, error) {
	text, err := textfile.Read(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	return ParseHtpasswd(path, string(text))
}

// ParseHtpasswd reads lines of the form user:hash or user:hash:comment. file is for messages.
func ParseHtpasswd(file, text string) (*Htpasswd, error) {
	h, firstLine := &Htpasswd{}, map[string]int{}
	err := eachLine(file, text, func(number int, line string) error {
		name, rest, ok := strings.Cut(line, ":")
		if !ok {
			return errors.New("is not user:hash; add users with htpasswd -B FILE USER")
		}
		name = trim(name)
		if err := checkName(name); err != nil {
			return err
		}
		// As in Apache and nginx, the first entry counts.
		if first, repeated := firstLine[name]; repeated {
			h.Warnings = append(h.Warnings, fmt.Sprintf("%s:%d: has no effect, since line %d has the same user", file, number, first))
			return nil
		}
		firstLine[name] = number
		stored, _, _ := strings.Cut(rest, ":")
		if stored = trim(stored); strings.HasPrefix(stored, "!") || strings.HasPrefix(stored, "*") {
			return nil // locked, as in /etc/shadow
		}
		hash, err := ParseHash(stored)
		h.Users = append(h.Users, User{name, hash})
		return err
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// eachLine skips blank lines and comments, and puts the file and the line before an error.
func eachLine(file, text string, read func(number int, line string) error) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = trim(line); line == "" || line[0] == '#' {
			continue
		}
		if err := read(number, line); err != nil {
			return fmt.Errorf("%s:%d: %w", file, number, err)
		}
	}
	return nil
}

// trim also drops a byte order mark, which joining two files leaves at the start of a line.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

func checkName(name string) error {
	switch {
	case name == "" || len(name) > MaxName:
		return fmt.Errorf("needs a name of 1 to %d bytes", MaxName)
	case !isText(name):
		return errors.New("the name has an invisible character; type it again")
	}
	return nil
}

// isText reports whether a header can hold text, and a person can see all of it.
func isText(text string) bool {
	return text == trim(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}
