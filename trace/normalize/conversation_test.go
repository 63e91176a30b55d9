package normalize_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// said writes lines such as "user: Hello" as a list of messages. "call: name id" asks for a tool,
// and "tool: id text" answers.
func said(lines ...string) string {
	var list []map[string]any
	for _, line := range lines {
		role, text, _ := strings.Cut(line, ": ")
		first, rest, _ := strings.Cut(text, " ")
		switch role {
		case "call":
			list = append(list, map[string]any{"role": "assistant", "tool_calls": []any{map[string]any{"name": first, "id": rest, "arguments": "{}"}}})
		case "tool":
			list = append(list, map[string]any{"role": role, "tool_call_id": first, "content": rest})
		default:
			list = append(list, map[string]any{"role": role, "content": text})
		}
	}
	data, _ := json.Marshal(list)
	return string(data)
}

func TestFolding(t *testing.T) {
	// Each call is its prompt followed by its reply.
	for name, c := range map[string]struct {
		calls [][]string
		want  string
	}{
		"the user says the same twice": {
			[][]string{{"user: yes", "assistant: Sure?"}, {"user: yes", "assistant: Sure?", "user: yes", "assistant: Sure?"},
				{"user: yes", "assistant: Sure?", "user: yes", "assistant: Sure?", "user: yes", "assistant: Done"}},
			"user: yes|assistant: Sure?|user: yes|assistant: Sure?|user: yes|assistant: Done",
		},
		"old messages are trimmed": {
			[][]string{{"user: a", "assistant: 1"}, {"user: a", "assistant: 1", "user: b", "assistant: 2"}, {"user: b", "assistant: 2", "user: a", "assistant: 3"}},
			"user: a|assistant: 1|user: b|assistant: 2|user: a|assistant: 3",
		},
		"old messages are summarised": {
			[][]string{{"user: a", "assistant: 1"}, {"user: a", "assistant: 1", "user: b", "assistant: 2"},
				{"user: so far", "user: b", "assistant: 2", "user: c", "assistant: 3"},
				{"user: so far", "user: b", "assistant: 2", "user: c", "assistant: 3", "user: d", "assistant: 4"}},
			"user: a|assistant: 1|user: b|assistant: 2|user: so far|user: c|assistant: 3|user: d|assistant: 4",
		},
		"a hand-off changes the system prompt": {
			[][]string{{"system: triage", "user: a", "call: go c1"}, {"system: billing", "user: a", "call: go c1", "tool: c1 ok", "assistant: 1"}},
			"system: triage|user: a|assistant: go({})|system: billing|tool: ok|assistant: 1",
		},
		"only what is new is sent": {
			[][]string{{"user: a", "call: get c1"}, {"tool: c1 busy", "call: get c2"}, {"tool: c2 busy", "assistant: 1"}},
			"user: a|assistant: get({})|tool: busy|assistant: get({})|tool: busy|assistant: 1",
		},
		"every call has the same id": {
			[][]string{{"user: a", "call: get 0"}, {"user: a", "call: get 0", "tool: 0 x", "call: get 0"},
				{"user: a", "call: get 0", "tool: 0 x", "call: get 0", "tool: 0 x", "assistant: 1"}},
			"user: a|assistant: get({})|tool: x|assistant: get({})|tool: x|assistant: 1",
		},
		"an old result is cleared": {
			[][]string{{"user: a", "call: get c1"}, {"user: a", "call: get c1", "tool: c1 long", "call: get c2"},
				{"user: a", "call: get c1", "tool: c1 [cleared]", "call: get c2", "tool: c2 x", "assistant: 1"}},
			"user: a|assistant: get({})|tool: long|assistant: get({})|tool: x|assistant: 1",
		},
		"a reply is tidied before it is sent back": {
			[][]string{{"user: a", "assistant: <think>hm</think> Hello"}, {"user: a", "assistant: Hello", "user: b", "assistant: 2"}},
			"user: a|assistant: <hm> Hello|user: b|assistant: 2",
		},
		"a reply was recorded in an unknown shape": {
			[][]string{{"user: a", "assistant: <Reply 0x1>"}, {"user: a", "call: get c1", "tool: c1 x", "assistant: 1"}},
			"user: a|assistant: <Reply 0x1>|assistant: get({})|tool: x|assistant: 1",
		},
		"two workers take turns": {
			[][]string{{"user: job", "call: get c1"}, {"user: job", "call: get c2"},
				{"user: job", "call: get c1", "tool: c1 x", "assistant: 1"}, {"user: job", "call: get c2", "tool: c2 x", "assistant: 2"}},
			"user: job|assistant: get({})|assistant: get({})|tool: x|assistant: 1|tool: x|assistant: 2",
		},
	} {
		spans := []trace.RawSpan{span("root", "", 0, 100)}
		for i, lines := range c.calls {
			last := len(lines) - 1
			spans = append(spans, chat(fmt.Sprint(i), "root", 2*i, said(lines[:last]...), said(lines[last])))
		}
		got := read(t, spans...)
		equal(t, name, strings.Join(transcript(got.Messages), "|"), c.want)
		equal(t, name+", tool calls", len(got.ToolCalls), strings.Count(c.want, "({})"))
		if slices.ContainsFunc(got.ToolCalls, func(c trace.ToolCall) bool { return c.Result == "" }) {
			t.Errorf("%s: a call lost its result: %+v", name, got.ToolCalls)
		}
	}
}

