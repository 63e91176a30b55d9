package normalize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// foldConversation folds the content of every model call. Where no call has any, the agents' own stands in.
func (r *run) foldConversation() *conversation {
	speakers := r.calls
	if !slices.ContainsFunc(r.calls, func(n *node) bool { return dialect.HasContent(n.Prompt) || dialect.HasContent(n.Reply) }) {
		speakers = outermostWithMessages(nil, r.roots)
	}
	c := newConversation(4 * len(speakers))
	main := r.Agent
	if len(speakers) > 0 && !slices.ContainsFunc(speakers, func(n *node) bool { return n.agent == main }) {
		main = speakers[0].agent // the outermost agent is only a frame
	}
	for _, n := range speakers {
		agent := n.agent
		if agent == main {
			agent = ""
		}
		c.addSystemPrompt(n.System, agent)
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

// outermostWithMessages returns the outermost spans that have messages, each with all that follows the user's
// last message as its reply.
func outermostWithMessages(found, nodes []*node) []*node {
	for _, n := range nodes {
		if !dialect.HasContent(n.Prompt) {
			found = outermostWithMessages(found, n.children)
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
	opening := max(slices.IndexFunc(r.Messages, func(m trace.Message) bool { return m.Agent == "" }), 0) // a guardrail may speak first
	for _, m := range r.Messages[opening:] {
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
		r.Messages = slices.Insert(r.Messages, opening+len(system), trace.Message{Role: trace.RoleUser, Content: r.Input})
	}
	if !answered {
		r.Messages = append(r.Messages, trace.Message{Role: trace.RoleAssistant, Content: r.Output, SpanID: r.main.raw.SpanID})
	}
	if len(r.calls) > 0 && !slices.ContainsFunc(r.Messages, func(m trace.Message) bool { return m.Content != "" }) {
		r.flag(FlagNoContent)
	}
}

// newPromptText returns what a prompt says after the assistant last spoke.
func newPromptText(prompt []dialect.Message) string {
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

// replyText returns a reply as text, with a line for each tool that it asks for.
func replyText(replies []*turn) string {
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
