package cli

import (
	"fmt"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/route"
)

// lookup describes the sample request to the table, with a target.
func (e *explanation) lookup(target []byte) route.Request {
	return route.Request{Attrs: e.request, Method: e.request.Method, Target: target, Internal: e.earlier != nil}
}

// explainReroute follows the request to its next route.
func (e *explanation) explainReroute(from *config.Route) {
	if from.Files != nil && e.earlier == from {
		e.row("reply", "500, unless a file is found within %d reroutes", route.MaxReroutes)
		return
	}
	if e.earlier, e.reroutes = from, e.reroutes+1; e.reroutes > route.MaxReroutes {
		e.row("reply", "500, the request is rerouted more than %d times", route.MaxReroutes)
		return
	}
	by := from.Reroute
	if by.To == nil {
		e.row("reroute", "by name")
		e.explainMatch(e.table.Named(by.Route))
		return
	}
	target, url := route.AppendTarget(nil, by.To, &e.request)
	if url.Refused {
		e.row("reply", refusedValue)
		return
	}
	e.row("reroute", "as %s", target)
	e.request.Target, e.fixedPath = target, !url.FilledPath
	m := e.table.Lookup(e.lookup(target))
	if e.table.ChosenByClient(e.lookup(target), m, by, url) {
		e.row("reply", "404, only what the client sent leads to the internal route %s", e.routes[m.Route].Name)
		return
	}
	e.explainMatch(m)
}

// isBypass reports whether the gateway would refuse the target that the route makes.
func (e *explanation) isBypass(r *config.Route, target []byte) bool {
	url := attr.URL{FilledPath: true}
	if r.Rewrite != nil {
		_, url = route.AppendTarget(nil, r.Rewrite, &e.request)
	} else if e.fixedPath {
		return false
	}
	return e.table.IsBypass(e.lookup(target), e.match, url, e.earlier)
}

func (e *explanation) explainErrorPages(pages config.ErrorPages) {
	for _, page := range pages {
		text := "no page"
		switch {
		case page.Redirect != nil:
			text = fmt.Sprintf("%d to %s", page.Redirect.Status, strings.TrimSuffix(page.Redirect.To.String(), "?"))
		case page.Respond != nil:
			text = fmt.Sprintf("%d bytes of %s", len(page.Respond.Body), page.Respond.ContentType)
		case page.Reroute == nil:
		case page.Reroute.To == nil:
			text = "the route " + page.Reroute.Route
		default:
			text = "GET " + strings.TrimSuffix(page.Reroute.To.String(), "?")
		}
		if page.Status == config.OwnStatus {
			text += ", with its own status"
		} else if page.Status != 0 {
			text += fmt.Sprint(", with status ", page.Status)
		}
		if page.Intercept {
			text += ", also in place of the upstream's response"
		}
		e.row("error page", "%s: %s", &page.For, text)
	}
}
