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
		if p.Drafted > 0 {
			fmt.Fprintf(w, "Sentences drafted by a model: %d. Held back for review, since the agent did nothing wrong: %d.\n", p.Drafted, p.HeldBack)
		}
		if p.Undrafted > 0 {
			fmt.Fprintf(w, "Kept without a sentence for now: %d. %s\n", p.Undrafted, cell(p.DraftError, 300))
		}
		if p.NoRoom > 0 {
			fmt.Fprintf(w, "Left out because the dataset has enough similar cases (per_problem, max_cases): %d.\n", p.NoRoom)
		}
		if p.Muted > 0 {
			fmt.Fprintf(w, "Left out because their problems are muted: %d.\n", p.Muted)
		}
		if p.NoRequest > 0 {
			fmt.Fprintf(w, "Left out because they hold no text from the user: %d.\n", p.NoRequest)
		}
		return nil
	})
}

// editFlags adds the flags that change a case, and returns a function that reads them.
func editFlags(cmd *cobra.Command) func() (datasets.Edit, error) {
	var edit datasets.Edit
	f := cmd.Flags()
	expected := f.String("expected", "", "the expected answer; empty clears it")
	sentence := f.String("sentence", "", "what the agent should do, for a judge; empty clears it")
	calls := f.StringArray("call", nil, `a tool call that must be made, as 'NAME' or 'NAME {"some": "arguments"}'; repeat it for more; empty clears them`)
	noCalls := f.StringArray("no-call", nil, "a tool call that must not be made, written likewise")
	scorers := f.StringSlice("scorer", nil, "the scorers that the gate runs on the case, in place of those it failed")
	f.StringSliceVar(&edit.AddTags, "tag", nil, "add a tag")
	f.StringSliceVar(&edit.RemoveTags, "untag", nil, "remove a tag")
	return func() (datasets.Edit, error) {
		required, err := datasets.ParseCalls(*calls)
		forbidden, forbiddenErr := datasets.ParseCalls(*noCalls)
		edit.Expected, edit.Sentence = ifGiven(cmd, "expected", expected), ifGiven(cmd, "sentence", sentence)
		edit.Calls, edit.NoCalls = ifGiven(cmd, "call", &required), ifGiven(cmd, "no-call", &forbidden)
		edit.Scorers = ifGiven(cmd, "scorer", scorers)
		return edit, errors.Join(err, forbiddenErr)
	}
}

// ifGiven returns value if the flag was given, and else nil.
func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

// changeCases makes cmd call a route for each argument after the dataset's name. One that is refused
// does not stop the others.
func changeCases(cmd *cobra.Command, pattern string, request func(name, arg string) (any, error)) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.Args = cobra.MinimumNArgs(2)
	return withClient(cmd, func(c *client.Client, args []string) error {
		var refused []error
		for _, arg := range args[1:] {
			var change catalog.CaseChange
			req, err := request(args[0], arg)
			if err != nil {
				return err
			}
			err = c.Call(cmd.Context(), pattern, req, &change)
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
	return changeCases(cmd, "POST /datasets/{name}/cases", func(name, traceID string) (any, error) {
		change, err := edit()
		return catalog.AddCaseRequest{Name: name, TraceID: traceID, Edit: change}, err
	})
}

func datasetsEdit() *cobra.Command {
	cmd := &cobra.Command{Use: "edit NAME CASE...", Short: "Set what cases expect, or tag or approve them"}
	edit := editFlags(cmd)
	approve := cmd.Flags().Bool("approve", false, "make a pending or removed case active")
	cmd.MarkFlagsOneRequired("expected", "sentence", "call", "no-call", "scorer", "tag", "untag", "approve")
	return changeCases(cmd, "PATCH /datasets/{name}/cases/{case_id}", func(name, id string) (any, error) {
		change, err := edit()
		change.Approve = *approve
		return catalog.EditCaseRequest{Name: name, CaseID: id, Edit: change}, err
	})
}

func datasetsRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME CASE...", Short: "Take cases out, so that promotion never brings them back"}
	return changeCases(cmd, "DELETE /datasets/{name}/cases/{case_id}", func(name, id string) (any, error) {
		return catalog.CaseChangeRequest{Name: name, CaseID: id}, nil
	})
}
