package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// readTool reads the span of a tool's run.
func (r *Reader) readTool(s *span, ev events, step *Step) {
	f := &s.fields
	step.Tool = strings.TrimSuffix(cmp.Or(f[fTool].text(), f[fEntity].text(), nameAfterOperation(s.Name)), ".tool") // OpenLLMetry's ending
	step.ToolCallID = f[fToolCallID].text()
	arguments := cmp.Or(f[fArguments].text(), f[fInput].text(), f[fPrompt].text(), LastText(ev.prompt, trace.RoleTool))
	step.Input = toolArguments(value(withoutPrintedBytes(arguments)), step.Tool).text()
	if step.Input == "N/A" { // Google's ADK, with content capture off
		step.Input = ""
	}

	result := cmp.Or(f[fResult], f[fOutput], f[fReply])
	if strings.HasPrefix(string(result), `{"id":`) && result.get("name").text() == step.Tool { // Gemini's FunctionResponse
		result = result.get("response").or(result)
	}
	if m, ok := wrappedResult(result); ok {
		step.Output, step.ToolCallID = m.Content, cmp.Or(step.ToolCallID, m.ToolCallID)
		step.Tool, s.failed = cmp.Or(m.Name, step.Tool), s.failed || m.Failed
	} else {
		text, failed := readResult(result)
		step.Output, s.failed = cmp.Or(text, LastText(ev.reply, trace.RoleAssistant)), s.failed || failed
	}
	for key, v := range s.unread { // such as mcp.tool.result.is_error
		s.failed = s.failed || (value(v).isTrue() && strings.HasSuffix(plainKey(key), "iserror"))
	}
	if s.definition.Description != "" {
		s.definition.Name = step.Tool
		r.toolbox.ran = append(r.toolbox.ran, s.definition)
	}
}

// toolArguments takes a tool's arguments out of what a library recorded of the call.
func toolArguments(call value, tool string) value {
	if strings.HasPrefix(string(call), "{'") {
		call = call.fromPython()
	}
	var positional, named, name, inner, text, parsed value
	for key, member := range call.all() {
		switch key {
		case "args":
			positional, inner = member, member
		case "kwargs":
			named = member
		case "name", "tool_name":
			name = member
		case "arguments", "input", "tool_args":
			inner = member
		case "input_str": // LangChain has them as text, and parsed under inputs
			text = member
		case "inputs":
			parsed = member
		}
	}
	switch {
	case text != "":
		return parsed.or(text)
	case positional.empty() && named.isObject():
		return named
	case positional.isArray() && (named == "{}" || (named == "" && positional.get("0").decoded().isObject())) && positional.get("1") == "":
		return positional.get("0")
	case name != "" && name.text() == tool && inner.decoded().isObject(): // the whole request
		return inner
	}
	return call
}

// wrappedResult reads the ToolMessage that LangChain gives as a tool's output.
func wrappedResult(v value) (Message, bool) {
	if strings.HasPrefix(string(v), "content=") { // as str() prints it
		o := readObject(v.fromPython())
		return toolResult(&o), o.callID != ""
	}
	if !v.isObject() || !strings.Contains(string(v), `"tool_call_id"`) {
		return Message{}, false
	}
	var t transcript
	t.element(v.get("output").or(v), trace.RoleTool, 0)
	if len(t.messages) != 1 || t.messages[0].Role != trace.RoleTool {
		return Message{}, false
	}
	return t.messages[0], true
}

func toolRequests(calls value) (requests []trace.ToolRequest) {
	for _, call := range calls.decoded().all() {
		if o := readObject(call.decoded()); o.name != "" || o.call != "" {
			requests = append(requests, toolRequest(&o))
		}
	}
	return requests
}

