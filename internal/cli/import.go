package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/importer"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Write a config from nginx's, or a scenario from recorded requests",
		Long: `Write a config or a scenario to stdout, and say on stderr what was left out. FILE may be - for stdin.

In a scenario only GET, HEAD and OPTIONS are kept unless you ask, and credentials become {{env.NAME}}.`,
		Example: `  plateau import nginx /etc/nginx/nginx.conf > plateau.yaml
  plateau import access-log access.log.gz > today.yaml
  plateau import har shop.har --all-methods > checkout.yaml`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	const oneHost = "keep this `host`; repeatable, and the first is the base (default the site's busiest)"
	cmd.AddCommand(
		importNginxCommand(),
		importScenarioCommand("har", "Write a scenario from a browser's recording", oneHost, importer.HAR),
		importScenarioCommand("curl", "Write a scenario from curl commands, without running them", oneHost, importer.Curl),
		importScenarioCommand("access-log", "Write a scenario with the mix of Plateau's or nginx's access log",
			"keep this `host`; repeatable (default all)", importer.AccessLog),
	)
	return cmd
}

func importScenarioCommand(name, short, hostUsage string, read func(io.Reader, importer.Options) (*importer.Import, error)) *cobra.Command {
	var options importer.Options
	cmd := &cobra.Command{
		Use:   name + " FILE",
		Short: short,
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			input, source, err := openImported(cmd, args[0])
			if err != nil {
				return err
			}
			defer input.Close()
			imported, err := read(input, options)
			if err != nil {
				return usageErrorf("%s: %w", source, err)
			}
			text, err := imported.Marshal()
			if err != nil {
				return usageErrorf("%s: %w", source, err)
			}
			if _, err := cmd.OutOrStdout().Write(text); err != nil {
				return err
			}
			reportImport(cmd.ErrOrStderr(), imported)
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.AllMethods, "all-methods", false, "keep POST, PUT, PATCH and DELETE too, which may change data")
	cmd.Flags().StringArrayVar(&options.Hosts, "host", nil, hostUsage)
	return cmd
}

// openImported opens a file or stdin, and returns its name for messages.
func openImported(cmd *cobra.Command, path string) (input io.ReadCloser, name string, err error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), "stdin", nil
	}
	if input, err = os.Open(path); err != nil {
		return nil, "", usageErrorf("%s: %w", format.Printable(path), files.WithoutPath(err))
	}
	return input, format.Printable(path), nil
}

func reportImport(w io.Writer, im *importer.Import) {
	fmt.Fprintf(w, "Kept %s of %s.\n", format.Count(im.Kept), format.Plural(im.Read, "request"))
	if lines := im.LeftOut(); len(lines) > 0 {
		fmt.Fprintf(w, "Left out:\n  %s\n", strings.Join(lines, "\n  "))
	}
	for _, note := range im.Notes {
		fmt.Fprintln(w, note)
	}
	if im.Traffic != nil {
		fmt.Fprintf(w, "The kept requests came at %s.\n", im.Traffic)
	}
	fmt.Fprintln(w, "\nWith the output saved as scenario.yaml, and the URL of a service that you may load:")
	for _, v := range im.Variables {
		fmt.Fprintf(w, "  export %s=...  # %s\n", v.Name, v.Meaning)
	}
	run := format.Printable(cmp.Or(im.Base, "URL")) + " --scenario scenario.yaml"
	if im.Insecure {
		run += " --insecure"
	}
	if im.Traffic == nil {
		fmt.Fprintf(w, "  plateau load %s --count 1\n", run)
		return
	}
	fmt.Fprintf(w, "  plateau capacity %s\nThe capacity divided by %s is how many times the busiest minute it can take.\n", run, format.Rate(im.Traffic.PeakMinute))
}
