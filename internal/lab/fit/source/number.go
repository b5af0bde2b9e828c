package source

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A number is a cell, as it reads with either decimal mark. A reading that the
// cell's form rules out is nil.
type number struct {
	withPoint, withComma *float64
	unit                 unit
}

var (
	// Thousands may be grouped by the other mark, by spaces or apostrophes, and
	// in India by twos before the last three. U+FFFD is a code page's no-break space.
	pointForm   = regexp.MustCompile(`^[-+]?(([1-9]\d{0,2}([, '\x{FFFD}]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d+)(\.\d*)?|\.\d+)(e[-+]?\d+)?$`)
	commaForm   = regexp.MustCompile(`^[-+]?(([1-9]\d{0,2}([. '\x{FFFD}]\d{3})+|\d+)(,\d*)?|,\d+)(e[-+]?\d+)?$`)
	minutesForm = regexp.MustCompile(`\dm[\d.]+s$`)
	unitSuffix  = regexp.MustCompile(`[\pL/%][\pL/% ]*$`)

	typography = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", "'", "−", "-")
	fromPoint  = strings.NewReplacer(",", "", " ", "", "'", "", "\uFFFD", "")
	fromComma  = strings.NewReplacer(".", "", " ", "", "'", "", "\uFFFD", "", ",", ".")
)

func parseNumber(cell string) (n number, ok bool) {
	// Spreadsheets keep a number as text with a leading apostrophe, or as ="1".
	text := strings.Trim(typography.Replace(cell), `'=" `)
	// k6 writes a minute or more as Go does.
	if d, err := time.ParseDuration(text); err == nil && minutesForm.MatchString(text) {
		text = strconv.FormatFloat(d.Seconds(), 'f', 4, 64) + "s"
	}
	suffix := unitSuffix.FindString(text)
	text = strings.ToLower(strings.TrimSpace(strings.TrimSuffix(text, suffix)))
	var multiplier float64
	if n.unit, multiplier, ok = parseUnit(suffix); !ok {
		return n, false
	}
	read := func(form *regexp.Regexp, plain *strings.Replacer) *float64 {
		if value, err := strconv.ParseFloat(plain.Replace(text), 64); err == nil && form.MatchString(text) {
			return new(value * multiplier)
		}
		return nil
	}
	n.withPoint, n.withComma = read(pointForm, fromPoint), read(commaForm, fromComma)
	return n, n.withPoint != nil || n.withComma != nil
}

// mark returns the decimal mark that the number proves, or zero.
func (n number) mark() rune {
	switch {
	case n.withComma == nil && n.withPoint != nil:
		return '.'
	case n.withPoint == nil && n.withComma != nil:
		return ','
	}
	return 0
}

// value returns the reading with a decimal mark. With none, it is nil unless
// the two agree.
func (n number) value(mark rune) *float64 {
	switch {
	case mark == '.':
		return n.withPoint
	case mark == ',':
		return n.withComma
	case n.mark() == 0 && *n.withPoint == *n.withComma:
		return n.withPoint
	}
	return nil
}

// isBlank reports whether a cell says that there is no value.
func isBlank(cell string) bool {
	return slices.Contains([]string{"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "#div/0!"}, strings.ToLower(cell))
}
