package normalize

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/trace"
)

// makeValid replaces bytes that are not UTF-8. Doing it last, on the folded trace, is much less
// work than doing it on the attributes.
func makeValid(t *trace.Trace) {
	valid(&t.Name, &t.SessionID, &t.UserID, &t.Service, &t.Agent, &t.Environment, &t.Version, &t.Model,
		&t.Input, &t.Output, &t.System, &t.Reasoning, &t.FinishReason, &t.ErrorMessage)
	validMap(t.Attributes)
	for i := range t.Tags {
		valid(&t.Tags[i])
	}
	for i := range t.Messages {
		m := &t.Messages[i]
		valid(&m.Content, &m.Reasoning, &m.ToolCallID, &m.Name, &m.Agent)
		for j := range m.ToolCalls {
			valid(&m.ToolCalls[j].ID, &m.ToolCalls[j].Name, &m.ToolCalls[j].Arguments)
		}
	}
	for i := range t.Tools {
		valid(&t.Tools[i].Name, &t.Tools[i].Description, &t.Tools[i].Parameters)
	}
	for i := range t.ToolCalls {
		c := &t.ToolCalls[i]
		valid(&c.ID, &c.Name, &c.Arguments, &c.Result, &c.ErrorMessage, &c.Invalid)
	}
	for i := range t.Documents {
		valid(&t.Documents[i].ID, &t.Documents[i].Content)
	}
	for i := range t.Feedback {
		valid(&t.Feedback[i].Name, &t.Feedback[i].Label, &t.Feedback[i].Comment)
	}
	for i := range t.Spans {
		s := &t.Spans[i]
		valid(&s.Name, &s.ErrorMessage, &s.Model, &s.Tool, &s.Input, &s.Output)
		validMap(s.Attributes)
	}
}

func valid(texts ...*string) {
	for _, text := range texts {
		if !utf8.ValidString(*text) {
			*text = strings.ToValidUTF8(*text, "\uFFFD")
		}
	}
}

func validMap(m map[string]string) {
	broken := false
	for key, value := range m {
		broken = broken || !utf8.ValidString(key) || !utf8.ValidString(value)
	}
	if !broken {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(m)) { // two keys may become one
		value := m[key]
		delete(m, key)
		valid(&key, &value)
		m[key] = value
	}
}
