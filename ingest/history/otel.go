package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// otelSpan reads a span as Python's SDK prints it. Phoenix and MLflow write theirs in nearly the same way.
func (r *Reader) otelSpan(o object) {
	id, span := readSpan(o)
	r.remember(id, span.SpanID)
	r.addSpan(id, span, o.get("start_time_unix_nano", "start_time"))
}

func readSpan(o object) (string, trace.RawSpan) {
	context, status, resource := o.object("context"), o.object("status"), o.object("resource")
	code := cmp.Or(o.text("status_code"), status.text("status_code", "code"))
	span := trace.RawSpan{
		SpanID:        spanID(cmp.Or(context.text("span_id"), o.text("context.span_id", "span_id"))),
		ParentID:      spanID(o.text("parent_id", "parent_span_id")),
		Parent:        trace.PlaceByKind(o.text("kind")),
		Name:          o.text("name"),
		End:           timeOf(o.get("end_time_unix_nano", "end_time")),
		Failed:        strings.HasSuffix(code, "ERROR") || code == "2",
		StatusMessage: cmp.Or(o.text("status_message"), status.text("description", "message")),
		Attrs:         attrsOf(o.get("attributes")),
		Resource:      attrsOf(resource.get("attributes")),
	}
	if !resource.has("attributes") {
		span.Resource = resource.attrs("") // as older SDKs print it
	}
	for column, cell := range o.source.All() { // Phoenix's table has a column for each attribute
		name := column.Str
		if !strings.HasPrefix(name, "attributes.") { // unless the header's letter case was changed, a key keeps its own
			name = strings.ToLower(name)
		}
		if key, ok := strings.CutPrefix(name, "attributes."); ok {
			if converted := dialect.FromPython(cell.Str); converted != cell.Str && !strings.HasSuffix(key, ".value") {
				cell = gjson.Parse(converted)
			}
			span.Attrs = flatten(span.Attrs, key, cell, maxNesting)
		}
	}
	if kind := o.text("span_kind"); kind != "" && kind != "UNKNOWN" && span.Attrs.Get("openinference.span.kind") == "" {
		span.Attrs = append(span.Attrs, trace.Attr{Key: "openinference.span.kind", Value: kind})
	}
	for _, e := range o.list("events") {
		span.Events = append(span.Events, trace.Record{
			Name: e.text("name"), Time: timeOf(e.get("time_unix_nano", "timestamp")), Attrs: attrsOf(e.get("attributes")),
		})
	}
	return traceID(cmp.Or(context.text("trace_id"), o.text("context.trace_id", "trace_id"))), span
}

// otelLog reads a log record as Python's SDK prints it. Some instrumentations send messages only so.
func (r *Reader) otelLog(o object) {
	id, attrs := traceID(o.text("trace_id")), attrsOf(o.get("attributes"))
	if id == "" {
		r.errs = append(r.errs, ErrNoTrace)
		return
	}
	raw := r.raw(id)
	raw.Records = append(raw.Records, trace.Record{
		SpanID: spanID(o.text("span_id")), Time: timeOf(o.get("timestamp", "observed_timestamp")),
		Name: cmp.Or(o.text("event_name"), attrs.Get("event.name")), Body: o.text("body"), Attrs: attrs,
	})
}

// maxNesting is how deep flatten goes. What lies deeper stays JSON.
const maxNesting = 16

// attrsOf reads attributes from an object, or from a list of keys with values.
func attrsOf(v gjson.Result) (attrs trace.Attrs) {
	for key, value := range unpacked(v).All() {
		if key.Type == gjson.String {
			attrs = flatten(attrs, key.Str, value, maxNesting)
		} else {
			attrs = append(attrs, trace.Attr{Key: value.Get("key").Str, Value: untyped(value.Get("value"), maxNesting)})
		}
	}
	return present(attrs)
}

// untyped reads a value that may be wrapped with its type, as in {"string_value": "a", "int_value": null}.
func untyped(v gjson.Result, depth int) string {
	if !v.IsObject() || depth == 0 {
		return textOf(v)
	}
	typed := objectOf(v)
	if !typed.has("array_value") {
		return typed.text("string_value", "int_value", "double_value", "bool_value")
	}
	var items []string
	for _, item := range typed.object("array_value").get("values").Array() {
		items = append(items, string(gjson.AppendJSONString(nil, untyped(item, depth-1))))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// wholeValues are the last parts of the keys whose values are JSON already when they are sent.
var wholeValues = []string{
	"metadata", "value", "parameters", "invocation_parameters", "json_schema", "arguments", "variables", "content",
	"messages", "definitions", "system_instructions", "result",
}

// flatten undoes Phoenix's nesting of dotted keys: {"llm": {"tools": [{"a": 1}]}} was sent as llm.tools.0.a.
func flatten(attrs trace.Attrs, key string, v gjson.Result, depth int) trace.Attrs {
	nested := v.IsObject() || v.IsArray() && v.Get("0").IsObject()
	if !nested || depth == 0 || slices.Contains(wholeValues, key[strings.LastIndex(key, ".")+1:]) {
		return append(attrs, present(trace.Attrs{{Key: key, Value: textOf(v)}})...)
	}
	for member, value := range v.All() {
		attrs = flatten(attrs, fmt.Sprint(key, ".", member), value, depth-1)
	}
	return attrs
}
