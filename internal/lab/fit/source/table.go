package source

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/fit"
)

// How far the header is looked for, and how wide it may be.
const (
	maxTitleRows = 100
	maxColumns   = 1000
)

// A table is the measurements under a header.
type table struct {
	header
	path      string
	delimiter rune
	rows      []measurement
	// skipped lists the lines that held something else, and gaps those that
	// lacked a value.
	skipped, gaps []int
}

type record struct {
	line  int
	cells []string
}

func (r record) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// A measurement has a number, or nil, for each column that is used.
type measurement struct {
	record
	numbers []*number
}

func fromTable(path, text string, options Options) (fit.Data, error) {
	if options.Target != "" {
		return fit.Data{}, errTarget
	}
	t := &table{path: path}
	headerLine, err := t.findHeader(text, options)
	if err != nil {
		return fit.Data{}, err
	}
	for r := range records(text, t.delimiter) {
		if r.line <= headerLine {
			continue
		}
		if err := t.add(r); err != nil {
			return fit.Data{}, fmt.Errorf("%s:%d: %w", path, r.line, err)
		}
	}
	return t.data(options.Decimal)
}

// records yields the rows that are not empty, with their cells trimmed and
// without empty ones at the end.
func records(text string, delimiter rune) iter.Seq[record] {
	return func(yield func(record) bool) {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = delimiter, -1, true
		reader.TrimLeadingSpace = delimiter != '\t'
		for {
			// With lazy quotes and any number of fields, nothing else can go wrong.
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			filled := 0
			for i, cell := range cells {
				if cells[i] = tidy(cell); cells[i] != "" {
					filled = i + 1
				}
			}
			if filled == 0 {
				continue
			}
			if line, _ := reader.FieldPos(0); !yield(record{line, cells[:filled]}) {
				return
			}
		}
	}
}

// colourCode is what a tool's output keeps when it is piped to a file.
var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// tidy takes the padding and colours off a cell, and narrows full-width characters.
func tidy(cell string) string {
	return strings.TrimFunc(width.Fold.String(colourCode.ReplaceAllString(cell, "")), isPadding)
}

