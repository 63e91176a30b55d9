package dialect

import "github.com/tracegrade/tracegrade/trace"

// genkit is Google's Genkit, in which every span is an action with a name, an input and an output.
func genkit() dialect {
	return dialect{
		prefixes: []string{"genkit:"},
		keys: map[field][]string{
			fKind:    {"genkit:metadata:subtype", "genkit:type"},
			fInput:   {"genkit:input"},
			fOutput:  {"genkit:output"},
			fEntity:  {"genkit:name"},
			fSession: {"genkit:sessionId"},
			fIgnored: {"genkit:state", "genkit:path", "genkit:isRoot"},
		},
		kinds: map[string]string{
			"model": trace.KindModel, "flow": trace.KindAgent, "embedder": trace.KindEmbedding, "util": trace.KindOther,
		},
		refine: func(s *span) {
			if s.kind == trace.KindModel || s.kind == trace.KindEmbedding {
				s.fields[fModel] = s.fields[fModel].or(s.fields[fEntity])
			}
			if s.attr("genkit:state") == "error" {
				s.fail("")
			}
		},
	}
}
