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
	// editGrace lets every process see a config edit before a scorer or a version counts as gone.
	editGrace = time.Minute
	sweepRefs = 20_000
	sweepKey  = "sweep"

	removedReason = "the scorer was removed before it ran"
)

// sweeper sees to what has been left pending.
type sweeper struct {
	*Stage
	emptySince time.Time

	set      *scorers.Set
	setSince time.Time
	// queued is, for each lane that this pass has read, a time such that a pick written before it is not there.
	queued map[string]time.Time
}

// Sweep publishes again whatever was decided, has no result and is not on its lane. It also settles the
// picks of scorers that were edited or removed. emptySince is when the queue is known to have started
// empty, or the zero time.
func (s *Stage) Sweep(ctx context.Context, emptySince time.Time) {
	w := &sweeper{Stage: s, emptySince: emptySince}
	s.Repeat(ctx, "sweep", nil, func(ctx context.Context) (loop.Pace, error) { return loop.Every(sweepEvery), w.sweep(ctx) })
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

func (w *sweeper) sweep(ctx context.Context) error {
	now, err := w.Store.Now(ctx)
	if err != nil {
		return err
	}
	since, err := w.pendingSince(ctx)
	if err != nil {
		return err
	}
	if err := w.Store.SupersedeLateScoresSince(ctx, since); err != nil {
		return err
	}
	backlogs, err := w.Store.Backlogs(ctx, since)
	if err != nil {
		return err
	}
	if set := w.Scorers(); set != w.set {
		w.set, w.setSince = set, now
	}
	w.queued = map[string]time.Time{}
	next := store.SettledAt(now)
	for _, backlog := range backlogs {
		if backlog.Written.Before(next) {
			next = backlog.Written
		}
		if err := w.settle(ctx, backlog, since, now); err != nil {
			return err
		}
	}
	if err := w.repeatHandOvers(ctx, backlogs, now); err != nil {
		return err
	}
	if next.Sub(since) < store.Lateness/2 {
		return nil
	}
	return w.Store.SetState(ctx, sweepKey, next)
}

func (w *sweeper) settle(ctx context.Context, backlog store.Backlog, since, now time.Time) error {
	scorer, old := w.set.Get(backlog.Scorer), now.Sub(backlog.Written) > editGrace
	switch {
	case scorer == nil && old:
		return w.Store.SkipPending(ctx, backlog.Scorer, now.Add(-editGrace), removedReason)
	case scorer == nil:
		return nil
	case scorer.Version != backlog.Version:
		// Unless the config has just changed here, the other version may be the newer one.
		if backlog.Undecided > 0 || !old && now.Sub(w.setSince) > editGrace {
			return nil
		}
		return w.handOver(ctx, scorer, backlog.Version, backlog.Arrived)
	}
	// A lane is read once, before this pass adds to it.
	before, ok := w.queued[scorer.Lane]
	if !ok {
		depth, err := w.Queue.Depth(ctx, scorer.Lane)
		if err != nil {
			return err
		}
		if before = now; depth.Jobs > 0 {
			before = depth.Oldest
		}
		before = later(before.Add(-publishGrace), w.emptySince)
		w.queued[scorer.Lane] = before
	}
	if !backlog.Written.Before(before) {
		return nil
	}
	return w.requeue(ctx, scorer, since, before)
}

// requeue publishes the picks that are due and were written in [from, before).
func (s *Stage) requeue(ctx context.Context, scorer *scorers.Scorer, from, before time.Time) error {
	refs, err := s.Store.Waiting(ctx, scorer.Name, scorer.Version, from, before, sweepRefs)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(refs, 4*ruleJobRefs) {
		if err := s.enqueue(ctx, scorer.Lane, []string{scorer.Name}, chunk); errors.Is(err, queue.ErrFull) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.Store.MarkQueued(ctx, scorer.Name, scorer.Version, chunk); err != nil {
			return err
		}
		s.Metrics.Requeued(len(chunk))
	}
	return nil
}
