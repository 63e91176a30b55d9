package dialect

import (
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// langfuse is the convention of Langfuse's SDKs. Inputs and outputs are in the provider's own shape.
func langfuse() dialect {
	const observation = "langfuse.observation."
	return dialect{
		prefixes: []string{"langfuse."},
		keys: map[field][]string{
			fKind:    {observation + "type"},
			fInput:   {observation + "input"},
			fOutput:  {observation + "output"},
			fRequest: {"langfuse.trace.input"},
			fAnswer:  {"langfuse.trace.output"},
			fTools:   {observation + "metadata.tools"},

			fModel:       {observation + "model.name", observation + "model"},
			fUsage:       {observation + "usage_details"},
			fGraphNode:   {observation + "metadata.langgraph_node"},
			fName:        {"langfuse.trace.name"},
			fSession:     {"langfuse.session.id"},
			fUser:        {"langfuse.user.id"},
			fTags:        {"langfuse.trace.tags", "langfuse.tags"},
			fEnvironment: {"langfuse.environment"},
			fVersion:     {"langfuse.release", "langfuse.version"},
			fIgnored: {
				observation + "level", observation + "status_message", observation + "cost_details",
				observation + "completion_start_time", "langfuse.internal.is_app_root", "langfuse.internal.as_root",
			},
		},
		kinds: map[string]string{"generation": trace.KindModel},
		refine: func(s *span) {
			if strings.EqualFold(s.attr(observation+"level").text(), "error") {
				s.fail(s.attr(observation + "status_message").text())
			}
			s.paused = s.paused || pause.MatchString(s.attr(observation+"status_message").text())
			s.fields[fSession] = s.fields[fSession].or(s.attr(observation + "metadata.thread_id")) // LangGraph
			s.fields[fCost] = s.attr(observation + "cost_details").get("total").or(s.fields[fCost])
			if at, err := time.Parse(time.RFC3339Nano, s.attr(observation+"completion_start_time").text()); err == nil {
				s.firstChunk = at
			}
		},
	}
}
