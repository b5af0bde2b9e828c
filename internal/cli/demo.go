package cli

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/demo"
	"example.com/plateau/internal/lab/report"
	"example.com/plateau/internal/lab/result"
)

const demoReport = "plateau-demo.html"

func demoCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See a service collapse under overload, and Plateau keep it up",
		Long: `See a service collapse under overload, and Plateau keep it up.

In about a minute, on loopback, the demo starts a small service, finds its
capacity, and offers it up to three times that: first directly, then through
the gateway with nothing configured. Every figure is measured in that run. On a
slow machine, or with few file descriptors, it uses a smaller service.

The report goes to --html, or else to ` + demoReport + `.`,
		Example: `  plateau demo
  plateau demo --json --html overload.html > demo.json`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, output) },
	}
	output.add(cmd)
	return cmd
}

func runDemo(cmd *cobra.Command, output outputFlags) error {
	progress := newProgress(cmd)
	askedForReport := output.html != ""
	if !askedForReport {
		output.html = placeDemoReport(progress)
	}
	if err := output.check(); err != nil {
		return err
	}

	ctx, stop := interruptible(cmd)
	defer stop()
	narrator := demo.Narrator{Say: progress.note}
	if progress.width != nil {
		narrator.Status = progress.update
	}
	shown, err := demo.Run(ctx, narrator)
	progress.clear()
	if err != nil {
		return err
	}
	if !output.json {
		progress.note("")
	}

	if !askedForReport && !shown.Complete() {
		output.html = "" // an earlier run's report is worth more than an empty one
	}
	err = output.finish(cmd, shown, shown.WriteSummary, report.Of(shown))
	if err == nil && output.html != "" {
		progress.note("")
		progress.note("The charts are in " + output.html)
	}
	return err
}

// placeDemoReport returns a file that can be written, or "" if there is none.
// Nobody's first command should fail for having been typed in the wrong folder.
func placeDemoReport(progress *progress) string {
	err := result.CheckWritable(demoReport)
	if err == nil {
		return demoReport
	}
	spare := filepath.Join(os.TempDir(), "plateau-demo-"+rand.Text()[:8]+".html")
	if result.CheckWritable(spare) != nil {
		progress.note(fmt.Sprintf("There will be no report (%v); name a file with --html.", err))
		return ""
	}
	progress.note(fmt.Sprintf("The report will go to %s (%v).", spare, err))
	return spare
}
