package normalize_test

import (
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

// counted is a call whose response has the given usage.
func counted(usage string) []trace.RawSpan {
	return exchange("q", `{"choices":[{"message":{"role":"assistant","content":"a"}}],"usage":`+usage+`}`)
}

func TestCountsAndCostsUnderOtherKeys(t *testing.T) {
	with := func(pairs ...string) []trace.RawSpan {
		return []trace.RawSpan{chat("1", "", 0, said("user: q"), said("assistant: a"), pairs...)}
	}
	checkRelatives(t, []relative{
		// Sentry's gen_ai.cost.*_tokens are dollars.
		{"Sentry's cost", with("gen_ai.cost.total_tokens", "0.5"), reading{"cost": "500000", "tokens": "100 10 - -"}},
		{"Sentry's cost in parts", with("gen_ai.cost.input_tokens", "0.25", "gen_ai.cost.output_tokens", "0.25"), reading{"cost": "500000"}},
		{"Sentry's cost of a model with no price", with("gen_ai.cost.total_tokens", "0"), reading{"cost": "45"}},
		{"Semantic Kernel", one(operation, "chat.completions", "gen_ai.request.model", "gpt-5-mini", "gen_ai.response.prompt_tokens", "100",
			"gen_ai.response.completion_tokens", "10", "gen_ai.response.finish_reason", "FinishReason.STOP"), reading{"calls": "1", "tokens": "100 10 - -", "finish": "stop"}},
		{"early OpenLLMetry", one("llm.request.type", "chat", "llm.request.model", "gpt-5-mini", "llm.prompts.0.content", "q", "llm.completions.0.content", "a",
			"llm.usage.prompt_tokens", "100", "llm.usage.completion_tokens", "10"), reading{"tokens": "100 10 - -", "cost": "45"}},
		{"Bedrock's cache", counted(`{"inputTokens":50,"outputTokens":10,"totalTokens":110,"cacheReadInputTokens":40,"cacheWriteInputTokens":10}`), reading{"tokens": "100 10 40 -"}},
		{"DeepSeek's cache", counted(`{"prompt_tokens":100,"completion_tokens":10,"prompt_cache_hit_tokens":40,"prompt_cache_miss_tokens":60}`), reading{"tokens": "100 10 40 -"}},
		{"LiteLLM's Claude, with no total", counted(`{"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":40},"cache_read_input_tokens":40}`),
			reading{"tokens": "100 10 40 -"}},
		{"Perplexity's cost", counted(`{"prompt_tokens":100,"completion_tokens":10,"cost":{"input_tokens_cost":0.1,"request_cost":0.4,"total_cost":0.5}}`), reading{"cost": "500000"}},
		{"xAI's cost", counted(`{"prompt_tokens":100,"completion_tokens":10,"cost_in_usd_ticks":5000000000}`), reading{"cost": "500000"}},
		{"the AI SDK's nested counts", counted(`{"inputTokens":{"total":100,"noCache":60,"cacheRead":40},"outputTokens":{"total":10,"text":6,"reasoning":4}}`), reading{"tokens": "100 10 40 4"}},
		{"Gemini's Interactions", counted(`{"total_input_tokens":100,"total_output_tokens":10,"total_thought_tokens":5,"total_cached_tokens":40,"total_tokens":115}`), reading{"tokens": "100 15 40 5"}},
	})
}

func TestWrappersAreNoCalls(t *testing.T) {
	answers := chat("a", "outer", 3, said("user: q"), said("assistant: a"))
	once := reading{"calls": "1", "tokens": "100 10 - -", "input": "q", "output": "a"}
	raw := func(id string, start int, messages, message string) trace.RawSpan {
		s := span(id, "root", start, start+1, "llm.openai.messages", messages, "llm.openai.id", id, "llm.openai.model", "gpt-5-mini",
			"llm.openai.choices", "[{'message': "+message+"}]", "llm.openai.usage", "{'prompt_tokens': 100, 'completion_tokens': 10}")
		s.Name = "raw_gen_ai_request"
		return s
	}
	const asked, asks = "{'role': 'user', 'content': 'q'}", "{'role': 'assistant', 'content': None, 'tool_calls': [{'id': 'c', 'function': {'name': 'get', 'arguments': '{}'}}]}"
	checkRelatives(t, []relative{
		{"LiteLLM's summaries, each written over the last", []trace.RawSpan{
			recorded(chat("root", "", 0, said("user: q"), said("assistant: a"), "gen_ai.response.id", "2", "gen_ai.cost.total_cost", "0.000045"), "app", 9),
			raw("1", 1, listOf(asked), asks),
			raw("2", 3, listOf(asked, asks, "{'role': 'tool', 'tool_call_id': 'c', 'content': '1'}"), "{'role': 'assistant', 'content': 'a'}"),
		}, reading{"calls": "2", "tokens": "200 20 - -", "cost": "90", "tools": "get({})=1", "input": "q", "output": "a"}},
		{"LiteLLM's raw request", under(span("litellm_request", "root", 1, 9, operation, "acompletion", "gen_ai.request.model", "gpt-5-mini",
			"gen_ai.input.messages", said("user: q"), "gen_ai.output.messages", said("assistant: a"), "gen_ai.usage.input_tokens", "100", "gen_ai.usage.output_tokens", "10"),
			span("raw_gen_ai_request", "litellm_request", 1, 9, "llm.openai.messages", "[{'role': 'user', 'content': 'q'}]", "llm.openai.model", "gpt-5-mini")), once},
		{"Spring AI's client", under(answers, span("outer", "root", 1, 9, operation, "framework", "gen_ai.system", "spring_ai")), once},
		{"Cohere's reranker", under(answers, span("outer", "root", 2, 9), span("rerank", "root", 1, 2, "llm.request.type", "rerank", "gen_ai.request.model", "rerank-v3.5",
			"gen_ai.prompt.0.role", "user", "gen_ai.prompt.0.content", "ferries", "gen_ai.completion.0.content", "Doc 0, Score: 0.9")), once},
		{"LiteLLM's embedding", under(answers, span("outer", "root", 2, 9), span("embed", "root", 1, 2, "llm.request.type", "aembedding",
			"gen_ai.request.model", "text-embedding-3-small", "gen_ai.usage.input_tokens", "7")), once},
	})
}
