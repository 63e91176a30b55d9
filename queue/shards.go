package queue

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Shards takes part in sharing shards 0 to n-1 evenly among a group, until ctx ends. It runs work
// on those that this process owns, sorted and never none. When they change, or are lost as a Lock
// can be, it ends work's context, waits for it to return, and runs it again. So work should go on
// until its context ends. A dead member's shards are taken over within 12 seconds.
func (q *Queue) Shards(ctx context.Context, group string, n int, work func(ctx context.Context, owned []int)) {
	ctx, cancel := q.whileOpen(ctx)
	defer cancel()
	m := q.newMember("shards", group)
	wake, stop := q.Subscribe(m.key)
	defer stop()
	defer m.leave()
	var current shift
	defer func() { current.end(nil) }()

	for ctx.Err() == nil {
		var owned []int
		var unseated bool
		safeUntil, err := m.beat(ctx, func(r roster) {
			mine, seated := r[m.id]
			r[m.id], owned = mine, nil
			if unseated = !seated && len(current.owned) > 0; unseated {
				return
			}
			owned = r.balance(m.id, n)
			// A shard that is given up stays on the seat until the work on it has stopped.
			stopping := slices.DeleteFunc(slices.Clone(mine.Shards), func(shard int) bool {
				return slices.Contains(owned, shard) || !slices.Contains(current.owned, shard)
			})
			r[m.id] = seat{Shards: slices.Concat(owned, stopping)}
		})
		switch {
		case err != nil, slices.Equal(owned, current.owned) && current.extend(safeUntil):
			pause(ctx, q.ticks(1), wake)
		case unseated:
			// NATS may have lost the roster. Claim nothing until the others too have noticed.
			current.end(ErrLeaseLost)
			current = shift{}
			pause(ctx, q.ticks(1), nil)
		default:
			current.end(nil)
			current = startShift(ctx, owned, safeUntil, work)
		}
	}
}

// balance returns the shards that a seated member should own: its even part, keeping those that it has.
func (r roster) balance(id string, n int) []int {
	mine := r[id]
	part := n / len(r)
	if slices.Index(slices.Sorted(maps.Keys(r)), id) < n%len(r) {
		part++
	}
	owned := slices.Clone(mine.Shards[:min(part, len(mine.Shards))])
	taken := map[int]bool{}
	for _, s := range r {
		for _, shard := range s.Shards {
			taken[shard] = true
		}
	}
	for shard := 0; shard < n && len(owned) < part; shard++ {
		if !taken[shard] {
			owned = append(owned, shard)
		}
	}
	slices.Sort(owned)
	return owned
}

// shift is one run of the work on a fixed set of shards. The zero shift has none and runs nothing.
type shift struct {
	owned  []int
	cancel context.CancelCauseFunc
	fence  *time.Timer
	done   chan struct{}
}

func startShift(ctx context.Context, owned []int, safeUntil time.Time, work func(context.Context, []int)) shift {
	if len(owned) == 0 || !time.Now().Before(safeUntil) {
		return shift{}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s := shift{owned: owned, cancel: cancel, done: make(chan struct{})}
	s.fence = time.AfterFunc(time.Until(safeUntil), func() { cancel(ErrLeaseLost) })
	go func() {
		defer close(s.done)
		work(ctx, slices.Clone(owned))
	}()
	return s
}

// extend returns false if it comes too late.
func (s shift) extend(safeUntil time.Time) bool {
	return s.fence == nil || s.fence.Reset(time.Until(safeUntil))
}

func (s shift) end(cause error) {
	if s.fence != nil {
		s.fence.Stop()
		s.cancel(cause)
		<-s.done
	}
}
