// Package loop repeats a stage's step for as long as the stage runs.
package loop

import (
	"context"
	"log/slog"
	"time"

	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/internal/wait"
)

// Pace says when a step runs again, counted from when it began: at a wake-up but not before Soonest,
// and at Latest without one. The zero Pace is at once.
type Pace struct{ Soonest, Latest time.Duration }

// Every is a pace that ignores wake-ups.
func Every(d time.Duration) Pace { return Pace{Soonest: d, Latest: d} }

// Runner is where loops report to.
type Runner struct {
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Repeat calls step until ctx ends. Failures are logged, counted and retried.
func (r Runner) Repeat(ctx context.Context, stage string, wake <-chan struct{}, step func(context.Context) (Pace, error)) {
	defer r.Metrics.Forget(stage)
	for {
		began := time.Now()
		done := r.Metrics.Begin(stage)
		again, err := step(ctx)
		if ctx.Err() != nil {
			return
		}
		done(err)
		if err != nil {
			r.Log.Warn("will try again", "stage", stage, "error", err)
			began, again = time.Now(), Every(time.Second)
		}
		if wait.Sleep(ctx, again.Soonest-time.Since(began)) != nil || wait.SleepOrWake(ctx, again.Latest-time.Since(began), wake) != nil {
			return
		}
	}
}
