package config

import (
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/variable"
)

const maxErrorPages = 64 // of one route

// OwnStatus as ErrorPage.Status sends the page with the status that its route gives it.
const OwnStatus = -1

// An ErrorPage takes the place of the responses with certain statuses. It has one of
// Reroute, Respond and Redirect, or none if those statuses are to keep their responses.
type ErrorPage struct {
	For StatusSet
	// Reroute leads a GET to the route that has the page.
	Reroute *Reroute
	// Respond has no status of its own.
	Respond  *Respond
	Redirect *Redirect
	// Status is zero for the error's own.
	Status int
	// Intercept says that it also replaces the upstream's responses.
	Intercept bool
}

// ErrorPages have the page for the fewest statuses first.
type ErrorPages []ErrorPage

// For returns the page for a status, or nil.
func (pages ErrorPages) For(status int) *ErrorPage {
	for i := range pages {
		switch page := &pages[i]; {
		case !page.For.Has(status):
		case page.Reroute == nil && page.Respond == nil && page.Redirect == nil:
			return nil
		default:
			return page
		}
	}
	return nil
}

// MayReroute reports whether another route may get to answer the route's requests.
func (r *Route) MayReroute() bool {
	return r.Reroute != nil || r.AccelRedirect || r.Files != nil && (r.Files.RerouteIndex || r.Files.NoIndex != nil) ||
		slices.ContainsFunc(r.ErrorPages, func(p ErrorPage) bool { return p.Reroute != nil })
}

func (b *builder) errorPages(list *[]spec.ErrorPage, inherited ErrorPages) (pages ErrorPages) {
	if !b.at(list).given() {
		return inherited
	}
	for _, s := range atMost(b, maxErrorPages, "error pages", pointers(*list)) {
		if !s.Off || s.For != "" {
			pages = append(pages, b.errorPage(s))
		}
	}
	slices.SortStableFunc(pages, func(a, b ErrorPage) int { return a.For.size() - b.For.size() })
	return pages
}

func (b *builder) errorPage(s *spec.ErrorPage) (page ErrorPage) {
	var err error
	if page.For, err = parseErrorStatuses(s.For); err != nil {
		b.at(&s.For).fail("%s %v", quote(s.For), err)
	}
	if s.Off {
		return page
	}
	page.Intercept, page.Status = s.Intercept, parse(b, &s.Status, 0, parsePageStatus)
	b.at(s).requireOne("give it a path, route, file, body or redirect", &s.Path, &s.Route, &s.File, &s.Body, &s.Redirect)
	switch status := b.at(&s.Status); {
	case s.Redirect != nil:
		if page.Redirect = b.redirect(s.Redirect, variable.Answering); status.given() {
			status.fail("a redirect has a status of its own; write redirect: {to, status}")
		}
		page.Redirect.To = withOwnQuery(page.Redirect.To)
	case b.at(&s.File).given() || b.at(&s.Body).given():
		if page.Respond = b.pageBody(s); page.Status == OwnStatus {
			status.fail("only a path or a route gives a page a status of its own; write a number, or remove it")
		}
	case pageTypes[strings.ToLower(filepath.Ext(s.Path))] != "" && !strings.ContainsAny(s.Path[:1], "/{") && !strings.Contains(s.Path, "://"):
		b.at(&s.Path).fail("%s is not a path; start it with / for a route to serve, or write {file: %s}", quote(s.Path), s.Path)
	default:
		page.Reroute = b.destination(&s.Path, &s.Route, variable.Answering)
		page.Reroute.To = withOwnQuery(page.Reroute.To)
	}
	if contentType := b.at(&s.ContentType); contentType.given() && page.Respond == nil {
		contentType.fail("content_type is for a file or a body; remove it")
	}
	return page
}

func parseErrorStatuses(text string) (StatusSet, error) {
	set, err := parseStatusSet(text)
	if _, found := set.firstNonError(); found && err == nil {
		err = errors.New("has a status that is no error; use those from 400 to 599")
	}
	return set, err
}

var pageTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".htm": "text/html; charset=utf-8", ".txt": plainText,
	".json": "application/json", ".xml": "application/xml",
}

// pageBody reads a file once, so that its page can be sent even when descriptors have run out.
func (b *builder) pageBody(s *spec.ErrorPage) *Respond {
	r, at := Respond{Body: s.Body, ContentType: plainText}, b.at(&s.Body)
	if len(s.Body) > maxFixedBody {
		at.fail("body is larger than %d MiB; give the path of a route with files", maxFixedBody>>20)
	}
	if name := b.file(&s.File); name != "" {
		at = b.at(&s.File)
		text, err := textfile.Read(name, maxFixedBody)
		if err != nil {
			at.fail("cannot read the error page %v", err)
		}
		if r.Body, r.ContentType = string(text), pageTypes[strings.ToLower(filepath.Ext(name))]; r.ContentType == "" {
			b.at(s).require(&s.ContentType, "add one, since the file's name does not say what it is")
		}
	}
	r.ContentType = b.headerValue("content_type", &s.ContentType, r.ContentType)
	return b.fillBody(at, r, r.ContentType, variable.Answering)
}

// withOwnQuery keeps the request's query from following a template that does not ask for it.
func withOwnQuery(t variable.Template) variable.Template {
	if t == nil || strings.ContainsAny(sampleURL(t), "?#") || t[len(t)-1].Kind.IsTarget() || len(t) == 1 && t[0].Kind == variable.Var {
		return t
	}
	return append(t, variable.Text("?")...)
}

func parsePageStatus(text string) (int, error) {
	if text == "page" {
		return OwnStatus, nil
	}
	status, err := strconv.Atoi(text)
	if err != nil || status < 200 || status >= statusEnd || status/100 == 3 || status >= http.StatusNoContent && status <= http.StatusPartialContent {
		return 0, errors.New("is not a status for a page; write one like 200 or 503, or page for the page's own")
	}
	return status, nil
}
