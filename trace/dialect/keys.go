// Package dialect reads the attributes and events of instrumentation libraries into one form.
package dialect

import (
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

var genAIPrefixes = []string{
	"gen_ai.", "openinference.", "llm.", "traceloop.", "ai.", "langfuse.", "pydantic_ai.",
	"gcp.vertex.agent.", "mlflow.", "genkit:", "lk.", "all_messages_events",
}

// IsGenAI reports whether an LLM instrumentation library wrote to the span.
func IsGenAI(span trace.RawSpan) bool {
	for _, a := range span.Attrs {
		if hasAnyPrefix(a.Key, genAIPrefixes) {
			return true
		}
	}
	return false
}

var contentPrefixes = []string{
	"gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions", "gen_ai.prompt", "gen_ai.completion",
	"gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "gen_ai.retrieval.", "input.value", "output.value",
	"llm.input_messages.", "llm.output_messages.", "retrieval.documents.", "traceloop.entity.input", "traceloop.entity.output",
	"ai.prompt", "ai.response.text", "ai.response.toolCalls", "ai.response.reasoning", "ai.toolCall.args", "ai.toolCall.result",
	"langfuse.observation.input", "langfuse.observation.output",
}

// IsContent reports whether an attribute holds text that users, models or tools wrote.
func IsContent(key string) bool { return hasAnyPrefix(key, contentPrefixes) }

func hasAnyPrefix(s string, prefixes []string) bool {
	for _, p := range prefixes {
		if strings.HasPrefix(s, p) {
			return true
		}
	}
	return false
}
