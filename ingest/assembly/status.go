package assembly

import (
	"context"
	"math"
	"time"

	"github.com/tracegrade/tracegrade/store"
)

// Status is how far assembly has come, across the fleet.
type Status struct {
	Now         time.Time // by the store's clock, like the other times
	LastArrival time.Time
	// Through is the arrival time up to which every trace is assembled or waits for its root.
	Through time.Time
	// Unassembled is the first arrival after that, or the zero time.
	Unassembled time.Time
	Open        int
	Waiting     int
}

// ReadStatus sums up the Progress of all shards.
func ReadStatus(ctx context.Context, db *store.Store) (s Status, err error) {
	if s.Now, err = db.Now(ctx); err != nil {
		return s, err
	}
	progress, err := store.States[Progress](ctx, db, progressPrefix)
	if err != nil {
		return s, err
	}
	var open, waiting float64
	for shard := range store.Shards {
		one := progress[progressKey(shard)]
		if shard == 0 || one.Through.Before(s.Through) {
			s.Through = one.Through
		}
		open += float64(one.Open) / float64(max(len(one.Shards), 1))
		waiting += float64(one.Waiting) / float64(max(len(one.Shards), 1))
	}
	s.Open, s.Waiting = int(math.Round(open)), int(math.Round(waiting))
	if s.Unassembled, s.LastArrival, err = db.ArrivalsAfter(ctx, s.Through); err != nil {
		return s, err
	}
	checked := map[time.Time]bool{}
	for _, one := range progress {
		if checked[one.Horizon] {
			continue
		}
		checked[one.Horizon] = true
		stored, err := db.CountFragments(ctx, one.Shards, one.From, one.Horizon)
		if err != nil {
			return s, err
		}
		if stored > one.Read && one.From.Before(s.Through) {
			s.Through = one.From
		}
	}
	return s, nil
}
