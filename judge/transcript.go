package judge

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
)

// transcriber lays out a run, or one span, in the order it happened. It shows no times, token counts,
// call ids or feedback: they would sway the judge and defeat the cache.
type transcriber struct {
	trace *trace.Trace
	spans *spanNumbers
	steps []step

	earlier   bool // the steps being written are History
	requested map[*trace.ToolRequest]*toolUse
	answered  map[*trace.Message]*toolUse
}

// transcript returns the steps of the run, or of the span being scored. The run's setup is left to setupOf.
func transcript(v expr.Vars, spans *spanNumbers) ([]step, error) {
	w := &transcriber{trace: v.Trace, spans: spans}
	if v.Span != nil {
		return w.span(v.Span)
	}
	if err := checkRecorded(v.Trace); err != nil {
		return nil, err
	}
	w.conversation()
	w.ending()
	return w.steps, nil
}

// setupOf returns what the application gave the model before the first turn, which runs have in common.
func setupOf(t *trace.Trace, withTools bool) []step {
	var w transcriber
	for _, m := range t.Messages[:firstTurn(t)] {
		w.add(step{heading: "system", text: m.Content})
	}
	if !hasRole(t, trace.RoleSystem) {
		w.add(step{heading: "system", text: t.System})
	}
	if withTools {
		var lines []string
		for _, tool := range t.Tools {
			lines = append(lines, strings.TrimSpace(tool.Name+" "+minified(tool.Parameters)+" "+tool.Description))
		}
		w.add(step{heading: "tools that the assistant could call", text: strings.Join(lines, "\n")})
	}
	return w.steps
}

// firstTurn counts the system messages that open the conversation.
func firstTurn(t *trace.Trace) (n int) {
	for n < len(t.Messages) && t.Messages[n].Role == trace.RoleSystem {
		n++
	}
	return n
}

func hasRole(t *trace.Trace, role string) bool {
	return slices.ContainsFunc(t.Messages, func(m trace.Message) bool { return m.Role == role })
}

// checkRecorded refuses a run whose conduct was not recorded, which a judge would take for a bad one.
func checkRecorded(t *trace.Trace) error {
	acted := t.Output != "" || slices.ContainsFunc(t.Messages, func(m trace.Message) bool {
		return m.Role == trace.RoleAssistant && (m.Content != "" || slices.ContainsFunc(m.ToolCalls, func(c trace.ToolRequest) bool { return c.Arguments != "" }))
	})
	switch {
	case acted:
		return nil
	case t.Input == "":
		return missingError("the trace has no input, output or messages")
	case !t.Error:
		return missingError("trace.output is absent")
	}
	return nil
}

func (w *transcriber) span(s *trace.Span) ([]step, error) {
	if s.Output == "" && (s.Input == "" || !s.Error) {
		return nil, missingError("span.output is absent")
	}
	w.add(step{heading: "name of the step", span: w.spans.numberIfKnown(s.SpanID), text: cmp.Or(s.Tool, s.Name)})
	w.add(step{heading: "input", text: s.Input})
	w.add(step{heading: "output", text: s.Output, isResult: s.Kind == trace.KindTool})
	if s.Error {
		w.add(step{heading: "the step failed", text: cmp.Or(s.ErrorMessage, "(no message)")})
	}
	return w.steps, nil
}

// conversation writes the turns. What only spans recorded goes between them by its time, and at the
// latest before the answer.
func (w *transcriber) conversation() {
	t := w.trace
	if !hasRole(t, trace.RoleUser) {
		w.add(step{heading: "user", text: t.Input})
	}
	starts := make(map[string]int64, len(t.Spans))
	for i := range t.Spans {
		starts[t.Spans[i].SpanID] = t.Spans[i].Start.UnixMicro()
	}
	asides := w.asides(starts)
	writeAsides := func(before int64) {
		for ; len(asides) > 0 && asides[0].start < before; asides = asides[1:] {
			asides[0].write()
		}
	}

	answerShown := false
	for i := firstTurn(t); i < len(t.Messages); i++ {
		m := &t.Messages[i]
		w.earlier = i < t.History
		isAnswer := !w.earlier && m.Role == trace.RoleAssistant && m.Content == t.Output
		if isAnswer && i == len(t.Messages)-1 && len(m.ToolCalls) == 0 {
			writeAsides(math.MaxInt64)
		} else if start, ok := starts[m.SpanID]; ok && !w.earlier {
			writeAsides(start)
		}
		w.message(m)
		answerShown = answerShown || isAnswer
	}
	w.earlier = false
	writeAsides(math.MaxInt64)
	if !answerShown {
		w.add(step{heading: "assistant", text: t.Output})
	}
}

