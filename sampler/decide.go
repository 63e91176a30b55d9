package sampler

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// A sampler with traffic reads the verdicts on its picks every learnEvery, or so much less often that
// this takes one part in learnShare of the time.
const (
	learnEvery = 5 * time.Second
	learnShare = 50
)

// decider gives each trace a decision from each scorer of its kind.
type decider struct {
	sessions bool    // it decides for session-level scorers, and not for the others
	share    float64 // of all traces that it sees

	set      *scorers.Set
	samplers map[string]*risk.Sampler
	learnAt  time.Time
}

// subject is what a decision is about.
type subject struct {
	holder  *trace.Trace  // the revision that the score is kept with
	seen    *trace.Trace  // what the scorer sees: the holder, or its whole conversation
	earlier []trace.Score // decisions that this one replaces
}

// decide returns the decisions for each subject. coming is how many more are known to be on their way.
func (d *decider) decide(ctx context.Context, db *store.Store, set *scorers.Set, subjects []subject, coming int) ([]trace.Scored, error) {
	if len(subjects) == 0 {
		return nil, nil
	}
	if err := d.refresh(ctx, db, set); err != nil {
		return nil, err
	}
	for _, s := range d.samplers {
		s.Expect(len(subjects) + coming)
	}
	mine := ofKind(set, d.sessions)
	// Rules are a sampler's risk signals. They are pure, so it need not wait for a worker to run them.
	needsRules := len(d.samplers) > 0

	now := time.Now()
	decided := make([]trace.Scored, len(subjects))
	for i, sub := range subjects {
		vars := expr.Vars{Trace: sub.seen}
		if needsRules {
			vars.Scores = set.RuleScores(sub.seen)
		}
		decided[i] = trace.Scored{Trace: sub.holder, Scores: make([]trace.Score, len(mine))}
		for j, scorer := range mine {
			s := d.samplers[scorer.Name]
			score := decision(scorer, sub, vars, func() risk.Decision {
				if s == nil {
					return risk.Decision{Stratum: risk.StratumAll, Probability: 1}
				}
				return s.Decide(now, vars)
			})
			if s != nil && score.Status == trace.Filtered {
				s.Filtered()
			}
			decided[i].Scores[j] = score
		}
	}
	return decided, nil
}

// decision applies a scorer's filter, and then holds the trace's draw against the probability that
// choose gives it. The draw never changes, so a trace that had an earlier chance keeps the higher of
// the two: that is its true probability, and what was scored before is scored again.
func decision(scorer *scorers.Scorer, sub subject, vars expr.Vars, choose func() risk.Decision) trace.Score {
	score := trace.Score{Scorer: scorer.Name, Version: scorer.Version, Level: scorer.Level}
	if ok, why := scorer.Eligible(vars); !ok {
		score.Status, score.Reason = trace.Filtered, why
		return score
	}
	chosen := choose()
	score.Stratum, score.Probability, score.Signals = chosen.Stratum, chosen.Probability, chosen.Signals
	for _, old := range sub.earlier {
		if old.Scorer == scorer.Name && old.Target == "" && old.Probability > score.Probability {
			score.Stratum, score.Probability, score.Signals = old.Stratum, old.Probability, old.Signals
		}
	}
	score.Status = trace.Unsampled
	if risk.Draw(scorer.Name, sub.holder.TraceID) < score.Probability {
		score.Status = trace.Pending
	}
	return score
}

// refresh makes new samplers when the config has changed, and keeps what they know up to date.
// All they know comes from the store.
func (d *decider) refresh(ctx context.Context, db *store.Store, set *scorers.Set) error {
	if set != d.set {
		samplers, err := Samplers(set.Config)
		if err != nil {
			return err
		}
		for _, other := range ofKind(set, !d.sessions) {
			delete(samplers, other.Name)
		}
		for name, s := range samplers {
			history, err := db.Decisions(ctx, name)
			if err != nil {
				return err
			}
			s.SetShare(d.share)
			s.Resume(history)
		}
		d.set, d.samplers, d.learnAt = set, samplers, time.Time{}
	}
	began := time.Now()
	if began.Before(d.learnAt) {
		return nil
	}
	for name, s := range d.samplers {
		evidence, err := db.Evidence(ctx, name, set.Get(name).Version)
		if err != nil {
			return err
		}
		s.Learn(time.Now(), evidence)
	}
	d.learnAt = time.Now().Add(max(learnEvery, learnShare*time.Since(began)))
	return nil
}

// ofKind returns the session-level scorers, or all the others.
func ofKind(set *scorers.Set, sessions bool) []*scorers.Scorer {
	var kind []*scorers.Scorer
	for _, scorer := range set.All() {
		if (scorer.Level == trace.LevelSession) == sessions {
			kind = append(kind, scorer)
		}
	}
	return kind
}
