package report

import "testing"

func TestMarkdownKeepsTextAsText(t *testing.T) {
	for text, want := range map[string]string{
		"p99 went from 20 ms to 1,250/s, by +25% (-1.5% to +30%).": "p99 went from 20 ms to 1,250/s, by +25% (-1.5% to +30%).",
		"@team fixes #12 :tada:":                                   "`@team` fixes `#12` `:tada:`",
		"<b>x</b> ![a](b) *c* _d_ $e$ &amp; \\":                    "`<b>x</b>` `![a](b)` `*c*` `_d_` `$e$` `&amp`; `\\`",
		"www.example.com http://example.com":                       "`www.example.com` `http://example.com`",
		"a|b ``c":                                                  "`a`&#124;`b` &#96;&#96;`c`",
		"(in main.orders).":                                        "(in `main.orders`).",
		"one\n# two":                                               "`one\\n#` two",
	} {
		if got := markdownText(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
