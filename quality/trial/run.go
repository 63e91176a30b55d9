package trial

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// Traces hands visit some traces, one after another. A trial's traces may not fit in memory together,
// so each step reads them again, and holds only those that it is working on.
type Traces func(ctx context.Context, visit func(*trace.Trace)) error

// Source returns the items' traces, or their conversations for a scorer of sessions. It leaves out
// those that are no longer stored.
type Source func([]*Item) Traces

// held gives traces that are in memory already.
func held(traces []*trace.Trace) Traces {
	return func(_ context.Context, visit func(*trace.Trace)) error {
		for _, t := range traces {
			visit(t)
		}
		return nil
	}
}

// each works on so many traces at once, and reads on only as fast as the work goes.
func (traces Traces) each(ctx context.Context, atOnce int, work func(context.Context, *trace.Trace) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	err := traces(ctx, func(t *trace.Trace) { group.Go(func() error { return work(ctx, t) }) })
	return cmp.Or(group.Wait(), err)
}

// lookups is how many traces are quoted at once, so that their looks into the cache overlap.
const lookups = 8

// Quote estimates the calls that scoring the traces would make. Cached verdicts cost nothing.
func Quote(ctx context.Context, s *scorers.Scorer, traces Traces) (q judge.Quote, err error) {
	if s.Config.Rule != nil {
		return q, nil
	}
	var mu sync.Mutex
	err = traces.each(ctx, lookups, func(ctx context.Context, t *trace.Trace) error {
		if !s.Applies(expr.Vars{Trace: t}) {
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
	return q, err
}

// scoreInto sets each trace's own score under its id, and stores nothing. Its error is the traces', or as for Scorer.Score.
func scoreInto(ctx context.Context, byID map[string]trace.Score, s *scorers.Scorer, traces Traces) error {
	var mu sync.Mutex
	return traces.each(ctx, 2*max(s.Concurrency(), runtime.GOMAXPROCS(0)), func(ctx context.Context, t *trace.Trace) error {
		all, err := s.ScoreIfEligible(ctx, t)
		if err == nil {
			mu.Lock()
			byID[t.TraceID] = all[0]
			mu.Unlock()
		}
		return err
	})
}

// scoreItems hands set a score for each item.
func scoreItems(ctx context.Context, s *scorers.Scorer, from Source, items []*Item, set func(*Item, *trace.Score)) error {
	scores := map[string]trace.Score{}
	if err := scoreInto(ctx, scores, s, from(items)); err != nil {
		return err
	}
	for _, item := range items {
		score, ok := scores[item.TraceID]
		if !ok {
			score = trace.Score{Version: s.Version, Status: trace.Skipped, Reason: "the trace is no longer stored"}
		}
		set(item, &score)
	}
	return nil
}

// ScoreDraft sets each item's Draft.
func ScoreDraft(ctx context.Context, draft *scorers.Scorer, from Source, items []*Item) error {
	return scoreItems(ctx, draft, from, items, func(item *Item, score *trace.Score) { item.Draft = score })
}
