package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// unlabelledTraces is the default limit where traces are not chosen by their labels.
	unlabelledTraces = 100
	// changesShown is how many traces of each kind of change are printed.
	changesShown = 10
)

func trialCommands() []*cobra.Command {
	return []*cobra.Command{tryCommand(), tuneCommand(), versionsCommand()}
}

// tried is what `try --json` prints.
type tried struct {
	Scorer string `json:"scorer"`
	trial.Comparison
	Quote judge.Quote `json:"quote"`
}

func tryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try SCORER --config DRAFT",
		Short: "Compare a draft of a scorer with the live one, and deploy nothing",
		Long: `Run a draft config's scorer on stored traces and compare it with the live version. Nothing is deployed.

It takes the scorer's labelled traces, or those that the filters choose. With no labels it takes the
latest that the live version has scored, and lists where the two differ. It shows the cost first, and
asks before it spends. The draft runs in this process, so its model's key must be at hand here.`,
		Example: `  tracegrade try task_success --config draft.yaml
  tracegrade try task_success --config cheaper.yaml --since 24h --limit 200 --yes`,
		Args: cobra.ExactArgs(1),
	}
	path := configFlag(cmd)
	limit := cmd.Flags().Uint("limit", 0, fmt.Sprintf("at most this many traces (default %d labelled ones, or %d others)", maxTrialTraces, unlabelledTraces))
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the cost; needs no key")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	asJSON := jsonFlag(cmd)
	query := traceQueryFlags(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		r, err := openTrial(cmd, c, *path, args[0])
		if err != nil {
			return err
		}
		defer r.close(ctx)
		same := r.live == r.scorer.Version
		if err := r.checkCanRun(); err != nil && !same && !*dryRun {
			return err
		}
		items, quote, err := r.choose(ctx, query(), int(*limit))
		if err != nil {
			return err
		}
		if same {
			fmt.Fprintf(r.log, "The draft is the live version, %s: nothing that decides a verdict differs.\n", r.live)
		} else if err := r.addQuote(ctx, &quote, r.scorer, items); err != nil {
			return err
		}
		fmt.Fprintf(r.log, "%s: %s.\n", format.Plural(len(items), "trace"), quoteText(quote))
		if *dryRun {
			if *asJSON {
				return printJSON(out, quote)
			}
			return nil
		}
		if err := confirm(cmd, quote, *yes); err != nil {
			return err
		}

		if err := r.scoreLive(ctx, items); err != nil {
			return err
		}
		if same {
			for _, item := range items {
				item.Draft = item.Current
			}
		} else if err := trial.ScoreDraft(ctx, r.scorer, r.traces, items); err != nil {
			return err
		}
		result := tried{r.scorer.Name, trial.Compare(items), quote}
		switch {
		case result.Draft.Scored == 0:
			return errors.New("the draft gave no verdict: " + result.Draft.Unscored)
		case *asJSON:
			return printJSON(out, result)
		}
		printComparison(out, result.Comparison)
		return nil
	})
}

// choose fetches the traces that the filters ask for, or else the labelled ones, or else the latest scored.
func (r *trialRun) choose(ctx context.Context, q search.TraceQuery, limit int) ([]*trial.Item, judge.Quote, error) {
	labels, err := r.labels(ctx)
	if err != nil {
		return nil, judge.Quote{}, err
	}
	var ids []string
	unfiltered := q == search.TraceQuery{}
	if unfiltered {
		ids = r.labelledIDs(labels, cmp.Or(limit, maxTrialTraces))
	}
	ofScorer := unfiltered || q.Failed || q.Below != nil || q.Above != nil || q.Status != "" || q.ScorerVersion != ""
	if len(ids) == 0 && ofScorer && r.live != "" {
		scored := q
		scored.Scorer = cmp.Or(q.Scorer, r.ref.Scorer)
		ids, err = r.find(ctx, scored, limit)
	}
	if len(ids) == 0 && err == nil && (unfiltered || !ofScorer || r.live == "") {
		ids, err = r.find(ctx, q, limit)
	}
	if err != nil {
		return nil, judge.Quote{}, err
	}
	items, quote, err := r.fetch(ctx, ids, labels)
	if err == nil && len(items) == 0 {
		err = errors.New("there is no stored trace to try it on")
	}
	return items, quote, err
}

