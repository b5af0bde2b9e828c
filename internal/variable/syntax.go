package variable

import (
	"fmt"
	"regexp"
	"strings"
)

// A Syntax is the language of the text that a template makes. It decides how values are
// escaped, so that what a client sends stays text.
type Syntax uint8

// The syntaxes.
const (
	Plain       Syntax = iota // nothing is escaped
	HeaderValue               // control characters, and quotes within quotes
	CookieValue               // also what would start another cookie or attribute
	JSON                      // within a string
	HTML                      // or XML: in text, or in a quoted attribute
	Code                      // JavaScript and CSS, which have no variables
	Target                    // a path and a query, for a server
	Location                  // a path or a URL, for a client
)

// SyntaxOfHeader returns the syntax of a header's value.
func SyntaxOfHeader(name string) Syntax {
	switch strings.ToLower(name) {
	case "cookie", "set-cookie":
		return CookieValue
	case "location", "content-location":
		return Location
	}
	return HeaderValue
}

// SyntaxOfBody returns the syntax of a body with this Content-Type.
func SyntaxOfBody(contentType string) Syntax {
	media, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch media = strings.TrimSpace(media); {
	case strings.HasSuffix(media, "json"):
		return JSON
	case strings.HasSuffix(media, "script"), media == "text/css":
		return Code
	case strings.HasSuffix(media, "html"), strings.HasSuffix(media, "xml"), media == "": // browsers guess the last
		return HTML
	}
	return Plain
}

var codeElement = regexp.MustCompile(`(?is)<script\b.*?(?:</script|$)|<style\b.*?(?:</style|$)`)

// ParseBody is Parse for a body. Scripts and styles are left as they are, since braces are
// their own and no escaping makes a value safe there. Any other such place is an error.
func ParseBody(text string, syntax Syntax) (t Template, err error) {
	if syntax == Code || !strings.Contains(text, "{") {
		return Text(text), nil
	}
	var code [][]int
	if syntax == HTML {
		code = codeElement.FindAllStringIndex(text, -1)
	}
	from := 0
	for _, at := range append(code, []int{len(text), len(text)}) {
		piece, err := Parse(text[from:at[0]])
		if err == nil && syntax == HTML {
			err = checkHTML(piece)
		}
		if err != nil {
			return nil, err
		}
		t, from = append(t, piece...).withLiteral(text[at[0]:at[1]]), at[1]
	}
	if syntax == JSON {
		err = checkJSON(t)
	}
	return t, err
}

// InQuotes reports whether a quoted string is open after text, given whether one was before.
func InQuotes(open bool, text string) bool {
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			open = !open
		} else if text[i] == '\\' && open {
			i++
		}
	}
	return open
}

func checkJSON(t Template) error {
	quoted := false
	for _, part := range t {
		if part.Kind == Literal {
			quoted = InQuotes(quoted, part.Text)
		} else if !quoted && !part.Kind.IsNumber() {
			return fmt.Errorf(`has %v outside a JSON string; write it in double quotes`, part)
		}
	}
	return nil
}

var (
	// openTag matches a tag that has not ended, and any quoted attribute that has not.
	openTag      = regexp.MustCompile(`<(?:[a-zA-Z/](?:[^>"']|"[^"]*"|'[^']*')*?(?:([\w:-]+)\s*=\s*(?:"([^"]*)|'([^']*)))?)?$`)
	urlAttribute = regexp.MustCompile(`(?i)^(?:href|src|action|formaction|data|xlink:href)$`)
	codeURL      = regexp.MustCompile(`(?i)^\s*javascript:`)
	runAttribute = regexp.MustCompile(`(?i)^(?:on.*|style|srcdoc)$`)
)

func checkHTML(t Template) error {
	var before string // from the start of the open tag, if there is one
	for _, part := range t {
		if part.Kind == Literal {
			before += part.Text
			continue
		}
		tag := openTag.FindStringSubmatch(before)
		if before = ""; tag == nil {
			continue
		}
		attribute, value := tag[1], tag[2]+tag[3]
		isPath := part.Kind == RequestPath || part.Kind.IsTarget()
		switch {
		case attribute == "" || runAttribute.MatchString(attribute) || urlAttribute.MatchString(attribute) && codeURL.MatchString(value):
			return fmt.Errorf("has %v where a browser could run it; put it in text, or in a quoted attribute that holds no code", part)
		case urlAttribute.MatchString(attribute) && !strings.ContainsAny(value, "/?#") && !isPath && part.Kind != RequestScheme:
			return fmt.Errorf("has %v at the start of a URL, where it could name a script; start the %s with / or https://", part, attribute)
		}
		if before = tag[0]; isPath {
			before += "/"
		}
	}
	return nil
}

// IsLabel reports whether a variable in a URL's host is a part of the name, given the byte
// before it and the text after it. It is only if the config writes how the name ends.
func IsLabel(before byte, after string) bool {
	return strings.IndexByte("/.-", before) >= 0 && strings.IndexAny(after, ".-") == 0
}
