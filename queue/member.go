package queue

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// groupLeases is one value in the lease bucket: the lease of each live member of a group, by its id.
// A lock is a group of at most one. Each member renews its lease once a tick.
type groupLeases map[string]lease

type lease struct {
	Beat   uint64 `json:"beat"`
	Shards []int  `json:"shards,omitempty"`
}

// member is this process's part in a group. It times the others' beats itself, so no clocks need agree.
type member struct {
	q       *Queue
	key, id string
	beats   uint64
	seen    map[string]lastBeat
	failing bool
}

// lastBeat is another member's latest beat, and when this process first saw it.
type lastBeat struct {
	beat uint64
	at   time.Time
}

func (q *Queue) newMember(kind, name string) *member {
	return &member{q: q, key: kind + "." + escape(name), id: rand.Text()}
}

// beat drops the silent members, applies edit, and renews this member's lease if it then has one.
// It returns the time until which no other member will take this one for dead.
func (m *member) beat(ctx context.Context, edit func(groupLeases)) (safeUntil time.Time, err error) {
	safeUntil = time.Now().Add(m.q.ticks(safeTicks))
	changed := false
	err = swap(ctx, m.q.leases, m.key, func(value *groupLeases, _ bool) error {
		g := groupLeases{}
		maps.Copy(g, *value)
		m.dropSilent(g)
		edit(g)
		changed = !maps.EqualFunc(g, *value, func(a, b lease) bool { return slices.Equal(a.Shards, b.Shards) })
		if mine, ok := g[m.id]; ok {
			m.beats++
			g[m.id] = lease{Beat: m.beats, Shards: mine.Shards}
		}
		*value = g
		return nil
	})
	if err == nil && changed {
		m.q.Notify(m.key)
	}
	if err != nil && !m.failing && ctx.Err() == nil {
		m.q.log.Warn("cannot reach a lease; trying again", "lease", m.key, "error", err)
	}
	m.failing = err != nil
	return safeUntil, err
}

func (m *member) dropSilent(g groupLeases) {
	seen := make(map[string]lastBeat, len(g))
	for id, s := range g {
		last, ok := m.seen[id]
		if !ok || last.beat != s.Beat {
			last = lastBeat{beat: s.Beat, at: time.Now()}
		}
		seen[id] = last
		if id != m.id && time.Since(last.at) >= m.q.ticks(leaseTicks) {
			delete(g, id)
		}
	}
	m.seen = seen
}

// leave spares the others the wait for this member's lease to lapse.
func (m *member) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), m.q.ticks(1))
	defer cancel()
	m.failing = true // not worth a warning
	_, _ = m.beat(ctx, func(g groupLeases) { delete(g, m.id) })
}

// Members joins a group until ctx ends, and returns this process's share of the group's limits:
// one over the number of live members. While NATS is down the share stays as it was.
func (q *Queue) Members(ctx context.Context, group string) (share func() float64) {
	ctx, cancel := q.whileOpen(ctx)
	m := q.newMember("members", group)
	wake, stop := q.Subscribe(m.key)
	var count atomic.Int64
	count.Store(1)
	beat := func() {
		size := 0
		if _, err := m.beat(ctx, func(g groupLeases) { g[m.id] = lease{}; size = len(g) }); err == nil {
			count.Store(int64(size))
		}
	}
	beat()
	q.background.Go(func() {
		defer cancel()
		defer stop()
		defer m.leave()
		for wait.SleepOrWake(ctx, q.ticks(1), wake) == nil {
			beat()
		}
	})
	return func() float64 { return 1 / float64(count.Load()) }
}
