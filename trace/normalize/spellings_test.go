package normalize_test

import (
	"fmt"
	"strconv"
	"testing"
)

// The tests here list the ways in which libraries spell one fact, each beside look-alikes that mean something else.

func TestACallIsPricedOnItsTier(t *testing.T) {
	const standard, usage, parameters = 45e-6, "langfuse.observation.usage_details", "llm.invocation_parameters"
	served := func(tier string) string {
		return `{"choices":[{"message":{"role":"assistant","content":"a"}}],"service_tier":"` + tier + `"}`
	}
	for _, c := range []struct {
		want  float64
		attrs []string
	}{
		{standard / 2, []string{"openai.response.service_tier", "flex"}},
		{standard / 2, []string{parameters, `{"service_tier":"flex"}`}},
		{standard / 2, []string{"output.value", served("flex")}},
		{standard / 2, []string{usage, `{"input":0,"output":0,"input_flex":100,"output_flex":10}`}},
		{standard / 2, []string{usage, `{"input_tokens":100,"output_tokens":10,"service_tier":"batch"}`}},
		{standard * 2, []string{usage, `{"input_tokens":100,"output_tokens":10,"input_token_details":{"priority":100}}`}},
		{standard, []string{parameters, `{"service_tier":"flex"}`, "output.value", served("default")}},
		{standard, []string{"openai.request.service_tier", "flex", "openai.response.service_tier", "default"}},
		// A reported cost has the discount in it.
		{0.5, []string{"openai.response.service_tier", "flex", "gen_ai.usage.cost", "0.5"}},
		{0.5, []string{"hidden_params", `{"response_cost":0.5}`}},
		{0.5, []string{"ai.response.providerMetadata", `{"openrouter":{"usage":{"cost":0.5}}}`}},
		{0.5, []string{"langfuse.observation.cost_details", `{"input":0.25,"output":0.25}`}},
		{0.5, []string{"output.value", `{"usage":{"prompt_tokens":100,"completion_tokens":10,"cost":0.5}}`}},
		{standard, []string{"output.value", `{"usage":{"prompt_tokens":100,"completion_tokens":10,"cost":0}}`}},
	} {
		got := read(t, chat("1", "", 0, said("user: q"), said("assistant: a"), c.attrs...))
		equal(t, fmt.Sprint(c.attrs), *got.CostUSD, c.want)
	}
}

func TestCountsInsideAResponse(t *testing.T) {
	for _, c := range [][2]string{
		{"output.value", `{"generations":[[{"text":"a","message":{"kwargs":{"usage_metadata":{"input_tokens":100,"output_tokens":10}}}}]]}`},
		{"output.value", `{"generations":[[{"text":"a"}]],"llm_output":{"token_usage":{"prompt_tokens":100,"completion_tokens":10}}}`},
		{"output.value", `{"message":{"role":"assistant","content":"a"},"prompt_eval_count":100,"eval_count":10}`},
		{"output.value", `{"message":{"role":"assistant","content":"a"},"usage":{"billed_units":{"input_tokens":100,"output_tokens":10}}}`},
		{"output.value", `{"type":"ai","content":"a","response_metadata":{"token_usage":{"prompt_tokens":100,"completion_tokens":10}}}`},
		{"langfuse.observation.usage_details", `{"prompt_eval_count":100,"eval_count":10}`},
	} {
		got := read(t, span("1", "", 0, 1, oiKind, "LLM", "input.value", "q", c[0], c[1]))
		equal(t, c[1], fmt.Sprint(*got.InputTokens, *got.OutputTokens, got.TokensEstimated), "100 10 false")
	}
	for _, c := range [][2]string{
		{"gen_ai.usage.input_tokens_details", `{"cached_tokens":80}`}, {"ai.response.providerMetadata", `{"openai":{"cachedPromptTokens":80}}`},
	} {
		equal(t, c[0], read(t, chat("1", "", 0, "q", "a", c[0], c[1])).CacheReadTokens, new(int64(80)))
	}
}

