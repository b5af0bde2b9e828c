package config

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

const (
	maxFixedBody = 1 << 20
	plainText    = "text/plain; charset=utf-8"
)

// action fills in what becomes of a request. A route's own action replaces
// the default one, of whatever kind.
func (b *builder) action(s *spec.Route, r *Route) {
	var chosen *field
	for _, action := range []field{b.at(&s.Upstream), b.at(&s.Split), b.at(&s.Redirect), b.at(&s.Respond), b.at(&s.Reroute)} {
		if !action.given() {
			continue
		}
		if chosen != nil {
			action.fail("%s has both %s and %s; keep one", b.at(s).key(), chosen.key(), action.key())
		}
		chosen = &action
	}
	if files := b.at(&s.Files); chosen == nil && files.given() {
		chosen = &files
	}
	if chosen != nil {
		r.Files = b.files(s.Files)
		r.Upstream = parse(b, &s.Upstream, nil, b.upstreamNamed)
		if r.Split = nil; s.Split != nil {
			r.Split, r.Upstream = b.split(&s.Split)
		}
		r.Redirect, r.Respond, r.Reroute = b.redirect(s.Redirect, variable.Routed), b.respond(s.Respond), b.reroute(s.Reroute)
	}
	if chosen != nil && !b.at(&s.Upstream).given() && !b.at(&s.Split).given() && s != &b.spec.Defaults {
		unused := []any{&s.RewriteLocation, &s.RewriteCookies, &s.AccelRedirect, &s.UpstreamHost, &s.RequestHeaders}
		if !b.at(&s.Files).given() {
			unused = append(unused, &s.StripPrefix, &s.ReplacePrefix, &s.Rewrite)
		}
		for _, forwarding := range unused {
			if f := b.at(forwarding); f.given() {
				f.fail("%s has no effect with %s; remove it", f.key(), chosen.key())
			}
		}
	}

	switch replace := b.at(&s.ReplacePrefix); {
	case s.StripPrefix == nil:
	case !*s.StripPrefix:
		r.ReplacePrefix = ""
	case replace.given():
		replace.fail("%s has both strip_prefix and replace_prefix; keep one", b.at(s).key())
	default:
		r.ReplacePrefix = "/"
	}
	r.ReplacePrefix = parse(b, &s.ReplacePrefix, r.ReplacePrefix, parseReplacement)
	b.rewrite(s, r)
	r.UpstreamHost = b.upstreamHost(&s.UpstreamHost, r.UpstreamHost)
	r.RequestHeaders = b.requestEdits(s.RequestHeaders, r.RequestHeaders)
	r.DropEmptyQuery = orDefault(s.DropEmptyQuery, r.DropEmptyQuery)
	r.AccelRedirect = orDefault(s.AccelRedirect, r.AccelRedirect)
	r.ResponseRewrites = b.responseRewrites(s, r.ResponseRewrites)
}

// rewrite lets a route's own way of changing the target replace the default one, of whatever kind.
func (b *builder) rewrite(s *spec.Route, r *Route) {
	byPrefix := b.at(&s.ReplacePrefix).given() || orDefault(s.StripPrefix, false)
	switch rewrite := b.at(&s.Rewrite); {
	case rewrite.given() && isNone(s.Rewrite), byPrefix && !rewrite.given():
		r.Rewrite = nil
	case byPrefix:
		rewrite.fail("rewrite makes the whole path, so there is no prefix to strip or replace; keep one")
	case rewrite.given():
		r.Rewrite, r.ReplacePrefix = b.target(&s.Rewrite, variable.Routed), ""
	}
}

func (b *builder) lacksAction(s *spec.Route) bool {
	return b.at(s).lacks(&s.Files, &s.Upstream, &s.Split, &s.Redirect, &s.Respond, &s.Reroute)
}

func parseReplacement(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//") || strings.ContainsAny(text, "?#") {
		return "", errors.New("is not a path; write it like /v2/, with no query")
	}
	return text, checkURLText(text)
}

// checkURLText checks text that goes into a request line or a Location as it is.
func checkURLText(text string) error {
	if strings.ContainsAny(text, "{}") {
		return errors.New("has braces that are no variable here, so nothing is filled in; where variables work, write them like {path.id}")
	}
	_, err := url.PathUnescape(text)
	if err != nil || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
		return errors.New("has a character that a URL cannot hold; escape it, like %20 for a space")
	}
	if len(text) > maxPathLength {
		return errors.New("is too long; the limit is " + strconv.Itoa(maxPathLength) + " bytes")
	}
	return nil
}

// statusNoResponse is the one that nginx logs for a connection that it closes unanswered.
const statusNoResponse = 444

// Respond is a fixed reply.
type Respond struct {
	Status            int
	ContentType, Body string
	// Close says that nothing is sent. Status is then only recorded.
	Close bool
	// Template is nil unless Body has to be filled in, in that Syntax.
	Template variable.Template
	Syntax   variable.Syntax
}

func (b *builder) respond(s *spec.Respond) *Respond {
	if s == nil {
		return nil
	}
	b.integer(&s.Status, 0, 200, 599)
	body := b.at(&s.Body)
	respond := &Respond{
		Status:      cmp.Or(s.Status, http.StatusOK), // a mistyped 4030 still marks a route that refuses
		ContentType: b.headerValue("content_type", &s.ContentType, plainText),
		Body:        s.Body,
	}
	if respond.Close = s.Close; s.Close {
		if s.Status != 0 || s.Body != "" {
			b.at(&s.Close).fail("close sends no response, so there is no status or body; remove those, or close")
		}
		respond.Status = statusNoResponse
	}
	switch respond.Status {
	case http.StatusNoContent, http.StatusResetContent, http.StatusNotModified:
		if respond.Body != "" {
			body.fail("a reply with status %d has no body; remove it, or use status 200", respond.Status)
		}
	}
	if len(respond.Body) > maxFixedBody {
		body.fail("body is larger than %d MiB; serve it from an upstream", maxFixedBody>>20)
	}
	checkDollarsInBody(body, respond.Body, respond.ContentType)
	return respond
}

// fillRespond reads the variables in a fixed body, once the header edits that may change its type
// are known. It returns a copy, since r may be the defaults'. Then s is nil, and messages are about owner.
func (b *builder) fillRespond(owner field, s *spec.Respond, r *Respond, edits HeaderEdits) *Respond {
	if r == nil || !strings.Contains(r.Body, "{") {
		return r
	}
	body := owner
	if s != nil {
		body = b.at(&s.Body)
	}
	return b.fillBody(body, *r, edits.contentType(r.Status, r.ContentType), variable.Routed)
}

func (b *builder) fillBody(body field, respond Respond, contentType string, phase variable.Phase) *Respond {
	respond.Syntax = variable.SyntaxOfBody(contentType)
	t, err := variable.ParseBody(respond.Body, respond.Syntax)
	switch {
	case err != nil:
		body.fail(`body %v (for the text itself, write \{ in place of {)`, err)
	case t.Constant():
		respond.Body = t.String()
	case strings.Contains(contentType, "{"):
		body.fail("body has variables, which are escaped by its type, so Content-Type cannot have any")
	case b.useVariables(body, t, phase, nil):
		respond.Template = t
	}
	return &respond
}
