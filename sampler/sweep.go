package sampler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/loop"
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

	removedReason = "the scorer was removed before it ran"
)

// Sweep publishes again whatever was decided, has no result and is not on its lane. emptySince is when
// the queue is known to have started empty, or the zero time.
func (s *Stage) Sweep(ctx context.Context, emptySince time.Time) {
	s.Repeat(ctx, "sweep", nil, func(ctx context.Context) (loop.Pace, error) {
		return loop.Every(sweepEvery), s.sweep(ctx, emptySince)
	})
}

// pendingSince returns a time before which no pending row was written.
func (s *Stage) pendingSince(ctx context.Context) (since time.Time, err error) {
	err = s.Store.State(ctx, sweepKey, &since)
	return since, err
}

// Backlogs returns what waits for a decision or a result.
func (s *Stage) Backlogs(ctx context.Context) ([]store.Backlog, error) {
	since, err := s.pendingSince(ctx)
	if err != nil {
		return nil, err
	}
	return s.Store.Backlogs(ctx, since)
}

func (s *Stage) sweep(ctx context.Context, emptySince time.Time) error {
	now, err := s.Store.Now(ctx)
	if err != nil {
		return err
	}
	since, err := s.pendingSince(ctx)
	if err != nil {
		return err
	}
	backlogs, err := s.Store.Backlogs(ctx, since)
	if err != nil {
		return err
	}

	set := s.Scorers()
	next := store.SettledAt(now)
	queuedSince := map[string]time.Time{}
	for _, backlog := range backlogs {
		if backlog.Written.Before(next) {
			next = backlog.Written
		}
		scorer := set.Get(backlog.Scorer)
		if scorer == nil {
			if before := now.Add(-removedGrace); backlog.Written.Before(before) {
				if err := s.Store.SkipPending(ctx, backlog.Scorer, before, removedReason); err != nil {
					return err
				}
			}
			continue
		}
		// A lane is read once, before this sweep adds to it.
		before, ok := queuedSince[scorer.Lane]
		if !ok {
			if before, err = s.queuedSince(ctx, scorer.Lane, now, emptySince); err != nil {
				return err
			}
			queuedSince[scorer.Lane] = before
		}
		if backlog.Written.Before(before) {
			if err := s.requeue(ctx, scorer, since, before); err != nil {
				return err
			}
		}
	}
	if next.Sub(since) < store.Lateness/2 {
		return nil
	}
	return s.Store.SetState(ctx, sweepKey, next)
}

// queuedSince returns a time such that a pending decision written before it is not on the lane.
func (s *Stage) queuedSince(ctx context.Context, lane string, now, emptySince time.Time) (time.Time, error) {
	depth, err := s.Queue.Depth(ctx, lane)
	if depth.Jobs > 0 {
		now = depth.Oldest
	}
	if since := now.Add(-publishGrace); since.After(emptySince) {
		return since, err
	}
	return emptySince, err
}

func (s *Stage) requeue(ctx context.Context, scorer *scorers.Scorer, from, before time.Time) error {
	refs, err := s.Store.Waiting(ctx, scorer.Name, from, before, sweepRefs)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(refs, 4*ruleJobRefs) {
		if err := s.enqueue(ctx, scorer.Lane, []string{scorer.Name}, chunk); errors.Is(err, queue.ErrFull) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.Store.MarkQueued(ctx, scorer.Name, chunk); err != nil {
			return err
		}
		s.Metrics.Requeued(len(chunk))
	}
	return nil
}

// Retry makes scores that ended in an error pending again, queues them and returns how many there were.
func (s *Stage) Retry(ctx context.Context, q store.ErrorQuery) (int, error) {
	count := 0
	for _, scorer := range s.Scorers().All() {
		if q.Scorer != "" && q.Scorer != scorer.Name {
			continue
		}
		one := q
		one.Scorer = scorer.Name
		refs, err := s.Store.RetryErrors(ctx, one)
		if err != nil {
			return count, err
		}
		count += len(refs)
		s.offer(ctx, scorer.Lane, []string{scorer.Name}, refs)
	}
	return count, nil
}
