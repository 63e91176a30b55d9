package scorers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
)

// RulesLane is the lane that all rules share. Each webhook and each model has its own.
const RulesLane = "rules"

// Scorer is a rule, a judge or a webhook.
type Scorer struct {
	Name string
	// Version is a hash of what decides the result. Filters, budgets and descriptions are not part of it.
	Version string
	Level   trace.Level
	Lane    string
	Config  config.Scorer
	// Model and Judge are nil unless the scorer is a judge.
	Model *model.Model
	Judge *judge.Judge

	rule    rule
	webhook *webhook

	when, spans *expr.Program
	programs    []*expr.Program // those that decide the result
	readable    []*Scorer       // the rules whose values it can read in `scores`
	checksRun   bool            // it is a ready-made rule about tool calls, cost or timing
	quotes      bool            // it is a rule whose failures quote the trace
	redactor    *redact.Redactor
}

// newScorer returns a scorer even with an error, so that those that name it can be checked.
func (set *Set) newScorer(c config.Scorer) (*Scorer, error) {
	s := &Scorer{Name: c.Name, Level: c.Level, Config: c, readable: set.readable, redactor: set.Config.Redactor}
	var scope expr.Scope
	for _, rule := range s.readable {
		scope.Scores = append(scope.Scores, rule.Name)
	}
	var whenErr, spansErr, err error
	if c.When != "" {
		s.when, whenErr = expr.CompileBool(c.When, scope)
	}
	scope.Span = c.Level == trace.LevelSpan
	if c.Spans != "" && scope.Span {
		if s.spans, spansErr = expr.CompileBool(c.Spans, scope); spansErr == nil {
			s.programs = append(s.programs, s.spans)
		}
	}

	versioned := []any{c.Level, c.Spans, *c.Pass} // the settings that Version is a hash of
	switch {
	case c.Rule != nil:
		s.Lane = RulesLane
		s.rule, err = s.newRule(*c.Rule, scope)
		err = config.Within("rule", err)
		versioned = append(versioned, ruleSettings(*c.Rule))
		if c.Rule.NoPII {
			versioned = append(versioned, set.Config.Privacy.Patterns)
		}
	case c.Webhook != nil:
		s.Lane = "webhook-" + c.Name
		s.webhook, err = newWebhook(*c.Webhook, *c.Pass)
		err = config.Within("webhook", err)
		versioned = append(versioned, c.Webhook.URL, c.Webhook.Version)
	case c.Judge != nil && set.models[c.Judge.Model] != nil:
		s.Lane, s.Model = "model-"+c.Judge.Model, set.models[c.Judge.Model]
		if s.Judge, err = judge.New(*c.Judge, s.Model, set.cache, scope, set.Config.Redactor); err == nil {
			versioned = append(versioned, s.Judge.Fingerprint())
			s.programs = append(s.programs, s.Judge.Programs()...)
		}
		err = config.Within("judge", err)
	}
	for _, rule := range s.readable {
		if slices.ContainsFunc(s.programs, func(p *expr.Program) bool { return p.ReadsScore(rule.Name) }) {
			versioned = append(versioned, rule.Name, rule.Version)
		}
	}
	text, _ := json.Marshal(versioned, json.Deterministic(true)) // plain settings always encode
	s.Version = fmt.Sprintf("%.6x", sha256.Sum256(text))
	if err == nil {
		err = s.checkExamples()
	}
	return s, errors.Join(config.Within("when", whenErr), config.Within("spans", spansErr), err)
}

// Kind is "rule", "judge" or "webhook".
func (s *Scorer) Kind() string {
	switch {
	case s.Config.Judge != nil:
		return "judge"
	case s.Config.Webhook != nil:
		return "webhook"
	}
	return "rule"
}

// Off says why the scorer cannot run and how to turn it on. It is empty when it can.
func (s *Scorer) Off() string {
	switch {
	case s.Model != nil:
		return s.Model.Off()
	case s.webhook != nil:
		return s.webhook.off
	}
	return ""
}

// Concurrency is how many calls of Score it takes to keep the scorer's lane busy. A rule never waits.
func (s *Scorer) Concurrency() int {
	switch {
	case s.Model != nil:
		return s.Model.Concurrency()
	case s.webhook != nil:
		return s.Config.Webhook.Concurrency
	}
	return 1
}

// withScores fills in v.Scores if the caller has not and one of the programs reads them.
func (s *Scorer) withScores(v expr.Vars, programs ...*expr.Program) expr.Vars {
	if v.Scores == nil && slices.ContainsFunc(programs, func(p *expr.Program) bool { return p != nil && p.ReadsScores() }) {
		v.Scores = ruleValues(s.readable, v.Trace)
	}
	return v
}

// Applies reports whether the scorer applies to a trace. v.Scores may be nil.
func (s *Scorer) Applies(v expr.Vars) bool { return s.objection(v) == nil }

// Eligible is Applies with a redacted reason why not.
func (s *Scorer) Eligible(v expr.Vars) (ok bool, why string) {
	if reason := s.objection(v); reason != nil {
		return false, cutReason(reason())
	}
	return true, ""
}

