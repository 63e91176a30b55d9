package scorers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
)

// What an example may expect besides a label.
const (
	expectPass = "pass"
	expectFail = "fail"
)

// Examples returns the runs with known verdicts on which `check` tests the scorer.
func (s *Scorer) Examples() []config.Example {
	if s.Judge != nil {
		return slices.Concat(s.Config.Examples, s.Judge.Examples())
	}
	return s.Config.Examples
}

func (s *Scorer) checkExamples() error {
	var errs []error
	for i, e := range s.Config.Examples {
		var err error
		switch {
		case s.Judge != nil:
			err = s.Judge.CheckExample(e)
		case len(e.Inputs) > 0 && s.Config.Judge == nil:
			err = config.Fieldf("inputs", "only a judge has inputs")
		case e.Expect == "" || s.Config.Rule != nil && e.Expect != expectPass && e.Expect != expectFail:
			err = config.Fieldf("expect", "must be pass or fail")
		}
		errs = append(errs, config.Within(fmt.Sprintf("examples[%d]", i), err))
	}
	return errors.Join(errs...)
}

// RunExample scores an example, whatever the scorer's filters say, and reports whether the result
// is the expected one. At level span the example is the span. The error is as for Score.
func (s *Scorer) RunExample(ctx context.Context, e config.Example) (score trace.Score, met bool, err error) {
	if s.Judge != nil {
		score, err = s.Judge.ScoreExample(ctx, e)
		score = s.finish(score)
	} else {
		var v target
		if v, err = s.targetOf(ctx, s.withScores(expr.Vars{Trace: e.Trace()}, s.programs...)); err != nil {
			return score, false, err
		}
		if s.Level == trace.LevelSpan {
			v.Span = &trace.Span{Name: v.Trace.Name, Input: v.Trace.Input, Output: v.Trace.Output}
		}
		score, err = s.scoreOne(ctx, v)
	}
	switch {
	case err != nil || score.Status != trace.OK:
		return score, false, err
	case s.Judge != nil && slices.Contains(s.Judge.Choices(), e.Expect), e.Expect != expectPass && e.Expect != expectFail:
		return score, strings.EqualFold(score.Label, e.Expect), nil
	}
	return score, *score.Passed == (e.Expect == expectPass), nil
}
