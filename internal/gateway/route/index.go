package route

import (
	"cmp"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

// With orders, conditions or regular expressions, the first endpoint that a walk of the
// tree meets need not win. So a table that has any gives each choice a precedence, and a
// search gathers all the endpoints for a path and takes the earliest choice that applies.

// isSimple reports whether a route's path is matched by segments alone.
func isSimple(r *config.Route, p config.Pattern) bool {
	return p.IsSegments() && r.Order == 0 && !r.IsConditional() && !r.Internal
}

// A node's extras are the patterns that do not end at a whole segment.
type extras struct {
	// partials are found by their start. startLengths has each length among those.
	partials     children
	startLengths []int

	// Only a root has regular expressions. Each goes with an endpoint.
	exprs     []*regex.Expr
	endpoints []*endpoint
	byText    map[string]*endpoint
	set       *regex.Set
}

func (x *extras) endpointFor(p config.Pattern) *endpoint {
	if p.Partial {
		if !slices.Contains(x.startLengths, len(p.Start)) {
			x.startLengths = append(x.startLengths, len(p.Start))
		}
		return &x.partials.ensure(p.Start).prefix
	}
	if x.byText == nil {
		x.byText = map[string]*endpoint{}
	}
	if x.byText[p.Text] == nil {
		x.byText[p.Text] = new(endpoint)
		x.exprs, x.endpoints = append(x.exprs, p.Regex), append(x.endpoints, x.byText[p.Text])
		x.set = regex.NewSet(x.exprs...)
	}
	return x.byText[p.Text]
}

// rankOf spells a pattern so that of two that match a path, the more specific is later in text order.
func rankOf(p config.Pattern) string {
	if p.Regex != nil {
		return "5"
	}
	var rank []byte
	for _, segment := range p.Segments {
		if segment.Wildcard {
			rank = append(rank, '1')
		} else {
			rank = append(rank, '3')
		}
	}
	switch {
	case p.Partial && p.Start == "":
		rank = append(rank, '0')
	case p.Partial:
		rank = append(rank, '2', byte(len(p.Start)))
	case !p.Prefix:
		rank = append(rank, '4')
	}
	return string(rank)
}

// A ranking is what decides a choice's precedence.
type ranking struct {
	*choice
	order, conditions int
	specificity       string
	// position is the place in the file, which is what tells regular expressions apart.
	position int
}

func compareRankings(a, b ranking) int {
	if a.order != b.order {
		return a.order - b.order
	}
	return cmp.Or(strings.Compare(b.specificity, a.specificity), a.position-b.position,
		a.rank-b.rank, b.conditions-a.conditions, a.route-b.route, a.path-b.path)
}

// appendRankings appends those of an endpoint's choices.
func (t *Table) appendRankings(all []ranking, e *endpoint) []ranking {
	first, specificity := len(all), rankOf(e.place.pattern)
	if e.place.pattern.IsLiteral() {
		specificity = "6"
	}
	for i := range e.choices {
		r := t.routes[e.choices[i].route]
		all = append(all, ranking{choice: &e.choices[i], order: r.Order, conditions: r.ConditionCount(), specificity: specificity})
	}
	// A choice moves up to the position of any that it beats on the same path.
	own := all[first:]
	slices.SortFunc(own, compareRankings)
	for i := range slices.Backward(own) {
		if own[i].position = own[i].route; i+1 < len(own) && own[i+1].order == own[i].order {
			own[i].position = min(own[i].position, own[i+1].position)
		}
	}
	return all
}

// prepareSearch gives each choice of the new endpoints its precedence within its host, and
// builds what a search needs.
func (t *Table) prepareSearch(endpoints []*endpoint) {
	all := make([]ranking, 0, len(endpoints))
	for _, e := range endpoints {
		all = t.appendRankings(all, e)
	}
	slices.SortFunc(all, compareRankings)
	for i, c := range all {
		c.rank = i
	}
	for _, e := range endpoints {
		slices.SortFunc(e.choices, func(a, b choice) int { return a.rank - b.rank })
		if len(e.choices) > maxUnindexed {
			e.place.index = t.newValueIndex(e.choices)
		}
	}
	// Without capitals the folded tree would be the strict one again.
	if !t.alike && slices.ContainsFunc(t.endpoints, func(e *endpoint) bool { return hasCapitals(e.place.pattern) }) {
		for _, e := range t.endpoints {
			t.addFolded(e)
		}
	}
}

// maxUnindexed is the most choices of an endpoint that a search goes through one by one.
const maxUnindexed = 16

// A valueIndex narrows down the choices of an endpoint that has many, such as one for each
// tenant. It files each under the texts of one condition that a request must meet.
type valueIndex struct {
	subjects []indexedSubject
	// rest are the choices with no such condition.
	rest []choice
}

type indexedSubject struct {
	subject variable.Template
	byText  map[string][]choice // in lower case
}

type subjectText struct {
	subject variable.Part
	text    string
}

func (t *Table) newValueIndex(choices []choice) *valueIndex {
	index, positions, uses := new(valueIndex), map[variable.Part]int{}, map[subjectText]int{}
	for _, c := range choices {
		for _, condition := range indexable(t.routes[c.route]) {
			uses[subjectText{condition.Subject[0], condition.Texts[0]}]++
		}
	}
	for _, c := range choices {
		conditions := indexable(t.routes[c.route])
		if len(conditions) == 0 {
			index.rest = append(index.rest, c)
			continue
		}
		rarest := slices.MinFunc(conditions, func(a, b config.Condition) int {
			return uses[subjectText{a.Subject[0], a.Texts[0]}] - uses[subjectText{b.Subject[0], b.Texts[0]}]
		})
		i, known := positions[rarest.Subject[0]]
		if !known {
			i, positions[rarest.Subject[0]] = len(index.subjects), len(index.subjects)
			index.subjects = append(index.subjects, indexedSubject{rarest.Subject, map[string][]choice{}})
		}
		for _, text := range rarest.Texts {
			lower := foldText(text)
			index.subjects[i].byText[lower] = append(index.subjects[i].byText[lower], c)
		}
	}
	return index
}

// indexable returns the conditions on one variable that all of a route's requests meet,
// and that only a fixed text can meet.
func indexable(r *config.Route) (conditions []config.Condition) {
	if len(r.When) != 1 {
		return nil
	}
	for _, c := range r.When[0] {
		if len(c.Subject) == 1 && !mayUseCaptures(c.Subject[0]) && !c.Present && len(c.Regexes)+len(c.Ranges) == 0 {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// choicesOf returns, in their order, the choices of an endpoint that may apply to the
// request. They last until the next call.
func (s *search) choicesOf(e *endpoint) []choice {
	index := e.place.index
	if index == nil || s.assume != assumeNothing {
		return e.choices
	}
	s.choices = append(s.choices[:0], index.rest...)
	for _, indexed := range index.subjects {
		values, complete := s.valuesOf(indexed.subject)
		if !complete {
			return e.choices
		}
		for _, v := range values {
			s.lower = appendLower(s.lower[:0], v.text)
			s.choices = append(s.choices, indexed.byText[string(s.lower)]...)
		}
	}
	slices.SortFunc(s.choices, func(a, b choice) int { return a.rank - b.rank })
	return s.choices
}
