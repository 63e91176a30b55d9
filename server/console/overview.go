package console

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/store"
)

var everything = request.Paging{Limit: request.MaxPageSize}

type overviewView struct {
	frame
	window
	Runs                         *totals
	Problems                     []problemRow
	ProblemCount                 int64
	Scorers                      []scorerQuality
	Traffic, Cost, Latency, Tool *chart
	Failures                     []traceRow
	Status                       status.Status
	Spend                        request.Page[status.ModelSpend]
	Alerts                       quality.AlertList
	SetAside                     uint64 // for the welcome page
	MaxWait                      string // likewise
	AllFailures, FailedRuns      string
	Zooms                        []choice
}

// into runs a method of the backend beside others, and puts its answer in place.
func into[Req, Resp any](ctx context.Context, g *errgroup.Group, place *Resp, method func(context.Context, Req) (Resp, error), req Req) {
	g.Go(func() (err error) {
		*place, err = method(ctx, req)
		return err
	})
}

func (c *console) overview(ctx context.Context, req figuresRequest) (*overviewView, error) {
	v := &overviewView{frame: frame{Title: "Overview", Section: "overview", template: "overview"}}
	var g errgroup.Group
	into(ctx, &g, &v.Status, c.backend.Status.Status, status.Request{Brief: true})
	w, err := c.window(ctx, "/", req)
	if v.window = w; err != nil {
		return nil, cmp.Or(err, g.Wait())
	}
	if w.Extent.Last.IsZero() {
		v.template, v.MaxWait = "welcome", c.backend.Scorers().Config.Traces.MaxWait.String()
		v.SetAside, err = c.backend.Status.Store.CountSetAside(ctx)
		return v, cmp.Or(err, g.Wait())
	}
	var runs quality.Series[rates.RunMetrics]
	var failures request.Page[store.TraceRow]
	into(ctx, &g, &v.Alerts, c.backend.Quality.Alerts, struct{}{})
	into(ctx, &g, &v.Spend, c.backend.Status.Spend, everything)
	g.Go(func() (err error) {
		v.Scorers, _, err = c.qualities(ctx, w, "")
		return err
	})
	g.Go(func() (err error) {
		v.Problems, v.ProblemCount, err = c.largestProblems(ctx, w, problems.ListRequest{Status: problems.Active, Limit: problemsOnOverview})
		return err
	})
	into(ctx, &g, &runs, c.backend.Quality.RunSeries, w.series(""))
	failing, failedRuns := w.traces(), w.traces()
	failing.Failed, failedRuns.FailedRun = true, true
	v.AllFailures, v.FailedRuns = address("/traces", failing), address("/traces", failedRuns)
	failing.Sort, failing.Limit = store.Newest, 5
	into(ctx, &g, &failures, c.backend.Traces.Traces, failing)
	if err := g.Wait(); err != nil {
		return nil, err
	}
	v.Runs = sum(runs.Points)
	v.Failures, v.Alerts.Alerts = traceRows(failures.Items, ""), alertsWithin(v.Alerts.Alerts, w.Scope)
	v.drawRuns(runs.Points)
	v.Zooms, err = c.zooms(ctx, w, "/", v.Traffic)
	return v, err
}

// totals sums the points of the charts, which spares a second pass over the traces.
type totals struct {
	Runs, Failed, Priced, ToolCalls, ToolErrors int64
	CostUSD, DurationMS, ModelMS                float64
}

// sum returns nil when there is no run.
func sum(points []rates.RunMetrics) *totals {
	if len(points) == 0 {
		return nil
	}
	var t totals
	for _, m := range points {
		t.Runs, t.Failed, t.Priced = t.Runs+m.Runs, t.Failed+m.Failed, t.Priced+m.Priced
		t.ToolCalls, t.ToolErrors = t.ToolCalls+m.ToolCalls, t.ToolErrors+m.ToolErrors
		t.DurationMS, t.ModelMS = t.DurationMS+m.DurationMS*float64(m.Runs), t.ModelMS+m.ModelMS*float64(m.Runs)
		if m.Priced > 0 {
			t.CostUSD += *m.CostUSD
		}
	}
	return &t
}

func (v *overviewView) drawRuns(points []rates.RunMetrics) {
	var (
		fine, failed      = series{Name: "Ended well", Tone: "c0"}, series{Name: "Error or bad feedback", Tone: "fail"}
		p50, p95          = series{Name: "P50", Tone: "c0"}, series{Name: "P95", Tone: "c2"}
		model, tool, wait = series{Name: "Model", Tone: "c0"}, series{Name: "Tools", Tone: "c1"}, series{Name: "Waiting", Tone: "c5"}
		toolFailures      = series{Name: "Failed calls", Tone: "c1"}
	)
	for _, m := range points {
		set := func(s *series, value float64) { s.set(v.timeline, m.Time, point{value: value}) }
		set(&fine, float64(m.Runs-m.Failed))
		set(&failed, float64(m.Failed))
		set(&model, m.ModelMS)
		set(&tool, m.ToolMS)
		set(&wait, m.WaitMS)
		if m.Priced > 0 {
			set(&p50, *m.CostP50)
			set(&p95, *m.CostP95)
		}
		if m.ToolFailureRate != nil {
			toolFailures.set(v.timeline, m.Time, ranged(m.ToolFailureRate, " of "+plural(m.ToolCalls, "call")))
		}
	}
	v.Traffic = v.plot("Traces over time", brief, v.traces()).bars(fine, failed)
	v.Cost = v.plot("Cost of a run over time", format.USD, v.traces()).lines(p50, p95)
	v.Latency = v.plot("Mean time of a run in models, tools and waiting", format.Millis, v.traces()).bars(model, tool, wait)
	v.Tool = v.plot("Share of tool calls that failed", format.Percent, search.TraceQuery{Scope: v.Scope, ToolErrors: true}).lines(toolFailures)
}

// backlog is how far scoring is behind, at its slowest stage.
type backlog struct {
	LagMS   float64
	Pending uint64
}

// Backlog sums the stages up.
func (v *overviewView) Backlog() backlog {
	b := backlog{LagMS: 1000 * v.Status.Assembly.LagSeconds}
	for _, s := range v.Status.Scorers {
		b = backlog{max(b.LagMS, 1000*s.LagSeconds), b.Pending + s.Pending}
	}
	return b
}
