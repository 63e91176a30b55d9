package ingest

import (
	"errors"
	"fmt"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// ErrNotAIRun is Assemble's answer for a trace such as a health check, which is neither scored nor counted.
var ErrNotAIRun = errors.New("no span is of a model, an agent or a tool, or has a field of traces.fields")

// Assemble makes a trace of its fragments, or returns nil if they hold no span. Where some of the OTLP
// is damaged, the trace has the rest and a flag. A panic over one trace is that trace's error. edits change the
// decoded spans before they are read.
func Assemble(n *normalize.Normalizer, fragments []trace.Fragment, edits ...func(*trace.Raw)) (t *trace.Trace, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			t, err = nil, fmt.Errorf("panic: %v", cause)
		}
	}()
	raw, damage := otlp.Decode(fragments)
	for _, edit := range edits {
		edit(&raw)
	}
	if len(raw.Spans) > 0 && damage == nil && !n.IsAIRun(raw) {
		return nil, ErrNotAIRun
	}
	if t = n.Trace(raw); t == nil {
		return nil, damage
	}
	if damage != nil {
		t.Flags = append(t.Flags, "unreadable_otlp")
	}
	return t, nil
}
