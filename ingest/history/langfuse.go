package history

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
)

// langfuseTrace reads a trace with the observations and scores that are in it, or beside it in a download.
// A trace is no span in Langfuse. Its facts go to its one topmost observation, or else to a span made for them.
func (r *Reader) langfuseTrace(t, download object) {
	// A list of traces has ids in these places.
	records := func(key string) []object {
		return slices.DeleteFunc(slices.Concat(download.list(key), t.list(key)), func(o object) bool { return !o.has("id") })
	}
	observations := records("observations")
	tops := map[string]bool{}
	for _, o := range observations {
		if !o.has("parent_observation_id") {
			tops[o.text("id")] = true
		}
	}
	var parent string
	if len(tops) != 1 {
		parent = spanID("trace " + t.text("id"))
		span := trace.RawSpan{SpanID: parent, Name: t.text("name"), Attrs: langfuseFacts(t, t.text("name"), true)}
		span.End = timeOf(t.get("timestamp")).Add(time.Duration(t.get("latency").Float() * float64(time.Second)))
		for _, o := range observations {
			if end := timeOf(o.get("end_time")); end.After(span.End) {
				span.End = end
			}
		}
		r.addSpan(traceID(t.text("id")), span, t.get("timestamp"))
	}
	for _, o := range observations {
		r.langfuseObservation(o, t, parent)
	}
	for _, score := range records("scores") {
		r.langfuseScore(score)
	}
}

// langfuseFacts reads what a trace, or an observation that repeats its trace's fields, says of the whole run.
func langfuseFacts(o object, name string, isTrace bool) trace.Attrs {
	attrs := trace.Attrs{
		{Key: "langfuse.trace.name", Value: name},
		{Key: "langfuse.session.id", Value: o.text("session_id")},
		{Key: "langfuse.user.id", Value: o.text("user_id")},
		{Key: "langfuse.environment", Value: o.text("environment")},
		{Key: "langfuse.release", Value: o.text("release")},
		{Key: "langfuse.version", Value: o.text("version")},
		{Key: "langfuse.trace.tags", Value: o.text("tags", "trace_tags")},
	}
	if isTrace {
		attrs = append(attrs, trace.Attr{Key: "langfuse.trace.input", Value: o.text("input")}, trace.Attr{Key: "langfuse.trace.output", Value: o.text("output")})
		attrs = append(attrs, o.object("metadata").attrs("langfuse.trace.metadata.")...)
	}
	return present(attrs)
}

// langfuseObservation takes the trace t if it is at hand, and the span that stands for t if one was made.
func (r *Reader) langfuseObservation(o, t object, parent string) {
	const key = "langfuse.observation."
	span := trace.RawSpan{
		SpanID: spanID(o.text("id")), ParentID: cmp.Or(spanID(o.text("parent_observation_id")), parent),
		Name: o.text("name"), End: timeOf(o.get("end_time")),
		Attrs: trace.Attrs{
			{Key: key + "type", Value: strings.ToLower(o.text("type"))},
			{Key: key + "input", Value: o.text("input")},
			{Key: key + "output", Value: o.text("output")},
			{Key: key + "level", Value: o.text("level")},
			{Key: key + "status_message", Value: o.text("status_message")},
			{Key: key + "model.name", Value: o.text("model", "provided_model_name")},
			{Key: key + "completion_start_time", Value: o.text("completion_start_time")},
		},
	}
	if o.text("is_root_observation") == "true" { // its parent, if any, is a span that Langfuse never got
		span.ParentID = parent
	}
	// Langfuse writes zeros for what it does not know.
	if usage := o.object("usage_details"); len(usage.members) > 0 {
		span.Attrs = append(span.Attrs, trace.Attr{Key: key + "usage_details", Value: textOf(usage.source)})
	} else if usage := o.object("usage"); usage.get("total").Float() > 0 {
		span.Attrs = append(span.Attrs, trace.Attr{Key: key + "usage_details", Value: textOf(usage.source)})
	}
	if cost := cmp.Or(numberOf(o.object("cost_details").get("total")), numberOf(o.get("total_cost", "calculated_total_cost"))); cost != nil && *cost > 0 {
		span.Attrs = append(span.Attrs, trace.Attr{Key: "gen_ai.usage.cost", Value: strconv.FormatFloat(*cost, 'g', -1, 64)})
	}
	span.Attrs = slices.Concat(present(span.Attrs), o.object("metadata").attrs(key+"metadata."), langfuseFacts(o, o.text("trace_name"), false))
	if span.ParentID == "" {
		span.Attrs = append(langfuseFacts(t, t.text("name"), true), span.Attrs...)
	}
	r.addSpan(traceID(cmp.Or(o.text("trace_id"), t.text("id"))), span, o.get("start_time"))
}

func (r *Reader) langfuseScore(o object) { r.addFeedback(langfuseFeedback(o)) }

func langfuseFeedback(o object) (string, trace.Feedback) {
	f := newFeedback(o.text("name"), o.get("value"), o.text("source") == "ANNOTATION")
	if kind := o.text("data_type"); kind != "" && kind != "NUMERIC" && kind != "BOOLEAN" {
		f.Value, f.Label = nil, o.text("string_value", "value") // its number is a code, or a zero for none
	}
	f.Comment, f.Time = o.text("comment"), timeOf(o.get("timestamp", "created_at"))
	id, observation := o.text("trace_id"), o.text("observation_id")
	switch subject := o.object("subject"); subject.text("kind") {
	case "trace":
		id = subject.text("id")
	case "observation":
		id, observation = subject.text("trace_id"), subject.text("id")
	}
	f.SpanID = spanID(observation)
	return traceID(id), f
}

// LangfuseScore reads a score as Langfuse's SDKs send it. One that has no time of its own gets sent.
func LangfuseScore(score string, sent time.Time) (trace.Raw, error) {
	var r Reader
	id, f := langfuseFeedback(objectOf(gjson.Parse(score)))
	if f.Time.IsZero() {
		f.Time = sent
	}
	if r.addFeedback(id, f); len(r.errs) > 0 {
		return trace.Raw{}, r.errs[0]
	}
	return r.raws[0], nil
}
