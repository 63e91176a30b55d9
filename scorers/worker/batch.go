package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// batch is what a fetch of jobs needs from the store.
type batch struct {
	traces   map[trace.Ref]*trace.Trace
	sessions map[string][]*trace.Trace

	mu      sync.Mutex
	pending map[trace.Ref][]trace.Score
}

// load reads only what is still pending, so a job that is delivered twice is scored once.
func (l *lane) load(ctx context.Context, deliveries []queue.Delivery) (b *batch, err error) {
	var refs []trace.Ref
	names := map[string]bool{}
	for _, d := range deliveries {
		refs = append(refs, d.Job.Refs...)
		for _, name := range d.Job.Scorers {
			names[name] = true
		}
	}
	b = &batch{}
	if b.pending, err = l.Store.Pending(ctx, slices.Collect(maps.Keys(names)), refs); err != nil {
		return nil, err
	}
	if b.traces, err = l.Store.Traces(ctx, slices.Collect(maps.Keys(b.pending))); err != nil {
		return nil, err
	}
	var sessionIDs []string
	for ref, t := range b.traces {
		if slices.ContainsFunc(b.pending[ref], func(d trace.Score) bool { return isSessionLevel(l.set.Get(d.Scorer)) }) {
			sessionIDs = append(sessionIDs, t.SessionID)
		}
	}
	if len(sessionIDs) > 0 {
		b.sessions, err = l.Store.Conversations(ctx, sessionIDs)
	}
	return b, err
}

func isSessionLevel(s *scorers.Scorer) bool { return s != nil && s.Level == trace.LevelSession }

// take removes and returns a revision's decisions by the named scorers.
func (b *batch) take(ref trace.Ref, names []string) (taken []trace.Score) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending[ref] = slices.DeleteFunc(b.pending[ref], func(d trace.Score) bool {
		mine := slices.Contains(names, d.Scorer)
		if mine {
			taken = append(taken, d)
		}
		return mine
	})
	return taken
}

// result is what came of one delivery.
type result struct {
	delivery   queue.Delivery
	scored     []trace.Scored
	values     []store.Values
	unfinished bool
}

// score leaves pending a decision whose trace is not stored yet, or whose scorer this process does not
// know. The sweep brings it back, or closes it.
func (r *result) score(ctx context.Context, set *scorers.Set, b *batch) error {
	for _, ref := range r.delivery.Job.Refs {
		t := b.traces[ref.Key()]
		if t == nil {
			continue
		}
		item := trace.Scored{Trace: t}
		own := store.Values{Ref: ref, ByScorer: map[string]float64{}}
		for _, decision := range b.take(ref.Key(), r.delivery.Job.Scorers) {
			scorer := set.Get(decision.Scorer)
			if scorer == nil {
				continue
			}
			seen, conversation := t, b.sessions[t.SessionID]
			if isSessionLevel(scorer) && len(conversation) > 0 {
				seen = normalize.Session(conversation)
			}
			scores, err := answer(ctx, scorer, seen, decision)
			if err != nil {
				return err
			}
			item.Scores = append(item.Scores, scores...)
			if value := scores[0].Value; value != nil && seen == t {
				own.ByScorer[scorer.Name] = *value
			} else if value != nil {
				for _, turn := range conversation {
					r.values = append(r.values, store.Values{Ref: turn.Ref(), ByScorer: map[string]float64{scorer.Name: *value}})
				}
			}
		}
		if len(item.Scores) > 0 {
			r.scored = append(r.scored, item)
		}
		if len(own.ByScorer) > 0 {
			r.values = append(r.values, own)
		}
	}
	return nil
}

// answer returns the rows that take a decision's place, the trace's own score first.
func answer(ctx context.Context, scorer *scorers.Scorer, t *trace.Trace, decision trace.Score) (scores []trace.Score, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			decision.Status, decision.Reason = trace.Errored, fmt.Sprintf("the scorer crashed: %v", cause)
			scores, err = []trace.Score{decision}, nil
		}
	}()
	if scores, err = scorer.Score(ctx, t); err != nil {
		return nil, err
	}
	for i := range scores {
		scores[i].Stratum, scores[i].Probability = decision.Stratum, decision.Probability
	}
	scores[0].Signals = decision.Signals
	if decision.Version != scorer.Version {
		decision.Status, decision.Reason = trace.Skipped, "the scorer was edited, and version "+scorer.Version+" ran instead"
		scores = append(scores, decision)
	}
	return scores, nil
}
