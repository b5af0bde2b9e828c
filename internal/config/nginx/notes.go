package nginx

import "slices"

// noteDefaults names those of Plateau's defaults that stand, as far as they matter to the config.
func (im *importer) noteDefaults() {
	forwarding := slices.ContainsFunc(im.routes, func(r *route) bool { return forwards(&r.Route) })
	if forwarding {
		im.note("safer default: X-Forwarded-For and the other forwarding headers are replaced unless they come from a listener's trusted_proxies")
	}
	im.note("safer default: ambiguous paths, such as //admin or /a/../admin, are not normalised, and get 400 if they could lead around a protected route")
	if slices.ContainsFunc(im.routes, func(r *route) bool { return r.Files != nil }) {
		im.note("safer default: dotfiles are never served, apart from .well-known")
		im.note("a 405 for a file has an Allow header")
		if slices.ContainsFunc(im.routes, func(r *route) bool { return r.FastCGI != nil }) {
			im.note("a script that FastCGI runs is never served as a file")
		}
	}
	if forwarding && !every(im.servers, func(s *server) bool { return s.isOn("underscores_in_headers") }) {
		im.note("a header with an underscore in its name is passed on, unless it could be taken for one that the route sets or removes")
	}
	if forwarding {
		im.note("Plateau's own handling of upstreams applies: overload protection, ejection of failing servers, " +
			"and 5s to connect unless the config says otherwise")
	}
}

// noteRoutes names the lines whose routes differ from nginx for unusual requests.
func (im *importer) noteRoutes() {
	for _, r := range im.routes {
		if r.refusesAll() && slices.ContainsFunc(slices.Concat(r.when, r.unless), test.isRepeatable) {
			im.noteAt(r.source, "a request gets 400 if a repeat of a header, parameter or cookie would be refused")
		}
		if im.usesCaptures(r.Redirect) || im.usesCaptures(r.Reroute) || forwards(&r.Route) && im.usesCaptures(r.Rewrite) {
			im.noteAt(r.latest, "a capture keeps its escapes in a URL, also where nginx would send it decoded")
		}
		if r.Redirect != nil && r.latest.Name == "rewrite" && im.usesPath(r.Redirect.To) {
			im.noteAt(r.latest, "a %%3F in the path stays one in the redirect, where nginx makes it start the query")
		}
		if r.Reroute != nil && r.MaxBody > 0 && slices.ContainsFunc(im.routes, func(next *route) bool { return next.MaxBody > r.MaxBody }) {
			im.noteAt(r.latest, "the limit on a body here also holds for a chunked one in the next location")
		}
	}
}

func (im *importer) usesPath(text string) bool {
	return im.usesCaptures(text) || im.uses(text, "{request.path}") || im.uses(text, "target}")
}