func TestSubAgent(t *testing.T) {
	got := read(t,
		span("root", "", 0, 20, operation, "invoke_agent", "gen_ai.agent.name", "planner"),
		chat("plan", "root", 1, said("system: Plan.", "user: Plan a trip"), said("call: research c1")),
		span("tool", "root", 3, 9, operation, "execute_tool", "gen_ai.tool.name", "research", "gen_ai.tool.call.id", "c1"),
		span("sub", "tool", 4, 8, operation, "invoke_agent", "gen_ai.agent.name", "researcher"),
		chat("look", "sub", 5, said("system: Research.", "user: Find hotels"), said("assistant: The Inn")),
		chat("sum", "root", 10, said("system: Plan.", "user: Plan a trip", "call: research c1", "tool: c1 The Inn"), said("assistant: Stay at the Inn")),
	)
	equal(t, "conversation", transcript(got.Messages), []string{
		"system: Plan.", "user: Plan a trip", "assistant: research({})",
		"researcher/system: Research.", "researcher/user: Find hotels", "researcher/assistant: The Inn",
		"tool: The Inn", "assistant: Stay at the Inn",
	})
	equal(t, "facts", []string{got.Agent, got.System, got.Input, got.Output}, []string{"planner", "Plan.", "Plan a trip", "Stay at the Inn"})
	equal(t, "tokens", *got.InputTokens, 300)
}

func TestEarlierTurnsBelongToEarlierRuns(t *testing.T) {
	got := read(t, chat("call", "", 0,
		said("user: first", "call: get c1", "tool: c1 Error: down", "assistant: Sorry", "user: second"), said("assistant: Fine")))
	if got.Input != "second" || len(got.Messages) != 6 || len(got.ToolCalls) != 0 || got.ToolErrors != 0 {
		t.Errorf("input %q, %d messages, tool calls %+v", got.Input, len(got.Messages), got.ToolCalls)
	}
}

