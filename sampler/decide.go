package sampler

import (
	"context"
	"maps"
	"slices"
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
	keptWith  *trace.Trace  // the revision that the score is stored with
	seen      *trace.Trace  // what the scorer sees: that revision, or its whole conversation
	earlier   []trace.Score // the decisions and results that it has, for a backfill
	undecided []trace.Score // a row for each decision to make
}

// everyTrace chooses for a scorer that has no `sample`.
func everyTrace(risk.Chance) risk.Decision {
	return risk.Decision{Stratum: risk.StratumAll, Probability: 1}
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
	now := time.Now()
	decided := make([]trace.Scored, len(subjects))
	for i, sub := range subjects {
		// Rules are a sampler's risk signals. They are pure, so it need not wait for a worker to run them.
		vars := expr.Vars{Trace: sub.seen, Scores: set.RuleScores(sub.seen)}
		decided[i].Trace = sub.keptWith
		for _, row := range sub.undecided {
			choose, s := everyTrace, d.samplers[row.Scorer]
			if s != nil {
				choose = func(c risk.Chance) risk.Decision { return s.DecideOn(now, vars, c) }
			}
			if row = decision(set.Get(row.Scorer), row, vars, choose); s != nil && row.Status == trace.Filtered {
				s.Filtered()
			}
			decided[i].Scores = append(decided[i].Scores, row)
		}
	}
	return decided, nil
}

// decision applies a scorer's filter to an undecided row, and then holds the trace's draw against the
// probability that choose gives it. The draw never changes, so a trace that had an earlier chance keeps
// the higher of the two: that is its true probability, and what was scored before is scored again.
func decision(scorer *scorers.Scorer, row trace.Score, vars expr.Vars, choose func(risk.Chance) risk.Decision) trace.Score {
	row.Undecided = false
	if scorer == nil {
		row.Status, row.Reason = trace.Skipped, removedReason
		return row
	}
	if ok, why := scorer.Eligible(vars); !ok {
		row.Status, row.Reason, row.Stratum, row.Probability, row.Signals = trace.Filtered, why, "", 0, nil
		return row
	}
	chance := risk.Chance{DrawID: row.Level.DrawID(vars.Trace), Repeat: row.Rejudged}
	if row.Stratum != "" {
		chance.Earlier = row.Probability
	}
	chosen := choose(chance)
	if chosen.Probability >= chance.Earlier {
		row.Stratum, row.Probability, row.Signals = chosen.Stratum, chosen.Probability, chosen.Signals
	}
	if chosen.Wait > 0 {
		row.Due = later(row.Due, vars.Trace.Arrived.Add(chosen.Wait))
	}
	if !risk.Picked(row.Scorer, chance.DrawID, row.Probability) {
		row.Status, row.Due = trace.Unsampled, time.Time{}
	}
	return row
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
		if len(samplers) > 0 {
			history, err := db.Decisions(ctx, slices.Collect(maps.Keys(samplers)))
			if err != nil {
				return err
			}
			for name, s := range samplers {
				s.SetShare(d.share)
				s.Resume(history[name])
			}
		}
		d.set, d.samplers, d.learnAt = set, samplers, time.Time{}
	}
	began := time.Now()
	if began.Before(d.learnAt) || len(d.samplers) == 0 {
		return nil
	}
	versions := map[string]string{}
	for name := range d.samplers {
		versions[name] = set.Get(name).Version
	}
	outcomes, err := db.Outcomes(ctx, versions, risk.MaxVerdicts)
	if err != nil {
		return err
	}
	for name, s := range d.samplers {
		s.Learn(time.Now(), outcomes[name])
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
