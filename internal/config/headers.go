package config

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/internal/variable"
)

// A Header is one field.
type Header struct {
	Name, Value string
}

const (
	maxHeaderEdits = 256 // of one message
	maxHeaderValue = 16 << 10
)

// headerTemplate is headerValue for a value that may have variables.
func (b *builder) headerTemplate(name string, s *string, phase variable.Phase) string {
	text := b.headerValue(name, s, "")
	t, err := parseTemplate(text)
	if err != nil {
		b.at(s).fail("the value of %s %v", name, err)
		return ""
	}
	b.useVariables(b.at(s), t, phase, nil)
	b.checkDollarGroups(s, nil)
	b.checkBraces(s)
	return text
}

// headerName checks the name of a header that is given a value.
func (b *builder) headerName(name *string) (ok bool) {
	_, err := parseEditableHeader(*name)
	if err != nil {
		b.at(name).fail("header %s %v", quote(*name), err)
	}
	return err == nil
}

func parseEditableHeader(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) || len(name) > 256 {
		return "", errors.New("is not a header name; use up to 256 letters, digits and dashes")
	}
	if strings.Contains(name, "*") {
		return "", errors.New("has a *, which is no wildcard here; name each header")
	}
	switch strings.ToLower(name) {
	case "host":
		return "", errors.New("cannot be edited; use upstream_host")
	case "content-length", "transfer-encoding", "trailer", "expect":
		return "", errors.New("frames the message, which is the gateway's job; leave it out")
	case "connection", "keep-alive", "proxy-connection", "te", "upgrade":
		return "", errors.New("belongs to one connection, and the gateway handles it; leave it out")
	}
	return name, nil
}

// headerValue keeps the value, which may be a secret, out of its messages.
func (b *builder) headerValue(name string, s *string, fallback string) string {
	text, ok := b.text(s)
	switch text = strings.Trim(text, " \t\r\n"); {
	case !ok:
		return fallback
	case !httpguts.ValidHeaderFieldValue(text):
		b.at(s).fail("the value of %s has a line break or control character; put it on one line", name)
	case len(text) > maxHeaderValue:
		b.at(s).fail("the value of %s is too long; the limit is %d KiB", name, maxHeaderValue>>10)
	}
	return text
}

func hasHeaderName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
