package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/labelfile"
)

func labelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Import people's labels from CSV or JSON Lines (- is standard input)",
		Long: `Import people's labels from CSV or JSON Lines (- is standard input).

A row has trace_id and passed (1 or 0, pass or fail, true or false, yes or no), and may have
scorer, choice, comment and author. A label replaces its author's earlier one for the trace and scorer.`,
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
				label := quality.NewLabel{TraceID: l.TraceID, Scorer: l.Scorer, Choice: l.Choice, Random: *random, Comment: l.Comment, Author: l.Author}
				if !l.OnlyChoice {
					label.Passed = &l.Passed
				}
				labels = append(labels, label)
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
	labels.AddCommand(cmd, labelsList(), labelsRemove(),
		labelsSet("set", "Give or correct your label for a trace", false),
		labelsSet("settle", "Decide a trace's label where people disagree", true))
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
