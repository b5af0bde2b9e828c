package cli

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/format"
)

// explainUpstreams says where a route sends requests.
func (e *explanation) explainUpstreams(r *config.Route) {
	if r.Split == nil {
		e.row("upstream", "%s", r.Upstream.Name)
		e.explainUpstream(r.Upstream, r.Retries)
	}
	total := 0
	for _, share := range r.Split {
		total += share.Weight
	}
	for _, share := range r.Split {
		part := format.Percent(float64(share.Weight) / float64(total))
		if share.Respond != nil {
			e.row("reply", "%d for %s of requests", share.Respond.Status, part)
			continue
		}
		e.row("upstream", "%s, for %s of requests", share.Upstream.Name, part)
		e.explainUpstream(share.Upstream, r.Retries)
		e.explainShareEdits("request", share.RequestHeaders, r.RequestHeaders)
		e.explainShareEdits("response", share.ResponseHeaders, r.ResponseHeaders)
	}
}

// explainShareEdits is silent about a share that has only its route's edits.
func (e *explanation) explainShareEdits(label string, own, routes config.HeaderEdits) {
	if !reflect.DeepEqual(own, routes) {
		e.explainEdits("  "+label, own)
	}
}

func (e *explanation) explainUpstream(u *config.Upstream, routeRetries *config.Retries) {
	for _, server := range u.Servers {
		note := ""
		if server.Service.Name != "" {
			note = " for each ready pod"
		}
		if server.Backup {
			note += ", as a backup"
		}
		e.row("server", "%s, weight %d%s", server.URL, server.Weight, note)
	}
	if names := u.TLS.AltNames; names != nil {
		e.row("verifies", "that a server's certificate is for %s", format.List(names, "or"))
	}
	if u.Cookie != nil {
		e.row("balance", "by the cookie %s, which the gateway sets%s", u.Cookie.Name, u.Cookie.Attributes)
	}
	if u.Hash != nil && u.MaxLoad == 0 {
		e.row("balance", "by a hash of %s", u.Hash)
	} else if u.Hash != nil {
		e.row("balance", "by a hash of %s, up to %.0f%% of a server's share of the load", u.Hash, 100*u.MaxLoad)
	}
	if u.Balance == config.RoundRobin {
		e.row("balance", "round robin")
	}
	if routeRetries != nil {
		e.explainRetries(routeRetries)
	} else if !reflect.DeepEqual(u.Retries, config.DefaultRetries()) {
		e.explainRetries(&u.Retries)
	}
}

func (e *explanation) explainRetries(r *config.Retries) {
	if r.Count == 0 {
		e.row("retries", "none")
		return
	}
	causes := []string{"a failed connection"}
	if r.OnTimeout {
		causes = append(causes, "a timeout")
	}
	for _, status := range r.Statuses {
		causes = append(causes, strconv.Itoa(status))
	}
	parts := []string{fmt.Sprintf("up to %d after %s", r.Count, format.List(causes, "or")), "if the request is safe to repeat"}
	if r.AnyMethod {
		parts[1] = "whatever the method"
	}
	if r.Backoff > 0 {
		parts = append(parts, "at least "+shortDuration(r.Backoff)+" apart")
	}
	e.row("retries", "%s", strings.Join(parts, ", "))
}
