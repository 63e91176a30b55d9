package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/store"
)

const (
	// lookupGap is how long a lookup waits for others to share its query.
	lookupGap     = 5 * time.Millisecond
	lookupTimeout = 10 * time.Second
)

// Cache keeps judges' verdicts in the store, reading and writing them in batches. A verdict that
// cannot be read is a miss.
type Cache struct {
	store *store.Store

	mu        sync.Mutex
	unwritten map[string]store.Verdict
	next      *lookup
}

var _ judge.Cache = (*Cache)(nil)

type lookup struct {
	keys  []string
	found map[string][]byte
	done  chan struct{}
}

// NewCache returns a cache whose verdicts a Worker writes together with their scores.
func NewCache(s *store.Store) *Cache {
	return &Cache{store: s, unwritten: map[string]store.Verdict{}}
}

// Get returns the verdict under key.
func (c *Cache) Get(ctx context.Context, key string) ([]byte, bool) {
	c.mu.Lock()
	if v, ok := c.unwritten[key]; ok {
		c.mu.Unlock()
		return v.Value, true
	}
	if c.next == nil {
		c.next = &lookup{found: map[string][]byte{}, done: make(chan struct{})}
		time.AfterFunc(lookupGap, c.look)
	}
	l := c.next
	l.keys = append(l.keys, key)
	c.mu.Unlock()

	select {
	case <-l.done:
		verdict, ok := l.found[key]
		return verdict, ok
	case <-ctx.Done():
		return nil, false
	}
}

func (c *Cache) look() {
	c.mu.Lock()
	l := c.next
	c.next = nil
	c.mu.Unlock()
	defer close(l.done)

	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	if verdicts, err := c.store.Verdicts(ctx, l.keys); err == nil {
		for _, v := range verdicts {
			l.found[v.Key] = v.Value
		}
	}
}

// Put adds a verdict that was given on a trace.
func (c *Cache) Put(key, traceID string, verdict []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unwritten[key] = store.Verdict{Key: key, TraceID: traceID, Value: verdict}
}

// Flush stores the verdicts that have been added.
func (c *Cache) Flush(ctx context.Context) error {
	c.mu.Lock()
	verdicts := slices.Collect(maps.Values(c.unwritten))
	c.mu.Unlock()
	if err := c.store.WriteVerdicts(ctx, verdicts); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range verdicts {
		delete(c.unwritten, v.Key)
	}
	return nil
}
