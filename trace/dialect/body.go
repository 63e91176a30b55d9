package dialect

import (
	"cmp"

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
	if v.empty() || (role == trace.RoleAssistant && isAddress(v)) {
		return body{}
	}
	b := r.body(v, role)
	if len(b.messages) == 0 && role == trace.RoleAssistant {
		b.messages = bareReply(v.fromPython(), b)
	} else if len(b.messages) == 0 {
		b.messages = r.bareRequest(v.fromPython(), b)
	}
	if len(b.messages) > 0 || b.usage.Input != nil || b.system != "" {
		return b
	}
	b.plain = true
	m := newMessage(role)
	if role == trace.RoleAssistant {
		m.Content = v.text()
		if texts := v.texts(); len(texts) == 1 && v == r.span.fields[fReply] { // a list of choices
			m.Content = texts[0]
		}
	} else if b.messages = unlabelledMessages(v); len(b.messages) > 0 {
		return b
	} else if b.messages = labelledMessages(v.text()); len(b.messages) > 0 {
		return b
	} else {
		m.Content = r.plainText(v, role)
	}
	b.messages = []Message{m}
	return b
}

// bareReply reads a response that has its text under a key, and not in a message. Unless b has a response's
// counts or finish, the JSON is what the model wrote.
func bareReply(v value, b body) []Message {
	text := v.first("0.generated_text", "generated_text")
	if b.usage.Input != nil || (b.finish != "" && v.get("status") == "") {
		text = v.first("text", "response", "generation", "completion", "content")
	}
	if !text.isString() {
		return nil
	}
	return []Message{{Message: trace.Message{Role: trace.RoleAssistant, Content: text.text(), Reasoning: v.first("thinking", "thought").text()}}}
}

// bareRequest reads a request that has the user's text under a key, as Gemini's may and Cohere's first API does.
func (r *Reader) bareRequest(v value, b body) []Message {
	text, history := v.first("contents", "message"), v.get("chat_history")
	if b.model == "" && b.system == "" && history == "" {
		return nil
	}
	m := newMessage(trace.RoleUser)
	if m.Content = contentText(text); m.Content == "" {
		return nil
	}
	return append(r.body(history, trace.RoleUser).messages, m)
}

// body reads a message, a list of them, or an object that has them. role is the user for a request
// and the assistant for a response.
func (r *Reader) body(v value, role string) (b body) {
	if role == trace.RoleAssistant {
		v = v.fromEvents()
	}
	if !v.isLines() {
		r.fill(&b, v.fromPython(), role, 0)
	}
	return b
}

func (r *Reader) fill(b *body, v value, role string, depth int) {
	if v.isArray() {
		if role == trace.RoleAssistant {
			if s := asStream(v); s != nil {
				if r.fill(b, s.whole, role, depth+1); len(b.messages) == 0 {
					*b = s.body
				}
				return
			}
		}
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
		case "role", "lc", "type", "tool_calls", "parts":
			isMessage = true
		case "model", "modelVersion", "model_version", "modelId":
			b.model = cmp.Or(b.model, member.text())
		case "usage", "usage_metadata", "usageMetadata":
			b.usage.Fill(readUsage(member))
		case "response_metadata": // LangChain's, which usage_metadata improves on
			if v.get("usage_metadata").empty() {
				b.usage.Fill(readUsage(member.get("token_usage").or(member.get("usage"))))
			}
		case "prompt_eval_count", "prompt_token_count": // Ollama's, and those of Llama on Bedrock
			b.usage.Fill(Usage{Input: member.count(), Output: v.first("eval_count", "generation_token_count").count()})
		case "meta": // Cohere's
			b.usage.Fill(readUsage(member.get("billed_units")))
		case "promptFeedback", "prompt_feedback":
			if member.first("blockReason", "block_reason") != "" {
				b.finish = "blocked"
			}
		case "service_tier":
			b.usage.Tier = member.text()
		case "raw": // the provider's response, inside a framework's
			b.usage.Fill(readUsage(member.decoded().fromPython().get("usage")))
		case "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason":
			b.finish = member.text()
		case "incomplete_details":
			b.finish = cmp.Or(member.get("reason").text(), b.finish)
		case "status":
			if role == trace.RoleAssistant && member == `"completed"` {
				b.finish = cmp.Or(b.finish, "stop")
			}
		case "model_request_parameters":
			r.toolbox.add(member.get("function_tools"))
		case "tools":
			r.toolbox.add(member)
		case "system", "instructions", "system_instruction", "systemInstruction", "preamble":
			if role == trace.RoleUser {
				b.system = r.instructions(member)
			}
		case "config", "toolConfig", "llmOutput", "llm_output", "generation_info", "generationInfo":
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
