package assembly

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

const (
	// rootPatience is how many times `max_wait` a root is awaited after the partial trace was stored.
	// `status` and normalize.WhyPartial say so in words.
	rootPatience = 5
	// awaitedKey holds the time up to which the stored traces have stopped awaiting their roots.
	awaitedKey = "awaited_roots"
	// maxCounted is how many of the latest partial traces CountAwaiting reads.
	maxCounted = 1000
)

// StopAwaitingRoots gives up on the roots that have been awaited for too long. Their traces get a revision
// without the flag, which is scored as it stands and shows that the service's like traces need not wait.
func (s *Stage) StopAwaitingRoots(ctx context.Context) {
	var last time.Time
	s.Repeat(ctx, "roots", nil, func(ctx context.Context) (loop.Pace, error) {
		maxWait := time.Duration(s.Config().Traces.MaxWait)
		if time.Since(last) < maxWait/4 {
			return loop.Every(time.Second), nil
		}
		now, err := s.Store.Now(ctx)
		if err == nil {
			err = s.stopAwaiting(ctx, now.Add(-rootPatience*maxWait))
		}
		if err == nil {
			last = time.Now()
		}
		return loop.Every(time.Second), err
	})
}

// stopAwaiting completes the traces that have awaited their roots since before cutoff. Doing so twice changes nothing.
func (s *Stage) stopAwaiting(ctx context.Context, cutoff time.Time) error {
	done, err := store.States[time.Time](ctx, s.Store, awaitedKey)
	if err != nil {
		return err
	}
	from, known := done[awaitedKey]
	if !known {
		from = cutoff
	}
	awaiting, err := s.Store.PartialWithFlag(ctx, normalize.FlagRootAwaited, from.Add(-store.Lateness), cutoff)
	if err != nil {
		return err
	}
	for refs := range slices.Chunk(awaiting, roundTraces) {
		if err := s.complete(ctx, refs); err != nil {
			return err
		}
	}
	return s.Store.SetState(ctx, awaitedKey, cutoff)
}

// complete says that no root will come for those of refs that are still their trace's latest revision.
func (s *Stage) complete(ctx context.Context, refs []trace.Ref) error {
	refs, err := stillLatest(ctx, s.Store, refs)
	if err != nil {
		return err
	}
	markers := make([]trace.Fragment, len(refs))
	for i, ref := range refs {
		markers[i] = otlp.CompleteFragment(ref.TraceID)
	}
	return s.Store.WriteFragments(ctx, markers)
}

// CountAwaiting counts the stored traces that still await their roots.
func CountAwaiting(ctx context.Context, db *store.Store) (int, error) {
	var done time.Time
	if err := db.State(ctx, awaitedKey, &done); err != nil || done.IsZero() {
		return 0, err
	}
	refs, err := db.LatestPartialWithFlag(ctx, normalize.FlagRootAwaited, done, maxCounted)
	if err != nil {
		return 0, err
	}
	refs, err = stillLatest(ctx, db, refs)
	return len(refs), err
}

// stillLatest leaves out the revisions that have been replaced or deleted.
func stillLatest(ctx context.Context, db *store.Store, refs []trace.Ref) ([]trace.Ref, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	ids, asked := make([]string, len(refs)), map[trace.Ref]bool{}
	for i, ref := range refs {
		ids[i], asked[ref.Key()] = ref.TraceID, true
	}
	latest, err := db.Refs(ctx, ids)
	return slices.DeleteFunc(latest, func(ref trace.Ref) bool { return !asked[ref.Key()] }), err
}
