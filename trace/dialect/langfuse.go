package dialect

import (
	"strconv"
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
			s.paused = s.paused || isException(s.attr(observation+"status_message").text(), pause)
			s.fields[fSession] = s.fields[fSession].or(s.attr(observation + "metadata.thread_id")) // LangGraph
			s.fields[fCost] = totalCost(s.attr(observation + "cost_details")).or(s.fields[fCost])
			if at := s.attr(observation + "completion_start_time").text(); at != "" {
				s.firstChunk, _ = time.Parse(time.RFC3339Nano, at) // zero if it is no time
			}
		},
	}
}

// StartsAfresh reports whether a span's missing parent is no step of its own process's run: it is in another
// process, or Langfuse's SDK, which makes up or withholds such parents, says that the span is a root.
func StartsAfresh(s *trace.RawSpan) bool {
	return s.Parent == trace.PlaceRemote || value(s.Attrs.Get("langfuse.internal.as_root", "langfuse.internal.is_app_root")).isTrue()
}

// totalCost reads Langfuse's costs by kind of token, to which the application need not have added a total.
func totalCost(details value) value {
	var sum *float64
	for kind, cost := range details.all() {
		if kind == "total" {
			return cost
		}
		sum = Sum(sum, cost.number())
	}
	if sum == nil {
		return ""
	}
	return value(strconv.FormatFloat(*sum, 'g', -1, 64))
}
