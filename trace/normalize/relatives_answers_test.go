package normalize_test

import "testing"

func TestHarmonyReplies(t *testing.T) {
	checkRelatives(t, []relative{
		{"stripped", replied("analysisThey greet. Be kind.assistantfinalHello!"), reading{"output": "Hello!", "reasoning": "They greet. Be kind."}},
		{"stripped, with the role first", replied("assistantanalysisHm.assistantfinal你好"), reading{"output": "你好", "reasoning": "Hm."}},
		{"stripped, with no reasoning", replied("assistantfinalHello!"), reading{"output": "Hello!"}},
		{"stripped, with two thoughts", replied("analysisOne.assistantanalysisTwo.assistantfinalHello!"), reading{"output": "Hello!", "reasoning": "One.\nTwo."}},
		{"stripped, with a call that nobody parsed", replied(`analysisAsk.assistantcommentary to=functions.get json{"a":1}`),
			reading{"output": `to=functions.get json{"a":1}`, "reasoning": "Ask."}},
		{"stripped, in a run's output", one(oiKind, "CHAIN", "output.value", "analysisHm.assistantfinalHello!"), reading{"output": "Hello!"}},
		{"only the final channel", replied("<|channel|>final<|message|>Hello!<|return|>"), reading{"output": "Hello!"}},
		{"an answer in JSON", replied(`<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>{"a":1}`),
			reading{"output": `{"a":1}`, "reasoning": "Hm."}},
		{"prose that opens alike", replied("analysisResult is nil here."), reading{"output": "analysisResult is nil here."}},
		{"prose about the format", replied("Cut it at assistantfinal."), reading{"output": "Cut it at assistantfinal."}},
		{"stripped, with the first header in the prompt", replied("finally a greeting.assistantfinalHello!"), reading{"output": "Hello!", "reasoning": "finally a greeting."}},
		{"stripped, after a quote", replied(`analysisSay "hi"assistantfinalhi`), reading{"output": "hi", "reasoning": `Say "hi"`}},
		{"stripped, with a space after the header", replied("analysis We greet.assistantfinal Hello!"), reading{"output": "Hello!", "reasoning": "We greet."}},
	})
}

func TestAnAnswerThatQuotesHarmonyIsLeftWhole(t *testing.T) {
	var relatives []relative
	for _, text := range []string{
		"analysis of the log shows that the server wrote assistantfinal twice.",
		"analysis: the marker `assistantfinal` is left in.",
		"analysisResult holds what follows `assistantfinal`.",
		`The server sent "analysisThey greet.assistantfinalHello!", so its tokens were dropped.`,
		"It sent this:\n\nanalysisThey greet.assistantfinalHello!\n\nTurn the parser on.",
		"Look for `done.assistantfinalHello` in the log.",
		"Call reply.assistantfinalize() first.",
		"assistantfinal is what remains of the header.",
		`{"raw":"Done.assistantfinalHello"}`,
		`["Done.assistantfinalHello"]`,
		"<|channel|> is the token that names a channel.",
	} {
		relatives = append(relatives, relative{text, replied(text), reading{"output": text, "reasoning": ""}})
	}
	checkRelatives(t, relatives)
}