func TestSpellingsOfAToolsFailure(t *testing.T) {
	for result, want := range map[string]int{
		`{"content":[{"type":"text","text":"no"}],"isError":1}`:        1,
		`[{"content":[{"type":"text","text":"no"}],"isError":true}]`:   1,
		`{"toolUseId":"1","status":"error","content":[{"text":"no"}]}`: 1,
		`{"errors":[{"message":"no"}],"data":null}`:                    1,
		`{"success":"false"}`:                                                                   1,
		`{"status":"failure","message":"could not connect"}`:                                    1,
		`{"status":"FAILED","reason":"timeout"}`:                                                1,
		`{"data":{"isError":true,"content":[]}}`:                                                1,
		"([TextContent(type='text', text='Error: no')], None)":                                  1,
		`{"status":"failed","reason":"no funds","payment":7}`:                                   0,
		`{"data":{"id":7,"error":"disk full"}}`:                                                 0,
		"[TextContent(type='text', text='yes')]":                                                0,
		"\n  Error: no":                                                                         1,
		"CallToolResult[content=[TextContent[text=no]], isError=true]":                          1,
		"{ content: [ { type: 'text', text: 'no' } ], isError: true }":                          1,
		"CallToolResult[content=[TextContent[text=yes]], isError=false]":                        0,
		"CallToolResult(content=[TextContent(text='return { isError: true }')], isError=False)": 0,
		"{ content: [ { type: 'text', text: 'return { isError: true }' } ] }":                   0,
		"CallToolResult[content=[], isError=true, structuredContent=null, meta={}]":             1,
		"QueryResult(rows=[Row(id=1, is_error=True)])":                                          0,
		`{"status":"failover","message":"the replica took over"}`:                               0,
		`{"data":{"content":["line 1"],"error":"disk full"}}`:                                   0,
		"ServerResult(root=CallToolResult(content=[], isError=True))":                           1,
		"1 validation error for book":                                                           1,
		"Unknown tool: book":                                                                    1,
		"ERROR no such port":                                                                    1,
		"Failed to execute tool: no":                                                            1,
		`{"content":[{"type":"text","text":"yes"}],"isError":0}`:                                0,
		`{"toolUseId":"1","status":"success","content":[{"text":"no"}]}`:                        0,
		`{"errors":[{"line":3}],"file":"a.py"}`:                                                 0,
		`[{"id":1,"is_error":true},{"id":2,"is_error":false}]`:                                  0,
		"Error handling is in chapter 3":                                                        0,
	} {
		equal(t, result, read(t, toolSpan("1", "", 0, 1, "book", "{}", result)).ToolErrors, want)
	}
	marked := toolSpan("1", "", 0, 1, "book", "{}", "no")
	marked.Attrs = append(marked.Attrs, attrs("mcp.tool.result.is_error", "true")...)
	equal(t, "an attribute", read(t, marked).ToolErrors, 1)
}

func TestSpellingsOfAPause(t *testing.T) {
	for message, want := range map[string]int{
		"HumanInterrupt: ok?": 0, "ToolInterruptError: ok?": 0, "UserInputRequired": 0, "PendingApprovalError: ok?": 0,
		"RunPausedException": 0, "InputRequiredException: ok?": 0, "Tool call requires approval": 0,
		"Waiting for human approval": 0, "Approval required for book": 0, "UrlElicitationRequiredError: ok?": 0, "SuspendExecution": 0,
		"Timed out waiting for approval": 1, "Waiting for approval timed out": 1, "Pending approval has expired": 1, "403: admin approval required": 1,
		"KeyboardInterrupt": 1, "InterruptedError: read": 1, "ApprovalDenied: no": 1, "AccountSuspendedError": 1, "InputRequired: port": 1,
	} {
		equal(t, message, read(t, failed(toolSpan("1", "", 0, 1, "book", "{}", ""), message)).ToolErrors, want)
	}
	for typ, want := range map[string]int{"Error": 0, "PermissionError": 1, "ValidationError": 1} {
		tool := failed(toolSpan("1", "", 0, 1, "book", "{}", ""), "Confirmation is required")
		tool.Attrs = append(tool.Attrs, attrs("error.type", typ)...)
		equal(t, typ, read(t, tool).ToolErrors, want)
	}
}

