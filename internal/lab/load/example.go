package load

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/result"
)

// minSecret is the length below which a value would turn up in a message by chance.
const minSecret = 4

var tokenLike = regexp.MustCompile(`[\w.~+/=-]{16,}`)

// example puts the worker's last failure in words.
func (w *worker) example() string {
	if o := &w.outcome; o.cause == CauseCheck {
		return detailOf(o.err) // it names a step and a line, and quotes no reply
	}
	return w.exampleOf(w.outcome.err)
}

// exampleOf returns what err adds to its cause. Some of it may be a server's text, which
// can quote a credential, so whatever may be one in the worker's last request is left out.
func (w *worker) exampleOf(err error) string {
	if err == nil || err.Error() == "" {
		return ""
	}
	if cause := causeOf(err); cause == CauseTimeout || cause == CauseConnectTimeout {
		return ""
	}
	text := tokenLike.ReplaceAllStringFunc(innermost(err).Error(), func(word string) string {
		if result.LooksSecret(word) {
			return result.Redacted
		}
		return word
	})
	for _, secret := range w.secrets() {
		text = strings.ReplaceAll(text, secret, result.Redacted)
	}
	return format.Printable(fmt.Sprintf("%.300s", text))
}

// secrets returns the token, a scenario's values and the values of headers, longest first.
func (w *worker) secrets() []string {
	all := []string{w.session.Vars.Token}
	for _, value := range w.session.Vars.Values {
		all = append(all, string(value))
	}
	for _, field := range w.message.Fields {
		if result.RedactHeader(string(field.Name), string(field.Value)) != result.Redacted || strings.EqualFold(string(field.Name), "User-Agent") {
			continue
		}
		for part := range strings.SplitSeq(string(field.Value), ";") {
			// A server may quote it without its scheme or its cookie's name.
			part = part[strings.LastIndexByte(part, ' ')+1:]
			_, value, _ := strings.Cut(part, "=")
			all = append(all, part, value)
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return slices.DeleteFunc(all, func(s string) bool { return len(s) < minSecret })
}
