package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/search"
)

func errorsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "errors", Short: "See and replay what could not be scored"}
	cmd.AddCommand(errorsListCommand(), errorsRetryCommand())
	return cmd
}

func errorFilterFlags(cmd *cobra.Command, filter *search.ErrorFilter) {
	cmd.Flags().StringVar(&filter.Scorer, "scorer", "", "only this scorer's")
	cmd.Flags().StringVar(&filter.TraceID, "trace", "", "only this trace's")
	cmd.Flags().BoolVar(&filter.Skipped, "skipped", false, "skipped scores, such as for a spent budget or a missing key, instead of errors")
}

func errorsListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List scores that ended in an error", Args: cobra.NoArgs}
	var req search.ErrorsRequest
	errorFilterFlags(cmd, &req.ErrorFilter)
	cmd.Flags().IntVar(&req.Limit, "limit", 50, "how many to show")
	cmd.Flags().StringVar(&req.Cursor, "cursor", "", "go on from an earlier page")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		var page request.Page[search.Unscored]
		if err := c.Call(cmd.Context(), "GET /errors", req, &page); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), page)
		}
		if len(page.Items) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "None.")
			return nil
		}
		t := newTable(cmd.OutOrStdout(), "trace", "scorer", "when", "reason")
		for _, e := range page.Items {
			t.AppendRow([]any{e.TraceID, e.Scorer, e.ScoredAt.Local().Format(time.DateTime), cell(e.Reason, 140)})
		}
		t.Render()
		if page.Next != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "There are more: add --cursor %s\n", page.Next)
		}
		return nil
	})
}

func errorsRetryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retry", Short: "Queue again the scores that ended in an error", Args: cobra.NoArgs}
	var filter search.ErrorFilter
	errorFilterFlags(cmd, &filter)
	wait := cmd.Flags().Bool("wait", false, "return once they are scored")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		var result search.Retried
		if err := c.Call(cmd.Context(), "POST /errors/retry", filter, &result); err != nil {
			return err
		}
		for _, off := range result.Off {
			fmt.Fprintln(cmd.ErrOrStderr(), printable(off))
		}
		if *wait {
			if err := waitScored(cmd.Context(), cmd, c); err != nil {
				return err
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Queued %d again.\n", result.Retried)
		return nil
	})
}
