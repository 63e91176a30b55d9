package normalize

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
)

// pairResults returns every request in the conversation, each with its result. A result whose id
// no request has answers an open request of the assistant's turn before it.
func pairResults(turns []*turn) (calls []*toolCall) {
	byID := map[string][]*toolCall{}
	answered := map[string]bool{}
	for _, t := range turns {
		if t.ToolCallID != "" {
			answered[t.ToolCallID] = true
		}
	}
	open := map[*turn][]*toolCall{}
	for _, t := range turns {
		for _, request := range slices.Backward(t.ToolCalls) {
			call := &toolCall{ToolRequest: request, asker: t}
			t.calls = append(t.calls, call)
			if request.ID != "" {
				byID[request.ID] = append(byID[request.ID], call)
			}
		}
		slices.Reverse(t.calls)
		calls = append(calls, t.calls...)
		for _, call := range t.calls {
			if !answered[call.ID] {
				open[t] = append(open[t], call)
			}
		}
		if t.Role != trace.RoleTool {
			continue
		}
		// Some providers give the same id in every turn, so the latest request with it is taken.
		if stack, known := byID[t.ToolCallID]; len(stack) > 0 {
			t.call, byID[t.ToolCallID] = stack[len(stack)-1], stack[:len(stack)-1]
		} else if known {
			t.call = repeatedResult
			continue
		} else if waiting := open[t.asker]; len(waiting) > 0 {
			i := likeliest(waiting, t)
			t.call = waiting[i]
			copy(waiting[1:], waiting[:i])
			open[t.asker] = waiting[1:]
		}
		if t.call != nil {
			t.call.answer = t
		}
	}
	return calls
}

// likeliest chooses the request for a result by its id's ending, as in fc_7 and call_7, or else by
// its tool's name, or else by order.
func likeliest(requests []*toolCall, result *turn) int {
	requests = requests[:min(len(requests), maxAtOnce)]
	if _, ending, _ := strings.Cut(result.ToolCallID, "_"); ending != "" {
		if i := slices.IndexFunc(requests, func(c *toolCall) bool { return strings.HasSuffix(c.ID, "_"+ending) }); i >= 0 {
			return i
		}
	}
	return max(slices.IndexFunc(requests, func(c *toolCall) bool { return c.Name == result.Name }), 0)
}

// pairByID gives requests the spans that have their id, and returns the spans that are left.
func pairByID(calls []*toolCall, spans []*node) []*node {
	byID := map[string][]*toolCall{}
	for _, askedInThisRun := range []bool{true, false} { // an earlier run may have used the same id
		for _, call := range calls {
			if call.ID != "" && (call.asker.from != nil) == askedInThisRun {
				byID[firstID(call.ID)] = append(byID[firstID(call.ID)], call)
			}
		}
	}
	return slices.DeleteFunc(spans, func(n *node) bool {
		id := firstID(n.ToolCallID)
		queue := byID[id]
		if len(queue) == 0 {
			return false
		}
		// Some providers give parallel calls one id, and then the arguments decide.
		if len(queue) > 1 && queue[1].asker == queue[0].asker {
			values := argumentValues(n.Input)
			i := max(0, slices.IndexFunc(queue[:min(len(queue), maxFitted)], func(call *toolCall) bool {
				return call.asker == queue[0].asker && n.mayRun(call.Name) && argumentValues(call.Arguments) == values
			}))
			queue[0], queue[i] = queue[i], queue[0]
		}
		queue[0].span, byID[id] = n, queue[1:]
		return true
	})
}

// firstID drops what some frameworks append to a call's id, as in call_7|fc_7.
func firstID(id string) string {
	id, _, _ = strings.Cut(id, "|")
	return id
}

// pairByName pairs the spans that have no known id: first those with the same arguments as a request,
// then those with the same values, and then the rest. It returns the spans that no request is left for.
func pairByName(calls []*toolCall, spans []*node) []*node {
	for _, keyOf := range []func(name, arguments string) callKey{
		func(name, arguments string) callKey { return callKey{name, canonical(arguments)} },
		func(name, arguments string) callKey { return callKey{name, argumentValues(arguments)} },
		func(name, _ string) callKey { return callKey{name: name} },
		func(_, arguments string) callKey { return callKey{arguments: argumentValues(arguments)} },
		func(name, _ string) callKey { return callKey{name: handoff.ReplaceAllString(name, "handoff")} },
	} {
		if len(spans) > 0 && slices.ContainsFunc(calls, func(call *toolCall) bool { return call.span == nil }) {
			spans = pairByKey(calls, spans, keyOf)
		}
	}
	return spans
}

