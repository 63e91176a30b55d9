package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// ErrLeaseLost is the cause of a context that ended because its lock or shards may now be another's.
var ErrLeaseLost = errors.New("the lease was lost")

// Lock waits, through outages too, until it holds the fleet-wide lock of that name. The context held
// ends with ctx, at unlock, or when the lock is lost: before anyone else can take it, unless NATS
// loses its storage, when that takes up to a second to notice. The caller must call unlock.
func (q *Queue) Lock(ctx context.Context, name string) (held context.Context, unlock func(), err error) {
	ctx, cancel := q.whileOpen(ctx)
	m := q.newMember("lock", name)
	endTurn, err := q.awaitTurn(ctx, name)
	var safeUntil time.Time
	if err == nil {
		if safeUntil, err = m.acquire(ctx); err != nil {
			m.leave() // a write that timed out may have gone through
			endTurn()
		}
	}
	if err != nil {
		cancel()
		return nil, nil, fmt.Errorf("wait for the lock %s: %w", name, err)
	}

	// The lock is kept until unlock, even past ctx, as the caller may still be winding down.
	held, lose := context.WithCancelCause(ctx)
	keeping, release := context.WithCancel(q.ctx)
	released := make(chan struct{})
	q.background.Go(func() {
		defer close(released)
		defer m.leave()
		defer cancel()
		m.keep(keeping, safeUntil, func() { lose(ErrLeaseLost) })
	})
	return held, sync.OnceFunc(func() {
		release()
		<-released
		endTurn()
	}), nil
}

func (m *member) acquire(ctx context.Context) (time.Time, error) {
	wake, stop := m.q.Subscribe(m.key)
	defer stop()
	for {
		var mine bool
		safeUntil, err := m.beat(ctx, func(g groupLeases) {
			if len(g) == 0 {
				g[m.id] = lease{}
			}
			_, mine = g[m.id]
		})
		if err == nil && mine {
			return safeUntil, nil
		}
		if wait.SleepOrWake(ctx, m.q.ticks(1), wake) != nil {
			return time.Time{}, errors.Join(ctx.Err(), err)
		}
	}
}

// keep renews the lease until ctx ends, and calls lost if it runs out or another takes it.
func (m *member) keep(ctx context.Context, safeUntil time.Time, lost func()) {
	expiry := time.AfterFunc(time.Until(safeUntil), lost)
	defer expiry.Stop()
	for wait.Sleep(ctx, m.q.ticks(1)) == nil {
		var mine bool
		safeUntil, err := m.beat(ctx, func(g groupLeases) { _, mine = g[m.id] })
		if err != nil {
			continue
		}
		if !mine {
			lost()
			return
		}
		expiry.Reset(time.Until(safeUntil))
	}
}

// lockWaiters lines up this process's callers of one lock, so that only the first of them asks NATS.
type lockWaiters struct {
	token   chan struct{}
	callers int
}

func (q *Queue) awaitTurn(ctx context.Context, name string) (end func(), err error) {
	q.mu.Lock()
	t := q.waiters[name]
	if t == nil {
		t = &lockWaiters{token: make(chan struct{}, 1)}
		q.waiters[name] = t
	}
	t.callers++
	q.mu.Unlock()
	depart := func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if t.callers--; t.callers == 0 {
			delete(q.waiters, name)
		}
	}
	select {
	case t.token <- struct{}{}:
		return func() { <-t.token; depart() }, nil
	case <-ctx.Done():
		depart()
		return nil, ctx.Err()
	}
}
