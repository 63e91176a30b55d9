package dialect

import "github.com/tracegrade/tracegrade/trace"

// otel is OpenTelemetry's GenAI conventions, from 1.27 on, with the general ones that they rely on.
// The messages that 1.28 to 1.36 send as events are read in events.go.
func otel() dialect {
	return dialect{
		prefixes: []string{"gen_ai."},
		keys: map[field][]string{
			fKind:         {"gen_ai.operation.name"},
			fPrompt:       {"gen_ai.input.messages", "gen_ai.prompt"},
			fReply:        {"gen_ai.output.messages", "gen_ai.completion"},
			fSystem:       {"gen_ai.system_instructions"},
			fInput:        {"gen_ai.retrieval.query.text", "gen_ai.input"},
			fOutput:       {"gen_ai.output"},
			fDocuments:    {"gen_ai.retrieval.documents"},
			fTools:        {"gen_ai.tool.definitions"},
			fArguments:    {"gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.arguments", "gen_ai.tool.input"},
			fResult:       {"gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output"},
			fSpareContent: {"gen_ai.tool.description"},

			fModel:        {"gen_ai.response.model", "gen_ai.request.model"},
			fFinishReason: {"gen_ai.response.finish_reasons", "gen_ai.response.finish_reason", "gen_ai.response.stop_reason", "anthropic.message.stop_reason"},
			fResponseID:   {"gen_ai.response.id"},
			fInputTokens:  {"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "gen_ai.response.prompt_tokens"},
			fOutputTokens: {"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "gen_ai.response.completion_tokens"},
			fCacheReadTokens: {
				"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
				"gen_ai.usage.input_tokens.cached", "gen_ai.usage.input_cached_tokens", "gen_ai.usage.cached_tokens",
			},
			fCacheWriteTokens: {
				"gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
				"gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens",
			},
			fReasoningTokens: {
				"gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens", "gen_ai.usage.output_tokens.reasoning",
			},
			fTotalTokens: {"gen_ai.usage.total_tokens"},
			fInputCost:   {"gen_ai.usage.input_cost", "gen_ai.cost.input_cost"},
			fOutputCost:  {"gen_ai.usage.output_cost", "gen_ai.cost.output_cost"},
			fCost:        {"gen_ai.usage.cost", "gen_ai.usage.total_cost", "gen_ai.cost.total_cost", "gen_ai.usage.cost_usd", "gen_ai.cost.total", "gen_ai.response.cost"},
			fFirstChunkSeconds: {
				"gen_ai.response.time_to_first_chunk", "gen_ai.client.operation.time_to_first_chunk",
				"gen_ai.server.time_to_first_token",
			},

			fTool:        {"gen_ai.tool.name"},
			fToolCallID:  {"gen_ai.tool.call.id"},
			fErrorType:   {"error.type"},
			fEntity:      {"gen_ai.workflow.name"},
			fAgent:       {"gen_ai.agent.name"},
			fSession:     {"gen_ai.conversation.id", "session.id"},
			fUser:        {"user.id", "enduser.id"},
			fService:     {"service.name"},
			fEnvironment: {"deployment.environment.name", "deployment.environment"},
			fVersion:     {"gen_ai.agent.version", "service.version"},
			fIgnored: {
				"gen_ai.tool.type", "gen_ai.client.operation.duration", "gen_ai.execute_tool.duration",
			},
		},
		kinds: map[string]string{
			"call_llm": trace.KindModel, "chat": trace.KindModel, "text_completion": trace.KindModel, "generate_content": trace.KindModel,
			"invoke_agent": trace.KindAgent, "invoke_workflow": trace.KindAgent,
			"execute_tool": trace.KindTool, "retrieval": trace.KindRetrieval, "embeddings": trace.KindEmbedding,
			// Semantic Kernel's, and LiteLLM's
			"chat.completions": trace.KindModel, "chat.streaming_completions": trace.KindModel, "text.completions": trace.KindModel,
			"acompletion": trace.KindModel, "aresponses": trace.KindModel, "aembedding": trace.KindEmbedding,

			"create_agent": trace.KindOther, "agent_step": trace.KindOther,
			"guardrail_check": kindCheck, "apply_guardrail": kindCheck, "run_guardrail": kindCheck,
		},
		refine: func(s *span) {
			if s.kind == trace.KindTool && s.attr("gen_ai.tool.status") == "error" { // Strands Agents
				s.fail("")
			}
			if s.kind == trace.KindModel {
				s.fields[fCost] = s.fields[fCost].or(value(s.unread["hidden_params"]).get("response_cost")) // LiteLLM
			}
		},
	}
}
