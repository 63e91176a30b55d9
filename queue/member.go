package queue

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// roster is one entry of the lease bucket: the members of a group, by id. Locks, shards and shares
// are all rosters, and each member rewrites its group's once a tick.
type roster map[string]seat

type seat struct {
	Beat   uint64 `json:"beat"`
	Shards []int  `json:"shards,omitempty"`
}

// member is one party to a roster. It times the others' beats itself, so no clocks need agree.
type member struct {
	q       *Queue
	key, id string
	beats   uint64
	seen    map[string]sighting
	failing bool
}

type sighting struct {
	beat uint64
	at   time.Time
}

func (q *Queue) newMember(kind, name string) *member {
	return &member{q: q, key: kind + "." + escape(name), id: rand.Text()}
}

// beat drops the silent members, applies edit, and renews this member's seat if it then has one.
// It returns the time until which no other member will take this one for dead.
func (m *member) beat(ctx context.Context, edit func(roster)) (safeUntil time.Time, err error) {
	safeUntil = time.Now().Add(m.q.ticks(fenceTicks))
	changed := false
	err = swap(ctx, m.q.leases, m.key, func(value *roster, _ bool) error {
		r := roster{}
		maps.Copy(r, *value)
		m.dropSilent(r)
		edit(r)
		changed = !maps.EqualFunc(r, *value, func(a, b seat) bool { return slices.Equal(a.Shards, b.Shards) })
		if mine, ok := r[m.id]; ok {
			m.beats++
			r[m.id] = seat{Beat: m.beats, Shards: mine.Shards}
		}
		*value = r
		return nil
	})
	if err == nil && changed {
		m.q.Notify(m.key)
	}
	if err != nil && !m.failing && ctx.Err() == nil {
		m.q.log.Warn("cannot reach a lease; trying on", "lease", m.key, "error", err)
	}
	m.failing = err != nil
	return safeUntil, err
}

func (m *member) dropSilent(r roster) {
	seen := make(map[string]sighting, len(r))
	for id, s := range r {
		last, ok := m.seen[id]
		if !ok || last.beat != s.Beat {
			last = sighting{beat: s.Beat, at: time.Now()}
		}
		seen[id] = last
		if id != m.id && time.Since(last.at) >= m.q.ticks(leaseTicks) {
			delete(r, id)
		}
	}
	m.seen = seen
}

// leave spares the others the wait for this member's seat to lapse.
func (m *member) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), m.q.ticks(1))
	defer cancel()
	m.failing = true // not worth a warning
	_, _ = m.beat(ctx, func(r roster) { delete(r, m.id) })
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
		if _, err := m.beat(ctx, func(r roster) { r[m.id] = seat{}; size = len(r) }); err == nil {
			count.Store(int64(size))
		}
	}
	beat()
	q.background.Go(func() {
		defer cancel()
		defer stop()
		defer m.leave()
		for pause(ctx, q.ticks(1), wake) {
			beat()
		}
	})
	return func() float64 { return 1 / float64(count.Load()) }
}
