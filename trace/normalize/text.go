package normalize

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/trace"
)

// maxText bounds a trace's text, in which a message counts again for its span and its tool call.
// That leaves room for about three million tokens of conversation.
const maxText = 40 << 20

// tidyText cuts the longest texts of a trace that is too large, and replaces bytes that are not UTF-8.
// Doing it last, on the folded trace, is much less work than doing it on the attributes.
func (r *run) tidyText() {
	longest := maxText
	for longest > 64 && textSize(r.Trace, longest) > maxText {
		longest /= 2
	}
	editTexts(r.Trace, func(text string) string {
		if len(text) > longest {
			r.flag(FlagTextCut)
			text = strings.ToValidUTF8(text[:longest], "")
		}
		if !utf8.ValidString(text) {
			text = strings.ToValidUTF8(text, "\uFFFD")
		}
		return text
	})
}

// textSize is what a trace's texts would add up to if none were longer than longest.
func textSize(t *trace.Trace, longest int) (size int) {
	editTexts(t, func(text string) string {
		size += min(len(text), longest)
		return text
	})
	return size
}

func editTexts(t *trace.Trace, edit func(string) string) {
	each := func(texts ...*string) {
		for _, text := range texts {
			*text = edit(*text)
		}
	}
	each(&t.Name, &t.SessionID, &t.UserID, &t.Service, &t.Agent, &t.Environment, &t.Version, &t.Model,
		&t.Input, &t.Output, &t.System, &t.Reasoning, &t.FinishReason, &t.ErrorMessage)
	editMap(t.Attributes, edit)
	for i := range t.Tags {
		each(&t.Tags[i])
	}
	for i := range t.Messages {
		m := &t.Messages[i]
		each(&m.Content, &m.Reasoning, &m.ToolCallID, &m.Name, &m.Agent)
		for j := range m.ToolCalls {
			each(&m.ToolCalls[j].ID, &m.ToolCalls[j].Name, &m.ToolCalls[j].Arguments)
		}
	}
	for i := range t.Tools {
		each(&t.Tools[i].Name, &t.Tools[i].Description, &t.Tools[i].Parameters)
	}
	for i := range t.ToolCalls {
		c := &t.ToolCalls[i]
		each(&c.ID, &c.Name, &c.Arguments, &c.Result, &c.ErrorMessage, &c.Invalid)
	}
	for i := range t.Documents {
		each(&t.Documents[i].ID, &t.Documents[i].Content)
	}
	for i := range t.Feedback {
		each(&t.Feedback[i].Name, &t.Feedback[i].Label, &t.Feedback[i].Comment)
	}
	for i := range t.Spans {
		s := &t.Spans[i]
		each(&s.Name, &s.ErrorMessage, &s.Model, &s.Tool, &s.Input, &s.Output)
		editMap(s.Attributes, edit)
	}
}

func editMap(m map[string]string, edit func(string) string) {
	changed := false
	for key, value := range m {
		changed = changed || edit(key) != key || edit(value) != value
	}
	if !changed {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(m)) { // two keys may become one
		value := m[key]
		delete(m, key)
		m[edit(key)] = edit(value)
	}
}
