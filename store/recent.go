package store

import (
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

const (
	// A trace is kept in memory for recentFor, which covers the rules and the grouping of their failures,
	// unless newer ones need the room.
	recentFor   = 5 * time.Second
	recentBytes = 128 << 20
)

// recentTraces holds the revisions that this process has just assembled, since decoding one again costs
// nearly as much as assembling it. A revision never changes, so a copy cannot be stale. The zero value is ready.
type recentTraces struct {
	mu     sync.Mutex
	byRef  map[trace.Ref]recentTrace
	rounds []*recentRound // oldest first
	bytes  int
	// afterFunc is time.AfterFunc, unless a test has set it.
	afterFunc func(time.Duration, func()) *time.Timer
}

type recentTrace struct {
	*trace.Trace
	jsonSize int
}

type recentRound struct {
	refs  []trace.Ref
	bytes int
}

// Remember lets EachTrace give out traces that have just been written without reading them back. Nobody
// may change them afterwards. Their texts point into the OTLP that they came from, of otlpBytes in all.
func (s *Store) Remember(traces []Encoded, otlpBytes int) {
	if len(traces) == 0 {
		return
	}
	r, round := &s.recent, &recentRound{bytes: otlpBytes}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byRef == nil {
		r.byRef = map[trace.Ref]recentTrace{}
	}
	if r.afterFunc == nil {
		r.afterFunc = time.AfterFunc
	}
	for _, t := range traces {
		ref := t.Ref().Key()
		r.byRef[ref] = recentTrace{t.Trace, len(t.body)}
		round.refs, round.bytes = append(round.refs, ref), round.bytes+len(t.body)
	}
	r.rounds, r.bytes = append(r.rounds, round), r.bytes+round.bytes
	for r.bytes > recentBytes {
		r.dropOldest()
	}
	r.afterFunc(recentFor, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for round.refs != nil {
			r.dropOldest()
		}
	})
}

func (r *recentTraces) dropOldest() {
	round := r.rounds[0]
	for _, ref := range round.refs {
		delete(r.byRef, ref)
	}
	r.rounds, r.bytes, round.refs = r.rounds[1:], r.bytes-round.bytes, nil
}

// recall returns those of refs that are in memory, by Ref.Key, and the rest, which have to be read.
func (s *Store) recall(refs []trace.Ref) (found map[trace.Ref]recentTrace, rest []trace.Ref) {
	found = map[trace.Ref]recentTrace{}
	s.recent.mu.Lock()
	defer s.recent.mu.Unlock()
	for _, ref := range refs {
		if t, ok := s.recent.byRef[ref.Key()]; ok && !s.deleted.has("", ref.TraceID) {
			found[ref.Key()] = t
		} else {
			rest = append(rest, ref)
		}
	}
	return found, rest
}
