package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/gateway/daemon"
)

func upgradeCommand() *cobra.Command {
	client := adminClient{timeout: 2 * daemon.UpgradeTimeout}
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Switch a running gateway to a new binary",
		Long: `Switch a running gateway to the binary that is now at its path.

The new process takes over the listeners, and the old one finishes its requests
and exits. If the new one cannot start, the old one keeps serving.`,
		Example: `  install plateau /usr/local/bin/plateau && plateau upgrade`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var done daemon.Upgraded
			if err := client.call(cmd.Context(), http.MethodPost, "/upgrade", nil, &done); err != nil {
				return failedChange(err, "upgrade failed; the old process keeps serving")
			}
			fmt.Fprintf(cmd.OutOrStdout(), "upgraded: process %d is serving, and %d is draining\n", done.PID, done.OldPID)
			return nil
		},
	}
	client.add(cmd)
	return cmd
}
