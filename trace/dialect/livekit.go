package dialect

import (
	"cmp"

	"github.com/tracegrade/tracegrade/trace"
)

// liveKit is LiveKit Agents. A model call is two spans: llm_node has the content, and llm_request
// beneath it has the usage.
func liveKit() dialect {
	// Newer releases mark the keys that may hold personal data.
	personal := func(names ...string) (keys []string) {
		for _, name := range names {
			keys = append(keys, "lk."+name, "lk.pii."+name)
		}
		return keys
	}
	return dialect{
		prefixes: []string{"lk."},
		keys: map[field][]string{
			fPrompt:     personal("chat_ctx"),
			fInput:      personal("user_input", "input_text", "user_transcript"),
			fSystem:     personal("instructions"),
			fReplyText:  personal("response.text"),
			fReplyCalls: personal("response.function_calls"),
			fArguments:  personal("function_tool.arguments"),
			fResult:     personal("function_tool.output"),

			fFirstChunkSeconds: {"lk.response.ttft"},
			fTool:              {"lk.function_tool.name"},
			fToolCallID:        {"lk.function_tool.id"},
			fAgent:             {"lk.agent_name", "lk.agent_label"},
			fSession:           personal("room_name"),
			fIgnored:           {"lk.function_tool.is_error"},
		},
		refine: func(s *span) {
			if s.attr("lk.chat_ctx", "lk.pii.chat_ctx") != "" {
				s.kind = cmp.Or(s.kind, trace.KindModel)
			}
			if s.attr("lk.function_tool.is_error").isTrue() {
				s.fail("")
			}
		},
	}
}
