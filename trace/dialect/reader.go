package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// Reader reads the spans of one trace. It remembers the histories and tool definitions that it has
// parsed, so that repeating them costs only a comparison. It is not safe for concurrent use.
type Reader struct {
	table     *Table
	histories []*history
	toolbox   toolbox
	// system is the last set of instructions that was parsed, and its text.
	system     value
	systemText string
	span       span // reused from one Read to the next
}

// NewReader returns a Reader for one trace.
func (t *Table) NewReader() *Reader { return &Reader{table: t} }

// Tools returns the tools that the spans read so far define, in the order they first appeared.
func (r *Reader) Tools() []trace.Tool { return r.toolbox.tools() }

// Resource returns what a resource's attributes say about the run.
func (r *Reader) Resource(attrs trace.Attrs) Run {
	r.span = span{}
	r.table.collect(&r.span, attrs)
	return r.run(&r.span)
}

// Read returns what a span and its log records say. It is fastest on spans in order of start.
func (r *Reader) Read(raw *trace.RawSpan, records []trace.Record) Step {
	r.span = span{RawSpan: raw, failed: raw.Failed, errorMessage: raw.StatusMessage}
	s := &r.span
	s.unread = r.table.collect(s, raw.Attrs)
	ev := r.events(s, records)
	for i, d := range r.table.dialects {
		if s.seen&(1<<i) != 0 && d.refine != nil {
			d.refine(s)
		}
	}
	if len(ev.documents) > 0 && (s.kind == "" || s.kind == trace.KindOther) {
		s.kind = trace.KindRetrieval
	}
	if s.kind == "" {
		s.kind = s.guessKind(len(ev.prompt) > 0)
	}
	if raw.DroppedAttrs > 0 {
		s.flag(FlagAttributesDropped)
	}
	if s.fields[fErrorType] != "" {
		s.fail("")
	}

	step := Step{Run: r.run(s), Kind: s.kind, Attributes: s.unread}
	switch s.kind {
	case trace.KindModel:
		r.readCall(s, ev, &step)
	case trace.KindTool:
		r.readTool(s, ev, &step)
	case trace.KindRetrieval:
		step.Input = r.plainText(s.fields[fInput], trace.RoleUser)
	case trace.KindEmbedding:
		s.readCounts(&step)
	default:
		r.readAgent(s, ev, &step)
	}
	step.Documents = s.documents(ev.documents)
	r.toolbox.add(s.fields[fTools])
	r.toolbox.addList(s.lists[fTools])

	if s.failed {
		step.Failed = true
		step.ErrorType = cmp.Or(s.fields[fErrorType].text(), ev.exceptionType)
		step.ErrorMessage = withoutStack(cmp.Or(s.errorMessage, ev.exception, errorText(step.Output), step.ErrorType))
	}
	step.Flags = s.flags
	return step
}

func (r *Reader) run(s *span) Run {
	f := &s.fields
	run := Run{
		Name: f[fName].text(), Agent: f[fAgent].text(), SessionID: f[fSession].text(), UserID: f[fUser].text(),
		Service: f[fService].text(), Environment: f[fEnvironment].text(), Version: f[fVersion].text(),
		Request: r.plainText(f[fRequest], trace.RoleUser), Answer: r.plainText(f[fAnswer], trace.RoleAssistant),
	}
	if tags := f[fTags]; tags.isArray() {
		for _, tag := range tags.all() {
			run.Tags = append(run.Tags, tag.text())
		}
	} else if tags != "" {
		for tag := range strings.SplitSeq(tags.text(), ",") {
			run.Tags = append(run.Tags, strings.TrimSpace(tag))
		}
	}
	return run
}

// readCounts reads what the attributes say about a call, leaving its content aside.
func (s *span) readCounts(step *Step) {
	f := &s.fields
	step.Model = f[fModel].text()
	step.ResponseID = f[fResponseID].text()
	step.Usage = s.usage()
	if cost := f[fCost].number(); cost != nil && *cost > 0 && *cost < maxCount {
		step.CostUSD = cost
	}
	switch seconds, ms := f[fFirstChunkSeconds].number(), f[fFirstChunkMS].number(); {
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
	step.Reply = response.messages
	if request.cut != "" || response.cut != "" {
		step.Cut = string(request.cut)
		s.flag(FlagTruncatedJSON)
	}

	response.usage.Fill(step.Usage)
	step.Usage = response.usage
	step.Model = cmp.Or(step.Model, response.model, request.model)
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
	if len(response.messages) == 0 {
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

// readAgent reads a span that stands for a run or for part of one.
func (r *Reader) readAgent(s *span, ev events, step *Step) {
	f := &s.fields
	s.readCounts(step)
	if s.kind == trace.KindAgent && step.Agent == "" {
		step.Agent = cmp.Or(f[fEntity].text(), nameAfterOperation(s.Name))
	}
	request, response := r.readMessages(s, ev, step)
	if request.cut != "" || response.cut != "" {
		s.flag(FlagTruncatedJSON)
	}
	step.Input = cmp.Or(r.plainText(f[fInput], trace.RoleUser), LastText(step.Prompt, trace.RoleUser))
	step.Output = LastText(step.Reply, trace.RoleAssistant)
	if step.Output == "" {
		step.Output = r.plainText(f[fOutput], trace.RoleAssistant)
		if f[fOutput].isObject() {
			step.Structured = string(f[fOutput])
		}
	}
}

// nameAfterOperation returns what a span name such as "execute_tool search" says was operated on.
func nameAfterOperation(name string) string {
	for _, operation := range []string{"execute_tool ", "invoke_agent ", "invoke_workflow ", "workflow "} {
		name = strings.TrimPrefix(name, operation)
	}
	if name == "invoke_agent" || strings.HasPrefix(name, "ai.") {
		return ""
	}
	return name
}

// finishReason maps providers' words to stop, length, tool_calls, content_filter and error.
func finishReason(reason string) string {
	reason = strings.ToLower(strings.ReplaceAll(reason, "-", "_"))
	switch reason = strings.TrimPrefix(reason, "finishreason."); reason {
	case "end_turn", "stop_sequence", "completed", "complete", "eos":
		return "stop"
	case "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		return "length"
	case "tool_call", "tool_use", "function_call":
		return "tool_calls"
	case "safety", "blocked", "refusal", "recitation", "prohibited_content", "guardrail_intervened", "content_filtered":
		return "content_filter"
	case "failed", "malformed_function_call":
		return "error"
	case "unknown":
		return ""
	}
	return reason
}

// withoutStack drops the JavaScript or Python stack trace that some libraries append to a message.
func withoutStack(message string) string {
	if head, _, ok := strings.Cut(message, "\n    at "); ok {
		message, _, _ = strings.Cut(head, "\n\n")
	}
	if head, _, ok := strings.Cut(message, "Traceback (most recent call last):"); ok && head != "" {
		message = head
	}
	return strings.TrimSpace(message)
}
