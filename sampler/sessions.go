package sampler

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

const (
	sessionsKey   = "sessions"
	sessionsRound = 100
)

// sessionWatcher decides on conversations once they have gone idle.
type sessionWatcher struct {
	*Pipeline
	decider decider
	// handled saves reading again the conversations that the look back over store.Lateness finds.
	handled map[string]time.Time
}

// Sessions gives idle conversations to the session-level scorers. A conversation that goes on is
// scored again when it is idle again, and the new score replaces the old.
func (p *Pipeline) Sessions(ctx context.Context) {
	w := &sessionWatcher{Pipeline: p, decider: decider{sessions: true, share: 1}, handled: map[string]time.Time{}}
	p.repeat(ctx, "sessions", nil, w.step)
}

func (w *sessionWatcher) step(ctx context.Context) (pace, error) {
	set := w.Scorers()
	if len(ofKind(set, true)) == 0 {
		return every(time.Second), nil
	}
	idle := time.Duration(set.Config.Traces.SessionIdle)
	now, err := w.Store.Now(ctx)
	if err != nil {
		return pace{}, err
	}
	until := now.Add(-idle)
	cursor := until // a first session scorer starts with what is live; the past is for a backfill
	if err := w.Store.State(ctx, sessionsKey, &cursor); err != nil {
		return pace{}, err
	}
	after := cursor.Add(-store.Lateness)
	due, err := w.Store.IdleSessions(ctx, after, until)
	if err != nil {
		return pace{}, err
	}
	maps.DeleteFunc(w.handled, func(_ string, at time.Time) bool { return at.Before(after) })
	due = slices.DeleteFunc(due, func(a store.Activity) bool { return w.handled[a.SessionID].Equal(a.At) })

	coming := len(due)
	for round := range slices.Chunk(due, sessionsRound) {
		ids := make([]string, len(round))
		for i, a := range round {
			ids[i] = a.SessionID
		}
		subjects, replaced, err := w.conversations(ctx, ids)
		if err != nil {
			return pace{}, err
		}
		subjects = slices.DeleteFunc(subjects, func(s subject) bool { return len(s.earlier) > 0 })
		coming -= len(round)
		decided, err := w.decider.decide(ctx, w.Store, set, subjects, coming)
		if err != nil {
			return pace{}, err
		}
		if err := w.Store.SupersedeScores(ctx, replaced); err != nil {
			return pace{}, err
		}
		if err := w.Store.WriteScores(ctx, decided); err != nil {
			return pace{}, err
		}
		w.publish(ctx, set, decided)
		for _, a := range round {
			w.handled[a.SessionID] = a.At
		}
	}
	return every(min(max(idle/10, minRound), sweepEvery)), w.Store.SetState(ctx, sessionsKey, until)
}

// conversations returns each session as a subject, held by the trace that arrived last and with the
// session-level scores that this trace already has. It also returns those kept with earlier traces.
func (p *Pipeline) conversations(ctx context.Context, sessionIDs []string) (subjects []subject, replaced []store.ScoreRow, err error) {
	sessions, err := p.Store.Conversations(ctx, sessionIDs)
	if err != nil {
		return nil, nil, err
	}
	var refs []trace.Ref
	for _, traces := range sessions {
		for _, t := range traces {
			refs = append(refs, t.Ref())
		}
	}
	scores, err := p.Store.Scores(ctx, refs)
	if err != nil {
		return nil, nil, err
	}
	for ref, list := range scores {
		scores[ref] = slices.DeleteFunc(list, func(s trace.Score) bool { return s.Level != trace.LevelSession })
	}
	for _, traces := range sessions {
		holder := slices.MaxFunc(traces, func(a, b *trace.Trace) int {
			return cmp.Or(a.Arrived.Compare(b.Arrived), a.Start.Compare(b.Start))
		})
		key := holder.Ref().Key()
		subjects = append(subjects, subject{holder: holder, seen: normalize.Session(traces), earlier: scores[key]})
		delete(scores, key)
	}
	return subjects, rows(scores), nil
}
