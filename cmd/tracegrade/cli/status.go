package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/server/status"
)

const waitPoll = 200 * time.Millisecond

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the lag and counts of each stage", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		var st status.Status
		if err := c.Call(cmd.Context(), "GET /status", status.Request{}, &st); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), st)
		}
		printStatus(cmd.OutOrStdout(), st)
		return nil
	})
}

func printStatus(w io.Writer, st status.Status) {
	arrival := "nothing has arrived"
	if !st.LastArrival.IsZero() {
		arrival = "last arrival " + st.Now.Sub(st.LastArrival).Round(time.Second).String() + " ago"
	}
	fmt.Fprintf(w, "Ingest    %s\n", arrival)
	fmt.Fprintf(w, "Assembly  %d traces stored (%d partial), %d open, %d waiting for a root, lag %.1fs\n",
		*st.Traces, *st.Partial, st.Assembly.Open, st.Assembly.WaitingForRoot, st.Assembly.LagSeconds)
	if st.AwaitingRoot != nil && *st.AwaitingRoot > 0 {
		fmt.Fprintf(w, "          %d of the latest partial traces may still be running. Judges and some rules skip them until\n"+
			"          their roots come, or five more times traces.max_wait have passed.\n", *st.AwaitingRoot)
	}
	if *st.SetAside > 0 {
		fmt.Fprintf(w, "          %s\n", setAsideNote(*st.SetAside))
	}
	fmt.Fprintln(w)

	t := newTable(w, "scorer", "version", "filtered", "unsampled", "pending", "scored", "failed", "skipped", "errors", "lag")
	for _, s := range st.Scorers {
		n := s.Counts
		t.AppendRow([]any{s.Name, s.Version, n.Filtered, n.Unsampled, s.Pending, n.Scored, n.Failed, n.Skipped, n.Errors, fmt.Sprintf("%.1fs", s.LagSeconds)})
	}
	t.Render()
	fmt.Fprintln(w)
	t = newTable(w, "lane", "jobs", "paused")
	for _, lane := range st.Lanes {
		jobs := "NATS is down"
		if lane.Jobs != nil {
			jobs = strconv.Itoa(*lane.Jobs)
		}
		t.AppendRow([]any{lane.Name, jobs, cell(lane.Paused, 120)})
	}
	t.Render()

	for _, s := range st.Scorers {
		if s.Off != "" {
			fmt.Fprintf(w, "\n%s is off: %s\n", s.Name, printable(s.Off))
		}
	}
	if st.ConfigError != "" {
		fmt.Fprintf(w, "\nThe config file is bad, so the last good one is in force:\n%s\n", printable(st.ConfigError))
	}
}

// waitScored returns once all that the service has acknowledged so far is scored, or with the reason
// why a paused lane keeps that from happening.
func waitScored(ctx context.Context, cmd *cobra.Command, c *client.Client) error {
	bar := progressbar.NewOptions(-1, progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetVisibility(isTerminal(cmd.ErrOrStderr())), progressbar.OptionSetSpinnerChangeInterval(0))
	defer bar.Close()
	var goal time.Time
	for {
		asked := time.Now()
		var st status.Status
		if err := c.Call(ctx, "GET /status", status.Request{Brief: true}, &st); err != nil {
			return err
		}
		if goal.IsZero() {
			goal = st.LastArrival
		}
		if !st.SettledThrough.Before(goal) {
			return nil
		}
		pending, stuck, why := backlogOf(st)
		if stuck > 0 && stuck == pending && st.Assembly.Open == 0 {
			return fmt.Errorf("the traces are stored, and %d scores wait because %s", stuck, why)
		}
		bar.Describe(fmt.Sprintf("scoring: %d traces open, %d scores pending", st.Assembly.Open, pending))
		_ = bar.Add(1) // a terminal that cannot be drawn on is no reason to stop
		// Asking must not take the time that scoring needs.
		if err := wait.Sleep(ctx, min(max(waitPoll, 5*time.Since(asked)), 10*waitPoll)); err != nil {
			return err
		}
	}
}

// backlogOf counts the pending scores, and those among them that are on a paused lane.
func backlogOf(st status.Status) (pending, stuck uint64, why string) {
	for _, scorer := range st.Scorers {
		pending += scorer.Pending
		for _, lane := range st.Lanes {
			if lane.Name == scorer.Lane && lane.Paused != "" && scorer.Pending > 0 {
				stuck, why = stuck+scorer.Pending, lane.Name+" is paused: "+lane.Paused
			}
		}
	}
	return pending, stuck, why
}

func setAsideNote(n uint64) string {
	return fmt.Sprintf("%d set aside as not AI runs: %s", n, ingest.ErrNotAIRun)
}
