package dialect

import (
	"cmp"

	"github.com/tracegrade/tracegrade/trace"
)

// openInference is the convention of Arize's instrumentations. They write a model call twice: as
// the provider's own request and response, and spelled out one attribute a member.
func openInference() dialect {
	return dialect{
		prefixes: []string{"openinference.", "llm."},
		keys: map[field][]string{
			fKind:   {"openinference.span.kind"},
			fInput:  {"input.value", "llm.prompts", "reranker.query"},
			fOutput: {"output.value"},
			fSpareContent: {
				"llm.invocation_parameters", "llm.function_call", "llm.prompt_template.template", "llm.prompt_template.variables",
				"tool.description", "tool.parameters", "tool.json_schema",
			},

			fModel:            {"llm.response.model_name", "llm.model_name", "llm.request.model_name", "embedding.model_name"},
			fFinishReason:     {"llm.finish_reason"},
			fInputTokens:      {"llm.token_count.prompt"},
			fOutputTokens:     {"llm.token_count.completion"},
			fCacheReadTokens:  {"llm.token_count.prompt_details.cache_read"},
			fCacheWriteTokens: {"llm.token_count.prompt_details.cache_write"},
			fReasoningTokens:  {"llm.token_count.completion_details.reasoning"},
			fTotalTokens:      {"llm.token_count.total"},
			fInputCost:        {"llm.cost.prompt"},
			fOutputCost:       {"llm.cost.completion"},
			fCost:             {"llm.cost.total", "llm.cost"},

			fTool:       {"tool.name"},
			fToolCallID: {"tool.id", "tool_call.id"},
			fAgent:      {"agent.name"},
			fTags:       {"tag.tags"},
			fIgnored:    {"input.mime_type", "output.mime_type"},
		},
		lists: map[string]field{
			"llm.input_messages.": fPrompt, "llm.output_messages.": fReply, "llm.choices.": fReply,
			"llm.tools.": fTools, "retrieval.documents.": fDocuments,
			"embedding.embeddings.": fSpareContent, "reranker.input_documents.": fSpareContent, "reranker.output_documents.": fSpareContent,
		},
		kinds: map[string]string{
			"llm": trace.KindModel, "agent": trace.KindAgent, "tool": trace.KindTool,
			"retriever": trace.KindRetrieval, "embedding": trace.KindEmbedding,
			"chain": trace.KindOther, "reranker": trace.KindOther, "prompt": trace.KindOther,
			"guardrail": kindCheck, "evaluator": kindCheck,
		},
		refine: func(s *span) {
			if s.kind == trace.KindModel && s.fields[fModel] == "" {
				s.fields[fModel] = s.attr("llm.invocation_parameters").get("model")
			}
			if metadata := s.attr("metadata"); metadata != "" { // LangChain's
				s.fields[fGraphNode] = s.fields[fGraphNode].or(metadata.get("langgraph_node"))
				s.fields[fUser] = s.fields[fUser].or(metadata.get("user_id"))
			}
			if s.kind == trace.KindTool {
				s.definition = trace.Tool{
					Description: s.attr("tool.description").text(),
					Parameters:  string(cmp.Or(s.attr("tool.parameters"), s.attr("tool.json_schema").get("function.parameters"))),
				}
			}
		},
	}
}
