package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
)

func datasetsPromote() *cobra.Command {
	cmd := &cobra.Command{Use: "promote NAME", Short: "Run promotion now, without waiting for the schedule", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		var p catalog.Promotion
		if err := c.Call(cmd.Context(), "POST /datasets/{name}/promote", catalog.DatasetRef{Name: args[0]}, &p); err != nil {
			return err
		}
		w := cmd.OutOrStdout()
		if *asJSON {
			return printJSON(w, p)
		}
		fmt.Fprintf(w, "%s is at version %d. Cases: %d. To review: %d. Traces promoted now: %d.\n", args[0], p.Version, p.Cases, p.Pending, p.Promoted)
		if p.NoRoom > 0 {
			fmt.Fprintf(w, "Left out because the dataset is full of similar cases (max_cases): %d.\n", p.NoRoom)
		}
		if p.NoRequest > 0 {
			fmt.Fprintf(w, "Left out because they hold no text from the user: %d.\n", p.NoRequest)
		}
		return nil
	})
}

// editFlags adds the flags that change a case, and returns a function that reads them.
func editFlags(cmd *cobra.Command) func() datasets.Edit {
	var edit datasets.Edit
	expected := cmd.Flags().String("expected", "", "the expected answer; empty clears it")
	scorers := cmd.Flags().StringSlice("scorer", nil, "the scorers that the gate runs on the case, in place of those it failed")
	cmd.Flags().StringSliceVar(&edit.AddTags, "tag", nil, "add a tag")
	cmd.Flags().StringSliceVar(&edit.RemoveTags, "untag", nil, "remove a tag")
	return func() datasets.Edit {
		if cmd.Flags().Changed("expected") {
			edit.Expected = expected
		}
		if cmd.Flags().Changed("scorer") {
			edit.Scorers = scorers
		}
		return edit
	}
}

// changeCases makes cmd call a route for each argument after the dataset's name. One that is refused
// does not stop the others.
func changeCases(cmd *cobra.Command, pattern string, request func(name, arg string) any) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.Args = cobra.MinimumNArgs(2)
	return withClient(cmd, func(c *client.Client, args []string) error {
		var refused []error
		for _, arg := range args[1:] {
			var change catalog.CaseChange
			err := c.Call(cmd.Context(), pattern, request(args[0], arg), &change)
			switch _, answered := errors.AsType[*client.Error](err); {
			case answered:
				refused = append(refused, err)
			case err != nil:
				return err
			case *asJSON:
				refused = append(refused, printCaseJSON(cmd.OutOrStdout(), change))
			default:
				fmt.Fprintf(cmd.OutOrStdout(), "Case %s is %s in version %d of %s.\n", change.Case.ID, change.Case.Status, change.Version, args[0])
			}
		}
		return errors.Join(refused...)
	})
}

func datasetsAdd() *cobra.Command {
	cmd := &cobra.Command{Use: "add NAME TRACE_ID...", Short: "Promote traces by hand, to a configured dataset or a new one"}
	edit := editFlags(cmd)
	return changeCases(cmd, "POST /datasets/{name}/cases", func(name, traceID string) any {
		return catalog.AddCaseRequest{Name: name, TraceID: traceID, Edit: edit()}
	})
}

func datasetsEdit() *cobra.Command {
	cmd := &cobra.Command{Use: "edit NAME CASE...", Short: "Set the expected answer, tag or approve cases"}
	edit := editFlags(cmd)
	approve := cmd.Flags().Bool("approve", false, "make a pending or removed case active")
	cmd.MarkFlagsOneRequired("expected", "scorer", "tag", "untag", "approve")
	return changeCases(cmd, "PATCH /datasets/{name}/cases/{case_id}", func(name, id string) any {
		req := catalog.EditCaseRequest{Name: name, CaseID: id, Edit: edit()}
		req.Approve = *approve
		return req
	})
}

func datasetsRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME CASE...", Short: "Take cases out, so that promotion never brings them back"}
	return changeCases(cmd, "DELETE /datasets/{name}/cases/{case_id}", func(name, id string) any {
		return catalog.RemoveCaseRequest{Name: name, CaseID: id}
	})
}
