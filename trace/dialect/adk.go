package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// adk is Google's Agent Development Kit. Requests and responses are in Gemini's shape.
func adk() dialect {
	const prefix = "gcp.vertex.agent."
	return dialect{
		prefixes: []string{prefix},
		keys: map[field][]string{
			fInput:        {prefix + "llm_request"},
			fOutput:       {prefix + "llm_response"},
			fArguments:    {prefix + "tool_call_args"},
			fResult:       {prefix + "tool_response"},
			fSpareContent: {prefix + "data"},
			fIgnored:      {prefix + "event_id"},
			fSession:      {prefix + "session_id"},
		},
		refine: func(s *span) {
			// The keys that do not apply to a span are there all the same, holding {}.
			s.fields[fInput], s.fields[fOutput] = s.fields[fInput].or(""), s.fields[fOutput].or("")
			switch {
			case strings.HasSuffix(s.Name, "(merged)") || s.fields[fTool] == "(merged tools)":
				s.kind = trace.KindOther // repeats the results of parallel calls
			case s.fields[fArguments] != "":
				s.kind = cmp.Or(s.kind, trace.KindTool)
			case s.fields[fInput] != "":
				s.kind = cmp.Or(s.kind, trace.KindModel)
			}
		},
	}
}
