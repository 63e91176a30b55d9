package sampler

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

const (
	// The new version may repeat as many of the old one's finished picks as were waiting, or this many.
	repeatedCalls = 100
	repeatedRules = 100_000
	// editArrivals bounds how far back the waiting picks' period is looked for.
	editArrivals = 200_000
)

// handOver deals with picks that wait for a version of a scorer which has left the config. The picks
// are the risky traces, so alone they would give the new version a false rate. It takes their whole
// period instead, as in a backfill, with the traces that were not picked.
func (s *Stage) handOver(ctx context.Context, scorer *scorers.Scorer, from string) error {
	now, err := s.Store.Now(ctx)
	if err != nil {
		return err
	}
	edit := store.Edit{Scorer: scorer.Name, From: from, To: scorer.Version, Level: scorer.Level}
	picks, err := s.Store.PicksByArrival(ctx, edit, editArrivals)
	if err != nil {
		return err
	}
	var allowed uint64 = repeatedCalls
	if scorer.Lane == scorers.RulesLane {
		allowed = repeatedRules
	}
	if err := s.Store.HandOver(ctx, edit, periodStart(picks, allowed, now)); err != nil {
		return err
	}
	refs, err := s.Store.Waiting(ctx, scorer.Name, scorer.Version, now, now.Add(time.Hour), sweepRefs)
	s.offer(ctx, scorer.Lane, []string{scorer.Name}, refs)
	return err
}

// periodStart returns the time after which the period starts: the one with the most waiting picks that
// repeats no more finished ones than it may. picks has the latest first.
func periodStart(picks []store.ArrivalPicks, allowed uint64, now time.Time) time.Time {
	start := now
	var waiting, done uint64
	for i, at := range picks {
		waiting, done = waiting+at.Waiting, done+at.Done
		switch {
		case at.Waiting == 0 || done > max(waiting, allowed):
		case i+1 < len(picks):
			start = picks[i+1].At
		case len(picks) < editArrivals:
			start = time.Time{}
		}
	}
	return start
}

// Retry makes scores that ended in an error pending again, queues them and returns how many there were.
// Those of a version that has left the config are handed over to the current one.
func (s *Stage) Retry(ctx context.Context, q store.ErrorQuery) (count int, err error) {
	for _, scorer := range s.Scorers().All() {
		if q.Scorer != "" && q.Scorer != scorer.Name {
			continue
		}
		one := q
		one.Scorer = scorer.Name
		byVersion, err := s.Store.RetryErrors(ctx, one)
		if err != nil {
			return count, err
		}
		for version, refs := range byVersion {
			if count += len(refs); version == scorer.Version {
				s.offer(ctx, scorer.Lane, []string{scorer.Name}, refs)
			} else if err := s.handOver(ctx, scorer, version); err != nil {
				return count, err
			}
		}
	}
	return count, nil
}
