package datasets

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// Turn is what the agent did between the case's request and the user's next one.
type Turn struct {
	ToolCalls []trace.ToolCall `json:"tool_calls"`
	// CallsBefore is how many of the source's tool calls belong to earlier turns.
	CallsBefore int `json:"calls_before"`
	// Measures are known only where the turn was the whole run.
	Measures *Measures `json:"measures,omitempty"`
}

// Measures are the facts of a run that its messages and tool calls do not show.
type Measures struct {
	ModelCalls   int      `json:"model_calls"`
	InputTokens  *int64   `json:"input_tokens,omitempty"`
	OutputTokens *int64   `json:"output_tokens,omitempty"`
	CostUSD      *float64 `json:"cost_usd,omitempty"`
	DurationMS   float64  `json:"duration_ms"`
	FinishReason string   `json:"finish_reason,omitempty"`
	Error        bool     `json:"error,omitzero"`
}

// EarlierCalls returns the calls that the run made before the case's request.
func (c *Case) EarlierCalls() []trace.ToolCall {
	calls := c.Source.ToolCalls
	if turn := c.Source.Turn; turn != nil {
		return calls[:max(0, min(turn.CallsBefore, len(calls)))]
	}
	// A case that has no Turn tells them apart by its messages.
	asked, total := map[trace.ToolRequest]int{}, 0
	for _, m := range c.Messages {
		for _, request := range m.ToolCalls {
			asked[request]++
			total++
		}
	}
	n := 0
	for ; n < len(calls) && asked[requestOf(calls[n])] > 0; n++ {
		asked[requestOf(calls[n])]--
	}
	if c.Source.TraceID == "" && n < total { // written by hand without the history's calls, which the turn may repeat
		return nil
	}
	return calls[:n]
}

// HistoryCalls is EarlierCalls, and before them the calls of the conversation's earlier runs, which only its messages hold.
func (c *Case) HistoryCalls() []trace.ToolCall {
	told, own := c.CallsInMessages(), c.EarlierCalls()
	return slices.Concat(told[:max(0, len(told)-len(own))], own)
}

// CallsInMessages returns the calls of the conversation, with the results that the model was told.
func (c *Case) CallsInMessages() []trace.ToolCall {
	var told []trace.ToolCall
	asked := map[string]trace.ToolRequest{}
	for _, m := range c.ValidConversation() {
		for _, request := range m.ToolCalls {
			asked[request.ID] = request
		}
		if request := asked[m.ToolCallID]; m.Role == trace.RoleTool {
			told = append(told, trace.ToolCall{
				Name: request.Name, Arguments: request.Arguments, Result: m.Content, Error: dialect.ErrorIn(m.Content) != "", Unknown: m.Content == noResult,
			})
		}
	}
	return told
}

// TurnCalls returns the calls that answered the case's request. Without a Turn, they are all but the earlier ones.
func (c *Case) TurnCalls() []trace.ToolCall {
	if c.Source.Turn != nil {
		return c.Source.Turn.ToolCalls
	}
	return c.Source.ToolCalls[len(c.EarlierCalls()):]
}

func requestOf(call trace.ToolCall) trace.ToolRequest {
	return trace.ToolRequest{ID: call.ID, Name: call.Name, Arguments: call.Arguments}
}

// turnOf returns the index of the user's message that led to a span. For a span that has no place in
// the conversation it is that of their last message, which is -1 if there is none.
func turnOf(t *trace.Trace, spanID string) int {
	at := len(t.Messages)
	if i := slices.IndexFunc(t.ToolCalls, func(c trace.ToolCall) bool { return c.SpanID == spanID }); spanID != "" && i >= 0 {
		at = callPositions(t)[i]
	} else if spanID != "" {
		at = spanPosition(t, spanID)
	}
	if turn := lastRequest(t.Messages[:at]); turn >= 0 {
		return turn
	}
	return lastRequest(t.Messages)
}

