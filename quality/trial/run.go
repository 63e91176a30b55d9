package trial

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// lookups is how many traces are quoted at once, so that their looks into the cache overlap.
const lookups = 8

// Quote estimates the calls that Score would make. Cached verdicts cost nothing.
func Quote(ctx context.Context, s *scorers.Scorer, traces []*trace.Trace) (q judge.Quote) {
	if s.Config.Rule != nil {
		return q
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(lookups)
	for _, t := range traces {
		group.Go(func() error {
			if ok, _ := s.Eligible(expr.Vars{Trace: t}); !ok {
				return nil
			}
			for _, v := range s.Targets(t) {
				var p judge.Preview // a webhook's call, which has no price
				if s.Judge != nil {
					if s.Judge.HasVerdict(ctx, v) {
						continue
					}
					p = s.Judge.Preview(ctx, v)
				}
				mu.Lock()
				q.Add(p)
				mu.Unlock()
			}
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return q
}

// Score gives each trace's own score, and stores nothing. Its error is as for Scorer.Score.
func Score(ctx context.Context, s *scorers.Scorer, traces []*trace.Trace) ([]trace.Score, error) {
	scores := make([]trace.Score, len(traces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * max(s.Concurrency(), runtime.GOMAXPROCS(0)))
	for i, t := range traces {
		group.Go(func() error {
			all, err := s.ScoreIfEligible(ctx, t)
			if err == nil {
				scores[i] = all[0]
			}
			return err
		})
	}
	return scores, group.Wait()
}

// Traces returns the items' traces.
func Traces(items []*Item) []*trace.Trace {
	traces := make([]*trace.Trace, len(items))
	for i, item := range items {
		traces[i] = item.Trace
	}
	return traces
}

// ScoreDraft sets each item's Draft.
func ScoreDraft(ctx context.Context, draft *scorers.Scorer, items []*Item) error {
	scores, err := Score(ctx, draft, Traces(items))
	for i := range scores {
		items[i].Draft = &scores[i]
	}
	return err
}
