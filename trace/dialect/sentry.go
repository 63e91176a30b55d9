package dialect

// sentry is what Sentry's conventions add to OpenTelemetry's.
func sentry() dialect {
	return dialect{
		keys: map[field][]string{
			fPrompt:     {"gen_ai.request.messages"},
			fReplyText:  {"gen_ai.response.text"},
			fReplyCalls: {"gen_ai.response.tool_calls"},
			fTools:      {"gen_ai.request.available_tools"},
			// These are US dollars, whatever their names suggest.
			fCost:       {"gen_ai.cost.total_tokens", "ai.total_cost"},
			fInputCost:  {"gen_ai.cost.input_tokens"},
			fOutputCost: {"gen_ai.cost.output_tokens"},
		},
		refine: func(s *span) {
			if choices := s.attr("gen_ai.response.text").texts(); len(choices) == 1 {
				s.fields[fReplyText] = value(choices[0])
			}
		},
	}
}
