package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/gateway/observe/status"
)

// routesOnScreen is how many routes the text shows. The JSON has them all.
const routesOnScreen = 50

func statusCommand() *cobra.Command {
	var client adminClient
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what a running gateway is doing, or override it",
		Long: `Show what a running gateway is doing: traffic, latency by stage, limits,
the health of servers, and canaries. Its admin listener has the same as a page.`,
		Example: `  plateau status
  watch plateau status
  plateau status take-out orders 10.0.0.7:9000
  plateau status observe orders --for 15m`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				var report json.RawMessage // as it came, with whatever a later version adds
				if err := client.call(cmd.Context(), http.MethodGet, "/status", nil, &report); err != nil {
					return err
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", report)
				return err
			}
			var report status.Report
			if err := client.call(cmd.Context(), http.MethodGet, fmt.Sprint("/status?routes=", routesOnScreen), nil, &report); err != nil {
				return err
			}
			if report.Version != status.Version {
				return fmt.Errorf("the status is of version %d, and this program knows only %d; use the gateway's own binary, or --json", report.Version, status.Version)
			}
			writeStatus(cmd.OutOrStdout(), &report)
			return nil
		},
	}
	client.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status as one JSON object")
	cmd.AddCommand(
		rotationCommand(&client, "take-out", "Send a server no more requests, until it is put back", "is out of rotation; its requests under way will finish"),
		rotationCommand(&client, "put-back", "Return a server to rotation", "is back in rotation"),
		observeCommand(&client),
		enforceCommand(&client),
	)
	return cmd
}

// order has the gateway act. Its refusal of what was asked is the user's mistake.
func (c *adminClient) order(ctx context.Context, path string, order any) error {
	err := c.call(ctx, http.MethodPost, path, order, nil)
	if refusal, _ := errors.AsType[*adminRefusal](err); refusal != nil && refusal.status == http.StatusBadRequest {
		return usageErrorf("%w", err)
	}
	return err
}

func rotationCommand(client *adminClient, verb, short, outcome string) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " UPSTREAM SERVER",
		Short: short,
		Long:  short + ".\n\nSERVER is an address that status shows, or a host from the config with all its addresses.",
		Args:  arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := client.order(cmd.Context(), "/"+verb, status.Rotation{Upstream: args[0], Server: args[1]}); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), args[1], outcome)
			return nil
		},
	}
}

func observeCommand(client *adminClient) *cobra.Command {
	length := 10 * time.Minute
	cmd := &cobra.Command{
		Use:   "observe [UPSTREAM] [--for DURATION]",
		Short: "Have overload protection shed nothing for a while",
		Long: `Have overload protection shed nothing for a while, and only report.

With no UPSTREAM this holds for all of them, and for the gateway's own protection.`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return orderObserve(cmd, client, args, length, fmt.Sprint("only observes for ", length))
		},
	}
	cmd.Flags().Var((*durationValue)(&length), "for", "go back to shedding after this `DURATION`")
	return cmd
}

func enforceCommand(client *adminClient) *cobra.Command {
	return &cobra.Command{
		Use:   "enforce [UPSTREAM]",
		Short: "End an observe early",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return orderObserve(cmd, client, args, 0, "is as the config says again")
		},
	}
}

func orderObserve(cmd *cobra.Command, client *adminClient, args []string, length time.Duration, outcome string) error {
	order := status.Observe{Seconds: length.Seconds()}
	if len(args) > 0 {
		if order.Upstream = args[0]; order.Upstream == "" {
			return usageErrorf("the upstream's name is empty; leave it out to mean all")
		}
	}
	if err := client.order(cmd.Context(), "/observe", order); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "protection of", cmp.Or(order.Upstream, "the gateway and every upstream"), outcome)
	return nil
}
