package normalize_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

func event(name string, pairs ...string) trace.Record {
	return trace.Record{Name: name, Attrs: attrs(pairs...)}
}

func with(s trace.RawSpan, events ...trace.Record) trace.RawSpan {
	s.Events = events
	return s
}

// flat spells out a list under a prefix, from "path=value" lines.
func flat(prefix string, lines ...string) (pairs []string) {
	for _, line := range lines {
		path, value, _ := strings.Cut(line, "=")
		pairs = append(pairs, prefix+path, value)
	}
	return pairs
}

// TestShapes reads one run, constructed in the attributes of each library that has no capture. Its
// first model call asks for a tool, and the second answers with 30 + 7 tokens, 20 of the 30 cached.
func TestShapes(t *testing.T) {
	const (
		system  = `{"role":"system","content":"Be brief."}`
		user    = `{"role":"user","content":"Weather?"}`
		request = `{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"get","arguments":"{\"city\":\"Rome\"}"}}]}`
		result  = `{"role":"tool","tool_call_id":"c1","content":"sunny"}`
		answer  = `{"role":"assistant","content":"Sunny."}`
		usage   = `{"prompt_tokens":30,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":20}}`

		toolUse    = `[{"type":"tool_use","id":"c1","name":"get","input":{"city":"Rome"}}]`
		toolResult = `[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"sunny"}]}]`
	)
	list := func(items ...string) string { return "[" + strings.Join(items, ",") + "]" }
	counts := []string{"gen_ai.request.model", "m", "gen_ai.usage.input_tokens", "30", "gen_ai.usage.output_tokens", "7", "gen_ai.usage.cache_read.input_tokens", "20"}
	nothing := []string{"gen_ai.request.model", "m", "gen_ai.usage.input_tokens", "0", "gen_ai.usage.output_tokens", "0"}
	first := func(pairs ...string) trace.RawSpan { return span("1", "root", 1, 2, append(pairs, nothing...)...) }
	second := func(pairs ...string) trace.RawSpan { return span("2", "root", 5, 6, pairs...) }
	counted := func(pairs ...string) trace.RawSpan { return second(append(pairs, counts...)...) }
	root := span("root", "", 0, 9)

	for name, spans := range map[string][]trace.RawSpan{
		"OTel 1.27 events": {root,
			with(first(), event("gen_ai.content.prompt", "gen_ai.prompt", list(system, user)), event("gen_ai.content.completion", "gen_ai.completion", list(request))),
			with(counted(), event("gen_ai.content.prompt", "gen_ai.prompt", list(system, user, request, result)), event("gen_ai.content.completion", "gen_ai.completion", list(answer))),
		},
		"OTel details as a span event": {root, first(),
			with(second(operation, "chat"), event("gen_ai.client.inference.operation.details", append(counts,
				"gen_ai.system_instructions", "Be brief.", "gen_ai.input.messages", list(user, request, result), "gen_ai.output.messages", list(answer))...)),
		},
		"OTel messages as span events, in Bedrock's shape": {root,
			with(first(), event("gen_ai.system.message", "content", "Be brief."), event("gen_ai.user.message", "content", `[{"text":"Weather?"}]`),
				event("gen_ai.choice", "finish_reason", "tool_use", "message", `[{"toolUse":{"toolUseId":"c1","name":"get","input":{"city":"Rome"}}}]`)),
			with(counted(), event("gen_ai.tool.message", "content", `[{"toolResult":{"toolUseId":"c1","status":"success","content":[{"text":"sunny"}]}}]`),
				event("gen_ai.choice", "finish_reason", "end_turn", "message", `[{"text":"Sunny."}]`)),
		},
		"OTel messages in gen_ai.event.content": {root,
			with(first(), event("gen_ai.system.message", "gen_ai.event.content", system), event("gen_ai.user.message", "gen_ai.event.content", user),
				event("gen_ai.choice", "gen_ai.event.content", `{"index":0,"message":`+request+`}`)),
			with(counted(), event("gen_ai.tool.message", "gen_ai.event.content", `{"id":"c1","content":"sunny"}`),
				event("gen_ai.choice", "gen_ai.event.content", `{"message":`+answer+`}`)),
		},
		"OpenLLMetry for Python, Anthropic": {root,
			first(append(flat("gen_ai.prompt.", "0.role=system", "0.content=Be brief.", "1.role=user", `1.content=[{"type": "text", "text": "Weather?"}]`),
				flat("gen_ai.completion.0.", "role=assistant", "tool_calls.0.id=c1", "tool_calls.0.name=get", `tool_calls.0.arguments={"city": "Rome"}`)...)...),
			counted(append(flat("gen_ai.prompt.", "10.role=user", "10.content="+toolResult, "2.role=assistant", "2.content="+toolUse, "1.role=user", "1.content=Weather?"),
				"llm.request.type", "completion", "gen_ai.completion.0.content", "Sunny.")...),
		},
		"OpenInference for Python, Anthropic": {root, first(),
			counted(append(flat("llm.input_messages.", "0.message.role=system", "0.message.content=Be brief.",
				"1.message.role=user", "1.message.contents.0.message_content.type=text", "1.message.contents.0.message_content.text=Weather?",
				"2.message.role=assistant", "2.message.tool_calls.0.tool_call.id=c1", "2.message.tool_calls.0.tool_call.function.name=get",
				`2.message.tool_calls.0.tool_call.function.arguments={"city": "Rome"}`, "3.message.role=user", "3.message.tool_call_id=c1", "3.message.content=sunny"),
				"openinference.span.kind", "LLM", "llm.output_messages.0.message.content", "Sunny.")...),
		},
		"Langfuse, Anthropic": {root,
			first("langfuse.observation.type", "generation", "langfuse.observation.input", `{"system":[{"type":"text","text":"Be brief."}],"messages":`+list(user)+`}`,
				"langfuse.observation.output", toolUse),
			second("langfuse.observation.type", "generation", "langfuse.observation.model.name", "m",
				"langfuse.observation.input", list(user, `{"role":"assistant","content":`+toolUse+`}`, `{"role":"user","content":`+toolResult+`}`),
				"langfuse.observation.output", `{"id":"m1","type":"message","role":"assistant","content":[{"type":"text","text":"Sunny."}],"stop_reason":"end_turn",`+
					`"usage":{"input_tokens":6,"cache_read_input_tokens":20,"cache_creation_input_tokens":4,"output_tokens":7}}`),
		},
		"Pydantic AI": {
			span("root", "", 0, 9, "agent_name", "a", "model_name", "m", "final_result", "Sunny.", "gen_ai.usage.input_tokens", "30", "gen_ai.usage.output_tokens", "7",
				"gen_ai.usage.details.cache_read_tokens", "20", "gen_ai.system_instructions", `[{"type":"text","content":"Be brief."}]`,
				"pydantic_ai.all_messages", `[{"role":"user","parts":[{"type":"text","content":"Weather?"}]},`+
					`{"role":"assistant","parts":[{"type":"tool_call","id":"c1","name":"get","arguments":"{\"city\":\"Rome\"}"}]},`+
					`{"role":"user","parts":[{"type":"tool_call_response","id":"c1","name":"get","result":"sunny"}]},`+
					`{"role":"assistant","parts":[{"type":"text","content":"Sunny."}]}]`),
			span("running tool", "root", 3, 4, "gen_ai.tool.name", "get", "gen_ai.tool.call.id", "c1", "tool_arguments", `{"city":"Rome"}`, "tool_response", "sunny"),
		},
		"Logfire": {
			span("root", "", 0, 9, "agent_name", "a", "prompt", "Weather?", "all_messages_events", list(system, user, request, result, answer)),
			first("events", list(`{"content":"Be brief.","role":"system","event.name":"gen_ai.system.message"}`, user, `{"index":0,"message":`+request+`,"event.name":"gen_ai.choice"}`)),
			second("request_data", `{"model":"m","messages":`+list(system, user, request, result)+`}`, "response_data", `{"message":`+answer+`,"usage":`+usage+`}`),
		},
		"Google ADK for Python": {root,
			first("gcp.vertex.agent.llm_request", `{"model":"m","config":{"system_instruction":"Be brief."},"contents":[{"parts":[{"text":"Weather?"}],"role":"user"}]}`,
				"gcp.vertex.agent.llm_response", `{"content":{"parts":[{"function_call":{"name":"get","args":{"city":"Rome"}}}],"role":"model"}}`),
			span("execute_tool get", "1", 3, 4, operation, "execute_tool", "gen_ai.tool.call.id", "c1", "gcp.vertex.agent.llm_request", "{}",
				"gcp.vertex.agent.tool_call_args", `{"city": "Rome"}`, "gcp.vertex.agent.tool_response", `"sunny"`),
			span("execute_tool (merged)", "1", 4, 4, operation, "execute_tool", "gen_ai.tool.name", "(merged tools)", "gcp.vertex.agent.tool_call_args", "N/A"),
			second("gcp.vertex.agent.llm_request", `{"model":"m","contents":[{"parts":[{"text":"Weather?"}],"role":"user"},`+
				`{"parts":[{"function_call":{"name":"get","args":{"city":"Rome"}}}],"role":"model"},{"parts":[{"function_response":{"name":"get","response":"sunny"}}],"role":"user"}]}`,
				"gcp.vertex.agent.llm_response", `{"content":{"parts":[{"text":"Sunny."}],"role":"model"},"usage_metadata":`+
					`{"prompt_token_count":30,"cached_content_token_count":20,"candidates_token_count":5,"thoughts_token_count":2,"total_token_count":37}}`),
			with(span("generate_content", "2", 5, 6, operation, "generate_content"), trace.Record{Name: "gen_ai.user.message", Body: `{"content":"<elided>"}`}),
		},
		"MLflow": {
			span("root", "", 0, 9, "mlflow.spanType", `"AGENT"`, "mlflow.spanInputs", `{"what": "Weather?"}`, "mlflow.spanOutputs", `"Sunny."`),
			first("mlflow.spanType", `"CHAT_MODEL"`, "mlflow.spanInputs", `{"messages": `+list(system, user)+`}`, "mlflow.spanOutputs", `{"choices": [{"message": `+request+`}]}`),
			span("get", "root", 3, 4, "mlflow.spanType", `"TOOL"`, "mlflow.spanInputs", `{"city": "Rome"}`, "mlflow.spanOutputs", `"sunny"`),
			second("mlflow.spanType", `"LLM"`, "mlflow.spanInputs", `{"model": "m", "messages": `+list(system, user, request, result)+`}`,
				"mlflow.chat.tokenUsage", `{"input_tokens": 30, "output_tokens": 7, "total_tokens": 37}`,
				"mlflow.spanOutputs", `{"choices": [{"message": `+answer+`}], "usage": `+usage+`}`),
		},
		"LiveKit": {
			span("root", "", 0, 9, "lk.user_input", "Weather?", "lk.response.text", "Sunny."),
			first("lk.chat_ctx", `{"items":[{"type":"message","role":"system","content":["Be brief."]},{"type":"message","role":"user","content":["Weather?"]}]}`,
				"lk.response.function_calls", `[{"id":"item_1","type":"function_call","call_id":"c1","name":"get","arguments":"{\"city\":\"Rome\"}"}]`),
			span("function_tool", "root", 3, 4, "lk.function_tool.name", "get", "lk.function_tool.arguments", `{"city":"Rome"}`, "lk.function_tool.output", "sunny", "lk.function_tool.is_error", "false"),
			second("lk.chat_ctx", `{"items":[{"type":"function_call_output","call_id":"c1","output":"sunny","is_error":false}]}`, "lk.response.text", "Sunny."),
			span("llm_request", "2", 5, 6, counts...),
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, spans...)
			want := []string{"system: Be brief.", "user: Weather?", `assistant: get({"city":"Rome"})`, "tool: sunny", "assistant: Sunny."}
			if len(spans) == 3 && len(spans[1].Attrs) == len(nothing)/2 && spans[1].Events == nil {
				// The first call has no content, so the tool's use is known only as history.
				equal(t, "tool calls", len(got.ToolCalls), 0)
			} else if equal(t, "tool calls", len(got.ToolCalls), 1); len(got.ToolCalls) == 1 {
				equal(t, "the tool call", []string{got.ToolCalls[0].ID, got.ToolCalls[0].Result}, []string{"c1", "sunny"})
			}
			equal(t, "conversation", transcript(got.Messages), want)
			equal(t, "facts", fmt.Sprint(got.System, "|", got.Input, "|", got.Output, "|", got.Model), "Be brief.|Weather?|Sunny.|m")
			equal(t, "tokens", []string{orDash(got.InputTokens, 1), orDash(got.OutputTokens, 1), orDash(got.CacheReadTokens, 1)}, []string{"30", "7", "20"})
			if name != "Pydantic AI" {
				equal(t, "model calls", got.ModelCalls, 2)
			}
		})
	}
}

