package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/config/nginx"
	"example.com/plateau/internal/format"
)

func importNginxCommand() *cobra.Command {
	var options nginx.Options
	cmd := &cobra.Command{
		Use:   "nginx FILE",
		Short: "Write a config that does what an nginx config does",
		Long: `Write a config to stdout, and report on stderr how it differs from nginx. FILE is nginx.conf,
a part of its http block or of a server block, or the output of nginx -T. Includes are followed.

It exits with 0 if all that affects behaviour was carried over, and with 3 if not. The config
loads either way, and a route that would be less protected than in nginx is closed.`,
		Example: `  plateau import nginx /etc/nginx/nginx.conf > plateau.yaml
  plateau import nginx /etc/nginx/sites-enabled/shop > plateau.yaml`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			input, name, err := openImported(cmd, args[0])
			if err != nil {
				return err
			}
			defer input.Close()
			result, err := nginx.Import(name, input, options)
			if err != nil {
				return usageErrorf("%s", format.Printable(err.Error()))
			}
			if _, err := cmd.OutOrStdout().Write(result.YAML); err != nil {
				return err
			}
			if reportNginx(cmd.ErrOrStderr(), result.Report); len(result.Lost) > 0 {
				return &exitError{code: exitMissed}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "the `folder` at which a relative root starts, as with nginx -p (default that of nginx.conf)")
	return cmd
}

func reportNginx(w io.Writer, report nginx.Report) {
	for _, loss := range report.Lost {
		fmt.Fprintln(w, format.Printable(loss.String()))
	}
	for _, note := range report.Notes {
		fmt.Fprintln(w, "note:", format.Printable(note))
	}
	if len(report.Unneeded) > 0 {
		fmt.Fprintln(w, "note: left out, as Plateau does not need them:", format.Printable(strings.Join(report.Unneeded, ", ")))
	}
	if len(report.Lost) == 0 {
		fmt.Fprintln(w, "All that affects behaviour was carried over.")
	} else {
		fmt.Fprintf(w, "The config loads, but see the %s above with a file and a line.\n", format.Plural(int64(len(report.Lost)), "item"))
	}
}
