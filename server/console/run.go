package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// A page shows this much of a run until the reader asks for all of it.
const (
	shownSpans       = 400
	shownMessages    = 400
	shownMessageText = 8000
	shownDetailText  = 4000
)

// run is a trace laid out as a waterfall and as a conversation.
type run struct {
	*trace.Trace
	Steps []step
	Talk  []turn
	Cut   bool // something is left out

	whole bool
	blame map[string][]string // span id to the failed scorers that name it
}

// step is a span in the waterfall. Left and Width are in per cent of the run's time.
type step struct {
	trace.Span
	Title       string
	Left, Width float64
	Indent      int // in pixels
	Blamed      []string
	Scores      []trace.Score // of scorers at level span
	Judged      bool          // in a review: the scorer looked at this span
}

// spanTitle names a tool's span by the tool, since span names such as ai.toolCall are all alike.
func spanTitle(s trace.Span) string {
	if s.Kind == trace.KindTool && s.Tool != "" {
		return s.Tool
	}
	return cmp.Or(s.Name, s.SpanID)
}

// turn is a message together with what came of the tool calls that it made.
type turn struct {
	trace.Message
	Continues bool // the turn before has the same speaker
	Calls     []call
	Blamed    []string
}

type call struct {
	trace.ToolCall
	Blamed []string
}

func newRun(t *trace.Trace, scores []trace.Score, whole bool) *run {
	r := &run{Trace: t, whole: whole, blame: map[string][]string{}}
	onSpans := map[string][]trace.Score{}
	for _, s := range scores {
		if s.Target != "" {
			onSpans[s.Target] = append(onSpans[s.Target], s)
		}
		if id := cmp.Or(s.Target, s.SpanID); s.Failed() && id != "" && !slices.Contains(r.blame[id], s.Scorer) {
			r.blame[id] = append(r.blame[id], s.Scorer)
		}
	}
	r.layOutSteps(onSpans)
	r.layOutTalk()
	return r
}

func (r *run) text(s string, limit int) string {
	if start, more := cut(s, limit); more && !r.whole {
		r.Cut = true
		return start + " […]"
	}
	return s
}

func (r *run) detail(s string) string { return r.text(pretty(s), shownDetailText) }

func (r *run) layOutSteps(scores map[string][]trace.Score) {
	if len(r.Spans) == 0 {
		return
	}
	first := slices.MinFunc(r.Spans, func(a, b trace.Span) int { return a.Start.Compare(b.Start) }).Start
	offset := func(s trace.Span) float64 { return s.Start.Sub(first).Seconds() * 1000 }
	total := 0.001
	for _, s := range r.Spans {
		total = max(total, offset(s)+s.DurationMS)
	}
	for i, s := range r.Spans {
		if i >= shownSpans && !r.whole && r.blame[s.SpanID] == nil && s.SpanID != r.FirstFailedSpan {
			r.Cut = true
			continue
		}
		s.Input, s.Output = r.detail(s.Input), r.detail(s.Output)
		attributes := make(map[string]string, len(s.Attributes))
		for key, value := range s.Attributes {
			attributes[key] = r.text(value, shownDetailText)
		}
		s.Attributes = attributes
		const thinnest = 1.2
		r.Steps = append(r.Steps, step{
			Span: s, Title: spanTitle(s), Left: min(100*offset(s)/total, 100-thinnest), Width: max(100*s.DurationMS/total, thinnest),
			Indent: 14 * min(s.Depth, 8), Blamed: r.blame[s.SpanID], Scores: scores[s.SpanID],
		})
	}
}

// conversation returns the trace's messages, with its system prompt, input, tool calls and output
// where they are not among them.
func conversation(t *trace.Trace) []trace.Message {
	has := func(role, text string) bool {
		return text == "" || slices.ContainsFunc(t.Messages, func(m trace.Message) bool {
			return m.Role == role && (role == trace.RoleSystem || strings.Contains(m.Content, text))
		})
	}
	var messages []trace.Message
	if !has(trace.RoleSystem, t.System) {
		messages = append(messages, trace.Message{Role: trace.RoleSystem, Content: t.System})
	}
	if !has(trace.RoleUser, t.Input) {
		messages = append(messages, trace.Message{Role: trace.RoleUser, Content: t.Input})
	}
	messages = append(messages, t.Messages...)
	if len(t.ToolCalls) > 0 && !slices.ContainsFunc(messages, func(m trace.Message) bool { return len(m.ToolCalls) > 0 }) {
		// The calls were recorded apart from the messages. They came before the answer.
		calls, at := trace.Message{Role: trace.RoleAssistant}, len(messages)
		for _, c := range t.ToolCalls {
			calls.ToolCalls = append(calls.ToolCalls, trace.ToolRequest{ID: c.ID, Name: c.Name, Arguments: c.Arguments})
		}
		if at > 0 && messages[at-1].Role == trace.RoleAssistant {
			at--
		}
		messages = slices.Insert(messages, at, calls)
	}
	if !has(trace.RoleAssistant, t.Output) {
		messages = append(messages, trace.Message{Role: trace.RoleAssistant, Content: t.Output})
	}
	return messages
}

func (r *run) layOutTalk() {
	// Ids can be missing or used again, so recorded calls are handed out in order. They go to the last
	// requests, since the first may be history from before the run.
	key := func(id, name string) [2]string { return [2]string{id, name} }
	messages := conversation(r.Trace)
	recorded, requests := map[[2]string][]trace.ToolCall{}, map[[2]string]int{}
	for _, c := range r.ToolCalls {
		recorded[key(c.ID, c.Name)] = append(recorded[key(c.ID, c.Name)], c)
	}
	for _, m := range messages {
		for _, request := range m.ToolCalls {
			requests[key(request.ID, request.Name)]++
		}
	}
	var unanswered []*call
	for _, m := range messages {
		if m.Role == trace.RoleTool {
			if i := slices.IndexFunc(unanswered, func(c *call) bool { return c.ID == m.ToolCallID }); i >= 0 {
				unanswered[i].Result = r.detail(m.Content)
				unanswered = slices.Delete(unanswered, i, i+1)
				continue
			}
		}
		m.Content, m.Reasoning = r.text(m.Content, shownMessageText), r.text(m.Reasoning, shownMessageText)
		t := turn{Message: m, Blamed: r.blame[m.SpanID], Calls: make([]call, len(m.ToolCalls))}
		if n := len(r.Talk); n > 0 && m.Role == trace.RoleAssistant {
			t.Continues = r.Talk[n-1].Role == m.Role && r.Talk[n-1].Agent == m.Agent
		}
		if m.Role != trace.RoleTool {
			unanswered = nil
		}
		for i, request := range m.ToolCalls {
			var c trace.ToolCall
			k := key(request.ID, request.Name)
			if requests[k]--; requests[k] < len(recorded[k]) {
				c, recorded[k] = recorded[k][0], recorded[k][1:]
			}
			c.ID, c.Name, c.Arguments, c.Result = request.ID, request.Name, r.detail(request.Arguments), r.detail(c.Result)
			t.Calls[i] = call{ToolCall: c, Blamed: r.blame[c.SpanID]}
			unanswered = append(unanswered, &t.Calls[i])
		}
		r.Talk = append(r.Talk, t)
	}
	if len(r.Talk) > shownMessages && !r.whole {
		gap := turn{Message: trace.Message{Role: "…", Content: plural(len(r.Talk)-shownMessages, "message") + " left out"}}
		r.Talk, r.Cut = slices.Replace(r.Talk, shownMessages/2, len(r.Talk)-shownMessages/2, gap), true
	}
}
