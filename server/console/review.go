package console

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/review"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server/api/params"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// reviewQueue names one queue: a scorer's traces to label, or a dataset's cases to approve.
type reviewQueue struct {
	Scorer  string `json:"scorer"`
	Second  bool   `json:"second"`
	Dataset string `json:"dataset"`
	trace.Scope
	request.Caller
}

func (q reviewQueue) traces() review.Traces {
	return review.Traces{Scorer: q.Scorer, Second: q.Second, Scope: q.Scope, Caller: q.Caller}
}

func (q reviewQueue) name() string {
	if q.Scorer == "" {
		return "dataset/" + q.Dataset
	}
	return q.traces().Name()
}

// reviewRequest asks for an item of a queue. Each item has its own address, so that Back and reloading
// show the same one again. With none, the browser is sent on to the next.
type reviewRequest struct {
	reviewQueue
	Item     string `json:"item"` // a trace or a case
	Whole    bool   `json:"whole"`
	Answered string `json:"answered"` // the item before
}

type reviewView struct {
	frame
	reviewRequest
	Queues []choice
	Left   review.Next // when there is no item, why not
	Lapsed bool        // the item is no longer the caller's
	Gone   bool        // the item is no longer stored
	Random bool

	// Addresses: of the queue, where an answer leads, and of this item with nothing cut.
	Queue, Again, ShowAll string
	Fields                url.Values // name the queue in a form

	Info     *status.ScorerInfo
	Choices  []quality.Choice
	Run      *run          // laid out with no scores, so that nothing on the page gives the verdict away
	Inputs   []judge.Input // that the config names, which may be nowhere in the conversation
	LeftOut  int           // traces of a long conversation that the scorer did not read either
	Mine     *store.Label
	Previous *answer

	Case, PreviousCase *shownCase
}

// answer is a person's label beside the verdict that was hidden from them.
type answer struct {
	store.Label
	Score *trace.Score
}

func (c *console) review(ctx context.Context, req reviewRequest) (*reviewView, error) {
	v := &reviewView{frame: frame{Title: "Review", Section: "review", template: "review"}, reviewRequest: req}
	if err := c.listQueues(ctx, v); err != nil || v.Scorer == "" && v.Dataset == "" {
		return v, err
	}
	if v.Item == "" {
		var err error
		if v.Left, err = c.takeNext(ctx, v.reviewQueue); err != nil {
			return nil, err
		}
		if v.Item = v.Left.ID; v.Item != "" {
			return nil, redirect(address("/review", v.reviewRequest))
		}
	}
	v.Queue, v.Fields = address("/review", v.reviewQueue), params.Encode(v.reviewQueue)
	v.Again = address("/review", reviewRequest{reviewQueue: v.reviewQueue, Answered: v.Item})
	v.ShowAll = address("/review", reviewRequest{reviewQueue: v.reviewQueue, Item: v.Item, Whole: true})
	if v.Scorer != "" {
		return v, c.reviewTrace(ctx, v)
	}
	return v, c.reviewCase(ctx, v)
}

// listQueues makes a tab for each queue, and chooses the first if the request names none.
func (c *console) listQueues(ctx context.Context, v *reviewView) error {
	scorers, err := c.backend.Status.ListScorers(ctx, everything)
	if err != nil {
		return err
	}
	sets, err := c.backend.Datasets.Datasets(ctx, everything)
	add := func(text string, queue reviewQueue) {
		if v.Scorer == "" && v.Dataset == "" {
			v.Scorer, v.Dataset = queue.Scorer, queue.Dataset
		}
		queue.Scope = v.Scope
		v.Queues = append(v.Queues, choice{Text: text, Link: address("/review", queue), Current: queue.Scorer == v.Scorer && queue.Dataset == v.Dataset})
	}
	for _, d := range sets.Items {
		if d.Pending > 0 || d.Name == v.Dataset {
			add(fmt.Sprintf("%s (%d to approve)", d.Name, d.Pending), reviewQueue{Dataset: d.Name})
		}
	}
	for _, rules := range []bool{false, true} { // judges gain the most from labels
		for _, s := range scorers.Items {
			if (s.Kind == "rule") == rules && s.Off == "" {
				add(s.Name, reviewQueue{Scorer: s.Name})
			}
			if s.Name == v.Scorer {
				v.Info = &s
			}
		}
	}
	return err
}

