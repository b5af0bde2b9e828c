package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/report"
	"example.com/plateau/internal/lab/result"
)

// reportOnTerminal is where a report goes that would otherwise fill a screen.
const reportOnTerminal = "plateau-report.html"

// reportIndex is what plateau report --json prints.
type reportIndex struct {
	result.Header
	Results []reportedFile `json:"results"`
}

type reportedFile struct {
	File string `json:"file"`
	result.Header
}

func reportCommand() *cobra.Command {
	var output outputFlags
	var title string
	cmd := &cobra.Command{
		Use:   "report [NAME=]FILE...",
		Short: "Draw saved results as one HTML page",
		Long: `Draw results saved with --save or --json as one HTML page that needs no network.

Several results share their charts. Load runs given the same NAME, or sent to
one URL at different rates, are joined into one curve.

The page goes to --html, or else to standard output; if that is a terminal, to
` + reportOnTerminal + `.`,
		Example: `  plateau report before.json after.json --html change.html
  plateau report direct=a1.json direct=a2.json gateway=b1.json gateway=b2.json > overload.html`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > report.MaxEntries {
				return fmt.Errorf("give from 1 to %d files saved with --save or --json", report.MaxEntries)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if file, ok := cmd.OutOrStdout().(*os.File); ok && output.html == "" && output.markdown == "" && !output.json && term.IsTerminal(int(file.Fd())) {
				output.html = reportOnTerminal
			}
			paths := make([]string, len(args))
			for i, arg := range args {
				_, paths[i] = splitName(arg)
			}
			if err := output.check(paths...); err != nil {
				return err
			}
			page, index, err := readReport(args)
			if err != nil {
				return usageErrorf("%s", format.Printable(err.Error()))
			}
			page.Verdict = title
			if output == (outputFlags{}) {
				return page.Write(cmd.OutOrStdout())
			}
			return output.finish(cmd, index, func(w io.Writer) {
				fmt.Fprintln(w, format.Printable(index.Verdict))
				if output.html != "" {
					fmt.Fprintln(w, "The report is in", format.Printable(output.html))
				}
			}, page)
		},
	}
	cmd.Flags().StringVar(&title, "title", "", "head the page with this `text`")
	output.add(cmd)
	return cmd
}

func readReport(args []string) (report.Report, *reportIndex, error) {
	var page report.Report
	index := &reportIndex{Header: result.NewHeader("report")}
	for _, arg := range args {
		name, path := splitName(arg)
		entry, err := report.Read(path)
		if err != nil {
			return page, nil, err
		}
		entry.Name = name
		page.Entries = append(page.Entries, entry)
		index.Results = append(index.Results, reportedFile{path, *entry.Result.Head()})
	}
	index.Verdict = index.Results[0].Verdict
	if len(args) > 1 {
		index.Verdict = fmt.Sprintf("%d results, side by side.", len(args))
	}
	return page, index, nil
}

// splitName reads NAME=FILE, unless the whole is a file's name.
func splitName(arg string) (name, path string) {
	name, path, named := strings.Cut(arg, "=")
	if _, err := os.Stat(arg); !named || err == nil {
		return "", arg
	}
	return name, path
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
