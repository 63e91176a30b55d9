package datasets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
)

// ChatMessage is a message as Chat Completions takes it.
type ChatMessage struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

const noResult = "(no result was recorded)"

// ValidConversation is Conversation as providers insist on it: every call has an id, and is followed by
// one result with that id. Some libraries record no ids, and a run may have stopped before a result.
func (c *Case) ValidConversation() []trace.Message {
	var valid []trace.Message
	var open []trace.ToolRequest
	closeOpen := func() {
		for _, request := range open {
			valid = append(valid, trace.Message{Role: trace.RoleTool, ToolCallID: request.ID, Name: request.Name, Content: noResult})
		}
	}
	for i, m := range c.Conversation() {
		switch {
		case m.Role != trace.RoleTool:
			closeOpen()
			m.ToolCalls = slices.Clone(m.ToolCalls)
			for j, request := range m.ToolCalls {
				m.ToolCalls[j].ID, m.ToolCalls[j].Arguments = cmp.Or(request.ID, fmt.Sprintf("call_%d_%d", i, j)), cmp.Or(request.Arguments, "{}")
			}
			valid, open = append(valid, m), slices.Clone(m.ToolCalls)
		case len(open) > 0:
			j := max(0, slices.IndexFunc(open, func(request trace.ToolRequest) bool { return request.ID == m.ToolCallID }))
			m.ToolCallID = open[j].ID
			valid, open = append(valid, m), slices.Delete(open, j, j+1)
		default: // nothing asked for it
			valid = append(valid, trace.Message{Role: trace.RoleAssistant, Content: strings.TrimSpace(m.Name + " returned: " + m.Content)})
		}
	}
	closeOpen()
	return valid
}

// Chat returns messages in the shape of Chat Completions.
func Chat(messages []trace.Message) []ChatMessage {
	var out []ChatMessage
	for _, m := range messages {
		message := ChatMessage{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		for _, request := range m.ToolCalls {
			call := chatCall{ID: request.ID, Type: "function"}
			call.Function.Name, call.Function.Arguments = request.Name, request.Arguments
			message.ToolCalls = append(message.ToolCalls, call)
		}
		out = append(out, message)
	}
	return out
}

// ChatTool is a tool as Chat Completions takes it.
type ChatTool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
	} `json:"function"`
}

// ChatTools returns the result of OfferedTools in the shape of Chat Completions.
func ChatTools(tools []trace.Tool) []ChatTool {
	out := make([]ChatTool, len(tools))
	for i, tool := range tools {
		f := &out[i].Function
		out[i].Type, f.Name, f.Description, f.Parameters = "function", tool.Name, tool.Description, jsontext.Value(tool.Parameters)
	}
	return out
}

// OfferedTools returns the tools that a candidate may call, each with a JSON Schema. Many traces hold no
// definitions, so a tool that was called or is expected, and has none, gets one from those calls' arguments.
func (c *Case) OfferedTools() []trace.Tool {
	calls := slices.Concat(c.Expect.Calls, c.Expect.NoCalls)
	for _, m := range c.Messages {
		for _, r := range m.ToolCalls {
			calls = append(calls, CallPattern{r.Name, r.Arguments})
		}
	}
	for _, call := range slices.Concat(c.Source.ToolCalls, c.TurnCalls()) {
		calls = append(calls, CallPattern{call.Name, call.Arguments})
	}
	schemas := map[string]*schema{}
	for _, call := range calls {
		if schemas[call.Name] == nil {
			schemas[call.Name] = &schema{Type: "object", Properties: map[string]*schema{}}
		}
		maps.Copy(schemas[call.Name].Properties, schemaOf(gjson.Parse(call.Arguments), maxSchemaDepth).Properties)
	}
	tools := slices.Clone(c.Tools)
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		if !slices.ContainsFunc(c.Tools, func(tool trace.Tool) bool { return tool.Name == name }) {
			tools = append(tools, trace.Tool{Name: name})
		}
	}
	for i, tool := range tools {
		if given := jsontext.Value(tool.Parameters); given.Kind() != '{' || !given.IsValid() {
			tools[i].Parameters = `{"type":"object","properties":{}}`
			if s := schemas[tool.Name]; s != nil {
				tools[i].Parameters = string(Encode(s))
			}
		}
	}
	return tools
}

type schema struct {
	Type       string             `json:"type,omitzero"`
	Properties map[string]*schema `json:"properties,omitzero"`
	Items      *schema            `json:"items,omitzero"`
}

const maxSchemaDepth = 8

// schemaOf describes a value by its types.
func schemaOf(value gjson.Result, depth int) *schema {
	switch {
	case depth == 0:
	case value.IsObject():
		s := &schema{Type: "object", Properties: map[string]*schema{}}
		for key, member := range value.ForEach {
			s.Properties[key.Str] = schemaOf(member, depth-1)
		}
		return s
	case value.IsArray():
		return &schema{Type: "array", Items: schemaOf(value.Get("0"), depth-1)}
	case value.IsBool():
		return &schema{Type: "boolean"}
	case value.Type == gjson.Number:
		return &schema{Type: "number"}
	case value.Type == gjson.String:
		return &schema{Type: "string"}
	}
	return &schema{}
}
