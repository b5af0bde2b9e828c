package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/plateau/internal/regex"
)

// MaxSegment is the longest literal segment of a route's path, in decoded bytes.
const MaxSegment = 255

const maxPathLength = 2048

// A Pattern is a route's path, taken apart.
type Pattern struct {
	// Text is the path as it is written.
	Text     string
	Segments []Segment
	// Prefix also matches every path that goes on from the segments.
	Prefix bool
	// Partial is a prefix that ends in *. It needs one more segment, which starts with Start.
	Partial bool
	Start   string
	// Regex, if it is set, takes the place of all the above.
	Regex *regex.Expr
	// Names has one for each capture: the wildcards and {name...}, or the groups of Regex.
	// A group may have an empty one.
	Names []string

	regexPrefix string
}

// A Segment matches what stands between two slashes.
type Segment struct {
	// Literal is the decoded text. It is empty for {$}, and for a wildcard.
	Literal string
	// Wildcard matches any segment but an empty one.
	Wildcard bool
}

var wildcard = regexp.MustCompile(`^\{[\pL_][\pL\d_-]*(\.\.\.)?\}$`)

// ParsePattern reads a path in the syntax of http.ServeMux, which may also end in *,
// or else ~ and a regular expression.
func ParsePattern(path string) (Pattern, error) {
	p := Pattern{Text: path}
	switch {
	case strings.HasPrefix(path, "~"):
		return parseRegexPattern(path)
	case strings.HasPrefix(path, "^"):
		return p, errors.New("does not start with /; start a regular expression with ~")
	case !strings.HasPrefix(path, "/"):
		return p, errors.New("does not start with /; write only the path here, and use host and methods for the rest")
	case len(path) > maxPathLength:
		return p, fmt.Errorf("is too long; the limit is %d bytes", maxPathLength)
	case strings.ContainsAny(path, "?#"):
		return p, errors.New("has a query or fragment; write the path alone, and match the query with when")
	case strings.ContainsFunc(path, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }):
		return p, errors.New("has a space or an invisible character; remove it, or escape it like %20")
	}
	parts := strings.Split(path[1:], "/")
	for i, part := range parts {
		last := i == len(parts)-1
		switch {
		case last && part == "":
			p.Prefix = true
		case last && strings.HasSuffix(part, "...}") && wildcard.MatchString(part):
			p.Prefix, p.Names = true, append(p.Names, strings.Trim(part, "{.}"))
		case last && strings.HasSuffix(part, "*"):
			// With the escaped star, /* and /.* are not taken for an empty and a dot segment.
			start, err := parseLiteral(strings.TrimSuffix(part, "*") + "%2A")
			if err != nil {
				return p, err
			}
			p.Prefix, p.Partial, p.Start = true, true, strings.TrimSuffix(start, "*")
			if part == ".*" {
				return p, errors.New(`ends in .*, as a regular expression would; write /* for any path there, or /%2E* for those that start with a dot`)
			}
		case last && part == "{$}":
			p.Segments = append(p.Segments, Segment{})
		case part == "{$}" || strings.HasSuffix(part, "...}") && wildcard.MatchString(part):
			return p, errors.New("goes on after {$} or {name...}; they can only end a path")
		case strings.HasPrefix(part, "{") && wildcard.MatchString(part):
			p.Segments = append(p.Segments, Segment{Wildcard: true})
			p.Names = append(p.Names, strings.Trim(part, "{}"))
		default:
			literal, err := parseLiteral(part)
			if err != nil {
				return p, err
			}
			p.Segments = append(p.Segments, Segment{Literal: literal})
		}
	}
	return p, nil
}

func parseRegexPattern(path string) (p Pattern, err error) {
	if p.Regex, err = parseRegex(path[1:]); err != nil {
		return p, err
	}
	p.Text, p.Names, p.regexPrefix = path, p.Regex.Names(), p.Regex.Prefix()
	if !p.Regex.MayStartWith("/") {
		return p, errors.New("can match no path, since each starts with /; write it like ~^/api/")
	}
	return p, nil
}

