package sampler

import (
	"cmp"
	"context"
	"errors"
	"math"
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
	beganKey      = "sessions/began"
	sessionsRound = 100
)

// sessionWatcher decides on conversations once they have gone idle.
type sessionWatcher struct {
	*Stage
	decider decider
	cursor  *store.Cursor // nil until the stored one is read
	began   time.Time     // no conversation that was idle before this was decided on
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
		if err := w.resume(ctx, until); err != nil {
			return loop.Pace{}, err
		}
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

// resume reads the stored cursor. A first session scorer starts with what is live; the past is for a backfill.
func (w *sessionWatcher) resume(ctx context.Context, until time.Time) error {
	done := until
	if err := errors.Join(w.Store.State(ctx, sessionsKey, &done), w.Store.State(ctx, beganKey, &w.began)); err != nil {
		return err
	}
	if w.began.IsZero() {
		if err := w.Store.SetState(ctx, beganKey, store.SettledAt(done)); err != nil {
			return err
		}
		w.began = store.SettledAt(done)
	}
	w.cursor = &store.Cursor{Settled: store.SettledAt(done)}
	return nil
}

func (w *sessionWatcher) decide(ctx context.Context, set *scorers.Set, due []store.Activity) error {
	w.conversations.Lock()
	defer w.conversations.Unlock()
	coming := len(due)
	for round := range slices.Chunk(due, sessionsRound) {
		ids := make([]string, len(round))
		for i, a := range round {
			ids[i] = a.SessionID
		}
		coming -= len(round)
		err := w.Store.EachConversation(ctx, ids, func(conversations []store.Conversation) error {
			return w.decideOn(ctx, set, conversations, coming)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// decideOn stores the new decisions with the trace that arrived last, and then hides the earlier ones.
func (w *sessionWatcher) decideOn(ctx context.Context, set *scorers.Set, conversations []store.Conversation, coming int) error {
	replaced, err := w.sessionScores(ctx, conversations)
	if err != nil {
		return err
	}
	var subjects []subject
	var carried []trace.Scored
	var takenBack []store.Values
	for _, c := range conversations {
		sub := conversationSubject(c)
		key := sub.keptWith.Ref().Key()
		// It may have been decided on as it is now: by all the scorers, or by the one that has a backfill.
		made := replaced[key]
		delete(replaced, key)
		open := slices.DeleteFunc(ofKind(set, true), func(scorer *scorers.Scorer) bool {
			return slices.ContainsFunc(made, func(s trace.Score) bool { return s.Scorer == scorer.Name })
		})
		h := conversationHistory(c, sub.keptWith, replaced, w.began)
		if len(open) == 0 || len(made) > 0 && len(h.scores) > 0 {
			continue
		}
		rows := h.rows(open, set.Config.Traces)
		sub.undecided = rows[:len(open)]
		subjects, carried = append(subjects, sub), append(carried, trace.Scored{Trace: sub.keptWith, Scores: rows[len(open):]})
		takenBack = append(takenBack, takeBack(c, h.scores)...)
	}
	decided, err := w.decider.decide(ctx, w.Store, set, subjects, coming)
	if err != nil {
		return err
	}
	if err := w.Store.WriteValues(ctx, takenBack); err != nil {
		return err
	}
	if err := w.record(ctx, set, append(decided, carried...)); err != nil {
		return err
	}
	return w.Store.SupersedeScores(ctx, replaced)
}

func conversationSubject(c store.Conversation) subject {
	last := slices.MaxFunc(c.Traces, func(a, b *trace.Trace) int {
		return cmp.Or(a.Arrived.Compare(b.Arrived), a.Start.Compare(b.Start))
	})
	return subject{keptWith: last, seen: normalize.Session(c.Traces)}
}

// conversationHistory treats a conversation as revised if it has gone idle before: it has scores, or
// its last turn came before the first session scorer, and a revision such as late feedback has woken it.
func conversationHistory(c store.Conversation, last *trace.Trace, scores map[trace.Ref][]trace.Score, began time.Time) history {
	refs := turnRefs(c)
	h := history{Revised: trace.Revised{Trace: last, Grew: true}, scores: latestScores(scores, refs)}
	hasLiveTurn := slices.ContainsFunc(c.Turns, func(turn store.Turn) bool { return turn.Revision == 1 && turn.Assembled.After(began) })
	if len(h.scores) > 0 || !hasLiveTurn {
		h.FirstArrived = slices.MinFunc(refs, trace.Ref.Compare).Arrived
	}
	return h
}

// takeBack removes the values of earlier verdicts from a conversation's traces, since the new
// decision may not end in a verdict.
func takeBack(c store.Conversation, earlier []trace.Score) (values []store.Values) {
	none := map[string]float64{}
	for _, score := range earlier {
		if score.Status == trace.OK {
			none[score.Scorer] = math.NaN()
		}
	}
	if len(none) > 0 {
		for _, ref := range c.Current() {
			values = append(values, store.Values{Ref: ref, ByScorer: none})
		}
	}
	return values
}

func turnRefs(conversations ...store.Conversation) (refs []trace.Ref) {
	for _, c := range conversations {
		for _, turn := range c.Turns {
			refs = append(refs, turn.Ref)
		}
	}
	return refs
}

// sessionScores returns the conversations' own scores, whichever revision they are kept with.
func (s *Stage) sessionScores(ctx context.Context, conversations []store.Conversation) (map[trace.Ref][]trace.Score, error) {
	return s.Store.ScoresOfKind(ctx, turnRefs(conversations...), true)
}
