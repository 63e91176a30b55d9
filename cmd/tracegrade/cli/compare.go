package cli

import (
	"fmt"
	"io"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/quality/compare"
)

// unclearProblemsShown bounds the rows that say little. --json has them all.
const unclearProblemsShown = 5

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare A B",
		Short: "Say whether release, model or other value B really fails more than A",
		Long: "Compare each scorer's failure rate and each large problem's share between two values of a field.\n" +
			"The exit status is 1 if B is worse by any scorer, and 0 if it is better or that is unclear.",
		Example: "  tracegrade compare --by version 1.4.0 1.5.0\n  tracegrade compare --by model gpt-5-mini gpt-5 --environment production --since 7d",
		Args:    cobra.ExactArgs(2),
	}
	var req compare.Request
	cmd.Flags().StringVar(&req.By, "by", "version", "the field that A and B are values of, such as version, model, agent or attributes.KEY")
	sliceFlags(cmd, &req.Slice)
	cmd.Flags().StringVar(&req.Scorer, "scorer", "", "only this scorer")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) (err error) {
		req.A, req.B = args[0], args[1]
		var comparison compare.Comparison
		if err := c.Call(cmd.Context(), "GET /compare", req, &comparison); err != nil {
			return err
		}
		if *asJSON {
			comparison.Problems = append([]compare.ProblemDifference{}, comparison.Problems...)
			err = printJSON(cmd.OutOrStdout(), comparison)
		} else {
			printDifferences(cmd.OutOrStdout(), comparison)
		}
		if err == nil && comparison.Worse() {
			return errFailed
		}
		return err
	})
}

func printDifferences(w io.Writer, c compare.Comparison) {
	fmt.Fprintf(w, "%s\n\n", printable(c.Headline()))
	t := newDifferenceTable(w, "scorer", c)
	var notes []string
	for _, s := range c.Scorers {
		t.AppendRow(differenceRow(cell(s.Name, 40), s.Difference))
		for _, agent := range s.Agents {
			t.AppendRow(differenceRow("  "+cell(agent.Name, 40), agent.Difference))
		}
		for _, note := range s.Notes {
			notes = append(notes, s.Name+": "+note)
		}
	}
	t.Render()

	t, unclear := newDifferenceTable(w, "problem", c), 0
	for _, p := range c.Problems {
		if p.Verdict == compare.Unclear {
			unclear++
		}
		if p.Verdict != compare.Unclear || unclear <= unclearProblemsShown {
			t.AppendRow(differenceRow(p.ID+" "+cell(p.Title, 60), p.Difference))
		}
	}
	if t.Length() > 0 {
		fmt.Fprintln(w)
		t.Render()
	}
	if unclear > unclearProblemsShown {
		notes = append(notes, fmt.Sprintf("The difference is unclear for %s.", format.Plural(unclear-unclearProblemsShown, "more problem")))
	}
	printNotes(w, notes)
}

func newDifferenceTable(w io.Writer, title string, c compare.Comparison) table.Writer {
	t := newTable(w, title, cell(c.A, 30), cell(c.B, 30), "difference in points", "verdict")
	t.Style().Format.Header = text.FormatDefault // the values are the user's
	return t
}

func differenceRow(name string, d compare.Difference) []any {
	side := func(s compare.Side) string {
		if s.Rate == nil {
			return noFigure
		}
		return format.Percent(*s.Rate) + " of " + format.Count(s.Verdicts)
	}
	difference, verdict := noFigure, d.Verdict
	if d.Diff != nil {
		difference = fmt.Sprintf("%s (%s to %s)", format.Points(*d.Diff), format.Points(d.DiffLow), format.Points(d.DiffHigh))
	}
	if advice := d.Advice(); advice != "" {
		verdict += ": " + advice
	}
	return []any{name, side(d.A), side(d.B), difference, verdict}
}
