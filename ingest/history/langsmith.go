package history

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
)

// maxRunDepth bounds how deep child_runs are followed.
const maxRunDepth = 100

// langsmithRun reads a run, and any runs inside it, as OpenInference's spans. A run's inputs and outputs
// are in LangChain's or the provider's shape, as they are there.
func (r *Reader) langsmithRun(o object, inTrace, parent string, depth int) {
	if depth > maxRunDepth {
		r.errs = append(r.errs, errors.New("child_runs nest more than 100 deep"))
		return
	}
	runID, extra := o.text("id", "run_id"), o.object("extra")
	metadata := extra.object("metadata")
	if !extra.has("metadata") {
		metadata = o.object("metadata", "custom_metadata")
	}
	span := trace.RawSpan{
		SpanID: spanID(runID), ParentID: spanID(cmp.Or(o.text("parent_run_id"), parent)), Name: o.text("name"),
		End: timeOf(o.get("end_time")), Failed: o.has("error") || o.text("status") == "error", StatusMessage: o.text("error"),
		Attrs: trace.Attrs{
			{Key: "openinference.span.kind", Value: strings.ToUpper(o.text("run_type"))},
			{Key: "input.value", Value: unwrapped(o.get("inputs"), "input")},
			{Key: "output.value", Value: unwrapped(o.get("outputs"), "output")},
			{Key: "session.id", Value: metadata.text("thread_id", "session_id", "conversation_id")}, // a run's own session_id is its project
			{Key: "user.id", Value: metadata.text("user_id")},
		},
	}
	switch o.text("run_type") {
	case "llm":
		span.Attrs = append(span.Attrs, langsmithCall(o, metadata)...)
	case "tool":
		span.Attrs = append(span.Attrs, trace.Attr{Key: "tool.name", Value: span.Name}, trace.Attr{Key: "tool.id", Value: extra.text("tool_call_id")})
	}
	if span.ParentID == "" {
		span.Attrs = append(span.Attrs, metadata.attrs("langsmith.metadata.")...)
		span.Attrs = append(span.Attrs, trace.Attr{Key: "tag.tags", Value: unpacked(o.get("tags")).Raw})
		inTrace = runID
	} else {
		span.Attrs = append(span.Attrs, trace.Attr{Key: "langsmith.metadata.langgraph_node", Value: metadata.text("langgraph_node")})
	}
	span.Attrs = present(span.Attrs)
	inTrace = cmp.Or(o.text("trace_id"), inTrace)
	id := traceID(inTrace)
	r.remember(id, span.SpanID)
	r.addSpan(id, span, o.get("start_time"))

	for name, stats := range o.object("feedback_stats").source.All() {
		value := stats.Get("avg")
		if labels := stats.Get("values.@keys").Array(); numberOf(value) == nil && len(labels) == 1 {
			value = labels[0]
		}
		if f := newFeedback(strings.Clone(name.Str), value, false); f.Value != nil || f.Label != "" {
			f.SpanID, f.Time, f.Comment = span.SpanID, span.End, strings.Clone(stats.Get("comments.0").Str)
			r.unplaced = append(r.unplaced, spanScore{Feedback: f, isSummary: true})
		}
	}
	for _, child := range o.list("child_runs") {
		r.langsmithRun(child, inTrace, runID, depth+1)
	}
}

// unwrapped takes off the one key that LangSmith puts around a value that is no object.
func unwrapped(v gjson.Result, key string) string {
	if o := objectOf(v); o.source.IsObject() && len(o.source.Map()) == 1 && o.source.Get(key).Exists() {
		return o.text(key)
	}
	return textOf(unpacked(v))
}

// langsmithCall reads the counts that the service adds to a run, or else those that the SDK sent.
func langsmithCall(o, metadata object) trace.Attrs {
	usage := o.object("outputs").object("usage_metadata")
	if !usage.has("input_tokens") {
		usage = metadata.object("usage_metadata")
	}
	parameters := o.object("extra").object("invocation_params")
	detail := func(ofRun, ofUsage, key string) string {
		return cmp.Or(o.object(ofRun).text(key), usage.object(ofUsage).text(key))
	}
	count := func(ofRun, ofUsage string) string { // the service writes 0 for a count that it lacks
		if o.get(ofRun).Float() > 0 {
			return o.text(ofRun)
		}
		return usage.text(ofUsage)
	}
	return trace.Attrs{
		{Key: "llm.model_name", Value: cmp.Or(metadata.text("ls_model_name"), parameters.text("model", "model_name"))},
		{Key: "gen_ai.request.service_tier", Value: parameters.text("service_tier")},
		{Key: "gen_ai.tool.definitions", Value: parameters.text("tools")},
		{Key: "llm.token_count.prompt", Value: count("prompt_tokens", "input_tokens")},
		{Key: "llm.token_count.completion", Value: count("completion_tokens", "output_tokens")},
		{Key: "llm.token_count.prompt_details.cache_read", Value: detail("prompt_token_details", "input_token_details", "cache_read")},
		{Key: "llm.token_count.prompt_details.cache_write", Value: detail("prompt_token_details", "input_token_details", "cache_creation")},
		{Key: "llm.token_count.completion_details.reasoning", Value: detail("completion_token_details", "output_token_details", "reasoning")},
		{Key: "llm.cost.total", Value: count("total_cost", "total_cost")},
	}
}

func (r *Reader) langsmithFeedback(o object) {
	f := newFeedback(strings.Clone(o.text("key")), o.get("score", "value"), o.object("feedback_source").text("type") == "app")
	if o.has("score") {
		f.Label = o.text("value")
	}
	f.Label, f.Comment = strings.Clone(f.Label), strings.Clone(o.text("comment"))
	f.SpanID, f.Time = spanID(o.text("run_id")), timeOf(o.get("modified_at", "created_at"))
	if r.scored == nil {
		r.scored = map[[2]string]bool{}
	}
	r.scored[[2]string{f.SpanID, f.Name}] = true
	if o.has("trace_id") {
		r.addFeedback(traceID(o.text("trace_id")), f)
		return
	}
	r.unplaced = append(r.unplaced, spanScore{Feedback: f, traceIfRoot: traceID(o.text("run_id"))})
}
