package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// history is a parsed list of messages. Each model call repeats the list of the call before and
// adds to it, so only what follows the shared text needs parsing.
type history struct {
	source   value
	elements []elementEnd
	messages []Message
}

// elementEnd is the end of a whole element: its offset in the source, and the messages up to there.
type elementEnd struct{ offset, messages int }

// maxHistories is how many agents can take turns without being parsed again.
const maxHistories = 8

// shared returns how many leading elements list has in common with h.
func (h *history) shared(list value) int {
	start := 0
	for i, e := range h.elements {
		if e.offset > len(list) || list[start:e.offset] != h.source[start:e.offset] {
			return i
		}
		start = e.offset
	}
	return len(h.elements)
}

// resume returns a history of list that already holds what an earlier list shares with it.
func (r *Reader) resume(list value) *history {
	var best *history
	most := 0
	for _, h := range r.histories {
		if n := h.shared(list); n > most {
			best, most = h, n
		}
	}
	if best != nil && most == len(best.elements) && best.elements[most-1].messages == len(best.messages) {
		best.source = list
		return best
	}
	h := &history{source: list}
	if best != nil {
		h.elements = slices.Clone(best.elements[:most])
		h.messages = slices.Clone(best.messages[:h.elements[most-1].messages])
	}
	if len(r.histories) == maxHistories {
		r.histories = slices.Delete(r.histories, 0, 1)
	}
	r.histories = append(r.histories, h)
	return h
}

// list reads a JSON array of messages into b. An array of anything else leaves b without any.
func (r *Reader) list(b *body, list value, role string) {
	h := &history{source: list}
	if role == trace.RoleUser { // replies are not repeated as they stand
		h = r.resume(list)
	}
	offset, rest := 1, list
	if n := len(h.elements); n > 0 {
		offset = h.elements[n-1].offset
		rest = "[" + list[offset:]
	}
	t := transcript{messages: h.messages}
	for _, element := range rest.all() {
		start := offset + strings.IndexByte(string(list[offset:]), element[0])
		if start+len(element) >= len(list) {
			break // no closing bracket can follow
		}
		offset = start + len(element)
		if t.element(element, role, 0) {
			h.elements = append(h.elements, elementEnd{offset, len(t.messages)})
		}
	}
	h.messages = t.messages
	for _, definition := range t.definitions {
		r.toolbox.add(definition)
	}
	if tail := value(strings.Trim(string(list[offset:]), ", \r\n\t")); tail != "]" && (len(t.messages) > 0 || tail.isObject()) {
		if t.messages = append(slices.Clip(t.messages), cutMessage(tail, role)...); len(t.messages) > 0 {
			b.cut = list
		}
	}
	b.messages = joined(slices.Clip(t.messages))
	b.finish, b.endsInChoice = cmp.Or(b.finish, t.finish), t.choice
}

// cutMessage returns the words of a message that was cut short. Half of a tool call or of its
// result would mislead, and is left out.
func cutMessage(tail value, role string) []Message {
	var t transcript
	t.element(tail+` "`, role, 0) // closes the string that the cut most likely fell in
	if len(t.messages) == 0 || t.messages[0].Role == trace.RoleTool {
		return nil
	}
	m := newMessage(t.messages[0].Role)
	m.Content = strings.TrimSpace(t.messages[0].Content)
	return []Message{m}
}
