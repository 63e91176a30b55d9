package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// readTool reads the span of a tool's run.
func (r *Reader) readTool(s *span, ev events, step *Step) {
	f := &s.fields
	step.Tool = cmp.Or(f[fTool].text(), f[fEntity].text(), nameAfterOperation(s.Name))
	step.ToolCallID = f[fToolCallID].text()
	step.Input = cmp.Or(f[fArguments].text(), f[fInput].text(), f[fPrompt].text(), LastText(ev.prompt, trace.RoleTool))
	if step.Input == "N/A" { // Google's ADK, with content capture off
		step.Input = ""
	}

	result := cmp.Or(f[fResult], f[fOutput], f[fReply])
	if m, ok := wrappedResult(result); ok {
		step.Output, step.ToolCallID = m.Content, cmp.Or(step.ToolCallID, m.ToolCallID)
		step.Tool, s.failed = cmp.Or(m.Name, step.Tool), s.failed || m.Failed
	} else {
		step.Output = cmp.Or(resultText(result), LastText(ev.reply, trace.RoleAssistant))
		s.failed = s.failed || marksError(result)
	}
	if s.definition.Description != "" {
		s.definition.Name = step.Tool
		r.toolbox.ran = append(r.toolbox.ran, s.definition)
	}
}

// wrappedResult reads the ToolMessage that LangChain gives as a tool's output.
func wrappedResult(v value) (Message, bool) {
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
	if request.Name == "" { // a provider's own tool, such as web_search_call
		request.Name = strings.TrimSuffix(o.typ, "_call")
	}
	return request
}

func toolResult(o *object) Message {
	if o.response.isObject() {
		inner := readObject(o.response)
		o = &inner
	}
	result := cmp.Or(o.result, o.content)
	m := newMessage(trace.RoleTool)
	m.ToolCallID, m.Name = cmp.Or(o.callID, o.id), o.name
	m.Failed = o.failed || o.typ == "tool-error" || marksError(result)
	m.Content = resultText(result)
	return m
}

// marksError reports whether a result is in the AI SDK's or MCP's wrapper for a failure.
func marksError(v value) bool {
	return strings.HasPrefix(string(v), `{"type":"error-`) || (isMCPResult(v) && v.get("isError").isTrue())
}

func isMCPResult(v value) bool {
	return v.isObject() && strings.Contains(string(v[:min(len(v), 40)]), `"content":`) && isTextParts(v.get("content"))
}

// resultText returns what a tool gave, without the wrappers that only carry it to a model.
func resultText(v value) string {
	for _, typ := range []string{"json", "text", "error-text", "error-json", "content"} {
		if rest, ok := strings.CutPrefix(string(v), `{"type":"`); ok && strings.HasPrefix(rest, typ+`","value":`) {
			v = v.get("value")
		}
	}
	switch {
	case isMCPResult(v):
		return contentText(v.get("content"))
	case isTextParts(v):
		return contentText(v)
	}
	return v.text()
}

// isTextParts reports whether v is a list of parts that starts with text, rather than a tool's
// own list of things that have a text.
func isTextParts(v value) bool {
	if !v.isArray() || !strings.Contains(string(v[:min(len(v), 24)]), `"t`) {
		return false
	}
	first := v.get("0")
	if typ := first.get("type"); typ != "" {
		return kindOfType(typ.text()) == partText
	}
	text := first.get("text")
	return text != "" && len(first) <= len(text)+len(`{"text": }`)
}

// ErrorIn returns the error that a tool's result reports in words, or nothing if it reports none.
// It is the only sign of a failure that an application caught and handed to the model.
func ErrorIn(result string) string {
	v := value(result)
	if !v.isObject() {
		head := strings.ToLower(result[:min(len(result), 48)])
		for _, opening := range errorOpenings {
			if strings.HasPrefix(head, opening) {
				return errorText(result)
			}
		}
		return ""
	}
	if !strings.Contains(result, `rror"`) && !strings.Contains(result, "rror'") { // as in "error" and 'isError'
		return ""
	}
	failed := false
	for key, member := range v.fromPython().all() {
		switch key {
		case "error", "isError", "is_error":
			failed = failed || (!member.empty() && member != "false" && member.number() == nil)
		case "status":
			failed = failed || member == `"error"`
		}
	}
	if !failed {
		return ""
	}
	return errorText(result)
}

var errorOpenings = []string{
	"error:", "error executing", "error calling", "error running", "tool error:", "exception:",
	"an error occurred while running the tool", "traceback (most recent call last)",
}

// errorText returns the message in the result of a tool that is known to have failed.
func errorText(result string) string {
	v := value(result).fromPython()
	for _, path := range []string{"error.message", "error", "error_message", "message"} {
		if message := v.get(path); message.isString() && !message.empty() {
			return message.text()
		}
	}
	return result
}

// toolbox collects the tools that a run's model calls were offered.
type toolbox struct {
	offered []trace.Tool
	// ran are definitions from tools' own spans. Some libraries write something else than a schema there.
	ran  []trace.Tool
	seen map[value]bool
}

// add reads a definition or a list of them, unless the same text was read before.
func (b *toolbox) add(v value) {
	if v == "" || b.seen[v] {
		return
	}
	if b.seen == nil {
		b.seen = map[value]bool{}
	}
	b.seen[v] = true
	b.define(v, 0)
}

func (b *toolbox) define(v value, depth int) {
	if depth > maxNesting {
		return
	}
	var tool trace.Tool
	for key, member := range v.all() {
		switch key {
		case "": // an element of a list
			b.define(member.decoded(), depth+1)
		case "function", "function_declarations", "functionDeclarations", "toolSpec":
			b.define(member, depth+1)
		default:
			setTool(&tool, key, member)
		}
	}
	if tool.Name != "" {
		b.offered = append(b.offered, tool)
	}
}

func setTool(tool *trace.Tool, key string, v value) {
	switch key {
	case "name":
		tool.Name = v.text()
	case "description":
		tool.Description = v.text()
	case "parameters", "arguments", "inputSchema", "input_schema", "parameters_json_schema", "parametersJsonSchema":
		if strings.HasPrefix(string(v), `{"json":`) { // Bedrock
			v = v.get("json")
		}
		tool.Parameters = v.text()
	}
}

// addList reads definitions that are spelled out, whole or a member an attribute.
func (b *toolbox) addList(members []member) {
	for item := range items(members) {
		var tool trace.Tool
		for _, a := range item {
			if a.leaf() == "json_schema" {
				b.add(a.value)
			}
			setTool(&tool, a.key, a.value)
		}
		if tool.Name != "" {
			b.offered = append(b.offered, tool)
		}
	}
}

// tools returns the first definition under each name.
func (b *toolbox) tools() []trace.Tool {
	tools := []trace.Tool{}
	named := map[string]bool{}
	for i, tool := range append(b.offered, b.ran...) {
		if i >= len(b.offered) && value(tool.Parameters).get("type") != `"object"` {
			tool.Parameters = ""
		}
		if !named[tool.Name] {
			named[tool.Name] = true
			tools = append(tools, tool)
		}
	}
	return tools
}
