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
	var byField, byTool []look
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		byField, err = t.lookByField(ctx, f)
		return err
	})
	reads.Go(func() (err error) {
		byTool, err = t.lookByTool(ctx, f, lastArrival)
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, err
	}

	looks := slices.Concat(byField, byTool)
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

func (t *Tracker) lookByField(ctx context.Context, f store.FailureFilter) (looks []look, err error) {
	sums, err := t.store.ScopeSums(ctx, f)
	for _, field := range []string{"version", "model", "agent"} {
		var all portion
		byValue := map[string]portion{}
		for _, sum := range sums {
			part := portion{all: stats.Weights{N: sum.Count, Sum: sum.Weights, Squares: sum.WeightSquares}}
			if sum.InProblem {
				part = portion{own: part.all}
			}
			value := cmp.Or(*sum.Scope.Field(field), trace.NoValue)
			all, byValue[value] = all.plus(part), byValue[value].plus(part)
		}
		for value, p := range byValue {
			if p.all.N > 0 { // a withdrawn verdict's failure stays for a moment
				looks = append(looks, look{field, value, p, all})
			}
		}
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
