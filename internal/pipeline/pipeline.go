// Package pipeline is the sampler role: it assembles stored fragments into traces, decides which
// scorers see each one, and keeps the queue in step with those decisions.
package pipeline

import (
	"context"
	"log/slog"
	"time"

	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/internal/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// Wake-ups. Each may be lost, and then the next poll finds the work.
const (
	TopicArrived  = "arrived"
	topicBackfill = "backfill"
)

// Pipeline's loops run until their context ends, and retry whatever fails. Assemble runs in every
// sampler on its own shards; the others run in one process of the fleet.
type Pipeline struct {
	Store   *store.Store
	Queue   *queue.Queue
	Scorers func() *scorers.Set // as the config now stands
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Repeat calls step again after the wait that it returns, or at a wake-up, but never more often than
// once in minGap. Failures are logged, counted and retried.
func (p *Pipeline) Repeat(ctx context.Context, stage string, minGap time.Duration, wake <-chan struct{}, step func(context.Context) (wait time.Duration, err error)) {
	defer p.Metrics.Forget(stage)
	for {
		began := time.Now()
		done := p.Metrics.Begin(stage)
		wait, err := step(ctx)
		if ctx.Err() != nil {
			return
		}
		done(err)
		gap := minGap - time.Since(began)
		if err != nil {
			p.Log.Warn("will try again", "stage", stage, "error", err)
			gap, wait = time.Second, 0
		}
		timeout := time.After(wait)
		select {
		case <-ctx.Done():
			return
		case <-time.After(gap):
		}
		select {
		case <-ctx.Done():
			return
		case <-timeout:
		case <-wake:
		}
	}
}
