// Package sampler is the sampler role: it assembles stored fragments into traces, decides which
// scorers see each one, and keeps the queue in step with those decisions.
package sampler

import (
	"context"
	"log/slog"
	"time"

	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/queue"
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

// pace says when a step runs again, counted from when it began: at a wake-up but not before soonest,
// and at latest without one.
type pace struct{ soonest, latest time.Duration }

func every(d time.Duration) pace { return pace{soonest: d, latest: d} }

// repeat calls step until ctx ends. Failures are logged, counted and retried.
func (p *Pipeline) repeat(ctx context.Context, stage string, wake <-chan struct{}, step func(context.Context) (pace, error)) {
	defer p.Metrics.Forget(stage)
	for {
		began := time.Now()
		done := p.Metrics.Begin(stage)
		again, err := step(ctx)
		if ctx.Err() != nil {
			return
		}
		done(err)
		if err != nil {
			p.Log.Warn("will try again", "stage", stage, "error", err)
			began, again = time.Now(), every(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(again.soonest - time.Since(began)):
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(again.latest - time.Since(began)):
		case <-wake:
		}
	}
}
