package httpmsg

import (
	"strings"
	"testing"
)

func TestEveryByteIsJudgedAlikeAtEveryOffset(t *testing.T) {
	for c := range 256 {
		want := c == '\t' || (c >= ' ' && c != 0x7f)
		for offset := range 20 {
			value := []byte(strings.Repeat("\xffa", 10))
			if value[offset] = byte(c); (TextEnd(value, 0) == len(value)) != want {
				t.Fatalf("TextEnd(%q) = %d", value, TextEnd(value, 0))
			}
		}
	}
}
