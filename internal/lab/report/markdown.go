package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"example.com/plateau/internal/format"
)

// maxMarkdownRows keeps a table within what a comment on a pull request may hold.
const maxMarkdownRows = 100

// WriteMarkdown writes the verdicts, the main figures and the comparison with a
// baseline, for a pull request.
func (r Report) WriteMarkdown(w io.Writer) error {
	content, err := r.page()
	if err != nil {
		return err
	}
	var out strings.Builder
	if r.Verdict != "" {
		fmt.Fprintf(&out, "## Plateau: %s\n\n", markdownText(r.Verdict))
	}
	for _, v := range content.Views {
		heading := v.Kind
		if len(content.Views) > 1 {
			heading += ": " + v.Name
		}
		fmt.Fprintf(&out, "### Plateau %s\n\nResult: %s\n\n", markdownText(heading), markdownText(v.Verdict))
		if v.Target != "" {
			fmt.Fprintf(&out, "Target: %s\n\n", markdownText(v.Target))
		}
		for _, warning := range v.Warnings {
			fmt.Fprintf(&out, "> Warning: %s\n\n", markdownText(warning))
		}
		figures := table{Columns: []column{{Label: "figure"}, {"value", "number"}, {Label: "note"}}}
		for _, f := range v.Figures {
			figures.Rows = append(figures.Rows, row{Cells: []string{f.Label, f.Value, f.Note}})
		}
		for _, t := range append([]table{gateTable(v.Gate), figures}, v.summary...) {
			writeMarkdownTable(&out, t)
		}
	}
	_, err = io.WriteString(w, out.String())
	return err
}

func writeMarkdownTable(out *strings.Builder, t table) {
	if len(t.Rows) == 0 {
		return
	}
	var labels, rules []string
	for _, c := range t.Columns {
		rule := "---"
		if c.Align == "number" {
			rule = "--:"
		}
		labels, rules = append(labels, markdownText(c.Label)), append(rules, rule)
	}
	line := func(cells []string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	line(labels)
	line(rules)
	for _, r := range t.Rows[:min(len(t.Rows), maxMarkdownRows)] {
		var cells []string
		for _, cell := range r.Cells {
			if cell = markdownText(cell); r.Bad && cell != "" {
				cell = "**" + cell + "**"
			}
			cells = append(cells, cell)
		}
		line(cells)
	}
	if more := len(t.Rows) - maxMarkdownRows; more > 0 {
		fmt.Fprintf(out, "\nThe JSON has %s.\n", format.Plural(int64(more), "more row"))
	}
	out.WriteString("\n")
}

var (
	// plainWord is a word or a figure, with the punctuation of a sentence around it.
	plainWord = regexp.MustCompile(`^\(?(\pL[\pL\pN']*|-{0,2}\pL+(-\pL+)*|flows/s|p[\d.]+|[-+]?\d[\d,.]*(%|/s)?|[–≥=])?[).,;:]*$`)
	// A code span cannot safely hold a backtick, or in a table a bar.
	codeOrDelimiter = regexp.MustCompile("[^`|]+|.")
)

// markdownText keeps text from becoming markup. It puts any unusual word in a
// code span: a backslash would not stop a forge from making a mention of @name,
// or a link of a URL.
func markdownText(text string) string {
	words := strings.Fields(format.Printable(text))
	for i, word := range words {
		if plainWord.MatchString(word) {
			continue
		}
		bare := strings.TrimRight(word, ".,;")
		if !strings.Contains(bare, "(") {
			bare = strings.TrimSuffix(bare, ")") // it closes a bracket of the sentence
		}
		words[i] = codeOrDelimiter.ReplaceAllStringFunc(bare, func(part string) string {
			if part == "`" || part == "|" {
				return fmt.Sprintf("&#%d;", part[0])
			}
			return "`" + part + "`"
		}) + word[len(bare):]
	}
	return strings.Join(words, " ")
}
