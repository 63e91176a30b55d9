package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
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

	// The lock is kept until unlock, even past ctx, as its holder may still be winding down.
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
		safeUntil, err := m.beat(ctx, func(r roster) {
			if len(r) == 0 {
				r[m.id] = seat{}
			}
			_, mine = r[m.id]
		})
		if err == nil && mine {
			return safeUntil, nil
		}
		if !pause(ctx, m.q.ticks(1), wake) {
			return time.Time{}, errors.Join(ctx.Err(), err)
		}
	}
}

// keep renews a seat until ctx ends or the seat is gone.
func (m *member) keep(ctx context.Context, safeUntil time.Time, lost func()) {
	fence := time.AfterFunc(time.Until(safeUntil), lost)
	defer fence.Stop()
	for pause(ctx, m.q.ticks(1), nil) {
		var mine bool
		safeUntil, err := m.beat(ctx, func(r roster) { _, mine = r[m.id] })
		if err != nil {
			continue
		}
		if !mine {
			lost()
			return
		}
		fence.Reset(time.Until(safeUntil))
	}
}

// turn lines up this process's callers of one lock, so that only the first of them asks NATS.
type turn struct {
	token   chan struct{}
	callers int
}

func (q *Queue) awaitTurn(ctx context.Context, name string) (end func(), err error) {
	q.mu.Lock()
	t := q.turns[name]
	if t == nil {
		t = &turn{token: make(chan struct{}, 1)}
		q.turns[name] = t
	}
	t.callers++
	q.mu.Unlock()
	depart := func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if t.callers--; t.callers == 0 {
			delete(q.turns, name)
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
