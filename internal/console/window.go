package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/app"
	"github.com/tracegrade/tracegrade/internal/params"
	"github.com/tracegrade/tracegrade/sampler"
)

var (
	periods   = map[string]time.Duration{"1h": time.Hour, "24h": day, "7d": 7 * day, "30d": 30 * day}
	periodKey = []string{"1h", "24h", "7d", "30d", app.AllTime}
	groupings = []string{"", "agent", "model", "version"}
)

// Scope is what a page of figures is asked to cover.
type Scope struct {
	Since string `json:"since"`
	By    string `json:"by"`
}

// window is a Scope made definite, with the tabs that change it.
type window struct {
	Scope
	Extent          app.Extent
	Old             bool // every stored trace started before the last 24 hours
	Periods, Groups []choice
	timeline        timeline
	period          app.Period
}

// window covers the last 24 hours unless that would show a store as empty, as with imported history,
// or would squeeze all of it into the last bucket or two.
func (c *console) window(ctx context.Context, page string, scope Scope) (window, error) {
	if scope.Since != "" && !slices.Contains(periodKey, scope.Since) || !slices.Contains(groupings, scope.By) {
		return window{}, app.Invalidf("since must be 1h, 24h, 7d, 30d or all, and by must be agent, model or version")
	}
	extent, err := c.app.Extent(ctx, struct{}{})
	if err != nil {
		return window{}, err
	}
	now := time.Now()
	w := window{Scope: scope, Extent: extent, Old: !extent.Last.IsZero() && now.Sub(extent.Last) > day}
	usual := "24h"
	if w.Old || !extent.First.IsZero() && now.Sub(extent.First) < day/2 {
		usual = app.AllTime
	}
	w.Since = cmp.Or(w.Since, usual)
	if w.period.Since = w.Since; w.Since == app.AllTime {
		last := cmp.Or(extent.Last, now)
		w.timeline = newTimeline(slices.MinFunc([]time.Time{cmp.Or(extent.First, now), last.Add(-15 * time.Minute)}, time.Time.Compare), last)
	} else {
		// The first bucket is whole, which also lets the store answer from its hourly sums.
		w.timeline = newTimeline(now.Add(-periods[w.Since]), now)
		w.period.Since = w.timeline.from.Format(time.RFC3339)
	}
	for _, since := range periodKey {
		w.Periods = append(w.Periods, choice{Text: since, Link: page + "?" + params.Encode(Scope{since, w.By}).Encode(), Current: since == w.Since})
	}
	w.Periods[len(w.Periods)-1].Text = "All"
	for _, by := range groupings {
		w.Groups = append(w.Groups, choice{Text: "By " + by, Link: page + "?" + params.Encode(Scope{w.Since, by}).Encode(), Current: by == w.By})
	}
	w.Groups[0].Text = "Overall"
	return w, nil
}

func (w window) series(by string) app.SeriesRequest {
	return app.SeriesRequest{Slice: app.Slice{Period: w.period, By: by}, Step: fmt.Sprintf("%.0fm", w.timeline.step.Minutes())}
}

// list returns the page that lists the traces of the window which meet q.
func (w window) list(q app.TraceQuery) string {
	if w.Since != app.AllTime {
		q.Period = w.period
	}
	return address("/traces", q)
}

// plot returns a plot whose buckets lead to their traces that meet q.
func (w window) plot(title string, format func(float64) string, q app.TraceQuery) plot {
	return plot{timeline: w.timeline, title: title, format: format, link: func(from, to time.Time) string {
		q.Period = app.Period{Since: from.Format(time.RFC3339), Until: to.Format(time.RFC3339)}
		return address("/traces", q)
	}}
}

// A chart tells this many groups apart.
const maxGroups = 5

// quality is one scorer's current version over a window.
type quality struct {
	app.ScorerInfo
	Report   app.ScorerReport
	Chart    *chart
	Groups   []group
	Smaller  []group // those that the chart leaves out
	Link     string
	Failures string // the list of its failing traces
}

// Active reports whether the scorer has anything to chart, or soon will.
func (q quality) Active() bool { return q.Report.Scored > 0 || q.Off == "" && q.Report.Eligible > 0 }

type group struct {
	app.GroupQuality
	Name, Tone, Link string
}

// qualities joins each scorer with its report, and draws it if there are points. A group has one colour throughout.
func (w window) qualities(scorers []app.ScorerInfo, report app.Report, points []app.RatePoint) []quality {
	traffic := map[string]int64{}
	var shown []string
	for _, s := range report.Scorers {
		for _, g := range s.Groups {
			if traffic[g.Group] == 0 {
				shown = append(shown, g.Group)
			}
			traffic[g.Group] += g.Eligible
		}
	}
	slices.SortStableFunc(shown, func(a, b string) int { return cmp.Compare(traffic[b], traffic[a]) })
	shown = shown[:min(len(shown), maxGroups)]
	slices.Sort(shown)

	var all []quality
	for _, info := range scorers {
		i := slices.IndexFunc(report.Scorers, func(r app.ScorerReport) bool { return r.Name == info.Name })
		if i < 0 {
			continue
		}
		failing := app.TraceQuery{Scorer: info.Name, ScorerVersion: info.Version, Failed: true}
		q := quality{
			ScorerInfo: info, Report: report.Scorers[i], Failures: w.list(failing),
			Link: address("/scorers/{scorer}", scorerRequest{Scorer: info.Name, Scope: w.Scope}),
		}
		var lines []series
		if w.By == "" {
			lines = append(lines, w.rateLine(series{Name: "Failure rate", Tone: "c0"}, info.Name, "", points))
		}
		for _, g := range q.Report.Groups {
			listed := group{g, cmp.Or(g.Group, "(no "+w.By+")"), "c5", w.list(w.within(g.Group, failing))}
			if tone := slices.Index(shown, g.Group); tone >= 0 {
				listed.Tone = fmt.Sprint("c", tone)
				q.Groups = append(q.Groups, listed)
				lines = append(lines, w.rateLine(series{Name: listed.Name, Tone: listed.Tone}, info.Name, g.Group, points))
			} else {
				q.Smaller = append(q.Smaller, listed)
			}
		}
		q.Chart = w.plot("Failure rate of "+info.Name+" over time", percent, failing).lines(lines...)
		all = append(all, q)
	}
	return all
}

func (w window) within(group string, q app.TraceQuery) app.TraceQuery {
	*map[string]*string{"agent": &q.Agent, "model": &q.Model, "version": &q.Version}[w.By] = group
	return q
}

func (w window) rateLine(line series, scorer, group string, points []app.RatePoint) series {
	for _, p := range points {
		if rate := p.Rate(); rate != nil && p.Current && p.Scorer == scorer && p.Group == group {
			line.set(w.timeline, p.Time, ranged(rate, fmt.Sprintf(", %s scored", count(float64(p.Scored)))))
		}
	}
	return line
}

func ranged(i *sampler.Interval, note string) point {
	return point{value: i.Value, low: i.Low, high: i.High, note: note}
}
