package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
	"github.com/tracegrade/tracegrade/trace/price"
)

// batch is what a fetch of jobs needs from the store.
type batch struct {
	store.Batch
	traces map[trace.Ref]*trace.Trace
	later  map[trace.Ref]bool // there was no room for them, so their jobs have to come again

	mu      sync.Mutex
	pending map[trace.Ref][]trace.Score
}

// plan chooses the traces to read: of those that are still pending, as many as make a batch. So a job
// that is delivered twice is scored once.
//
// It leaves pending a decision whose version of the scorer this process does not have. The sweep hands
// that to the new version, or closes it.
func (l *lane) plan(ctx context.Context, deliveries []queue.Delivery) (b *batch, err error) {
	var refs []trace.Ref
	names := map[string]bool{}
	for _, d := range deliveries {
		refs = append(refs, d.Job.Refs...)
		for _, name := range d.Job.Scorers {
			names[name] = true
		}
	}
	b = &batch{later: map[trace.Ref]bool{}}
	if b.pending, err = l.Store.Pending(ctx, slices.Collect(maps.Keys(names)), refs); err != nil {
		return nil, err
	}
	for ref, decisions := range b.pending {
		b.pending[ref] = slices.DeleteFunc(decisions, func(d trace.Score) bool {
			scorer := l.set.Get(d.Scorer)
			return scorer == nil || scorer.Version != d.Version
		})
	}
	var wanted []trace.Ref
	for _, d := range deliveries {
		for _, ref := range d.Job.Refs {
			if slices.ContainsFunc(b.pending[ref.Key()], func(s trace.Score) bool { return slices.Contains(d.Job.Scorers, s.Scorer) }) {
				wanted = append(wanted, ref.Key())
			}
		}
	}
	slices.SortFunc(wanted, trace.Ref.Compare)
	wanted = slices.Compact(wanted)
	batches, err := l.Store.Batches(ctx, wanted)
	if len(batches) > 0 {
		b.Batch = batches[0]
	}
	for _, ref := range wanted[len(b.Refs):] {
		b.later[ref] = true
	}
	return b, err
}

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

// score leaves pending a decision whose trace is not stored yet, which the sweep brings back.
func (l *lane) score(ctx context.Context, r *result, b *batch) error {
	sessions := map[string][]trace.Scored{} // decisions, by session
	for _, ref := range r.delivery.Job.Refs {
		r.unfinished = r.unfinished || b.later[ref.Key()]
		t := b.traces[ref.Key()]
		if t == nil {
			continue
		}
		var own, shared []trace.Score
		for _, decision := range b.take(ref.Key(), r.delivery.Job.Scorers) {
			if l.set.Get(decision.Scorer).Level == trace.LevelSession {
				shared = append(shared, decision)
			} else {
				own = append(own, decision)
			}
		}
		if len(shared) > 0 {
			sessions[t.SessionID] = append(sessions[t.SessionID], trace.Scored{Trace: t, Scores: shared})
		}
		if err := r.answer(ctx, l.set, trace.Scored{Trace: t, Scores: own}, t, []trace.Ref{ref}, ""); err != nil {
			return err
		}
	}
	return l.Store.EachConversationWithin(ctx, l.conversations, slices.Collect(maps.Keys(sessions)), func(conversations []store.Conversation) error {
		for _, c := range conversations {
			turns, remark := c.Current(), ""
			if len(c.Traces) < len(turns) {
				remark = fmt.Sprintf(" (only the latest %d of the conversation's %d traces were read)", len(c.Traces), len(turns))
			}
			for _, decided := range sessions[c.SessionID] {
				if err := r.answer(ctx, l.set, decided, normalize.Session(c.Traces), turns, remark); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// answer runs the scorers of some decisions on what they are to see. The values become fields of the
// traces at refs, and remark ends each reason.
func (r *result) answer(ctx context.Context, set *scorers.Set, decided trace.Scored, seen *trace.Trace, refs []trace.Ref, remark string) error {
	item, values := trace.Scored{Trace: decided.Trace}, map[string]float64{}
	for _, decision := range decided.Scores {
		scorer := set.Get(decision.Scorer)
		payer := price.Payer{Scorer: scorer.Name, Version: scorer.Version, Trace: decided.Trace}
		scores, err := scorer.Score(model.WithPayer(ctx, payer), seen)
		if err != nil {
			return err
		}
		for _, score := range scores {
			score.Reason += remark
			item.Scores = append(item.Scores, decision.Answered(score))
		}
		if value := scores[0].Value; value != nil {
			values[decision.Scorer] = *value
		}
	}
	if len(item.Scores) > 0 {
		r.scored = append(r.scored, item)
	}
	if len(values) > 0 {
		for _, ref := range refs {
			r.values = append(r.values, store.Values{Ref: ref, ByScorer: values})
		}
	}
	return nil
}

// withSpanScores returns the revisions that got a score for a span.
func withSpanScores(scored []trace.Scored) (refs []trace.Ref) {
	for _, item := range scored {
		if slices.ContainsFunc(item.Scores, func(s trace.Score) bool { return s.Target != "" }) {
			refs = append(refs, item.Trace.Ref())
		}
	}
	return refs
}
