package sampler

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const backfillStratum = "backfill"

// rescoring is what a backfill would write for one trace or conversation.
type rescoring struct {
	trace.Scored
	queued bool
	// early means that a worker has the trace in hand, and would write the old probability back.
	early bool
}

// rescore decides, and writes nothing, on bringing a trace into a version's rate with at least a chance
// of rate. What happens to its stratum and probability must not depend on whether it was picked before,
// or the scored traces would no longer be like the others of their stratum.
func rescore(scorer *scorers.Scorer, rate float64, sub subject) rescoring {
	own := slices.DeleteFunc(slices.Clone(sub.earlier), func(s trace.Score) bool { return s.Scorer != scorer.Name || s.Version != scorer.Version })
	r := rescoring{Scored: trace.Scored{Trace: sub.keptWith.Brief()}}
	i := slices.IndexFunc(own, func(s trace.Score) bool { return s.Target == "" })
	if i < 0 || own[i].Status == trace.Filtered {
		row := decision(scorer, history{}.undecided(scorer, config.Traces{}), expr.Vars{Trace: sub.seen}, func(risk.Chance) risk.Decision {
			return risk.Decision{Stratum: backfillStratum, Probability: rate}
		})
		r.Scores, r.queued = []trace.Score{row}, row.Status == trace.Pending
		return r
	}

	row := own[i]
	changes := row.Probability < rate || row.OutsideRate
	row.Probability, row.OutsideRate = max(row.Probability, rate), false
	switch row.Status {
	case trace.OK:
		for _, score := range own {
			if changes && score.Status == trace.OK {
				r.Scores = append(r.Scores, row.Answered(score))
			}
		}
		return r
	case trace.Pending:
		r.early = row.Undecided || changes && row.Due.IsZero()
	case trace.Unsampled:
		r.queued = changes && risk.Picked(scorer.Name, scorer.Level.DrawID(sub.seen), row.Probability)
	default: // it gets another try
		r.queued = true
	}
	if r.queued {
		row = row.Answered(trace.Score{Scorer: row.Scorer, Version: row.Version, Level: row.Level, Status: trace.Pending})
	}
	if changes || r.queued {
		r.Scores = []trace.Score{row}
	}
	return r
}

// eachStored gives use the traces at refs or, at the session level, the conversations that ended in them
// when the history was chosen. It leaves out those that are no longer of its period.
func (s *Stage) eachStored(ctx context.Context, h store.History, refs []trace.Ref, level trace.Level, use func(subject)) error {
	var sessionIDs []string
	inPage := map[string]bool{}
	err := s.Store.EachScored(ctx, refs, func(scored []trace.Scored) error {
		for _, item := range scored {
			switch t := item.Trace; {
			case !h.Covers(t.Start):
			case level != trace.LevelSession:
				use(subject{keptWith: t, seen: t, earlier: item.Scores})
			case t.SessionID != "":
				sessionIDs, inPage[t.TraceID] = append(sessionIDs, t.SessionID), true
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.Store.EachConversation(ctx, sessionIDs, func(conversations []store.Conversation) error {
		conversations = slices.DeleteFunc(slices.Clone(conversations), func(c store.Conversation) bool { return !inPage[lastTurnBy(c, h.Arrived)] })
		scores, err := s.sessionScores(ctx, conversations)
		if err != nil {
			return err
		}
		for _, c := range conversations {
			sub := conversationSubject(c)
			// One that has gone on has its rows with an earlier revision, until Sessions moves them all.
			decided := slices.DeleteFunc(turnRefs(c), func(ref trace.Ref) bool { return len(scores[ref.Key()]) == 0 })
			if len(decided) > 0 && len(scores[sub.keptWith.Ref().Key()]) == 0 {
				if err := s.Store.EachTrace(ctx, []trace.Ref{slices.MaxFunc(decided, trace.Ref.Compare)}, func(t *trace.Trace) { sub.keptWith = t }); err != nil {
					return err
				}
			}
			sub.earlier = scores[sub.keptWith.Ref().Key()]
			use(sub)
		}
		return nil
	})
}

// lastTurnBy returns the id of the trace that was the last to arrive by some time.
func lastTurnBy(c store.Conversation, by time.Time) string {
	var last trace.Ref
	for _, turn := range c.Turns {
		if !turn.Arrived.After(by) && !turn.Arrived.Before(last.Arrived) {
			last = turn.Ref
		}
	}
	return last.TraceID
}
