package judge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
)

// Examples returns the judge's own examples, or else those of the library rubric that it uses.
func (j *Judge) Examples() []config.Example { return j.examples }

// CheckExample reports what would keep an example from ever meeting its expectation.
func (j *Judge) CheckExample(e config.Example) error {
	var names []string
	for _, in := range j.inputs {
		names = append(names, in.name)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Inputs)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("the judge has no input %q; it has %s", name, strings.Join(names, ", "))
		}
	}
	expectations := append([]string{"pass", "fail"}, j.Choices()...)
	if !slices.Contains(expectations, e.Expect) {
		return fmt.Errorf("expect is %q, and must be one of %s", e.Expect, strings.Join(expectations, ", "))
	}
	return nil
}

// ScoreExample is Score on an example's run. Inputs that the example gives by name stand in for
// their expressions.
func (j *Judge) ScoreExample(ctx context.Context, e config.Example) (trace.Score, error) {
	v := expr.Vars{Trace: e.Trace()}
	if j.scope.Span {
		v.Span = &trace.Span{Name: e.Name, Kind: trace.KindOther, Input: e.Input, Output: e.Output}
	}
	return j.score(ctx, v, e.Inputs)
}
