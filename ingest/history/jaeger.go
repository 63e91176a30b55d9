package history

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// jaegerTrace reads a trace as Jaeger's UI and its /api/traces give it.
func (r *Reader) jaegerTrace(o object) {
	processes := o.object("processes")
	for _, s := range o.list("spans") {
		process := processes.object(snakeCase(s.text("process_id")))
		tags, start := attrsOf(s.get("tags")), s.get("start_time")
		span := trace.RawSpan{
			SpanID: spanID(padded(s.text("span_id"), 16)), ParentID: spanID(padded(jaegerParent(s), 16)),
			Name: s.text("operation_name"), End: timeOf(start).Add(time.Duration(s.get("duration").Int()) * time.Microsecond),
			Parent:        trace.PlaceByKind(tags.Get("span.kind")),
			Failed:        tags.Get("otel.status_code") == "ERROR" || tags.Get("error") == "true",
			StatusMessage: tags.Get("otel.status_description", "error.message"),
			Attrs:         tags, Scope: tags.Get("otel.scope.name", "otel.library.name"),
			Resource: append(attrsOf(process.get("tags")), trace.Attr{Key: "service.name", Value: process.text("service_name")}),
		}
		for _, log := range s.list("logs") {
			fields := attrsOf(log.get("fields"))
			span.Events = append(span.Events, trace.Record{Name: fields.Get("event", "message"), Time: timeOf(log.get("timestamp")), Attrs: fields})
		}
		r.addSpan(traceID(padded(cmp.Or(s.text("trace_id"), o.text("trace_id")), 32)), span, start)
	}
}

func jaegerParent(span object) string {
	for _, reference := range span.list("references") {
		if reference.text("ref_type") == "CHILD_OF" && reference.text("trace_id") == span.text("trace_id") {
			return reference.text("span_id")
		}
	}
	return span.text("parent_span_id")
}

// padded puts back the leading zeros that Jaeger leaves off an id.
func padded(id string, digits int) string { return fmt.Sprintf("%0*s", digits, id) }