func isPadding(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a' }

// findHeader tries each delimiter for a row that names the columns, and returns
// its line. A title may use the same words, but has no numbers under them.
func (t *table) findHeader(text string, options Options) (line int, err error) {
	var widest []string
	var bare error
	for _, delimiter := range []rune{'\t', ';', ',', '|', ' '} {
		var candidate *table
		var ambiguous error
		seen := 0
		for r := range records(text, delimiter) {
			if seen++; seen > maxTitleRows {
				break
			}
			if len(r.cells) > maxColumns {
				bare = fmt.Errorf("%s:%d: a table may have at most %s columns", t.path, r.line, format.Count(maxColumns))
				break
			}
			if len(r.cells) > len(widest) && (delimiter != ' ' || len(widest) < 2) && !slices.ContainsFunc(r.cells, isNumber) {
				widest = r.cells
			}
			if h, err := readHeader(r.cells, options); !errors.Is(err, errNotHeader) {
				candidate, line, ambiguous = &table{header: h, path: t.path, delimiter: delimiter}, r.line, err
				bare = cmp.Or(bare, fmt.Errorf("%s:%d: there are no numbers under this header", t.path, line))
			} else if candidate != nil && isNumber(r.cell(candidate.load)) {
				if *t = *candidate; ambiguous != nil {
					return 0, fmt.Errorf("%s:%d: %w", t.path, line, ambiguous)
				}
				return line, nil
			}
		}
	}
	return 0, cmp.Or(bare, t.noHeader(text, widest, options))
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}

func (t *table) noHeader(text string, widest []string, options Options) error {
	if strings.TrimSpace(text) == "" {
		return fmt.Errorf("%s: the file is empty", t.path)
	}
	wanted := append([]string{cmp.Or(options.Concurrency, "concurrency")}, options.Knees...)
	if options.Throughput != "" || len(options.Knees) == 0 {
		wanted = slices.Insert(wanted, 1, cmp.Or(options.Throughput, "throughput"))
	}
	missing := fmt.Sprintf("%s: no row names the columns %s", t.path, format.List(wanted, "and"))
	if len(widest) < 2 {
		return fmt.Errorf("%s; add a first line that does", missing)
	}
	return fmt.Errorf("%s; it has %.200q, which you can choose from with --concurrency, --throughput and --knee", missing, strings.Join(widest, ", "))
}

var summaryLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum(me)?|gesamt|average|avg|mean|median|min|max)\b`)

// add takes a row as a measurement, or passes over one that plainly is not.
func (t *table) add(r record) error {
	m := measurement{record: r}
	var mistake error
	for _, column := range t.used() {
		n, ok := parseNumber(r.cell(column))
		if m.numbers = append(m.numbers, nil); ok {
			m.numbers[len(m.numbers)-1] = &n
		} else if !isBlank(r.cell(column)) && mistake == nil {
			mistake = fmt.Errorf("%.40q in the column %q is not a number", r.cell(column), t.names[column])
		}
	}
	// A summary row has its label in front, where other rows may have a name.
	label := r.cells[slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" })]
	isSummary := summaryLabel.MatchString(label) && (m.numbers[0] == nil || strings.Contains(strings.ToLower(label), "total"))
	switch {
	case !slices.ContainsFunc(m.numbers, func(n *number) bool { return n != nil }), strings.HasPrefix(label, "#"):
		if strings.ContainsAny(r.cell(t.load), "0123456789") && len(r.cells) > 1 {
			t.skipped = append(t.skipped, r.line)
		}
	case isSummary:
		t.skipped = append(t.skipped, r.line)
	case len(r.cells) > len(t.names) && isNumber(r.cells[len(t.names)]):
		if t.delimiter == ',' {
			return fmt.Errorf("this row has %d cells and the header %d; if its numbers have commas in them, quote them, or separate the columns with semicolons", len(r.cells), len(t.names))
		}
		return fmt.Errorf("this row has %d cells and the header %d; name every column", len(r.cells), len(t.names))
	case mistake != nil:
		return mistake
	case len(t.rows) == maxRows:
		return fmt.Errorf("a table may have at most %s rows", format.Count(maxRows))
	default:
		if slices.Contains(m.numbers, nil) {
			t.gaps = append(t.gaps, r.line)
		}
		t.rows = append(t.rows, m)
	}
	return nil
}

// provenMark returns the decimal mark that the numbers at these places in the
// rows agree on, or zero.
func (t *table) provenMark(from, to int) (mark rune) {
	for _, row := range t.rows {
		for _, n := range row.numbers[from:to] {
			if n == nil || n.mark() == 0 {
				continue
			}
			if mark != 0 && mark != n.mark() {
				return 0
			}
			mark = n.mark()
		}
	}
	return mark
}

// unitsOf returns the base of the first unit in the i'th used column, and the
// unit of a number there that is written without one, if that can be known.
func (t *table) unitsOf(i int) (base string, unwritten unit) {
	for _, row := range t.rows {
		if n := row.numbers[i]; n != nil {
			base = cmp.Or(base, n.unit.base)
		}
	}
	switch heading := unitOfHeading(t.names[t.used()[i]]); {
	case base != "" && heading.base == base:
		return base, heading
	case base == fit.Milliseconds, base == fit.Bytes:
		return base, unit{}
	}
	return base, unit{base, 1}
}

// values reads the i'th used column. Its decimal mark is the user's, or else
// the one that the column proves, or else the one that the table does. Numbers
// with units are converted to the column's base.
func (t *table) values(i int, chosen rune) ([]*float64, error) {
	column := t.used()[i]
	mark := cmp.Or(chosen, t.provenMark(i, i+1), t.provenMark(0, len(t.used())))
	values := make([]*float64, len(t.rows))
	base, unwritten := t.unitsOf(i)
	for k, row := range t.rows {
		n := row.numbers[i]
		if n == nil {
			continue
		}
		rowMark := mark
		// Where commas part the columns, a point is the decimal mark as a rule.
		if mark == 0 && t.delimiter == ',' && !strings.Contains(row.cell(column), ",") {
			rowMark = '.'
		}
		var problem string
		in := cmp.Or(n.unit, unwritten)
		switch values[k] = n.value(rowMark); {
		case values[k] == nil && chosen != 0:
			problem = "does not fit --decimal"
		case values[k] == nil && n.mark() != 0:
			problem = "has another decimal mark than other numbers there; write them all alike"
		case values[k] == nil:
			problem = fmt.Sprintf("is ambiguous: it could be %g or %g; say which with --decimal point or --decimal comma", *n.withPoint, *n.withComma)
		case in == unit{} && *values[k] != 0:
			problem = "has no unit, though other numbers there do; add it, or put it in the heading, as in p99 (ms)"
		case n.unit != unit{} && n.unit.base != base:
			problem = fmt.Sprintf("cannot be converted to %s, as those above it can", base)
		case *values[k] < 0 && (column == t.load || column == t.throughput):
			problem = "is negative"
		default:
			*values[k] *= in.factor
			continue
		}
		return nil, fmt.Errorf("%s:%d: %.40q in the column %q %s", t.path, row.line, row.cell(column), t.names[column], problem)
	}
	return values, nil
}

func (t *table) data(decimal rune) (fit.Data, error) {
	data := fit.Data{Source: t.path}
	loads, err := t.values(0, decimal)
	if err != nil {
		return data, err
	}
	for i, column := range t.used()[1:] {
		values, err := t.values(i+1, decimal)
		if err != nil {
			return data, err
		}
		points := []fit.Point{}
		for k, y := range values {
			if y != nil && loads[k] != nil {
				points = append(points, fit.Point{X: *loads[k], Y: *y})
			}
		}
		if i == 0 && column == t.throughput && !t.byRate {
			// The law passes through the origin whatever its coefficients.
			data.Scaling = slices.DeleteFunc(points, func(p fit.Point) bool { return p == fit.Point{} })
		} else {
			curve := fit.Curve{Name: t.names[column], Against: strings.ToLower(t.names[t.load]), Points: points}
			if base, _ := t.unitsOf(i + 1); base == fit.Milliseconds || base == fit.Bytes {
				curve.Unit = base
			}
			data.Curves = append(data.Curves, curve)
		}
	}
	if len(t.skipped) > 0 {
		data.Warnings = append(data.Warnings, "Left out as a total or a note: "+linesText(t.skipped)+".")
	}
	if len(t.gaps) > 0 {
		data.Warnings = append(data.Warnings, "A value is missing, so its point was left out: "+linesText(t.gaps)+".")
	}
	return data, nil
}

func linesText(lines []int) string {
	const mostNamed = 5
	var named []string
	for _, line := range lines[:min(len(lines), mostNamed)] {
		named = append(named, strconv.Itoa(line))
	}
	if len(lines) == 1 {
		return "line " + named[0]
	}
	if len(lines) > mostNamed {
		named = append(named, format.Count(int64(len(lines)-mostNamed))+" more")
	}
	return "lines " + format.List(named, "and")
}
