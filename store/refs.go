package store

import (
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// atRefs is the condition that reads a refSet's rows by a table's key. It matches any of the times
// with any of the ids, so check each row with has.
const atRefs = `arrived IN {arrived:Array(DateTime64(6))} AND trace_id IN {trace_ids:Array(String)}`

// byKeyOnly ends a query whose key condition leaves the skip indexes nothing to do.
const byKeyOnly = ` SETTINGS use_skip_indexes = 0`

// partByPart ends a query for the first rows in the order of arrival. Without it the server reads from every part.
const partByPart = ` SETTINGS read_in_order_use_virtual_row = 1`

// overNarrowRows ends a query that reads a few short columns of very many rows. That is quickest in long blocks, all at once.
const overNarrowRows = ` SETTINGS enable_multiple_prewhere_read_steps = 0, max_block_size = 32768`

type refSet map[trace.Ref]struct{}

func newRefSet(refs []trace.Ref) refSet {
	set := make(refSet, len(refs))
	for _, ref := range refs {
		set[ref.Key()] = struct{}{}
	}
	return set
}

func (set refSet) has(ref trace.Ref) bool {
	_, ok := set[ref.Key()]
	return ok
}

func (set refSet) params() params {
	ids := make([]string, 0, len(set))
	var times []time.Time
	seen := map[time.Time]bool{}
	for ref := range set {
		ids = append(ids, ref.TraceID)
		if !seen[ref.Arrived] {
			seen[ref.Arrived] = true
			times = append(times, ref.Arrived)
		}
	}
	return params{"arrived": times, "trace_ids": ids}
}