func TestInputAndOutput(t *testing.T) {
	for _, c := range []struct{ input, output, reply, wantInput, wantOutput string }{
		{"", "", "assistant: Hi", "Templated: hello", "Hi"},
		{"", "", "call: get c1", "Templated: hello", ""},
		{"hello", "Edited", "assistant: Hi", "hello", "Edited"},
		{`"hello"`, `"a" or "b"`, "assistant: Hi", "hello", `"a" or "b"`},
		{`[urgent] hello`, `{x} is 1`, "assistant: Hi", "[urgent] hello", "{x} is 1"},
		{`{"user":"u1","question":"hello"}`, `{"answer":"Hi","sources":[1]}`, "assistant: Hi", "hello", "Hi"},
		{`{"args":["u1","Templated: hello"],"kwargs":{}}`, `{"id":3,"said":"Hi"}`, "assistant: Hi", "Templated: hello", "Hi"},
		{`{"args":[],"kwargs":{}}`, `null`, "assistant: Hi", "Templated: hello", "Hi"},
		{`{"city":"Rome","days":2}`, `{"answer":"a","p":1}`, `assistant: {"p": 1, "answer": "a"}`, `{"city":"Rome","days":2}`, `{"p": 1, "answer": "a"}`},
		{`{"inputs":{"messages":[["user","hello"]]},"tags":[]}`, `{"outputs":{"messages":[{"type":"human","content":"hello"},{"type":"ai","content":"Hi"}]}}`,
			"assistant: Hi", "hello", "Hi"},
		{`{"messages":[{"role":"user","content":"hel`, `{"answer":"Hi th`, "assistant: Hi there", "hel", `{"answer":"Hi th`},
	} {
		got := read(t,
			span("http", "", 0, 10),
			span("guard", "http", 0, 1, "input.value", "a side step", "output.value", "allowed"),
			span("chain", "http", 1, 9, "input.value", c.input, "output.value", c.output),
			chat("call", "chain", 2, said("user: Templated: hello"), said(c.reply)))
		equal(t, c.input+" to "+c.output, []string{got.Input, got.Output}, []string{c.wantInput, c.wantOutput})
	}
}

func TestRunWithNoModelSpans(t *testing.T) {
	got := read(t, span("root", "", 0, 9, "input.value", "Hello", "output.value", "Hi"))
	equal(t, "conversation", transcript(got.Messages), []string{"user: Hello", "assistant: Hi"})
	if got.InputTokens != nil || got.CostUSD != nil {
		t.Errorf("tokens %v and cost %v, with no model call", got.InputTokens, got.CostUSD)
	}
}

func TestShuffledLogRecords(t *testing.T) {
	want := expected(t)["otel-openai-0.22.0"]
	raw := want.raw(t)
	inOrder := normalizer(t).Trace(raw)
	slices.Reverse(raw.Records)
	got := normalizer(t).Trace(raw)
	equal(t, "facts", factsOf(got), factsOf(inOrder))
	equal(t, "messages", len(got.Messages), len(inOrder.Messages))
}

func TestLogRecordsThatRepeatAnAnswer(t *testing.T) {
	raw := trace.Raw{Spans: []trace.RawSpan{span("call", "", 0, 9, operation, "chat")}}
	for _, line := range []string{"user: yes", "assistant: Sure?", "user: yes"} {
		role, text, _ := strings.Cut(line, ": ")
		raw.Records = append(raw.Records, trace.Record{SpanID: "call", Time: at(0), Name: "gen_ai." + role + ".message", Body: `{"content":"` + text + `"}`})
	}
	raw.Records = append(raw.Records, raw.Records...)
	equal(t, "conversation", transcript(normalizer(t).Trace(raw).Messages), []string{"user: yes", "assistant: Sure?", "user: yes"})
}

func TestSession(t *testing.T) {
	turn := func(start int, prompt ...string) *trace.Trace {
		run := read(t, chat("call", "", start, said(prompt...), said("assistant: No")))
		run.TraceID = fmt.Sprint("at ", start)
		return run
	}
	first := turn(0, "system: Be brief.", "user: Help")
	withHistory := turn(10, "system: Be brief.", "user: Help", "assistant: No", "user: Help")
	without := turn(20, "system: Be brief.", "user: Help")

	got := normalize.Session([]*trace.Trace{without, first, withHistory})
	equal(t, "conversation", strings.Join(transcript(got.Messages), "|"), "system: Be brief."+strings.Repeat("|user: Help|assistant: No", 3))
	equal(t, "facts", []any{got.TraceID, got.Start, got.ModelCalls, *got.InputTokens, got.DurationMS, len(got.Spans)},
		[]any{"at 20", at(0), 3, int64(300), 3.0, 3})
	equal(t, "the first run's tokens afterwards", *first.InputTokens, 100)
}
