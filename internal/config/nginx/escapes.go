package nginx

import (
	"slices"
	"strconv"

	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// hasPath reports whether v has a part of the request's path. nginx decodes that, and Plateau does not.
func (im *importer) hasPath(v value) bool {
	return slices.ContainsFunc(v, func(part variable.Part) bool {
		return part.Kind == variable.RequestPath || part.Kind == variable.Path || part.Kind == variable.Var && im.results[part.Text].ofPath
	})
}

// reportEscapes reports a header whose value may have an escape where nginx sends the character.
func (im *importer) reportEscapes(st state, d *directive, v value) {
	v = slices.DeleteFunc(st.settled(v), func(part variable.Part) bool {
		n, _ := strconv.Atoi(part.Text)
		return part.Kind == variable.Path && st.captures != nil && !pcre.Possible([]string{"^(?:" + pcre.Group(st.captures.text, n) + ")$", `[^\w./~-]`}, nil)
	})
	if im.hasPath(v) {
		im.lose(d, "the path in it keeps its escapes, such as %%20, which nginx decodes")
	}
}
