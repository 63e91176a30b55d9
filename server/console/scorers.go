package console

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/search"
)

type scorersView struct {
	frame
	window
	Scorers []scorerQuality
}

func (c *console) scorers(ctx context.Context, scope Scope) (*scorersView, error) {
	w, err := c.window(ctx, "/scorers", Scope{Since: scope.Since})
	if err != nil {
		return nil, err
	}
	scorers, report, err := c.report(ctx, w, "")
	return &scorersView{frame{Title: "Scorers", Section: "scorers", template: "scorers"}, w, w.join(scorers, report, nil)}, err
}

type scorerRequest struct {
	Scorer string `json:"scorer"`
	Scope
	Retried *int `json:"retried"`
}

type scorerView struct {
	frame
	window
	Scorer      scorerQuality
	Earlier     []quality.ScorerReport
	Notes       []string
	Calibration quality.Calibration
	Errors      request.Page[search.Unscored]
	Retried     *int
}

func (c *console) scorer(ctx context.Context, req scorerRequest) (*scorerView, error) {
	w, err := c.window(ctx, address("/scorers/{scorer}", scorerRequest{Scorer: req.Scorer}), req.Scope)
	if err != nil {
		return nil, err
	}
	v := &scorerView{frame: frame{Title: req.Scorer, Section: "scorers", template: "scorer"}, window: w, Retried: req.Retried}
	var found []scorerQuality
	var report quality.Report
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		found, report, err = c.qualities(ctx, w, req.Scorer)
		return err
	})
	into(ctx, g, &v.Errors, c.backend.Traces.Errors, search.ErrorsRequest{ErrorFilter: search.ErrorFilter{Scorer: req.Scorer}, Paging: request.Paging{Limit: 5}})
	into(ctx, g, &v.Calibration, c.backend.Quality.Calibrate, quality.CalibrateRequest{Scorer: req.Scorer, Paging: request.Paging{Limit: 10}})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, request.NotFoundf("scorer %s has just left the config", req.Scorer)
	}
	v.Scorer, v.Earlier, v.Notes = found[0], report.Earlier, report.Notes
	return v, nil
}

func (c *console) retry(ctx context.Context, req search.ErrorFilter) (string, error) {
	done, err := c.backend.Traces.RetryErrors(ctx, req)
	return address("/scorers/{scorer}", scorerRequest{Scorer: req.Scorer, Retried: &done.Retried}), err
}
