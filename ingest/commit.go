package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

const (
	// writers is how many writes run at once: one is prepared while another waits for the disk.
	writers = 2
	// fullBatch is the size past which a batch takes no more requests.
	fullBatch = 16 << 20
	// writeTimeout covers the wait for a writer too, so a store that hangs becomes a refusal.
	writeTimeout = 30 * time.Second
)

// committer joins concurrent requests into one durable write. Nothing waits on a timer: a batch
// grows only while every writer is busy.
type committer struct {
	write   func(context.Context, []trace.Fragment) error
	writers chan struct{}

	mu   sync.Mutex
	open *batch // waiting for a writer
}

type batch struct {
	frags []trace.Fragment
	size  int
	done  chan struct{}
	err   error
}

// commit returns once frags are stored or their write has failed. The first request of a batch
// writes it, and goes on even if its own sender hangs up, since the others depend on it.
func (c *committer) commit(ctx context.Context, frags []trace.Fragment) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b, first := c.join(frags)
	if first {
		c.flush(context.WithoutCancel(ctx), b)
	}
	<-b.done
	return b.err
}

func (c *committer) join(frags []trace.Fragment) (b *batch, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first = c.open == nil || c.open.size >= fullBatch; first {
		c.open = &batch{done: make(chan struct{}), err: errors.New("the write did not finish")}
	}
	c.open.frags = append(c.open.frags, frags...)
	c.open.size += payloadSize(frags)
	return c.open, first
}

func (c *committer) flush(ctx context.Context, b *batch) {
	defer close(b.done)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	select {
	case c.writers <- struct{}{}:
		defer func() { <-c.writers }()
	case <-ctx.Done():
	}

	c.mu.Lock()
	if c.open == b {
		c.open = nil
	}
	c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		b.err = err
		return
	}
	b.err = c.write(ctx, b.frags)
}
