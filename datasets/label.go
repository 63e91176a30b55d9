package datasets

import (
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

const labelSource, labelPrefix = "reviewer", "label:"

// FailingLabel is a person's label of a trace as failing a scorer, in the form in which promotion and a case hold it.
func FailingLabel(scorer, comment string, at time.Time) trace.Feedback {
	return trace.Feedback{Name: labelPrefix + scorer, Value: new(0.0), Comment: comment, Source: labelSource, Time: at.UTC()}
}

// IsLabel reports whether FailingLabel made the feedback.
func IsLabel(f trace.Feedback) bool { return f.Source == labelSource }

// LabelledScorer returns the scorer that a FailingLabel is for, and "" for any other feedback.
func LabelledScorer(f trace.Feedback) string {
	if !IsLabel(f) {
		return ""
	}
	return strings.TrimPrefix(f.Name, labelPrefix)
}

// labelledScorers returns the scorers that people say the trace fails.
func labelledScorers(t *trace.Trace) []string {
	var names []string
	for _, f := range t.Feedback {
		if IsLabel(f) {
			names = append(names, LabelledScorer(f))
		}
	}
	return names
}
