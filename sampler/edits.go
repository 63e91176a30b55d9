package sampler

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// The new version may repeat as many of the old one's finished picks as were waiting, or this many.
	repeatedCalls = 100
	repeatedRules = 100_000
	// editArrivals bounds how far back the waiting picks' period is looked for.
	editArrivals = 200_000

	handOverPrefix = "handover/"
)

// handOverRecord lets the sweep repeat a hand-over until nothing that was in flight can undo a part of
// it: a revision made from the rows as they were before, or a result that a worker had in hand.
type handOverRecord struct {
	store.Edit
	After  time.Time `json:"after"`
	Oldest time.Time `json:"oldest"` // the arrival of the oldest waiting pick
	At     time.Time `json:"at"`
	Done   bool      `json:"done"`
}

func (h handOverRecord) key() string { return handOverPrefix + h.Scorer + "/" + h.From + "/" + h.To }

// handOver deals with picks that wait for a version of a scorer which has left the config. The picks
// are the risky traces, so alone they would give the new version a false rate. It takes their whole
// period instead, as in a backfill, with the traces that were not picked.
func (s *Stage) handOver(ctx context.Context, scorer *scorers.Scorer, from string, oldest time.Time) error {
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
	h := handOverRecord{Edit: edit, Done: true}
	if err := s.Store.State(ctx, h.key(), &h); err != nil {
		return err
	}
	if after := periodStart(picks, allowed, now); h.Done || after.Before(h.After) {
		h.After = after
	}
	if h.Done || oldest.Before(h.Oldest) {
		h.Oldest = oldest
	}
	h.At, h.Done = now, false
	if err := s.Store.SetState(ctx, h.key(), h); err != nil {
		return err
	}
	return s.carryOut(ctx, scorer, h, now)
}

// repeatHandOvers goes on with each for store.Lateness, and while picks from before it are pending.
func (s *Stage) repeatHandOvers(ctx context.Context, backlogs []store.Backlog, now time.Time) error {
	all, err := store.States[handOverRecord](ctx, s.Store, handOverPrefix)
	if err != nil {
		return err
	}
	for key, h := range all {
		if h.Done {
			continue
		}
		scorer := s.Scorers().Get(h.Scorer)
		if scorer != nil && scorer.Version == h.To {
			if err := s.carryOut(ctx, scorer, h, now); err != nil {
				return err
			}
		}
		h.Done = h.At.Before(store.SettledAt(now)) && !slices.ContainsFunc(backlogs, func(b store.Backlog) bool {
			return b.Scorer == h.Scorer && b.Arrived.Before(h.At)
		})
		if h.Done {
			if err := s.Store.SetState(ctx, key, h); err != nil {
				return err
			}
		}
	}
	return nil
}

// carryOut makes a hand-over in the store, and queues the picks that it has written.
func (s *Stage) carryOut(ctx context.Context, scorer *scorers.Scorer, h handOverRecord, now time.Time) error {
	if err := s.Store.HandOver(ctx, h.Edit, h.After, h.Oldest); err != nil {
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
			} else if err := s.handOver(ctx, scorer, version, slices.MinFunc(refs, trace.Ref.Compare).Arrived); err != nil {
				return count, err
			}
		}
	}
	return count, nil
}
