package worker

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// writeGap lets results gather, since every insert makes a part that the engine must merge.
	writeGap = 100 * time.Millisecond
	// lastWrite is how long results may take to be stored once the lane's time is up.
	lastWrite = 3 * time.Second
)

// write stores results until their channel is closed. A job is acknowledged only after that. It keeps
// results through an outage of the store, since they may have cost money.
func (l *lane) write(working context.Context) {
	ctx, stop := context.WithCancel(context.WithoutCancel(working))
	defer stop()
	context.AfterFunc(working, func() { time.AfterFunc(lastWrite, stop) })

	for first := range l.results {
		began := time.Now()
		results := []result{first}
		for range len(l.results) {
			results = append(results, <-l.results)
		}
		stored := l.store(ctx, results)
		for _, r := range results {
			if stored && !r.unfinished {
				r.delivery.Ack()
			} else {
				r.delivery.Retry(0)
			}
		}
		if len(l.results) < cap(l.results) {
			_ = wait.Sleep(working, writeGap-time.Since(began))
		}
	}
}

// store reports whether it succeeded before ctx ended. The scores come last, as they mark the work done.
func (l *lane) store(ctx context.Context, results []result) bool {
	var scored []trace.Scored
	var values []store.Values
	for _, r := range results {
		scored, values = append(scored, r.scored...), append(values, r.values...)
	}
	steps := []func() error{
		func() error { return l.Store.WriteValues(ctx, values) },
		func() error { return l.Store.WriteScores(ctx, scored) },
		func() error { return l.Store.SupersedeLateScores(ctx, withSpanScores(scored)) },
	}
	if l.name != scorers.RulesLane {
		steps = append([]func() error{
			func() error { return l.Cache.Flush(ctx) },
			func() error { return l.Charges.Flush(ctx) },
		}, steps...)
	}
	for len(steps) > 0 {
		done := l.Metrics.Begin(writeStage)
		err := steps[0]()
		done(err)
		if err == nil {
			steps = steps[1:]
			continue
		}
		l.Log.Warn("will try again", "lane", l.name, "error", err)
		if wait.Sleep(ctx, retryAfter) != nil {
			return false
		}
	}
	l.Metrics.Scored(l.name, scored)
	return true
}

const writeStage = "write scores"
