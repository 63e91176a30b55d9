package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/review"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// reviewRequest names one queue: a scorer's random sample to label, or a dataset's cases to approve.
type reviewRequest struct {
	Scorer   string `json:"scorer"`
	Dataset  string `json:"dataset"`
	Skip     int    `json:"skip"`
	Whole    bool   `json:"whole"`
	Answered string `json:"answered"` // the trace that was labelled just before
}

type reviewView struct {
	frame
	Queues      []choice
	Again, Skip string // where an answer leads, and where giving none does
	Skipped     int

	Scorer   *status.ScorerInfo
	Run      *run // laid out with no scores, so that nothing on the page gives the verdict away
	Previous *answer

	Dataset string
	Case    *shownCase
}

// answer is a person's label beside the verdict that was hidden from them.
type answer struct {
	TraceID string
	Human   string
	Score   trace.Score
}

func (c *console) review(ctx context.Context, req reviewRequest) (*reviewView, error) {
	scorers, err := c.backend.Status.ListScorers(ctx, everything)
	if err != nil {
		return nil, err
	}
	sets, err := c.backend.Datasets.Datasets(ctx, everything)
	if err != nil {
		return nil, err
	}
	v := &reviewView{frame: frame{Title: "Review", Section: "review", template: "review"}, Skipped: req.Skip}
	add := func(text string, queue reviewRequest) {
		if req.Scorer == "" && req.Dataset == "" {
			req.Scorer, req.Dataset = queue.Scorer, queue.Dataset
		}
		v.Queues = append(v.Queues, choice{Text: text, Link: address("/review", queue), Current: queue.Scorer == req.Scorer && queue.Dataset == req.Dataset})
	}
	for _, d := range sets.Items {
		if d.Pending > 0 || d.Name == req.Dataset {
			add(fmt.Sprintf("%s (%d to approve)", d.Name, d.Pending), reviewRequest{Dataset: d.Name})
		}
	}
	for _, rules := range []bool{false, true} { // judges gain the most from labels
		for _, s := range scorers.Items {
			if (s.Kind == "rule") == rules && s.Off == "" {
				add(s.Name, reviewRequest{Scorer: s.Name})
			}
			if s.Name == req.Scorer {
				v.Scorer = &s
			}
		}
	}
	v.Skip = address("/review", reviewRequest{Scorer: req.Scorer, Dataset: req.Dataset, Skip: req.Skip + 1})
	next := request.Paging{Limit: 1, Cursor: strconv.Itoa(req.Skip)}
	switch {
	case req.Scorer != "":
		err = c.nextTrace(ctx, v, req, next)
	case req.Dataset != "":
		var page request.Page[catalog.Case]
		page, err = c.backend.Datasets.Cases(ctx, catalog.CasesRequest{Name: req.Dataset, Status: string(datasets.Pending), Paging: next})
		if v.Dataset, v.Again = req.Dataset, address("/review", req); len(page.Items) > 0 {
			v.Case = showCase(req.Dataset, page.Items[0])
		}
	}
	return v, err
}

func (c *console) nextTrace(ctx context.Context, v *reviewView, req reviewRequest, next request.Paging) error {
	queue, err := c.backend.Review.Queue(ctx, review.QueueRequest{Traces: review.Traces{Scorer: req.Scorer}, Paging: next})
	if err != nil {
		return err
	}
	if req.Answered != "" {
		if v.Previous, err = c.answer(ctx, req.Scorer, req.Answered); err != nil {
			return err
		}
	}
	if len(queue.Items) == 0 {
		return nil
	}
	id := queue.Items[0].TraceID
	scored, err := c.backend.Traces.Trace(ctx, search.TraceRef{TraceID: id})
	if err != nil {
		return err
	}
	v.Run = newRun(scored.Trace, nil, req.Whole)
	v.Again = address("/review", reviewRequest{Scorer: req.Scorer, Skip: req.Skip, Answered: id})
	return nil
}

// answer returns nil unless the trace has both a label and a verdict.
func (c *console) answer(ctx context.Context, scorer, traceID string) (*answer, error) {
	labels, err := c.backend.Quality.Labels(ctx, quality.LabelsRequest{TraceID: traceID, Paging: everything})
	label := slices.IndexFunc(labels.Items, func(l store.Label) bool { return l.Scorer == scorer })
	if err != nil || label < 0 {
		return nil, err
	}
	scored, err := c.backend.Traces.Trace(ctx, search.TraceRef{TraceID: traceID})
	for _, s := range trace.LatestScores(scored.Scores) {
		if s.Scorer == scorer && s.Status == trace.OK {
			return &answer{TraceID: traceID, Human: passOrFail(labels.Items[label].Passed), Score: s}, nil
		}
	}
	return nil, err
}