func TestSpellingsOfAnAnswer(t *testing.T) {
	const answer = "Hello, you"
	event := func(text string) string { return `data: {"choices":[{"delta":{"content":"` + text + `"}}]}` + "\n\n" }
	chunks := func(shape string) string {
		return "[" + fmt.Sprintf(shape, "Hel") + "," + fmt.Sprintf(shape, "lo, you") + "]"
	}
	for _, output := range []string{
		"<think>a</think><think>b</think>" + answer, "a</think>" + answer, "<think>a</think><answer>" + answer + "</answer>",
		"<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>" + answer,
		event("Hel") + event("lo, you") + "data: [DONE]\n\n",
		"[" + strconv.Quote(event("Hel")) + "," + strconv.Quote(event("lo, you")) + "]",
		`['Hel', 'lo,', ' you']`, "<THINK>a</THINK>" + answer,
		chunks(`{"message":{"role":"assistant","content":%q},"done":false}`),
		chunks(`{"candidates":[{"content":{"role":"model","parts":[{"text":%q}]}}]}`),
		chunks(`{"model":"m","message":{"role":"assistant","content":%q},"done":false}`),
		"<analysis>a</analysis>\n" + answer, "<analysis>a</analysis><answer>" + answer + "</answer>", "<Think>a</think>" + answer,
		"<reflection>a</reflection>" + answer,
		"<mm:think>a</mm:think>" + answer, "<|channel>thought\na<channel|>" + answer,
		"<|begin_of_thought|>a<|end_of_thought|><|begin_of_solution|>" + answer + "<|end_of_solution|>",
		"data: Hel\n\ndata: lo,\n\ndata:  you\n\ndata: [DONE]\n\n", "f:{}\n0:\"Hel\"\n0:\"lo, you\"\nd:{}\n",
		`{"type":"token","content":"Hel"}` + "\n" + `{"type":"token","content":"lo, you"}` + "\n",
		chunks(`{"contentBlockDelta":{"delta":{"text":%q}}}`),
		chunks(`{"type":"token","content":%q}`),
	} {
		equal(t, output, read(t, span("1", "", 0, 1, oiKind, "CHAIN", "output.value", output)).Output, answer)
	}
	for _, output := range []string{
		"Close it with `</think>`, like so.", "event: a concert", "data: none", `data: {"port":"Holm"}`, `['Holm', 'Vik']`,
		`[{"text":"pack","done":false},{"text":"board","done":false}]`,
		"<reflection>A calm week.</reflection>", "<analysis>Sales fell.</analysis>\n<advice>Wait.</advice>", "<Reflection>\nis a React component",
		`<Thought text="Hm" />`, "data: sales by port\n\nowner: Ann\n\n",
		`{"text":"Holm","delta":3}` + "\n" + `{"text":"Vik","delta":-1}`,
	} {
		equal(t, output, read(t, span("1", "", 0, 1, oiKind, "CHAIN", "output.value", output)).Output, output)
	}
	const records = `{"text":"Holm","kind":"port"}` + "\n" + `{"text":"Vik","kind":"port"}`
	for _, kind := range []string{"CHAIN", "LLM"} {
		got := read(t, span("1", "", 0, 1, oiKind, kind, "input.value", records, "output.value", records))
		equal(t, "JSON Lines of a "+kind, []string{got.Input, got.Output}, []string{records, records})
	}
}

func TestSpellingsOfAFlatPrompt(t *testing.T) {
	for _, prompt := range []string{
		"system: Be brief. user: When?", "[system]: Be brief.\n[user]: When?", "Be brief.\n\nHuman: When?\n\nAssistant:",
		"<｜begin▁of▁sentence｜>Be brief.<｜User｜>When?<｜Assistant｜>", "Be brief.\n\n### Instruction:\nWhen?\n\n### Response:\n",
		"<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\nWhen? [/INST]",
		"<s>[SYSTEM_PROMPT]Be brief.[/SYSTEM_PROMPT][INST]When?[/INST]",
		"<|system|>\nBe brief.</s>\n<|user|>\nWhen?</s>\n<|assistant|>",
		"<|start|>system<|message|>Be brief.<|end|><|start|>user<|message|>When?<|end|><|start|>assistant",
		"<bos><start_of_turn>system\nBe brief.<end_of_turn>\n<start_of_turn>user\nWhen?<end_of_turn>\n<start_of_turn>model\n",
		"### System:\nBe brief.\n\n### Instruction:\nWhen?\n\n### Response:\n",
		"\n\nSystem: Be brief.\n\nHuman: When?\n\nAssistant:",
		"<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWhen?<|im_end|>\n<|im_start|>assistant\n",
		"<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nBe brief.<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nWhen?<|eot_id|>",
	} {
		got := read(t, span("1", "", 0, 1, operation, "chat", "gen_ai.prompt", prompt))
		equal(t, prompt, []string{got.System, got.Input}, []string{"Be brief.", "When?"})
	}
	for _, prompt := range []string{"### Plan\nWhen?", "<s>Not</s> when?"} {
		equal(t, prompt, read(t, span("1", "", 0, 1, operation, "chat", "gen_ai.prompt", prompt)).Input, prompt)
	}
	for asked, want := range map[string]string{"When?": "When?", "Rate this CV - a clerk": "a clerk"} {
		root := span("root", "", 0, 9, oiKind, "CHAIN", "input.value", `{"resume":"a clerk"}`)
		equal(t, "a resumed run, or a CV", read(t, root, chat("1", "root", 1, said("user: "+asked), said("assistant: a"))).Input, want)
	}
	for _, printed := range [][2]string{
		{"None", "None"}, {"{'messages': [HumanMessage(content='When?')]}", "RunResult:\n- Last agent: desk"}, {"{'resume': 'yes'}", "<generator>"},
	} {
		root := span("root", "", 0, 9, oiKind, "CHAIN", "input.value", printed[0], "output.value", printed[1])
		got := read(t, root, chat("1", "root", 1, said("user: When?"), said("assistant: a")))
		equal(t, printed[0], []string{got.Input, got.Output}, []string{"When?", "a"})
	}
	settings := span("root", "", 0, 9, oiKind, "AGENT", "input.value", `{"context":"","agent":{"role":"clerk","backstory":"Old hand."}}`)
	equal(t, "an agent's settings", read(t, settings, chat("1", "root", 1, said("user: When?"), said("assistant: a"))).Input, "When?")
}
