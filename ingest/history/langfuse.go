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
func (r *Reader) langfuseTrace(t, download object) {
	// A download has each observation beside the trace, and again in it without its content. A list of
	// traces has only their ids.
	records := func(key string) []object {
		list := download.list(key)
		if len(list) == 0 {
			list = t.list(key)
		}
		return slices.DeleteFunc(list, func(o object) bool { return !o.has("id") })
	}
	id, metadata := t.text("id"), t.object("metadata")
	summary := trace.RawSpan{
		SpanID: spanID("trace " + id), Name: t.text("name"), Scope: trace.ScopeSummary,
		End: timeOf(t.get("timestamp")).Add(time.Duration(t.get("latency").Float() * float64(time.Second))),
		Attrs: slices.Concat(langfuseFacts(t, t.text("name")), ownMetadata(metadata, "langfuse.trace.metadata."), present(trace.Attrs{
			{Key: "langfuse.trace.input", Value: langfuseContent(t, "input")},
			{Key: "langfuse.trace.output", Value: langfuseContent(t, "output")},
		})),
		Resource: metadata.object("resource_attributes").attrs(""),
	}
	for _, o := range records("observations") {
		r.langfuseObservation(o, id)
	}
	r.addSpan(traceID(id), summary, t.get("timestamp"))
	for _, score := range records("scores") {
		r.langfuseScore(score)
	}
}

// langfuseFacts reads what a trace, or an observation that repeats its trace's fields, says of the whole run.
func langfuseFacts(o object, name string) trace.Attrs {
	return present(trace.Attrs{
		{Key: "langfuse.trace.name", Value: name},
		{Key: "langfuse.session.id", Value: o.text("session_id")},
		{Key: "langfuse.user.id", Value: o.text("user_id")},
		{Key: "langfuse.environment", Value: o.text("environment")},
		{Key: "langfuse.release", Value: o.text("release")},
		{Key: "langfuse.version", Value: o.text("version")},
		{Key: "langfuse.trace.tags", Value: o.text("tags", "trace_tags")},
	})
}

// langfuseContent reads an input or an output, which Langfuse's UI encodes as JSON once too often.
func langfuseContent(o object, key string) string {
	text := o.text(key)
	if strings.HasPrefix(text, `"`) && gjson.Valid(text) {
		return gjson.Parse(text).Str
	}
	return text
}

// ownMetadata leaves out the members in which Langfuse keeps the span that it received.
func ownMetadata(metadata object, prefix string) trace.Attrs {
	return slices.DeleteFunc(metadata.attrs(prefix), func(a trace.Attr) bool {
		return slices.Contains([]string{"attributes", "resourceAttributes", "scope"}, a.Key[len(prefix):])
	})
}

// langfuseObservation takes the id of the trace that the observation was found in, if any.
func (r *Reader) langfuseObservation(o object, inTrace string) {
	const key = "langfuse.observation."
	metadata := o.object("metadata")
	span := trace.RawSpan{
		SpanID: spanID(o.text("id")), ParentID: spanID(o.text("parent_observation_id")),
		Name: o.text("name"), End: timeOf(o.get("end_time")),
		Scope: metadata.object("scope").text("name"), Resource: metadata.object("resource_attributes").attrs(""),
		Attrs: trace.Attrs{
			{Key: key + "type", Value: strings.ToLower(o.text("type"))},
			{Key: key + "input", Value: langfuseContent(o, "input")},
			{Key: key + "output", Value: langfuseContent(o, "output")},
			{Key: key + "level", Value: o.text("level")},
			{Key: key + "status_message", Value: o.text("status_message")},
			{Key: key + "model.name", Value: o.text("model", "provided_model_name")},
			{Key: key + "model.parameters", Value: o.text("model_parameters")},
			{Key: key + "completion_start_time", Value: o.text("completion_start_time")},
		},
	}
	if o.text("is_root_observation") == "true" { // its parent, if any, is a span that Langfuse never got
		span.ParentID = ""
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
	// The attributes that another library sent have much that Langfuse did not read, such as a tool's name and id.
	span.Attrs = slices.Concat(present(span.Attrs), langfuseFacts(o, o.text("trace_name")),
		ownMetadata(metadata, key+"metadata."), metadata.object("attributes").attrs(""))
	r.addSpan(traceID(cmp.Or(o.text("trace_id"), inTrace)), span, o.get("start_time"))
}

func (r *Reader) langfuseScore(o object) {
	id, f := langfuseFeedback(o)
	r.addFeedback(id, f, scoreVersion(o, timeOf(o.get("updated_at")))...)
}

// scoreVersion marks a score so that a later one with its id replaces it, as in Langfuse.
func scoreVersion(score object, sent time.Time) trace.Attrs {
	if score.text("id") == "" {
		return nil
	}
	return trace.Attrs{
		{Key: trace.AttrFeedbackID, Value: spanID("score " + score.text("id"))}, // a hash, which redaction leaves alone
		{Key: trace.AttrFeedbackSent, Value: sent.UTC().Format(time.RFC3339Nano)},
	}
}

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
	o := objectOf(gjson.Parse(score))
	id, f := langfuseFeedback(o)
	if f.Time.IsZero() {
		f.Time = sent
	}
	if r.addFeedback(id, f, scoreVersion(o, time.Now())...); len(r.errs) > 0 {
		return trace.Raw{}, r.errs[0]
	}
	return r.raws[0], nil
}
