package nginx

import (
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

// compress returns the scope's gzip settings, with nginx's defaults.
func compress(s *scope) *spec.Compress {
	if !s.isOn("gzip") {
		return nil
	}
	c := &spec.Compress{
		Types: []string{"text/html"}, Encodings: []string{"gzip"},
		MinSize: max(s.size("gzip_min_length", "20"), 1), Level: min(max(s.number("gzip_comp_level", 1), 1), 9),
	}
	for _, name := range s.args("gzip_types") {
		name = strings.ToLower(name)
		if name == "*" {
			c.Types = []string{"*"}
			break
		} else if strings.Count(name, "/") == 1 && !strings.ContainsAny(name, "*;, ") && !slices.Contains(c.Types, name) {
			c.Types = append(c.Types, name)
		}
	}
	return c
}

// precompressed returns the codings of the copies that the scope serves in place of a file.
func precompressed(s *scope) (codings []string) {
	if s.arg("brotli_static", "off") != "off" {
		codings = append(codings, "br")
	}
	if s.arg("gzip_static", "off") != "off" {
		codings = append(codings, "gzip")
	}
	if codings == nil {
		return []string{"none"}
	}
	return codings
}
