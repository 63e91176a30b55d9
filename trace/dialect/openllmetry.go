package dialect

import (
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// openLLMetry is the convention of Traceloop's SDKs. Their newer releases write model calls the
// OpenTelemetry way, and keep these keys for agents and tools.
func openLLMetry() dialect {
	const property = "traceloop.association.properties."
	return dialect{
		prefixes: []string{"traceloop."},
		keys: map[field][]string{
			fKind:   {"llm.request.type", "traceloop.span.kind"},
			fInput:  {"traceloop.entity.input", "gen_ai.task.input"},
			fOutput: {"traceloop.entity.output", "gen_ai.task.output"},
			fSpareContent: {
				"traceloop.prompt.template", "traceloop.prompt.template_variables",
				"db.query.result.document", "db.query.result.metadata", "db.query.result.entity",
			},

			fModel:           {"llm.response.model", "llm.request.model"},
			fInputTokens:     {"llm.usage.prompt_tokens"},
			fOutputTokens:    {"llm.usage.completion_tokens"},
			fFinishReason:    {"llm.response.finish_reason", "llm.response.stop_reason"},
			fReasoningTokens: {"llm.usage.reasoning_tokens"},
			fTotalTokens:     {"llm.usage.total_tokens"},
			fCost:            {"llm.usage.cost", "llm.usage.total_cost"},
			fEntity:          {"traceloop.entity.name"},
			fSession: {
				property + "session_id", property + "sessionId", property + "conversation_id", property + "conversationId",
				property + "thread_id", property + "threadId",
			},
			fUser:      {property + "user_id", property + "userId", "llm.user", "gen_ai.user"},
			fGraphNode: {property + "langgraph_node"},
			fIgnored:   {"traceloop.entity.path"},
		},
		lists: map[string]field{
			"gen_ai.prompt.": fPrompt, "gen_ai.completion.": fReply,
			"llm.prompts.": fPrompt, "llm.completions.": fReply,
			"llm.request.functions.": fTools,
		},
		kinds: map[string]string{
			"completion": trace.KindModel, "responses": trace.KindModel,
			"workflow": trace.KindAgent, "task": trace.KindOther, "rerank": trace.KindOther,
			"vector_db_retrieve": trace.KindRetrieval, "handoff": trace.KindOther, "agent_handoff": trace.KindOther,
		},
		refine: func(s *span) {
			if s.attr("crewai.task.description") != "" { // it calls itself an agent, and only leads to one
				s.kind = trace.KindOther
			}
			// For the Responses API, the whole input list is written as the text of one user message.
			const opening = `[{"role":"user","parts":[{"type":"text","content":"[{\"`
			if prompt := s.fields[fPrompt]; strings.HasPrefix(string(prompt), opening) &&
				strings.HasPrefix(string(s.fields[fResponseID]), "resp") {
				s.fields[fPrompt] = prompt.get("0.parts.0.content").decoded().or(prompt)
			}
		},
	}
}
