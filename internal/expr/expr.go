// Package expr compiles and runs the CEL of filters, rules, strata and judge inputs.
// An expression reads the trace in place, under the field names of its JSON.
package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/tracegrade/tracegrade/trace"
)

// MaxSteps is how many list elements one evaluation may visit.
const MaxSteps = 1_000_000

// Vars is what an expression reads, as trace, span and scores. Its feedback comes from Trace.
type Vars struct {
	Trace  *trace.Trace
	Span   *trace.Span
	Scores map[string]float64
}

// Scope says what an expression may name besides trace and feedback.
type Scope struct {
	Span   bool
	Scores []string
}

// AbsentError means that the result depends on a fact that the trace does not have.
type AbsentError struct{ Field string }

func (e *AbsentError) Error() string { return e.Field + " is absent" }

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	source  string
	result  *types.Type
	program cel.Program
	lookups map[int64]string // the source of each selection and index, by node
	facts   []fact
	fields  []string
	scores  []string

	spanFields []string
}

// String returns the source.
func (p *Program) String() string { return p.source }

// IsCondition reports whether the result is known to be true or false.
func (p *Program) IsCondition() bool { return p.result.Kind() == types.BoolKind }

// ReadsScores reports whether Vars.Scores can change the result.
func (p *Program) ReadsScores() bool { return len(p.scores) > 0 }

// ReadsScore reports whether one scorer's value can change the result.
func (p *Program) ReadsScore(name string) bool {
	return slices.Contains(p.scores, name) || slices.Contains(p.scores, "*")
}

// Fields returns the fields of the trace that the expression reads. "*" stands for the trace as a whole.
func (p *Program) Fields() []string { return p.fields }

// SpanFields is Fields for the span that is being scored.
func (p *Program) SpanFields() []string { return p.spanFields }

// Bool evaluates a condition.
func (p *Program) Bool(v Vars) (bool, error) {
	val, err := p.eval(v)
	if err != nil {
		return false, err
	}
	b, ok := val.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the result has type %s, and must be true or false", val.Type().TypeName())
	}
	return bool(b), nil
}

// Number evaluates to a finite number. True is 1 and false is 0.
func (p *Program) Number(v Vars) (float64, error) {
	val, err := p.eval(v)
	if err != nil {
		return 0, err
	}
	switch n := val.(type) {
	case types.Bool:
		if n {
			return 1, nil
		}
		return 0, nil
	case types.Int:
		return float64(n), nil
	case types.Double:
		if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
			return 0, errors.New("division by zero")
		}
		return float64(n), nil
	}
	return 0, fmt.Errorf("the result has type %s, and must be true, false or a number", val.Type().TypeName())
}

// Text gives a string as it is, and anything else as JSON in which letters and markup are not escaped.
func (p *Program) Text(v Vars) (string, error) {
	val, err := p.eval(v)
	if err != nil {
		return "", err
	}
	return render(val)
}

func (p *Program) eval(v Vars) (ref.Val, error) {
	in := &activation{vars: v}
	val, _, err := p.program.Eval(in)
	if in.steps > MaxSteps {
		return nil, fmt.Errorf("the expression visits more than %d list elements", MaxSteps)
	}
	if err == nil {
		return val, nil
	}
	if absent, ok := errors.AsType[*AbsentError](err); ok {
		return nil, absent
	}
	// CEL does not export the type of these two errors.
	if msg := err.Error(); strings.HasPrefix(msg, "no such key") || strings.HasPrefix(msg, "index out of bounds") {
		if at, ok := val.(*types.Err); ok && p.lookups[at.NodeID()] != "" {
			return nil, &AbsentError{Field: p.lookups[at.NodeID()]}
		}
		return nil, &AbsentError{Field: "a value in " + p.source}
	}
	return nil, err
}

// stepVar is read once in every turn of a loop. Counting its reads costs far less than CEL's own
// cost tracking, and does not refuse a plain search through a long text.
const stepVar = "@step"

type activation struct {
	vars     Vars
	feedback map[string]float64
	steps    int
}

func (a *activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "trace":
		return a.vars.Trace, true
	case "span":
		if a.vars.Span == nil {
			return types.WrapErr(&AbsentError{Field: "span"}), true
		}
		return a.vars.Span, true
	case "scores":
		return a.vars.Scores, true
	case "feedback":
		if a.feedback == nil {
			a.feedback = a.vars.Trace.FeedbackValues()
		}
		return a.feedback, true
	case stepVar:
		a.steps++
		return types.Bool(a.steps <= MaxSteps), true
	}
	return nil, false
}