type callKey struct{ name, arguments string }

// handoff matches the names of a handoff, whose span frameworks name otherwise than the model's request.
var handoff = regexp.MustCompile(`(?i)^(?:transfer_to_.*|hand_?off(?:_to_.*)?|.*\.handoff)$`)

// mayRun reports whether a span may be of the tool that was asked for. It may lack the name of the
// tool's MCP server, or have only that of a framework's method, such as Tool.__call__, or
// any name of a handoff.
func (n *node) mayRun(tool string) bool {
	return sameToolName(tool, n.Tool) || sameToolName(n.Tool, tool) || (n.Tool == n.raw.Name && strings.Contains(n.Tool, ".")) ||
		(handoff.MatchString(tool) && handoff.MatchString(n.Tool) && !strings.HasPrefix(n.Tool, "transfer_to_"))
}

// pairByKey gives each span a like request from the latest round before it that has one open. A
// retry repeats both name and arguments, so only order tells it from the first try.
func pairByKey(calls []*toolCall, spans []*node, keyOf func(name, arguments string) callKey) []*node {
	open := map[callKey][]*toolCall{}
	waiting := slices.DeleteFunc(slices.Clone(calls), func(call *toolCall) bool { return call.span != nil })
	return slices.DeleteFunc(spans, func(n *node) bool {
		for len(waiting) > 0 && !waiting[0].time().After(n.raw.Start) {
			round := 1
			for round < len(waiting) && !waiting[round].time().After(n.raw.Start) && askedTogether(waiting[round-1], waiting[round]) {
				round++
			}
			for _, call := range slices.Backward(waiting[:round]) {
				k := keyOf(call.Name, call.Arguments)
				open[k] = append(open[k], call)
			}
			waiting = waiting[round:]
		}
		k := keyOf(n.Tool, n.Input)
		stack := open[k]
		if len(stack) == 0 || !n.mayRun(stack[len(stack)-1].Name) {
			return false
		}
		i := bestFit(stack, n)
		stack[i].span = n
		open[k] = slices.Delete(stack, i, i+1)
		return true
	})
}

// maxFitted is how many requests of one round a span is compared with.
const maxFitted = 32

// bestFit chooses among the requests of the latest round, which end the stack in reverse. It takes the one whose
// values are all in the span's input, or else the one whose result the span gave, or else the first that was asked for.
func bestFit(stack []*toolCall, n *node) int {
	top := len(stack) - 1
	if top == 0 {
		return 0
	}
	gaveResult := func(call *toolCall) bool {
		return call.answer != nil && n.Output != "" && call.answer.Content == n.Output
	}
	hasValues := func(call *toolCall) bool {
		values := strings.Split(argumentValues(call.Arguments), "\x00")
		return !slices.ContainsFunc(values, func(v string) bool { return v == "" || !strings.Contains(n.Input, v) })
	}
	for _, fits := range []func(*toolCall) bool{hasValues, gaveResult} {
		for i := top; i >= 0 && top-i < maxFitted && stack[i].asker.from == stack[top].asker.from; i-- {
			if n.mayRun(stack[i].Name) && fits(stack[i]) {
				return i
			}
		}
	}
	return top
}

// askedTogether reports whether the model asked for second before it had the result of first.
func askedTogether(first, second *toolCall) bool {
	return first.asker.from == second.asker.from || first.answer == nil || first.answer.index > second.asker.index
}

// argumentValues returns the values in a call's arguments, sorted. They stay the same when a library
// wraps the arguments, passes them by position, or reduces {"city": "Oslo"} to Oslo.
func argumentValues(arguments string) string {
	if !gjson.Valid(arguments) {
		return arguments
	}
	var values []string
	var collect func(v gjson.Result, depth int)
	collect = func(v gjson.Result, depth int) {
		if v.Type != gjson.JSON || depth > 8 {
			values = append(values, v.String())
			return
		}
		v.ForEach(func(_, member gjson.Result) bool {
			collect(member, depth+1)
			return true
		})
	}
	collect(gjson.Parse(arguments), 0)
	slices.Sort(values)
	return strings.Join(values, "\x00")
}
