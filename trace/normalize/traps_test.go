package normalize_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
	"github.com/tracegrade/tracegrade/trace/price"
)

// The tests here try other forms of the traps in testdata/misread, each beside a look-alike that must stay as it is.

const oiKind = "openinference.span.kind"

// recorded gives a span its library and its end.
func recorded(s trace.RawSpan, scope string, end int) trace.RawSpan {
	s.Scope, s.Name, s.End = scope, "chat", at(end)
	return s
}

func toolSpan(id, parent string, start, end int, name, arguments, result string) trace.RawSpan {
	return span(id, parent, start, end, operation, "execute_tool", "gen_ai.tool.name", name,
		"gen_ai.tool.call.arguments", arguments, "gen_ai.tool.call.result", result)
}

func TestACallCountsOnce(t *testing.T) {
	call := func(id, scope string, start, end int, question, answer string, more ...string) trace.RawSpan {
		return recorded(chat(id, "root", start, said("user: "+question), said("assistant: "+answer), more...), scope, end)
	}
	const responseID = "gen_ai.response.id"
	for name, c := range map[string]struct {
		spans []trace.RawSpan
		calls int
	}{
		"three libraries":    {[]trace.RawSpan{call("a", "x", 1, 9, "q", "a"), call("b", "y", 2, 8, "q", "a"), call("c", "z", 3, 10, "q", "a")}, 1},
		"like calls at once": {[]trace.RawSpan{call("a", "x", 1, 9, "q", "a"), call("b", "x", 2, 8, "q", "a")}, 2},
		"like calls at once, seen twice": {[]trace.RawSpan{
			call("a", "x", 1, 9, "q", "a"), call("b", "x", 1, 9, "q", "a"), call("c", "y", 2, 8, "q", "a"), call("d", "y", 2, 8, "q", "a"),
		}, 2},
		"two libraries, two questions": {[]trace.RawSpan{call("a", "x", 1, 9, "q", "a"), call("b", "y", 2, 8, "other", "a")}, 2},
		"a retry through another":      {[]trace.RawSpan{call("a", "x", 1, 4, "q", "a"), call("b", "y", 4, 8, "q", "a")}, 2},
		"a server that repeats one id": {[]trace.RawSpan{call("a", "x", 1, 9, "q", "a", responseID, "1"), call("b", "x", 2, 8, "r", "b", responseID, "1")}, 2},
	} {
		got := read(t, append(c.spans, span("root", "", 0, 20))...)
		equal(t, name, fmt.Sprint(got.ModelCalls, *got.InputTokens, *got.CostUSD), fmt.Sprint(c.calls, c.calls*100, float64(c.calls*45)/1e6))
	}
}

func TestAToolCountsOnce(t *testing.T) {
	outer := toolSpan("outer", "root", 1, 9, "port.timetable", `{"a":1}`, "")
	for name, c := range map[string]struct {
		spans []trace.RawSpan
		want  string
	}{
		"a server's span below the client's": {[]trace.RawSpan{
			outer, span("http", "outer", 2, 8), failed(toolSpan("server", "http", 3, 7, "timetable", "", ""), "down"),
		}, "1 1"},
		"a tool that uses another":  {[]trace.RawSpan{outer, toolSpan("inner", "outer", 3, 7, "table", "", "")}, "2 0"},
		"two libraries":             {[]trace.RawSpan{outer, recorded(toolSpan("other", "root", 2, 8, "port.timetable", `{'a': 1}`, ""), "y", 8)}, "1 0"},
		"a tool named for handoffs": {[]trace.RawSpan{span("handoff_to_human", "root", 1, 2, oiKind, "TOOL")}, "1 0"},
	} {
		got := read(t, append(c.spans, span("root", "", 0, 20))...)
		equal(t, name, fmt.Sprint(len(got.ToolCalls), got.ToolErrors), c.want)
	}
}

