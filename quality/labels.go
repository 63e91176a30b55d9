package quality

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Limits of one call to AddLabels.
const (
	MaxLabels       = 5000
	MaxLabelComment = 4096 // bytes
)

// NewLabel is a person's answer to a scorer's question about a trace.
type NewLabel struct {
	TraceID string `json:"trace_id"`
	Scorer  string `json:"scorer"`
	Passed  *bool  `json:"passed"`
	Random  bool   `json:"random,omitzero" doc:"The trace came from the review queue, or was chosen by chance alone. Only such labels correct a rate."`
	Comment string `json:"comment,omitzero"`
}

// AddLabelsRequest stores labels. The last for a scorer and trace replaces any before it.
type AddLabelsRequest struct {
	Labels []NewLabel `json:"labels" doc:"At most 5000."`
}

// AddedLabels says what became of the labels.
type AddedLabels struct {
	Stored  int `json:"stored"`
	Unknown int `json:"unknown_traces" doc:"Traces that are not stored. Their labels are kept, and count once they arrive."`
}

// AddLabels stores all the labels or none.
func (rep *Reporter) AddLabels(ctx context.Context, req AddLabelsRequest) (AddedLabels, error) {
	if len(req.Labels) == 0 || len(req.Labels) > MaxLabels {
		return AddedLabels{}, request.Invalidf("labels must hold from 1 to %d labels, not %d", MaxLabels, len(req.Labels))
	}
	set := rep.Scorers()
	labels, traces := map[[2]string]store.Label{}, map[string]bool{}
	for i, l := range req.Labels {
		id := trace.CanonicalID(l.TraceID)
		if !trace.IsID(id) {
			return AddedLabels{}, request.Invalidf("labels[%d]: %.60q is not a trace id of 32 hexadecimal digits", i, l.TraceID)
		}
		if _, err := set.Named(l.Scorer); err != nil {
			return AddedLabels{}, request.Invalidf("the label for trace %s: %s", id, err.Error())
		}
		if l.Passed == nil {
			return AddedLabels{}, request.Invalidf("the label for trace %s: passed must be true or false", id)
		}
		if len(l.Comment) > MaxLabelComment {
			return AddedLabels{}, request.Invalidf("the label for trace %s: the comment is over the limit of %d bytes", id, MaxLabelComment)
		}
		// A comment may quote the trace, so it is stored as the trace's text would be.
		switch set.Config.Privacy.Store {
		case config.StoreRedacted:
			l.Comment = set.Config.Redactor.Always().Text(id, l.Comment)
		case config.StoreNone:
			l.Comment = ""
		}
		key := [2]string{l.Scorer, id}
		labels[key] = store.Label{TraceID: id, Scorer: l.Scorer, Passed: *l.Passed, Random: l.Random || labels[key].Random, Comment: l.Comment}
		traces[id] = true
	}
	unknown, err := rep.Store.UnknownTraces(ctx, slices.Collect(maps.Keys(traces)))
	if err != nil {
		return AddedLabels{}, err
	}
	return AddedLabels{Stored: len(labels), Unknown: unknown}, rep.Store.WriteLabels(ctx, slices.Collect(maps.Values(labels)))
}

// LabelsRequest asks for the labels of one trace.
type LabelsRequest struct {
	TraceID string `json:"trace_id"`
	request.Paging
}

// Labels lists a trace's labels in order of scorer.
func (rep *Reporter) Labels(ctx context.Context, req LabelsRequest) (request.Page[store.Label], error) {
	labels, err := rep.Store.Labels(ctx, trace.CanonicalID(req.TraceID))
	if err != nil {
		return request.Page[store.Label]{}, err
	}
	return request.PageOf(labels, req.Paging)
}

// ReviewRequest asks for traces to label. With no since it draws from all time.
type ReviewRequest struct {
	Scorer string `json:"scorer"`
	request.Period
	request.Paging
}

// ReviewQueue lists the next traces of a scorer's random sample, without their verdicts. Label them in
// order, with Random set: each then leaves the queue.
func (rep *Reporter) ReviewQueue(ctx context.Context, req ReviewRequest) (request.Page[trace.Ref], error) {
	s, err := rep.Scorers().Named(req.Scorer)
	if err != nil {
		return request.Page[trace.Ref]{}, err
	}
	period, err := req.Resolve(time.Now(), request.AllTime)
	if err != nil {
		return request.Page[trace.Ref]{}, err
	}
	refs, err := rep.Store.ReviewSample(ctx, store.VerdictQuery{Period: period, Scorer: s.Name, Version: s.Version}, request.MaxPageSize)
	if err != nil {
		return request.Page[trace.Ref]{}, err
	}
	return request.PageOf(refs, req.Paging)
}
