package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	problemsOnOverview = 5
	problemsOnPage     = 100
)

// problemRow is a problem in a list.
type problemRow struct {
	problems.Problem
	Link  string
	Spark []box // its share over time, against its own highest
}

type problemsRequest struct {
	request.Period
	trace.Scope
	Scorer string `json:"scorer"`
	Status string `json:"status"`
	Limit  int    `json:"limit"`
}

type problemsView struct {
	frame
	window
	Problems          []problemRow
	Total             int64
	Statuses, Scorers []choice
	More              string
}

// problemSlice is the traffic of the window.
func (w window) problemSlice() problems.Slice {
	return problems.Slice{Period: w.period, Scope: w.Scope}
}

// periodTabs leads to the same page over other periods. link gives its address for one.
func (w *window) periodTabs(link func(request.Period) string) {
	for i, since := range periodKey {
		w.Periods[i].Link = link(request.Period{Since: since})
	}
}

// largestProblems returns the rows of a list, and how many problems match in all.
func (c *console) largestProblems(ctx context.Context, w window, req problems.ListRequest) ([]problemRow, int64, error) {
	req.Slice = w.problemSlice()
	list, err := c.backend.Problems.List(ctx, req)
	var rows []problemRow
	for _, p := range list.Items {
		rows = append(rows, problemRow{p, problemLink(p.ID, w), spark(p.Points, time.Duration(list.StepSeconds)*time.Second)})
	}
	return rows, list.Total, err
}

func problemLink(id string, w window) string {
	return address("/problems/{id}", problemRequest{ID: id, Period: w.Period, Scope: w.Scope})
}

// stepsOf is a timeline with a problem's own steps.
func stepsOf(points []problems.Point, step time.Duration) timeline {
	first, last := points[0].Time, points[len(points)-1].Time
	return timeline{from: first, step: step, buckets: int(last.Sub(first)/step) + 1}
}

func spark(points []problems.Point, step time.Duration) (bars []box) {
	if len(points) < 2 {
		return nil
	}
	highest, tl := slices.MaxFunc(points, func(a, b problems.Point) int { return cmp.Compare(a.Share, b.Share) }).Share, stepsOf(points, step)
	for _, p := range points {
		height := 4.0 // a step with no failure is still seen to have had verdicts
		if p.Share > 0 {
			height = max(10, 100*p.Share/highest)
		}
		bars = append(bars, box{X: tl.x(float64(p.Time.Sub(tl.from) / step)), Y: 100 - height, Width: tl.x(0.75), Height: height})
	}
	return bars
}

func (c *console) problems(ctx context.Context, req problemsRequest) (*problemsView, error) {
	w, err := c.window(ctx, "/problems", figuresRequest{Period: req.Period, Scope: req.Scope})
	if err != nil {
		return nil, err
	}
	req.Period, req.Status = w.Period, cmp.Or(req.Status, problems.Active)
	with := func(change func(*problemsRequest)) string {
		other := req
		other.Limit = 0
		change(&other)
		return address("/problems", other)
	}
	w.periodTabs(func(p request.Period) string { return with(func(r *problemsRequest) { r.Period = p }) })
	v := &problemsView{frame: frame{Title: "Problems", Section: "problems", template: "problems"}, window: w}
	for _, status := range []string{problems.Active, store.ProblemRegressed, store.ProblemResolved, store.ProblemMuted} {
		v.Statuses = append(v.Statuses, choice{Text: status, Current: status == req.Status, Link: with(func(r *problemsRequest) { r.Status = status })})
	}
	for _, name := range append([]string{""}, c.backend.Scorers().Config.ScorerNames()...) {
		v.Scorers = append(v.Scorers, choice{Text: cmp.Or(name, "All scorers"), Current: name == req.Scorer, Link: with(func(r *problemsRequest) { r.Scorer = name })})
	}
	v.Problems, v.Total, err = c.largestProblems(ctx, w, problems.ListRequest{Scorer: req.Scorer, Status: req.Status, Limit: cmp.Or(req.Limit, problemsOnPage)})
	if v.Total > int64(len(v.Problems)) && len(v.Problems) < request.MaxPageSize {
		v.More = with(func(r *problemsRequest) { r.Limit = request.MaxPageSize })
	}
	return v, err
}

type problemRequest struct {
	ID string `json:"id"`
	request.Period
	trace.Scope
	Examples int `json:"examples"`
}

type problemView struct {
	frame
	window
	problems.Detail
	Chart        *chart
	Others       []choice // the scorer's other problems, to merge into this one
	MoreExamples string
}

func (c *console) problem(ctx context.Context, req problemRequest) (*problemView, error) {
	req.Since = cmp.Or(req.Since, request.AllTime)
	w, err := c.window(ctx, "/problems", figuresRequest{Period: req.Period, Scope: req.Scope})
	if err != nil {
		return nil, err
	}
	var d problems.Detail
	var others []problems.Heading
	var g errgroup.Group
	into(ctx, &g, &d, c.backend.Problems.Show, problems.ShowRequest{ID: req.ID, Slice: w.problemSlice(), Examples: req.Examples})
	g.Go(func() (err error) {
		others, err = c.backend.Problems.Siblings(ctx, req.ID, problemsOnPage)
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	w.periodTabs(func(p request.Period) string {
		return address("/problems/{id}", problemRequest{ID: d.ID, Period: p, Scope: req.Scope})
	})
	v := &problemView{frame: frame{Title: snip(60, d.Title), Section: "problems", template: "problem"}, window: w, Detail: d}
	if len(d.Points) > 0 {
		w.timeline = stepsOf(d.Points, time.Duration(d.StepSeconds)*time.Second)
		share, failing := series{Name: "Share", Tone: "fail"}, w.traces()
		for _, p := range d.Points {
			share.set(w.timeline, p.Time, point{value: p.Share, note: ", " + format.Plural(p.Failures, "failure")})
		}
		failing.Scorer, failing.Failed = d.Scorer, true
		v.Chart = w.plot("Share of the problem over time", format.Percent, failing).bars(share)
	}
	if req.Examples == 0 && d.Failures > int64(len(d.Examples)) {
		req.Examples = 50
		v.MoreExamples = address("/problems/{id}", req) + "#examples"
	}
	for _, other := range others {
		v.Others = append(v.Others, choice{Value: other.ID, Text: snip(90, other.Title)})
	}
	return v, nil
}

func (c *console) editProblem(ctx context.Context, req problems.EditRequest) (string, error) {
	edited, err := c.backend.Problems.Edit(ctx, req)
	return address("/problems/{id}", problemRequest{ID: edited.ID}), err
}
