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
	choice      bool // the last message was an event of the assistant's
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
	if v.isString() {
		v = printedPart(v.text())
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
	case o.role != "", roleOf(o.typ) != "" && kind == partUnknown, o.typ == "message", o.calls.isArray():
		t.message(&o, role, depth)
	case o.inner.isObject() && kind == partUnknown:
		t.finish = cmp.Or(o.finish, t.finish)
		return t.element(o.inner, role, depth+1)
	case o.content.isObject() && o.content.get("parts") != "": // a Gemini candidate
		t.finish = cmp.Or(o.finish, t.finish)
		return t.element(o.content, role, depth+1)
	case kind != partUnknown:
		d := draft{role: role}
		if kind == partCall || kind == partReasoning {
			d.role = trace.RoleAssistant
		}
		t.part(&d, &o)
		t.flush(&d)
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
	if o.content = o.content.or(o.words.or(o.content)); o.content.isObject() && o.content.get("parts").isArray() { // Gemini's content, with a role of its own
		role, o.content = cmp.Or(roleOf(o.content.get("role").text()), role), o.content.get("parts")
	}
	if role == trace.RoleTool && !hasResults(o.content) {
		t.messages = append(t.messages, toolResult(o))
		return
	}
	d, before := draft{role: role}, len(t.messages)
	d.thoughts.add(contentText(o.reasoning))
	t.content(&d, o.content)
	for _, image := range o.images.all() {
		d.texts.add(cmp.Or(marker.FindString(string(image)), "[image]"))
	}
	// LangChain repeats as calls what Anthropic has as parts. After a stream, only the calls have the arguments.
	if calls := toolRequests(o.calls); len(calls) >= len(d.calls) {
		d.calls = calls
	}
	if bad := toolRequests(o.badCalls); len(bad) > 0 && !slices.ContainsFunc(d.calls, func(c trace.ToolRequest) bool { return c.ID == bad[0].ID }) {
		d.calls = append(d.calls, bad...)
	}
	if o.call.isObject() {
		d.calls = append(d.calls, toolRequest(&object{call: o.call}))
	}
	t.finishMessage(&d, before)
}

// finishMessage adds the rest of a message. One that gave nothing at all is kept blank, since it
// still holds a place in the history.
func (t *transcript) finishMessage(d *draft, before int) {
	if t.flush(d); len(t.messages) == before {
		t.messages = append(t.messages, newMessage(d.role))
	}
}

// hasResults reports whether content is a list of tool results rather than the body of one.
func hasResults(content value) bool {
	if content.isArray() {
		if rest, ok := strings.CutPrefix(string(content), `[{"type":"`); ok { // then the rest need not be read
			if typ, _, _ := strings.Cut(rest, `"`); kindOfType(typ) != partUnknown {
				return kindOfType(typ) == partResult
			}
		}
		for _, first := range content.all() {
			o := readObject(first)
			return o.kind() == partResult
		}
	}
	return false
}

// draft is a message whose parts are still being read.
type draft struct {
	role            string
	texts, thoughts lines
	calls           []trace.ToolRequest
	paused          bool
}

// lines are texts that will be one, without copying the usual single one.
type lines struct {
	first string
	rest  []string
}

func (l *lines) add(text string) {
	if l.first == "" {
		l.first = text
	} else if text != "" {
		l.rest = append(l.rest, text)
	}
}

func (l *lines) String() string {
	if len(l.rest) == 0 {
		return l.first
	}
	return l.first + "\n" + strings.Join(l.rest, "\n")
}

// flush adds the draft if it has anything in it, and starts it afresh.
func (t *transcript) flush(d *draft) {
	m := Message{Message: trace.Message{Role: d.role, Content: d.texts.String(), Reasoning: d.thoughts.String(), ToolCalls: d.calls}, Paused: d.paused}
	if calls, ok := strings.CutPrefix(m.Content, "Calling tools:\n[{'"); ok && m.Role == trace.RoleAssistant { // smolagents' history
		if requests := toolRequests(value("[{'" + calls).fromPython()); len(requests) > 0 {
			m.Content, m.ToolCalls = "", requests
		}
	}
	if !m.Blank() {
		t.messages, *d = append(t.messages, m), draft{role: d.role}
	}
}

// content adds text, a part or a list of parts to a draft.
func (t *transcript) content(d *draft, v value) {
	eachPart(v, func(o object) {
		if d.role != trace.RoleAssistant || !strings.HasSuffix(string(o.content), `)"`) {
			t.part(d, &o)
		} else if printed := readObject(printedPart(o.content.text())); printed.source == "" {
			t.part(d, &o)
		} else if printed.role == "" {
			t.part(d, &printed)
		} else { // a whole message
			d.texts.add(contentText(printed.content))
			d.calls = append(d.calls, toolRequests(printed.calls)...)
		}
	})
}

func (t *transcript) part(d *draft, o *object) {
	switch o.kind() {
	case partReasoning:
		d.thoughts.add(o.thoughtText())
	case partCall:
		request := toolRequest(o)
		d.calls = append(d.calls, request)
		d.paused = d.paused || o.typ == "mcp_approval_request"
		if outcome := o.outcome(); outcome.result != "" { // the provider ran the tool itself
			t.flush(d)
			outcome.id, outcome.name = request.ID, request.Name
			t.messages = append(t.messages, toolResult(&outcome))
		}
	case partResult:
		t.flush(d)
		t.messages = append(t.messages, toolResult(o))
	default:
		if o.typ == "system-prompt" { // Pydantic AI has it among the parts of the user's message
			t.flush(&draft{role: trace.RoleSystem, texts: lines{first: o.text()}})
		} else {
			d.texts.add(o.text())
		}
	}
}

// eachPart calls f with each part of a message's content. Anything else is one part of text.
func eachPart(content value, f func(object)) {
	if !isParts(content) {
		f(object{content: content})
		return
	}
	if content.isObject() {
		content = "[" + content + "]"
	}
	for _, part := range content.all() {
		if part.isObject() {
			f(readObject(part))
		} else {
			f(object{content: part})
		}
	}
}

// isParts tells parts from JSON that someone sent as their message, by the first of them.
func isParts(v value) bool {
	if !v.isArray() && !v.isObject() {
		return false
	}
	isList := v.isArray()
	if isList {
		first := strings.TrimLeft(string(v[1:]), " \r\n\t")
		if strings.HasPrefix(first, `{"type":`) || strings.HasPrefix(first, `"`) || first == "]" {
			return true
		}
		v = v.get("0")
	}
	o := readObject(v)
	return o.kind() != partUnknown || (isList && o.typ != "")
}

// contentText returns the text of what may be a string, a part or a list of parts.
func contentText(v value) string {
	var texts lines
	if v != "" {
		eachPart(v, func(o object) { texts.add(o.text()) })
	}
	return texts.String()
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
	out := append(make([]Message, 0, len(messages)), messages[:first-1]...)
	for rest := messages[first-1:]; len(rest) > 0; {
		m := rest[0]
		m.ToolCalls = slices.Clip(m.ToolCalls)
		thoughts := lines{first: m.Reasoning}
		for rest = rest[1:]; len(rest) > 0 && continues(&m, &rest[0]); rest = rest[1:] {
			m.Content, m.Paused = m.Content+rest[0].Content, m.Paused || rest[0].Paused
			m.ToolCalls = append(m.ToolCalls, rest[0].ToolCalls...)
			thoughts.add(rest[0].Reasoning)
		}
		m.Reasoning = thoughts.String()
		out = append(out, m)
	}
	return out
}