// spanPosition returns how many messages came before a span.
func spanPosition(t *trace.Trace, spanID string) int {
	if i := slices.IndexFunc(t.Messages, func(m trace.Message) bool { return m.SpanID == spanID }); spanID != "" && i >= 0 {
		return i
	}
	span := findSpan(t, spanID)
	if span == nil || span.Depth == 0 { // a root covers every turn
		return len(t.Messages)
	}
	startsLater := map[string]bool{}
	for _, s := range t.Spans {
		startsLater[s.SpanID] = !s.Start.Before(span.Start)
	}
	if i := slices.IndexFunc(t.Messages, func(m trace.Message) bool { return startsLater[m.SpanID] }); i >= 0 {
		return i
	}
	return len(t.Messages)
}

// callPositions returns, for each tool call, how many messages came before it.
func callPositions(t *trace.Trace) []int {
	results, requests := map[string]int{}, map[[2]string][]int{}
	for i, m := range t.Messages {
		if m.Role == trace.RoleTool && m.SpanID != "" {
			results[m.SpanID] = i
		}
		for _, r := range m.ToolCalls {
			key := [2]string{r.ID, r.Name}
			requests[key] = append(requests[key], i)
		}
	}
	// Ids may be absent or repeat, and the first requests may be an earlier run's, so the last are paired first.
	positions := make([]int, len(t.ToolCalls))
	for i, call := range slices.Backward(t.ToolCalls) {
		key := [2]string{call.ID, call.Name}
		at, placed := results[call.SpanID]
		if open := requests[key]; len(open) > 0 {
			if requests[key] = open[:len(open)-1]; !placed {
				at, placed = open[len(open)-1], true
			}
		}
		if !placed {
			at = spanPosition(t, call.SpanID)
		}
		positions[i] = at
	}
	return positions
}

// cutAt fills in the conversation up to the user's message at index turn, and what the run did about it.
func (c *Case) cutAt(t *trace.Trace, turn int) {
	end := len(t.Messages)
	if next := slices.IndexFunc(t.Messages[turn+1:], isRequest); next >= 0 {
		end = turn + 1 + next
	}
	recorded := &Turn{ToolCalls: []trace.ToolCall{}}
	for i, at := range callPositions(t) {
		if at <= turn && len(recorded.ToolCalls) == 0 {
			recorded.CallsBefore++
		} else if at <= end {
			recorded.ToolCalls = append(recorded.ToolCalls, t.ToolCalls[i])
		}
	}
	c.Messages, c.Source.Turn = slices.Clone(t.Messages[:turn+1]), recorded
	if turn < 0 {
		c.Messages = []trace.Message{{Role: trace.RoleUser, Content: t.Input}}
	}
	if end < len(t.Messages) {
		c.Input = t.Messages[turn].Content
		for _, m := range t.Messages[turn+1 : end] {
			if m.Role == trace.RoleAssistant {
				c.Source.Output = cmp.Or(m.Content, c.Source.Output)
			}
		}
		return
	}
	turns := requestTurns(t)
	c.Input, c.Source.Output = turns[len(turns)-1], t.Output
	if !slices.ContainsFunc(c.Messages, func(m trace.Message) bool { return m.Role == trace.RoleAssistant && m.SpanID != "" }) {
		recorded.Measures = &Measures{t.ModelCalls, t.InputTokens, t.OutputTokens, t.CostUSD, t.DurationMS, t.FinishReason, t.Error}
	}
}

// requestTurns returns all that the user said. Where the application wraps the last request in a
// prompt of its own, the user's text stands in for that prompt.
func requestTurns(t *trace.Trace) []string {
	turns := requests(t.Messages)
	if strings.TrimSpace(t.Input) == "" || slices.Contains(turns, t.Input) {
		return turns
	}
	return append(turns[:max(len(turns)-1, 0)], t.Input)
}

func requests(messages []trace.Message) []string {
	var turns []string
	for _, m := range messages {
		if isRequest(m) {
			turns = append(turns, m.Content)
		}
	}
	return turns
}

func isRequest(m trace.Message) bool {
	return m.Role == trace.RoleUser && strings.TrimSpace(m.Content) != ""
}

func lastRequest(messages []trace.Message) int {
	for i, m := range slices.Backward(messages) {
		if isRequest(m) {
			return i
		}
	}
	return -1
}
