package history

import (
	"cmp"
	"strings"
)

// phoenixAnnotation reads an annotation from Phoenix's API, or a row of its table. Its spans are read by otelSpan.
func (r *Reader) phoenixAnnotation(o object) {
	result := o.object("result")
	field := func(key string) string { return strings.Clone(cmp.Or(result.text(key), o.text("result."+key, key))) }
	score := result.get("score")
	if !score.Exists() {
		score = o.get("result.score", "score")
	}
	f := newFeedback(strings.Clone(o.text("annotation_name", "name")), score, o.text("annotator_kind") == "HUMAN")
	f.Label, f.Comment, f.Time = field("label"), field("explanation"), timeOf(o.get("updated_at", "created_at"))
	f.SpanID = spanID(o.text("span_id", "context.span_id"))
	if id := traceID(o.text("trace_id", "context.trace_id")); id != "" || f.SpanID == "" {
		r.addFeedback(id, f)
		return
	}
	r.unplaced = append(r.unplaced, spanScore{Feedback: f})
}
