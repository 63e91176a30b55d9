package scorers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
)

// maxCalls is how many spans of one trace go to a judge or a webhook. A budget counts traces, so
// without it one runaway trace would be an open bill.
const maxCalls = 50

// choose returns the indexes of the spans to score. One that lacks a fact that `spans` needs does not match.
func (s *Scorer) choose(v expr.Vars) ([]int, error) {
	var chosen []int
	for i := range v.Trace.Spans {
		if v.Span = &v.Trace.Spans[i]; s.spans != nil {
			ok, err := s.spans.Bool(v)
			if _, absent := errors.AsType[*expr.AbsentError](err); err != nil && !absent {
				return nil, fmt.Errorf("spans: %w", err)
			} else if !ok {
				continue
			}
		}
		chosen = append(chosen, i)
	}
	return chosen, nil
}

// Targets returns what Score would score: the trace, or else each of its chosen spans.
func (s *Scorer) Targets(t *trace.Trace) []expr.Vars {
	v := s.withScores(expr.Vars{Trace: t}, s.programs...)
	if s.Level != trace.LevelSpan {
		return []expr.Vars{v}
	}
	chosen, _ := s.choose(v) // Score reports it
	return s.targets(v, chosen)
}

func (s *Scorer) targets(v expr.Vars, chosen []int) []expr.Vars {
	if s.rule == nil {
		chosen = chosen[:min(len(chosen), maxCalls)]
	}
	targets := make([]expr.Vars, len(chosen))
	for i, index := range chosen {
		v.Span = &v.Trace.Spans[index]
		targets[i] = v
	}
	return targets
}

func (s *Scorer) scoreSpans(ctx context.Context, v expr.Vars) ([]trace.Score, error) {
	chosen, err := s.choose(v)
	if err != nil {
		return []trace.Score{s.finish(errored("%s", cutReason(s.redactor.LearnLocally(v.Trace).Text(err.Error()))))}, nil
	}
	whole, err := s.targetOf(ctx, v)
	if err != nil {
		return nil, err
	}
	targets := s.targets(whole.Vars, chosen)
	scores := make([]trace.Score, 1+len(targets))
	var calls errgroup.Group // the model and the webhook have limits of their own
	for i, one := range targets {
		run := func() (err error) {
			score := &scores[1+i]
			*score, err = s.scoreOne(ctx, target{one, whole.mask})
			if score.Target = one.Span.SpanID; score.Failed() {
				score.SpanID = cmp.Or(score.SpanID, score.Target)
			}
			return err
		}
		if s.rule == nil {
			calls.Go(run)
		} else if err := run(); err != nil {
			return nil, err
		}
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	scores[0] = s.finish(worst(scores[1:]))
	if len(targets) < len(chosen) {
		scores[0].Reason += fmt.Sprintf(" (only the first %d of %d spans were scored)", len(targets), len(chosen))
	}
	return scores, nil
}

// worst gives the trace the score of its worst span: a failure, or else a missing verdict, or else the lowest pass.
// Its tokens and cost are the sum over all the spans.
func worst(spans []trace.Score) trace.Score {
	if len(spans) == 0 {
		return skipped("the trace has no span to score")
	}
	rank := func(s *trace.Score) float64 {
		switch {
		case s.Failed():
			return *s.Value
		case s.Status != trace.OK && !s.NotApplicable:
			return 2
		case s.Status == trace.OK:
			return 3 + *s.Value
		}
		return 5
	}
	whole := spans[0]
	var usage *trace.JudgeCall
	for i := range spans {
		if rank(&spans[i]) < rank(&whole) {
			whole = spans[i]
		}
		call := spans[i].Judge
		if call == nil {
			continue
		}
		if usage == nil {
			usage = &trace.JudgeCall{Model: call.Model, Cached: true}
		}
		usage.InputTokens += call.InputTokens
		usage.OutputTokens += call.OutputTokens
		usage.Cached, usage.Truncated = usage.Cached && call.Cached, usage.Truncated || call.Truncated
		if call.CostUSD != nil {
			usage.CostUSD = new(*cmp.Or(usage.CostUSD, new(0.0)) + *call.CostUSD)
		}
	}
	whole.Target, whole.Judge = "", usage
	return whole
}