func TestParts(t *testing.T) {
	for reply, want := range map[string]string{
		`[{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"x"},{"type":"text","text":"a"},{"type":"text","text":"b"}]}]`:          "assistant: <hm> a\nb",
		`{"candidates":[{"content":{"role":"model","parts":[{"text":"hm","thought":true},{"text":"a"}]}},{"content":{"role":"model","parts":[{"text":"b"}]}}]}`: "assistant: <hm> a",
		`{"output":{"message":{"role":"assistant","content":[{"reasoningContent":{"reasoningText":{"text":"hm"}}},{"text":"a"}]}}}`:                             "assistant: <hm> a",
		`{"choices":[{"message":{"role":"assistant","content":"a","reasoning_content":"hm"}}]}`:                                                                 "assistant: <hm> a",
		`{"choices":[{"message":{"role":"assistant","content":null,"refusal":"No."}}]}`:                                                                         "assistant: No.",
		`{"choices":[{"text":"a"}]}`: "assistant: a",
		`[{"role":"assistant","parts":[{"type":"blob","modality":"image","content":"aGk="},{"type":"custom","x":1},{"type":"text","content":"a"}]}]`:                                                         "assistant: [image]\na",
		`[{"role":"assistant","parts":[{"type":"server_tool_call","id":"s","name":"web"},{"type":"server_tool_call_response","id":"s","server_tool_call_response":{"n":1}},{"type":"text","content":"a"}]}]`: `assistant: web()|tool: {"n":1}|assistant: a`,
		`[{"role":"assistant","content":"[{\"type\":\"text\",\"text\":\"a\"}]"}]`:                                                                                                                            `assistant: [{"type":"text","text":"a"}]`,
		`{"name":"Ann","role":"engineer"}`: `assistant: {"name":"Ann","role":"engineer"}`,
		`[1, 2]`:                           "assistant: [1, 2]",
		`Just text`:                        "assistant: Just text",
	} {
		equal(t, reply, strings.Join(transcript(read(t, chat("call", "", 0, "", reply)).Messages), "|"), want)
	}
}

