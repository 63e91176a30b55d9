package scorers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// onCalls gives a test the tool calls of its target. A trace with no content and no tool spans does
// not show whether tools were called, and is skipped.
func onCalls(test func(calls []trace.ToolCall, t *trace.Trace) trace.Score) rule {
	return func(v expr.Vars) trace.Score {
		t, calls := v.Trace, v.Trace.ToolCalls
		if v.Span != nil {
			calls = nil
			for i := range t.ToolCalls {
				if t.ToolCalls[i].SpanID == v.Span.SpanID {
					calls = append(calls, t.ToolCalls[i])
				}
			}
			if calls == nil {
				return skipped("the span is not a tool call")
			}
		}
		if len(calls) == 0 && len(t.Messages) == 0 && t.Input == "" && t.Output == "" {
			return skipped("trace.tool_calls is absent: the trace has neither messages nor tool spans")
		}
		return test(calls, t)
	}
}

func noToolErrors(c config.Rule) rule {
	return onCalls(func(calls []trace.ToolCall, t *trace.Trace) trace.Score {
		var first *trace.ToolCall
		errs, worked := 0, map[string]bool{}
		for i := len(calls) - 1; i >= 0; i-- {
			if call := &calls[i]; call.Error && !worked[call.Name] {
				first, errs = call, errs+1
			} else if c.AllowRecovered && !call.Unknown {
				worked[call.Name] = true
			}
		}
		switch {
		case first != nil:
			return failed(first.SpanID, "%d of %d tool calls failed, first %s: %s", errs, len(calls), first.Name,
				cmp.Or(first.ErrorMessage, first.Result, "no message"))
		case t.LacksToolOutcomes():
			return skipped("the outcome of every tool call is absent")
		case c.AllowRecovered:
			return passed("no tool's last call failed")
		}
		return passed("no tool call failed")
	})
}

func validToolArguments(config.Rule) rule {
	return onCalls(func(calls []trace.ToolCall, t *trace.Trace) trace.Score {
		checked := 0
		for _, call := range calls {
			if call.Invalid != "" {
				return failed(call.SpanID, "the arguments of %s are not valid: %s", call.Name, call.Invalid)
			}
			if call.Arguments != "" && slices.ContainsFunc(t.Tools, func(tool trace.Tool) bool { return tool.Name == call.Name && tool.Parameters != "" }) {
				checked++
			}
		}
		if len(calls) == 0 {
			return passed("no tool was called")
		} else if checked == 0 {
			return skipped("the arguments or the schemas of the tools that were called are absent")
		}
		return passed(fmt.Sprintf("%d of %d tool calls have a schema, and fit it", checked, len(calls)))
	})
}

// noRetryLoop fails a run that goes on with no progress: the same call with the same outcome, or one
// tool failing again and again. Polling whose result changes is progress.
func noRetryLoop(c config.Rule) rule {
	attempts := cmp.Or(c.MaxAttempts, 2)
	type attempt struct{ name, arguments, result string }
	return onCalls(func(calls []trace.ToolCall, t *trace.Trace) trace.Score {
		all := slices.Concat(t.EarlierCalls, calls) // earlier calls count towards a loop, but only a new one is to blame
		repeats := 0
		for i := range all {
			if all[i].Repeated {
				repeats++
			}
		}
		same, failures := map[attempt]int{}, map[string]int{}
		for i, call := range all {
			isNew := i >= len(t.EarlierCalls)
			if !call.Error {
				delete(failures, call.Name)
			} else if failures[call.Name]++; failures[call.Name] > attempts && isNew {
				return failed(call.SpanID, "%s failed %d times in a row", call.Name, failures[call.Name])
			}
			if repeats < attempts {
				continue
			}
			key := attempt{call.Name, normalize.CanonicalJSON(call.Arguments), call.Result}
			if same[key]++; same[key] > attempts && isNew {
				return failed(call.SpanID, "%s was called %d times with the same arguments and result", call.Name, same[key])
			}
		}
		if t.LacksToolArguments() {
			return skipped("the arguments of every tool call are absent")
		}
		return passed("no tool call was retried in a loop")
	})
}

func hasCall(calls []trace.ToolCall, name string) bool {
	return slices.ContainsFunc(calls, func(call trace.ToolCall) bool { return call.Name == name })
}

func requiredTools(c config.Rule) rule {
	all := "called " + strings.Join(c.RequiredTools, ", ")
	return onCalls(func(calls []trace.ToolCall, t *trace.Trace) trace.Score {
		missing := slices.DeleteFunc(slices.Clone(c.RequiredTools), func(name string) bool { return hasCall(calls, name) || hasCall(t.EarlierCalls, name) })
		if len(missing) > 0 {
			return failed(answerSpan(t), "never called %s", strings.Join(missing, ", "))
		}
		return passed(all)
	})
}

func forbiddenTools(c config.Rule) rule {
	none := "never called " + strings.Join(c.ForbiddenTools, ", ")
	return onCalls(func(calls []trace.ToolCall, _ *trace.Trace) trace.Score {
		for _, call := range calls {
			if slices.Contains(c.ForbiddenTools, call.Name) {
				return failed(call.SpanID, "called %s, which is forbidden", call.Name)
			}
		}
		return passed(none)
	})
}

// toolOrder lets a listed tool be called only after all those before it. It requires none of them.
func toolOrder(c config.Rule) rule {
	kept := "no call broke the order " + strings.Join(c.ToolOrder, ", ")
	return onCalls(func(calls []trace.ToolCall, t *trace.Trace) trace.Score {
		reached := 0
		for reached < len(c.ToolOrder) && hasCall(t.EarlierCalls, c.ToolOrder[reached]) {
			reached++
		}
		for _, call := range calls {
			switch step := slices.Index(c.ToolOrder[reached:], call.Name); {
			case step == 0:
				reached++
			case step > 0 && !slices.Contains(c.ToolOrder[:reached], call.Name):
				return failed(call.SpanID, "called %s before %s", call.Name, c.ToolOrder[reached])
			}
		}
		return passed(kept)
	})
}
