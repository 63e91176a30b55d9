package console

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// firstDataset is where a trace is promoted to when there is no dataset yet.
const firstDataset = "regressions"

type traceRequest struct {
	search.TraceRef
	Whole bool `json:"whole"`
	request.Caller
}

type traceView struct {
	frame
	Run            *run
	Results, Other []scoreLine // Other holds the scorers that did not run
	Cases          []store.CaseTrace
	Datasets       []choice
}

type scoreLine struct {
	search.Explanation
	Problem    *problems.Heading
	Blames     string // the name of the span to blame
	Configured bool
	Earlier    bool      // the scorer has another version now
	Labels     *labelSet // on one line of each scorer
}

func (c *console) trace(ctx context.Context, req traceRequest) (*traceView, error) {
	scored, err := c.backend.Traces.Trace(ctx, req.TraceRef)
	if err != nil {
		return nil, err
	}
	var (
		t        = scored.Trace
		in       []problems.Heading
		labels   request.Page[store.Label]
		cases    request.Page[store.CaseTrace]
		datasets request.Page[catalog.Dataset]
	)
	g, ctx := errgroup.WithContext(ctx)
	into(ctx, g, &labels, c.backend.Quality.Labels, quality.LabelsRequest{TraceID: t.TraceID, Paging: everything})
	into(ctx, g, &in, c.backend.Problems.At, t.Ref())
	into(ctx, g, &cases, c.backend.Datasets.TraceCases, catalog.TraceCasesRequest{TraceID: t.TraceID})
	into(ctx, g, &datasets, c.backend.Datasets.Datasets, everything)
	if err := g.Wait(); err != nil {
		return nil, err
	}
	v := &traceView{
		frame: frame{Title: snip(60, cmp.Or(t.Input, t.Name, t.TraceID)), Section: "traces", template: "trace"},
		Run:   newRun(t, scored.Scores, req.Whole), Cases: cases.Items, Datasets: datasetMenu(datasets.Items, cases.Items, scored.Scores),
	}
	for _, e := range c.backend.Traces.Explain(scored).Scorers {
		s := c.backend.Scorers().Get(e.Scorer)
		line := scoreLine{Explanation: e, Configured: s != nil, Earlier: s != nil && s.Version != e.Version}
		if i := slices.IndexFunc(t.Spans, func(s trace.Span) bool { return s.SpanID == e.SpanID }); i >= 0 && e.Failed() {
			line.Blames = spanTitle(t.Spans[i])
		}
		if i := slices.IndexFunc(in, func(p problems.Heading) bool { return p.Scorer == e.Scorer }); i >= 0 && e.Failed() {
			line.Problem = &in[i]
		}
		if e.Status.IsResult() {
			v.Results = append(v.Results, line)
		} else {
			v.Other = append(v.Other, line)
		}
	}
	order := []string{"fail", "warn", "pass", "quiet"}
	slices.SortStableFunc(v.Results, func(a, b scoreLine) int {
		return slices.Index(order, tone(a.Score)) - slices.Index(order, tone(b.Score))
	})
	c.addLabels(v, labels.Items, req)
	return v, nil
}

// addLabels puts each scorer's labels beside its current version's result or, if it has none, its first line.
func (c *console) addLabels(v *traceView, labels []store.Label, req traceRequest) {
	placed := map[string]bool{}
	place := func(lines []scoreLine, earlierToo bool) {
		for i, line := range lines {
			if !placed[line.Scorer] && (earlierToo || !line.Earlier) {
				placed[line.Scorer] = true
				lines[i].Labels = c.labelSet(labels, v.Run.TraceID, line.Scorer, req.Caller, address("/traces/{trace_id}", req))
			}
		}
	}
	place(v.Results, false)
	place(v.Results, true)
	place(v.Other, true)
}

// datasetMenu lists the datasets that do not hold the trace, and prefers one that watches a scorer which it failed.
func datasetMenu(datasets []catalog.Dataset, cases []store.CaseTrace, scores []trace.Score) []choice {
	if len(datasets) == 0 {
		return []choice{{Text: firstDataset, Value: firstDataset}}
	}
	var menu []choice
	chosen := false
	for _, d := range datasets {
		if slices.ContainsFunc(cases, func(c store.CaseTrace) bool { return c.Dataset == d.Name }) {
			continue
		}
		watches := slices.ContainsFunc(scores, func(s trace.Score) bool { return s.Failed() && slices.Contains(d.Scorers, s.Scorer) })
		menu = append(menu, choice{Text: d.Name, Value: d.Name, Current: watches && !chosen})
		chosen = chosen || watches
	}
	return menu
}

func (c *console) promote(ctx context.Context, req catalog.AddCaseRequest) (string, error) {
	change, err := c.backend.Datasets.AddCase(ctx, req)
	return casePage(req.Name, change), err
}