func TestProvidersOwnBodies(t *testing.T) {
	checkRelatives(t, []relative{
		{"Mistral's thinking", exchange("q", `{"choices":[{"message":{"role":"assistant","content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]},{"type":"text","text":"a"}]}}]}`),
			reading{"output": "a", "reasoning": "Hm."}},
		{"OpenRouter's reasoning details", exchange("q", `{"choices":[{"message":{"role":"assistant","content":"a","reasoning":null,"reasoning_details":[{"type":"reasoning.text","text":"Hm."}]}}]}`),
			reading{"output": "a", "reasoning": "Hm."}},
		{"OpenAI's spoken reply", exchange("q", `{"choices":[{"message":{"role":"assistant","content":null,"audio":{"id":"audio_1","data":"AAAA","transcript":"a"}}}]}`),
			reading{"output": "a"}},
		{"Cohere's first chat API", exchange(`{"model":"command-r","message":"q","preamble":"Be brief.","chat_history":[{"role":"USER","message":"Hi"},{"role":"CHATBOT","message":"Hello"}]}`,
			`{"response_id":"1","text":"a","finish_reason":"COMPLETE","meta":{"billed_units":{"input_tokens":100,"output_tokens":10}}}`),
			reading{"messages": "system: Be brief.|user: Hi|assistant: Hello|user: q|assistant: a", "tokens": "100 10 - -", "finish": "stop"}},
		{"Cohere's plan", exchange("q", `{"finish_reason":"TOOL_CALL","message":{"role":"assistant","tool_plan":"I will ask.","tool_calls":[{"id":"c","type":"function","function":{"name":"get","arguments":"{}"}}]}}`),
			reading{"tools": "get({})?", "reasoning": "I will ask.", "finish": "tool_calls"}},
		{"Llama on Bedrock", exchange(`{"prompt":"q","max_gen_len":9}`, `{"generation":"a","prompt_token_count":100,"generation_token_count":10,"stop_reason":"length"}`),
			reading{"input": "q", "output": "a", "tokens": "100 10 - -", "finish": "length"}},
		{"Ollama's generate", exchange(`{"model":"qwen3","prompt":"q","system":"Be brief."}`,
			`{"model":"qwen3","response":"a","thinking":"Hm.","done":true,"done_reason":"stop","prompt_eval_count":100,"eval_count":10}`),
			reading{"input": "q", "system": "Be brief.", "output": "a", "reasoning": "Hm.", "tokens": "100 10 - -"}},
		{"Ollama's reply that was cut off", exchange("q", `{"model":"qwen3","message":{"role":"assistant","content":"a"},"done":true,"done_reason":"length"}`),
			reading{"output": "a", "finish": "length"}},
		{"Gemini's contents as a text", exchange(`{"model":"gemini-2.5-flash","contents":"q","config":{"system_instruction":"Be brief."}}`, "a"),
			reading{"input": "q", "system": "Be brief."}},
		{"Gemini's contents as texts", exchange(`{"model":"gemini-2.5-flash","contents":["Sum up:","q"]}`, "a"), reading{"input": "Sum up:\nq"}},
		{"Gemini's blocked prompt", exchange("q", `{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"},"usageMetadata":{"promptTokenCount":100,"totalTokenCount":100}}`),
			reading{"output": "", "finish": "content_filter"}},
		{"a Responses reply that was cut off", exchange("q", `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"reasoning","summary":[]}],"usage":{"input_tokens":100,"output_tokens":10}}`),
			reading{"output": "", "finish": "length"}},
		{"a Transformers pipeline", exchange("q", `[{"generated_text":"a"}]`), reading{"output": "a"}},
		{"Agent Framework's messages", exchange(`[{"type":"message","role":"user","contents":[{"type":"text","text":"q"}]}]`,
			`{"type":"chat_response","messages":[{"type":"message","role":"assistant","contents":[{"type":"text","text":"a"}]}]}`), reading{"input": "q", "output": "a"}},
		{"AutoGen's messages", exchange(`{"messages":[{"content":"Be brief.","type":"SystemMessage"},{"content":"q","source":"user","type":"UserMessage"}]}`,
			`{"finish_reason":"stop","content":"a","usage":{"prompt_tokens":100,"completion_tokens":10},"cached":false,"thought":"Hm."}`),
			reading{"system": "Be brief.", "input": "q", "output": "a", "tokens": "100 10 - -"}},
		{"an A2A task", one(oiKind, "AGENT", "input.value", `{"message":{"kind":"message","role":"user","parts":[{"kind":"text","text":"q"}]}}`,
			"output.value", `{"kind":"message","role":"agent","parts":[{"kind":"text","text":"a"}]}`), reading{"input": "q", "output": "a"}},
		{"Sentry's keys", one(operation, "chat", "gen_ai.request.messages", said("system: Be brief.", "user: q"), "gen_ai.response.text", `["a"]`),
			reading{"system": "Be brief.", "input": "q", "output": "a"}},
	})
}

