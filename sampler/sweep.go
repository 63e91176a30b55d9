package sampler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

const (
	sweepEvery = 5 * time.Second
	// publishGrace is the time that a decision gets to reach its lane, and covers the difference
	// between the clocks of ClickHouse and NATS.
	publishGrace = 10 * time.Second
	// removedGrace lets every process see a config edit before a scorer counts as removed.
	removedGrace = time.Minute
	sweepRefs    = 20_000
	sweepKey     = "sweep"
)

// Sweep publishes again whatever was decided, has no result and is not on its lane. emptySince is when
// the queue is known to have started empty, or the zero time.
func (p *Pipeline) Sweep(ctx context.Context, emptySince time.Time) {
	p.repeat(ctx, "sweep", nil, func(ctx context.Context) (pace, error) {
		return every(sweepEvery), p.sweep(ctx, emptySince)
	})
}

func (p *Pipeline) sweep(ctx context.Context, emptySince time.Time) error {
	now, err := p.Store.Now(ctx)
	if err != nil {
		return err
	}
	// since is a time before which no decision is pending.
	var since time.Time
	if err := p.Store.State(ctx, sweepKey, &since); err != nil {
		return err
	}
	backlogs, err := p.Store.Backlogs(ctx, since)
	if err != nil {
		return err
	}

	set := p.Scorers()
	next := now.Add(-store.Lateness)
	queuedSince := map[string]time.Time{}
	for _, backlog := range backlogs {
		if backlog.Written.Before(next) {
			next = backlog.Written
		}
		scorer := set.Get(backlog.Scorer)
		if scorer == nil {
			if before := now.Add(-removedGrace); backlog.Written.Before(before) {
				if err := p.Store.SkipPending(ctx, backlog.Scorer, before, "the scorer was removed before it ran"); err != nil {
					return err
				}
			}
			continue
		}
		// A lane is read once, before this sweep adds to it.
		before, ok := queuedSince[scorer.Lane]
		if !ok {
			if before, err = p.queuedSince(ctx, scorer.Lane, now, emptySince); err != nil {
				return err
			}
			queuedSince[scorer.Lane] = before
		}
		if backlog.Written.Before(before) {
			if err := p.requeue(ctx, scorer, since, before); err != nil {
				return err
			}
		}
	}
	if next.Sub(since) < store.Lateness/2 {
		return nil
	}
	return p.Store.SetState(ctx, sweepKey, next)
}

// queuedSince returns a time such that a pending decision written before it is not on the lane.
func (p *Pipeline) queuedSince(ctx context.Context, lane string, now, emptySince time.Time) (time.Time, error) {
	depth, err := p.Queue.Depth(ctx, lane)
	if depth.Jobs > 0 {
		now = depth.Oldest
	}
	if since := now.Add(-publishGrace); since.After(emptySince) {
		return since, err
	}
	return emptySince, err
}

func (p *Pipeline) requeue(ctx context.Context, scorer *scorers.Scorer, from, before time.Time) error {
	refs, err := p.Store.Waiting(ctx, scorer.Name, from, before, sweepRefs)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(refs, 4*ruleJobRefs) {
		if err := p.enqueue(ctx, scorer.Lane, []string{scorer.Name}, chunk); errors.Is(err, queue.ErrFull) {
			return nil
		} else if err != nil {
			return err
		}
		if err := p.Store.MarkQueued(ctx, scorer.Name, chunk); err != nil {
			return err
		}
		p.Metrics.Requeued(len(chunk))
	}
	return nil
}

// Retry makes scores that ended in an error pending again, queues them and returns how many there were.
func (p *Pipeline) Retry(ctx context.Context, q store.ErrorQuery) (int, error) {
	count := 0
	for _, scorer := range p.Scorers().All() {
		if q.Scorer != "" && q.Scorer != scorer.Name {
			continue
		}
		one := q
		one.Scorer = scorer.Name
		refs, err := p.Store.RetryErrors(ctx, one)
		if err != nil {
			return count, err
		}
		count += len(refs)
		p.offer(ctx, scorer.Lane, []string{scorer.Name}, refs)
	}
	return count, nil
}
