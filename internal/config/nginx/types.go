package nginx

import (
	"cmp"
	"mime"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// fileHeaders adds the edits that stand for settings of the files' own headers.
func (im *importer) fileHeaders(st state, r *route) {
	s, edits := st.scope, cmp.Or(r.ResponseHeaders, new(spec.HeaderEdits))
	if s.isOff("etag") {
		setHeader(edits, "ETag", nil)
	}
	if blocks := s.all("types"); len(blocks) == 1 && len(blocks[0].Block) == 0 {
		everyFile := []spec.Pair{{Name: "Content-Type", Value: s.arg("default_type", "text/plain")}}
		edits.ForStatus = append(edits.ForStatus, spec.HeaderEdits{Status: []string{"200"}, Set: everyFile})
	}
	if !strings.EqualFold(s.arg("charset", ""), "utf-8") { // which Plateau's own types for text say already
		im.addCharset(s, `(?:; charset=utf-8)?`, edits)
	}
	r.ResponseHeaders = unlessEmpty(edits)
}

// types returns the media types that the config itself lists. Plateau's own table stands in for mime.types.
func (im *importer) types(s *scope) (types []spec.Pair) {
	for _, block := range s.all("types") {
		if strings.HasSuffix(block.File, "mime.types") {
			continue
		}
		for _, d := range block.Block {
			for _, extension := range d.Args {
				extension = strings.ToLower(extension)
				if _, _, err := mime.ParseMediaType(d.Name); err == nil && strings.Contains(d.Name, "/") && isExtension.MatchString(extension) {
					types = append(slices.DeleteFunc(types, func(p spec.Pair) bool { return p.Name == extension }), spec.Pair{Name: extension, Value: d.Name})
				}
			}
		}
	}
	return types
}

var isExtension = regexp.MustCompile(`^[\w+-]+$`)

// contentType returns the type of a body in return, which goes by the path's extension. It is empty for Plateau's default.
func (im *importer) contentType(st state) string {
	name := st.scope.arg("default_type", "text/plain")
	extension := strings.TrimPrefix(path.Ext(st.settled(st.uri).String()), ".")
	for _, block := range st.scope.all("types") {
		for _, d := range block.Block {
			if slices.Contains(d.Args, strings.ToLower(extension)) {
				name = d.Name
			}
		}
	}
	if charset := st.scope.arg("charset", "off"); charset != "off" && !strings.Contains(name, "charset") && hasCharset(st.scope, name) {
		name += "; charset=" + charset
	}
	if name == "text/plain; charset=utf-8" {
		return ""
	}
	return name
}

func hasCharset(s *scope, name string) bool {
	return slices.Contains(charsetTypes(s), name) || slices.Contains(charsetTypes(s), "*")
}

func charsetTypes(s *scope) []string {
	types := s.args("charset_types")
	if types == nil {
		types = []string{"text/xml", "text/plain", "text/vnd.wap.wml", "application/javascript", "application/rss+xml"}
	}
	return append([]string{"text/html"}, types...)
}

// addCharset has the scope's charset follow the types that it is for. replaced matches one that is there already, and gives way.
func (im *importer) addCharset(s *scope, replaced string, edits *spec.HeaderEdits) {
	d := s.get("charset")
	if d == nil || d.Args[0] == "off" || slices.ContainsFunc(edits.Set, func(p spec.Pair) bool { return strings.EqualFold(p.Name, "Content-Type") }) {
		return
	}
	if strings.Contains(d.Args[0], "$") {
		im.lose(d, "a charset cannot have variables")
		return
	}
	var types []string
	for _, name := range charsetTypes(s) {
		types = append(types, strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, "[^;]+"))
	}
	if replaced != "" && hasCharset(s, "application/javascript") {
		types = append(types, "text/javascript") // as Plateau calls that type
	}
	sent := value{{Kind: variable.ResponseHeader, Text: "Content-Type"}}
	with := row{"~^(" + strings.Join(types, "|") + ")" + replaced + "$", concat(matchGroup(1), literal("; charset="+d.Args[0]))}
	setHeader(edits, "Content-Type", im.addTable("with_charset", table{from: sent, rows: []row{with}, fallback: sent}, d))
}