func (r *trialRun) find(ctx context.Context, q search.TraceQuery, limit int) (ids []string, err error) {
	rows, more, err := readPages(cmp.Or(limit, unlabelledTraces), func(p request.Paging, page *request.Page[store.TraceRow]) error {
		q.Paging = p
		return r.client.Call(ctx, "GET /traces", q, page)
	})
	for _, row := range rows {
		ids = append(ids, row.TraceID)
	}
	if more {
		fmt.Fprintf(r.log, "These are the latest %d traces; --limit takes more.\n", len(ids))
	}
	return ids, err
}

// scoreLive has the service score the items that the live version has given no verdict.
func (r *trialRun) scoreLive(ctx context.Context, items []*trial.Item) error {
	if r.live == "" {
		return nil
	}
	for rest := trial.Unscored(items); len(rest) > 0; {
		some := rest[:min(len(rest), trial.MaxScored)]
		var batch trial.Batch
		req := trial.ScoreRequest{Ref: r.ref, Version: r.live, TraceIDs: strings.Join(idsOf(some), ",")}
		err := r.client.Call(ctx, "POST /trials/{scorer}/scores", req, &batch)
		refused, _ := errors.AsType[*client.Error](err)
		if err != nil && (refused == nil || refused.Status != http.StatusForbidden) {
			return err
		}
		if err == nil {
			some = some[:batch.Taken]
		}
		rest = rest[len(some):]
		for _, item := range some {
			score, ok := batch.Live[item.TraceID]
			if !ok {
				score = trace.Score{Version: r.live, Status: trace.Skipped, Reason: "it has not scored the trace, and only an admin may have it do so"}
			}
			item.Current = &score
		}
	}
	return nil
}

func printComparison(w io.Writer, c trial.Comparison) {
	t := newTable(w, "", "version", "verdicts", "failed", "agreement", "kappa")
	for i, s := range []trial.Side{c.Current, c.Draft} {
		if s.Version != "" {
			t.AppendRow([]any{[]string{"current", "draft"}[i], s.Version, s.Scored, s.Failed, intervalText(s.Agreement), kappaText(s.Kappa)})
		}
	}
	t.Render()
	for i, s := range []trial.Side{c.Current, c.Draft} {
		if s.Unscored != "" {
			fmt.Fprintf(w, "The %s has no verdict for %s, such as: %s\n", []string{"current version", "draft"}[i], format.Plural(c.Traces-s.Scored, "trace"), cell(s.Unscored, 300))
		}
	}

	shown := map[string]int{}
	for _, change := range c.Changes {
		if shown[change.Change]++; shown[change.Change] <= changesShown {
			printChange(w, change)
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(shown)), func(n int) bool { return n > changesShown }) {
		fmt.Fprintf(w, "\nOnly the first %d of each kind are shown; --json has all.\n", changesShown)
	}
	fmt.Fprintf(w, "\n%s\n", conclusion(c))
}

func printChange(w io.Writer, c trial.Change) {
	fmt.Fprintf(w, "\n%s %s\n", c.Change, c.TraceID)
	if c.Label != nil {
		fmt.Fprintf(w, "  label    %s\n", cell(passText(c.Label.Passed)+" "+c.Label.Comment, 300))
	}
	for i, s := range []*trace.Score{c.Current, c.Draft} {
		if s != nil {
			fmt.Fprintf(w, "  %-8s %s: %s\n", []string{"current", "draft"}[i], resultText(*s), cell(s.Reason, 300))
		}
	}
}

func conclusion(c trial.Comparison) string {
	switch {
	case c.Current.Version == "":
		return "No scorer of this name is live, so there is nothing to compare the draft with."
	case c.Current.Version == c.Draft.Version:
		return "Both rows are the live version. Edit the draft to compare another with it."
	case c.Compared == 0:
		return "No trace has a verdict from both, so they cannot be compared."
	case c.Labelled == 0:
		return fmt.Sprintf("The two differ on %d of %s. Which is better is unclear until some have labels.", c.Differ, format.Plural(c.Compared, "trace"))
	}
	counts := fmt.Sprintf("Of %s the draft fixed %d and broke %d", format.Plural(c.Labelled, "label"), c.Fixed, c.Broken)
	if c.Verdict != trial.Unclear {
		return fmt.Sprintf("%s: it is %s, beyond noise (p = %.2g).", counts, c.Verdict, c.PValue)
	}
	if c.PValue < trial.Significance {
		return counts + ": unclear, since the traces with no verdict could undo that."
	}
	return fmt.Sprintf("%s: unclear, since chance could do that (p = %.2g).", counts, c.PValue)
}
