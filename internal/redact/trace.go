package redact

import "github.com/tracegrade/tracegrade/trace"

// Trace returns a copy of t with all its text redacted. Trace and span ids stay.
func (r *Redactor) Trace(t *trace.Trace) *trace.Trace {
	c := t.Clone()
	seen := map[string]string{} // a message is repeated in its span and its tool call, and is scanned once
	c.EditText(func(key, text string) string {
		if key != "" {
			return r.Attribute(t.TraceID, key, text)
		}
		if _, ok := seen[text]; !ok {
			seen[text] = r.Text(t.TraceID, text)
		}
		return seen[text]
	})
	return c
}
