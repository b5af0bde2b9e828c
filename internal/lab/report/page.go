package report

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/plateau/internal/format"
)

// A page is what the template is given.
type page struct {
	Verdict string
	// Only is the view whose verdict heads the page. Otherwise it is nil, and
	// Views are listed under the heading.
	Only     *view
	Views    []*view
	Sections []section
}

func layOut(verdict string, views []*view) *page {
	groups := gather(views)
	p := &page{Verdict: cmp.Or(verdict, fmt.Sprintf("%d results, side by side", len(views)))}
	if len(views) == 1 && verdict == "" {
		p.Only, p.Verdict = views[0], views[0].Verdict
	}
	for _, g := range groups {
		p.Views = append(p.Views, g.views...)
	}

	for _, v := range p.Views {
		for _, s := range v.lead {
			if len(views) > 1 {
				s.Title += ": " + v.Name
			}
			p.add(s)
		}
	}
	p.add(curveSection(groups), timelineSection(groups), spreadSection(groups), errorSection(p.Views))
	method := section{Title: "How it was measured"}
	for _, v := range p.Views {
		facts := factList{Facts: v.method}
		if len(views) > 1 {
			facts.Title = v.Name
		}
		method.Lists = append(method.Lists, facts)
	}
	p.add(ownSections(p.Views)...)
	p.add(method)
	p.countFlows()
	return p
}

// add leaves out empty charts and sections.
func (p *page) add(sections ...section) {
	for _, s := range sections {
		s.Charts = slices.DeleteFunc(s.Charts, func(c chart) bool { return len(c.Series) == 0 })
		if s.Title != "" && len(s.Charts)+len(s.Tables)+len(s.Lists)+len(s.Findings)+len(s.Flames)+len(s.Note) > 0 {
			p.Sections = append(p.Sections, s)
		}
	}
}

// ownSections returns the views' own sections. Of several views, those with one
// title are put together, each table folded away under its view's name.
func ownSections(views []*view) (sections []section) {
	if len(views) == 1 {
		return views[0].sections
	}
	for _, v := range views {
		for _, own := range v.sections {
			at := slices.IndexFunc(sections, func(s section) bool { return s.Title == own.Title })
			if at < 0 {
				at, sections = len(sections), append(sections, section{Title: own.Title, Note: own.Note})
			}
			for _, t := range own.Tables {
				t.Title = v.Name
				sections[at].Tables = append(sections[at].Tables, t)
			}
			for _, c := range own.Charts {
				c.Title += ": " + v.Name
				sections[at].Charts = append(sections[at].Charts, c)
			}
			for _, l := range own.Lists {
				l.Title = v.Name
				sections[at].Lists = append(sections[at].Lists, l)
			}
		}
	}
	return sections
}

func errorSection(views []*view) section {
	t := table{Columns: slices.Concat([]column{{"Requests that", "words"}}, numbers("Count", "Share"), []column{{"First seen as", "prose"}})}
	var planned int64
	examples := false
	for _, v := range views {
		planned += v.planned
		for _, failure := range v.failures {
			cells := []string{failure.Cause.Phrase(), format.Count(failure.Count), shareText(failure.Count, v.planned), failure.Example}
			if len(views) > 1 {
				cells = slices.Insert(cells, 0, v.Name)
			}
			t.Rows, examples = append(t.Rows, row{Cells: cells}), examples || failure.Example != ""
		}
	}
	if len(views) > 1 {
		t.Columns = slices.Insert(t.Columns, 0, column{"Result", "words"})
	}
	if !examples {
		t.Columns = t.Columns[:len(t.Columns)-1]
	}
	switch {
	case planned == 0:
		return section{}
	case len(t.Rows) == 0:
		return section{Title: "Errors", Note: fmt.Sprintf("None in %s requests.", format.Count(planned))}
	}
	return section{Title: "Errors", Tables: []table{t}}
}