func TestPythonLiterals(t *testing.T) {
	got := read(t, chat("call", "", 0,
		`[{'role': 'system', 'content': 'None (True)'}, {'role': 'user', 'content': "It's <b>\n\xe9?", 'name': None}]`,
		`{'role': 'assistant', 'content': 'Say "it\'s"', 'refusal': None}`))
	equal(t, "messages", transcript(got.Messages), []string{"system: None (True)", "user: It's <b>\né?", `assistant: Say "it's"`})

	// An answer is never respelled, or a check for valid JSON would pass it.
	for _, answer := range []string{`{'seats': 2}`, `{'role': 'assistant', 'content': 'cut`} {
		equal(t, "the answer", read(t, chat("call", "", 0, "Seats?", answer)).Output, answer)
	}

	got = read(t, span("graph", "", 0, 1,
		"input.value", `{"messages": ["content='Weather?' additional_kwargs={}"]}`,
		"output.value", `{"messages": ["content='Weather?' additional_kwargs={}", "content=\"It's sunny.\" additional_kwargs={}"]}`))
	equal(t, "a printed state", got.Input+"|"+got.Output, "Weather?|It's sunny.")
}

func TestToolFailuresFromPython(t *testing.T) {
	for result, want := range map[string]string{
		`{'error': 'not found'}`:                 "not found",
		`{'status': 'error', 'message': 'down'}`: "down",
		`{'error': None, 'seats': 2}`:            "",
		`{'error': False}`:                       "",
	} {
		call := read(t, span("get", "", 0, 1, operation, "execute_tool", "gen_ai.tool.call.result", result)).ToolCalls[0]
		equal(t, result, []any{call.Error, call.ErrorMessage}, []any{want != "", want})
	}
	equal(t, "a status", read(t, span("get", "", 0, 1, operation, "execute_tool", "gen_ai.tool.status", "error")).ToolErrors, 1)
}
