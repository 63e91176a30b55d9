package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// readCounts reads what the attributes say about a call, leaving its content aside.
func (s *span) readCounts(step *Step) {
	f := &s.fields
	step.Model = f[fModel].text()
	step.ResponseID = f[fResponseID].text()
	step.Usage = s.usage()
	step.CostUSD = plausibleCost(cmp.Or(f[fCost].number(), Sum(f[fInputCost].number(), f[fOutputCost].number()), step.Usage.cost))
	switch seconds, ms := f[fFirstChunkSeconds].number(), f[fFirstChunkMS].number(); {
	case seconds != nil && *seconds > 1+s.End.Sub(s.Start).Seconds(): // Strands gives milliseconds
		step.FirstChunkMS = seconds
	case seconds != nil:
		step.FirstChunkMS = new(*seconds * 1000)
	case ms != nil:
		step.FirstChunkMS = ms
	case !s.firstChunk.IsZero():
		step.FirstChunkMS = new(s.firstChunk.Sub(s.Start).Seconds() * 1000)
	}
	if ms := step.FirstChunkMS; ms != nil && (*ms < 0 || *ms > maxCount) {
		step.FirstChunkMS = nil
	}
}

// plausibleCost drops the zero that libraries write for a model whose price they lack.
func plausibleCost(usd *float64) *float64 {
	if usd == nil || *usd <= 0 || *usd >= maxCount {
		return nil
	}
	return usd
}

// tier returns the service tier that a call was served on, or else the one that it asked for.
func (s *span) tier(request body, served Usage) string {
	var asked string
	for _, a := range s.Attrs {
		switch {
		case strings.HasSuffix(a.Key, "response.service_tier"):
			served.Tier = cmp.Or(served.Tier, a.Value)
		case strings.HasSuffix(a.Key, "service_tier"):
			asked = cmp.Or(asked, value(a.Value).text())
		case a.Key == "llm.invocation_parameters", a.Key == "langfuse.observation.model.parameters":
			if strings.Contains(a.Value, "service_tier") {
				asked = cmp.Or(asked, value(a.Value).get("service_tier").text())
			}
		}
	}
	return cmp.Or(served.Tier, request.usage.Tier, asked)
}

// readCall reads a model call. The provider's own request and response come before the messages
// and counts that a library drew from them, which often lose ids, errors and parallel results.
func (r *Reader) readCall(s *span, ev events, step *Step) {
	s.readCounts(step)
	request, response := r.readMessages(s, ev, step)
	if s.fields[fPrompt] == "" || request.cut != "" || request.plain {
		request = combine(request, r.bodyOrText(s.fields[fInput], trace.RoleUser))
		step.Prompt, step.System = request.messages, cmp.Or(step.System, request.system)
	}
	response = combine(response, r.bodyOrText(s.fields[fOutput], trace.RoleAssistant))
	step.Reply = slices.Clone(response.messages)
	for i := range step.Reply {
		step.Reply[i].moveThinking()
		s.paused = s.paused || step.Reply[i].Paused
	}
	if request.cut != "" || response.cut != "" {
		step.Cut = string(request.cut)
		s.flag(FlagTruncatedJSON)
	}

	response.usage.Fill(step.Usage)
	step.Usage = response.usage
	if step.Usage.Input == nil { // LangChain's own record of a call
		result := s.fields[fOutput]
		step.Usage.Fill(readUsage(result.get("generations.0.0.message.kwargs.usage_metadata").or(result.get("llm_output.token_usage"))))
	}
	step.Usage.Tier, step.CostUSD = s.tier(request, step.Usage), cmp.Or(step.CostUSD, plausibleCost(step.Usage.cost))
	step.Model = cmp.Or(step.Model, response.model, request.model)
	step.Usage.makeUp(s.fields[fTotalTokens].count(), step.Model)
	finish := s.fields[fFinishReason]
	if finish.isArray() {
		finish = finish.get("0")
	}
	step.FinishReason = finishReason(cmp.Or(finish.text(), response.finish, ev.finish))
	if n := len(step.Reply); n > 0 && len(step.Reply[n-1].ToolCalls) > 0 && step.FinishReason == "stop" {
		step.FinishReason = "tool_calls"
	}
}

