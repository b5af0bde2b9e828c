package variable_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/plateau/internal/variable"
)

func TestEscapedTextReadsAsItself(t *testing.T) {
	pieces := []string{"{client.ip}", "{client.ipp}", "{", "}", `\`, "$", "$host", "${host}", "$ssl_cipher", "$other", "$1", "host", "a", " "}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(t, "pieces"), "")
		checked, err := variable.CheckNginx(variable.Escape(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := variable.Parse(checked); err != nil || !got.Constant() || got.String() != text {
			t.Fatalf("%q reads as %q, %v", variable.Escape(text), got, err)
		}
	})
}
