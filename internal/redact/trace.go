package redact

import (
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// Trace returns a copy of t with all its text redacted. Trace and span ids stay.
// Under `redact: false` the copy is shallow.
func (r *Redactor) Trace(t *trace.Trace) *trace.Trace {
	c := *t
	if r.off {
		return &c
	}
	// A message is repeated in its span and its tool call, and is scanned once.
	seen := map[string]string{}
	text := func(fields ...*string) {
		for _, f := range fields {
			if len(*f) < 64 {
				*f = r.Text(t.TraceID, *f)
				continue
			}
			redacted, ok := seen[*f]
			if !ok {
				redacted = r.Text(t.TraceID, *f)
				seen[*f] = redacted
			}
			*f = redacted
		}
	}
	attributes := func(in map[string]string) map[string]string {
		if in == nil {
			return nil
		}
		out := make(map[string]string, len(in))
		for key, value := range in {
			out[r.Text(t.TraceID, key)] = r.Attribute(t.TraceID, key, value)
		}
		return out
	}

	text(&c.Name, &c.SessionID, &c.UserID, &c.Service, &c.Agent, &c.Environment, &c.Version, &c.Model,
		&c.Input, &c.Output, &c.System, &c.Reasoning, &c.FinishReason, &c.ErrorMessage)
	c.Attributes = attributes(c.Attributes)
	each(&c.Tags, func(tag *string) { text(tag) })
	each(&c.Flags, func(flag *string) { text(flag) })
	each(&c.Messages, func(m *trace.Message) {
		text(&m.Role, &m.Content, &m.Reasoning, &m.Name, &m.Agent, &m.ToolCallID)
		each(&m.ToolCalls, func(call *trace.ToolRequest) { text(&call.ID, &call.Name, &call.Arguments) })
	})
	each(&c.Tools, func(tool *trace.Tool) { text(&tool.Name, &tool.Description, &tool.Parameters) })
	each(&c.ToolCalls, func(call *trace.ToolCall) {
		text(&call.ID, &call.Name, &call.Arguments, &call.Result, &call.ErrorMessage, &call.Invalid)
	})
	each(&c.Documents, func(d *trace.Document) { text(&d.ID, &d.Content) })
	each(&c.Feedback, func(f *trace.Feedback) { text(&f.Name, &f.Label, &f.Comment, &f.Source) })
	each(&c.Spans, func(s *trace.Span) {
		text(&s.Name, &s.ErrorMessage, &s.Model, &s.Tool, &s.Input, &s.Output)
		s.Attributes = attributes(s.Attributes)
	})
	return &c
}

// each replaces a slice with a copy, and edits the copy's items.
func each[T any](items *[]T, edit func(*T)) {
	*items = slices.Clone(*items)
	for i := range *items {
		edit(&(*items)[i])
	}
}
