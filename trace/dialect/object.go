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
	words     value // likewise, under a key that holds them only in a message
	images    value // those that stand beside the content
	reasoning value
	calls     value // a list of tool calls
	badCalls  value // a list of those that LangChain could not parse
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
	// The AI SDK and AutoGen give calls and results no type.
	if o.typ == "" && o.role == "" && o.name != "" && o.result == "" {
		switch {
		case o.arguments != "" && (o.callID != "" || (o.id != "" && v.get("arguments").isString())):
			o.typ = "tool_call"
		case o.content != "" && o.callID != "" && v.get("call_id") != "":
			o.typ = "tool_result"
		}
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
	case "executableCode", "executable_code": // Gemini runs it itself
		o.typ, o.name, o.arguments = "tool_call", "code_execution", v
	case "codeExecutionResult", "code_execution_result":
		o.typ, o.name, o.result, o.failed = "tool_result", "code_execution", v.get("output"), v.get("outcome") != `"OUTCOME_OK"`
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
	case "contents":
		o.words = v
	case "audio":
		o.words = v.get("transcript")
	case "images":
		o.images = v
	case "invalid_tool_calls":
		o.badCalls = v
	case "reasoning", "reasoning_content", "reasoningContent", "reasoning_details", "thinking", "summary", "tool_plan":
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
		if o.inner = v; key == "message" && v.isString() {
			o.words = v
		}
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
	case "tool", "function", "tool-response", "ipython", "functionexecutionresult":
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
		"server_tool_call", "server_tool_use", "mcp_tool_use", "mcp_approval_request",
		"computer_call", "shell_call", "local_shell_call", "apply_patch_call":
		return partCall
	case "tool_call_response", "tool-result", "tool_result", "tool-return", "tool-error", "retry-prompt", "server_tool_call_response":
		return partResult
	case "image", "image_url", "input_image", "image-url", "audio", "input_audio", "video",
		"file", "input_file", "document", "blob", "uri", "binary":
		return partMedia
	}
	switch {
	case isHostedCall(typ):
		return partCall
	case strings.HasSuffix(typ, "_call_output"), strings.HasSuffix(typ, "_tool_result"):
		return partResult
	}
	return partUnknown
}

// isHostedCall knows the items of the Responses API that hold a call together with its outcome.
func isHostedCall(typ string) bool {
	switch typ {
	case "mcp_call", "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call":
		return true
	}
	return false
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

// thoughtText returns the text of a part that is reasoning.
func (o *object) thoughtText() string {
	return contentText(o.reasoning.get("reasoningText").or(o.reasoning).or(o.content))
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