func toolRequest(o *object) trace.ToolRequest {
	// The Responses API pairs on call_id, and has an id besides.
	request := trace.ToolRequest{ID: cmp.Or(o.callID, o.id), Name: o.name, Arguments: o.arguments.text()}
	if o.call.isObject() {
		inner := readObject(o.call)
		request.ID = cmp.Or(request.ID, inner.callID, inner.id)
		request.Name, request.Arguments = inner.name, inner.arguments.text()
	}
	if request.Name == "" && kindOfType(o.typ) == partCall && o.call == "" { // a provider's own tool, such as web_search_call
		request.Name = strings.TrimSuffix(o.typ, "_call")
	}
	return request
}

// outcome returns the result that a call holds in itself. Of some tools that it hosts, the provider gives only the status.
func (o *object) outcome() object {
	if !isHostedCall(o.typ) {
		return object{result: o.result}
	}
	problem, status := o.source.first("error"), o.source.get("status")
	if status != `"completed"` && status != `"failed"` {
		status = ""
	}
	return object{result: problem.or(o.result).or(o.source.first("results", "outputs")).or(status), failed: problem != "" || status == `"failed"`}
}

func toolResult(o *object) Message {
	if o.response.isObject() {
		inner := readObject(o.response)
		o = &inner
	}
	m := newMessage(trace.RoleTool)
	m.ToolCallID, m.Name = cmp.Or(o.callID, o.id), o.name
	m.Content, m.Failed = readResult(cmp.Or(o.result, o.content))
	m.Failed = m.Failed || o.failed || o.typ == "tool-error" || o.typ == "retry-prompt"
	return m
}

// mcpResult returns v as JSON if it is the result of an MCP tool, or LlamaIndex's likeness of one, or else nothing.
func mcpResult(v value) value {
	if !containsAny(string(v[:min(len(v), 64)]), "content", "blocks", "meta", "Error", "error") {
		return ""
	}
	if v = v.fromPython(); v.isObject() && isTextParts(v.resultParts()) {
		return v
	}
	return ""
}

// printedParts returns as JSON the content of an MCP result that Python printed, alone or paired with
// LangChain's artifact, or else nothing.
func printedParts(text string) value {
	if pair, ok := strings.CutPrefix(text, "("); ok && strings.HasSuffix(pair, ", None)") {
		text = strings.TrimSuffix(pair, ", None)")
	}
	if !strings.HasPrefix(text, "[TextContent(") && !strings.HasPrefix(text, "[{'type': 'text'") {
		return ""
	}
	return value(text).fromPython()
}

func (v value) resultParts() value { return v.get("content").or(v.get("blocks")) }

// readResult returns what a tool gave, without the wrappers that only carry it to a model, and whether
// the AI SDK's or MCP's wrapper marks it as a failure.
func readResult(v value) (text string, failed bool) {
	if rest, ok := strings.CutPrefix(string(v), `{"type":"`); ok {
		for _, typ := range []string{"json", "text", "error-text", "error-json", "content"} {
			if strings.HasPrefix(rest, typ+`","value":`) {
				v, failed = v.get("value"), strings.HasPrefix(typ, "error")
			}
		}
	}
	text = v.text()
	wrapper := mcpResult(value(text))
	failed = failed || reportsError(wrapper, 0)
	if strings.HasPrefix(string(v), `{"type"`) && v.get("type") == `"text"` && v.get("text").isString() { // a single part
		return v.get("text").text(), failed
	}
	if parts := wrapper.resultParts().or(printedParts(text)).or(v); isTextParts(parts) {
		return contentText(parts), failed
	}
	return withoutPrintedBytes(text), failed
}

// isTextParts reports whether v is a list of parts that starts with text, rather than a tool's
// own list of things that have a text.
func isTextParts(v value) bool {
	if !v.isArray() || !strings.Contains(string(v[:min(len(v), 48)]), `"t`) {
		return false
	}
	first := v.get("0")
	if typ := first.get("type").or(first.get("block_type")); typ != "" {
		return kindOfType(typ.text()) == partText
	}
	text := first.get("text")
	return text != "" && len(first) <= len(text)+len(`{"text": }`)
}
