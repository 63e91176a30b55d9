package console

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/search"
)

type scorersView struct {
	frame
	window
	Scorers []scorerQuality
}

func (c *console) scorers(ctx context.Context, req figuresRequest) (*scorersView, error) {
	req.By = ""
	w, err := c.window(ctx, "/scorers", req)
	if err != nil {
		return nil, err
	}
	scorers, report, err := c.report(ctx, w, "")
	if err != nil {
		return nil, err
	}
	v := &scorersView{frame{Title: "Scorers", Section: "scorers", template: "scorers"}, w, w.join(scorers, report, nil)}
	return v, c.explainStops(ctx, v.Scorers)
}

type scorerRequest struct {
	Scorer string `json:"scorer"`
	figuresRequest
	Retried *int   `json:"retried"`
	Cursor  string `json:"cursor"` // of the disagreements
}

type scorerView struct {
	frame
	window
	Scorer            scorerQuality
	Notes             []string
	Zooms             []choice
	Calibration       quality.Calibration
	MoreDisagreements string
	Errors            request.Page[search.Unscored]
	Retried           *int
}

func (c *console) scorer(ctx context.Context, req scorerRequest) (*scorerView, error) {
	page := address("/scorers/{scorer}", scorerRequest{Scorer: req.Scorer})
	w, err := c.window(ctx, page, req.figuresRequest)
	if err != nil {
		return nil, err
	}
	v := &scorerView{frame: frame{Title: req.Scorer, Section: "scorers", template: "scorer"}, window: w, Retried: req.Retried}
	var found []scorerQuality
	var report quality.Report
	var g errgroup.Group
	g.Go(func() (err error) {
		found, report, err = c.qualities(ctx, w, req.Scorer)
		return err
	})
	into(ctx, &g, &v.Errors, c.backend.Traces.Errors, search.ErrorsRequest{ErrorFilter: search.ErrorFilter{Scorer: req.Scorer}, Paging: request.Paging{Limit: 5}})
	into(ctx, &g, &v.Calibration, c.backend.Quality.Calibrate, quality.CalibrateRequest{Scorer: req.Scorer, Scope: req.Scope, Paging: request.Paging{Cursor: req.Cursor}})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, request.NotFoundf("scorer %s has just left the config", req.Scorer)
	}
	v.Scorer, v.Notes = found[0], report.Notes
	if v.Zooms, err = c.zooms(ctx, w, page, v.Scorer.Chart); err != nil {
		return nil, err
	}
	slices.SortStableFunc(v.Scorer.Report.Strata, func(a, b rates.Stratum) int { return cmp.Compare(b.Probability, a.Probability) })
	if req.Retried, req.Cursor = nil, v.Calibration.Disagreements.Next; req.Cursor != "" {
		v.MoreDisagreements = address("/scorers/{scorer}", req) + "#calibration"
	}
	return v, nil
}

// WithChoice returns the page that lists the traces for which the judge made a choice.
func (v *scorerView) WithChoice(name string) string {
	q := v.traces()
	q.Scorer, q.ScorerVersion, q.Choice = v.Scorer.Name, v.Scorer.Version, name
	return address("/traces", q)
}

func (c *console) retry(ctx context.Context, req search.ErrorFilter) (string, error) {
	if s := c.backend.Scorers().Get(req.Scorer); s != nil && s.Off() != "" {
		return "", request.Invalidf("nothing was queued, because %s is off: %s", s.Name, s.Off())
	}
	done, err := c.backend.Traces.RetryErrors(ctx, req)
	return address("/scorers/{scorer}", scorerRequest{Scorer: req.Scorer, Retried: &done.Retried}), err
}
