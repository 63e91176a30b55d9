package history

import (
	"cmp"
	"errors"

	"github.com/tracegrade/tracegrade/trace"
)

// mlflowTrace reads what Trace.to_json() writes, in MLflow 2 or 3.
func (r *Reader) mlflowTrace(o object) {
	info, spans := o.object("info"), o.object("data").list("spans")
	if len(spans) == 0 {
		r.errs = append(r.errs, errors.New("an MLflow trace has no spans: export it with include_spans=True"))
		return
	}
	var id string
	for _, s := range spans {
		var span trace.RawSpan
		if id, span = readSpan(s); span.ParentID == "" {
			metadata := info.object("trace_metadata", "request_metadata")
			span.Attrs = append(span.Attrs, present(trace.Attrs{
				{Key: "mlflow.trace.session", Value: metadata.text("mlflow.trace.session")},
				{Key: "mlflow.trace.user", Value: metadata.text("mlflow.trace.user")},
			})...)
		}
		r.addSpan(id, span, s.get("start_time_unix_nano", "start_time"))
	}
	for _, a := range info.list("assessments") {
		// An expectation has no feedback, a judge that failed has no value, and one that a person overrode is not valid.
		if value := a.object("feedback").get("value"); value.Exists() && a.text("valid") != "false" {
			f := newFeedback(a.text("assessment_name", "name"), value, a.object("source").text("source_type") == "HUMAN")
			f.Value = cmp.Or(f.Value, map[string]*float64{"yes": new(1.0), "no": new(0.0)}[f.Label]) // as MLflow's own judges answer
			f.Comment, f.SpanID, f.Time = a.text("rationale"), spanID(a.text("span_id")), timeOf(a.get("last_update_time", "create_time"))
			r.addFeedback(id, f)
		}
	}
}
