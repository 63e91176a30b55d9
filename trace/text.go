package trace

import (
	"maps"
	"slices"
)

// EditText replaces each text that t has with what edit returns for it. For an attribute's value, key is the
// attribute's; otherwise it is empty. Trace and span ids are not texts. Only what changes is written,
// so an edit that changes nothing may read a trace that others are reading.
func (t *Trace) EditText(edit func(key, text string) string) {
	each := func(texts ...*string) {
		for _, text := range texts {
			if *text == "" {
				continue
			}
			if edited := edit("", *text); edited != *text {
				*text = edited
			}
		}
	}
	each(&t.Name, &t.SessionID, &t.UserID, &t.Service, &t.Agent, &t.Environment, &t.Version, &t.Model,
		&t.Input, &t.Output, &t.System, &t.Reasoning, &t.FinishReason, &t.ErrorMessage)
	editAttributes(t.Attributes, edit)
	for _, list := range [][]string{t.Tags, t.Flags} {
		for i := range list {
			each(&list[i])
		}
	}
	for i := range t.Messages {
		m := &t.Messages[i]
		each(&m.Role, &m.Content, &m.Reasoning, &m.ToolCallID, &m.Name, &m.Agent)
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
		each(&t.Feedback[i].Name, &t.Feedback[i].Label, &t.Feedback[i].Comment, &t.Feedback[i].Source)
	}
	for i := range t.Spans {
		s := &t.Spans[i]
		each(&s.Name, &s.ErrorMessage, &s.Model, &s.Tool, &s.Input, &s.Output)
		editAttributes(s.Attributes, edit)
	}
}

func editAttributes(attributes map[string]string, edit func(key, text string) string) {
	var renamed []string
	for key, value := range attributes {
		if edited := edit(key, value); edited != value {
			attributes[key] = edited
		}
		if edit("", key) != key {
			renamed = append(renamed, key)
		}
	}
	slices.Sort(renamed) // two keys may become one, and the same value must win each time
	for _, key := range renamed {
		value := attributes[key]
		delete(attributes, key)
		attributes[edit("", key)] = value
	}
}

// Clone returns a copy on which EditText leaves t as it is.
func (t *Trace) Clone() *Trace {
	c := *t
	c.Tags, c.Flags, c.Attributes = slices.Clone(c.Tags), slices.Clone(c.Flags), maps.Clone(c.Attributes)
	c.Messages, c.Tools, c.ToolCalls = slices.Clone(c.Messages), slices.Clone(c.Tools), slices.Clone(c.ToolCalls)
	c.Documents, c.Feedback, c.Spans = slices.Clone(c.Documents), slices.Clone(c.Feedback), slices.Clone(c.Spans)
	for i := range c.Messages {
		c.Messages[i].ToolCalls = slices.Clone(c.Messages[i].ToolCalls)
	}
	for i := range c.Spans {
		c.Spans[i].Attributes = maps.Clone(c.Spans[i].Attributes)
	}
	return &c
}
