package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

const (
	maxConditions      = 256  // in a route's when, and in its unless
	maxConditionValues = 1000 // in one condition
)

// Conditions hold for a request if each of them does.
type Conditions []Condition

// A Condition holds if its subject has any of the values that it names.
type Condition struct {
	Subject variable.Template
	// Present takes any value, even an empty one.
	Present bool
	// Texts may have the empty one, which also takes a subject that is absent.
	Texts   []string
	Regexes []*regex.Expr
	// Ranges stand in for Texts if the subject is the client's or the peer's address.
	Ranges Ranges

	written string // the same for two that are written alike
}

// IsConditional reports whether the route has when or unless.
func (r *Route) IsConditional() bool { return len(r.When)+len(r.Unless) > 0 }

// Conditions yields each condition in the route's when and unless.
func (r *Route) Conditions(yield func(*Condition) bool) {
	for _, all := range slices.Concat(r.When, r.Unless) {
		for i := range all {
			if !yield(&all[i]) {
				return
			}
		}
	}
}

// ConditionCount is the fewest conditions that a request must meet, where each
// mapping of unless is one.
func (r *Route) ConditionCount() int {
	if len(r.When) == 0 {
		return len(r.Unless)
	}
	return len(r.Unless) + len(slices.MinFunc(r.When, func(a, b Conditions) int { return len(a) - len(b) }))
}

// conditionsKey is the same for two routes whose conditions are written alike.
func (r *Route) conditionsKey() string {
	if !r.IsConditional() {
		return ""
	}
	return writtenForm(r.When) + " unless " + writtenForm(r.Unless)
}

func writtenForm(list []Conditions) string {
	var text strings.Builder
	for _, all := range list {
		for _, c := range all {
			text.WriteString(c.written)
		}
		text.WriteByte('|')
	}
	return text.String()
}

// conditions builds a when or an unless, and reports whether it can be matched by.
func (b *builder) conditions(list *[]spec.Conditions, r *Route) (built []Conditions, valid bool) {
	before, count := b.mistakes(), 0
	for _, s := range items(b, list) {
		if len(*s) == 0 && !b.origins[s].faulty {
			b.at(s).fail(`%s has no condition; write one like {header.X-Beta: "1"}, or remove it`, b.at(s).key())
		}
		if count += len(*s); count > maxConditions {
			b.at(list).fail("%s has more than %d conditions; give a variable a list of values instead", b.at(list).key(), maxConditions)
			break
		}
		var all Conditions
		for _, c := range pointers(*s) {
			all = append(all, b.condition(c, r))
		}
		slices.SortFunc(all, func(a, b Condition) int { return strings.Compare(a.written, b.written) })
		built = append(built, all)
	}
	return built, b.mistakes() == before && !b.origins[list].faulty
}

// mistakes counts those so far, of the whole spec and of the current route.
func (b *builder) mistakes() int { return b.errors.added + len(b.rejected[b.route]) }

func (b *builder) condition(s *spec.Condition, r *Route) (c Condition) {
	var err error
	if c.Subject, err = b.parseSubject(s.Variable, r); err != nil {
		b.at(&s.Variable).fail("the condition on %s %v", quote(s.Variable), err)
		return c
	}
	b.useVariables(b.at(&s.Variable), c.Subject, variable.Routed, nil)
	if len(s.Values) == 0 && !b.origins[&s.Values].faulty {
		b.at(s).fail(`the condition on %s has no value; give one, or "*" for any`, quote(s.Variable))
	}
	for _, value := range atMost(b, maxConditionValues, "values", pointers(s.Values)) {
		parseItem(b, value, func(text string) (string, error) { return text, c.addValue(text) })
	}
	c.written = fmt.Sprintf("%q%q", c.Subject, s.Values)
	return c
}

func (b *builder) parseSubject(text string, r *Route) (variable.Template, error) {
	subject, err := variable.Parse(text)
	if !strings.Contains(text, "{") {
		subject = make(variable.Template, 1)
		subject[0], err = variable.ParseName(text)
	}
	switch {
	case err != nil:
		return nil, err
	case subject.Constant():
		return nil, errors.New("has no variable; write one like header.Accept")
	}
	for _, part := range b.tables.Variables(subject) {
		switch {
		case part.Kind == variable.Claim:
			return nil, errors.New("needs a claim, but the route is chosen before the client is authenticated; use require")
		case part.Kind == variable.RouteName:
			return nil, errors.New("needs the route, which is not chosen yet; remove it")
		case !r.provides(part):
			return nil, fmt.Errorf("has %v, which the route's path does not capture", part)
		}
	}
	return subject, nil
}

// choosesByForged reports whether r's conditions read the client's own copy of a header that
// r's auth fills. They may test for credentials. Those of an internal route see what an earlier
// route's auth has filled.
func (b *builder) choosesByForged(r *Route, filled string) bool {
	if r.Internal || hasHeaderName([]string{"Authorization", "Cookie"}, filled) {
		return false
	}
	for c := range r.Conditions {
		for _, part := range b.tables.Variables(c.Subject) {
			if part.Kind == variable.Header && httpmsg.SameVariable([]byte(part.Text), filled) {
				return true
			}
		}
	}
	return false
}

func (c *Condition) addValue(text string) error {
	if source, ok := strings.CutPrefix(text, "~"); ok {
		expr, err := parseRegex(source)
		c.Regexes = append(c.Regexes, expr)
		return err
	}
	if text == "*" {
		c.Present = true
		return nil
	}
	if strings.HasPrefix(text, "*.") {
		return errors.New(`has a *, which is no wildcard here; write a regular expression like ~\.example\.com$, or put = first for the text itself`)
	}
	if strings.HasPrefix(text, "/") && strings.HasSuffix(text, "*") {
		return errors.New(`has a *, which is no wildcard here; write a regular expression like ~^/api/, or put = first for the text itself`)
	}
	text = strings.TrimPrefix(text, "=")
	if len(c.Subject) == 1 {
		switch c.Subject[0].Kind {
		case variable.ClientIP, variable.PeerIP:
			prefix, err := parseRange(text)
			c.Ranges = append(c.Ranges, prefix)
			return err
		case variable.RequestMethod:
			text = strings.ToUpper(text)
		case variable.RequestHost, variable.RequestScheme:
			text = strings.ToLower(text)
		}
	}
	c.Texts = append(c.Texts, text)
	return nil
}

// parseRegex reads what follows a ~. As in nginx, ~* ignores case.
func parseRegex(source string) (*regex.Expr, error) {
	source, ignoreCase := strings.CutPrefix(source, "*")
	if source == "" || source[0] == ' ' {
		return nil, errors.New(`needs a regular expression right after the ~; write a leading space as \x20`)
	}
	if ignoreCase {
		source = "(?i)" + source
	}
	return regex.Parse(source)
}
