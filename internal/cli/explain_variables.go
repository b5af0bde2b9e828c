package cli

import (
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/variable"
)

// explainTables says which key matches in each table that a route reads. It leaves out
// the results, which may be secrets.
func (e *explanation) explainTables(r *config.Route) {
	for _, part := range e.request.Tables.Variables(templatesOf(r)) {
		if part.Kind != variable.Var {
			continue
		}
		table := e.request.Tables[part.Text]
		if e.request.Tables.Phase(table.From) > variable.Routed {
			e.row("table", "%v looks up %v", part, table.From)
			continue
		}
		outcome := "takes the default"
		if _, by, listed := table.Lookup(e.request.Append(nil, table.From), e.request.Client); by != nil {
			outcome = "matches ~" + by.String()
		} else if listed {
			outcome = "is in the map"
		}
		e.row("table", "%v looks up %v, which %s", part, table.From, outcome)
	}
}

// templatesOf joins the route's texts that have variables.
func templatesOf(r *config.Route) variable.Template {
	all := slices.Clone(r.Rewrite)
	for c := range r.Conditions {
		all = append(all, c.Subject...)
	}
	for _, l := range r.Limits {
		all = append(all, l.By.Template...)
	}
	switch {
	case r.Reroute != nil:
		all = append(all, r.Reroute.To...)
	case r.Redirect != nil:
		all = append(all, r.Redirect.To...)
	case r.Respond != nil:
		all = append(all, r.Respond.Template...)
	case r.HasVariableHost():
		all = append(all, config.MustTemplate(r.UpstreamHost)...)
	}
	edits := []config.HeaderEdits{r.RequestHeaders, r.ResponseHeaders}
	for _, some := range r.ResponseHeaders.ForStatus {
		edits = append(edits, some.HeaderEdits)
	}
	for _, some := range edits {
		for _, header := range slices.Concat(some.Set, some.Add) {
			all = append(all, config.MustTemplate(header.Value)...)
		}
	}
	return all
}

func (e *explanation) explainLogFields(log *config.AccessLog) {
	if log == nil || len(log.Fields) == 0 {
		return
	}
	var fields []string
	for _, f := range log.Fields {
		fields = append(fields, f.Name+": "+f.Value.String())
	}
	e.row("log", "adds %s", strings.Join(fields, ", "))
}
