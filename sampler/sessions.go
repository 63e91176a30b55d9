package sampler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/scorers"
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
	*Stage
	decider decider
	cursor  *store.Cursor // nil until the stored one is read
}

// Sessions gives idle conversations to the session-level scorers. A conversation that goes on is
// scored again when it is idle again, and the new score replaces the old.
func (s *Stage) Sessions(ctx context.Context) {
	w := &sessionWatcher{Stage: s, decider: decider{sessions: true, share: 1}}
	s.Repeat(ctx, "sessions", nil, w.step)
}

func (w *sessionWatcher) step(ctx context.Context) (loop.Pace, error) {
	set := w.Scorers()
	if len(ofKind(set, true)) == 0 {
		return loop.Every(time.Second), nil
	}
	idle := time.Duration(set.Config.Traces.SessionIdle)
	now, err := w.Store.Now(ctx)
	if err != nil {
		return loop.Pace{}, err
	}
	until := now.Add(-idle)
	if w.cursor == nil {
		done := until // a first session scorer starts with what is live; the past is for a backfill
		if err := w.Store.State(ctx, sessionsKey, &done); err != nil {
			return loop.Pace{}, err
		}
		w.cursor = &store.Cursor{Settled: store.SettledAt(done)}
	}
	due, err := w.Store.IdleSessions(ctx, w.cursor.Settled, until)
	if err != nil {
		return loop.Pace{}, err
	}
	due = store.TakeUnread(w.cursor, due, func(a store.Activity) time.Time { return a.At })
	if err := w.decide(ctx, set, due); err != nil {
		w.cursor.Rewind()
		return loop.Pace{}, err
	}
	w.cursor.Advance(until, now)
	return loop.Every(min(max(idle/10, time.Second/5), sweepEvery)), w.Store.SetState(ctx, sessionsKey, until)
}

func (w *sessionWatcher) decide(ctx context.Context, set *scorers.Set, due []store.Activity) error {
	coming := len(due)
	for round := range slices.Chunk(due, sessionsRound) {
		ids := make([]string, len(round))
		for i, a := range round {
			ids[i] = a.SessionID
		}
		subjects, replaced, err := w.conversations(ctx, ids)
		if err != nil {
			return err
		}
		subjects = slices.DeleteFunc(subjects, func(s subject) bool { return len(s.earlier) > 0 })
		for i := range subjects {
			for _, scorer := range ofKind(set, true) {
				subjects[i].undecided = append(subjects[i].undecided, undecided(scorer, nil))
			}
		}
		coming -= len(round)
		decided, err := w.decider.decide(ctx, w.Store, set, subjects, coming)
		if err != nil {
			return err
		}
		if err := w.Store.SupersedeScores(ctx, replaced); err != nil {
			return err
		}
		if err := w.record(ctx, set, decided); err != nil {
			return err
		}
	}
	return nil
}

// conversations returns each session as a subject, kept with the trace that arrived last and with the
// session-level scores that this trace already has. It also returns those kept with earlier traces.
func (s *Stage) conversations(ctx context.Context, sessionIDs []string) (subjects []subject, replaced map[trace.Ref][]trace.Score, err error) {
	sessions, err := s.Store.Conversations(ctx, sessionIDs)
	if err != nil {
		return nil, nil, err
	}
	var refs []trace.Ref
	for _, traces := range sessions {
		for _, t := range traces {
			refs = append(refs, t.Ref())
		}
	}
	scores, err := s.Store.Scores(ctx, refs)
	if err != nil {
		return nil, nil, err
	}
	for ref, list := range scores {
		scores[ref] = slices.DeleteFunc(list, func(s trace.Score) bool { return s.Level != trace.LevelSession })
	}
	for _, traces := range sessions {
		last := slices.MaxFunc(traces, func(a, b *trace.Trace) int {
			return cmp.Or(a.Arrived.Compare(b.Arrived), a.Start.Compare(b.Start))
		})
		key := last.Ref().Key()
		subjects = append(subjects, subject{keptWith: last, seen: normalize.Session(traces), earlier: scores[key]})
		delete(scores, key)
	}
	return subjects, scores, nil
}
