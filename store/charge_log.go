package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

const (
	// chargeGap lets charges gather, since every insert makes a part that the engine must merge.
	chargeGap = 40 * time.Millisecond
	// settleDelay is how long a settled charge waits for another's insert before it gets its own.
	settleDelay = 250 * time.Millisecond
)

// ChargeLog writes charges in shared inserts. It is safe for concurrent use.
type ChargeLog struct {
	store   *Store
	settled func(price.Charge)

	writing   chan struct{} // held by the one caller that writes; guards the next two
	written   uint64        // how many of those added are stored
	lastWrite time.Time

	mu        sync.Mutex
	unwritten map[uint64]price.Charge
	added     uint64
	timerSet  bool
	closed    bool
}

// NewChargeLog returns a log that tells settled of each final charge. It must be closed.
func (s *Store) NewChargeLog(settled func(price.Charge)) *ChargeLog {
	return &ChargeLog{store: s, settled: settled, writing: make(chan struct{}, 1), unwritten: map[uint64]price.Charge{}}
}

// Open returns once the charge is on disk.
func (l *ChargeLog) Open(ctx context.Context, c price.Charge) error {
	l.add(c)
	return l.Flush(ctx)
}

// Settle writes a charge's final figures with the next insert, and goes on trying through an outage.
func (l *ChargeLog) Settle(c price.Charge) {
	l.add(c)
	l.settled(c)
	l.flushSoon()
}

func (l *ChargeLog) add(c price.Charge) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwritten[c.ID] = c
	l.added++
}

func (l *ChargeLog) flushSoon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timerSet || l.closed {
		return
	}
	l.timerSet = true
	time.AfterFunc(settleDelay, func() {
		l.mu.Lock()
		l.timerSet = false
		l.mu.Unlock()
		if l.Flush(context.Background()) != nil {
			l.flushSoon()
		}
	})
}

// Flush returns once every charge that was added before it is on disk.
func (l *ChargeLog) Flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	l.mu.Lock()
	wanted := l.added
	l.mu.Unlock()
	select {
	case l.writing <- struct{}{}:
		defer func() { <-l.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.written >= wanted {
		return nil
	}
	if err := wait.Sleep(ctx, chargeGap-time.Since(l.lastWrite)); err != nil {
		return err
	}
	l.lastWrite = time.Now()

	l.mu.Lock()
	charges, added := slices.Collect(maps.Values(l.unwritten)), l.added
	l.mu.Unlock()
	if err := l.store.writeCharges(ctx, charges); err != nil {
		return err
	}
	l.written = added
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range charges {
		if l.unwritten[c.ID].Settled == c.Settled {
			delete(l.unwritten, c.ID)
		}
	}
	return nil
}

// Close makes a last attempt to write. A charge that stays unsettled counts with its worst case.
func (l *ChargeLog) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	return l.Flush(ctx)
}

func (s *Store) writeCharges(ctx context.Context, charges []price.Charge) error {
	return insert(ctx, s, `charges (called, id, settled, estimated, model_name, purpose, input_tokens, output_tokens, cost_usd,
		scorer, version, start, service, agent, environment, app_version, model)`, charges, func(c price.Charge) []any {
		t := c.Payer.Trace
		if t == nil {
			t = &trace.Trace{Start: c.Called, Arrived: c.Called}
		}
		return []any{
			c.Called, c.ID, c.Settled, c.Estimated, c.Model, c.Purpose, c.Usage.Input, c.Usage.Output, c.USD,
			c.Payer.Scorer, c.Payer.Version, startColumn(t), t.Service, t.Agent, t.Environment, t.Version, t.Model,
		}
	})
}