func TestResultsThatReportAFailure(t *testing.T) {
	for failure, results := range map[bool][]string{
		true: {
			`{"isError": true, "content": [{"type": "text", "text": "No."}]}`,
			`{"_meta": null, "content": [{"type": "text", "text": "No."}], "IsError": "true"}`,
			`meta=None content=[TextContent(type='text', text='No.', annotations=None)] isError=True`,
			`CallToolResult(content=[TextContent(type='text', text='No.')], is_error=True)`,
			`{'content': [], 'is_error': True}`,
			strconv.Quote(`{"content": [{"type": "text", "text": "No."}], "isError": true}`),
			`{"jsonrpc": "2.0", "id": 1, "result": {"content": [], "isError": true}}`,
			`{"success": false}`, `{"Status": "ERROR"}`, `{"result": "Error: no such port"}`,
			`MCP error -32602: Invalid params`, `KeyError: 'Holm'`, `<tool_use_error>No.</tool_use_error>`,
		},
		false: {
			`{"content": [{"type": "text", "text": "Fine."}], "isError": false}`, `{"error": null, "success": true}`,
			`{"payment_status": "error"}`, `{"status": "failed", "job": 7}`, `{"level": "warn", "message": "Error: disk"}`,
			`Error rates fell in May.`, `Errors: 0`, `Terror: a film of 1978`,
		},
	} {
		for _, result := range results {
			equal(t, result, read(t, toolSpan("a", "", 0, 1, "get", "{}", result)).ToolErrors == 1, failure)
		}
	}
}

func TestAPauseIsNoFailure(t *testing.T) {
	for message, paused := range map[string]bool{
		"GraphInterrupt: (Interrupt(value='Sure?'),)": true, "pydantic_ai.exceptions.ApprovalRequired": true, "CallDeferred()": true,
		"InterruptException: Interrupt(id='a')": true, "WaitingForEvent": true, "HumanFeedbackPending: review": true,
		"KeyboardInterrupt": false, "InterruptedError: call": false, "Approval was denied": false,
	} {
		got := read(t, failed(span("root", "", 0, 9), message), failed(toolSpan("a", "root", 1, 2, "book", "{}", ""), message))
		equal(t, message, []bool{!got.Error, got.ToolErrors == 0, got.ToolCalls[0].Unknown, slices.Contains(got.Flags, "paused")}, slices.Repeat([]bool{paused}, 4))
	}
}

func TestResultsFindTheirRequests(t *testing.T) {
	request := func(id, port string) string {
		return fmt.Sprintf(`{"type":"tool_call","id":%q,"name":"get","arguments":{"port":%q}}`, id, port)
	}
	asks := func(prefix string) string {
		return `{"role":"assistant","parts":[` + request(prefix+"1", "Holm") + `,` + request(prefix+"2", "Vik") + `]}`
	}
	const user = `{"role":"user","content":"q"}`
	const results = `{"role":"tool","tool_call_id":"call_2","content":"at Vik"},{"role":"tool","tool_call_id":"call_1","content":"at Holm"}`
	first := chat("a", "root", 1, "["+user+"]", "["+asks("fc_")+"]")
	for name, rest := range map[string][]trace.RawSpan{
		"results have other ids":      {chat("b", "root", 9, "["+user+","+asks("fc_")+","+results+"]", said("assistant: a"))},
		"the history has other ids":   {chat("b", "root", 9, "["+user+","+asks("call_")+","+results+"]", said("assistant: a"))},
		"spans have bare arguments":   {toolSpan("v", "root", 3, 4, "get", "Vik", "at Vik"), toolSpan("h", "root", 5, 6, "get", `["Holm"]`, "at Holm")},
		"one span has no arguments":   {toolSpan("v", "root", 3, 4, "get", "", "at Vik"), toolSpan("h", "root", 5, 6, "get", `{"port":"Holm"}`, "at Holm")},
		"spans have a server's names": {toolSpan("v", "root", 3, 4, "sea__get", `{"port":"Vik"}`, "at Vik"), toolSpan("h", "root", 5, 6, "sea__get", `{"port":"Holm"}`, "at Holm")},
	} {
		var got []string
		for _, call := range read(t, append(rest, first, span("root", "", 0, 20))...).ToolCalls {
			got = append(got, call.Arguments+" "+call.Result)
		}
		equal(t, name, got, []string{`{"port":"Holm"} at Holm`, `{"port":"Vik"} at Vik`})
	}
}

