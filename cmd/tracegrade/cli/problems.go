package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
)

func problemsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "problems", Short: "See the ways in which the application fails, and deal with them"}
	setStatus := func(verb, status, short string) *cobra.Command {
		return editProblemCommand(verb+" ID", short, cobra.ExactArgs(1), func([]string) problems.EditRequest { return problems.EditRequest{Status: status} })
	}
	cmd.AddCommand(
		problemsListCommand(), problemsShowCommand(),
		editProblemCommand("rename ID TITLE", "Give a problem a title", cobra.MinimumNArgs(2),
			func(words []string) problems.EditRequest {
				return problems.EditRequest{Title: strings.Join(words, " ")}
			}),
		editProblemCommand("merge ID OTHER...", "Make other problems a part of the first", cobra.MinimumNArgs(2),
			func(others []string) problems.EditRequest { return problems.EditRequest{Merge: others} }),
		editProblemCommand("split ID WORDING...", "Make wordings that 'show' lists problems of their own again", cobra.MinimumNArgs(2),
			func(wordings []string) problems.EditRequest { return problems.EditRequest{Split: wordings} }),
		setStatus("mute", store.ProblemMuted, "Keep a problem out of datasets and notices; rates do not change"),
		setStatus("resolve", store.ProblemResolved, "Mark a problem as mended; if it returns, it has regressed"),
		setStatus("reopen", store.ProblemOpen, "Undo mute or resolve"),
	)
	return cmd
}

// sliceFlags adds the period and the scope, and asks for the very latest failures too.
func sliceFlags(cmd *cobra.Command, slice *problems.Slice) {
	slice.Fresh = true
	periodFlags(cmd, &slice.Period, "all")
	scopeFlags(cmd, &slice.Scope)
}

func problemsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the problems, the largest share first", Args: cobra.NoArgs,
		Example: "  tracegrade problems list --limit 5\n  tracegrade problems list --since 24h --environment production",
	}
	var req problems.ListRequest
	sliceFlags(cmd, &req.Slice)
	cmd.Flags().StringVar(&req.Scorer, "scorer", "", "only this scorer's")
	cmd.Flags().StringVar(&req.Status, "status", "", "open, regressed, muted or resolved; or active, for the first two")
	cmd.Flags().IntVar(&req.Limit, "limit", 50, "how many to show, at most 1000")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		var list problems.List
		if err := c.Call(cmd.Context(), "GET /problems", req, &list); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), append([]problems.Problem{}, list.Items...))
		}
		if len(list.Items) == 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "No problems %s.\n", describeSlice(list.Period, req.Scope))
			return nil
		}
		printProblems(cmd.OutOrStdout(), list.Items)
		fmt.Fprintf(cmd.OutOrStdout(), "\n%d of %s %s. A share is of its scorer's eligible traces, with a 95%% interval.\n",
			len(list.Items), format.Plural(list.Total, "problem"), describeSlice(list.Period, req.Scope))
		return nil
	})
}

func printProblems(w io.Writer, list []problems.Problem) {
	t := newTable(w, "id", "share", "failures", "trend", "status", "scorer", "problem")
	for _, p := range list {
		t.AppendRow([]any{p.ID, shareText(p), p.Failures, p.Trend, p.Status, cell(p.Scorer, 30), cell(p.Title, 100)})
	}
	t.Render()
}

func shareText(p problems.Problem) string {
	return intervalText(&stats.Interval{Value: p.Share, Low: p.ShareLow, High: p.ShareHigh})
}

func problemsShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show a problem, with examples and where it is most common", Args: cobra.ExactArgs(1)}
	var req problems.ShowRequest
	sliceFlags(cmd, &req.Slice)
	cmd.Flags().IntVar(&req.Examples, "examples", 5, "how many to show, at most 100")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		req.ID = args[0]
		var d problems.Detail
		if err := c.Call(cmd.Context(), "GET /problems/{id}", req, &d); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), d)
		}
		printProblem(cmd.OutOrStdout(), d)
		return nil
	})
}

func printProblem(w io.Writer, d problems.Detail) {
	fmt.Fprintf(w, "%s\n\nid      %s, %s\nshare   %s of the eligible traces of %s, from %s; %s\nseen    %s to %s\n",
		printable(d.Title), d.ID, d.Status, shareText(d.Problem), d.Scorer, format.Plural(d.Failures, "failure"), d.Trend,
		d.FirstSeen.Local().Format(time.DateTime), d.LastSeen.Local().Format(time.DateTime))
	if d.EditedBy != "" {
		fmt.Fprintf(w, "edited  %s by %s\n", d.EditedAt.Local().Format(time.DateTime), printable(d.EditedBy))
	}
	if len(d.OverRepresented) > 0 {
		fmt.Fprintln(w)
		t := newTable(w, "more common with", "share", "elsewhere")
		for _, e := range d.OverRepresented {
			t.AppendRow([]any{e.Field + " " + cell(e.Value, 60), format.Percent(e.Share), format.Percent(e.Elsewhere)})
		}
		t.Render()
	}
	if len(d.Wordings) > 1 {
		fmt.Fprintln(w)
		t := newTable(w, "wording", "recent failures", "")
		for _, wording := range d.Wordings {
			t.AppendRow([]any{wording.ID, wording.Failures, cell(wording.Message, 140)})
		}
		t.Render()
	}
	for _, e := range d.Examples {
		fmt.Fprintf(w, "\ntrace %s  %s\n", e.TraceID, cell(e.Describe(), 140))
		step := strings.TrimSpace(cmp.Or(e.Step, e.SpanID) + " " + e.StepInput)
		for _, line := range [][2]string{{"asked", e.Input}, {"step", step}, {"gave", e.StepOutput}, {"reason", e.Reason}} {
			if line[1] != "" {
				fmt.Fprintf(w, "  %-7s %s\n", line[0], cell(line[1], 160))
			}
		}
	}
}

// editProblemCommand sends the change that the arguments after the id stand for.
func editProblemCommand(use, short string, args cobra.PositionalArgs, change func(rest []string) problems.EditRequest) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		req := change(args[1:])
		req.ID = args[0]
		var edited problems.Heading
		if err := c.Call(cmd.Context(), "PATCH /problems/{id}", req, &edited); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), edited)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s is %s: %s\n", edited.ID, edited.Status, printable(edited.Title))
		return nil
	})
}
