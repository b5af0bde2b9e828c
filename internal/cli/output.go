package cli

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/report"
	"example.com/plateau/internal/lab/result"
)

// outputFlags are the ways that every lab command hands over its result.
type outputFlags struct {
	json     bool
	save     string
	html     string
	markdown string
}

func (o *outputFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.json, "json", false, "print the result as one JSON object, which is also its saved form")
	flags.StringVar(&o.save, "save", "", "write the JSON result to this `file`")
	flags.StringVar(&o.html, "html", "", "write a report to this `file`")
	flags.StringVar(&o.markdown, "markdown", "", "write a summary for a pull request to this `file`")
}

// check refuses files that cannot be written, or are among the command's
// inputs, before any time is spent.
func (o *outputFlags) check(inputs ...string) error {
	outputs := []struct{ flag, path string }{{"--save", o.save}, {"--html", o.html}, {"--markdown", o.markdown}}
	for i, output := range outputs {
		path := output.path
		if path == "" {
			continue
		}
		if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) }) {
			return usageErrorf("%s would be overwritten; choose another file for the output", format.Printable(path))
		}
		for _, other := range outputs[:i] {
			if other.path == path {
				return usageErrorf("%s and %s name the same file", other.flag, output.flag)
			}
		}
		if strings.HasPrefix(path, "-") {
			return usageErrorf("--save, --html and --markdown need a file name, not %q", path)
		}
		if err := result.CheckWritable(path); err != nil {
			return usageErrorf("%w", err)
		}
	}
	return nil
}

// A summarised result can describe itself on a terminal.
type summarised interface {
	result.Result
	WriteSummary(io.Writer)
}

// deliver is finish, with the result's own summary and page.
func (o *outputFlags) deliver(cmd *cobra.Command, r summarised) error {
	return o.finish(cmd, r, r.WriteSummary, report.Of(r))
}

// finish saves r, prints it as JSON or through summary, and returns the error
// that gives its status an exit code. One output failing does not stop the rest.
func (o *outputFlags) finish(cmd *cobra.Command, r result.Result, summary func(io.Writer), page report.Report) error {
	encode := func(w io.Writer) error { return result.Encode(w, r) }
	// Files come first, since a closed pipe on stdout ends the program.
	var errs []error
	if o.save != "" {
		errs = append(errs, result.WriteFile(o.save, encode))
	}
	if o.html != "" {
		errs = append(errs, result.WriteFile(o.html, page.Write))
	}
	if o.markdown != "" {
		errs = append(errs, result.WriteFile(o.markdown, page.WriteMarkdown))
	}
	var text bytes.Buffer
	if o.json {
		errs = append(errs, encode(&text))
	} else {
		summary(&text)
	}
	_, err := text.WriteTo(cmd.OutOrStdout())
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}

	code := exitFailed
	switch r.Head().Status {
	case result.Done:
		return nil
	case result.Missed:
		code = exitMissed
	}
	if o.json {
		// The JSON is likely going to a file; say why the exit code is not 0.
		return &exitError{code, errors.New(format.Printable(r.Head().Verdict))}
	}
	return &exitError{code: code}
}