func TestTheAnswerIsWhatTheUserSaw(t *testing.T) {
	chunk := func(text string) string {
		return `{"object":"chat.completion.chunk","choices":[{"delta":{"content":"` + text + `"}}]}`
	}
	for recorded, want := range map[string]string{
		`["渡轮", "开了"]`:                                  "渡轮开了",
		`[` + chunk("It ") + `,` + chunk("left.") + `]`: "It left.",
		`[{"type":"response.output_text.delta","delta":"It "},{"type":"response.output_text.delta","delta":"left."},` +
			`{"type":"response.output_text.done","text":"It left."}]`: "It left.",
		`[[{"type":"AIMessageChunk","content":"It "},{}],[{"type":"AIMessageChunk","content":"left."},{}]]`: "It left.",
		`{"messages":[{"type":"human","content":"q "},{"type":"AIMessageChunk","content":"It left."}]}`:     "It left.",
		`<generator object answer at 0x7f12>`:       "渡轮开了",
		`Result(text='渡轮开了', steps=[Step(n=1), ...`: "渡轮开了",
		"<thinking>Hm.</thinking>\nIt left.":        "It left.",
		"Hm.\n</think>\n\nIt left.":                 "It left.",
		`["Holm", "Vik"]`:                           `["Holm", "Vik"]`,
		"Put it in <think> and </think>\ntags.":     "Put it in <think> and </think>\ntags.",
	} {
		got := read(t, span("root", "", 0, 9, "output.value", recorded), chat("a", "root", 1, said("user: q"), said("assistant: 渡轮开了")))
		equal(t, recorded, got.Output, want)
	}
}

func TestAGuardrailSpeaksOnlyIfItWrapsTheRun(t *testing.T) {
	check := []trace.RawSpan{
		span("root", "", 0, 20), span("guard", "root", 1, 5, oiKind, "GUARDRAIL"), span("checker", "guard", 2, 4, oiKind, "AGENT"),
		chat("verdict", "checker", 3, said("system: Check.", "user: Is it rude?"), said("assistant: No")),
	}
	got := read(t, append(check, span("desk", "root", 6, 9, oiKind, "AGENT"), chat("a", "desk", 7, said("system: Help.", "user: q"), said("assistant: a")))...)
	equal(t, "before the run", []string{got.Agent, got.System, got.Input, got.Output}, []string{"desk", "Help.", "q", "a"})
	equal(t, "around the run", read(t, check...).Output, "No")
}

func TestFlatPrompts(t *testing.T) {
	for prompt, want := range map[string]string{
		"System: Be brief.\nHuman: Hi\nAI: Hello\nHuman: When?\nToday.": "system: Be brief.|user: Hi|assistant: Hello|user: When?\nToday.",
		`["System: Be brief.\nHuman: When?"]`:                           "system: Be brief.|user: When?",
		"System: Linux\nWhy is it slow?":                                "user: System: Linux\nWhy is it slow?",
	} {
		equal(t, prompt, strings.Join(transcript(read(t, chat("a", "", 0, prompt, "")).Messages), "|"), want)
	}
}

func TestTokensUnderOtherNames(t *testing.T) {
	const usage, details = "gen_ai.usage.", "langfuse.observation.usage_details"
	for want, pairs := range map[string][]string{
		"100 10 40 -": {usage + "input_tokens", "100", usage + "output_tokens", "10", usage + "prompt_cache_hit_tokens", "40", usage + "prompt_cache_miss_tokens", "60"},
		"100 10 - 7":  {usage + "input_tokens", "100", usage + "output_tokens", "10", usage + "details.thinking_tokens", "7"},
		"140 10 40 -": {usage + "input_tokens", "100", usage + "output_tokens", "10", usage + "cache_read_tokens", "40", usage + "total_tokens", "150"},
		"100 60 - 50": {details, `{"input": 100, "output": 10, "total": 160}`},
		"120 15 20 5": {details, `{"input": 0, "output": 0, "input_priority": 100, "input_priority_cache_read": 20, "output_priority": 10, "output_priority_reasoning": 5}`},
	} {
		got := read(t, span("a", "", 0, 1, append(pairs, operation, "chat")...))
		equal(t, fmt.Sprint(pairs), strings.Join([]string{orDash(got.InputTokens, 1), orDash(got.OutputTokens, 1), orDash(got.CacheReadTokens, 1), orDash(got.ReasoningTokens, 1)}, " "), want)
	}
}

