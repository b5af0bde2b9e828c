package config

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
)

const maxFixedBody = 1 << 20

// action fills in what becomes of a request. A route's own action replaces
// the default one, of whatever kind.
func (b *builder) action(s *spec.Route, r *Route) {
	var chosen *field
	for _, action := range []field{b.at(&s.Upstream), b.at(&s.Split), b.at(&s.Redirect), b.at(&s.Respond)} {
		if !action.given() {
			continue
		}
		if chosen != nil {
			action.fail("%s has both %s and %s; keep one", b.at(s).key(), chosen.key(), action.key())
		}
		chosen = &action
	}
	if chosen != nil {
		r.Upstream = parse(b, &s.Upstream, nil, b.upstreamNamed)
		if r.Split = nil; s.Split != nil {
			r.Split, r.Upstream = b.split(&s.Split)
		}
		r.Redirect, r.Respond = b.redirect(s.Redirect), b.respond(s.Respond)
	}
	if chosen != nil && !b.at(&s.Upstream).given() && !b.at(&s.Split).given() && s != &b.spec.Defaults {
		for _, forwarding := range []any{&s.StripPrefix, &s.ReplacePrefix, &s.UpstreamHost, &s.RequestHeaders} {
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
	r.UpstreamHost = parse(b, &s.UpstreamHost, r.UpstreamHost, parseUpstreamHost)
	r.RequestHeaders = b.headerEdits(s.RequestHeaders, r.RequestHeaders)
}

func (b *builder) lacksAction(s *spec.Route) bool {
	return b.at(s).lacks(&s.Upstream, &s.Split, &s.Redirect, &s.Respond)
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
		return errors.New("has braces, but nothing is filled in here; write the text itself")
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

func parseUpstreamHost(text string) (string, error) {
	switch text {
	case ServerHost:
		return text, nil
	case "{client}":
		return "", nil
	}
	if _, _, err := splitAuthority(text); err != nil {
		return "", errors.New(`is not a host; write it like api.internal:8080, or as "{server}" or "{client}"`)
	}
	return text, nil
}

func (b *builder) redirect(s *spec.Redirect) *Redirect {
	if s == nil {
		return nil
	}
	if status := b.at(&s.Status); status.usable() {
		if err := checkChoice(strconv.Itoa(s.Status), "301", "302", "303", "307", "308"); err != nil {
			status.fail("%v %v", status, err)
		}
	}
	b.at(s).require(&s.To, "add a path or a URL")
	return &Redirect{To: parse(b, &s.To, "", parseLocation), Status: cmp.Or(s.Status, http.StatusFound)}
}

func parseLocation(text string) (string, error) {
	path := text
	if scheme, rest, _ := strings.Cut(text, "://"); scheme == "http" || scheme == "https" {
		end := strings.IndexAny(rest+"/", "/?#")
		authority := rest[:end]
		if port, ok := strings.CutPrefix(authority, RequestHost); ok && (port == "" || port[0] == ':') {
			authority = "host" + port
		}
		if _, _, err := splitAuthority(authority); err != nil {
			return "", err
		}
		path = rest[end:]
	} else if !strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//") {
		return "", errors.New("is neither a path nor a URL; write it like /new/ or https://example.com/new/")
	}
	return text, checkURLText(path)
}

func (b *builder) respond(s *spec.Respond) *Respond {
	if s == nil {
		return nil
	}
	b.integer(&s.Status, 0, 200, 599)
	body := b.at(&s.Body)
	respond := &Respond{
		Status:      cmp.Or(s.Status, http.StatusOK), // a mistyped 4030 still marks a route that refuses
		ContentType: b.headerValue("content_type", &s.ContentType, "text/plain; charset=utf-8"),
		Body:        s.Body,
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
	return respond
}
