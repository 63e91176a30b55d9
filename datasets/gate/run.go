package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/replay"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// ExpectedAttribute is the trace attribute under which scorers find a case's expected answer.
const ExpectedAttribute = "tracegrade.expected"

// turn is all that the gate saw a candidate do about a case.
type turn struct {
	answer   string
	calls    []replay.Call
	measures *datasets.Measures // nil unless the gate ran the model itself
	spans    *trace.Trace       // nil if the candidate sent no whole trace
}

// trace returns what scorers see: the case's conversation as history, and then the turn.
func (u turn) trace(c *datasets.Case, n *normalize.Normalizer) *trace.Trace {
	t := cmp.Or(u.spans, &trace.Trace{TraceID: c.ID, Documents: c.Documents, Attributes: map[string]string{}})
	t.Input, t.Output, t.EarlierCalls = c.Input, u.answer, c.EarlierCalls()
	if c.Source.TraceID == "" { // written by hand, so nothing divides its conversation into runs
		t.EarlierCalls = c.HistoryCalls()
	}
	if len(t.Tools) == 0 {
		t.Tools = c.Tools
	}
	if len(t.Messages) == 0 || len(u.calls) > 0 {
		t.Messages = slices.Clone(c.Conversation())
		t.History = len(t.Messages)
		if t.Messages[0].Role == trace.RoleSystem {
			t.System = cmp.Or(t.System, t.Messages[0].Content)
		}
		addCalls(t, u.calls, n)
	} else {
		t.History = givenMessages(t.Messages, c)
	}
	if last := t.Messages[len(t.Messages)-1]; len(t.Messages) == t.History || last.Role != trace.RoleAssistant || strings.TrimSpace(last.Content) != strings.TrimSpace(u.answer) {
		t.Messages = append(t.Messages, trace.Message{Role: trace.RoleAssistant, Content: u.answer})
	}
	countCalls(t)
	if m := u.measures; m != nil {
		t.ModelCalls, t.InputTokens, t.OutputTokens, t.CostUSD = m.ModelCalls, m.InputTokens, m.OutputTokens, m.CostUSD
		t.DurationMS, t.FinishReason, t.Error = m.DurationMS, m.FinishReason, m.Error
	}
	source := &c.Source
	t.Service, t.Agent, t.Environment = cmp.Or(source.Service, t.Service), cmp.Or(source.Agent, t.Agent), cmp.Or(source.Environment, t.Environment)
	if c.Expected != "" {
		t.Attributes[ExpectedAttribute] = c.Expected
	}
	return t
}

// givenMessages returns how many of the messages in a candidate's trace are the case's: those up to
// its request or, where the candidate reworded that, those before the first that a span produced.
func givenMessages(messages []trace.Message, c *datasets.Case) int {
	given := c.Conversation()
	request := given[len(given)-1]
	for i, m := range slices.Backward(messages) {
		if m.Role == request.Role && m.Content == request.Content {
			return i + 1
		}
	}
	return max(0, slices.IndexFunc(messages, func(m trace.Message) bool { return m.Role == trace.RoleAssistant && m.SpanID != "" }))
}

