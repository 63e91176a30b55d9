package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/scorers"
)

// tuned is what `tune --json` prints. Diff is empty, and Rubric with it, unless the proposal is a gain.
type tuned struct {
	Scorer   string `json:"scorer"`
	Proposed bool   `json:"proposed"`
	Why      string `json:"why"`
	Rubric   string `json:"rubric"`
	Diff     string `json:"diff"`
	// Shown counts the labelled traces that the model saw. HeldOut is nil if no proposal was tested.
	Shown   int               `json:"shown"`
	HeldOut *trial.Comparison `json:"held_out"`
}

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune SCORER",
		Short: "Have a model improve a judge's rubric from people's labels",
		Long: `Have a model propose a rubric and worked examples from the labels that a judge gets wrong.

The proposal is tested on labels that the model was not shown. Only if it gains beyond noise is a diff
for the YAML file printed. No file is changed. It shows the cost first, and asks before it spends.`,
		Example: "  tracegrade tune task_success --yes > tuned.diff && patch -p0 < tuned.diff",
		Args:    cobra.ExactArgs(1),
	}
	path := configFlag(cmd)
	proposer := cmd.Flags().String("proposer", "", "the model that proposes, by its name in the config (default the judge's)")
	limit := cmd.Flags().Uint("limit", maxTrialTraces, "at most this many labelled traces")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		ctx := cmd.Context()
		r, err := openTrial(cmd, c, *path, args[0])
		if err != nil {
			return err
		}
		defer r.close(ctx)
		tuner, err := r.tuner(*proposer)
		if err != nil {
			return err
		}
		items, err := r.labelled(ctx, cmp.Or(int(*limit), maxTrialTraces))
		if err != nil {
			return err
		}
		quote, err := r.quoteTuning(ctx, tuner, items)
		if err != nil {
			return err
		}
		fmt.Fprintf(r.log, "%s: %s.\n", format.Plural(len(items), "labelled trace"), quoteText(quote))
		if err := confirm(cmd, quote, *yes); err != nil {
			return err
		}
		result, err := r.tune(ctx, tuner, items)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		if result.HeldOut != nil {
			printComparison(r.log, *result.HeldOut)
		}
		fmt.Fprintln(r.log, result.Why)
		_, err = io.WriteString(cmd.OutOrStdout(), result.Diff)
		return err
	})
}

func (r *trialRun) tuner(proposer string) (judge.Tuner, error) {
	s := r.scorer
	if s.Judge == nil {
		return judge.Tuner{}, fmt.Errorf("%s is a %s, and only a judge has a rubric to tune", s.Name, s.Kind())
	}
	if err := r.checkCanRun(); err != nil {
		return judge.Tuner{}, err
	}
	var names []string
	for _, m := range r.set.Models() {
		if names = append(names, m.Name()); m.Name() != cmp.Or(proposer, s.Model.Name()) {
			continue
		}
		if off := m.Off(); off != "" {
			return judge.Tuner{}, errors.New(off)
		}
		return judge.Tuner{Judge: s.Judge, Config: *s.Config.Judge, Pass: *s.Config.Pass, Model: m}, nil
	}
	return judge.Tuner{}, fmt.Errorf("the config has no model %q%s", proposer, suggest.Hint(proposer, names))
}

// labelled returns the labelled traces. They keep the live verdicts only if the file's judge is the live one.
func (r *trialRun) labelled(ctx context.Context, limit int) ([]*trial.Item, error) {
	labels, err := r.labels(ctx)
	if err != nil {
		return nil, err
	}
	items, _, err := r.fetch(ctx, r.labelledIDs(labels, limit), labels)
	if err != nil {
		return nil, err
	}
	if len(items) < trial.MinLabels {
		return nil, fmt.Errorf("%s has %s, and tuning needs %d or more: add labels with `tracegrade labels import`, or on the console's Review page",
			r.ref.Scorer, format.Plural(len(items), "labelled trace"), trial.MinLabels)
	}
	if r.live != r.scorer.Version {
		for _, item := range items {
			item.Current = nil
		}
	}
	return items, nil
}

