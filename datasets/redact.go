package datasets

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
)

// Redacted returns the case under today's privacy settings, which may take more than those of the
// day it was stored. Its ids stay, and so does all that a person wrote. The error is redact.ErrAnalyser.
// notes are other texts about the case, which are redacted in place.
func (c Case) Redacted(ctx context.Context, r *redact.Redactor, notes ...*string) (Case, error) {
	s := &c.Source
	t := &trace.Trace{
		TraceID: s.TraceID, Service: s.Service, Agent: s.Agent, Environment: s.Environment, Version: s.Version, Model: s.Model,
		Input: c.Input, Output: s.Output, Messages: c.Messages, Tools: c.Tools, Documents: c.Documents,
		Feedback: s.Feedback, ToolCalls: s.ToolCalls,
	}
	if s.BlamedSpan != nil {
		t.Spans = []trace.Span{*s.BlamedSpan}
	}
	written := append([]*string{&c.Problem.Title}, notes...) // by scorers and models, about the trace
	s.Scores = slices.Clone(s.Scores)
	for i := range s.Scores {
		written = append(written, &s.Scores[i].Reason, &s.Scores[i].Label)
	}
	if c.Expect.DraftedBy != "" {
		written = append(written, &c.Expect.Sentence)
	}
	more := make([]string, len(written))
	for i, text := range written {
		more[i] = *text
	}
	mask, err := r.Learn(ctx, t, more...)
	if err != nil {
		return Case{}, err
	}

	t = mask.Trace(t)
	s.Service, s.Agent, s.Environment, s.Version, s.Model = t.Service, t.Agent, t.Environment, t.Version, t.Model
	c.Input, s.Output, c.Messages, c.Tools, c.Documents = t.Input, t.Output, t.Messages, t.Tools, t.Documents
	s.Feedback, s.ToolCalls = t.Feedback, t.ToolCalls
	if s.BlamedSpan != nil {
		s.BlamedSpan = &t.Spans[0]
	}
	if s.Turn != nil {
		s.Turn = new(*s.Turn)
		s.Turn.ToolCalls = mask.Trace(&trace.Trace{ToolCalls: s.Turn.ToolCalls}).ToolCalls
	}
	for _, text := range written {
		*text = mask.Text(*text)
	}
	return c, nil
}
