package judge

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tracegrade/tracegrade/internal/config"
)

const (
	// capacity is split evenly among the slots, so that their number can change while calls are in flight.
	capacity = 1 << 40

	firstPause   = 2 * time.Second
	longestPause = time.Minute
)

// gate lets calls through to a provider: first come, first served, within this process's share of the
// limits, and not while the provider has asked for quiet.
type gate struct {
	concurrency int
	perSecond   float64
	share       func() float64
	inFlight    *semaphore.Weighted
	pace        *rate.Limiter

	mu         sync.Mutex
	holdUntil  time.Time // calls wait here
	pauseUntil time.Time // calls are handed back
	pauseStep  time.Duration
	reason     string
	acceptedAt time.Time
}

func newGate(cfg config.Model, share func() float64) *gate {
	perSecond := float64(cfg.RequestsPerMinute) / 60
	return &gate{
		concurrency: cfg.Concurrency, perSecond: perSecond, share: share,
		inFlight: semaphore.NewWeighted(capacity),
		// Providers count a minute's limit over shorter spans too, so calls are spread evenly.
		pace: rate.NewLimiter(rate.Limit(perSecond), 1),
	}
}

func (g *gate) part() float64 {
	if share := g.share(); share > 0 && share < 1 {
		return share
	}
	return 1
}

func (g *gate) slots() int { return max(1, int(float64(g.concurrency)*g.part()+1e-9)) }

// enter waits for a slot.
func (g *gate) enter(ctx context.Context) (leave func(), err error) {
	weight := capacity / int64(g.slots())
	if err := g.inFlight.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { g.inFlight.Release(weight) }, nil
}

// wait returns when the next request may be sent. A turn that passes during a hold is not made up
// for, or the end of every hold would be a burst.
func (g *gate) wait(ctx context.Context) error {
	for {
		if err := sleep(ctx, g.held()); err != nil {
			return err
		}
		if g.perSecond > 0 {
			g.pace.SetLimit(rate.Limit(g.perSecond * g.part()))
			turn := g.pace.Reserve()
			if err := sleep(ctx, turn.Delay()); err != nil {
				turn.Cancel()
				return err
			}
		}
		if g.held() <= 0 {
			return nil
		}
	}
}

func (g *gate) held() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.holdUntil)
}

// hold keeps every call from being sent for d.
func (g *gate) hold(d time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if until := time.Now().Add(d); until.After(g.holdUntil) {
		g.holdUntil = until
	}
}

// pause hands calls back for at least d, and for twice as long each time that the provider still refuses.
func (g *gate) pause(d time.Duration, reason string) *Postponed {
	g.mu.Lock()
	defer g.mu.Unlock()
	left := time.Until(g.pauseUntil)
	if left <= 0 { // calls that were in flight together count once
		g.pauseStep = min(max(2*g.pauseStep, firstPause), longestPause)
		left = g.pauseStep
	}
	left = max(left, d)
	g.pauseUntil, g.reason = time.Now().Add(left), reason
	return &Postponed{For: left, Reason: reason}
}

// accepted records that the provider took a call. One that was sent before a pause does not end it.
func (g *gate) accepted() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.acceptedAt = time.Now()
	if !g.acceptedAt.Before(g.pauseUntil) {
		g.pauseStep, g.reason = 0, ""
	}
}

func (g *gate) sinceAccepted() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.acceptedAt)
}

func (g *gate) paused() (left time.Duration, reason string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.pauseUntil), g.reason
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
