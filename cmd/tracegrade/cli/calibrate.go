package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
)

func calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate [SCORER]",
		Short: "Compare a scorer with people's labels, and correct its failure rate",
		Long: `Compare a scorer with people's labels, and correct its failure rate.

The scorer may be left out when only one has labels.`,
		Args: cobra.MaximumNArgs(1),
	}
	var req quality.CalibrateRequest
	periodFlags(cmd, &req.Period, request.AllTime)
	cmd.Flags().StringVar(&req.Scorer, "scorer", "", "the same as SCORER")
	cmd.Flags().StringVar(&req.Version, "version", "", "a version of the scorer, as the versions command lists them (default the current one)")
	cmd.Flags().StringVar(&req.Version, "scorer-version", "", "the same as --version")
	cmd.Flags().IntVar(&req.Limit, "limit", 20, "how many disagreements to list")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		if len(args) > 0 {
			req.Scorer = args[0]
		}
		var calibration quality.Calibration
		if err := c.Call(cmd.Context(), "GET /calibration", req, &calibration); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), calibration)
		}
		printCalibration(cmd.OutOrStdout(), calibration)
		return nil
	})
}

func printCalibration(w io.Writer, c quality.Calibration) {
	fmt.Fprintf(w, "%s (version %s) has a verdict for %d of its %d labelled traces.\n", c.Scorer, c.Version, c.Compared, c.Labels)
	if c.Labels == 0 {
		fmt.Fprintln(w, "Add labels with `tracegrade labels import`, or on the console's Review page.")
	} else if c.Compared < c.Labels {
		fmt.Fprintln(w, "The others were not scored by this version, are outside the period, or are disputed; `tracegrade backfill` scores the past.")
		fmt.Fprintf(w, "`tracegrade try %s` measures the current version on all the labels, and scores nothing else.\n", c.Scorer)
	}
	printPeople(w, c.People)
	if c.Compared == 0 {
		return
	}
	corrected := "needs labels on a random sample (labels import --random, or the Review page)"
	if c.Corrected != nil {
		corrected = fmt.Sprintf("%s, from %d labels", intervalText(&c.Corrected.Interval), c.Corrected.Labels)
	}
	fmt.Fprintf(w, "\nagreement     %s\nkappa         %s\nfailure rate  %s\ncorrected     %s\n\n", intervalText(c.Agreement), kappaText(c.Kappa), intervalText(c.FailRate), corrected)

	t := newTable(w, "", "label passes", "label fails")
	t.AppendRow([]any{"scorer passes", c.Confusion.BothPass, c.Confusion.Missed})
	t.AppendRow([]any{"scorer fails", c.Confusion.FalseAlarms, c.Confusion.BothFail})
	t.Render()
	if len(c.Disagreements.Items) == 0 {
		return
	}

	fmt.Fprintln(w)
	t = newTable(w, "disagreement", "scorer", "label", "scorer's reason", "comment")
	for _, p := range c.Disagreements.Items {
		t.AppendRow([]any{p.TraceID, passText(p.ScorerPassed), passText(p.LabelPassed), cell(p.Reason, 60), cell(p.Comment, 40)})
	}
	t.SuppressEmptyColumns()
	t.Render()
	if more := c.Confusion.Missed + c.Confusion.FalseAlarms - int64(len(c.Disagreements.Items)); more > 0 {
		fmt.Fprintf(w, "and %d more; raise --limit to see them\n", more)
	}
}

func printPeople(w io.Writer, people quality.People) {
	if people.Compared == 0 {
		return
	}
	fmt.Fprintf(w, "\nPeople agree with one another on %s of %s of labels (kappa %s).\n",
		format.Percent(*people.Agreement), format.Plural(people.Compared, "pair"), kappaText(people.Kappa))
	t := newTable(w, "between", "traces", "agreement", "kappa")
	for _, p := range people.Pairs {
		t.AppendRow([]any{cell(strings.Join(p.Authors, " and "), 70), p.Traces, intervalText(p.Agreement), kappaText(p.Kappa)})
	}
	t.Render()
	if people.Disputed > 0 {
		fmt.Fprintf(w, "Unsettled: %s. See `tracegrade labels list --disputed` and `labels settle`.\n", format.Plural(people.Disputed, "trace"))
	}
}

func kappaText(kappa *float64) string {
	if kappa == nil {
		return noFigure
	}
	return fmt.Sprintf("%.2f", *kappa)
}

func passText(passed bool) string {
	if passed {
		return "pass"
	}
	return "fail"
}
