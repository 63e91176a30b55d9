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

// await returns when the step is to run again, or false when ctx ends.
func (p Pace) await(ctx context.Context, from time.Time, wake <-chan struct{}) bool {
	return wait.Sleep(ctx, p.Soonest-time.Since(from)) == nil && wait.SleepOrWake(ctx, p.Latest-time.Since(from), wake) == nil
}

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
		if !again.await(ctx, began, wake) {
			return
		}
	}
}

// Tidy is Repeat for a step that only saves room or time. Readiness does not depend on it, and its pace
// counts from when it ended and holds after a failure too.
func (r Runner) Tidy(ctx context.Context, stage string, wake <-chan struct{}, step func(context.Context) (Pace, error)) {
	for ctx.Err() == nil {
		again, err := step(ctx)
		r.Report(ctx, stage, err)
		again.await(ctx, time.Now(), wake)
	}
}

// Report logs and counts the failure, if any, of work that will be tried again and that readiness does
// not depend on. One that the end of ctx caused is left out.
func (r Runner) Report(ctx context.Context, stage string, err error) {
	if err != nil && ctx.Err() == nil {
		r.Metrics.Failed(stage)
		r.Log.Warn("will try again", "stage", stage, "error", err)
	}
}
