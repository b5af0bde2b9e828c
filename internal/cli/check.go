package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/config"
)

func checkCommand() *cobra.Command {
	var file, request, client string
	var headers []string
	cmd := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Validate a config, and show how a request would be handled",
		Long: `Report every mistake in a config and in the certificates that it names.

It opens no socket. It exits with 2 if the config is wrong, and with 0 if there
are only warnings.`,
		Example: `  plateau check --config plateau.yaml
  plateau check --config plateau.yaml --explain 'POST https://api.example.com/orders/7'
  plateau check --config plateau.yaml --explain '/search?v=2' -H 'Cookie: beta=1'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q; use --config FILE, and put the request for --explain in quotes", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if file == "" {
				return usageErrorf("check needs a file; name it with --config FILE")
			}
			if (len(headers) > 0 || cmd.Flags().Changed("client")) && !cmd.Flags().Changed("explain") {
				return usageErrorf("--header and --client describe a request; give it with --explain")
			}
			sender, err := parseSampleSender(headers, client)
			if err != nil {
				return usageErrorf("%w", err)
			}
			c, err := config.LoadStrict(file)
			if err != nil {
				// Unprefixed, so that editors can jump to each file:line:column.
				fmt.Fprintln(cmd.ErrOrStderr(), err)
				return &exitError{code: exitUsage}
			}
			for _, warning := range c.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), warning)
			}
			if !cmd.Flags().Changed("explain") {
				fmt.Fprintf(cmd.OutOrStdout(), "%s is valid (listeners: %d, upstreams: %d, routes: %d)\n",
					file, len(c.Listeners), len(c.Upstreams), len(c.Routes))
				return nil
			}
			explanation, err := explainRequest(c, request, sender)
			if err != nil {
				return usageErrorf("--explain: %w", err)
			}
			fmt.Fprint(cmd.OutOrStdout(), explanation)
			return nil
		},
	}
	cmd.Flags().StringVarP(&file, "config", "c", "", "the config `FILE`")
	cmd.Flags().StringVar(&request, "explain", "", "show how a `REQUEST` such as 'POST https://host/path' would be handled")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a `HEADER` of that request, such as 'Cookie: beta=1'; may be repeated")
	cmd.Flags().StringVar(&client, "client", "127.0.0.1", "the `IP` address that it comes from")
	return cmd
}
