package cgi

import (
	"errors"
	"path"
	"slices"
	"strings"
)

const (
	anyFolders  = "**"
	maxSegments = 32
)

// A Pattern names scripts by their paths under the root. In a segment, "*" stands for any
// text. A segment "**" stands for any number of folders.
type Pattern []string

// ParsePattern reads a pattern, with or without its first slash. An error reads on from the text.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern(strings.Split(strings.TrimPrefix(text, "/"), "/"))
	for i, segment := range p {
		switch {
		case !isPlainName(strings.ReplaceAll(segment, "*", "x")) || len(p) > maxSegments:
			return nil, errors.New("is not a script's path; write it like /admin.php or /wp-admin/*.php, with letters, digits and . _ - ~ + @")
		case strings.Contains(segment, anyFolders) && (segment != anyFolders || slices.Contains(p[:i], anyFolders)):
			return nil, errors.New("may have ** only once, as a whole folder; write it like /plugins/**/*.php")
		}
	}
	if name := p[len(p)-1]; strings.Contains(name, "*") && (len(path.Ext(name)) < 2 || strings.Contains(path.Ext(name), "*")) {
		return nil, errors.New("would run any kind of file; end it in an extension, like *.php")
	}
	return p, nil
}

func (p Pattern) String() string { return "/" + strings.Join(p, "/") }

// HasWildFolder reports whether a client can choose the name of a folder. If it names a
// file instead, as in /uploads/a.jpg/x.php, PHP runs that file (cgi.fix_pathinfo).
func (p Pattern) HasWildFolder() bool {
	return slices.ContainsFunc(p[:len(p)-1], func(segment string) bool { return strings.Contains(segment, "*") })
}

// MatchesFile reports whether a path under the root is one of p's, in any letter case.
func (p Pattern) MatchesFile(name string) bool {
	folded := Pattern(strings.Split(strings.ToLower(strings.Join(p, "/")), "/"))
	return folded.match(strings.Split(strings.ToLower(name), "/")) > 0
}

// match returns the least number of segments that make up a path of p's, or zero.
func (p Pattern) match(segments []string) int {
	for i, want := range p {
		if want == anyFolders {
			for skipped := i; skipped < len(segments); skipped++ {
				if n := p[i+1:].match(segments[skipped:]); n > 0 {
					return skipped + n
				}
			}
			return 0
		}
		if i == len(segments) {
			return 0
		}
		if ok, _ := path.Match(want, segments[i]); !ok { // plain names have no syntax to get wrong
			return 0
		}
	}
	return len(p)
}

// isPlainName reports whether every file system and server reads a name the same way, and
// it is not hidden.
func isPlainName(name string) bool {
	return name != "" && name[0] != '.' && name[len(name)-1] != '.' && !strings.ContainsFunc(name, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("._-~+@", r)
	})
}
