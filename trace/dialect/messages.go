package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// transcript collects messages. One message of a library may become several, since each tool
// result is a message here whatever role it came under.
type transcript struct {
	messages    []Message
	definitions []value // of tools
	finish      string
	choice      bool // the last message was marked as a model's reply
}

// element adds one element of a list of messages, and reports whether it was a message, or a part
// that stands by itself as Responses items do. role is for whatever names none.
func (t *transcript) element(v value, role string, depth int) bool {
	if depth > maxNesting {
		return false
	}
	if v.isArray() {
		if first := v.get("0"); first.isString() && roleOf(first.text()) != "" { // ["user", "Hello"]
			t.message(&object{content: v.get("1")}, roleOf(first.text()), depth)
			return true
		}
		found := false
		for _, inner := range v.all() {
			found = t.element(inner, role, depth+1) || found
		}
		return found
	}
	if !v.isObject() {
		return false
	}
	o := readObject(v)
	switch kind := kindOfType(o.typ); {
	case o.role == trace.RoleTool && o.content.isObject() && o.content.get("function.parameters") != "":
		t.definitions = append(t.definitions, o.content) // how Langfuse's LangChain handler lists tools
	case o.speaker != "" && o.content != "":
		// That handler also gives a result under the name of its tool.
		if n := len(t.messages); n > 0 && (len(t.messages[n-1].ToolCalls) > 0 || t.messages[n-1].Role == trace.RoleTool) {
			role, o.name = trace.RoleTool, o.speaker
		}
		t.message(&o, role, depth)
	case o.role != "", roleOf(o.typ) != "" && kind == partUnknown, o.typ == "message":
		t.message(&o, role, depth)
	case o.inner.isObject() && kind == partUnknown:
		t.finish = cmp.Or(o.finish, t.finish)
		return t.element(o.inner, role, depth+1)
	case o.content.isObject() && o.content.get("parts") != "": // a Gemini candidate
		t.finish = cmp.Or(o.finish, t.finish)
		return t.element(o.content, role, depth+1)
	case kind != partUnknown:
		m := newMessage(role)
		if kind == partCall || kind == partReasoning {
			m.Role = trace.RoleAssistant
		}
		t.part(&m, &o, depth)
		t.flush(&m)
	default:
		return false
	}
	return true
}

func newMessage(role string) Message { return Message{Message: trace.Message{Role: role}} }

// message adds an object that is known to be a message.
func (t *transcript) message(o *object, role string, depth int) {
	role = cmp.Or(o.role, roleOf(o.typ), role)
	t.finish, t.choice = cmp.Or(o.finish, t.finish), o.choice
	if o.inner.isObject() && o.content == "" && depth < maxNesting {
		inner := readObject(o.inner)
		inner.choice = o.choice
		t.message(&inner, role, depth+1)
		return
	}
	m := newMessage(role)
	if role == trace.RoleTool && !hasResults(o.content) {
		t.messages = append(t.messages, toolResult(o))
		return
	}
	before := len(t.messages)
	m.Reasoning = contentText(o.reasoning)
	t.content(&m, o.content, depth)
	if len(m.ToolCalls) == 0 { // LangChain repeats as calls what Anthropic has as parts
		m.ToolCalls = toolRequests(o.calls)
	}
	if o.call.isObject() {
		m.ToolCalls = append(m.ToolCalls, toolRequest(&object{call: o.call}))
	}
	if !m.Blank() || len(t.messages) == before {
		t.messages = append(t.messages, m)
	}
}

// hasResults reports whether content is a list of tool results rather than the body of one.
func hasResults(content value) bool {
	if content.isArray() {
		for _, first := range content.all() {
			o := readObject(first)
			return o.kind() == partResult
		}
	}
	return false
}

// content adds text, a part or a list of parts to m.
func (t *transcript) content(m *Message, v value, depth int) {
	if !isParts(v) {
		m.Content = join(m.Content, v.text())
		return
	}
	if v.isObject() {
		v = "[" + v + "]"
	}
	for _, part := range v.all() {
		if part.isObject() {
			o := readObject(part)
			t.part(m, &o, depth)
		} else {
			m.Content = join(m.Content, part.text())
		}
	}
}

// isParts tells parts from JSON that someone sent as their message, by the first key.
func isParts(v value) bool {
	if !v.isArray() && !v.isObject() {
		return false
	}
	first := strings.TrimLeft(string(v[1:]), " \r\n\t")
	if v.isArray() {
		if strings.HasPrefix(first, `{"type":`) || strings.HasPrefix(first, `"`) || first == "]" {
			return true
		}
		v = v.get("0")
	}
	o := readObject(v)
	return o.kind() != partUnknown || (o.typ != "" && !v.isObject())
}

func (t *transcript) part(m *Message, o *object, depth int) {
	if depth > maxNesting {
		return
	}
	switch o.kind() {
	case partText:
		t.content(m, o.content, depth+1)
	case partReasoning:
		var text transcript
		var thought Message
		text.content(&thought, o.reasoning.get("reasoningText").or(o.reasoning).or(o.content), depth+1)
		m.Reasoning = join(m.Reasoning, thought.Content)
	case partCall:
		request := toolRequest(o)
		m.ToolCalls = append(m.ToolCalls, request)
		if o.result != "" { // the provider ran the tool itself
			t.flush(m)
			t.messages = append(t.messages, toolResult(&object{id: request.ID, name: request.Name, result: o.result}))
		}
	case partResult:
		t.flush(m)
		t.messages = append(t.messages, toolResult(o))
	case partMedia:
		m.Content = join(m.Content, "["+cmp.Or(o.media, strings.TrimPrefix(o.typ, "input_"))+"]")
	}
}

// flush adds m if it has anything in it, and starts it afresh.
func (t *transcript) flush(m *Message) {
	if !m.Blank() {
		t.messages = append(t.messages, *m)
		*m = newMessage(m.Role)
	}
}

// contentText returns the text of what may be a string, a part or a list of parts.
func contentText(v value) string {
	var t transcript
	var m Message
	t.content(&m, v, maxNesting-1)
	return m.Content
}

func join(text, more string) string {
	if text == "" || more == "" {
		return text + more
	}
	return text + "\n" + more
}

// joined returns messages with the items of one reply as one message: the Responses API gives a
// reply's reasoning, its text and each of its tool calls separately. The argument is not changed.
func joined(messages []Message) []Message {
	continues := func(a, b *Message) bool {
		return a.Role == trace.RoleAssistant && b.Role == trace.RoleAssistant && (a.Content == "" || b.Content == "")
	}
	first := 1
	for first < len(messages) && !continues(&messages[first-1], &messages[first]) {
		first++
	}
	if first >= len(messages) {
		return messages
	}
	out := append(make([]Message, 0, len(messages)), messages[:first]...)
	owned := false // the last message's tool calls are a copy
	for i := first; i < len(messages); i++ {
		last, next := &out[len(out)-1], &messages[i]
		if !continues(last, next) {
			out, owned = append(out, *next), false
			continue
		}
		if !owned {
			last.ToolCalls, owned = slices.Clone(last.ToolCalls), true
		}
		last.Content += next.Content
		last.Reasoning = join(last.Reasoning, next.Reasoning)
		last.ToolCalls = append(last.ToolCalls, next.ToolCalls...)
	}
	return out
}
