// Package sampler decides which scorers see each assembled trace, and keeps the queue in step with
// those decisions.
package sampler

import (
	"sync"

	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// Stage's loops run until their context ends, and retry whatever fails. Every process with the sampler
// role runs an Intake for its own shards; the other loops run in one process of the fleet.
type Stage struct {
	loop.Runner
	Store   *store.Store
	Queue   *queue.Queue
	Scorers func() *scorers.Set // of the config in force

	// conversations is held by Sessions or a backfill from reading a conversation's rows to writing the next.
	conversations sync.Mutex
}
