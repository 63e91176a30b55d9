package assembly

import (
	"cmp"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/store"
)

const (
	// A round takes this many traces, or this much OTLP, whichever comes first.
	roundTraces = 4000
	roundBytes  = 48 << 20
	// Past maxOpen traces, the oldest stop waiting for their roots.
	maxOpen = 500_000
)

// openTrace is a trace with fragments that are in no revision yet.
type openTrace struct {
	id          string
	arrivals    []time.Time // ascending
	size        int
	earlierSize int // of the fragments in its revisions, which are read again; known once it has been due
	root        bool
	lastSpans   time.Time // when spans last arrived; zero if only log records have
	// waiting means that it went quiet without a root, and has no earlier revision that had one.
	waiting bool
	// overdue means that it is assembled with or without a root.
	overdue bool
}

func (o *openTrace) first() time.Time { return o.arrivals[0] }
func (o *openTrace) last() time.Time  { return o.arrivals[len(o.arrivals)-1] }

// inbox tracks open traces by the store's clock alone.
type inbox map[string]*openTrace

// add takes a header, which it may have seen before.
func (in inbox) add(h store.Header) {
	o := in[h.TraceID]
	if o == nil {
		o = &openTrace{id: h.TraceID}
		in[h.TraceID] = o
	}
	if at, seen := slices.BinarySearchFunc(o.arrivals, h.Arrived, time.Time.Compare); !seen {
		o.arrivals = slices.Insert(o.arrivals, at, h.Arrived)
	}
	o.size += int(h.Size)
	o.root = o.root || h.Root
	if !h.Logs && h.Arrived.After(o.lastSpans) {
		o.lastSpans = h.Arrived
	}
	o.waiting = false
}

// due returns a round of the traces to look at, oldest first, and when the next will be due: at or
// before now if this round left some out, and the zero time if none is open. laterBytes is the size of
// the traces that are not due yet.
func (in inbox) due(now time.Time, quiet, maxWait time.Duration) (round []*openTrace, next time.Time, laterBytes int) {
	tooMany := len(in) > maxOpen
	for _, o := range in {
		at := o.first().Add(maxWait)
		o.overdue = !at.After(now) || tooMany && o.waiting
		if still := o.last().Add(quiet); !o.waiting && still.Before(at) {
			at = still
		}
		if o.overdue || !at.After(now) {
			round = append(round, o)
			continue
		}
		laterBytes += o.size
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	slices.SortFunc(round, func(a, b *openTrace) int { return cmp.Or(a.last().Compare(b.last()), cmp.Compare(a.id, b.id)) })
	if fits := roundSize(round); fits < len(round) {
		return round[:fits], now, laterBytes
	}
	return round, next, laterBytes
}

// roundSize returns how many of the traces make a round.
func roundSize(traces []*openTrace) int {
	size := 0
	for i, o := range traces {
		if i == roundTraces || size > roundBytes {
			return i
		}
		size += o.size + o.earlierSize
	}
	return len(traces)
}

// progress says how far the inbox has come, given that it has seen all that arrived up to horizon.
func (in inbox) progress(horizon time.Time) Progress {
	p := Progress{Resume: store.SettledAt(horizon), Through: horizon}
	for _, o := range in {
		if o.first().Before(p.Resume) {
			p.Resume = o.first()
		}
		if o.waiting {
			p.Waiting++
			continue
		}
		p.Open++
		if !o.last().After(p.Through) {
			p.Through = o.last().Add(-time.Microsecond)
		}
	}
	return p
}