// quoteTuning covers the verdicts that are lacking, the proposal, and its test.
func (r *trialRun) quoteTuning(ctx context.Context, tuner judge.Tuner, items []*trial.Item) (quote judge.Quote, err error) {
	if err := r.addQuote(ctx, &quote, r.scorer, trial.Unscored(items)); err != nil {
		return quote, err
	}
	shown, heldOut := trial.Split(items)
	lessons, err := trial.UsualLessons(ctx, r.scorer, r.traces, shown)
	if err != nil {
		return quote, err
	}
	proposal, err := tuner.Preview(ctx, lessons)
	if err != nil {
		return quote, err
	}
	quote.Add(proposal)
	// A rubric that nobody has tried has no cached verdicts. It is taken to be half as long again.
	rubric := r.scorer.Judge.Rubric()
	untried, err := r.withProposal(judge.Proposal{Rubric: tuner.Config.Rubric + strings.ToValidUTF8(rubric[:len(rubric)/2], "")})
	if err == nil {
		err = r.addQuote(ctx, &quote, untried, heldOut)
	}
	return quote, err
}

// withProposal returns the scorer as it would be with a proposal.
func (r *trialRun) withProposal(p judge.Proposal) (*scorers.Scorer, error) {
	cfg, j := *r.set.Config.File, *r.scorer.Config.Judge
	j.Rubric, j.Shots = p.Rubric, slices.Concat(j.Shots, p.Shots)
	cfg.Scorers = slices.Clone(cfg.Scorers)
	cfg.Scorers[slices.IndexFunc(cfg.Scorers, func(s config.Scorer) bool { return s.Name == r.scorer.Name })].Judge = &j
	set, err := r.build(&cfg)
	if err != nil {
		return nil, fmt.Errorf("the proposed rubric cannot be used: %w", err)
	}
	return set.Get(r.scorer.Name), nil
}

func (r *trialRun) tune(ctx context.Context, tuner judge.Tuner, items []*trial.Item) (tuned, error) {
	result := tuned{Scorer: r.scorer.Name}
	if err := trial.ScoreCurrent(ctx, r.scorer, r.traces, items); err != nil {
		return result, err
	}
	if current := trial.Compare(items).Current; current.Scored == 0 {
		return result, errors.New("the judge gave no verdict: " + current.Unscored)
	}
	shown, heldOut := trial.Split(items)
	lessons, err := trial.Lessons(ctx, r.scorer, r.traces, shown)
	if err != nil {
		return result, err
	}
	if result.Shown = len(lessons); len(lessons) == 0 {
		result.Why = fmt.Sprintf("Nothing is proposed: the judge gets none of the %d labels wrong that it may learn from.", len(shown))
		return result, nil
	}
	proposal, _, err := tuner.Propose(ctx, lessons)
	if err != nil {
		return result, fmt.Errorf("ask for a proposal: %w", err)
	}
	proposal.Rubric = printable(proposal.Rubric) + "\n" // which YAML writes as a plain block
	draft, err := r.withProposal(proposal)
	if err != nil {
		return result, err
	}
	if err := trial.ScoreDraft(ctx, draft, r.traces, heldOut); err != nil {
		return result, err
	}
	result.HeldOut = new(trial.Compare(heldOut))
	if !result.HeldOut.Gains() {
		result.Why = "Nothing is proposed: on the held-out labels the new rubric did not tell passes from failures better, beyond noise."
		return result, nil
	}

	result.Proposed, result.Rubric = true, proposal.Rubric
	before := result.HeldOut.Current.Mistakes()
	result.Why = fmt.Sprintf("On %d held-out labels, errors fell from %d to %d. %s",
		result.HeldOut.Labelled, before, result.HeldOut.Draft.Mistakes(), cell(proposal.Analysis, 1000))
	if edit, ok := r.set.Config.WithRubric(r.scorer.Name, proposal.Rubric, proposal.Shots); ok {
		result.Diff = udiff.Unified(patchName(edit.File), patchName(edit.File), edit.Before, edit.After)
	} else {
		result.Why += "\nThe file's layout allows no diff, so these are the settings to give the judge."
		result.Diff = config.Block(config.Judge{Rubric: proposal.Rubric, Shots: draft.Config.Judge.Shots})
	}
	return result, nil
}

// patchName is a file's name as `patch -p0` takes it: relative where it can be, and ended by a tab if it holds a space.
func patchName(path string) string {
	here, _ := os.Getwd() // without it the path stays as it is
	if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	if strings.Contains(path, " ") {
		path += "\t"
	}
	return path
}
