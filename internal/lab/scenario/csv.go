package scenario

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"example.com/plateau/internal/format"
)

// maxTitleRows is how far down a file its header is looked for.
const maxTitleRows = 100

// A csvReader yields the rows of a file that are not empty.
type csvReader struct {
	*csv.Reader
	lines []string
	// line is where the last row started.
	line int
}

// next trims the cells that have no quotes.
func (r *csvReader) next() ([]string, error) {
	for {
		cells, err := r.Read()
		if failure, ok := errors.AsType[*csv.ParseError](err); ok {
			r.line = failure.StartLine
			return nil, errors.New(`the quotes do not match; put the whole value in quotes, and write a quote in it as ""`)
		} else if err != nil {
			return nil, err
		}
		r.line, _ = r.FieldPos(0)
		for i, cell := range cells {
			if line, column := r.FieldPos(i); line > len(r.lines) || !strings.HasPrefix(r.lines[line-1][min(column-1, len(r.lines[line-1])):], `"`) {
				cells[i] = strings.TrimFunc(cell, isPadding)
			}
		}
		if width(cells) > 0 {
			return cells, nil
		}
	}
}

// isPadding includes the byte order marks that joining files leaves behind.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }

// width leaves out the empty cells at the end of a row.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

// sameHeading lets {{users.first_name}} stand for the column "First Name".
func sameHeading(a, b string) bool {
	fold := func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return isPadding(r) || r == '_' || r == '-' || r == '#' }), " ")
	}
	return strings.EqualFold(fold(a), fold(b))
}

func columnOf(header []string, name string) int {
	if i := slices.Index(header, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(header, func(heading string) bool { return sameHeading(heading, name) })
}

// A missingColumn is a name that no header has.
type missingColumn struct {
	name   string
	header []string
}

// Error does not list the header, which in a file without one holds a user's password.
func (m missingColumn) Error() string {
	return fmt.Sprintf("has no column %q; %s", m.name, suggest(m.name, m.header, "its first row must name the columns"))
}

// findHeader looks for the first row that has every wanted column, which also
// settles the delimiter and passes over any title.
func findHeader(text string, wanted []string) (*csvReader, []string, error) {
	lines := strings.Split(text, "\n")
	var closest missingColumn
	mostFound := -1
	for _, delimiter := range ",;\t|" {
		r := &csvReader{Reader: csv.NewReader(strings.NewReader(text)), lines: lines}
		r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
		for range maxTitleRows {
			header, err := r.next()
			if errors.Is(err, io.EOF) {
				break
			}
			missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return columnOf(header, name) >= 0 })
			if len(missing) == 0 {
				return r, header[:width(header)], nil
			}
			if found := len(wanted) - len(missing); found > mostFound || found == mostFound && len(header) > len(closest.header) {
				closest, mostFound = missingColumn{missing[0], header}, found
			}
		}
	}
	if mostFound < 0 {
		closest.name = wanted[0]
	}
	return nil, nil, closest
}

// readCSV returns the wanted columns of each row.
func readCSV(path, text string, wanted []string) ([][]string, error) {
	r, header, err := findHeader(text, wanted)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	columns := make([]int, len(wanted))
	for i, name := range wanted {
		if columns[i] = columnOf(header, name); slices.Contains(header[columns[i]+1:], header[columns[i]]) {
			return nil, fmt.Errorf("%s:%d: two columns are named %q; rename one", path, r.line, name)
		}
	}
	var rows [][]string
	for {
		cells, err := r.next()
		switch {
		case errors.Is(err, io.EOF) && len(rows) == 0:
			return nil, fmt.Errorf("%s:%d: there are no rows under this header", path, r.line)
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return nil, fmt.Errorf("%s:%d: %w", path, r.line, err)
		case slices.Equal(cells[:width(cells)], header), len(header) > 1 && width(cells) == 1 && strings.HasPrefix(cells[0], "#"):
			continue // the header of a file that was joined on, or a comment
		case width(cells) > len(header) || len(cells) <= slices.Max(columns) || len(cells) == 1 && len(header) > 1:
			return nil, fmt.Errorf("%s:%d: this row has %s, and the header has %d; remove it, or put a value that holds %q in quotes",
				path, r.line, format.Plural(int64(len(cells)), "value"), len(header), r.Comma)
		}
		row := make([]string, len(columns))
		for i, column := range columns {
			row[i] = cells[column]
		}
		rows = append(rows, row)
	}
}
