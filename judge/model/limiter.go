package model

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/wait"
)

const (
	// capacity is split evenly among the slots, so that their number can change while calls are in flight.
	capacity = 1 << 40

	firstPause   = 2 * time.Second
	longestPause = time.Minute
)

// limiter lets calls through to a provider: first come, first served, within this process's share of the
// limits, and not while the provider has asked for quiet.
type limiter struct {
	concurrency int
	perSecond   float64
	share       func() float64
	entered     *semaphore.Weighted
	inFlight    *semaphore.Weighted
	pace        *rate.Limiter

	mu          sync.Mutex
	holdUntil   time.Time // until then calls wait
	pauseUntil  time.Time // until then calls are postponed
	pauseStep   time.Duration
	reason      string
	lastSuccess time.Time
}

func newLimiter(cfg config.Model, share func() float64) *limiter {
	perSecond := float64(cfg.RequestsPerMinute) / 60
	return &limiter{
		concurrency: cfg.Concurrency, perSecond: perSecond, share: share,
		entered: semaphore.NewWeighted(capacity), inFlight: semaphore.NewWeighted(capacity),
		// Providers count a minute's limit over shorter spans too, so calls are spread evenly.
		pace: rate.NewLimiter(rate.Limit(perSecond), 1),
	}
}

// part is this process's share of the limits.
func (l *limiter) part() float64 {
	if l.share == nil {
		return 1
	}
	return cmp.Or(min(l.share(), 1), 1)
}

func (l *limiter) slots() int { return max(1, int(float64(l.concurrency)*l.part()+1e-9)) }

// enter waits until a question may begin. A quarter more begin than can be in flight, so that no slot is
// idle while their charges are being recorded. Many more would inflate the spend after a kill, which
// leaves each with its worst case.
func (l *limiter) enter(ctx context.Context) (leave func(), err error) {
	return takeOneOf(ctx, l.entered, l.slots()+l.slots()/4)
}

// takeSlot waits until a request that is ready may be in flight.
func (l *limiter) takeSlot(ctx context.Context) (release func(), err error) {
	if release, err = takeOneOf(ctx, l.inFlight, l.slots()); err == nil && wait.Sleep(ctx, l.held()) != nil {
		release()
		return nil, ctx.Err()
	}
	return release, err
}

func takeOneOf(ctx context.Context, s *semaphore.Weighted, places int) (release func(), err error) {
	weight := capacity / int64(places)
	if err := s.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { s.Release(weight) }, nil
}

// waitTurn returns when the next request may be sent. A call whose turn falls in a hold queues again,
// so that the end of a hold brings no burst.
func (l *limiter) waitTurn(ctx context.Context) error {
	for {
		if err := wait.Sleep(ctx, l.held()); err != nil {
			return err
		}
		if l.perSecond > 0 {
			l.pace.SetLimit(rate.Limit(l.perSecond * l.part()))
			turn := l.pace.Reserve()
			if err := wait.Sleep(ctx, turn.Delay()); err != nil {
				turn.Cancel()
				return err
			}
		}
		if l.held() <= 0 {
			return nil
		}
	}
}

func (l *limiter) held() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.holdUntil)
}

// hold keeps every call from being sent for d.
func (l *limiter) hold(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until := time.Now().Add(d); until.After(l.holdUntil) {
		l.holdUntil = until
	}
}

// pause postpones calls for at least d, and for twice as long each time that the provider still refuses.
func (l *limiter) pause(d time.Duration, reason string) *Postponed {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := time.Until(l.pauseUntil)
	if left <= 0 { // calls that were in flight together count once
		l.pauseStep = min(max(2*l.pauseStep, firstPause), longestPause)
		left = l.pauseStep
	}
	left = max(left, d)
	l.pauseUntil, l.reason = time.Now().Add(left), reason
	return &Postponed{For: left, Reason: reason}
}

// succeeded records that the provider took a call. One that was sent before a pause does not end it.
func (l *limiter) succeeded() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastSuccess = time.Now()
	if !l.lastSuccess.Before(l.pauseUntil) {
		l.pauseStep, l.reason = 0, ""
	}
}

func (l *limiter) sinceSuccess() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.lastSuccess)
}

func (l *limiter) paused() (left time.Duration, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.pauseUntil), l.reason
}
