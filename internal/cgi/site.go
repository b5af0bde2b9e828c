// Package cgi chooses the script that runs for a path, and describes it in the variables of
// CGI (RFC 3875).
package cgi

import (
	"bytes"
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/plateau/internal/httpmsg"
)

// index is the script of a folder.
const index = "index.php"

// The errors of Find.
var (
	ErrNoScript = errors.New("no script is listed for the path, or its file is missing")
	ErrBadPath  = &httpmsg.Error{Status: 400, Reason: "the path has a NUL, a dot segment or a bad escape"}
)

// A Site is the scripts that may run.
type Site struct {
	// Root is their folder on the server, with no slash at its end.
	Root string
	// LocalRoot is the same folder on this machine. If it is set, a listed script runs only
	// if it is a file there.
	LocalRoot string
	// Front is the path of the front controller, which takes what no other script does.
	// Empty means none.
	Front   string
	Scripts []Pattern
}

// Patterns returns all that may run, the front controller too.
func (s *Site) Patterns() []Pattern {
	if s.Front == "" {
		return s.Scripts
	}
	return append(slices.Clip(s.Scripts), strings.Split(s.Front[1:], "/"))
}

// A Script is what runs for a request.
type Script struct {
	// Name is its path under the root, and PathInfo what followed that in the request's
	// path. Both are decoded.
	Name, PathInfo string
	// ByDefault says that the path named no script, so this is the front controller.
	ByDefault bool
}

// Find returns the script for a path, which is percent-encoded.
func (s *Site) Find(escaped string) (Script, error) {
	decoded, err := url.PathUnescape(escaped)
	if err != nil || strings.Contains(decoded, "\x00") || hasDotSegment(decoded) {
		return Script{}, ErrBadPath
	}
	if len(s.Scripts) > 0 || strings.Contains(decoded, s.Front) {
		if script, err := s.findListed(escaped); script.Name != "" || err != nil {
			return script, err
		}
	}
	if s.Front == "" {
		return Script{}, ErrNoScript
	}
	return Script{Name: s.Front, ByDefault: true}, nil
}

func hasDotSegment(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

// findListed returns no script and no error for a path that names none.
func (s *Site) findListed(escaped string) (Script, error) {
	var room [maxSegments + 1]string
	segments, ends := leadingNames(room[:0], escaped)
	if n := s.match(segments); n > 0 {
		script := Script{Name: "/" + strings.Join(segments[:n], "/")}
		if script.PathInfo, _ = url.PathUnescape(escaped[ends[n-1]:]); !s.exists(script.Name) {
			return Script{}, ErrNoScript
		}
		return script, nil
	}
	end := 0
	if len(segments) > 0 {
		end = ends[len(segments)-1]
	}
	if rest := escaped[end:]; rest != "" && strings.Trim(rest, "/") == "" {
		if segments = append(segments, index); s.match(segments) == len(segments) {
			if name := "/" + strings.Join(segments, "/"); name != s.Front && s.exists(name) {
				return Script{Name: name}, nil
			}
		}
	}
	return Script{}, nil
}

// leadingNames appends the decoded segments at the start of a path that could be part of a
// script's, and says where each ends. An encoded slash separates none.
func leadingNames(segments []string, escaped string) (_ []string, ends [maxSegments]int) {
	end := -1
	for segment := range strings.SplitSeq(escaped, "/") {
		if end += 1 + len(segment); segment == "" {
			continue
		}
		name, _ := url.PathUnescape(segment)
		if !isPlainName(name) || len(segments) == maxSegments {
			break
		}
		ends[len(segments)] = end
		segments = append(segments, name)
	}
	return segments, ends
}

// match returns how many segments make up the shortest script's path, or zero.
func (s *Site) match(segments []string) (shortest int) {
	if n := strings.Count(s.Front, "/"); n > 0 && n <= len(segments) && s.Front[1:] == strings.Join(segments[:n], "/") {
		shortest = n
	}
	for _, pattern := range s.Scripts {
		if n := pattern.match(segments); n > 0 && (shortest == 0 || n < shortest) {
			shortest = n
		}
	}
	return shortest
}

func (s *Site) exists(name string) bool {
	if s.LocalRoot == "" {
		return true
	}
	info, err := os.Stat(filepath.Join(s.LocalRoot, name))
	return err == nil && info.Mode().IsRegular()
}

// AppendParams adds the variables that say which script runs, and for what. target is the
// client's own, and query the one that the script gets. Their text is appended to memory.
func (s *Site) AppendParams(params *httpmsg.Fields, memory []byte, script Script, target, query []byte) []byte {
	add := func(name string, parts ...string) {
		start := len(memory)
		memory = append(memory, name...)
		for _, part := range parts {
			memory = append(memory, part...)
		}
		params.Add(slices.Clip(memory[start:start+len(name)]), slices.Clip(memory[start+len(name):]))
	}
	add("GATEWAY_INTERFACE", "CGI/1.1")
	add("SERVER_SOFTWARE", "plateau")
	add("REDIRECT_STATUS", "200") // php-cgi runs nothing without it
	add("DOCUMENT_ROOT", s.Root)
	add("SCRIPT_FILENAME", s.Root, script.Name)
	add("SCRIPT_NAME", script.Name)
	add("DOCUMENT_URI", script.Name, script.PathInfo)
	if script.PathInfo != "" {
		add("PATH_INFO", script.PathInfo)
	}
	params.Add(requestURI, target)
	params.Add(queryString, query)
	return memory
}

var requestURI, queryString = []byte("REQUEST_URI"), []byte("QUERY_STRING")

// Aliases returns the other paths that a request for the script amounts to, given the path
// that its client sent. The script of /admin.php/x is also that of /admin.php, and a front
// controller takes /index.php/admin/ for /admin/.
func (s *Site) Aliases(script Script, escaped []byte) (aliases []string) {
	folder, file := path.Split(script.Name)
	if script.ByDefault && !bytes.Contains(escaped, []byte(file)) && !bytes.Contains(escaped, []byte("%")) {
		return nil
	}
	decoded, _ := url.PathUnescape(string(escaped))
	add := func(alias string) {
		if alias != decoded {
			aliases = append(aliases, (&url.URL{Path: alias}).EscapedPath())
		}
	}
	before, after, named := strings.Cut(decoded, "/"+file)
	switch {
	case script.ByDefault:
	case named:
		add(before + "/" + file)
	case strings.HasSuffix(decoded, "/") && script.Name != s.Front:
		add(decoded + file)
	}
	if named && (script.Name == s.Front || file == index) {
		after = strings.TrimPrefix(after, "/") // Symfony needs no slash after the script
		if add(before + "/" + after); before+"/" != folder {
			add(folder + after)
		}
	}
	return aliases
}
