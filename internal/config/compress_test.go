package config

import "testing"

func TestTypePatterns(t *testing.T) {
	for text, want := range map[string]string{
		"Text/HTML": "text/html", "text/*": "text/*", "*+json": "*+json", "application/*+xml": "application/*+xml", "*": "*", "*/*": "*",
		"json": "", "*.js": "", "text/": "", "*/*+json": "", "text/html; charset=utf-8": "", "text/css text/xml": "",
	} {
		if got, err := parseTypePattern(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}