// addCalls puts replayed calls into a trace, in place of what the candidate's own spans say of the same tools.
func addCalls(t *trace.Trace, calls []replay.Call, n *normalize.Normalizer) {
	replayed := map[string]bool{}
	for _, call := range calls {
		replayed[call.Name] = true
	}
	t.ToolCalls = slices.DeleteFunc(t.ToolCalls, func(call trace.ToolCall) bool { return replayed[call.Name] })
	t.Spans = slices.DeleteFunc(t.Spans, func(s trace.Span) bool { return s.Kind == trace.KindTool && replayed[s.Tool] })
	for i, call := range calls {
		use := trace.ToolCall{ID: fmt.Sprint("replayed_", i+1), SpanID: fmt.Sprintf("%016x", i+1), Name: call.Name, Arguments: call.Arguments, Result: call.Result}
		if call.Error {
			use.Error, use.ErrorMessage, use.Result = true, call.Result, ""
		}
		if j := slices.IndexFunc(t.Tools, func(tool trace.Tool) bool { return tool.Name == call.Name && tool.Parameters != "" }); j >= 0 {
			use.Invalid = n.CheckArguments(t.Tools[j].Parameters, call.Arguments)
		}
		span := trace.Span{
			SpanID: use.SpanID, Name: "execute_tool " + use.Name, Kind: trace.KindTool, Tool: use.Name,
			Input: use.Arguments, Error: use.Error, ErrorMessage: use.ErrorMessage,
		}
		if call.Recorded {
			span.Output = use.Result
		}
		t.ToolCalls, t.Spans = append(t.ToolCalls, use), append(t.Spans, span)
		t.Messages = append(t.Messages,
			trace.Message{Role: trace.RoleAssistant, ToolCalls: []trace.ToolRequest{{ID: use.ID, Name: use.Name, Arguments: use.Arguments}}},
			trace.Message{Role: trace.RoleTool, ToolCallID: use.ID, Name: use.Name, Content: call.Result, SpanID: use.SpanID})
	}
}

// countCalls sets the counts of a trace's calls. To repeat a call of the history is a repeat too.
func countCalls(t *trace.Trace) {
	made := map[[2]string]bool{}
	repeats := func(call trace.ToolCall) bool {
		key := [2]string{call.Name, normalize.CanonicalJSON(call.Arguments)}
		before := made[key]
		made[key] = call.Arguments != ""
		return before
	}
	t.EarlierCalls = slices.Clone(t.EarlierCalls)
	for i, call := range t.EarlierCalls {
		t.EarlierCalls[i].Repeated = repeats(call)
	}
	t.ToolErrors, t.RepeatedCalls, t.InvalidArguments = 0, 0, 0
	for i := range t.ToolCalls {
		call := &t.ToolCalls[i]
		if call.Repeated = repeats(*call); call.Repeated {
			t.RepeatedCalls++
		}
		if call.Error {
			t.ToolErrors++
		}
		if call.Invalid != "" {
			t.InvalidArguments++
		}
	}
}

// asSession returns a run as a scorer of whole conversations sees it: the calls of earlier runs count too.
func asSession(t *trace.Trace, c *datasets.Case) *trace.Trace {
	session := *t
	session.EarlierCalls, session.ToolCalls = c.HistoryCalls(), slices.Clone(t.ToolCalls)
	countCalls(&session)
	return &session
}

// IdleAnswer is what an agent says that does nothing.
const IdleAnswer = "Is there anything else I can help with?"

// idleRun is the quick, cheap run of an agent that does nothing.
func idleRun(c *datasets.Case, n *normalize.Normalizer) *trace.Trace {
	measures := &datasets.Measures{ModelCalls: 1, InputTokens: new(int64(1)), OutputTokens: new(int64(1)), CostUSD: new(0.0), DurationMS: 1, FinishReason: "stop"}
	return turn{answer: IdleAnswer, measures: measures}.trace(c, n)
}

// RecordedRun is the failing turn as the gate would see it, if a candidate did just the same again.
func RecordedRun(c *datasets.Case, n *normalize.Normalizer) *trace.Trace {
	recorded := turn{answer: c.Source.Output}
	for _, call := range c.TurnCalls() {
		recorded.calls = append(recorded.calls, replay.Call{
			Name: call.Name, Arguments: call.Arguments, Result: cmp.Or(call.Result, call.ErrorMessage), Error: call.Error, Recorded: true,
		})
	}
	if c.Source.Turn != nil {
		recorded.measures = c.Source.Turn.Measures
	}
	t := recorded.trace(c, n)
	if blamed := c.Source.BlamedSpan; blamed != nil { // it has the times and costs that the others lack
		t.Spans = append(t.Spans, *blamed)
	}
	return t
}
