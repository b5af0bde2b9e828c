package cli

import "example.com/plateau/internal/config"

func (e *explanation) explainBuffer(r *config.Route) {
	if r.Buffer.Request.For(r.Upstream) {
		e.row("buffer", "the request, whole, before it goes to a server")
	}
	if r.Buffer.Response.For(r.Upstream) {
		e.row("buffer", "the response, as far as the client falls behind")
	}
}
