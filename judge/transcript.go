package judge

import (
	"cmp"
	"math"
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
	w := newTranscriber(t)
	has := func(role string) bool {
		return slices.ContainsFunc(t.Messages, func(m trace.Message) bool { return m.Role == role })
	}
	if !has(trace.RoleSystem) {
		w.add("system", "", t.System)
	}
	if !has(trace.RoleUser) {
		w.add("user", "", t.Input)
	}
	messages, answer := t.Messages, trace.Message{Role: trace.RoleAssistant, Content: t.Output}
	if n := len(messages) - 1; n >= 0 && messages[n].Role == trace.RoleAssistant && messages[n].Content == t.Output && len(messages[n].ToolCalls) == 0 {
		messages, answer = messages[:n], messages[n]
	} else if slices.ContainsFunc(messages, func(m trace.Message) bool { return m.Role == trace.RoleAssistant && m.Content == t.Output }) {
		answer.Content = ""
	}
	// What only spans recorded goes between the turns by its time, and at the latest before the answer.
	answered, asides := w.join(messages)
	for i, m := range messages {
		if start, ok := w.starts[m.SpanID]; ok {
			for ; len(asides) > 0 && asides[0].start < start; asides = asides[1:] {
				asides[0].write()
			}
		}
		w.message(m, answered[i])
	}
	for _, a := range asides {
		a.write()
	}
	w.message(answer, nil)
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

type transcriber struct {
	trace  *trace.Trace
	starts map[string]int64 // by span id
	steps  []step
}

func newTranscriber(t *trace.Trace) *transcriber {
	w := &transcriber{trace: t, starts: make(map[string]int64, len(t.Spans))}
	for i := range t.Spans {
		w.starts[t.Spans[i].SpanID] = t.Spans[i].Start.UnixMicro()
	}
	return w
}

// aside is a tool call or a document that the conversation does not show.
type aside struct {
	start int64
	write func()
}

// join finds the call that each tool's message answers: by id, or else the next one of that name.
// It returns the other calls and the documents in order of time.
func (w *transcriber) join(messages []trace.Message) (answered map[int]*trace.ToolCall, asides []aside) {
	byID, byName := map[string][]*trace.ToolCall{}, map[string][]*trace.ToolCall{}
	for i := range w.trace.ToolCalls {
		call := &w.trace.ToolCalls[i]
		byID[call.ID], byName[call.Name] = append(byID[call.ID], call), append(byName[call.Name], call)
	}
	answered = map[int]*trace.ToolCall{}
	shown := map[*trace.ToolCall]bool{}
	for i, m := range messages {
		queues, key := byID, m.ToolCallID
		if key == "" || len(queues[key]) == 0 {
			queues, key = byName, m.Name
		}
		for ; m.Role == trace.RoleTool && answered[i] == nil && len(queues[key]) > 0; queues[key] = queues[key][1:] {
			if call := queues[key][0]; !shown[call] {
				answered[i], shown[call] = call, true
			}
		}
	}

	setAside := func(spanID string, write func()) {
		start, known := w.starts[spanID]
		if !known {
			start = math.MaxInt64
		}
		asides = append(asides, aside{start, write})
	}
	requested := requestCounts(messages, answered)
	for i := range w.trace.ToolCalls {
		call := &w.trace.ToolCalls[i]
		if shown[call] {
			continue
		}
		unasked := requested[call.Name] == 0
		if !unasked {
			requested[call.Name]--
		}
		setAside(call.SpanID, func() {
			if unasked {
				w.add("tool call", call.SpanID, call.Name+" "+unescaped(call.Arguments))
			}
			if call.SpanID != "" || call.Result != "" || call.Error {
				w.result(*call, call.Result)
			}
		})
	}
	for _, d := range w.trace.Documents {
		setAside(d.SpanID, func() { w.add("retrieved document", d.SpanID, d.Content) })
	}
	slices.SortStableFunc(asides, func(a, b aside) int { return cmp.Compare(a.start, b.start) })
	return answered, asides
}

// requestCounts counts, by tool, the calls that the conversation asks for and holds no result of.
// Showing such a call again would make one call look like two.
func requestCounts(messages []trace.Message, answered map[int]*trace.ToolCall) map[string]int {
	counts := map[string]int{}
	for i, m := range messages {
		for _, c := range m.ToolCalls {
			counts[c.Name]++
		}
		if call := answered[i]; call != nil && counts[call.Name] > 0 {
			counts[call.Name]--
		}
	}
	return counts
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

// message writes a turn. For a tool's result, answered is its call if that is known.
func (w *transcriber) message(m trace.Message, answered *trace.ToolCall) {
	switch m.Role {
	case trace.RoleTool:
		call := *cmp.Or(answered, &trace.ToolCall{Name: m.Name})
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
