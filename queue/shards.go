package queue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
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
	var current shardRun
	defer func() { current.end(nil) }()

	for ctx.Err() == nil {
		var owned []int
		var leaseLost bool
		safeUntil, err := m.beat(ctx, func(g groupLeases) {
			mine, listed := g[m.id]
			g[m.id], owned = mine, nil
			if leaseLost = !listed && len(current.owned) > 0; leaseLost {
				return
			}
			owned = g.balance(m.id, n)
			// A shard that is given up stays in the lease until the work on it has stopped.
			stopping := slices.DeleteFunc(slices.Clone(mine.Shards), func(shard int) bool {
				return slices.Contains(owned, shard) || !slices.Contains(current.owned, shard)
			})
			g[m.id] = lease{Shards: slices.Concat(owned, stopping)}
		})
		switch {
		case err != nil, slices.Equal(owned, current.owned) && current.extend(safeUntil):
			_ = wait.SleepOrWake(ctx, q.ticks(1), wake)
		case leaseLost:
			// NATS may have lost the leases. Claim nothing until the others too have noticed.
			current.end(ErrLeaseLost)
			current = shardRun{}
			_ = wait.Sleep(ctx, q.ticks(1))
		default:
			current.end(nil)
			current = startRun(ctx, owned, safeUntil, work)
		}
	}
}

// balance returns the shards that a listed member should own: its even part, keeping those that it has.
func (g groupLeases) balance(id string, n int) []int {
	mine := g[id]
	part := n / len(g)
	if slices.Index(slices.Sorted(maps.Keys(g)), id) < n%len(g) {
		part++
	}
	owned := slices.Clone(mine.Shards[:min(part, len(mine.Shards))])
	taken := map[int]bool{}
	for _, s := range g {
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

// shardRun is the work on one fixed set of shards. The zero shardRun has none and runs nothing.
type shardRun struct {
	owned  []int
	cancel context.CancelCauseFunc
	expiry *time.Timer
	done   chan struct{}
}

func startRun(ctx context.Context, owned []int, safeUntil time.Time, work func(context.Context, []int)) shardRun {
	if len(owned) == 0 || !time.Now().Before(safeUntil) {
		return shardRun{}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s := shardRun{owned: owned, cancel: cancel, done: make(chan struct{})}
	s.expiry = time.AfterFunc(time.Until(safeUntil), func() { cancel(ErrLeaseLost) })
	go func() {
		defer close(s.done)
		work(ctx, slices.Clone(owned))
	}()
	return s
}

// extend lets the work go on until safeUntil. It returns false if the work was already stopped.
func (s shardRun) extend(safeUntil time.Time) bool {
	return s.expiry == nil || s.expiry.Reset(time.Until(safeUntil))
}

func (s shardRun) end(cause error) {
	if s.expiry != nil {
		s.expiry.Stop()
		s.cancel(cause)
		<-s.done
	}
}
