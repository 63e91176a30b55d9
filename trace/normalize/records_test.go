package normalize_test

import (
	"fmt"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

// The tests here are of calls and uses of tools that have several records, which must be told apart or joined.

func TestARequestForAToolThatHasNoType(t *testing.T) {
	agent := span("root", "", 0, 9, oiKind, "AGENT")
	agent.Name = "agent_run [desk]"
	got := read(t, agent, span("1", "root", 1, 2, oiKind, "LLM", "input.value", "When?",
		"output.value", `[{"toolCallId":"c","toolName":"timetable","input":"{\"port\":\"Holm\"}"}]`))
	equal(t, "agent and output", []string{got.Agent, got.Output}, []string{"desk", ""})
	equal(t, "messages", transcript(got.Messages), []string{"user: When?", `assistant: timetable({"port":"Holm"})`})
}

func TestParallelResultsWhoseSpansRewordTheArguments(t *testing.T) {
	const asked = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"t","arguments":"{\"port\":\"Holm\"}"}},` +
		`{"id":"b","function":{"name":"t","arguments":"{\"port\":\"Vik\"}"}}]}`
	const told = `[{"role":"user","content":"q"},` + asked +
		`,{"role":"tool","tool_call_id":"a","content":"23:15"},{"role":"tool","tool_call_id":"b","content":"06:40"}]`
	for _, inputs := range [][2]string{{`{"port":"Vik","limit":5}`, `{"port":"Holm","limit":5}`}, {"port='Vik' limit=5", "port='Holm' limit=5"}, {"", ""}} {
		got := read(t, span("root", "", 0, 9), chat("1", "root", 1, said("user: q"), "["+asked+"]"),
			toolSpan("vik", "root", 3, 5, "t", inputs[0], "06:40"), toolSpan("holm", "root", 4, 5, "t", inputs[1], "23:15"),
			chat("2", "root", 6, told, said("assistant: a")))
		equal(t, inputs[0], []string{got.ToolCalls[0].Result, got.ToolCalls[1].Result}, []string{"23:15", "06:40"})
	}
}

func TestAResponseThatIsRecordedAgainLater(t *testing.T) {
	const id = "gen_ai.response.id"
	first := chat("1", "root", 1, said("user: q"), said("assistant: a"), id, "r")
	for name, c := range map[string]struct {
		later trace.RawSpan
		calls int
	}{
		"whole":                               {chat("2", "root", 5, said("user: q"), said("assistant: a"), id, "r"), 1},
		"with no text":                        {chat("2", "root", 5, "", "", id, "r"), 1},
		"under another id":                    {chat("2", "root", 5, said("user: q"), said("assistant: a"), id, "s"), 2},
		"by a server that has one id for all": {chat("2", "root", 5, said("user: q", "assistant: a", "user: q"), said("assistant: a"), id, "r"), 2},
	} {
		got := read(t, span("root", "", 0, 9), first, c.later)
		equal(t, name, []int{got.ModelCalls, int(*got.InputTokens)}, []int{c.calls, 100 * c.calls})
	}
}

func TestAToolsSpanInsideAnother(t *testing.T) {
	for name, want := range map[string]int{"times.tool": 1, "port.times": 1, "FunctionTool.acall": 1, "web_times": 2} {
		inner := toolSpan(name, "1", 1, 2, name, "{}", "x")
		equal(t, name, len(read(t, toolSpan("1", "", 0, 3, "times", "{}", "x"), inner).ToolCalls), want)
	}
	unrecorded := read(t, toolSpan("1", "", 0, 3, "times", "", ""), toolSpan("db.query", "1", 1, 2, "db.query", "", ""))
	equal(t, "with content capture off", len(unrecorded.ToolCalls), 2)
}

func TestParallelResultsWhoseIDsDoNotPair(t *testing.T) {
	const asked = `[{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":"t","arguments":"\"Holm\""}},{"id":%q,"function":{"name":"t","arguments":"\"Vik\""}}]}]`
	ran := func(start int, id, arguments, result string) trace.RawSpan {
		s := toolSpan(result, "root", start, 5, "t", arguments, result)
		s.Attrs = append(s.Attrs, attrs("gen_ai.tool.call.id", id)...)
		return s
	}
	for _, c := range []struct{ askedHolm, askedVik, ranHolm, ranVik, holm, vik string }{
		{"call_a|fc_1", "call_b|fc_2", "call_a", "call_b", "", ""},
		{"t", "t", "t", "t", "Holm", "Vik"},
	} {
		got := read(t, span("root", "", 0, 9), chat("1", "root", 1, said("user: q"), fmt.Sprintf(asked, c.askedHolm, c.askedVik)),
			ran(3, c.ranVik, c.vik, "06:40"), ran(4, c.ranHolm, c.holm, "23:15"))
		equal(t, c.askedHolm, []string{got.ToolCalls[0].Result, got.ToolCalls[1].Result}, []string{"23:15", "06:40"})
	}
}

func TestWhatIsBesideACall(t *testing.T) {
	bare := func(model string, end int) trace.RawSpan {
		return recorded(span("2", "root", 3, 0, operation, "chat", "gen_ai.request.model", model), "client", end)
	}
	ofFramework := bare("gpt-5-mini", 6)
	ofFramework.Scope, ofFramework.Name = "framework", "request"
	for name, c := range map[string]struct {
		span  trace.RawSpan
		calls int
	}{
		"LangSmith's template":       {span("2", "root", 0, 1, "langsmith.span.kind", "prompt", operation, "chat", "gen_ai.prompt", "q"), 1},
		"a parser":                   {span("2", "root", 8, 9, oiKind, "UNKNOWN", "llm.input_messages.0.message.content", "a", "llm.output_messages.0.message.content", "a"), 1},
		"the client's, with no text": {bare("gpt-5-mini", 6), 1},
		"the same, of one scope":     {ofFramework, 1},
		"the same, with an image":    {recorded(chat("2", "root", 3, `[{"role":"user","content":[{"type":"text","text":"q"},{"type":"image"}]}]`, "a"), "client", 6), 1},
		"a router's name for it":     {bare("openai/gpt-5-mini-2025-08-07", 6), 1},
		"another model's":            {bare("gpt-4o", 6), 2},
		"one that lasts longer":      {bare("gpt-5-mini", 8), 2},
	} {
		call := recorded(chat("1", "root", 2, said("user: q"), said("assistant: a")), "framework", 7)
		equal(t, name, read(t, span("root", "", 0, 9), call, c.span).ModelCalls, c.calls)
	}
	for step, want := range map[string]string{"output_guardrail": "a", "PII Guardrails.task": "a", "rewrite": "b"} {
		got := read(t, span("root", "", 0, 9), chat("1", "root", 1, said("user: q"), said("assistant: a")),
			span(step, "root", 3, 8), chat("2", step, 4, said("user: Look at: a"), said("assistant: b")))
		equal(t, step, got.Output, want)
	}
}

func TestParallelCallsThatAgreeAreStillTwo(t *testing.T) {
	call := func(id, scope, name, model, inputTokens string, end int) trace.RawSpan {
		s := span(id, "root", 1, end, operation, "chat", "gen_ai.request.model", model, "gen_ai.input.messages", said("user: Spam?"),
			"gen_ai.output.messages", said("assistant: no"), "gen_ai.usage.input_tokens", inputTokens, "gen_ai.usage.output_tokens", "1")
		s.Scope, s.Name = scope, name
		return s
	}
	later := func(s trace.RawSpan) trace.RawSpan {
		s.Start = at(2)
		return s
	}
	first := call("1", "openai", "vote 1", "gpt-4o", "100", 8)
	for name, c := range map[string]struct {
		second trace.RawSpan
		calls  int
	}{
		"one call, by a later clock":  {later(call("2", "openai", "check", "gpt-4o", "100", 9)), 1},
		"a later one of another size": {later(call("2", "openai", "check", "gpt-4o", "101", 9)), 2},
		"a smaller model":             {call("2", "openai", "check", "gpt-4o-mini", "100", 5), 2},
		"another provider":            {call("2", "anthropic", "check", "claude-haiku-4-5", "112", 5), 2},
		"the next of a series":        {call("2", "openai", "vote 2", "gpt-4o", "100", 5), 2},
		"one call, by its date":       {call("2", "openai", "check", "gpt-4o-2024-08-06", "100", 5), 1},
		"one call, by its alias":      {call("2", "router", "check", "fast", "100", 5), 1},
	} {
		equal(t, name, read(t, span("root", "", 0, 9), first, c.second).ModelCalls, c.calls)
	}
}

func TestAHandoffCountsOnce(t *testing.T) {
	for _, c := range []struct {
		asked, span string
		calls       int
	}{
		{"transfer_to_billing", "handoff_to_agent", 1}, {"transfer_to_billing", "triage.handoff", 1}, {"handoff_to_agent", "handoff_to_agent", 1},
		{"timetable", "handoff_to_agent", 2}, {"transfer_to_billing", "timetable", 2},
	} {
		reply := fmt.Sprintf(`[{"role":"assistant","tool_calls":[{"id":"c","function":{"name":%q,"arguments":"{}"}}]}]`, c.asked)
		got := read(t, span("root", "", 0, 9), chat("1", "root", 1, said("user: q"), reply), toolSpan("2", "root", 3, 4, c.span, `{"to":"billing"}`, "done"))
		equal(t, c.asked+" and "+c.span, len(got.ToolCalls), c.calls)
	}
}
