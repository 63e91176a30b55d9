package dialect

import "github.com/tracegrade/tracegrade/trace"

// langSmith is what LangSmith's OpenTelemetry export writes besides the OpenTelemetry keys.
func langSmith() dialect {
	const metadata = "langsmith.metadata."
	return dialect{
		prefixes: []string{"langsmith."},
		keys: map[field][]string{
			fKind:      {"langsmith.span.kind"},
			fUsage:     {metadata + "usage_metadata"},
			fGraphNode: {metadata + "langgraph_node"},
			// langsmith.trace.session_id is the project, and no conversation.
			fSession:     {metadata + "session_id", metadata + "thread_id", metadata + "conversation_id"},
			fUser:        {metadata + "user_id"},
			fEnvironment: {metadata + "environment"},
		},
		refine: func(s *span) {
			if s.attr("langsmith.span.kind") == "prompt" { // a template, whose operation is given as chat
				s.kind = trace.KindOther
			}
			// A run's inputs and outputs are under the keys of a prompt and its reply, whatever its kind.
			f := &s.fields
			if s.attr("langsmith.span.kind") != "" && s.attr("gen_ai.input.messages") == "" {
				f[fInput], f[fPrompt] = f[fInput].or(f[fPrompt]), ""
				f[fOutput], f[fReply] = f[fOutput].or(f[fReply]), ""
			}
		},
	}
}
