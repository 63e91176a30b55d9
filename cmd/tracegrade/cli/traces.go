package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

func traceCommands() []*cobra.Command {
	cmd := &cobra.Command{Use: "traces", Short: "Find, read and delete traces"}
	cmd.AddCommand(tracesList(), tracesShow(), tracesWhy(), tracesDelete())
	return []*cobra.Command{cmd}
}

func tracesList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Find traces by score and field",
		Example: `  tracegrade traces list --failed --since 24h
  tracegrade traces list --scorer follows_policy --below 1 --agent travel-agent
  tracegrade traces list --feedback thumbs --feedback-below 1 --text refund`,
		Args: cobra.NoArgs,
	}
	query := traceQueryFlags(cmd)
	sort := cmd.Flags().String("sort", "arrival", "arrival, newest or oldest (by start), slowest or costliest")
	limit := cmd.Flags().Int("limit", 50, "at most this many traces; 0 is all")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		if *limit < 0 {
			return errors.New("--limit cannot be negative")
		}
		q := query()
		q.Sort = store.Order(*sort)
		rows, more, err := readPages(*limit, func(p request.Paging, page *request.Page[store.TraceRow]) error {
			q.Paging = p
			return c.Call(cmd.Context(), "GET /traces", q, page)
		})
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(cmd.OutOrStdout(), rows)
		case len(rows) == 0:
			fmt.Fprintln(cmd.ErrOrStderr(), "No trace matches.")
		default:
			printTraceRows(cmd.OutOrStdout(), rows, q.Scorer)
		}
		if more {
			fmt.Fprintf(cmd.ErrOrStderr(), "These are the first %d; --limit 0 lists all.\n", len(rows))
		}
		return err
	})
}

// traceQueryFlags adds the flags that find traces, and returns a function that reads them.
func traceQueryFlags(cmd *cobra.Command) func() search.TraceQuery {
	var q search.TraceQuery
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&q.Scorer, "scorer", "", "has a verdict of this scorer, which the next six flags then mean (default any)")
	flags.BoolVar(&q.Failed, "failed", false, "the verdict is a failure")
	flags.StringVar(&q.Choice, "choice", "", "the judge made this choice")
	below := flags.Float64("below", 0, "the score is below this; an unscored trace never matches")
	above := flags.Float64("above", 0, "the score is above this")
	flags.StringVar((*string)(&q.Status), "status", "", "ok, error, skipped, pending, unsampled or filtered")
	flags.StringVar(&q.ScorerVersion, "scorer-version", "", "the verdict is of this version of the scorer")
	scopeFlags(cmd, &q.Scope)
	flags.StringVar(&q.Name, "name", "", "has this name")
	flags.StringVar(&q.SessionID, "session", "", "has this session id")
	flags.StringVar(&q.UserID, "user", "", "has this user id")
	flags.BoolVar(&q.Error, "error", false, "the root span failed")
	flags.BoolVar(&q.FailedRun, "failed-run", false, "the run ended in an error, timed out or got bad feedback")
	flags.BoolVar(&q.ToolErrors, "tool-errors", false, "a tool call failed")
	flags.Float64Var(&q.MinCostUSD, "min-cost", 0, "cost at least this many US dollars")
	minDuration := flags.Duration("min-duration", 0, "took at least this long, such as 30s")
	flags.StringVar(&q.Feedback, "feedback", "", "has feedback of this name, such as thumbs")
	feedbackBelow := flags.Float64("feedback-below", 0, "that feedback's value is below this")
	flags.StringVar(&q.Text, "text", "", "a message holds this text, or it is the user or session id, or starts the trace id")
	periodFlags(cmd, &q.Period, "all")

	given := func(name string, value *float64) *float64 {
		if flags.Changed(name) {
			return value
		}
		return nil
	}
	return func() search.TraceQuery {
		q.Below, q.Above, q.FeedbackBelow = given("below", below), given("above", above), given("feedback-below", feedbackBelow)
		q.MinDurationMS = minDuration.Seconds() * 1000
		return q
	}
}

// printTraceRows shows what each trace failed or, if scorer names one, that scorer's result.
func printTraceRows(w io.Writer, rows []store.TraceRow, scorer string) {
	t := newTable(w, "trace", "start", "agent", "time", "cost", cmp.Or(cell(scorer, 40), "failed"), "input")
	for _, row := range rows {
		var results []string
		for _, s := range row.Scores {
			if s.Scorer == scorer {
				results = append(results, resultText(s))
			} else if scorer == "" && s.Failed() {
				results = append(results, s.Scorer)
			}
		}
		t.AppendRow([]any{
			row.TraceID, row.Start.Local().Format(time.DateTime), cell(cmp.Or(row.Agent, row.Name), 20), format.Millis(row.DurationMS),
			dollarText(row.CostUSD), cell(strings.Join(results, ","), 40), cell(row.Input, 50),
		})
	}
	t.Render()
}

// resultText is a score in a few words, such as "FAIL 0.5 unclear".
func resultText(s trace.Score) string {
	if s.Value == nil {
		return string(s.Status)
	}
	verdict := "pass"
	if s.Failed() {
		verdict = "FAIL"
	}
	return cell(fmt.Sprintf("%s %.3g %s", verdict, *s.Value, s.Label), 30)
}

func tracesWhy() *cobra.Command {
	cmd := &cobra.Command{Use: "why ID", Short: "Say why each scorer did or did not run on a trace", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		var all search.Explanations
		if err := c.Call(cmd.Context(), "GET /traces/{trace_id}/why", search.TraceRef{TraceID: args[0]}, &all); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), all)
		}
		t := newTable(cmd.OutOrStdout(), "scorer", "version", "result", "why")
		for _, e := range all.Scorers {
			t.AppendRow([]any{e.Scorer, e.Version, resultText(e.Score), cell(e.Why, 1000)})
		}
		t.Render()
		return nil
	})
}

func tracesDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete (ID | --session ID | --user ID)",
		Short: "Delete a trace, a session or a user's traces, for good",
		Long: "Delete a trace, a session or a user's traces, with their spans, scores, labels, cached verdicts\n" +
			"and dataset cases. It cannot be undone. A deleted trace is left out if it is sent again.\n" +
			"Files that were already exported are not touched.",
		Args: cobra.MaximumNArgs(1),
	}
	var req deletion.DeleteRequest
	cmd.Flags().StringVar(&req.SessionID, "session", "", "every trace with this session id")
	cmd.Flags().StringVar(&req.UserID, "user", "", "every trace with this user id")
	cmd.MarkFlagsMutuallyExclusive("session", "user")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		if (len(args) == 1) == (req.SessionID+req.UserID != "") {
			return errors.New("give one of a trace id, --session and --user")
		}
		if len(args) == 1 {
			// The start of an id would match nothing, and pass for a trace that is already gone.
			if req.TraceID = args[0]; len(req.TraceID) != 32 {
				return fmt.Errorf("%q is not a whole trace id of 32 digits", req.TraceID)
			}
		}
		var deleted deletion.Deleted
		if err := c.Call(cmd.Context(), "DELETE /traces", req, &deleted); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), deleted)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Traces deleted: %d.\n", deleted.Traces)
		if req.TraceID == "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "Any of their traces that are still being assembled are deleted as they complete.")
		}
		return nil
	})
}
