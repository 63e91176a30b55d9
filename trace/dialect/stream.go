package dialect

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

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
	if s := readStream(value(list)); s.certain && (s.text.Len() > 0 || len(s.calls) > 0 || s.whole != "") {
		return value(list)
	}
	return v
}

// asStream returns the stream that a list certainly is, or nil.
func asStream(list value) *stream {
	// Most lists are of whole messages, and need no closer look.
	head := string(list[:min(len(list), 512)])
	if strings.HasPrefix(head, `[{"role":"assistant","parts":`) {
		return nil
	}
	if !strings.HasPrefix(strings.TrimLeft(head, "[ \n"), `"`) && !containsAny(head, "chunk", "Chunk", "delta", `"response.`, "message_start", "messageStart", `"candidates"`, `"done"`, `"token"`) {
		return nil
	}
	s := readStream(list)
	if text := value(s.text.String()); text.fromEvents() != text { // each chunk was an event
		s = readStream(text.fromEvents())
	}
	m := s.message()
	if s.body.messages = []Message{m}; s.whole == "" && (!s.certain || s.chunks < 2 || m.Blank()) {
		return nil
	}
	return s
}
