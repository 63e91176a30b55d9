package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/trace"
)

// chunkTexts are the places in which a chunk of a stream has its piece of the answer.
var chunkTexts = []string{
	"choices.0.delta.content", "delta.text", "delta", "kwargs.content", "data.content", "content", "candidates.0.content.parts",
	"contentBlockDelta.delta.text", "message.content", "response", "text", "token", "chunk",
}

// chunkMarks are members that only a chunk has. The last is Gemini's.
var chunkMarks = []string{"delta", "choices.0.delta", "contentBlockDelta", "candidates.0.content"}

// fromEvents returns as a list of chunks what a web handler streamed, and anything else as it is. It knows
// server-sent events, the AI SDK's lines such as 0:"Hello", and JSON Lines.
func (v value) fromEvents() value {
	start := strings.TrimPrefix(string(v), `"`)
	isEvents := strings.HasPrefix(start, "data:") || strings.HasPrefix(start, "event:") || strings.HasPrefix(start, `0:"`) || strings.HasPrefix(start, `f:{`)
	if !isEvents && !v.isLines() {
		return v
	}
	var chunks []string
	text := v.text()
	for line := range strings.Lines(text) {
		switch field, data, _ := strings.Cut(strings.TrimRight(line, "\r\n"), ":"); {
		case !isEvents:
			chunks = append(chunks, line)
		case field == "0", field == "data" && value(strings.TrimSpace(data)).isObject():
			chunks = append(chunks, data)
		case field == "data" && data != " [DONE]" && !strings.Contains(text[:min(len(text), 1024)], "{") && strings.HasSuffix(text, "\n\n"):
			quoted, _ := jsontext.AppendQuote(nil, strings.TrimPrefix(data, " ")) // it replaces what is not UTF-8
			chunks = append(chunks, string(quoted))
		case len(field) > 1 && strings.HasSuffix(line, "\n") && !slices.Contains([]string{"data", "event", "id", "retry"}, field):
			return v // prose that only opens like a stream
		}
	}
	list := "[" + strings.Join(chunks, ",") + "]"
	if isEvents { // the mark makes a certain stream of them, whatever the application calls its chunks
		list = `[{"type":"chunk"},` + list[1:]
	}
	if s := readStream(value(list)); s.certain && s.text.Len() > 0 {
		return value(list)
	}
	return v
}

// stream is the reply in a list of chunks, which is what a traced generator leaves as its output.
type stream struct {
	text   strings.Builder
	calls  []trace.ToolRequest
	body   body
	chunks int
	// certain says that the list cannot be an answer in itself: its elements call themselves chunks,
	// or are texts that were parted at a space.
	certain bool
}

func readStream(list value) *stream {
	var s stream
	for _, chunk := range list.all() {
		if !s.add(chunk) {
			return new(stream)
		}
	}
	return &s
}

// Joined returns the text of a JSON list whose elements are taken as the chunks of a stream.
func Joined(list string) string { return withoutThinking(readStream(value(list)).text.String()) }

// add reports false for the user's message, which shows the list to be a conversation.
func (s *stream) add(chunk value) bool {
	if chunk.isArray() { // LangGraph pairs each with its metadata
		chunk = chunk.get("0")
	}
	s.chunks++
	if chunk.isString() {
		text := chunk.text()
		s.text.WriteString(text)
		s.certain = s.certain || (s.chunks > 1 && strings.HasPrefix(text, " ")) || strings.HasSuffix(text, " ")
		return true
	}
	label := strings.ToLower(chunk.get("kwargs.type").or(chunk.get("type")).or(chunk.get("object")).or(chunk.get("role")).text())
	switch roleOf(label) {
	case trace.RoleUser, trace.RoleSystem:
		return false
	case trace.RoleTool: // the answer is what follows the last result
		s.text.Reset()
		return true
	}
	s.certain = s.certain || strings.Contains(label, "chunk") || label == "token" || (chunk.get("done") == "false" && chunk.get("model")+chunk.get("message.role") != "") ||
		slices.ContainsFunc(chunkMarks, func(path string) bool { return chunk.get(path).isString() || chunk.get(path).isObject() })
	if containsAny(label, "tool", "arguments", "reasoning", ".done") {
		return true
	}
	for _, path := range chunkTexts {
		if piece := chunk.get(path); piece.isString() || piece.isArray() {
			s.text.WriteString(contentText(piece))
			break
		}
	}
	for _, piece := range toolPieces(chunk.get("choices.0.delta.tool_calls")) {
		if piece.Name != "" {
			s.calls = append(s.calls, piece)
		} else if n := len(s.calls); n > 0 && len(s.calls[n-1].Arguments) < maxStreamedArguments {
			s.calls[n-1].Arguments += piece.Arguments
		}
	}
	usage := readUsage(chunk.get("usage").or(chunk.get("usage_metadata")))
	usage.Fill(s.body.usage)
	s.body.usage, s.body.model = usage, cmp.Or(s.body.model, chunk.get("model").text())
	s.body.finish = cmp.Or(chunk.get("choices.0.finish_reason").text(), s.body.finish)
	return true
}

// maxStreamedArguments bounds the copying that joining a call's arguments takes.
const maxStreamedArguments = 64 << 10

func toolPieces(calls value) (pieces []trace.ToolRequest) {
	for _, call := range calls.all() {
		pieces = append(pieces, trace.ToolRequest{
			ID: call.get("id").text(), Name: call.get("function.name").text(), Arguments: call.get("function.arguments").text(),
		})
	}
	return pieces
}

// streamed returns the reply in a list that is certainly a stream.
func streamed(list value) (body, bool) {
	// Most lists are of whole messages, and need no closer look.
	head := string(list[:min(len(list), 512)])
	if strings.HasPrefix(head, `[{"role":"assistant","parts":`) {
		return body{}, false
	}
	if !strings.HasPrefix(strings.TrimLeft(head, "[ \n"), `"`) && !containsAny(head, "chunk", "Chunk", "delta", `"response.`, "message_start", "messageStart", `"candidates"`, `"done"`, `"token"`) {
		return body{}, false
	}
	s := readStream(list)
	if text := value(s.text.String()); text.fromEvents() != text { // each chunk was an event
		s = readStream(text.fromEvents())
	}
	m := Message{Message: trace.Message{Role: trace.RoleAssistant, Content: s.text.String(), ToolCalls: s.calls}}
	s.body.messages = []Message{m}
	return s.body, s.certain && s.chunks > 1 && !m.Blank()
}