func TestOwnPricesComeBeforeReportedCostsAndThoseBeforeTheList(t *testing.T) {
	own, err := normalize.New(normalize.Options{Prices: price.Default().With(map[string]price.Price{"gpt-5-mini": {Input: 1e4}})})
	if err != nil {
		t.Fatal(err)
	}
	const cost = "gen_ai.usage.cost"
	for name, c := range map[string]struct {
		root, call []string
		want       float64
	}{
		"nothing reported": {nil, nil, 45e-6},
		"the call's":       {nil, []string{cost, "0.5"}, 0.5},
		"the run's":        {[]string{cost, "0.7"}, nil, 0.7},
		"both":             {[]string{cost, "0.5"}, []string{cost, "0.5"}, 0.5},
	} {
		raw := trace.Raw{Spans: []trace.RawSpan{span("root", "", 0, 9, c.root...), chat("a", "root", 1, said("user: q"), said("assistant: a"), c.call...)}}
		equal(t, name, []float64{*normalizer(t).Trace(raw).CostUSD, *own.Trace(raw).CostUSD}, []float64{c.want, 1})
	}
}

func TestNullableArgumentsAreStillChecked(t *testing.T) {
	const tools = `[{"name":"get","parameters":{"type":"object","properties":{"day":{"type":"integer","nullable":true},"x":{"type":"any"}}}}]`
	for arguments, invalid := range map[string]int{`{"day":null,"x":1}`: 0, `{"day":3}`: 0, `{"day":"Monday"}`: 1} {
		reply := `[{"role":"assistant","parts":[{"type":"tool_call","name":"get","arguments":` + arguments + `}]}]`
		equal(t, arguments, read(t, chat("a", "", 0, said("user: q"), reply, "gen_ai.tool.definitions", tools)).InvalidArguments, invalid)
	}
}

func TestWhatIsAnAIRun(t *testing.T) {
	n, err := normalize.New(normalize.Options{Fields: map[string][]string{"output": {"app.answer"}, "user_id": {"app.user"}}})
	if err != nil {
		t.Fatal(err)
	}
	for want, all := range map[bool][][]string{
		true: {{operation, "chat"}, {"input.value", "q"}, {"app.answer", "a"}, {"gen_ai.prompt.0.content", "q"}, {"mlflow.spanType", `"UNKNOWN"`}},
		false: {
			{"http.route", "/health", "error.type", "500"}, {"session.id", "s", "user.id", "u", "app.user", "u"}, {"events", "3"},
			{"logfire.msg", "GET /", "logfire.json_schema", "{}"}, {"langfuse.session.id", "s"}, {operation, "create_agent", "gen_ai.agent.name", "desk"},
		},
	} {
		for _, pairs := range all {
			equal(t, fmt.Sprint(pairs), n.IsAIRun(trace.Raw{Spans: []trace.RawSpan{span("root", "", 0, 9), span("a", "root", 1, 2, pairs...)}}), want)
		}
	}
}

func TestAGuardrailThatIsRecordedAsAnAgent(t *testing.T) {
	// The desk has ended before the second agent does if that one is the next step of a pipeline.
	for deskEnd, want := range map[int]string{9: "At 23:15.", 4: `{"ok":true}`} {
		got := read(t, span("root", "", 0, 20),
			span("desk", "root", 1, deskEnd, oiKind, "AGENT"), chat("a", "desk", 2, said("user: q"), said("assistant: At 23:15.")),
			span("second", "root", 5, 8, oiKind, "AGENT"), chat("b", "second", 6, said("user: At 23:15."), said(`assistant: {"ok":true}`)))
		equal(t, fmt.Sprint("the desk ends at ", deskEnd), got.Output, want)
	}
}

func TestAPausedRunHasNoAnswer(t *testing.T) {
	const observation = "langfuse.observation."
	for name, tool := range map[string][]string{
		"Pydantic AI": {operation, "execute_tool", "logfire.msg", "book", "pydantic_ai.tool.deferral.name", "ApprovalRequired"},
		"Langfuse":    {observation + "type", "tool", observation + "status_message", "(Interrupt(value='Sure?'),)"},
		"Google ADK":  {oiKind, "TOOL", "output.value", `{"error":"This tool call requires confirmation, please approve or reject."}`},
	} {
		got := read(t, span("root", "", 0, 9, "output.value", `{"approvals":[1],"calls":[2]}`),
			chat("a", "root", 1, said("user: q"), said("call: book c1")), span("book", "root", 3, 4, tool...))
		equal(t, name, fmt.Sprint(got.Output, got.Flags, got.ToolErrors, got.ToolCalls[0].Unknown), "[paused] 0 true")
	}
}

func TestAFirstChunkComesWithinItsCall(t *testing.T) {
	for _, given := range []string{"0.25", "250"} {
		equal(t, given, *read(t, span("a", "", 0, 900, operation, "chat", "gen_ai.server.time_to_first_token", given)).FirstChunkMS, 250)
	}
}
