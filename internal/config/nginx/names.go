package nginx

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/variable"
)

var (
	regexSyntax = regexp.MustCompile(`\(\?P?<\w+>|\(\?[a-z]*:?|\\[a-zA-Z]|\[[^\]]*\]|\{[\d,]+\}|\(\*\w+\)`)
	word        = regexp.MustCompile(`[a-z0-9]+`)
)

// slug makes a short name from the words in a path, an expression or a host.
func slug(text string) string {
	const mostWords, longest = 4, 48
	name := strings.Join(word.FindAllString(strings.ToLower(regexSyntax.ReplaceAllString(text, " ")), mostWords), "-")
	return name[:min(len(name), longest)]
}

func nameOf(r *route) string {
	name := slug(r.paths[0].text)
	if r.Redirect != nil && strings.HasSuffix(r.Redirect.To, "{request.path}/") {
		return "add-slash"
	} else if name == "" && r.paths[0].kind == regex {
		name = strings.Replace(r.source.Name, "location", "pattern", 1)
	}
	if t := last(slices.Concat(r.unless, r.when)); len(t.subject) > 0 && (r.source.Name != "location" || is(t.subject, variable.Var)) && !is(t.subject, variable.Reroutes) {
		_, subject, _ := strings.Cut(last(t.subject).String(), ".")
		name = strings.Trim(name+"-by-"+slug(subject), "-")
	}
	return cmp.Or(name, "root")
}

// unique returns name, with a number after it if it is taken.
func unique(name string, taken func(string) bool) string {
	for base, n := name, 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
