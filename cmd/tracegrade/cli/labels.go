package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/labelfile"
)

func labelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Import people's labels from CSV or JSON Lines (- is standard input)",
		Long: `Import people's labels from CSV or JSON Lines (- is standard input).

A row has trace_id and passed (1 or 0, pass or fail, true or false, yes or no), and may have
scorer and comment. A label replaces any earlier one for its trace and scorer.`,
		Example: "  tracegrade labels import --scorer follows_policy --random reviews.csv",
		Args:    cobra.MinimumNArgs(1),
	}
	var opts labelfile.Options
	cmd.Flags().StringVar(&opts.Scorer, "scorer", "", "the scorer whose question the labels answer, where the file has no scorer column")
	cmd.Flags().StringVar(&opts.Column, "column", "", "the column that holds the label")
	random := cmd.Flags().Bool("random", false, "the traces were chosen by chance alone, so the labels may correct the failure rate")
	asJSON := jsonFlag(cmd)
	withClient(cmd, func(c *client.Client, paths []string) error {
		var labels []quality.NewLabel
		for _, path := range paths {
			file, err := readLabelFile(path, cmd.InOrStdin(), opts)
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			if file.Blank > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "%s: left out %d rows with an empty label\n", printable(path), file.Blank)
			}
			for _, l := range file.Labels {
				labels = append(labels, quality.NewLabel{TraceID: l.TraceID, Scorer: l.Scorer, Passed: &l.Passed, Random: *random, Comment: l.Comment})
			}
		}

		var total quality.AddedLabels
		for batch := range slices.Chunk(labels, quality.MaxLabels) {
			var added quality.AddedLabels
			if err := c.Call(cmd.Context(), "POST /labels", quality.AddLabelsRequest{Labels: batch}, &added); err != nil {
				return fmt.Errorf("%w (%d of %d labels were imported)", err, total.Stored, len(labels))
			}
			total.Stored += added.Stored
			total.Unknown += added.Unknown
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), total)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Imported %d labels.\n", total.Stored)
		if total.Unknown > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "%d of their traces are not stored. Those labels will count once the traces arrive.\n", total.Unknown)
		}
		if !*random {
			fmt.Fprintln(cmd.ErrOrStderr(), "If these traces were chosen at random, import them with --random to get a corrected failure rate.")
		}
		return nil
	})

	labels := &cobra.Command{Use: "labels", Short: "Manage people's labels", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	labels.AddCommand(cmd)
	return labels
}

func readLabelFile(path string, stdin io.Reader, opts labelfile.Options) (labelfile.File, error) {
	if path == "-" {
		return labelfile.Read(stdin, opts)
	}
	f, err := os.Open(path)
	if err != nil {
		return labelfile.File{}, errors.Unwrap(err) // the caller names the path
	}
	defer f.Close()
	return labelfile.Read(f, opts)
}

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
		fmt.Fprintln(w, "The others were not scored by this version, or are outside the period; `tracegrade backfill` scores the past.")
	}
	if c.Compared == 0 {
		return
	}
	kappa, corrected := noFigure, "needs labels on a random sample (labels import --random, or the Review page)"
	if c.Kappa != nil {
		kappa = fmt.Sprintf("%.2f", *c.Kappa)
	}
	if c.Corrected != nil {
		corrected = fmt.Sprintf("%s, from %d labels", intervalText(&c.Corrected.Interval), c.Corrected.Labels)
	}
	fmt.Fprintf(w, "\nagreement     %s\nkappa         %s\nfailure rate  %s\ncorrected     %s\n\n", intervalText(c.Agreement), kappa, intervalText(c.FailRate), corrected)

	t := newTable(w, "", "label passes", "label fails")
	t.AppendRow([]any{"scorer passes", c.Confusion.BothPass, c.Confusion.Missed})
	t.AppendRow([]any{"scorer fails", c.Confusion.FalseAlarms, c.Confusion.BothFail})
	t.Render()
	if len(c.Disagreements.Items) == 0 {
		return
	}

	fmt.Fprintln(w)
	word := map[bool]string{true: "pass", false: "fail"}
	t = newTable(w, "disagreement", "scorer", "label", "scorer's reason", "comment")
	for _, p := range c.Disagreements.Items {
		t.AppendRow([]any{p.TraceID, word[p.ScorerPassed], word[p.LabelPassed], cell(p.Reason, 60), cell(p.Comment, 40)})
	}
	t.SuppressEmptyColumns()
	t.Render()
	if more := c.Confusion.Missed + c.Confusion.FalseAlarms - int64(len(c.Disagreements.Items)); more > 0 {
		fmt.Fprintf(w, "and %d more; raise --limit to see them\n", more)
	}
}
