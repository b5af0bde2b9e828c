package main

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A saferDefault is one of the four in which Plateau does not follow nginx.
type saferDefault struct {
	name string
	// announced matches the importer's report if that says so. Otherwise it excuses nothing.
	announced *regexp.Regexp
	causes    func(*judge, exchange, difference) bool
}

var saferDefaults = []saferDefault{
	{"X-Forwarded-For", regexp.MustCompile(`safer default.*X-Forwarded-For`), (*judge).replacedForwardedFor},
	{"ambiguous path", regexp.MustCompile(`safer default.*ambiguous`), (*judge).keptAmbiguousPath},
	{"dotfile", regexp.MustCompile(`safer default.*dotfile`), (*judge).hidDotfile},
	{"credentials", regexp.MustCompile(`safer default.*cach`), (*judge).keptCredentialsFromCache},
}

// replacedForwardedFor: a stranger's addresses reached the server through nginx, and only its own through Plateau.
func (j *judge) replacedForwardedFor(x exchange, d difference) bool {
	forged := x.header.Get("X-Forwarded-For")
	if forged == "" || x.isTrusted() || d.aspect != inSentField || !strings.Contains(d.nginx, forged) {
		return false
	}
	without := strings.Replace(strings.Replace(d.nginx, forged+", ", "", 1), forged, "", 1)
	return d.plateau == without || d.nginx == forged && d.plateau == x.client().String()
}

// keptCredentialsFromCache: Plateau asked the server where nginx shared an answer with, or from, a client that has credentials.
func (j *judge) keptCredentialsFromCache(x exchange, d difference) bool {
	personal := func(r *request) bool {
		return r != nil && (r.header.Get("Cookie") != "" || r.header.Get("Authorization") != "")
	}
	if !x.trail.cached() || !personal(x.request) && !personal(x.follows) || !strings.HasPrefix(x.plateau.body, answerTo(x.id)+"\n") {
		return false
	}
	if d.aspect == inReplyField {
		return slices.ContainsFunc(x.trail.naming(d.field, "add_header"), func(add *directive) bool {
			return slices.Contains(j.reads(add), "upstream_cache_status")
		})
	}
	return d.aspect == inServers && x.follows != nil && strings.HasPrefix(x.nginx.body, answerTo(x.follows.id)+"\n")
}

var dotName = regexp.MustCompile(`/\.[^/.][^/]*`)

func hasDotName(path string) bool { return withoutDotfiles(path) != path }

// withoutDotfiles changes the names that start with a dot to ones that no file has.
func withoutDotfiles(path string) string {
	return dotName.ReplaceAllStringFunc(path, func(name string) string {
		if name == "/.well-known" {
			return name
		}
		return "/.absent--" + name[2:]
	})
}

// hidDotfile: Plateau did for a dotfile what nginx does when it is not there, or refused where nginx sent a file.
func (j *judge) hidDotfile(x exchange, d difference) bool {
	if !hasDotName(x.path()) || hasDotName(x.plateau.fileName()) {
		return false
	}
	found := x.nginx.fileName() != ""
	return found && x.plateau.refuses() && len(x.plateau.calls) == 0 || j.agreesWithTwin(x, d, dotfileTwin)
}

// fileName returns the name of the file that the body came from, or "".
func (o *outcome) fileName() string {
	line, _, _ := strings.Cut(o.body, "\n")
	if name, ok := strings.CutPrefix(line, fileMark); ok {
		return name
	}
	return ""
}

// A twin is a request to nginx whose path is changed so that nginx must take it as Plateau takes the original.
type twin struct {
	make func(path string) string
	undo *strings.Replacer
}

var (
	dotfileTwin = &twin{withoutDotfiles, strings.NewReplacer("absent--", "")}
	literalTwin = &twin{literal, strings.NewReplacer("slash--", "%2F", "period--", "%2e", "empty--", "", "dot--", ".")}
)

