package catalog

import (
	"context"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace"
)

// addLabels gives traces the failing labels that a dataset promotes, as feedback.
func (cat *Catalog) addLabels(ctx context.Context, d *datasets.Dataset, scored []trace.Scored) error {
	if len(d.Config.Labels) == 0 {
		return nil
	}
	labels, err := cat.Store.FailingLabels(ctx, d.Config.Labels, convert(scored, func(s trace.Scored) string { return s.Trace.TraceID }))
	byTrace := map[string][]trace.Feedback{}
	for _, l := range labels {
		byTrace[l.TraceID] = append(byTrace[l.TraceID], datasets.FailingLabel(l.Scorer, l.Comment, l.Time))
	}
	for _, s := range scored {
		s.Trace.Feedback = append(s.Trace.Feedback, byTrace[s.Trace.TraceID]...)
	}
	return err
}
