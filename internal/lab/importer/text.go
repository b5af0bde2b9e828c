package importer

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/lab/load/target"
)

// Until a step is written, a variable is its name between two of Unicode's
// noncharacters. So it cannot be taken for braces that were in the input.
const markStart, markEnd = "\ufdd0", "\ufdd1"

var marked = regexp.MustCompile(markStart + `(\w{1,64})` + markEnd)

func mark(name string) string { return markStart + name + markEnd }

func hasMark(text string) bool { return strings.Contains(text, markStart) }

// aroundMarks applies change to all of text but its variables.
func aroundMarks(text string, change func(string) string) string {
	if !hasMark(text) {
		return change(text)
	}
	var changed strings.Builder
	start := 0
	for _, at := range marked.FindAllStringIndex(text, -1) {
		changed.WriteString(change(text[start:at[0]]) + text[at[0]:at[1]])
		start = at[1]
	}
	return changed.String() + change(text[start:])
}

// template writes text as a scenario has it.
func template(text string) string {
	return marked.ReplaceAllString(aroundMarks(text, target.Literal), "{{env.$1}}")
}

// asInShell writes text for people, with $NAME for a variable.
func asInShell(text string) string { return marked.ReplaceAllString(text, "$$$1") }

// escapeTarget escapes what cannot stand in a request line.
func escapeTarget(text string) string {
	return aroundMarks(text, func(text string) string {
		var escaped []byte
		for _, c := range []byte(text) {
			if ' ' < c && c < 0x7f {
				escaped = append(escaped, c)
			} else {
				escaped = fmt.Appendf(escaped, "%%%02X", c)
			}
		}
		return string(escaped)
	})
}

// unescape decodes a name or value of a query or form. If that gives no text, it returns raw and false.
func unescape(raw string) (string, bool) {
	text, err := url.QueryUnescape(raw)
	if err != nil || !utf8.ValidString(text) {
		return raw, false
	}
	return text, true
}

// endpointName is the method and the path, with ids folded as the gateway folds them.
func endpointName(method, requestTarget string) string {
	path, _, _ := strings.Cut(requestTarget, "?")
	return adaptive.ClassName(method, marked.ReplaceAllString(pathParameters.ReplaceAllString(path, ""), "0"))
}

// pathParameters, such as ;jsessionid=, no more make another endpoint than a query does.
var pathParameters = regexp.MustCompile(`;[^/]*`)

var nonWord = regexp.MustCompile(`[^A-Za-z0-9]+`)

// identifier makes a name for a variable, a table or a column.
func identifier(text string) string {
	const longest = 40
	text = nonWord.ReplaceAllString(text, "_")
	return strings.Trim(text[:min(len(text), longest)], "_")
}
