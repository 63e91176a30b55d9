package judge

import (
	"context"
	"encoding/hex"
	"fmt"
	"sync"
)

// Cache keeps verdicts. It may forget them, and a failure is a miss. Put names the trace that the
// verdict was made for, so that deleting the trace can delete it.
type Cache interface {
	Get(ctx context.Context, key string) ([]byte, bool)
	Put(key, traceID string, verdict []byte)
}

// cacheKey hashes the evidence before redaction, whose placeholders differ from trace to trace.
func (j *Judge) cacheKey(ev evidence) string {
	return hex.EncodeToString(ev.hash(fmt.Sprint(j.fingerprint, " ", j.redactor.Fingerprint(), " ", j.model.Config().MaxInputTokens)))
}

// memoryCache keeps the latest verdicts of one process, in two generations.
type memoryCache struct {
	mu         sync.Mutex
	young, old map[string][]byte
}

const cacheGeneration = 10_000

func (c *memoryCache) Get(_ context.Context, key string) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, ok := c.young[key]
	if !ok {
		data, ok = c.old[key]
	}
	return data, ok
}

func (c *memoryCache) Put(key, _ string, verdict []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.young == nil || len(c.young) >= cacheGeneration {
		c.young, c.old = map[string][]byte{}, c.young
	}
	c.young[key] = verdict
}
