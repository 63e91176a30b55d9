package dialect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// The places in which the chunks of providers and frameworks have each piece of a reply.
var (
	chunkTexts = []string{
		"choices.0.delta.content", "delta.text", "delta.message.content.text", "delta", "kwargs.content", "data.content", "content",
		"candidates.0.content.parts", "contentBlockDelta.delta.text", "message.content", "response", "text", "token", "chunk",
	}
	chunkThoughts = []string{
		"choices.0.delta.reasoning_content", "choices.0.delta.reasoning", "delta.thinking", "contentBlockDelta.delta.reasoningContent.text",
		"message.thinking", "thinking",
	}
	// Anthropic and Bedrock open a call, and then give its arguments in pieces.
	chunkCalls     = []string{"content_block", "contentBlockStart.start"}
	chunkArguments = []string{"delta.partial_json", "contentBlockDelta.delta.toolUse.input"}

	chunkUsages   = []string{"usage", "usage_metadata", "usageMetadata", "message.usage", "metadata.usage", "x_groq.usage"}
	chunkModels   = []string{"model", "message.model", "modelVersion"}
	chunkFinishes = []string{
		"choices.0.finish_reason", "delta.stop_reason", "candidates.0.finishReason", "candidates.0.finish_reason", "messageStop.stopReason", "done_reason",
	}
	// chunkMarks are members that only a chunk has. The last is Gemini's.
	chunkMarks = []string{"delta", "choices.0.delta", "contentBlockDelta", "candidates.0.content"}
)

// chunk is the members of one chunk. Most of the places above are ruled out by their first key, without parsing.
type chunk map[string]value

func (c chunk) get(path string) value {
	key, rest, nested := strings.Cut(path, ".")
	if nested {
		return c[key].get(rest)
	}
	return c[key]
}

// first returns the first of the paths that holds something.
func (c chunk) first(paths ...string) value {
	for _, path := range paths {
		if v := c.get(path); !v.empty() {
			return v
		}
	}
	return ""
}

// stream is the reply in a list of chunks, which is what a traced generator leaves as its output.
type stream struct {
	text, thoughts strings.Builder
	calls          []*streamedCall
	byIndex        map[value]*streamedCall // the latest call with each index, which may be none
	body           body
	whole          value // the response, where the last chunk repeats it all
	chunks         int
	// certain says that the list cannot be an answer in itself: its elements call themselves chunks,
	// or are texts that were parted at a space.
	certain bool
}

type streamedCall struct {
	id, name  string
	arguments strings.Builder
}

func readStream(list value) *stream {
	s := &stream{byIndex: map[value]*streamedCall{}}
	members := chunk{}
	for _, element := range list.all() {
		if element.isArray() { // LangGraph pairs each with its metadata
			element = element.get("0")
		}
		s.chunks++
		if element.isString() {
			text := element.text()
			s.text.WriteString(text)
			s.certain = s.certain || (s.chunks > 1 && strings.HasPrefix(text, " ")) || strings.HasSuffix(text, " ")
			continue
		}
		clear(members)
		maps.Insert(members, element.all())
		if !s.add(members) {
			return new(stream)
		}
	}
	return s
}

// Joined returns the text of a JSON list whose elements are taken as the chunks of a stream.
func Joined(list string) string { return withoutThinking(readStream(value(list)).text.String()) }

// add reports false for the user's message, which shows the list to be a conversation.
func (s *stream) add(c chunk) bool {
	label := strings.ToLower(c.first("kwargs.type", "type", "object", "role").text())
	switch roleOf(label) {
	case trace.RoleUser, trace.RoleSystem:
		return false
	case trace.RoleTool: // the answer is what follows the last result
		s.text.Reset()
		return true
	}
	s.certain = s.certain || strings.Contains(label, "chunk") || label == "token" || (c["done"] == "false" && c.first("model", "message.role") != "") ||
		slices.ContainsFunc(chunkMarks, func(path string) bool { mark := c.get(path); return mark.isString() || mark.isObject() })
	if (label == "response.completed" || label == "response.incomplete") && c["response"].isObject() {
		s.whole = c["response"]
	}
	if containsAny(label, "tool", "arguments", "reasoning", ".done") {
		return true
	}
	s.addWords(c)
	s.addCalls(c)
	usage := readUsage(c.first(chunkUsages...))
	usage.Fill(Usage{Input: c["prompt_eval_count"].count(), Output: c["eval_count"].count()})
	usage.Fill(s.body.usage)
	s.body.usage, s.body.model = usage, cmp.Or(s.body.model, c.first(chunkModels...).text())
	s.body.finish = cmp.Or(c.first(chunkFinishes...).text(), s.body.finish)
	return true
}

func (s *stream) addWords(c chunk) {
	s.thoughts.WriteString(c.first(chunkThoughts...).text())
	for _, path := range chunkTexts {
		if piece := c.get(path); piece.isString() || piece.isArray() {
			eachPart(piece, func(o object) {
				if o.kind() == partReasoning {
					s.thoughts.WriteString(o.thoughtText())
				} else if o.call.isObject() { // Gemini's calls come whole
					s.addCall("", toolRequest(&o))
				}
				s.text.WriteString(o.text())
			})
			return
		}
	}
}

func (s *stream) addCalls(c chunk) {
	for _, piece := range c.first("choices.0.delta.tool_calls", "message.tool_calls").all() {
		s.addCall(piece.get("index"), toolRequest(new(readObject(piece))))
	}
	if opening := readObject(c.first(chunkCalls...)); opening.kind() == partCall {
		request := toolRequest(&opening)
		s.addCall("", trace.ToolRequest{ID: request.ID, Name: request.Name})
	}
	if piece := c.first(chunkArguments...); piece != "" {
		s.addCall("", trace.ToolRequest{Arguments: piece.text()})
	}
}

// addCall adds a piece of a call. One with a name opens a new call.
func (s *stream) addCall(index value, piece trace.ToolRequest) {
	if piece.Name != "" {
		s.byIndex[index] = &streamedCall{id: piece.ID, name: piece.Name}
		s.calls = append(s.calls, s.byIndex[index])
	}
	if call := s.byIndex[index]; call != nil {
		call.arguments.WriteString(piece.Arguments)
	}
}

func (s *stream) message() Message {
	m := Message{Message: trace.Message{Role: trace.RoleAssistant, Content: s.text.String(), Reasoning: s.thoughts.String()}}
	for _, call := range s.calls {
		m.ToolCalls = append(m.ToolCalls, trace.ToolRequest{ID: call.id, Name: call.name, Arguments: call.arguments.String()})
	}
	return m
}
