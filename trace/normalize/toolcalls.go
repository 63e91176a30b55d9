package normalize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// toolCall is one use of a tool, pieced together from up to three records of it.
type toolCall struct {
	trace.ToolRequest
	asker  *turn // the model's request
	span   *node // the tool's run
	answer *turn // the result as the model was given it
}

// repeatedResult marks a second answer to one request, such as an old result that was shortened.
var repeatedResult = new(toolCall)

// findToolCalls lists this run's uses of tools. Those in the history that the run started from
// belong to earlier runs, and are left out.
func (r *run) findToolCalls(c *conversation) []*toolCall {
	r.inferRequests()
	calls := pairResults(c.turns)
	var spans []*node
	for _, n := range r.byStart {
		if n.Kind == trace.KindTool {
			spans = append(spans, n)
		}
	}
	spans = pairByID(calls, spans)
	calls = slices.DeleteFunc(calls, func(call *toolCall) bool { return call.span == nil && call.asker.from == nil })
	for _, n := range pairByName(calls, spans) {
		calls = append(calls, &toolCall{span: n})
	}
	slices.SortStableFunc(calls, func(a, b *toolCall) int { return a.time().Compare(b.time()) })

	paused := slices.Contains(r.Flags, dialect.FlagPaused)
	r.ToolCalls = make([]trace.ToolCall, len(calls))
	for i, call := range calls {
		if n := call.span; paused && n != nil && n.Output == "" && !n.Failed && call.answer == nil {
			n.Paused = true // some libraries mark only the run
		}
		use := call.resolve()
		r.ToolCalls[i] = use
		if use.Error {
			r.ToolErrors++
		}
		// Calls that were asked for together cannot be a reaction to each other's results.
		if i > 0 && foundNothing(r.ToolCalls[i-1]) && r.ToolCalls[i-1].Name != use.Name &&
			(call.asker == nil || call.asker != calls[i-1].asker) {
			r.ToolSwitches++
		}
	}
	return calls
}

// inferRequests completes the replies that are known to have asked for tools, but not for which,
// with the tools that ran next.
func (r *run) inferRequests() {
	var asker *turn
	for _, n := range r.byStart {
		switch {
		case n.Kind == trace.KindModel:
			asker = nil
			if n.FinishReason == "tool_calls" && len(n.replies) == 1 && len(n.replies[0].ToolCalls) == 0 {
				asker = n.replies[0]
			}
		case n.Kind == trace.KindTool && asker != nil:
			asker.ToolCalls = append(asker.ToolCalls, trace.ToolRequest{ID: n.ToolCallID, Name: n.Tool, Arguments: n.Input})
			asker.inferred = true
		}
	}
}

// time is when the call was asked for or, if no model call here asked, when it ran.
func (c *toolCall) time() time.Time {
	if c.asker != nil && c.asker.from != nil {
		return c.asker.from.raw.Start
	}
	return c.span.raw.Start
}

// resolve merges the records of a call. The request has the arguments as the model wrote them, and
// the span has the result before the application reworded it.
func (c *toolCall) resolve() trace.ToolCall {
	use := trace.ToolCall{ID: c.ID, Name: c.Name, Arguments: c.Arguments}
	if n := c.span; n != nil {
		use.ID, use.Name, use.Arguments = cmp.Or(use.ID, n.ToolCallID), cmp.Or(use.Name, n.Tool), cmp.Or(use.Arguments, n.Input)
		use.Result, use.Error, use.ErrorMessage, use.SpanID = n.Output, n.Failed, n.ErrorMessage, n.raw.SpanID
	}
	var told string
	if c.answer != nil {
		told = c.answer.Content
		use.Result, use.Error = cmp.Or(use.Result, told), use.Error || c.answer.Failed
	}
	if (c.span != nil && c.span.Paused) || dialect.AsksForApproval(use.Result) {
		use.Result, use.Error, use.ErrorMessage, use.Unknown = "", false, "", true
		return use
	}
	reported := dialect.ErrorIn(use.Result)
	if use.Error = use.Error || reported != ""; use.Error {
		use.ErrorMessage, use.Result = cmp.Or(use.ErrorMessage, reported, use.Result), ""
		if c.span != nil {
			c.span.Failed, c.span.ErrorMessage = true, use.ErrorMessage
		}
	}
	// With content capture off, a result's message is there but says nothing.
	use.Unknown = c.span == nil && !use.Error && (c.answer == nil || (told == "" && c.Arguments == ""))
	return use
}

// message completes the message that carries the call's result.
func (c *toolCall) message(m trace.Message) trace.Message {
	m.Name, m.ToolCallID = cmp.Or(c.Name, m.Name), cmp.Or(m.ToolCallID, c.ID)
	if c.span != nil {
		m.Content, m.SpanID = cmp.Or(m.Content, c.span.Output, c.span.ErrorMessage), c.span.raw.SpanID
	}
	return m
}

// foundNothing reports whether a call worked and gave an empty result, such as {"hits": [], "total": 0}.
func foundNothing(call trace.ToolCall) bool {
	if call.Error || call.Unknown || call.Arguments == "" {
		return false
	}
	result := strings.TrimSpace(call.Result)
	if !strings.HasPrefix(result, "{") || !strings.Contains(result, "[]") {
		return slices.Contains([]string{"", "[]", "{}", "null", "None"}, result)
	}
	empty := true
	gjson.Parse(result).ForEachRaw(func(_, member string) bool {
		empty = member == "[]" || member == "null" || member == "0"
		return empty
	})
	return empty
}

// checkToolCalls marks the calls that repeat an earlier one and those that break their tool's schema.
func (r *run) checkToolCalls(calls []*toolCall, schemas *schemas) {
	parameters := make(map[string]string, len(r.Tools))
	for _, tool := range r.Tools {
		parameters[tool.Name] = tool.Parameters
	}
	uses := map[string]int{}
	for _, call := range r.ToolCalls {
		uses[call.Name]++
	}
	seen := map[[2]string]bool{}
	budget := schemaSteps
	for i := range r.ToolCalls {
		call := &r.ToolCalls[i]
		if call.Arguments == "" {
			continue
		}
		if uses[call.Name] > 1 {
			key := [2]string{call.Name, canonical(call.Arguments)}
			if call.Repeated = seen[key]; call.Repeated {
				r.RepeatedCalls++
			}
			seen[key] = true
		}
		// Only the model's own request is checked: a span may hold the arguments cut or reworded.
		if schema := parameters[call.Name]; schema != "" && calls[i].Arguments != "" && !calls[i].asker.inferred {
			fault, checked := schemas.check(schema, call.Arguments, &budget)
			if fault == notJSON && call.SpanID != "" && !call.Error {
				fault, checked = "", false // the tool could read them, so they were cut on the way here
			}
			if call.Invalid = fault; fault != "" {
				r.InvalidArguments++
			}
			if !checked {
				r.flag(FlagUnchecked)
			}
		}
	}
}

// canonical returns JSON in one spelling, whatever its spacing, escapes and order of keys.
func canonical(text string) string {
	v := jsontext.Value(text)
	if err := v.Format(jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true)); err != nil {
		return text
	}
	return string(v)
}
