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

			fFinishReason:    {"llm.response.finish_reason", "llm.response.stop_reason"},
			fReasoningTokens: {"llm.usage.reasoning_tokens"},
			fEntity:          {"traceloop.entity.name"},
			fSession: {
				property + "session_id", property + "sessionId", property + "conversation_id", property + "conversationId",
				property + "thread_id", property + "threadId",
			},
			fUser:    {property + "user_id", property + "userId", "llm.user", "gen_ai.user"},
			fIgnored: {"llm.usage.total_tokens", "traceloop.entity.path"},
		},
		lists: map[string]field{
			"gen_ai.prompt.": fPrompt, "gen_ai.completion.": fReply,
			"llm.prompts.": fPrompt, "llm.completions.": fReply,
			"llm.request.functions.": fTools,
		},
		kinds: map[string]string{
			"completion": trace.KindModel, "responses": trace.KindModel,
			"workflow": trace.KindAgent, "task": trace.KindOther, "rerank": trace.KindOther,
		},
		refine: func(s *span) {
			if s.kind == trace.KindTool && s.attr("traceloop.entity.input") != "" {
				s.fields[fInput] = arguments(s.fields[fInput])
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

// arguments takes a tool's arguments out of the record of a function call.
func arguments(call value) value {
	if text := call.get("input_str"); text != "" { // from LangChain
		return call.get("inputs").or(text)
	}
	positional, named := call.get("args"), call.get("kwargs")
	switch {
	case positional == "[]" && named != "":
		return named
	case positional.isArray() && named.empty() && positional.get("1") == "":
		return positional.get("0")
	}
	return call
}
