package dialect

import (
	"cmp"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// body is a request to a model or its response, in any provider's or framework's shape.
type body struct {
	messages      []Message
	system        string
	model, finish string
	usage         Usage
	endsInChoice  bool  // the last message is the reply
	plain         bool  // it had no known shape, and its text is the one message
	cut           value // the raw text, if it was not whole
}

// bodyOrText is like body, and takes anything that holds no messages as the text of one.
func (r *Reader) bodyOrText(v value, role string) body {
	if v.empty() {
		return body{}
	}
	b := r.body(v, role)
	if len(b.messages) == 0 && b.usage.Input == nil && b.system == "" {
		m := newMessage(role)
		if m.Content = v.text(); role == trace.RoleUser {
			m.Content = r.plainText(v, role)
		}
		b.messages, b.plain = []Message{m}, true
	}
	return b
}

// body reads a message, a list of them, or an object that has them. role is the user for a request
// and the assistant for a response.
func (r *Reader) body(v value, role string) (b body) {
	r.fill(&b, v.fromPython(), role, 0)
	return b
}

func (r *Reader) fill(b *body, v value, role string, depth int) {
	if v.isArray() {
		r.list(b, v, role)
	}
	if !v.isObject() || depth > maxNesting {
		return
	}
	var last, prompt value
	isMessage := false
	for key, member := range v.all() {
		last = member
		switch key {
		case "role", "lc", "type", "tool_calls":
			isMessage = true
		case "model", "modelVersion", "model_version", "modelId":
			b.model = cmp.Or(b.model, member.text())
		case "usage", "usage_metadata", "usageMetadata":
			b.usage.Fill(readUsage(member))
		case "finish_reason", "finishReason", "stop_reason", "stopReason":
			b.finish = member.text()
		case "incomplete_details":
			b.finish = cmp.Or(member.get("reason").text(), b.finish)
		case "status":
			if role == trace.RoleAssistant && member == `"completed"` {
				b.finish = cmp.Or(b.finish, "stop")
			}
		case "tools":
			r.toolbox.add(member)
		case "system", "instructions", "system_instruction", "systemInstruction":
			if role == trace.RoleUser {
				b.system = r.instructions(member)
			}
		case "config", "toolConfig", "llmOutput", "llm_output":
			r.fill(b, member, role, depth+1)
		case "prompt", "input":
			if member.isString() {
				prompt = member
			} else if role == trace.RoleUser && len(b.messages) == 0 {
				r.fill(b, member, role, depth+1)
			}
		case "choices", "candidates", "generations":
			r.firstChoice(b, member, depth)
		case "messages", "contents", "items", "output", "message", "content":
			if len(b.messages) == 0 && (key != "content" || member.isObject()) {
				r.fill(b, member, role, depth+1)
			}
		}
	}
	switch {
	case len(b.messages) > 0:
	case isMessage:
		var t transcript
		t.element(v, role, 0)
		b.messages, b.finish = t.messages, cmp.Or(b.finish, t.finish)
	case prompt != "" && role == trace.RoleUser:
		b.messages = []Message{{Message: trace.Message{Role: role, Content: prompt.text()}}}
	}
	if last != "" && !v.closesAfter(last) {
		b.cut = v
	}
}

// firstChoice reads the first of a response's alternatives, which is the one that applications use.
func (r *Reader) firstChoice(b *body, choices value, depth int) {
	choice := choices.get("0")
	if choice.isArray() { // LangChain has a list for each prompt
		choice = choice.get("0")
	}
	r.fill(b, choice, trace.RoleAssistant, depth+1)
	if text := choice.get("text"); len(b.messages) == 0 && text.isString() {
		b.messages = []Message{{Message: trace.Message{Role: trace.RoleAssistant, Content: text.text()}}}
	}
}

// The members in which applications put the request or the answer, best first.
var (
	requestKeys = []string{
		"question", "query", "user_input", "userInput", "user_message", "userMessage", "new_message",
		"input", "prompt", "message", "task", "text", "content", "inputs", "args", "kwargs",
	}
	answerKeys = []string{
		"answer", "final_answer", "finalAnswer", "final_output", "finalOutput", "output", "output_text", "response",
		"reply", "result", "raw", "text", "content", "message", "outputs",
	}
)

// plainText returns the text that role said in an application's own input or output. JSON in which
// that text cannot be told from the rest is returned whole.
func (r *Reader) plainText(v value, role string) string {
	for range maxNesting {
		if !v.isObject() && !v.isArray() {
			return v.text()
		}
		if b := r.body(v, role); len(b.messages) > 0 {
			return closingText(b.messages, role)
		}
		if text, ok := lastPrintedMessage(v); ok {
			return text
		}
		inner, ok := unwrap(v, role)
		if !ok {
			break
		}
		v = inner
	}
	return string(v)
}

// closingText returns the user's last text, or the assistant's if it ends the list.
func closingText(messages []Message, role string) string {
	if role == trace.RoleAssistant {
		messages = messages[len(messages)-1:]
	}
	return LastText(messages, role)
}

// unwrap returns the one member of v that matters, if there is one.
func unwrap(v value, role string) (value, bool) {
	keys := requestKeys
	if role == trace.RoleAssistant {
		keys = answerKeys
	}
	var best, only, last value
	rank, filled := len(keys), 0
	for key, member := range v.all() {
		last = member
		if member.empty() {
			continue
		}
		only = member
		filled++
		if i := slices.Index(keys, key); i >= 0 && i < rank && (member.isString() || member.isObject() || member.isArray()) {
			best, rank = member, i
		}
	}
	switch {
	case !v.closesAfter(last) || (last == "" && !v.empty()):
		return "", false // it only starts like JSON
	case best != "":
		return best, true
	case filled == 0:
		return "", true
	}
	return only, filled == 1 && (only.isString() || only.isObject()) && (role == trace.RoleUser || only.get("messages") != "")
}
