package queue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func lock(t *testing.T, q *Queue) (context.Context, func()) {
	t.Helper()
	held, unlock, err := q.Lock(patient(t), "datasets/a b")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(unlock)
	return held, unlock
}

func TestLockExcludes(t *testing.T) {
	o := startOutside(t)
	var inside atomic.Int32
	var group sync.WaitGroup
	for _, q := range []*Queue{o.openSteady(), o.openSteady(), o.openSteady()} {
		for range 10 {
			group.Go(func() {
				held, unlock, err := q.Lock(patient(t), "one")
				if err != nil {
					t.Error(err)
					return
				}
				if inside.Add(1) != 1 || held.Err() != nil {
					t.Error("the lock has two holders, or was lost")
				}
				time.Sleep(time.Millisecond)
				inside.Add(-1)
				unlock()
				if held.Err() == nil {
					t.Error("the context outlived unlock")
				}
			})
		}
	}
	group.Wait()
}

func TestCutOffHolderStopsBeforeAnotherStarts(t *testing.T) {
	o := startOutside(t)
	first, second := o.open(), o.open()
	held, _ := lock(t, first)
	ctx, cancel := context.WithTimeout(t.Context(), first.ticks(leaseTicks*3/2))
	defer cancel()
	if _, _, err := second.Lock(ctx, "datasets/a b"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a held lock: %v", err)
	}
	first.crash()
	lock(t, second)
	if cause := context.Cause(held); !errors.Is(cause, ErrLeaseLost) {
		t.Errorf("the first holder's context: %v", cause)
	}
}

func TestLockIsLostInAWipe(t *testing.T) {
	o := startOutside(t)
	q := o.open()
	held, unlock := lock(t, q)
	o.wipe()
	eventually(t, "the loss", func() bool { return errors.Is(context.Cause(held), ErrLeaseLost) })
	unlock()
	lock(t, q)
}

func TestMembersShare(t *testing.T) {
	o := startOutside(t)
	share := o.open().Members(t.Context(), "workers")
	ctx, leave := context.WithCancel(t.Context())
	o.open().Members(ctx, "workers")
	doomed := o.open()
	doomed.Members(t.Context(), "workers")
	o.open().Members(t.Context(), "others")
	eventually(t, "a third", func() bool { return share() == 1.0/3 })
	leave()
	eventually(t, "a half", func() bool { return share() == 0.5 })
	doomed.crash()
	eventually(t, "the whole", func() bool { return share() == 1 })
}

// shardMap records who works on which of eight shards.
type shardMap struct {
	mu       sync.Mutex
	owners   map[int]*Queue
	overlaps int
}

func (m *shardMap) join(t *testing.T, q *Queue) (leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		q.Shards(ctx, "samplers", 8, func(ctx context.Context, owned []int) {
			m.mu.Lock()
			for _, shard := range owned {
				if m.owners[shard] != nil {
					m.overlaps++
				}
				m.owners[shard] = q
			}
			m.mu.Unlock()
			<-ctx.Done()
			time.Sleep(5 * time.Millisecond) // stopping takes a while
			m.mu.Lock()
			defer m.mu.Unlock()
			maps.DeleteFunc(m.owners, func(_ int, owner *Queue) bool { return owner == q })
		})
	})
	return cancel
}

func (m *shardMap) await(t *testing.T, sizes ...int) {
	t.Helper()
	eventually(t, "an even split", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		counts := map[*Queue]int{}
		for _, q := range m.owners {
			counts[q]++
		}
		return slices.Equal(slices.Sorted(maps.Values(counts)), sizes)
	})
}

func TestShardsFollowTheMembers(t *testing.T) {
	o := startOutside(t)
	m := &shardMap{owners: map[int]*Queue{}}
	doomed := o.open()
	m.join(t, doomed)
	m.await(t, 8)
	leave := m.join(t, o.open())
	m.join(t, o.open())
	m.await(t, 2, 3, 3)
	leave()
	m.await(t, 4, 4)
	doomed.crash()
	m.await(t, 8)
	m.mu.Lock()
	if m.overlaps > 0 {
		t.Errorf("a shard had two workers %d times", m.overlaps)
	}
	m.mu.Unlock()

	o.wipe()
	m.join(t, o.open())
	m.await(t, 4, 4)
}