func TestProvidersOwnStreams(t *testing.T) {
	delta := func(members string) string {
		return `{"object":"chat.completion.chunk","choices":[{"index":0,"delta":{` + members + `}}]}`
	}
	const messageStart = `{"type":"message_start","message":{"role":"assistant","model":"claude-haiku-4-5","content":[],"usage":{"input_tokens":60,"cache_read_input_tokens":40,"output_tokens":1}}}`
	checkRelatives(t, []relative{
		{"DeepSeek's reasoning", exchange("q", listOf(delta(`"reasoning_content":"H"`), delta(`"reasoning_content":"m."`), delta(`"content":"a"`))),
			reading{"output": "a", "reasoning": "Hm."}},
		{"parallel calls whose pieces alternate", exchange("q", listOf(
			delta(`"tool_calls":[{"index":0,"id":"c1","function":{"name":"get","arguments":""}},{"index":1,"id":"c2","function":{"name":"put","arguments":""}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"{\"a\":1}"}}]`), delta(`"tool_calls":[{"index":1,"function":{"arguments":"{\"b\":2}"}}]`))),
			reading{"tools": `get({"a":1})? put({"b":2})?`}},
		{"Groq's counts", exchange("q", listOf(delta(`"content":"a"`),
			`{"object":"chat.completion.chunk","choices":[{"delta":{},"finish_reason":"stop"}],"x_groq":{"usage":{"prompt_tokens":100,"completion_tokens":10}}}`)),
			reading{"output": "a", "tokens": "100 10 - -"}},
		{"Anthropic's answer", exchange("q", listOf(messageStart,
			`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm."}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"a"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":10}}`)),
			reading{"output": "a", "reasoning": "Hm.", "tokens": "100 10 40 -", "finish": "length", "model": "claude-haiku-4-5"}},
		{"Anthropic's call", exchange("q", listOf(messageStart,
			`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"c","name":"get","input":{}}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":":1}"}}`)),
			reading{"output": "", "tools": `get({"a":1})?`}},
		{"Responses", exchange("q", listOf(`{"type":"response.created","response":{"status":"in_progress","output":[]}}`,
			`{"type":"response.function_call_arguments.delta","delta":"{}"}`,
			`{"type":"response.completed","response":{"status":"completed","output":[{"type":"function_call","call_id":"c","name":"get","arguments":"{}"}],"usage":{"input_tokens":100,"output_tokens":10}}}`)),
			reading{"output": "", "tools": "get({})?", "tokens": "100 10 - -"}},
		{"Gemini's thoughts", exchange("q", listOf(`{"candidates":[{"content":{"role":"model","parts":[{"text":"Hm.","thought":true}]}}]}`,
			`{"candidates":[{"content":{"role":"model","parts":[{"text":"a"}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":10,"thoughtsTokenCount":5,"totalTokenCount":115}}`)),
			reading{"output": "a", "reasoning": "Hm.", "tokens": "100 15 - 5", "finish": "stop"}},
		{"Bedrock's Converse", exchange("q", listOf(`{"messageStart":{"role":"assistant"}}`, `{"contentBlockDelta":{"delta":{"text":"Wait."},"contentBlockIndex":0}}`,
			`{"contentBlockStart":{"start":{"toolUse":{"toolUseId":"c","name":"get"}},"contentBlockIndex":1}}`,
			`{"contentBlockDelta":{"delta":{"toolUse":{"input":"{\"a\":1}"}},"contentBlockIndex":1}}`,
			`{"messageStop":{"stopReason":"tool_use"}}`, `{"metadata":{"usage":{"inputTokens":100,"outputTokens":10,"totalTokens":110}}}`)),
			reading{"tools": `get({"a":1})?`, "tokens": "100 10 - -", "finish": "tool_calls"}},
	})
}
