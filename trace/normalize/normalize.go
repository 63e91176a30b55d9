// Package normalize turns the spans of a run, in any dialect, into one compact trace.
package normalize

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Options says how home-made attributes are read and what tokens cost.
type Options struct {
	Fields map[string][]string
	Prices price.Table
}

// Normalizer is safe for concurrent use.
type Normalizer struct{ opts Options }

// New returns a Normalizer.
func New(opts Options) (*Normalizer, error) { return &Normalizer{opts}, nil }

// Trace returns the run that raw describes, or nil when it has no spans.
func (n *Normalizer) Trace(raw trace.Raw) *trace.Trace {
	if len(raw.Spans) == 0 {
		return nil
	}
	spans := slices.Clone(raw.Spans)
	slices.SortFunc(spans, func(a, b trace.RawSpan) int { return strings.Compare(a.SpanID, b.SpanID) })
	spans = slices.CompactFunc(spans, func(a, b trace.RawSpan) bool { return a.SpanID == b.SpanID })
	slices.SortStableFunc(spans, func(a, b trace.RawSpan) int { return a.Start.Compare(b.Start) })
	t := &trace.Trace{
		TraceID: raw.TraceID, Start: spans[0].Start, Partial: true, Tags: []string{}, Messages: []trace.Message{}, Tools: []trace.Tool{},
		ToolCalls: []trace.ToolCall{}, Documents: []trace.Document{}, Flags: []string{}, Feedback: []trace.Feedback{}, Attributes: map[string]string{},
	}
	for _, s := range spans {
		span := trace.Span{SpanID: s.SpanID, ParentID: s.ParentID, Name: s.Name, Kind: trace.KindOther, Start: s.Start,
			DurationMS: s.End.Sub(s.Start).Seconds() * 1000, Error: s.Failed}
		switch s.Attrs.Get("gen_ai.operation.name") {
		case "chat":
			span.Kind = trace.KindModel
			t.ModelCalls++
			t.Model = s.Attrs.Get("gen_ai.response.model", "gen_ai.request.model")
		case "execute_tool":
			span.Kind = trace.KindTool
			t.ToolCalls = append(t.ToolCalls, trace.ToolCall{Name: s.Attrs.Get("gen_ai.tool.name"), SpanID: s.SpanID, Error: s.Failed,
				Arguments: s.Attrs.Get("gen_ai.tool.call.arguments"), Result: s.Attrs.Get("gen_ai.tool.call.result")})
			if s.Failed {
				t.ToolErrors++
			}
		}
		if s.ParentID == "" {
			t.Partial, t.Name, t.Error, t.DurationMS = false, s.Name, s.Failed, span.DurationMS
			t.Service, t.Agent = s.Resource.Get("service.name"), s.Attrs.Get("gen_ai.agent.name")
			t.SessionID, t.UserID = s.Attrs.Get("gen_ai.conversation.id", "session.id"), s.Attrs.Get("user.id")
			t.Input = gjson.Get(s.Attrs.Get("gen_ai.input.messages"), `#(role=="user").parts.0.content`).String()
			t.Output = gjson.Get(s.Attrs.Get("gen_ai.output.messages"), `0.parts.#(type=="text").content`).String()
			t.Messages = append(t.Messages, trace.Message{Role: trace.RoleUser, Content: t.Input}, trace.Message{Role: trace.RoleAssistant, Content: t.Output})
		}
		t.Spans = append(t.Spans, span)
	}
	return t
}

// Session returns a conversation as one trace, with the id of its last.
func Session(traces []*trace.Trace) *trace.Trace {
	if len(traces) == 0 {
		return nil
	}
	s := *traces[len(traces)-1]
	s.Messages = nil
	for _, t := range traces {
		s.Messages = append(s.Messages, t.Messages...)
	}
	return &s
}
