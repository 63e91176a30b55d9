package trace

import (
	"slices"
	"strconv"
)

// Record returns the evaluation event that carries the feedback to its trace.
func (f Feedback) Record() Record {
	var value string
	if f.Value != nil {
		value = strconv.FormatFloat(*f.Value, 'g', -1, 64)
	}
	attrs := slices.DeleteFunc(Attrs{
		{Key: "gen_ai.evaluation.name", Value: f.Name},
		{Key: "gen_ai.evaluation.score.value", Value: value},
		{Key: "gen_ai.evaluation.score.label", Value: f.Label},
		{Key: "gen_ai.evaluation.explanation", Value: f.Comment},
		{Key: AttrFeedbackSource, Value: f.Source},
	}, func(a Attr) bool { return a.Value == "" })
	return Record{SpanID: f.SpanID, Time: f.Time, Name: EventEvaluation, Attrs: attrs}
}
