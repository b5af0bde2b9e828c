package nginx

import (
	"cmp"
	"mime"
	"os"
	"path"
	"path/filepath"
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
	if r.Files.TypeTable == "" {
		im.note("with no mime.types at hand, files get Plateau's built-in media types, of which a few differ from nginx's; see files.type_table")
	}
	im.addCharset(s, r.Files.TypeTable == "", edits)
	r.ResponseHeaders = unlessEmpty(edits)
}

// typeTable returns the mime.types file in effect, or "none". Plateau's own table stands in for one that is not at hand.
func (im *importer) typeTable(s *scope) string {
	blocks := s.all("types")
	for _, block := range blocks {
		if !strings.HasSuffix(block.File, "mime.types") {
			continue
		}
		name, _ := filepath.Abs(block.File)
		if _, err := os.Stat(name); err != nil || len(block.Block) == 0 {
			return ""
		}
		return name
	}
	if im.isPart && slices.Equal(blocks, im.http.own["types"]) {
		return ""
	}
	return "none"
}

// fileTypes returns the media types that are laid over the table.
func (im *importer) fileTypes(s *scope) (types []spec.Pair) {
	switch {
	case s.all("types") == nil && !im.isPart:
		im.note("the config has no types, so as in nginx only HTML, GIF and JPEG files get theirs; to get the usual ones, remove type_table and types")
		return []spec.Pair{{Name: "html", Value: "text/html"}, {Name: "gif", Value: "image/gif"}, {Name: "jpg", Value: "image/jpeg"}}
	case im.typeTable(s) == "" && (s.isOn("gzip") || s.arg("charset", "off") != "off"):
		// These directives go by nginx's names for the two.
		types = []spec.Pair{{Name: "js", Value: stockTypes["js"]}, {Name: "xml", Value: stockTypes["xml"]}}
	}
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
	typical := st.settled(st.uri).String()
	if l := st.location; l != nil && l.kind == prefix && is(st.settled(st.uri), variable.RequestPath) {
		typical = l.text
	}
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(typical), "."))
	name := st.scope.arg("default_type", "text/plain")
	if im.typeTable(st.scope) == "" || extension == "html" && st.scope.all("types") == nil {
		name = cmp.Or(stockTypes[extension], name)
	}
	for _, block := range st.scope.all("types") {
		for _, d := range block.Block {
			if slices.Contains(d.Args, extension) {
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

// ownContentType is $sent_http_content_type where no server answers. nginx's own redirects and errors are HTML.
func (im *importer) ownContentType() (value, error) {
	sent, html := value{{Kind: variable.ResponseHeader, Text: "Content-Type"}}, literal("text/html")
	return im.addTable("content_type", table{
		from:     concat(ofKind(variable.ResponseStatus), literal(" "), sent),
		rows:     []row{{`~^(?:30[12378]|[45]\d\d) (?:application/problem\+json)?$`, html}},
		fallback: sent,
	}, nil), nil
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

// addCharset has the scope's charset follow the types that it is for. In Plateau's built-in
// table all types for text have one, which gives way.
func (im *importer) addCharset(s *scope, builtIn bool, edits *spec.HeaderEdits) {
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
	sent := value{{Kind: variable.ResponseHeader, Text: "Content-Type"}}
	rows := []row{
		{`~^30[12] `, sent}, // nginx gives a redirect none
		{`~^\d+ (` + strings.Join(types, "|") + `)$`, concat(matchGroup(1), literal("; charset="+d.Args[0]))},
	}
	if builtIn {
		rows[1].key = strings.TrimSuffix(rows[1].key, "$") + "(?:; charset=utf-8)?$"
		rows = append(rows, row{`~^\d+ (text/.+); charset=utf-8$`, matchGroup(1)})
	}
	setHeader(edits, "Content-Type", im.addTable("with_charset", table{from: concat(ofKind(variable.ResponseStatus), literal(" "), sent), rows: rows, fallback: sent}, d))
}
