package sampler

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const backfillStratum = "backfill"

// rescoring is what a backfill would write for one trace or conversation.
type rescoring struct {
	trace.Scored
	Seen   *trace.Trace // what the scorer would see
	Queued bool
}

// rescore decides, and writes nothing, on giving each eligible trace at least a chance of rate.
// What this version of the scorer has scored or queued is not scored again.
func (s *Stage) rescore(ctx context.Context, scorer *scorers.Scorer, rate float64, refs []trace.Ref) ([]rescoring, error) {
	subjects, err := s.stored(ctx, refs, scorer.Level)
	if err != nil {
		return nil, err
	}
	var all []rescoring
	for _, sub := range subjects {
		sub.earlier = slices.DeleteFunc(sub.earlier, func(s trace.Score) bool { return s.Scorer != scorer.Name || s.Version != scorer.Version })
		r := rescoring{Scored: trace.Scored{Trace: sub.keptWith}, Seen: sub.seen}
		if slices.ContainsFunc(sub.earlier, func(s trace.Score) bool {
			return s.Target == "" && (s.Status == trace.OK || s.Status == trace.Pending)
		}) {
			// Its chance has risen like its neighbours', and the estimates must know.
			for _, score := range sub.earlier {
				if score.Status == trace.OK && score.Probability < rate {
					score.Probability = rate
					r.Scores = append(r.Scores, score)
				}
			}
		} else {
			score := undecided(scorer, sub.earlier)
			score = decision(scorer, score, expr.Vars{Trace: sub.seen}, func() risk.Decision {
				return risk.Decision{Stratum: backfillStratum, Probability: rate}
			}, sub.keptWith.TraceID)
			r.Scores, r.Queued = []trace.Score{score}, score.Status == trace.Pending
		}
		all = append(all, r)
	}
	return all, nil
}

// stored returns the traces at refs as subjects or, at the session level, the conversations they hold.
func (s *Stage) stored(ctx context.Context, refs []trace.Ref, level trace.Level) ([]subject, error) {
	scored, err := s.Store.Scored(ctx, refs)
	if err != nil {
		return nil, err
	}
	var subjects []subject
	var sessionIDs []string
	inPage := map[string]bool{}
	for _, item := range scored {
		subjects = append(subjects, subject{keptWith: item.Trace, seen: item.Trace, earlier: item.Scores})
		if item.Trace.SessionID != "" {
			sessionIDs, inPage[item.Trace.TraceID] = append(sessionIDs, item.Trace.SessionID), true
		}
	}
	if level != trace.LevelSession {
		return subjects, nil
	}
	subjects, _, err = s.conversations(ctx, sessionIDs)
	return slices.DeleteFunc(subjects, func(s subject) bool { return !inPage[s.keptWith.TraceID] }), err
}
