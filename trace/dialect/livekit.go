package dialect

import (
	"cmp"

	"github.com/tracegrade/tracegrade/trace"
)

// liveKit is LiveKit Agents. A model call is two spans: llm_node has the content, and llm_request
// beneath it has the usage.
func liveKit() dialect {
	return dialect{
		prefixes: []string{"lk."},
		keys: map[field][]string{
			fPrompt:     {"lk.chat_ctx"},
			fInput:      {"lk.user_input", "lk.input_text", "lk.user_transcript"},
			fSystem:     {"lk.instructions"},
			fReplyText:  {"lk.response.text"},
			fReplyCalls: {"lk.response.function_calls"},
			fArguments:  {"lk.function_tool.arguments"},
			fResult:     {"lk.function_tool.output"},

			fFirstChunkSeconds: {"lk.response.ttft"},
			fTool:              {"lk.function_tool.name"},
			fToolCallID:        {"lk.function_tool.id"},
			fAgent:             {"lk.agent_name", "lk.agent_label"},
			fSession:           {"lk.room_name"},
			fIgnored:           {"lk.function_tool.is_error"},
		},
		refine: func(s *span) {
			if s.attr("lk.chat_ctx") != "" {
				s.kind = cmp.Or(s.kind, trace.KindModel)
			}
			if s.attr("lk.function_tool.is_error").isTrue() {
				s.fail("")
			}
		},
	}
}
