// Package scorers turns a config into scorers: rules, judges and webhooks behind one type.
// The service, `score` and the gate all score through it, so they cannot disagree.
package scorers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
)

// Deps is what scorers share with the rest of a service. The zero value keeps it all in memory.
type Deps struct {
	Judge judge.Deps
}

// Set is one config's scorers, and the models that its judges call. It never changes, and is safe for concurrent use.
type Set struct {
	Config *compiled.Config // what they were built from

	models   map[string]*model.Model
	cache    judge.Cache
	scorers  []*Scorer
	readable []*Scorer // those whose values are in `scores`
}

// Build compiles a config that config.Load has read. Its error is config.Faults.
func Build(cfg *config.Config, deps Deps) (*Set, error) {
	shared, err := compiled.New(cfg)
	set, errs := &Set{Config: shared, cache: deps.Judge.Cache, models: map[string]*model.Model{}}, []error{err}
	for name, m := range cfg.Models {
		if set.models[name], err = model.New(name, m, set.Config.Prices, deps.Judge.Model); err != nil {
			errs = append(errs, config.Within("models."+name, err))
			set.models[name], _ = model.New(name, config.Model{Model: "unknown"}, set.Config.Prices, model.Deps{}) // so that its judges are still checked
		}
	}

	// The readable rules are built first. Each may read only those before it, so there are no cycles.
	set.scorers = make([]*Scorer, len(cfg.Scorers))
	for _, firstPass := range []bool{true, false} {
		for i, c := range cfg.Scorers {
			if isReadable(c) != firstPass {
				continue
			}
			set.scorers[i], err = set.newScorer(c)
			errs = append(errs, config.Within(fmt.Sprintf("scorers[%d]", i), err))
			if firstPass {
				set.readable = append(set.readable, set.scorers[i])
			}
		}
	}
	if err := cfg.Locate("", errors.Join(errs...)); err != nil {
		return nil, err
	}
	return set, nil
}

// isReadable reports whether expressions can read a scorer's value in `scores`.
func isReadable(c config.Scorer) bool {
	return c.Rule != nil && c.Level == trace.LevelTrace && c.Sample == nil
}

// Scope is what a filter or stratum may read under a config: the trace-level rules that see every trace.
func Scope(cfg *config.Config) expr.Scope {
	var scope expr.Scope
	for _, c := range cfg.Scorers {
		if isReadable(c) {
			scope.Scores = append(scope.Scores, c.Name)
		}
	}
	return scope
}

// All returns the scorers in the config's order.
func (s *Set) All() []*Scorer { return s.scorers }

// Get returns nil for an unknown name.
func (s *Set) Get(name string) *Scorer {
	if i := slices.IndexFunc(s.scorers, func(sc *Scorer) bool { return sc.Name == name }); i >= 0 {
		return s.scorers[i]
	}
	return nil
}

// Named is Get for a name that a request gives.
func (s *Set) Named(name string) (*Scorer, error) {
	if scorer := s.Get(name); scorer != nil {
		return scorer, nil
	}
	return nil, request.NotFoundf("the config has no scorer %.80q%s", name, suggest.Hint(name, s.Config.ScorerNames()))
}

// Models returns the judges' models, by name.
func (s *Set) Models() []*model.Model {
	var models []*model.Model
	for _, name := range slices.Sorted(maps.Keys(s.models)) {
		models = append(models, s.models[name])
	}
	return models
}

// RuleScores returns what `scores` holds for t. A rule that gave no value is left out.
func (s *Set) RuleScores(t *trace.Trace) map[string]float64 { return ruleValues(s.readable, t) }

func ruleValues(rules []*Scorer, t *trace.Trace) map[string]float64 {
	v := expr.Vars{Trace: t, Scores: make(map[string]float64, len(rules))}
	for _, rule := range rules {
		if !rule.Applies(v) || rule.tooEarly(t) {
			continue
		}
		if score := rule.rule(v); score.Status == trace.OK {
			v.Scores[rule.Name] = *score.Value
		}
	}
	return v.Scores
}

// ScoreAll runs every scorer on t, with no sampling, and takes t as the whole conversation.
// A scorer that t is not eligible for gives a Filtered score with the reason.
// The error is as for Scorer.Score.
func (s *Set) ScoreAll(ctx context.Context, t *trace.Trace) ([]trace.Score, error) {
	all := make([]trace.Score, 0, len(s.scorers))
	for _, sc := range s.scorers {
		scores, err := sc.ScoreIfEligible(ctx, t)
		if err != nil {
			return nil, err
		}
		all = append(all, scores...)
	}
	return all, nil
}
