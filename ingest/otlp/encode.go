package otlp

import (
	"encoding/hex"
	"math"
	"slices"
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
	return encodeRecords(traceID, f.Record())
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
		w.group(first.Resource, first.Scope, func() {
			for len(spans) > 0 && spans[0].Scope == first.Scope && slices.Equal(spans[0].Resource, first.Resource) {
				w.span(traceID, &spans[0])
				frag.Root = frag.Root || spans[0].ParentID == ""
				spans = spans[1:]
			}
		})
	}
	frag.Payload = w.buf
	return frag
}

func (w *writer) span(traceID string, s *trace.RawSpan) {
	span := w.begin(groupMembers)
	w.id(spanTraceID, traceID)
	w.id(spanID, s.SpanID)
	w.id(spanParentID, s.ParentID)
	switch s.Parent {
	case trace.PlaceLocal:
		w.fixed32(spanFlags, flagPlaceKnown)
	case trace.PlaceRemote:
		w.fixed32(spanFlags, flagPlaceKnown|flagRemote)
	}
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
	w.group(nil, "", func() {
		for _, r := range records {
			w.event(Event{TraceID: traceID, Record: r})
			frag.Root = frag.Root || r.Name == trace.EventComplete
		}
	})
	frag.Payload = w.buf
	return frag
}

// Event is a log record for another receiver, to which the types of attributes matter.
type Event struct {
	trace.Record
	TraceID string
	Numbers map[string]float64
	Bools   map[string]bool
}

// EncodeEvents makes a logs request that comes from the named service.
func EncodeEvents(service string, events []Event) []byte {
	var w writer
	w.group(trace.Attrs{{Key: "service.name", Value: service}}, service, func() {
		for _, e := range events {
			w.event(e)
		}
	})
	return w.buf
}

// group writes a resource and a scope around the spans or log records that items writes.
func (w *writer) group(resource trace.Attrs, scope string, items func()) {
	resources := w.begin(requestResources)
	header := w.begin(groupHeader)
	w.attrs(resourceAttrs, resource)
	w.end(header)
	scopes := w.begin(groupMembers)
	header = w.begin(groupHeader)
	w.text(scopeName, scope)
	w.end(header)
	items()
	w.end(scopes)
	w.end(resources)
}

func (w *writer) event(e Event) {
	record := w.begin(groupMembers)
	w.time(logTime, e.Time)
	w.varint(logSeverity, severityInfo)
	if e.Body != "" {
		body := w.begin(logBody)
		w.text(valueString, e.Body)
		w.end(body)
	}
	w.attrs(logAttrs, e.Attrs)
	for key, x := range e.Numbers {
		w.attr(logAttrs, key, func() { w.fixed64(valueDouble, math.Float64bits(x)) })
	}
	for key, b := range e.Bools {
		w.attr(logAttrs, key, func() { w.varint(valueBool, protowire.EncodeBool(b)) })
	}
	w.id(logTraceID, e.TraceID)
	w.id(logSpanID, e.SpanID)
	w.text(logEventName, e.Name)
	w.end(record)
}

func (w *writer) attrs(num protowire.Number, attrs trace.Attrs) {
	for _, a := range attrs {
		w.attr(num, a.Key, func() { w.text(valueString, a.Value) })
	}
}

func (w *writer) attr(num protowire.Number, key string, writeValue func()) {
	attr := w.begin(num)
	w.text(attrKey, key)
	value := w.begin(attrValue)
	writeValue()
	w.end(value)
	w.end(attr)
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
