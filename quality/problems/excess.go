package problems

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// look is a problem's failures among the verdicts on traces with one value of a field, and among all.
type look struct {
	field, value string
	here, all    portion
}

// excesses looks at each version, model, agent and tool, and holds the problem's share there against the rest.
func (t *Tracker) excesses(ctx context.Context, f store.FailureFilter, lastArrival time.Time) ([]Excess, error) {
	fields := []string{"version", "model", "agent"}
	byField := make([][]look, len(fields))
	var byTool []look
	reads, ctx := errgroup.WithContext(ctx)
	for i, field := range fields {
		reads.Go(func() (err error) {
			byField[i], err = t.lookByField(ctx, f, field)
			return err
		})
	}
	reads.Go(func() (err error) {
		byTool, err = t.lookByTool(ctx, f, lastArrival)
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, err
	}

	looks := slices.Concat(append(byField, byTool)...)
	var found []Excess
	for _, l := range looks {
		if rest := (portion{minus(l.all.own, l.here.own), minus(l.all.all, l.here.all)}); l.here.exceeds(rest, len(looks)) {
			found = append(found, Excess{Field: l.field, Value: l.value, Share: l.here.share(), Elsewhere: rest.share()})
		}
	}
	slices.SortFunc(found, func(a, b Excess) int {
		return cmp.Or(cmp.Compare(b.Share*a.Elsewhere, a.Share*b.Elsewhere), cmp.Compare(b.Share, a.Share), cmp.Compare(a.Value, b.Value))
	})
	return found, nil
}

func (t *Tracker) lookByField(ctx context.Context, f store.FailureFilter, field string) (looks []look, err error) {
	by, _ := store.ParseDimension(field) // it is a scope's
	sums, err := t.scoreSums(ctx, f, by, 0)
	if err != nil {
		return nil, err
	}
	failures, err := t.store.ProblemSums(ctx, f, f.Problems, by, 0)
	portions := cmp.Or(populations(sums, failures)[f.Scorers[0]], &population{}).byPlace(f.Problems[0])
	var all portion
	for _, p := range portions {
		all = all.plus(p)
	}
	for at, p := range portions {
		looks = append(looks, look{field, cmp.Or(at.group, trace.NoValue), p, all})
	}
	return looks, err
}

func (t *Tracker) lookByTool(ctx context.Context, f store.FailureFilter, lastArrival time.Time) (looks []look, err error) {
	uses, err := t.store.LatestToolUse(ctx, f, lastArrival, latestVerdicts)
	var all portion
	byTool := map[string]portion{}
	for _, use := range uses {
		one := portion{all: stats.Weights{N: 1, Sum: use.Weight, Squares: use.Weight * use.Weight}}
		if use.InProblem {
			one.own = one.all
		}
		all = all.plus(one)
		for _, tool := range use.Tools {
			byTool[tool] = byTool[tool].plus(one)
		}
	}
	for tool, p := range byTool {
		looks = append(looks, look{"tool", tool, p, all})
	}
	return looks, err
}
