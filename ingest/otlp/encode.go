package otlp

import (
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tracegrade/tracegrade/trace"
)

// Encode is the inverse of Decode. It gives a fragment for the spans and one for the records, where
// there are any. Ids must be hex: 32 digits for the trace and 16 for a span.
func Encode(raw trace.Raw) []trace.Fragment {
	var frags []trace.Fragment
	if len(raw.Spans) > 0 {
		frags = append(frags, encodeSpans(raw.TraceID, raw.Spans))
	}
	if len(raw.Records) > 0 {
		frags = append(frags, encodeRecords(raw.TraceID, raw.Records...))
	}
	return frags
}

// FeedbackFragment carries feedback to its trace as an evaluation event.
func FeedbackFragment(traceID string, f trace.Feedback) trace.Fragment {
	var value string
	if f.Value != nil {
		value = strconv.FormatFloat(*f.Value, 'g', -1, 64)
	}
	attrs := slices.DeleteFunc(trace.Attrs{
		{Key: "gen_ai.evaluation.name", Value: f.Name},
		{Key: "gen_ai.evaluation.score.value", Value: value},
		{Key: "gen_ai.evaluation.score.label", Value: f.Label},
		{Key: "gen_ai.evaluation.explanation", Value: f.Comment},
		{Key: trace.AttrFeedbackSource, Value: f.Source},
	}, func(a trace.Attr) bool { return a.Value == "" })
	return encodeRecords(traceID, trace.Record{SpanID: f.SpanID, Time: f.Time, Name: trace.EventEvaluation, Attrs: attrs})
}

// CompleteFragment says that a trace need not wait for a root span.
func CompleteFragment(traceID string) trace.Fragment {
	return encodeRecords(traceID, trace.Record{Name: trace.EventComplete})
}

func encodeSpans(traceID string, spans []trace.RawSpan) trace.Fragment {
	frag := trace.Fragment{TraceID: traceID, Count: len(spans)}
	var w writer
	for len(spans) > 0 {
		first := spans[0]
		resources := w.begin(requestResources)
		resource := w.begin(groupHeader)
		w.attrs(resourceAttrs, first.Resource)
		w.end(resource)
		scopes := w.begin(groupMembers)
		scope := w.begin(groupHeader)
		w.text(scopeName, first.Scope)
		w.end(scope)
		for len(spans) > 0 && spans[0].Scope == first.Scope && slices.Equal(spans[0].Resource, first.Resource) {
			w.span(traceID, &spans[0])
			frag.Root = frag.Root || spans[0].ParentID == ""
			spans = spans[1:]
		}
		w.end(scopes)
		w.end(resources)
	}
	frag.Payload = w.buf
	return frag
}

func (w *writer) span(traceID string, s *trace.RawSpan) {
	span := w.begin(groupMembers)
	w.id(spanTraceID, traceID)
	w.id(spanID, s.SpanID)
	w.id(spanParentID, s.ParentID)
	w.text(spanName, s.Name)
	w.time(spanStart, s.Start)
	w.time(spanEnd, s.End)
	w.attrs(spanAttrs, s.Attrs)
	if s.DroppedAttrs > 0 {
		w.varint(spanDroppedAttrs, uint64(s.DroppedAttrs))
	}
	for _, e := range s.Events {
		event := w.begin(spanEvents)
		w.time(eventTime, e.Time)
		w.text(eventName, e.Name)
		w.attrs(eventAttrs, e.Attrs)
		w.end(event)
	}
	status := w.begin(spanStatus)
	w.text(statusMessage, s.StatusMessage)
	if s.Failed {
		w.varint(statusCode, statusCodeError)
	}
	w.end(status)
	w.end(span)
}

func encodeRecords(traceID string, records ...trace.Record) trace.Fragment {
	frag := trace.Fragment{TraceID: traceID, Logs: true, Count: len(records)}
	var w writer
	resources := w.begin(requestResources)
	scopes := w.begin(groupMembers)
	for _, r := range records {
		record := w.begin(groupMembers)
		w.time(logTime, r.Time)
		w.value(logBody, r.Body)
		w.attrs(logAttrs, r.Attrs)
		w.id(logTraceID, traceID)
		w.id(logSpanID, r.SpanID)
		w.text(logEventName, r.Name)
		w.end(record)
		frag.Root = frag.Root || r.Name == trace.EventComplete
	}
	w.end(scopes)
	w.end(resources)
	frag.Payload = w.buf
	return frag
}

func (w *writer) attrs(num protowire.Number, attrs trace.Attrs) {
	for _, a := range attrs {
		attr := w.begin(num)
		w.text(attrKey, a.Key)
		w.value(attrValue, a.Value)
		w.end(attr)
	}
}

func (w *writer) value(num protowire.Number, s string) {
	value := w.begin(num)
	w.text(valueString, s)
	w.end(value)
}

func (w *writer) id(num protowire.Number, id string) {
	if b, err := hex.DecodeString(id); err == nil && len(b) > 0 {
		w.bytes(num, b)
	}
}

func (w *writer) time(num protowire.Number, t time.Time) {
	if !t.IsZero() {
		w.fixed64(num, uint64(t.UnixNano()))
	}
}
