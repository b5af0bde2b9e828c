package nginx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/nginx/conf"
)

// A Report says where Plateau will not do as nginx did.
type Report struct {
	// Lost is what affects behaviour and was not carried over, by file and line.
	Lost []Loss
	// Notes are about Plateau's own defaults, and what the importer had to assume.
	Notes []string
	// Unneeded names the directives that change no response, such as sizes of buffers.
	Unneeded []string
}

// A Loss is a directive that was not carried over, or only in part.
type Loss struct {
	conf.Position
	// Directive is its name and first argument. Later ones may be secrets.
	Directive string
	Reason    string
	// Closed says that requests which it applied to are now refused.
	Closed bool
}

func (l Loss) String() string {
	text := fmt.Sprintf("%v: not carried over: %s: %s", l.Position, l.Directive, l.Reason)
	if l.Closed {
		text += "; its routes are closed"
	}
	return text
}

// A reporter keeps each finding once, however many routes it applies to.
type reporter struct {
	lost     map[Loss]bool // by the loss as if open, whether it is closed
	notes    []string
	unneeded map[string]bool
}

// lose reports a directive that is not carried over.
func (r *reporter) lose(d *directive, format string, args ...any) {
	r.add(&flaw{d, fmt.Errorf(format, args...)}, false)
}

// A flaw is a directive that cannot be carried over, with the reason.
type flaw struct {
	*directive
	error
}

func flawf(d *directive, format string, args ...any) *flaw {
	return &flaw{d, fmt.Errorf(format, args...)}
}

func (r *reporter) add(f *flaw, closed bool) {
	if r.lost == nil {
		r.lost = map[Loss]bool{}
	}
	loss := Loss{Position: f.Position, Directive: brief(f.directive), Reason: f.Error()}
	r.lost[loss] = r.lost[loss] || closed
}

// brief names a directive for a person who has its line.
func brief(d *directive) string {
	const longest = 72
	text := d.Name
	for _, arg := range d.Args {
		if arg == "" || strings.ContainsAny(arg, " ;") {
			arg = `"` + arg + `"`
		}
		text += " " + arg
	}
	if d.Name == "if" {
		text = strings.Replace(text, " )", ")", 1)
	}
	if d.Block == nil && len(d.Args) > 1 && d.Name != "rewrite" && d.Name != "return" || strings.Contains(text, "@") && d.Block == nil {
		text = d.Name
		if !strings.Contains(d.Args[0], "@") {
			text += " " + d.Args[0]
		}
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

func (r *reporter) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r *reporter) skip(name string) {
	if r.unneeded == nil {
		r.unneeded = map[string]bool{}
	}
	r.unneeded[name] = true
}

func (r *reporter) report() Report {
	report := Report{Notes: r.notes, Unneeded: slices.Sorted(maps.Keys(r.unneeded))}
	for loss, closed := range r.lost {
		loss.Closed = closed
		report.Lost = append(report.Lost, loss)
	}
	slices.SortFunc(report.Lost, func(a, b Loss) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.String(), b.String()))
	})
	return report
}

// noteDefaults names those of Plateau's defaults that stand, as far as they matter to the config.
func (im *importer) noteDefaults() {
	has := func(test func(spec.Route) bool) bool { return slices.ContainsFunc(im.spec.Routes, test) }
	forwarding := has(func(r spec.Route) bool { return forwards(&r) })
	if forwarding {
		im.note("safer default: X-Forwarded-For and the other forwarding headers are replaced unless they come from a listener's trusted_proxies")
	}
	if forwarding && !every(im.servers, func(s *server) bool { return s.isOn("underscores_in_headers") }) {
		im.note("a header with an underscore in its name is passed on, unless it could be taken for one that the route sets or removes")
	}
	im.note("safer default: ambiguous paths, such as //admin or /a/../admin, are not normalised, and get 400 if they could lead around a protected route")
	if has(func(r spec.Route) bool { return (&route{Route: r}).refusesAll() && len(r.When)+len(r.Unless) > 0 }) {
		im.note("a request gets 400 if a condition would refuse it in another spelling, such as another letter case")
	}
	if has(func(r spec.Route) bool {
		return im.usesCaptures(r.Redirect) || forwards(&r) && im.usesCaptures(r.Rewrite)
	}) {
		im.note("a capture keeps its escapes in a URL, also where nginx would send it decoded")
	}
	if has(func(r spec.Route) bool { return r.Files != nil }) {
		im.note("safer default: dotfiles are never served, apart from .well-known")
	}
	if has(func(r spec.Route) bool { return r.Files != nil }) && has(func(r spec.Route) bool { return r.FastCGI != nil }) {
		im.note("a script that FastCGI runs is never served as a file")
	}
	if has(func(r spec.Route) bool { return r.ErrorPages != nil }) {
		im.note("an error page from a file loses its caching headers, and one that fails leaves the plain error")
	}
	if forwarding {
		im.note("Plateau's own handling of upstreams applies: overload protection, ejection of failing servers, " +
			"and 5s to connect unless the config says otherwise")
	}
}
