package config

import (
	"errors"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/httpmsg"
)

// Compress says which responses of a route are compressed, and how.
type Compress struct {
	// Types are media types in lower case. Each may have one "*".
	Types   []string
	MinSize int64
	// Level is from 1 to 9.
	Level int
	// Encodings are in order of preference.
	Encodings []httpmsg.Coding
	// CrossSite turns off the defence against BREACH.
	CrossSite bool
}

var defaultCompress = Compress{
	Types: []string{
		"text/*", "*+json", "*+xml", "application/json", "application/javascript", "application/x-javascript",
		"application/xml", "application/x-ndjson", "application/jsonl", "application/yaml", "application/wasm",
		"font/ttf", "font/otf", "application/vnd.ms-fontobject", "image/x-icon", "image/vnd.microsoft.icon", "image/bmp",
	},
	MinSize:   512,
	Level:     4,
	Encodings: []httpmsg.Coding{httpmsg.Zstd, httpmsg.Gzip},
}

const maxCompressTypes = 256

func (b *builder) compress(s *spec.Compress, inherited *Compress) *Compress {
	if s == nil {
		return inherited
	}
	if s.Off {
		return nil
	}
	c := orDefault(inherited, defaultCompress)
	atMost(b, maxCompressTypes, "types", pointers(s.Types))
	if types := parseEach(b, &s.Types, parseTypePattern); types != nil {
		c.Types = types
	}
	if encodings := parseEach(b, &s.Encodings, parseEncoding); encodings != nil {
		c.Encodings = encodings
	}
	c.MinSize = b.size(&s.MinSize, c.MinSize)
	c.Level = b.integer(&s.Level, c.Level, 1, 9)
	c.CrossSite = orDefault(s.CrossSite, c.CrossSite)
	return &c
}

func parseTypePattern(text string) (string, error) {
	if text == "*/*" {
		return "*", nil
	}
	kind, subtype, hasSlash := strings.Cut(text, "/")
	wellFormed := httpmsg.IsToken([]byte(kind)) && (httpmsg.IsToken([]byte(subtype)) || !hasSlash && (kind == "*" || strings.HasPrefix(kind, "*+")))
	if !wellFormed || strings.Count(text, "*") > 1 {
		return "", errors.New(`is not a media type; write a list like [application/json, "text/*", "*+xml"], with no parameters`)
	}
	return strings.ToLower(text), nil
}

func parseEncoding(text string) (httpmsg.Coding, error) {
	if text == "br" || text == "brotli" {
		return 0, errors.New("is served only from precompressed files; use zstd or gzip")
	}
	coding, _ := httpmsg.ParseCoding([]byte(text))
	return coding, checkChoice(text, "zstd", "gzip")
}
