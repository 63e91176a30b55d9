package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// Undecided is the status of an Explanation for a scorer that has recorded nothing about the trace.
const Undecided trace.Status = "undecided"

// Explanation says what one version of a scorer made of a trace, and why.
type Explanation struct {
	trace.Score
	Draw *float64 `json:"draw" doc:"The trace was picked if this is below the probability. Null where there was no draw."`
	Why  string   `json:"why"`
}

// Explanations cover every configured scorer, and then any others that have seen the trace.
type Explanations struct {
	TraceID  string        `json:"trace_id"`
	Revision int           `json:"revision"`
	Scorers  []Explanation `json:"scorers" doc:"The status is undecided for a scorer that has recorded nothing about the trace."`
}

// Why explains a trace's scores, and the scores that it lacks.
func (f *Finder) Why(ctx context.Context, ref TraceRef) (Explanations, error) {
	scored, err := f.Trace(ctx, ref)
	if err != nil {
		return Explanations{}, err
	}
	return f.Explain(scored), nil
}

// Explain is Why for a trace that is at hand.
func (f *Finder) Explain(scored trace.Scored) Explanations {
	set, t := f.Scorers(), scored.Trace
	all := Explanations{TraceID: t.TraceID, Revision: t.Revision}
	names := set.Config.ScorerNames()
	for _, score := range scored.Scores {
		if !slices.Contains(names, score.Scorer) {
			names = append(names, score.Scorer)
		}
		if score.Target == "" {
			all.Scorers = append(all.Scorers, explain(set.Get(score.Scorer), t, score))
		}
	}
	for _, s := range set.All() {
		if !slices.ContainsFunc(scored.Scores, func(score trace.Score) bool { return score.Scorer == s.Name }) {
			all.Scorers = append(all.Scorers, Explanation{
				Score: trace.Score{Scorer: s.Name, Version: s.Version, Level: s.Level, Status: Undecided},
				Why:   whyUndecided(s, t, set.Config.Traces),
			})
		}
	}
	slices.SortStableFunc(all.Scorers, func(a, b Explanation) int { return slices.Index(names, a.Scorer) - slices.Index(names, b.Scorer) })
	return all
}

// explain takes a nil scorer for one that has left the config.
func explain(s *scorers.Scorer, t *trace.Trace, score trace.Score) Explanation {
	e := Explanation{Score: score}
	var draw string
	if score.Status != trace.Filtered && score.Probability > 0 && score.Probability < 1 {
		e.Draw = new(risk.Draw(score.Scorer, score.Level.DrawID(t)))
		draw = fmt.Sprintf("in stratum %s its draw was %.4g against a probability of %.4g", score.Stratum, *e.Draw, score.Probability)
	}
	switch score.Status {
	case trace.Filtered:
		e.Why = "not eligible: " + cmp.Or(score.Reason, "its filter did not match")
	case trace.Unsampled:
		e.Why = "not sampled: " + cmp.Or(draw, score.Reason) + samplingSetting(s, score.Stratum)
	case trace.Pending:
		e.Why = "picked, and waiting for a worker"
		switch {
		case score.Undecided:
			e.Draw, e.Why, draw = nil, "waiting for the sampler", ""
		case time.Now().Before(score.Due):
			e.Why = "picked, and held until " + score.Due.UTC().Format(time.RFC3339) + ", since the trace keeps changing and each call counts against the budget"
		case s != nil && s.Model != nil && s.Model.Pause() != "":
			e.Why = "picked, and waiting for model " + s.Model.Name() + ": " + s.Model.Pause()
		}
	case trace.Skipped:
		e.Why = "skipped: " + score.Reason
	case trace.Errored:
		e.Why = "could not be scored: " + score.Reason + "; `tracegrade errors retry` tries again"
	case trace.OK:
		e.Why = "scored"
		if draw == "" {
			e.Why += ", like every eligible trace" + inStratum(score.Stratum)
		}
	}
	if draw != "" && score.Status != trace.Unsampled {
		e.Why += " (" + draw + ")"
	}
	if score.OutsideRate {
		e.Why += "; it counts in no rate, since the trace arrived before this version of the scorer"
	}
	switch {
	case s == nil:
		e.Why += "; the scorer is no longer in the config"
	case s.Version != score.Version:
		e.Why += "; the scorer has since changed to version " + s.Version
	}
	return e
}

func inStratum(stratum string) string {
	if stratum == "" || stratum == risk.StratumAll {
		return ""
	}
	return " in stratum " + stratum
}

// samplingSetting names the setting that the probability follows from.
func samplingSetting(s *scorers.Scorer, stratum string) string {
	if s == nil || s.Config.Sample == nil {
		return ""
	}
	sample := s.Config.Sample
	if i := slices.IndexFunc(sample.Strata, func(st config.Stratum) bool { return st.Name == stratum }); i >= 0 {
		return fmt.Sprintf("; that stratum has rate: %g", sample.Strata[i].Rate)
	}
	return "; the budget is " + s.Budget()
}

func whyUndecided(s *scorers.Scorer, t *trace.Trace, limits config.Traces) string {
	if s.Level == trace.LevelSession && t.SessionID == "" {
		return "it scores whole conversations, and this trace has no session id: set session.id on its spans"
	}
	if off := s.Off(); off != "" {
		return "the scorer is off: " + off
	}
	if s.Level == trace.LevelSession {
		return fmt.Sprintf("it scores a whole conversation once that has been idle for %s, and keeps the score with the last trace", limits.SessionIdle)
	}
	if eligible, why := s.Eligible(expr.Vars{Trace: t}); !eligible {
		return "not eligible: " + why
	}
	if time.Since(t.Arrived) < time.Duration(limits.Quiet)+5*time.Second {
		return "the trace has only just arrived"
	}
	return "the scorer was added or turned on after the trace arrived; `tracegrade backfill` scores the past"
}
