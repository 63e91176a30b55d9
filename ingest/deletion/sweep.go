package deletion

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/store"
)

const (
	sweepKey   = "deletions"
	sweepEvery = 3 * time.Second
)

// Sweep finishes deletions until ctx ends. One process of the fleet runs it.
func (d *Deleter) Sweep(ctx context.Context, runner loop.Runner) {
	runner.Repeat(ctx, "delete", nil, func(ctx context.Context) (loop.Pace, error) {
		return loop.Every(sweepEvery), d.sweep(ctx)
	})
}

// sweep erases what each mark covers twice. The first time finishes a deletion that assembly began or a
// crash cut short. The second comes when every insert that began before the mark has landed.
func (d *Deleter) sweep(ctx context.Context) error {
	var cursor store.Cursor
	if err := d.Store.State(ctx, sweepKey, &cursor); err != nil {
		return err
	}
	marks, now, err := d.Store.MarksAfter(ctx, cursor.Settled)
	if err != nil {
		return err
	}
	isRecent := func(m store.Mark) bool { return m.Deleted.After(store.SettledAt(now)) }
	settled := slices.DeleteFunc(slices.Clone(marks), isRecent)
	// The request that marked an owner is still looking for the owner's traces, and counts them.
	recent := slices.DeleteFunc(marks, func(m store.Mark) bool { return !isRecent(m) || m.OfOwner })
	due := slices.Concat(settled, store.TakeUnread(&cursor, recent, func(m store.Mark) time.Time { return m.Deleted }))
	if len(due) == 0 {
		return nil
	}
	inCases, err := d.Store.EraseMarked(ctx, due)
	if err == nil && len(inCases) > 0 {
		err = d.ForgetCases(ctx, inCases)
	}
	if err != nil {
		return err
	}
	cursor.Advance(now, now)
	return d.Store.SetState(ctx, sweepKey, cursor)
}
