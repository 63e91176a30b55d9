package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
)

// transcript lays out a run, or the span being scored, in the order it happened. It shows no times,
// token counts, call ids or feedback: they would sway the judge and defeat the cache.
func transcript(v expr.Vars) ([]step, error) {
	if v.Span != nil {
		return spanTranscript(v.Span)
	}
	t := v.Trace
	if err := checkRecorded(t); err != nil {
		return nil, err
	}
	w := transcriber{trace: t, shown: make([]bool, len(t.ToolCalls)), byID: map[string][]int{}, byName: map[string][]int{}}
	for i, call := range t.ToolCalls {
		w.byID[call.ID] = append(w.byID[call.ID], i)
		w.byName[call.Name] = append(w.byName[call.Name], i)
	}

	has := func(role string) bool {
		return slices.ContainsFunc(t.Messages, func(m trace.Message) bool { return m.Role == role })
	}
	if !has(trace.RoleSystem) {
		w.add("system", "", t.System)
	}
	if !has(trace.RoleUser) {
		w.add("user", "", t.Input)
	}
	// What only spans recorded goes before the final answer, which it led to.
	messages, answer := t.Messages, trace.Message{Role: trace.RoleAssistant, Content: t.Output}
	if n := len(messages) - 1; n >= 0 && messages[n].Role == trace.RoleAssistant && messages[n].Content == t.Output && len(messages[n].ToolCalls) == 0 {
		messages, answer = messages[:n], messages[n]
	} else if slices.ContainsFunc(messages, func(m trace.Message) bool { return m.Role == trace.RoleAssistant && m.Content == t.Output }) {
		answer.Content = ""
	}
	for _, m := range messages {
		w.message(m)
	}
	for i, call := range t.ToolCalls {
		if !w.shown[i] {
			w.add("tool call", call.SpanID, call.Name+" "+unescaped(call.Arguments))
			w.result(call, call.Result)
		}
	}
	for _, d := range t.Documents {
		w.add("retrieved document", d.SpanID, d.Content)
	}
	w.message(answer)
	if t.Error {
		w.add("the run failed", t.FirstFailedSpan, cmp.Or(t.ErrorMessage, "(no message)"))
	}
	return w.steps, nil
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

func spanTranscript(s *trace.Span) ([]step, error) {
	if s.Output == "" && (s.Input == "" || !s.Error) {
		return nil, missingError("span.output is absent")
	}
	var w transcriber
	w.add("name of the step", s.SpanID, cmp.Or(s.Tool, s.Name))
	w.add("input", "", s.Input)
	w.add("output", "", s.Output)
	if s.Error {
		w.add("the step failed", "", cmp.Or(s.ErrorMessage, "(no message)"))
	}
	return w.steps, nil
}

// transcriber joins a conversation's tool results to the calls that spans recorded.
type transcriber struct {
	trace        *trace.Trace
	steps        []step
	shown        []bool           // by index in trace.ToolCalls
	byID, byName map[string][]int // calls that may not have been shown yet
}

func (w *transcriber) add(heading, spanID, text string) {
	if text == "" {
		return
	}
	if isSpanID(spanID) {
		heading += ", span " + spanID
	}
	w.steps = append(w.steps, step{heading, text})
}

func (w *transcriber) message(m trace.Message) {
	switch m.Role {
	case trace.RoleTool:
		call, ok := w.take(m)
		if !ok {
			call = trace.ToolCall{Name: m.Name}
		}
		call.SpanID = cmp.Or(call.SpanID, m.SpanID)
		w.result(call, m.Content)
	case trace.RoleAssistant:
		w.add("assistant's private reasoning", m.SpanID, m.Reasoning)
		w.add("assistant", m.SpanID, m.Content)
		for _, c := range m.ToolCalls {
			w.add("tool call", m.SpanID, c.Name+" "+unescaped(c.Arguments))
		}
	case trace.RoleSystem, trace.RoleUser:
		w.add(m.Role, "", m.Content)
	default:
		w.add("message", "", m.Role+": "+m.Content)
	}
}

// take finds the call that a tool's message answers: by id, or else the next one of that name.
func (w *transcriber) take(m trace.Message) (trace.ToolCall, bool) {
	queues, key := w.byID, m.ToolCallID
	if key == "" || len(queues[key]) == 0 {
		queues, key = w.byName, m.Name
	}
	for len(queues[key]) > 0 {
		i := queues[key][0]
		queues[key] = queues[key][1:]
		if !w.shown[i] {
			w.shown[i] = true
			return w.trace.ToolCalls[i], true
		}
	}
	return trace.ToolCall{}, false
}

func (w *transcriber) result(call trace.ToolCall, text string) {
	heading := "tool result"
	if call.Error {
		heading = "tool error"
		if !strings.Contains(text, call.ErrorMessage) {
			text = strings.TrimSpace(text + "\n" + call.ErrorMessage)
		}
	}
	text = cmp.Or(unescaped(text), "(empty)")
	if call.Name != "" {
		text = call.Name + ": " + text
	}
	w.add(heading, call.SpanID, text)
}
