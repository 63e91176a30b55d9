package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/sampler"
)

func backfillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backfill [SCORER]",
		Short: "Score stored traces with a new or edited scorer",
		Long: "Score stored traces with a new or edited scorer. It shows the cost first, and asks before it spends.\n" +
			"The service does the work, behind live traffic, and goes on if this command is stopped.\n" +
			"With no scorer, it lists the backfills.",
		Args: cobra.MaximumNArgs(1),
	}
	var req sampler.BackfillRequest
	cmd.Flags().StringVar(&req.Since, "since", "", "from this trace time: 24h, 7d, a date or an RFC 3339 time (default all)")
	cmd.Flags().StringVar(&req.Until, "until", "", "up to this trace time")
	cmd.Flags().Float64Var(&req.Rate, "rate", 1, "the share of eligible traces to score")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the estimate")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cancel := cmd.Flags().Bool("cancel", false, "stop the scorer's backfill")
	asJSON := jsonFlag(cmd)

	return withClient(cmd, func(c *client.Client, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		if len(args) == 0 {
			all, err := listBackfills(cmd, c)
			if err != nil {
				return err
			}
			return printBackfills(out, *asJSON, all...)
		}
		req.Scorer = args[0]
		var b sampler.Backfill
		if *cancel {
			if err := c.Call(ctx, "DELETE /backfills/{scorer}", req.BackfillRef, &b); err != nil {
				return err
			}
			return printBackfills(out, *asJSON, b)
		}
		if req.Rate == 0 { // the API would read it as left out
			return errors.New("--rate must be above 0")
		}

		var estimate sampler.BackfillEstimate
		if err := c.Call(ctx, "GET /backfills/{scorer}/estimate", req, &estimate); err != nil {
			return err
		}
		switch {
		case *dryRun && *asJSON:
			return printJSON(out, estimate)
		case *dryRun:
			printEstimate(out, estimate)
			return nil
		}
		printEstimate(cmd.ErrOrStderr(), estimate)
		if !estimate.Free && !*yes && !agreed(cmd) {
			return errors.New("nothing was started: answer y, or add --yes")
		}
		if err := c.Call(ctx, "PUT /backfills/{scorer}", req, &b); err != nil {
			return err
		}
		if err := followBackfill(cmd, c, &b); err != nil {
			return err
		}
		return printBackfills(out, *asJSON, b)
	})
}

func printEstimate(w io.Writer, e sampler.BackfillEstimate) {
	fmt.Fprintf(w, "About %d of %d traces to score", e.Scores, e.Traces)
	if e.Tokens > 0 {
		fmt.Fprintf(w, ", %d tokens", e.Tokens)
	}
	if e.CostUSD != nil {
		fmt.Fprint(w, ", ", format.USD(*e.CostUSD))
	}
	fmt.Fprintf(w, ", from a sample of %d.\n", e.Sampled)
	if e.OverCap {
		fmt.Fprintln(w, "That takes more than today: a backfill waits for the next day at 80% of the model's daily cap.")
	}
}

func agreed(cmd *cobra.Command) bool {
	fmt.Fprint(cmd.ErrOrStderr(), "Start? [y/N] ")
	var answer string
	_, err := fmt.Fscanln(cmd.InOrStdin(), &answer)
	return err == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(answer))
}

func listBackfills(cmd *cobra.Command, c *client.Client) ([]sampler.Backfill, error) {
	var page request.Page[sampler.Backfill]
	err := c.Call(cmd.Context(), "GET /backfills", request.Paging{Limit: request.MaxPageSize}, &page)
	return page.Items, err
}

// followBackfill keeps b up to date until it has ended, or waits for the next day, and what it queued is scored.
func followBackfill(cmd *cobra.Command, c *client.Client, b *sampler.Backfill) error {
	bar := progressbar.NewOptions64(int64(max(b.Total, 1)), progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isTerminal(cmd.ErrOrStderr())))
	for b.State == sampler.BackfillRunning && !b.Waiting {
		if err := wait.Sleep(cmd.Context(), waitPoll); err != nil {
			return err
		}
		all, err := listBackfills(cmd, c)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(all, func(other sampler.Backfill) bool { return other.Scorer == b.Scorer }); i >= 0 {
			*b = all[i]
		}
		_ = bar.Set64(int64(min(b.Seen, b.Total))) // a terminal that cannot be drawn on is no reason to stop
	}
	bar.Close()
	return waitScored(cmd.Context(), cmd, c)
}

func printBackfills(w io.Writer, asJSON bool, all ...sampler.Backfill) error {
	if asJSON {
		return printJSON(w, request.Page[sampler.Backfill]{Items: all})
	}
	t := newTable(w, "scorer", "version", "state", "traces", "seen", "queued")
	for _, b := range all {
		if b.Waiting && b.State == sampler.BackfillRunning {
			b.State = "waits for tomorrow's budget"
		}
		t.AppendRow([]any{b.Scorer, b.Version, b.State, b.Total, b.Seen, b.Queued})
	}
	t.Render()
	return nil
}