// takeNext gives the caller an item. A viewer, who cannot answer, is shown the first and holds none.
func (c *console) takeNext(ctx context.Context, q reviewQueue) (review.Next, error) {
	var waiting []string
	var err error
	if q.Scorer != "" {
		waiting, err = c.backend.Review.WaitingIDs(ctx, q.traces())
	} else {
		waiting, err = c.backend.Datasets.CaseIDs(ctx, catalog.CasesRequest{Name: q.Dataset, Status: string(datasets.Pending), CaseScope: catalog.CaseScope(q.Scope)})
	}
	switch {
	case err != nil || len(waiting) == 0:
		return review.Next{}, err
	case !q.CanReview:
		return review.Next{ID: waiting[0]}, nil
	}
	return c.backend.Review.Take(ctx, q.name(), q.Caller, waiting)
}

// checkHold marks an item that waits for an answer, but not for the caller's.
func (c *console) checkHold(ctx context.Context, v *reviewView) error {
	if !v.Caller.CanReview {
		return nil
	}
	theirs, err := c.backend.Review.Resume(ctx, v.name(), v.Caller, v.Item)
	v.Lapsed = !theirs
	return err
}

func (c *console) reviewTrace(ctx context.Context, v *reviewView) error {
	scorer, err := c.backend.Scorers().Named(v.Scorer)
	if err != nil {
		return err
	}
	v.Random, v.Choices = v.traces().Random(), namedChoices(scorer)
	if v.Previous, err = c.answer(ctx, v.reviewQueue, v.Answered); err != nil || v.Item == "" {
		return err
	}
	scored, err := c.backend.Traces.Trace(ctx, search.TraceRef{TraceID: v.Item})
	if err != nil {
		v.Gone = true
		return ignoreNotFound(err)
	}
	if v.Mine, err = c.ownLabel(ctx, v.reviewQueue, v.Item); err != nil {
		return err
	}
	if !v.IsAnswered() {
		if err := c.checkHold(ctx, v); err != nil {
			return err
		}
	}
	judged := scored.Trace
	if scorer.Level == trace.LevelSession {
		if judged, v.LeftOut, err = c.backend.Traces.AsJudged(ctx, judged); err != nil {
			return err
		}
	}
	v.Run = newRun(judged, nil, v.Whole)
	if scorer.Judge != nil && len(scorer.Config.Judge.Inputs) > 0 && scorer.Level != trace.LevelSpan {
		for _, in := range scorer.Judge.Inputs(expr.Vars{Trace: judged}) {
			v.Inputs = append(v.Inputs, judge.Input{Name: in.Name, Text: v.Run.detail(in.Text)})
		}
	}
	for i, step := range v.Run.Steps {
		v.Run.Steps[i].Judged = slices.ContainsFunc(scored.Scores, func(s trace.Score) bool { return s.Scorer == v.Scorer && s.Target == step.SpanID })
	}
	return nil
}

// IsAnswered reports whether the caller has labelled the trace in this queue. A label that they gave on
// its own page is no answer for the random sample.
func (v *reviewView) IsAnswered() bool { return v.Mine != nil && (v.Mine.Random || !v.Random) }

func (c *console) ownLabel(ctx context.Context, q reviewQueue, traceID string) (*store.Label, error) {
	labels, err := c.backend.Quality.Labels(ctx, quality.LabelsRequest{TraceID: traceID, Scorer: q.Scorer, Author: q.Author})
	if i := slices.IndexFunc(labels.Items, func(l store.Label) bool { return !l.Settles }); i >= 0 {
		return &labels.Items[i], nil
	}
	return nil, err
}

// answer returns nil unless the caller has labelled the trace.
func (c *console) answer(ctx context.Context, q reviewQueue, traceID string) (*answer, error) {
	if traceID == "" {
		return nil, nil
	}
	label, err := c.ownLabel(ctx, q, traceID)
	if label == nil {
		return nil, err
	}
	scored, err := c.backend.Traces.Trace(ctx, search.TraceRef{TraceID: traceID})
	for _, s := range trace.LatestScores(scored.Scores) {
		if s.Scorer == q.Scorer && s.Status == trace.OK {
			return &answer{*label, &s}, nil
		}
	}
	return &answer{Label: *label}, ignoreNotFound(err)
}

func (c *console) reviewCase(ctx context.Context, v *reviewView) (err error) {
	if v.Answered != "" {
		before, err := c.showCase(ctx, catalog.CaseRequest{Name: v.Dataset, CaseID: v.Answered})
		if ignoreNotFound(err) != nil {
			return err
		}
		if err == nil && before.Status != datasets.Pending && len(before.History) > 0 && before.History[0].Author == v.Author {
			v.PreviousCase = before
		}
	}
	if v.Item == "" {
		return nil
	}
	if v.Case, err = c.showCase(ctx, catalog.CaseRequest{Name: v.Dataset, CaseID: v.Item}); err != nil {
		v.Gone = true
		return ignoreNotFound(err)
	}
	if v.Case.Status != datasets.Pending {
		return nil
	}
	return c.checkHold(ctx, v)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, request.ErrNotFound) {
		return nil
	}
	return err
}