// objection returns nil if the scorer applies. The reason is a function since it may take a reading of the trace.
func (s *Scorer) objection(v expr.Vars) (reason func() string) {
	if v.Trace.JudgeCall {
		return func() string { return "the trace is a judge's own call" }
	}
	v = s.withScores(v, s.when, s.spans)
	if s.when != nil {
		if ok, err := s.when.Bool(v); !ok {
			return func() string { return s.whenReason(v, err) }
		}
	}
	if s.spans != nil {
		if chosen, err := s.choose(v); err == nil && len(chosen) == 0 {
			return func() string { return "spans: none matches " + s.spans.String() }
		}
	}
	return nil
}

// Score gives the score for the trace and then, at level span, one for each chosen span. It does not
// ask whether t is eligible. The error is ctx's or a *model.Postponed: any other trouble is a score.
func (s *Scorer) Score(ctx context.Context, t *trace.Trace) (scores []trace.Score, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			scores, err = []trace.Score{s.crashed(cause)}, nil
		}
	}()
	if off := s.Off(); off != "" {
		return []trace.Score{s.finish(trace.Score{Status: trace.Skipped, Reason: off})}, nil
	}
	if s.tooEarly(t) {
		return []trace.Score{s.finish(skipped("the run has not ended, and may yet do what is asked of it"))}, nil
	}
	v := s.withScores(expr.Vars{Trace: t}, s.programs...)
	if s.Level == trace.LevelSpan {
		return s.scoreSpans(ctx, v)
	}
	whole, err := s.targetOf(ctx, v)
	if err != nil {
		return nil, err
	}
	score, err := s.scoreOne(ctx, whole)
	if err != nil {
		return nil, err
	}
	return []trace.Score{score}, nil
}

// ScoreIfEligible is Score, or a Filtered score with the reason.
func (s *Scorer) ScoreIfEligible(ctx context.Context, t *trace.Trace) ([]trace.Score, error) {
	if ok, why := s.Eligible(expr.Vars{Trace: t}); !ok {
		return []trace.Score{s.finish(trace.Score{Status: trace.Filtered, Reason: why})}, nil
	}
	scores, err := s.Score(ctx, t)
	for i := range scores {
		scores[i].Probability = 1
	}
	return scores, err
}

func (s *Scorer) scoreOne(ctx context.Context, t target) (score trace.Score, err error) {
	defer func() { // a span's call has a goroutine of its own
		if cause := recover(); cause != nil {
			score, err = s.crashed(cause), nil
		}
	}()
	switch {
	case s.Judge != nil:
		score, err = s.Judge.Score(ctx, t.Vars)
	case s.webhook != nil:
		score, err = s.webhook.score(ctx, webhookRequest{s.Name, s.Version, s.Level, t.Trace, t.Span})
		score.Label, score.Reason = cutReason(t.mask().Text(score.Label)), cutReason(t.mask().Text(score.Reason))
	default:
		score = s.rule(t.Vars)
		score.Reason = s.ruleReason(t, score)
	}
	return s.finish(score), err
}

// crashed is the score after a panic, so that one trace cannot stop the process again and again.
func (s *Scorer) crashed(cause any) trace.Score {
	return s.finish(errored("the scorer crashed: %v", cause))
}

func (s *Scorer) finish(score trace.Score) trace.Score {
	score.Scorer, score.Version, score.Level = s.Name, s.Version, s.Level
	if score.Status == trace.OK {
		score.Passed = new(*score.Value >= *s.Config.Pass)
	}
	if !score.Failed() {
		score.Fault = ""
	}
	return score
}

func passed(reason string) trace.Score {
	return trace.Score{Status: trace.OK, Value: new(1.0), Reason: reason}
}

func failed(spanID, format string, args ...any) trace.Score {
	return trace.Score{Status: trace.OK, Value: new(0.0), SpanID: spanID, Reason: fmt.Sprintf(format, args...)}
}

// skipped is for a trace that the scorer does not apply to.
func skipped(format string, args ...any) trace.Score {
	return trace.Score{Status: trace.Skipped, NotApplicable: true, Reason: fmt.Sprintf(format, args...)}
}

func errored(format string, args ...any) trace.Score {
	return trace.Score{Status: trace.Errored, Reason: fmt.Sprintf(format, args...)}
}

// unscored is the result when an expression gave no value.
func unscored(err error) trace.Score {
	if _, ok := errors.AsType[*expr.AbsentError](err); ok {
		return skipped("%v", err)
	}
	return errored("%v", err)
}

// Budget says in words how many traces a scorer sees.
func (s *Scorer) Budget() string {
	var text string
	switch sample := s.Config.Sample; {
	case sample == nil:
		return "every eligible trace"
	case sample.Rate != nil:
		text = fmt.Sprintf("%.4g%% of eligible traces", *sample.Rate*100)
	case sample.PerHour > 0:
		text = fmt.Sprintf("%g traces an hour", sample.PerHour)
	default:
		text = "what its model allows"
	}
	if s.Model != nil {
		if m := s.Model.Config(); m.USDPerDay > 0 {
			text += ", within " + format.USD(m.USDPerDay) + " a day"
		} else if m.TokensPerDay > 0 {
			text += fmt.Sprintf(", within %d tokens a day", m.TokensPerDay)
		}
	}
	return text
}
