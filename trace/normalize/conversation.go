package normalize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// conversation folds the histories that model calls repeat into one list of turns.
//
// A history is matched against the list as a subsequence: each of its messages is the first like
// turn after the one matched before, or else it is new. That holds when old messages are trimmed
// or summarised, when a user says the same thing twice, and when agents have separate histories.
type conversation struct {
	turns   []*turn
	byKey   map[turnKey][]*turn // each list is in the order of turns
	systems map[string]bool
	folds   int
}

// turn is a message of the conversation.
type turn struct {
	dialect.Message
	index int
	from  *node // the model call that said it, if that call is in this trace
	reply *turn // what a model last said straight after it
	asker *turn // for a tool's result, the assistant's turn before it
	// aside is a turn that was put into the middle of a history, such as a summary.
	aside    bool
	inferred bool // its tool requests were taken from the tools' spans
	fold     int  // the last fold that matched it
	// calls are the uses of tools that it asked for, and call is the one that it answers.
	calls []*toolCall
	call  *toolCall
}

type turnKey struct{ role, content, tool, id string }

func keyOf(m *trace.Message) turnKey {
	if len(m.ToolCalls) > 0 {
		return turnKey{m.Role, m.Content, m.ToolCalls[0].Name, m.ToolCalls[0].ID}
	}
	return turnKey{m.Role, m.Content, "", m.ToolCallID}
}

func newConversation() *conversation {
	return &conversation{byKey: map[turnKey][]*turn{}, systems: map[string]bool{}}
}

// add appends a message as a new turn.
func (c *conversation) add(m dialect.Message, agent string) *turn {
	t := &turn{Message: m, index: len(c.turns), fold: c.folds}
	t.Agent = cmp.Or(t.Agent, agent)
	c.turns = append(c.turns, t)
	c.register(t)
	return t
}

// register makes a turn findable with its id and without, since not every copy of it has one.
func (c *conversation) register(t *turn) {
	for key := keyOf(&t.Message.Message); ; key.id = "" {
		list := c.byKey[key]
		if i, found := slices.BinarySearchFunc(list, t.index, byIndex); !found {
			c.byKey[key] = slices.Insert(list, i, t)
		}
		if key.id == "" {
			return
		}
	}
}

func byIndex(t *turn, index int) int { return cmp.Compare(t.index, index) }

// instruct adds a system prompt, unless it is already there.
func (c *conversation) instruct(text, agent string) {
	if text != "" && !c.systems[text] {
		c.systems[text] = true
		c.turns = append(c.turns, &turn{index: len(c.turns), Message: dialect.Message{
			Message: trace.Message{Role: trace.RoleSystem, Content: text, Agent: agent},
		}})
	}
}

// fold adds what is new in a history, and returns the turn that it ends with. The messages of an
// unordered history may match in any order.
func (c *conversation) fold(history []dialect.Message, agent string, unordered bool) (last *turn) {
	c.folds++
	var asker *turn
	next, added := 0, len(c.turns)
	for i := range history {
		m := &history[i]
		if m.Role == trace.RoleSystem {
			c.instruct(m.Content, agent)
			continue
		}
		t := c.echoed(last, m)
		if t == nil {
			t = c.find(m, next)
		}
		switch {
		case t != nil && !t.aside && !unordered:
			for _, inserted := range c.turns[added:] {
				inserted.aside = true
			}
			next, added = t.index+1, len(c.turns)
		case t == nil && m.Role == trace.RoleAssistant && m.Blank():
			continue
		case t == nil:
			t = c.add(*m, agent)
			t.asker = asker
		}
		if last, t.fold = t, c.folds; m.Role == trace.RoleAssistant {
			asker = t
		}
	}
	return last
}

// find returns the first turn from next on that is like m and that this fold has not used.
func (c *conversation) find(m *dialect.Message, next int) *turn {
	first := func(key turnKey) *turn {
		list := c.byKey[key]
		i, _ := slices.BinarySearchFunc(list, next, byIndex)
		// This fold has used a run of turns at the start, or has added a run at the end.
		list = list[i:]
		if i, _ = slices.BinarySearchFunc(list, c.folds, unused); len(list) > 0 && list[0].fold != c.folds {
			i = 0
		}
		if i < len(list) && list[i].fold != c.folds {
			return list[i]
		}
		return nil
	}
	key := keyOf(&m.Message)
	if t := first(key); t != nil || key.id == "" {
		return t
	}
	key.id = ""
	if t := first(key); t != nil && keyOf(&t.Message.Message).id == "" {
		return t
	}
	return nil
}

// unused orders the turns that a fold has used before those that it has not.
func unused(t *turn, fold int) int {
	if t.fold == fold {
		return -1
	}
	return 1
}

// echoed returns the reply that followed last, if m is that reply sent back as history. The two
// seldom match exactly, and each may have what the other lacks, so the reply is completed from m.
func (c *conversation) echoed(last *turn, m *dialect.Message) *turn {
	if last == nil || last.reply == nil || m.Role != trace.RoleAssistant || !alike(&last.reply.Message, m) {
		return nil
	}
	t := last.reply
	t.Reasoning = cmp.Or(t.Reasoning, m.Reasoning)
	blank := t.Content == "" && len(t.ToolCalls) == 0
	lacksIDs := len(m.ToolCalls) > 0 && len(m.ToolCalls) == len(t.ToolCalls) && t.ToolCalls[0].ID == "" && m.ToolCalls[0].ID != ""
	if (blank && !m.Blank()) || lacksIDs {
		t.Content, t.ToolCalls = cmp.Or(t.Content, m.Content), m.ToolCalls
		c.register(t)
	}
	return t
}

