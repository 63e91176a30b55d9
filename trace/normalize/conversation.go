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
	folds   int // how many histories have been folded in
}

// turn is a message of the conversation.
type turn struct {
	dialect.Message
	index    int
	from     *node // the model call that said it, if that call is in this trace
	reply    *turn // what a model last said straight after it
	asker    *turn // for a tool's result, the assistant's turn before it
	inserted bool  // it was put into the middle of a history, as a summary is
	inferred bool  // its tool requests were taken from the tools' spans
	lastFold int   // the value of conversation.folds when a history last matched it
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

// newConversation makes room for about so many turns.
func newConversation(turns int) *conversation {
	return &conversation{turns: make([]*turn, 0, turns), byKey: make(map[turnKey][]*turn, turns), systems: map[string]bool{}}
}

// add appends a message as a new turn.
func (c *conversation) add(m dialect.Message, agent string) *turn {
	t := &turn{Message: m, index: len(c.turns), lastFold: c.folds}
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

// addSystemPrompt adds a system prompt, unless it is already there.
func (c *conversation) addSystemPrompt(text, agent string) {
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
			c.addSystemPrompt(m.Content, agent)
			continue
		}
		t := c.echoed(last, m)
		if t == nil {
			t = c.find(m, next)
		}
		switch {
		case t != nil && !t.inserted && !unordered:
			for _, between := range c.turns[added:] {
				between.inserted = true
			}
			next, added = t.index+1, len(c.turns)
		case t == nil && m.Role == trace.RoleAssistant && m.Blank():
			continue
		case t == nil:
			t = c.add(*m, agent)
			t.asker = asker
			if m.Role == trace.RoleTool && asker != nil { // after a handoff, another agent is the first to see it
				t.Agent = cmp.Or(m.Agent, asker.Agent)
			}
			// A reply that was recorded in an unknown shape still asked for these tools.
			if last != nil && last.reply != nil && len(m.ToolCalls) > 0 && len(last.reply.ToolCalls) == 0 {
				t.from = last.reply.from
			}
		}
		last, t.lastFold = t, c.folds
		if m.Role == trace.RoleAssistant {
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
		if list = list[i:]; len(list) > 0 && list[0].lastFold == c.folds {
			i, _ = slices.BinarySearchFunc(list, c.folds, usedFirst) // like turns are used in their order
			list = list[i:]
		}
		if len(list) > 0 && list[0].lastFold != c.folds {
			return list[0]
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

// usedFirst orders the turns that a fold has used before those that it has not.
func usedFirst(t *turn, fold int) int {
	if t.lastFold == fold {
		return -1
	}
	return 1
}

// echoed returns the reply that followed last, if m is that reply sent back as history. The two
// seldom match exactly, and each may have what the other lacks, so the reply is completed from m.
func (c *conversation) echoed(last *turn, m *dialect.Message) *turn {
	if last == nil || last.reply == nil || m.Role != trace.RoleAssistant || !mayBeEcho(&last.reply.Message, m) {
		return nil
	}
	t := last.reply
	t.Reasoning = cmp.Or(t.Reasoning, m.Reasoning)
	blank := t.Content == "" && len(t.ToolCalls) == 0
	if (blank && !m.Blank()) || hasBetterCalls(m, &t.Message) {
		t.Content, t.ToolCalls = cmp.Or(t.Content, m.Content), m.ToolCalls
		c.register(t)
	}
	return t
}

// hasBetterCalls reports whether echo has the tool calls of reply with the ids that it lacks. A
// library that drops the ids may also run parallel calls together, so one name in common is enough.
// Where the two give one call different ids, the echo's is the one that its result has.
func hasBetterCalls(echo, reply *dialect.Message) bool {
	if len(reply.ToolCalls) == 0 || len(echo.ToolCalls) == 0 {
		return false
	}
	first, echoed := reply.ToolCalls[0], echo.ToolCalls[0]
	if first.ID != "" {
		return echoed.ID != "" && echoed.ID != first.ID && echoed.Name == first.Name && canonical(echoed.Arguments) == canonical(first.Arguments)
	}
	return slices.ContainsFunc(echo.ToolCalls, func(c trace.ToolRequest) bool { return c.ID != "" && c.Name == first.Name })
}

// mayBeEcho reports whether nothing tells a reply, a, from what may be its echo, b.
func mayBeEcho(a, b *dialect.Message) bool {
	if len(a.ToolCalls) > 0 && len(b.ToolCalls) > 0 {
		x, y := a.ToolCalls[0], b.ToolCalls[0]
		return (x.Name == y.Name && (x.ID == y.ID || y.ID == "")) || hasBetterCalls(b, a)
	}
	x, y := a.Content, b.Content
	if len(x) > len(y) {
		x, y, a = y, x, b
	}
	if x == "" { // one is only tool calls or nothing, and the other is only text or nothing
		return len(a.ToolCalls) == 0 || y == ""
	}
	// Libraries join a reply's parts differently, and applications strip its preamble.
	return x == y || strings.Contains(y, strings.TrimSpace(x[:min(len(x), 48)]))
}
