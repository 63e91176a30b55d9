package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

func labelsList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List each person's labels, the latest first", Args: cobra.NoArgs}
	var req quality.LabelsRequest
	cmd.Flags().StringVar(&req.Scorer, "scorer", "", "only this scorer's")
	cmd.Flags().StringVar(&req.TraceID, "trace", "", "only this trace's")
	cmd.Flags().StringVar(&req.Author, "author", "", "only this person's")
	cmd.Flags().BoolVar(&req.Disputed, "disputed", false, "only where people disagree and nobody has settled it")
	scopeFlags(cmd, &req.Scope)
	limit := cmd.Flags().Uint("limit", 50, "at most this many labels; 0 is all")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		labels, more, err := readPages(int(*limit), func(p request.Paging, page *request.Page[store.Label]) error {
			req.Paging = p
			return c.Call(cmd.Context(), "GET /labels", req, page)
		})
		if err != nil {
			return err
		}
		if more {
			fmt.Fprintf(cmd.ErrOrStderr(), "These are the first %d; --limit 0 lists all.\n", len(labels))
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), labels)
		}
		t := newTable(cmd.OutOrStdout(), "trace", "scorer", "author", "label", "when", "comment")
		for _, l := range labels {
			t.AppendRow([]any{l.TraceID, l.Scorer, cell(l.Author, 40), labelText(l), l.Time.Local().Format(time.DateTime), cell(l.Comment, 60)})
		}
		t.Render()
		return nil
	})
}

// labelText is a label in a few words, such as "fail wrong_date (disputed)".
func labelText(l store.Label) string {
	text := passText(l.Passed) + " " + l.Choice
	if l.Settles {
		text += " (settles)"
	} else if l.Disputed {
		text += " (disputed)"
	}
	return cell(text, 50)
}

// labelsSet is `labels set` or, with settles, `labels settle`.
func labelsSet(use, short string, settles bool) *cobra.Command {
	cmd := &cobra.Command{Use: use + " TRACE SCORER pass|fail|CHOICE", Short: short, Args: cobra.ExactArgs(3)}
	label := quality.NewLabel{Settles: settles}
	cmd.Flags().StringVar(&label.Comment, "comment", "", "why (default your earlier comment, if any)")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		label.TraceID, label.Scorer, label.ClearComment = trace.CanonicalID(args[0]), args[1], cmd.Flags().Changed("comment")
		if word := strings.ToLower(args[2]); word == "pass" || word == "fail" {
			label.Passed = new(word == "pass")
		} else {
			label.Choice = args[2]
		}
		if !trace.IsID(label.TraceID) { // the start of one
			var found trace.Scored
			if err := c.Call(cmd.Context(), "GET /traces/{trace_id}", search.TraceRef{TraceID: label.TraceID}, &found); err != nil {
				return err
			}
			label.TraceID = found.Trace.TraceID
		}
		var added quality.AddedLabels
		if err := c.Call(cmd.Context(), "POST /labels", quality.AddLabelsRequest{Labels: []quality.NewLabel{label}}, &added); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), added)
		}
		if fmt.Fprintln(cmd.OutOrStdout(), "Saved."); added.Unknown > 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "The trace is not stored. The label will count once it arrives.")
		}
		return nil
	})
}

func labelsRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove TRACE SCORER", Short: "Remove your label, or as an admin anyone's", Args: cobra.ExactArgs(2)}
	var req quality.RemoveLabelRequest
	cmd.Flags().StringVar(&req.Whose, "author", "", "whose label (default your own)")
	cmd.Flags().BoolVar(&req.Settles, "settlement", false, "remove their settlement, and not their own label")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		req.TraceID, req.Scorer = args[0], args[1]
		var removed store.Label
		if err := c.Call(cmd.Context(), "DELETE /labels", req, &removed); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), removed)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Removed the label of %s: %s.\n", printable(removed.Author), labelText(removed))
		return nil
	})
}
