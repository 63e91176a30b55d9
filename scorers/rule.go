package scorers

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
)

// A rule is a pure function of the trace. It sets Status, Value, Reason and SpanID.
type rule func(expr.Vars) trace.Score

// A check is one key under `rule`. It has one of text and run, unless it is expr.
type check struct {
	text      func(config.Rule, *redact.Redactor) (textRule, error)
	run       func(config.Rule) rule
	options   []string
	wholeOnly bool // it means nothing for one span
	quotes    bool // the reason for a failure holds text of the trace
}

var textOptions = []string{"of", "ignore_case"}

var checks = map[string]check{
	"expr":         {},
	"contains":     {text: contains, options: textOptions},
	"contains_any": {text: containsAny, options: textOptions},
	"not_contains": {text: notContains, options: textOptions},
	"equals":       {text: equals, options: textOptions},
	"regex":        {text: matches, options: textOptions},
	"not_regex":    {text: matches, options: textOptions},
	"valid_json":   {text: validJSON, options: []string{"of"}},
	"json_schema":  {text: jsonSchema, options: []string{"of"}, quotes: true},
	"length":       {text: length, options: []string{"of"}},
	"no_refusal":   {text: noRefusal, options: []string{"of"}},
	"no_pii":       {text: noPII, options: []string{"of", "kinds", "allow_from_user"}},

	"no_tool_errors":       {run: noToolErrors, options: []string{"allow_recovered"}, quotes: true},
	"valid_tool_arguments": {run: validToolArguments, quotes: true},
	"no_retry_loop":        {run: noRetryLoop, options: []string{"max_attempts"}, wholeOnly: true},
	"required_tools":       {run: requiredTools, wholeOnly: true},
	"forbidden_tools":      {run: forbiddenTools},
	"tool_order":           {run: toolOrder, wholeOnly: true},
	"max_cost_usd":         {run: maxCost},
	"max_latency":          {run: maxLatency},
	"max_tokens":           {run: maxTokens},
	"not_cut_off":          {run: notCutOff, wholeOnly: true},
}

// ruleSettings returns what is set in a rule, by key. A key that is added later changes no version.
func ruleSettings(c config.Rule) map[string]any {
	settings := map[string]any{}
	for field, value := range reflect.ValueOf(c).Fields() {
		if !value.IsZero() {
			settings[field.Tag.Get("yaml")] = value.Interface()
		}
	}
	return settings
}

// checksIn returns the keys of the checks that are set in a rule.
func checksIn(c config.Rule) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ruleSettings(c))), func(key string) bool {
		_, ok := checks[key]
		return !ok
	})
}

func (s *Scorer) newRule(c config.Rule, scope expr.Scope) (rule, error) {
	names := checksIn(c)
	if len(names) == 0 {
		return nil, errors.New("the rule has no check that is on: false, 0 and [] are off. Use one of " +
			strings.Join(slices.Sorted(maps.Keys(checks)), ", "))
	} else if len(names) > 1 {
		return nil, config.Fieldf(names[1], "a rule has one check, and this one also has %s; make it a scorer of its own", names[0])
	}
	name, kind := names[0], checks[names[0]]
	var errs []error
	for key, value := range ruleSettings(c) {
		if v := reflect.ValueOf(value); v.CanInt() && v.Int() < 0 || v.CanFloat() && v.Float() < 0 {
			errs = append(errs, config.Fieldf(key, "must be above zero"))
		} else if key != name && !slices.Contains(kind.options, key) {
			errs = append(errs, config.Fieldf(key, "is not an option of %s", name))
		}
	}
	if kind.wholeOnly && scope.Span {
		errs = append(errs, config.Fieldf(name, "looks at the whole run, so it cannot have `level: span`"))
	}

	s.quotes = kind.quotes
	var r rule
	var err error
	switch {
	case kind.run != nil:
		r, s.checksRun = kind.run(c), true
	case kind.text != nil:
		r, err = s.newTextRule(c, name, scope)
	default:
		r, err = s.newExprRule(c.Expr, scope)
		err = config.Within(name, err)
	}
	return r, errors.Join(append(errs, err)...)
}

func (s *Scorer) newExprRule(source string, scope expr.Scope) (rule, error) {
	p, err := expr.CompileNumber(source, scope)
	if err != nil {
		return nil, err
	}
	s.programs = append(s.programs, p)
	isTrue := p.String() + " is true"
	return func(v expr.Vars) trace.Score {
		value, err := p.Number(v)
		switch {
		case err != nil:
			return unscored(err)
		case value < 0 || value > 1:
			return errored("%s, and a score is from 0 to 1", explain(p, v, number(value)))
		case value == 1 && p.IsCondition():
			return passed(isTrue)
		}
		score := trace.Score{Status: trace.OK, Value: &value}
		if p.IsCondition() {
			score.Reason = isFalse(p, v)
		} else {
			score.Reason = explain(p, v, number(value))
		}
		if value < *s.Config.Pass && v.Span == nil {
			score.SpanID = blame(p, v.Trace)
		}
		return score
	}, nil
}

func number(n float64) string { return strconv.FormatFloat(n, 'g', 4, 64) }

func isFalse(p *expr.Program, v expr.Vars) string { return explain(p, v, "false") }

func explain(p *expr.Program, v expr.Vars, result string) string {
	reason := p.String() + " is " + result
	if facts := p.Explain(v); facts != "" && facts != reason {
		reason += ": " + facts
	}
	return reason
}

// blame names the span behind the first field that an expression reads and that has one.
func blame(p *expr.Program, t *trace.Trace) string {
	callSpan := func(is func(trace.ToolCall) bool) string {
		if i := slices.IndexFunc(t.ToolCalls, is); i >= 0 {
			return t.ToolCalls[i].SpanID
		}
		return ""
	}
	for _, field := range p.Fields() {
		var id string
		switch field {
		case "tool_errors":
			id = callSpan(func(c trace.ToolCall) bool { return c.Error })
		case "repeated_calls":
			id = callSpan(func(c trace.ToolCall) bool { return c.Repeated })
		case "invalid_arguments":
			id = callSpan(func(c trace.ToolCall) bool { return c.Invalid != "" })
		case "error", "error_message", "timed_out":
			id = t.FirstFailedSpan
		case "output", "finish_reason":
			id = answerSpan(t)
		}
		if id != "" {
			return id
		}
	}
	return ""
}

// answerSpan returns the span that produced the final answer.
func answerSpan(t *trace.Trace) string {
	for _, m := range slices.Backward(t.Messages) {
		if m.Role == trace.RoleAssistant && m.SpanID != "" && m.Content == t.Output {
			return m.SpanID
		}
	}
	for i := len(t.Spans) - 1; i >= 0; i-- {
		if t.Spans[i].Kind == trace.KindModel {
			return t.Spans[i].SpanID
		}
	}
	return ""
}
