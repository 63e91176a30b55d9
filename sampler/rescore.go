package sampler

import (
	"context"
	"slices"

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
	r := rescoring{Scored: trace.Scored{Trace: sub.keptWith}}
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

// eachStored gives use the traces at refs or, at the session level, the conversations that end in them.
func (s *Stage) eachStored(ctx context.Context, refs []trace.Ref, level trace.Level, use func(subject)) error {
	scored, err := s.Store.Scored(ctx, refs)
	if err != nil {
		return err
	}
	var sessionIDs []string
	inPage := map[string]bool{}
	for _, item := range scored {
		if level != trace.LevelSession {
			use(subject{keptWith: item.Trace, seen: item.Trace, earlier: item.Scores})
		} else if item.Trace.SessionID != "" {
			sessionIDs, inPage[item.Trace.TraceID] = append(sessionIDs, item.Trace.SessionID), true
		}
	}
	return s.Store.EachConversation(ctx, sessionIDs, func(conversations []store.Conversation) error {
		scores, err := s.sessionScores(ctx, conversations)
		for _, c := range conversations {
			sub := conversationSubject(c)
			sub.earlier = scores[sub.keptWith.Ref().Key()]
			// One that has gone on since its last decision is left to Sessions, which replaces that.
			if inPage[sub.keptWith.TraceID] && (len(sub.earlier) > 0 || len(latestScores(scores, turnRefs(c))) == 0) {
				use(sub)
			}
		}
		return err
	})
}
