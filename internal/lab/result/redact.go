package result

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands where a value was left out.
const Redacted = "REDACTED"

// A credential can go by any name, so a value is kept only under these.
var (
	harmlessHeaders = []string{
		"accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "connection",
		"content-encoding", "content-language", "content-length", "content-type", "expect", "host",
		"pragma", "priority", "range", "te", "transfer-encoding", "upgrade",
	}
	urlHeaders = []string{"origin", "referer"}
	// countingParameters are harmless with a number.
	countingParameters = []string{"count", "limit", "offset", "page", "page_size", "per_page", "size"}
)

var (
	number = regexp.MustCompile(`^\d{1,9}$`)
	// word is what a parameter's name looks like, unlike a bare token in its place.
	word = regexp.MustCompile(`^[\w.\[\]%$:-]{1,64}$`)
	// signed matches a JWT, and the start of an Authorization value.
	signed = regexp.MustCompile(`eyJ[\w-]*\.|(?i:\b(basic|bearer) )`)
	// longRun is longer than a word or an id that people count.
	longRun = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
)

// LooksSecret recognises a token where there is no name to go by.
func LooksSecret(text string) bool {
	return signed.MatchString(text) || slices.ContainsFunc(longRun.FindAllString(text, -1), func(run string) bool {
		return strings.ContainsAny(run, "0123456789") && strings.Trim(run, "0123456789") != ""
	})
}

// RedactHeader returns what a result may say of a header's value.
func RedactHeader(name, value string) string {
	switch name = strings.ToLower(name); {
	case slices.Contains(urlHeaders, name) && strings.Contains(value, "://"):
		return RedactURL(value)
	case slices.Contains(harmlessHeaders, name) && !LooksSecret(value):
		return value
	}
	return Redacted
}

// RedactURL leaves out a URL's user, password and fragment, its parameters' values
// unless they are known to be harmless, and what looks like a token in its path.
// The URL need not be valid.
func RedactURL(raw string) string {
	scheme, rest := "", raw
	if before, after, ok := strings.Cut(raw, "://"); ok && !strings.ContainsAny(before, "/?@") {
		scheme, rest = before+"://", after
	}
	if at := userinfoEnd(rest); at >= 0 {
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "#")
	rest, query, hasQuery := strings.Cut(rest, "?")
	if host, path, hasPath := strings.Cut(rest, "/"); hasPath {
		rest = host + "/" + redactEach(path, "/", redactSegment)
	}
	if !hasQuery {
		return scheme + rest
	}
	return scheme + rest + "?" + redactEach(query, "&", redactParameter)
}

func redactEach(text, separator string, redact func(string) string) string {
	parts := strings.Split(text, separator)
	for i, part := range parts {
		parts[i] = redact(part)
	}
	return strings.Join(parts, separator)
}

// redactSegment knows the parameters of a path, such as ;jsessionid=.
func redactSegment(segment string) string {
	name, parameters, hasParameters := strings.Cut(segment, ";")
	if LooksSecret(name) {
		name = Redacted
	}
	if !hasParameters {
		return name
	}
	return name + ";" + redactEach(parameters, ";", redactParameter)
}

func redactParameter(parameter string) string {
	switch name, value, _ := strings.Cut(parameter, "="); {
	case parameter == "", slices.Contains(countingParameters, strings.ToLower(name)) && number.MatchString(value):
		return parameter
	// Without a value the name may be one, and base64 ends in = signs.
	case strings.Trim(value, "=") == "", !word.MatchString(name), LooksSecret(name):
		return Redacted
	default:
		return name + "=" + Redacted
	}
}

// userinfoEnd finds the @ before the host in a URL without its scheme, or -1.
func userinfoEnd(rest string) int {
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	if _, err := url.Parse("//" + rest[:end]); err != nil {
		// What looks like a bad port may be a password with a slash in it.
		end = len(rest)
	}
	return strings.LastIndexByte(rest[:end], '@')
}
