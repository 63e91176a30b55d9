package dialect

import "github.com/tracegrade/tracegrade/trace"

// mlflow is MLflow Tracing, which writes every value as JSON, strings included.
func mlflow() dialect {
	return dialect{
		prefixes: []string{"mlflow."},
		keys: map[field][]string{
			fKind:         {"mlflow.spanType"},
			fInput:        {"mlflow.spanInputs"},
			fOutput:       {"mlflow.spanOutputs"},
			fTools:        {"mlflow.chat.tools"},
			fSpareContent: {"mlflow.chat.messages"},
			fModel:        {"mlflow.llm.model"},
			fUsage:        {"mlflow.chat.tokenUsage"},
			fSession:      {"mlflow.trace.session"},
			fUser:         {"mlflow.trace.user"},
			fIgnored:      {"mlflow.traceRequestId", "mlflow.message.format", "mlflow.llm.cost"},
		},
		kinds: map[string]string{"chat_model": trace.KindModel, "parser": trace.KindOther},
		refine: func(s *span) {
			s.fields[fCost] = s.fields[fCost].or(s.attr("mlflow.llm.cost").get("total_cost"))
			switch s.kind {
			case trace.KindAgent: // its spans are named after a method, and have the object's fields
				s.fields[fAgent] = s.attr("name").or(s.fields[fOutput].get("result.current_agent_name")).or(s.fields[fAgent])
			case trace.KindTool:
				s.fields[fTool] = s.fields[fTool].or(s.attr("name"))
			}
		},
	}
}
