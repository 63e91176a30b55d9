// Package worker takes candidates from the queue, scores them and stores the results.
package worker

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// drainTime is how long work in hand may go on after the order to stop. What is left goes back to the queue.
const drainTime = 10 * time.Second

// Worker runs a lane for the rules, one for each model and one for each webhook.
type Worker struct {
	Store   *store.Store
	Queue   *queue.Queue
	Cache   *Cache
	Charges *store.ChargeLog
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Slots is the most calls that this process makes at once on one lane, whatever the model allows.
	Slots int

	laneLocks sync.Map // a *sync.Mutex by lane, so that an old config's work ends before a new one's starts
}

// Run scores with one config until ctx ends, and returns when the work in hand is stored. It may be
// called with the next config meanwhile.
func (w *Worker) Run(ctx context.Context, set *scorers.Set) {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, stop) })

	var lanes sync.WaitGroup
	started := map[string]bool{}
	for _, scorer := range set.All() {
		if started[scorer.Lane] {
			continue
		}
		started[scorer.Lane] = true
		l := &lane{Worker: w, name: scorer.Lane, set: set, limit: scorer.Concurrency}
		if scorer.Lane == scorers.RulesLane {
			l.limit = func() int { return runtime.GOMAXPROCS(0) }
		}
		lanes.Go(func() {
			lock, _ := w.laneLocks.LoadOrStore(l.name, new(sync.Mutex))
			lock.(*sync.Mutex).Lock()
			defer lock.(*sync.Mutex).Unlock()
			l.run(ctx, working)
		})
	}
	lanes.Wait()
}