// alike reports whether nothing in two assistant's messages tells them apart.
func alike(a, b *dialect.Message) bool {
	if len(a.ToolCalls) > 0 && len(b.ToolCalls) > 0 {
		x, y := a.ToolCalls[0], b.ToolCalls[0]
		return x.Name == y.Name && (x.ID == y.ID || x.ID == "" || y.ID == "")
	}
	x, y := a.Content, b.Content
	if len(x) > len(y) {
		x, y, a, b = y, x, b, a
	}
	if x == "" { // one is only tool calls or nothing, and the other is only text or nothing
		return len(a.ToolCalls) == 0 || y == ""
	}
	// Libraries join a reply's parts differently, and applications strip its preamble.
	return x == y || strings.Contains(y, strings.TrimSpace(x[:min(len(x), 48)]))
}

// converse folds the content of every model call. Where no call has any, the agents' own stands in.
func (r *run) converse() *conversation {
	speakers := r.calls
	if !slices.ContainsFunc(r.calls, func(n *node) bool { return hasContent(n.Prompt) || hasContent(n.Reply) }) {
		speakers = narrators(nil, r.roots)
	}
	c := newConversation()
	for _, n := range speakers {
		agent := n.agent
		if agent == r.Agent {
			agent = ""
		}
		c.instruct(n.System, agent)
		last := c.fold(n.Prompt, agent, n.Unordered)
		if n.Cut != "" {
			last = nil
		}
		reply := n.Reply
		if len(reply) == 0 && !n.Failed { // a later history may tell what it was
			reply = []dialect.Message{{Message: trace.Message{Role: trace.RoleAssistant}}}
		}
		var asker *turn
		for _, m := range reply {
			t := c.add(m, agent)
			if t.asker = asker; m.Role == trace.RoleAssistant {
				t.from, t.SpanID, asker = n, n.raw.SpanID, t
				if last != nil {
					last.reply = t
				}
			}
			n.replies, last = append(n.replies, t), t
		}
	}
	return c
}

// narrators returns the outermost spans that have messages, each with all that follows the user's
// last message as its reply.
func narrators(found, nodes []*node) []*node {
	for _, n := range nodes {
		if !hasContent(n.Prompt) {
			found = narrators(found, n.children)
			continue
		}
		asked := len(n.Prompt)
		for asked > 1 && n.Prompt[asked-1].Role != trace.RoleUser {
			asked--
		}
		if asked < len(n.Prompt) {
			n.Prompt, n.Reply = n.Prompt[:asked], n.Prompt[asked:]
		}
		found = append(found, n)
	}
	return found
}

// writeMessages lists the conversation, completed with what only other spans know: the results of
// tools, the request and the answer.
func (r *run) writeMessages(c *conversation) {
	r.Messages = make([]trace.Message, 0, len(c.turns)+2)
	var reasoning []string
	asked, answered := r.Input == "", r.Output == ""
	for _, t := range c.turns {
		if t.Blank() || (t.Role == trace.RoleTool && t.call == repeatedResult) {
			continue
		}
		m := t.Message.Message
		if t.call != nil {
			m = t.call.message(m)
		}
		r.Messages = append(r.Messages, m)
		for _, call := range t.calls {
			if call.answer == nil && call.span != nil {
				r.Messages = append(r.Messages, call.message(trace.Message{Role: trace.RoleTool, Agent: t.Agent}))
			}
		}
		if t.from != nil && t.Reasoning != "" {
			reasoning = append(reasoning, t.Reasoning)
		}
		asked = asked || t.Role == trace.RoleUser
		answered = answered || (t.from != nil && strings.TrimSpace(t.Content) == strings.TrimSpace(r.Output))
	}
	r.Reasoning = strings.Join(reasoning, "\n\n")

	var system []string
	for _, m := range r.Messages {
		if m.Role != trace.RoleSystem {
			break
		}
		system = append(system, m.Content)
	}
	r.System = strings.Join(system, "\n\n")
	for _, n := range r.nodes {
		r.System = cmp.Or(r.System, n.System)
	}
	if !asked {
		r.Messages = slices.Insert(r.Messages, len(system), trace.Message{Role: trace.RoleUser, Content: r.Input})
	}
	if !answered {
		r.Messages = append(r.Messages, trace.Message{Role: trace.RoleAssistant, Content: r.Output, SpanID: r.main.raw.SpanID})
	}
	if len(r.calls) > 0 && !slices.ContainsFunc(r.Messages, func(m trace.Message) bool { return m.Content != "" }) {
		r.flag(FlagNoContent)
	}
}

// latest returns what a prompt says after the assistant last spoke.
func latest(prompt []dialect.Message) string {
	var texts []string
	for _, m := range slices.Backward(prompt) {
		if m.Role == trace.RoleAssistant {
			break
		}
		if m.Role != trace.RoleSystem && m.Content != "" {
			texts = append(texts, m.Content)
		}
	}
	slices.Reverse(texts)
	return strings.Join(texts, "\n")
}

// said returns a reply as text, with a line for each tool that it asks for.
func said(replies []*turn) string {
	var lines []string
	for _, t := range replies {
		if t.Role == trace.RoleAssistant && t.Content != "" {
			lines = append(lines, t.Content)
		}
		for _, request := range t.ToolCalls {
			lines = append(lines, request.Name+"("+request.Arguments+")")
		}
	}
	return strings.Join(lines, "\n")
}
