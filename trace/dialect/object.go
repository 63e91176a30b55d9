package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// object is a message or a part of one, in any provider's or framework's shape. The shapes use
// different names for the same few things, and rarely the same name for different things.
type object struct {
	role, typ, name, id, callID, finish string
	speaker                             string // a role that is none of the usual ones
	failed, thought, choice             bool

	content   value // text, or a list of parts
	reasoning value
	calls     value // a list of tool calls
	arguments value
	result    value
	call      value // a tool call, under a key that says so
	response  value // a tool's result, under a key that says so
	inner     value // the message that this object only wraps
	media     string
	source    value // the object as it was written
}

func readObject(v value) (o object) {
	o.source = v
	for key, member := range v.all() {
		if member != "null" {
			o.set(key, member)
		}
	}
	if o.typ == "" && o.role == "" && o.callID != "" && o.name != "" && o.arguments != "" && o.result == "" { // the AI SDK's
		o.typ = "tool_call"
	}
	return o
}

func (o *object) set(key string, v value) {
	switch key {
	case "role":
		if o.role = roleOf(v.text()); o.role == "" {
			o.speaker = v.text()
		}
	case "kind": // Pydantic AI's own messages
		o.role = cmp.Or(o.role, map[value]string{`"request"`: trace.RoleUser, `"response"`: trace.RoleAssistant}[v])
	case "response_metadata": // LangChain's
		o.finish = cmp.Or(o.finish, v.get("finish_reason").or(v.get("stop_reason")).text())
	case "event.name":
		o.choice = roleOfEvent(v.text()) == trace.RoleAssistant
		if o.role == "" {
			o.role = roleOfEvent(v.text())
		}
	case "type", "part_kind", "block_type":
		o.typ = v.text()
	case "name", "toolName", "tool_name":
		o.name = v.text()
	case "tool.name": // any-agent
		o.typ, o.name = "tool_call", v.text()
	case "id":
		if v.isArray() { // LangChain's class path
			o.role = roleOf(v.get("@reverse.0").text())
		} else {
			o.id = v.text()
		}
	case "call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "callId", "ref":
		o.callID = v.text()
	case "finish_reason", "finishReason", "stop_reason", "stopReason":
		o.finish = v.text()
	case "is_error", "isError":
		o.failed = v.isTrue()
	case "status":
		o.failed = o.failed || v.text() == "error"
	case "thought":
		o.thought = v.isTrue()
	case "content", "parts", "text", "blocks", "refusal", "transcript":
		o.content = o.content.or(v)
	case "reasoning", "reasoning_content", "reasoningContent", "thinking", "summary":
		o.reasoning = o.reasoning.or(v)
	case "tool_calls", "toolCalls":
		o.calls = v.or(o.calls)
	case "additional_kwargs":
		o.calls, o.reasoning = o.calls.or(v.get("tool_calls")), o.reasoning.or(v.get("reasoning_content"))
		o.callID = cmp.Or(o.callID, v.get("tool_call_id").text())
	case "arguments", "args", "tool.args", "tool_kwargs", "input", "action", "server_tool_call":
		o.arguments = v
	case "response", "result", "output", "json", "server_tool_call_response":
		o.result = v
	case "function", "function_call", "functionCall", "toolRequest", "toolUse", "custom":
		o.call = v
	case "function_response", "functionResponse", "toolResponse", "toolResult":
		o.response = v
	case "message", "kwargs", "data":
		o.inner = v
	case "inline_data", "inlineData", "file_data", "fileData", "media", "document":
		o.media = "file"
	case "image", "image_url":
		o.media = "image"
	case "modality":
		o.media = v.text()
	}
}

// roleOf returns the role that a word stands for, or nothing.
func roleOf(word string) string {
	switch word {
	case trace.RoleUser, trace.RoleAssistant, trace.RoleSystem, trace.RoleTool:
		return word
	case "":
		return ""
	}
	word = strings.TrimPrefix(strings.ToLower(word), "messagerole.")
	switch strings.TrimSuffix(strings.TrimSuffix(word, "chunk"), "message") {
	case "user", "human":
		return trace.RoleUser
	case "assistant", "ai", "model", "chatbot", "agent", "bot", "tool-call":
		return trace.RoleAssistant
	case "system", "developer":
		return trace.RoleSystem
	case "tool", "function", "tool-response", "ipython":
		return trace.RoleTool
	}
	return ""
}

// partKind is what a part of a message is.
type partKind uint8

const (
	partUnknown partKind = iota
	partText
	partReasoning
	partCall
	partResult
	partMedia
)

// kindOfType classifies a part by its type alone.
func kindOfType(typ string) partKind {
	switch typ {
	case "text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal", "user-prompt", "system-prompt":
		return partText
	case "reasoning", "thinking", "redacted_thinking":
		return partReasoning
	case "tool_call", "tool-call", "tool_use", "function", "function_call", "custom_tool_call",
		"server_tool_call", "server_tool_use", "mcp_tool_use",
		"mcp_call", "web_search_call", "file_search_call", "code_interpreter_call", "computer_call":
		return partCall
	case "tool_call_response", "tool-result", "tool_result", "tool-return", "tool-error", "retry-prompt", "function_call_output",
		"custom_tool_call_output", "computer_call_output", "server_tool_call_response",
		"web_search_tool_result", "mcp_tool_result", "code_execution_tool_result":
		return partResult
	case "image", "image_url", "input_image", "image-url", "audio", "input_audio", "video",
		"file", "input_file", "document", "blob", "uri", "binary":
		return partMedia
	}
	return partUnknown
}

// kind classifies a part. Gemini, Bedrock and Genkit give parts no type, only a telling key.
func (o *object) kind() partKind {
	if kind := kindOfType(o.typ); kind != partUnknown {
		return kind
	}
	switch {
	case o.call.isObject():
		return partCall
	case o.response.isObject():
		return partResult
	case o.thought, o.reasoning != "":
		return partReasoning
	case o.content != "":
		return partText
	case o.media != "":
		return partMedia
	}
	return partUnknown
}

// text returns a part's text, a word in brackets for media, and nothing for any other part.
func (o *object) text() string {
	switch o.kind() {
	case partText:
		return o.content.text()
	case partMedia:
		return cmp.Or(marker.FindString(string(o.source)), "["+cmp.Or(o.media, strings.TrimPrefix(o.typ, "input_"))+"]")
	}
	return ""
}
