package model

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/sashabaranov/go-openai"

	"github.com/tracegrade/tracegrade/trace"
)

// Chat returns the model's next turn in a conversation, in which it may call the tools. A refusal is
// a turn too, and so is one that was cut off at max_output_tokens. Limits and errors are as for Ask.
func (m *Model) Chat(ctx context.Context, messages []trace.Message, tools []trace.Tool) (trace.Message, Receipt, error) {
	q := question{Model: m, request: request{messages: messages, tools: tools}}
	turn := trace.Message{Role: trace.RoleAssistant}
	err := q.run(ctx, func(r reply) (bool, error) {
		turn.Content, turn.ToolCalls = cmp.Or(r.text, r.refusal), r.calls
		q.receipt.FinishReason = string(r.finish)
		if r.finish == openai.FinishReasonLength && turn.Content == "" && len(r.calls) == 0 {
			return false, q.cutOff()
		}
		return true, nil
	})
	return turn, q.receipt, err
}

// request is what one call sends, whatever the dialect.
type request struct {
	messages []trace.Message
	tools    []trace.Tool
	// With a schema, the reply must be the JSON object that it describes, which name names.
	name   string
	schema []byte
	// maxOutput, if set, takes the place of max_output_tokens.
	maxOutput int
}

// texts returns all of the request's text that is billed.
func (r request) texts() []string {
	texts := []string{string(r.schema)}
	for _, m := range r.messages {
		texts = append(texts, m.Content, m.ToolCallID)
		for _, c := range m.ToolCalls {
			texts = append(texts, c.ID, c.Name, c.Arguments)
		}
	}
	for _, t := range r.tools {
		texts = append(texts, t.Name, t.Description, t.Parameters)
	}
	return texts
}

func chatMessages(messages []trace.Message) []openai.ChatCompletionMessage {
	chat := make([]openai.ChatCompletionMessage, len(messages))
	for i, m := range messages {
		chat[i] = openai.ChatCompletionMessage{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		for _, c := range m.ToolCalls {
			call := openai.FunctionCall{Name: c.Name, Arguments: cmp.Or(c.Arguments, "{}")}
			chat[i].ToolCalls = append(chat[i].ToolCalls, openai.ToolCall{ID: c.ID, Type: openai.ToolTypeFunction, Function: call})
		}
		if m.Content == "" && len(m.ToolCalls) == 0 {
			chat[i].Content = " " // the library leaves out empty content, without which providers refuse the message
		}
	}
	return chat
}

func chatTools(tools []trace.Tool) (chat []openai.Tool) {
	for _, t := range tools {
		parameters := json.RawMessage(t.Parameters)
		if !json.Valid(parameters) { // absent, or cut short by the library that recorded it
			parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		chat = append(chat, openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: parameters},
		})
	}
	return chat
}
