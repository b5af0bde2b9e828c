package config

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/variable"
)

const (
	maxMirrors    = 16 // of one route
	maxMirrorBody = 8 << 20
)

// A Mirror sends copies of a route's requests to an upstream.
type Mirror struct {
	Upstream *Upstream
	// Share is from 0 to 1.
	Share float64
	// MaxBody is the largest body of a request that is copied. Zero means that copies have no body.
	MaxBody     int64
	Credentials bool
	Timeout     time.Duration

	// Rewrite and UpstreamHost are nil where the route's hold.
	Rewrite      variable.Template
	UpstreamHost *string
	// RequestHeaders are the mirror's own. DropsEdits says that the route's are not made.
	RequestHeaders HeaderEdits
	DropsEdits     bool
}

func (b *builder) mirrors(list *[]spec.Mirror, inherited []Mirror) (mirrors []Mirror) {
	if !b.at(list).given() {
		return inherited
	}
	for _, s := range atMost(b, maxMirrors, "mirrors", items(b, list)) {
		if !s.Off {
			mirrors = append(mirrors, b.mirror(s))
		}
	}
	return mirrors
}

func (b *builder) mirror(s *spec.Mirror) Mirror {
	b.at(s).require(&s.Upstream, "name the one that gets the copies")
	m := Mirror{
		Upstream:       parse(b, &s.Upstream, nil, b.upstreamNamed),
		Share:          parse(b, &s.Share, 1, parseMirrorShare),
		MaxBody:        b.size(&s.MaxBody, 1<<20),
		Credentials:    s.Credentials,
		Timeout:        b.timeout(&s.Timeout, 30*time.Second),
		Rewrite:        b.target(&s.Rewrite, variable.Routed),
		RequestHeaders: b.requestEdits(s.RequestHeaders, HeaderEdits{}),
		DropsEdits:     s.RequestHeaders != nil && s.RequestHeaders.Off,
	}
	if b.at(&s.UpstreamHost).given() {
		m.UpstreamHost = new(b.upstreamHost(&s.UpstreamHost, ""))
	}
	if at := b.at(&s.MaxBody); m.MaxBody < 1 || m.MaxBody > maxMirrorBody {
		at.fail("%v is out of range, since copies are held in memory; use up to %d MiB, or body: false for copies with no body", at, maxMirrorBody>>20)
	}
	if !orDefault(s.Body, true) {
		m.MaxBody = 0
	}
	return m
}

func parseMirrorShare(text string) (float64, error) {
	if share, ok := format.ParsePercent(text, 0, 100); ok {
		return share, nil
	}
	above, below, _ := strings.Cut(text, "/")
	some, err1 := strconv.ParseUint(strings.TrimSpace(above), 10, 32)
	all, err2 := strconv.ParseUint(strings.TrimSpace(below), 10, 32)
	if err1 != nil || err2 != nil || all == 0 || some > all {
		return 0, errors.New("is not a share of the requests; write it like 10% or 1/3, and at most 100%")
	}
	return float64(some) / float64(all), nil
}

// credentialEndings are how the names of headers with credentials end, in lower case.
var credentialEndings = []string{"authorization", "cookie", "token", "secret", "password", "api-key", "api_key", "apikey"}

// IsCredential reports whether a request header of this route may prove who its sender is.
func (r *Route) IsCredential(header string) bool {
	header = strings.ToLower(header)
	return slices.ContainsFunc(credentialEndings, func(ending string) bool { return strings.HasSuffix(header, ending) }) ||
		slices.ContainsFunc(r.Auth, func(a *Auth) bool { return a.Keys != nil && strings.EqualFold(a.Keys.Header, header) })
}

// ForMirror returns the route as it is for the copies of one mirror.
func (r *Route) ForMirror(m Mirror) *Route {
	part := r.ForShare(Share{Upstream: m.Upstream, RequestHeaders: m.RequestHeaders})
	part.Retries, part.Priority, part.Unprotected, part.Timeouts.Total = nil, adaptive.Low, false, m.Timeout
	if m.Rewrite != nil {
		part.Rewrite, part.ReplacePrefix = m.Rewrite, ""
	}
	part.UpstreamHost = orDefault(m.UpstreamHost, r.UpstreamHost)
	if m.DropsEdits {
		return part
	}

	own, replaced := m.RequestHeaders, map[string]bool{}
	for _, h := range slices.Concat(r.RequestHeaders.Set, r.RequestHeaders.Add) {
		replaced[strings.ToLower(h.Name)] = !m.Credentials && r.IsCredential(h.Name)
	}
	for _, h := range own.Set {
		replaced[strings.ToLower(h.Name)] = true
	}
	for _, name := range own.Remove {
		replaced[strings.ToLower(name)] = true
	}
	kept := r.RequestHeaders.without(replaced, false)
	part.RequestHeaders = HeaderEdits{Set: append(kept.Set, own.Set...), Add: append(kept.Add, own.Add...), Remove: append(kept.Remove, own.Remove...)}
	return part
}

// sideUpstreams yields those that get a route's requests beside its own: its canary and its mirrors.
func (r *Route) sideUpstreams() iter.Seq[*Upstream] {
	return func(yield func(*Upstream) bool) {
		if r.Canary == nil || yield(r.Canary.Upstream) {
			every(r.Mirrors, func(m Mirror) bool { return m.Upstream == nil || yield(m.Upstream) })
		}
	}
}