// literal puts plain names in the place of what nginx would resolve.
func literal(path string) string {
	path = strings.NewReplacer("%2F", "slash--", "%2e", "period--").Replace(path) + "/"
	for range 2 { // matches overlap
		path = strings.NewReplacer("/./", "/dot--/", "/../", "/dot--dot--/").Replace(path)
	}
	return strings.ReplaceAll(path[:len(path)-1], "//", "/empty--/")
}

// agreesWithTwin reports whether Plateau did with the request what nginx did with its twin.
func (j *judge) agreesWithTwin(x exchange, d difference, t *twin) bool {
	other, ok := j.twins[t][x.id]
	if !ok {
		return false
	}
	// The twin may need a reported line too. But if a line explains d itself, the twin adds nothing.
	explained := j.lineFor(x, d) != ""
	x.trail, x.nginx = other.trail, other.nginx
	return !slices.ContainsFunc(j.compare(x), func(d difference) bool {
		return normalized(t.undo.Replace(d.nginx)) != normalized(d.plateau) && (explained || j.lineFor(x, d) == "")
	})
}

var (
	escaped    = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	dotSegment = regexp.MustCompile(`/\.(/|\?|$)|/[^/?]+/\.\.(/|\?|$)`)
	slashes    = regexp.MustCompile(`([^:]|^)//+`)
)

// normalized returns a text as it is once nginx has resolved the path in it, and escaped it again.
func normalized(text string) string {
	text = escaped.ReplaceAllStringFunc(text, func(escape string) string {
		if plain, err := url.PathUnescape(escape); err == nil && !needsEscape(plain[0]) {
			return plain
		}
		return escape
	})
	for before := ""; before != text; {
		before, text = text, dotSegment.ReplaceAllString(slashes.ReplaceAllString(text, "$1/"), "$1$2")
	}
	return text
}

// keptAmbiguousPath: the path has several readings, and Plateau refused it, or took it as it was written.
func (j *judge) keptAmbiguousPath(x exchange, d difference) bool {
	path := x.path()
	unusual := normalized(path) != path || literal(path) != path
	if x.plateau.isAmbiguous() {
		return unusual || strings.Contains(path, ";") || strings.Contains(path, "%25") || j.hasOtherReading(x)
	}
	if !unusual {
		return false
	}
	sameButForSpelling := d.aspect != inStatus && d.aspect != inServers && normalized(d.nginx) == normalized(d.plateau)
	refused := literal(path) != path && x.plateau.refuses() && x.plateau.status < 500 && len(x.plateau.calls) == 0
	// A file is looked up by the resolved path, whichever route the written one matched.
	sameFile := x.nginx.fileName() != "" && x.nginx.fileName() == x.plateau.fileName() &&
		literal(path) != path && !slices.Equal(j.twins[literalTwin][x.id].trail.blocks, x.trail.blocks)
	return sameButForSpelling || refused || sameFile || j.agreesWithTwin(x, d, literalTwin)
}

func (o *outcome) isAmbiguous() bool {
	return o.status == http.StatusBadRequest && strings.Contains(o.header.Get("Proxy-Status"), "ambiguous_path")
}

// readings are the ways in which servers take one plain path for another.
var readings = []func(string) string{strings.ToLower, toggleSlash, func(path string) string { return toggleSlash(strings.ToLower(path)) }}

// hasOtherReading reports whether nginx takes the path another way if it is spelt a little differently.
func (j *judge) hasOtherReading(x exchange) bool {
	return slices.ContainsFunc(j.readings[x.id], func(other exchange) bool {
		return !slices.Equal(other.trail.blocks, x.trail.blocks) || other.namesInternal() && !x.namesInternal()
	})
}

// namesInternal reports whether the client's own path led to an internal location. nginx refuses it before
// the trail can note that, so behind an error page in that location it looks like any missing file.
func (x exchange) namesInternal() bool {
	return slices.ContainsFunc(x.trail.blocks, func(d *directive) bool {
		if !d.is("location") || len(d.inherited("internal")) == 0 {
			return false
		}
		modifier, prefix := pattern(d)
		return (modifier == "" || modifier == "^~") && strings.HasPrefix(x.path(), prefix)
	})
}