// parseLiteral also refuses other routers' wildcards, which as literals would
// leave the paths that they were meant for to a less protected route.
func parseLiteral(part string) (string, error) {
	literal, err := url.PathUnescape(part)
	switch {
	case strings.ContainsAny(part, "{}"):
		return "", errors.New("has a bad wildcard; write it as a whole segment with a name, like /users/{id}")
	case strings.Contains(part, "*"):
		return "", errors.New("has a * before its end; use {name} for one segment, or ~ and a regular expression")
	case strings.HasPrefix(part, ":"):
		return "", errors.New("has a segment that starts with a colon; write a wildcard like /users/{id}")
	case err != nil:
		return "", errors.New("has a bad escape; write a percent sign as %25")
	case literal == "" || literal == "." || literal == "..":
		return "", errors.New("has an empty or dot segment; write the path that it stands for")
	case len(literal) > MaxSegment:
		return "", fmt.Errorf("has a segment that is too long; the limit is %d bytes", MaxSegment)
	}
	return literal, nil
}

// shape is the same for two patterns that match the same paths.
func (p Pattern) shape() string {
	if p.Regex != nil {
		return p.Text
	}
	var shape strings.Builder
	for _, segment := range p.Segments {
		if segment.Wildcard {
			shape.WriteString("/{}")
		} else {
			shape.WriteString("/" + url.PathEscape(segment.Literal))
		}
	}
	if p.Partial {
		shape.WriteString("/" + url.PathEscape(p.Start) + "{*}")
	} else if p.Prefix {
		shape.WriteString("/{...}")
	}
	return shape.String()
}

// IsSegments reports whether p is whole segments, and so neither partial nor a regular expression.
func (p Pattern) IsSegments() bool { return !p.Partial && p.Regex == nil }

// IsLiteral reports whether p matches one path only.
func (p Pattern) IsLiteral() bool { return !p.Prefix && p.Regex == nil && len(p.Names) == 0 }

// Outline returns the narrowest pattern of whole segments that evidently matches all that p does.
func (p Pattern) Outline() Pattern {
	if p.IsSegments() {
		return p
	}
	outline := Pattern{Segments: p.Segments, Prefix: true}
	if parts := strings.Split(p.regexPrefix, "/"); len(parts) > 2 {
		for _, part := range parts[1 : len(parts)-1] {
			if part == "" {
				break
			}
			outline.Segments = append(outline.Segments, Segment{Literal: part})
		}
	}
	return outline
}

// literalStart returns the decoded text before p's first wildcard, and whether it has none.
func (p Pattern) literalStart() (start string, whole bool) {
	start = "/"
	for _, segment := range p.Segments {
		if segment.Wildcard {
			return start, false
		}
		start += segment.Literal + "/"
	}
	return start + p.Start, true
}

// Paths returns the route's paths as they are written.
func (r *Route) Paths() []string { return append([]string{r.Path}, r.MorePaths...) }

// IsPrefix reports whether the route also takes the paths beneath one of its own.
func (r *Route) IsPrefix() bool {
	return isPrefix(r.Path) || slices.ContainsFunc(r.MorePaths, isPrefix)
}

func isPrefix(path string) bool {
	return strings.HasPrefix(path, "/") && (strings.HasSuffix(path, "/") || strings.HasSuffix(path, "...}") || strings.HasSuffix(path, "*"))
}

// CaptureNames returns each NAME for which one of the route's paths gives {path.NAME} a value.
// Every capture has its number, from 1, and may have a name too.
func (r *Route) CaptureNames() (names []string) {
	for _, path := range r.Paths() {
		p, _ := ParsePattern(path) // a faulty one is reported on its own
		for i, name := range p.Names {
			if names = addNames(names, strconv.Itoa(i+1)); name != "" {
				names = addNames(names, name)
			}
		}
	}
	return names
}
