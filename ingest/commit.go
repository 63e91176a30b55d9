package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

const (
	// A write has a fixed cost. So a second one starts beside the first only for a batch of largeBatch
	// bytes, which is prepared while the other waits for the disk.
	largeBatch = 1 << 20
	// fullBatch is the size past which a batch takes no more requests.
	fullBatch = 16 << 20
	// writeTimeout covers the wait for a writer too, so a store that hangs becomes a refusal.
	writeTimeout = 30 * time.Second
)

// committer joins concurrent requests into one durable write. Nothing waits on a timer: a batch
// grows only while it has no writer.
type committer struct {
	write func(context.Context, []trace.Fragment) error
	// Each holds a token while its writer is busy.
	first, second chan struct{}

	mu   sync.Mutex
	open *batch // waiting for a writer
}

type batch struct {
	frags []trace.Fragment
	size  int
	large chan struct{} // closed once size reaches largeBatch
	done  chan struct{}
	err   error
}

func newCommitter(write func(context.Context, []trace.Fragment) error) *committer {
	return &committer{write: write, first: make(chan struct{}, 1), second: make(chan struct{}, 1)}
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
		c.open = &batch{large: make(chan struct{}), done: make(chan struct{}), err: errors.New("the write did not finish")}
	}
	b, wasSmall := c.open, c.open.size < largeBatch
	b.frags, b.size = append(b.frags, frags...), b.size+payloadSize(frags)
	if wasSmall && b.size >= largeBatch {
		close(b.large)
	}
	return b, first
}

// takeWriter waits until a writer is free for b or ctx ends, and returns how to give the writer back.
func (c *committer) takeWriter(ctx context.Context, b *batch) (release func()) {
	var second chan struct{} // nil, and so never ready, while b is small
	for large := b.large; ; {
		select {
		case <-large:
			large, second = nil, c.second
		case c.first <- struct{}{}:
			return func() { <-c.first }
		case second <- struct{}{}:
			return func() { <-c.second }
		case <-ctx.Done():
			return func() {}
		}
	}
}

func (c *committer) flush(ctx context.Context, b *batch) {
	defer close(b.done)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	defer c.takeWriter(ctx, b)()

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
