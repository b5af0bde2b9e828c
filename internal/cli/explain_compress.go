package cli

import (
	"fmt"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
)

func (e *explanation) explainCompress(c *config.Compress) {
	if c == nil {
		return
	}
	encodings := make([]string, len(c.Encodings))
	for i, coding := range c.Encodings {
		encodings[i] = coding.String()
	}
	how := fmt.Sprintf("%s at level %d, from %d bytes", strings.Join(encodings, " or "), c.Level, c.MinSize)
	if c.CrossSite {
		how += ", also for other sites' requests with credentials"
	}
	e.row("compress", "%s", how)
	for types := range slices.Chunk(c.Types, 5) {
		e.row("", "%s", strings.Join(types, " "))
	}
}
