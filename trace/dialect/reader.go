package dialect

import (
	"cmp"
	"regexp"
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
	s := &r.span
	s.reset(raw)
	s.unread = r.table.collect(s, raw.Attrs)
	ev := r.events(s, records)
	for i, d := range r.table.dialects {
		if s.seen&(1<<i) != 0 && d.refine != nil {
			d.refine(s)
		}
	}
	if library, ok := strings.CutPrefix(raw.Scope, openLITScope); ok {
		s.mendOpenLIT(library)
	}
	if raw.Name == liteLLMRawName {
		s.readLiteLLMRaw()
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

	step := Step{Run: r.run(s), Attributes: s.unread}
	s.settleKind(&step)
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

	s.paused = s.paused || ev.finish == "interrupt" || (s.kind == trace.KindTool && AsksForApproval(step.Output))
	if s.failed && !s.paused {
		s.readFailure(ev, &step)
	}
	if step.Paused = s.paused; s.paused {
		s.flag(FlagPaused)
	}
	step.Flags = s.flags
	return step
}

// settleKind corrects the kinds that libraries give too freely.
func (s *span) settleKind(step *Step) {
	node := s.fields[fGraphNode].text()
	step.IsCheck = s.kind == kindCheck || (s.kind == trace.KindOther && s.ParentID != "" && isNamedGuardrail(s.Name))
	step.IsGraphNode = node != "" && node == cmp.Or(s.fields[fEntity].text(), s.Name) && (s.kind == trace.KindAgent || s.kind == trace.KindOther)
	// The model's request for a handoff is the tool call, and its span only repeats that.
	isHandoff := s.kind == trace.KindTool && handoffName.MatchString(s.Name)
	isFrame := s.kind == trace.KindAgent && s.fields[fAgent] == "" && frameName.MatchString(s.Name)
	isPreparation := s.kind == trace.KindModel && strings.Contains(s.Name, "._prepare") // LlamaIndex builds the request
	if step.IsCheck || step.IsGraphNode || isHandoff || isFrame || isPreparation {
		s.kind = trace.KindOther
	}
	step.Kind = s.kind
}

var (
	handoffName = regexp.MustCompile(`(?i)^(?:agent_)?handoff(?:$|[ :])`)
	// frameName matches the spans that OpenAI's Agents SDK and CrewAI put around the real agents.
	frameName = regexp.MustCompile(`(?i)^(?:(?:invoke_workflow )?agent workflow|AgentRunner\.run\w*|crewai\.workflow)$`)
)

// isNamedGuardrail knows a plain step such as output_guardrail by its name. OpenLLMetry adds .task to it.
func isNamedGuardrail(name string) bool {
	const word = "guardrail"
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".task"), "s")
	return strings.EqualFold(name[max(len(name)-len(word), 0):], word)
}

func (r *Reader) run(s *span) Run {
	f := &s.fields
	run := Run{
		Name: f[fName].text(), Agent: f[fAgent].text(), SessionID: f[fSession].text(), UserID: f[fUser].text(),
		Service: f[fService].text(), Environment: f[fEnvironment].text(), Version: f[fVersion].text(),
		Request: r.plainText(f[fRequest], trace.RoleUser), Answer: withoutThinking(r.plainText(f[fAnswer], trace.RoleAssistant)),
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
	step.MayResume = containsAny(string(f[fInput][:min(len(f[fInput]), 32)]), `"resume":`, `'resume':`)
	step.Output = LastText(step.Reply, trace.RoleAssistant)
	if step.Output == "" {
		step.Output = r.plainText(f[fOutput], trace.RoleAssistant)
		if f[fOutput].isObject() || f[fOutput].isArray() {
			step.Structured = string(f[fOutput])
		}
	}
	step.Output = withoutThinking(step.Output)
	s.paused = s.paused || strings.Contains(step.Structured, `"__interrupt__"`) // in LangGraph's state
}

// nameAfterOperation returns what a span name such as "execute_tool search" or "desk.run" says was operated on.
func nameAfterOperation(name string) string {
	for _, operation := range []string{"execute_tool ", "invoke_agent ", "invoke_workflow ", "workflow ", "tools/call "} {
		name = strings.TrimPrefix(name, operation)
	}
	for _, method := range []string{".run", "._execute_core", ".agent"} {
		name = strings.TrimSuffix(name, method)
	}
	if agent, ok := strings.CutPrefix(name, "agent_run ["); ok { // older versions of Google's ADK
		return strings.TrimSuffix(agent, "]")
	}
	if name == "invoke_agent" || strings.HasPrefix(name, "ai.") {
		return ""
	}
	return name
}