// combine merges two records of one request or response. The provider's messages are kept if they say as much as the library's.
func combine(library, provider body) body {
	turns := func(b body) (n int) {
		for i := range b.messages {
			if m := &b.messages[i]; m.Role != trace.RoleSystem && !m.Blank() {
				n++
			}
		}
		return n
	}
	provider.finish, provider.model = cmp.Or(library.finish, provider.finish), cmp.Or(library.model, provider.model)
	provider.usage.Fill(library.usage)
	if known := turns(library); len(provider.messages) == 0 || turns(provider) < known || (known > 0 && (provider.plain || provider.cut != "")) {
		provider.messages, provider.cut = library.messages, library.cut
	} else if len(library.messages) > 0 && library.messages[0].Role == trace.RoleSystem {
		provider.system = library.messages[0].Content
	}
	return provider
}

// readMessages reads the content that a span gives as messages.
func (r *Reader) readMessages(s *span, ev events, step *Step) (request, response body) {
	f := &s.fields
	request = r.bodyOrText(f[fPrompt], trace.RoleUser)
	if len(request.messages) == 0 {
		request.messages, _ = listedMessages(s.lists[fPrompt], trace.RoleUser)
	}
	if len(request.messages) == 0 {
		request.messages, step.Unordered = ev.prompt, len(ev.prompt) > 0
	}
	step.System = cmp.Or(r.instructions(f[fSystem]), request.system)

	response = r.bodyOrText(f[fReply], trace.RoleAssistant)
	if len(s.lists[fReply]) > 0 && !HasContent(response.messages) { // LiteLLM lists only the tool calls
		response.messages, response.finish = listedMessages(s.lists[fReply], trace.RoleAssistant)
	}
	if len(response.messages) == 0 {
		response.messages = ev.reply
	}
	if len(response.messages) == 0 {
		response.messages = s.replyInPieces()
	} else if first := &response.messages[0]; first.Reasoning == "" {
		first.Reasoning = string(f[fReasoning])
	}
	// Logfire's list of events ends with the reply.
	if n := len(request.messages); len(response.messages) == 0 && request.endsInChoice && n > 0 {
		request.messages, response.messages = request.messages[:n-1], request.messages[n-1:]
	}
	step.Prompt, step.Reply = request.messages, response.messages
	return request, response
}

// replyInPieces joins a reply whose text, reasoning and tool calls have an attribute each.
func (s *span) replyInPieces() []Message {
	m := Message{Message: trace.Message{
		Role: trace.RoleAssistant, Content: string(s.fields[fReplyText]), Reasoning: string(s.fields[fReasoning]),
		ToolCalls: toolRequests(s.fields[fReplyCalls]),
	}}
	if m.Blank() {
		return nil
	}
	return []Message{m}
}

// instructions returns the text of a system prompt that is a list of parts, or already text.
func (r *Reader) instructions(v value) string {
	if v != r.system {
		r.system, r.systemText = v, contentText(v)
	}
	return r.systemText
}

// finishReason maps providers' words to stop, length, tool_calls, content_filter and error.
func finishReason(reason string) string {
	reason = strings.ToLower(strings.ReplaceAll(reason, "-", "_"))
	switch reason = strings.TrimPrefix(reason, "finishreason."); reason {
	// The numbers are Vertex AI's.
	case "1", "end_turn", "stop_sequence", "completed", "complete", "eos":
		return "stop"
	case "2", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		return "length"
	case "tool_call", "tool_use", "function_call", "function_calls":
		return "tool_calls"
	case "3", "4", "6", "7", "8", "blocklist", "spii", "image_safety",
		"safety", "blocked", "refusal", "recitation", "prohibited_content", "guardrail_intervened", "content_filtered":
		return "content_filter"
	case "9", "failed", "malformed_function_call":
		return "error"
	case "0", "unknown", "finish_reason_unspecified":
		return ""
	}
	return reason
}
