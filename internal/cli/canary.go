package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/gateway/canary"
)

type canaryOptions struct {
	admin  adminClient
	asJSON bool
}

func canaryCommand() *cobra.Command {
	var o canaryOptions
	cmd := &cobra.Command{
		Use:   "canary",
		Short: "Show or steer the canary releases of a running gateway",
		Long: `Show or steer the canary releases of a running gateway. ROUTE may be left out
when only one route has a canary. With Redis, every replica follows.`,
		Example: "  plateau canary status\n  plateau canary rollback orders",
		Args:    noArguments,
		RunE:    o.status,
	}
	o.admin.add(cmd)
	cmd.PersistentFlags().BoolVar(&o.asJSON, "json", false, "print one JSON object")
	cmd.AddCommand(
		&cobra.Command{Use: "status [ROUTE]", Short: "Show where each rollout stands, and why", Args: arguments(0, 1), RunE: o.status},
		o.action(canary.Advance, "Take the next step now"),
		o.action(canary.Promote, "Send the canary everything, and stop judging it"),
		o.action(canary.Pause, "Stay at this step; a bad canary is still rolled back"),
		o.action(canary.Resume, "Go on after a pause, holding this step anew"),
		o.action(canary.Rollback, "Send the canary nothing more"),
		o.action(canary.Restart, "Begin again at the first step, also after a rollback"),
	)
	return cmd
}

func (o *canaryOptions) status(cmd *cobra.Command, args []string) error {
	var report canary.Report
	if err := o.admin.call(cmd.Context(), http.MethodGet, "/canaries", nil, &report); err != nil {
		return err
	}
	if len(args) > 0 {
		report.Canaries = slices.DeleteFunc(report.Canaries, func(s canary.Status) bool { return s.Route != args[0] })
		if len(report.Canaries) == 0 {
			return fmt.Errorf("no route %q has a canary", args[0])
		}
	}
	return o.print(cmd.OutOrStdout(), report)
}

func (o *canaryOptions) action(action canary.Action, summary string) *cobra.Command {
	return &cobra.Command{
		Use:   string(action) + " [ROUTE]",
		Short: summary,
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var report canary.Report
			path := "/canaries/" + string(action) + "?" + url.Values{"route": args}.Encode()
			if err := o.admin.call(cmd.Context(), http.MethodPost, path, nil, &report); err != nil {
				return err
			}
			if err := o.print(cmd.OutOrStdout(), report); err != nil {
				return err
			}
			if slices.ContainsFunc(report.Canaries, func(s canary.Status) bool { return s.StoreError != "" }) {
				return fmt.Errorf("the %s is in force on this gateway only, until it can be stored; repeat it on each replica", action)
			}
			return nil
		},
	}
}

func (o *canaryOptions) print(w io.Writer, report canary.Report) error {
	if o.asJSON {
		return json.NewEncoder(w).Encode(report)
	}
	sections := []string{}
	for _, s := range report.Canaries {
		sections = append(sections, describeCanary(s))
	}
	if len(sections) == 0 {
		sections = append(sections, "No route has a canary.\n")
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

func describeCanary(s canary.Status) string {
	var table format.Table
	row := func(label, layout string, args ...any) { table.Add(label, fmt.Sprintf(layout, args...)) }
	side := func(label string, side canary.SideStatus) {
		latency := ""
		if side.P50 > 0 {
			latency = fmt.Sprintf(", p50 %s, p99 %s", format.Millis(side.P50), format.Millis(side.P99))
		}
		row(label, "%s: %s, %s%s", side.Upstream, format.Plural(int64(side.Requests), "request"), format.Plural(int64(side.Errors), "error"), latency)
	}

	row("route", "%s", s.Route)
	row("release", "%s", s.Release)
	row("state", "%s: %s", strings.ReplaceAll(string(s.State), "_", " "), s.Reason)
	row("share", "%s, at step %d of %d", canary.Percent(s.Share), s.Step, len(s.Steps))
	row("since", "%s", s.Since.Local().Format("2006-01-02 15:04:05 MST"))
	side("stable", s.Stable)
	side("canary", s.Canary)
	if s.StoreError != "" {
		row("not stored", "%s", s.StoreError)
	}
	return table.String()
}
