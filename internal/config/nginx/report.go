package nginx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/plateau/internal/config/nginx/conf"
)

// A Report says where Plateau will not do as nginx did.
type Report struct {
	// Lost is what affects behaviour and was not carried over, by file and line.
	Lost []Loss
	// Notes are about Plateau's own defaults, what the importer had to assume, and differences
	// that only unusual requests meet. Those that come from some lines start with their places.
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
	places   map[string][]conf.Position // by note
	unneeded map[string]bool
}

func newReporter() reporter {
	return reporter{lost: map[Loss]bool{}, places: map[string][]conf.Position{}, unneeded: map[string]bool{}}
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

// noteAt is note for what differs a little because of a directive.
func (r *reporter) noteAt(d *directive, format string, args ...any) {
	r.note(format, args...)
	note := fmt.Sprintf(format, args...)
	r.places[note] = append(r.places[note], d.Position)
}

func (r *reporter) skip(name string) {
	r.unneeded[name] = true
}

func (im *importer) report() Report {
	report := Report{Unneeded: slices.Sorted(maps.Keys(im.unneeded))}
	for _, note := range im.notes {
		var places []string
		for _, p := range slices.Compact(slices.SortedFunc(slices.Values(im.places[note]), comparePositions)) {
			places = append(places, im.place(p))
		}
		if places != nil {
			note = strings.Join(places, ", ") + ": " + note
		}
		report.Notes = append(report.Notes, note)
	}
	for loss, closed := range im.lost {
		loss.Closed = closed
		report.Lost = append(report.Lost, loss)
	}
	slices.SortFunc(report.Lost, func(a, b Loss) int {
		return cmp.Or(comparePositions(a.Position, b.Position), strings.Compare(a.String(), b.String()))
	})
	return report
}

func comparePositions(a, b conf.Position) int {
	return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line)
}
