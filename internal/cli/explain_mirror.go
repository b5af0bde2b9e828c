package cli

import (
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/variable"
)

// explainMirrors says where copies go, and how they differ from the request.
func (e *explanation) explainMirrors(r *config.Route, prefix int) {
	for _, m := range r.Mirrors {
		e.row("mirror", "%s, for %s of requests, within %s", m.Upstream.Name, format.Percent(m.Share), shortDuration(m.Timeout))
		if m.MaxBody == 0 {
			e.row("  body", "left out")
		} else {
			e.row("  body", "copied; a request with over %d bytes is skipped", m.MaxBody)
		}
		if target, ok := e.rewritten(r.ForMirror(m), prefix); ok {
			e.row("  sends", "%s %s", e.method, target)
		}
		switch host := m.UpstreamHost; {
		case host == nil:
		case *host == "":
			e.row("  host", "%s", e.host)
		case *host == config.ServerHost:
			e.row("  host", "the chosen server's")
		default:
			e.row("  host", "%s", e.shown(*host, variable.Plain))
		}
		if m.Credentials {
			e.row("  request", "keeps its credentials")
		} else {
			e.row("  request", "loses Authorization, Cookie and other credentials")
		}
		if m.DropsEdits {
			e.row("  request", "has none of the route's header edits")
		}
		e.explainEdits("  request", m.RequestHeaders)
	}
}
