package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// pydantic is what Pydantic AI and Logfire write besides the OpenTelemetry keys.
func pydantic() dialect {
	return dialect{
		prefixes: []string{"pydantic_ai.", "all_messages_events", "request_data"},
		keys: map[field][]string{
			fPrompt:       {"pydantic_ai.all_messages", "all_messages_events", "events"},
			fInput:        {"request_data", "prompt"},
			fOutput:       {"response_data"},
			fReplyText:    {"final_result"},
			fArguments:    {"tool_arguments"},
			fResult:       {"tool_response"},
			fSpareContent: {"model_request_parameters", "logfire.json_schema"},

			fCacheReadTokens:  {"gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.details.cache_read_input_tokens"},
			fCacheWriteTokens: {"gen_ai.usage.details.cache_write_tokens", "gen_ai.usage.details.cache_creation_input_tokens"},
			fReasoningTokens:  {"gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.details.thoughts_tokens"},
			fCost:             {"operation.cost"},
			fAgent:            {"agent_name"},
			fTags:             {"logfire.tags"},
			fIgnored:          {"logfire.msg", "logfire.msg_template", "logfire.span_type"},
		},
		refine: func(s *span) {
			s.fields[fTools] = s.fields[fTools].or(s.attr("model_request_parameters").get("function_tools"))
			s.paused = s.paused || s.attr("pydantic_ai.tool.deferral.name") != ""
			switch {
			// Logfire's spans for OpenAI's Agents SDK are told by their names alone.
			case s.Name == "Function: {name}":
				s.kind = trace.KindTool
				s.fields[fTool], s.fields[fArguments], s.fields[fResult] = s.attr("name"), s.attr("input"), s.attr("output")
				s.forget("input", "output")
			case s.Name == "Agent run: {name!r}":
				s.kind, s.fields[fAgent] = trace.KindAgent, s.attr("name")
			case strings.HasPrefix(s.Name, "Guardrail {name"):
				s.kind = kindCheck
			case strings.HasPrefix(s.Name, "OpenAI Agents trace"):
				s.fields[fSession] = s.fields[fSession].or(s.attr("group_id"))
			case s.attr("raw_input") != "":
				s.fields[fTools] = s.fields[fTools].or(s.attr("response").get("tools"))
				s.forget("raw_input", "response") // the events repeat them
			case s.attr("pydantic_ai.all_messages", "all_messages_events", "final_result") != "":
				s.kind = cmp.Or(s.kind, trace.KindAgent)
				s.fields[fModel] = s.fields[fModel].or(s.attr("model_name"))
			case s.attr("request_data").get("messages") != "" || s.attr("events").get(`0.event\.name`) != "":
				s.kind = cmp.Or(s.kind, trace.KindModel)
			case s.attr("events") != "" && s.fields[fModel] == "":
				s.fields[fPrompt] = "" // so common a name may mean anything
			}
		},
	}
}