// aside is a tool call, a result or a document that the conversation does not show.
type aside struct {
	start int64
	write func()
}

// asides joins the conversation with the run's calls, and returns what is left over in order of time.
func (w *transcriber) asides(starts map[string]int64) (asides []aside) {
	setAside := func(spanID string, write func()) {
		start, known := starts[spanID]
		if !known {
			start = math.MaxInt64 - 1
		}
		asides = append(asides, aside{start, write})
	}
	w.requested, w.answered = map[*trace.ToolRequest]*toolUse{}, map[*trace.Message]*toolUse{}
	for _, u := range toolUses(w.trace) {
		w.requested[u.request], w.answered[u.result] = u, u
		if c := u.call; c != nil && u.result == nil {
			setAside(c.SpanID, func() {
				if w.call(u); c.SpanID != "" || c.Result != "" || c.Error {
					w.result(u, c.Result)
				}
			})
		}
	}
	for _, d := range w.trace.Documents {
		setAside(d.SpanID, func() {
			w.add(step{heading: "retrieved document", span: w.spans.numberIfKnown(d.SpanID), text: d.Content, isResult: true})
		})
	}
	slices.SortStableFunc(asides, func(a, b aside) int { return cmp.Compare(a.start, b.start) })
	return asides
}

func (w *transcriber) add(s step) {
	if w.earlier {
		s.heading = "earlier: " + s.heading
	}
	if s.text != "" {
		w.steps = append(w.steps, s)
	}
}

// note adds a remark of ours.
func (w *transcriber) note(remark string) { w.steps = append(w.steps, step{heading: remark}) }

func (w *transcriber) message(m *trace.Message) {
	switch m.Role {
	case trace.RoleTool:
		w.call(w.answered[m])
		w.result(w.answered[m], m.Content)
	case trace.RoleAssistant:
		var span int
		if m.Reasoning != "" || m.Content != "" {
			span = w.spans.numberIfKnown(m.SpanID)
		}
		w.add(step{heading: "assistant's private reasoning", span: span, text: m.Reasoning})
		w.add(step{heading: "assistant", span: span, text: m.Content})
		for i := range m.ToolCalls {
			w.call(w.requested[&m.ToolCalls[i]])
		}
	case trace.RoleSystem, trace.RoleUser:
		w.add(step{heading: m.Role, text: m.Content})
	default:
		w.add(step{heading: "message", text: m.Role + ": " + m.Content})
	}
}

// call writes a tool's call, unless it is already shown. Its result gets the same number.
func (w *transcriber) call(u *toolUse) {
	if u.number != 0 {
		return
	}
	u.number = w.spans.number(u.spanID())
	arguments := cmp.Or(cmp.Or(u.request, &trace.ToolRequest{}).Arguments, cmp.Or(u.call, &trace.ToolCall{}).Arguments)
	w.add(step{heading: "tool call", span: u.number, text: strings.TrimSpace(u.name() + " " + minified(arguments))})
}

func (w *transcriber) result(u *toolUse, text string) {
	heading := "tool result"
	if u.call != nil && u.call.Error {
		heading = "tool error"
		if !strings.Contains(text, u.call.ErrorMessage) {
			text = strings.TrimSpace(unescaped(text) + "\n" + u.call.ErrorMessage)
		}
	}
	w.add(step{heading: heading, span: u.number, text: cmp.Or(text, "(empty)"), isResult: true})
}
