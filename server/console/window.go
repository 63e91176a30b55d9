package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server/api/params"
)

var (
	periods   = map[string]time.Duration{"1h": time.Hour, "24h": day, "7d": 7 * day, "30d": 30 * day}
	periodKey = []string{"1h", "24h", "7d", "30d", request.AllTime}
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
	Extent          search.Extent
	Old             bool // every stored trace started before the last 24 hours
	Periods, Groups []choice
	from, to        time.Time
	timeline        timeline
	period          request.Period
}

// window covers the last 24 hours unless that would show a store as empty, as with imported history,
// or would squeeze all of it into the last bucket or two.
func (c *console) window(ctx context.Context, page string, scope Scope) (window, error) {
	if scope.Since != "" && !slices.Contains(periodKey, scope.Since) || !slices.Contains(groupings, scope.By) {
		return window{}, request.Invalidf("since must be 1h, 24h, 7d, 30d or all, and by must be agent, model or version")
	}
	extent, err := c.backend.Traces.Extent(ctx, struct{}{})
	if err != nil {
		return window{}, err
	}
	now := time.Now()
	w := window{Scope: scope, Extent: extent, Old: !extent.Last.IsZero() && now.Sub(extent.Last) > day}
	usual := "24h"
	if w.Old || !extent.First.IsZero() && now.Sub(extent.First) < day/2 {
		usual = request.AllTime
	}
	w.Since = cmp.Or(w.Since, usual)
	if w.period.Since = w.Since; w.Since == request.AllTime {
		last := cmp.Or(extent.Last, now)
		w.from, w.to = slices.MinFunc([]time.Time{cmp.Or(extent.First, now), last.Add(-15 * time.Minute)}, time.Time.Compare), last
	} else {
		// The first bucket is whole, which also lets the store answer from its hourly sums.
		w.from, w.to = newTimeline(now.Add(-periods[w.Since]), now, maxBuckets).from, now
		w.period.Since = w.from.Format(time.RFC3339)
	}
	w.timeline = newTimeline(w.from, w.to, maxBuckets)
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

func (w window) series(by string) quality.SeriesRequest {
	return quality.SeriesRequest{Slice: quality.Slice{Period: w.period, By: by}, Step: fmt.Sprintf("%.0fm", w.timeline.step.Minutes())}
}

// list returns the page that lists the traces of the window which meet q.
func (w window) list(q search.TraceQuery) string {
	if w.Since != request.AllTime {
		q.Period = w.period
	}
	return address("/traces", q)
}

// plot returns a plot whose buckets lead to their traces that meet q.
func (w window) plot(title string, format func(float64) string, q search.TraceQuery) plot {
	return plot{timeline: w.timeline, title: title, format: format, link: func(from, to time.Time) string {
		q.Period = request.Period{Since: from.Format(time.RFC3339), Until: to.Format(time.RFC3339)}
		return address("/traces", q)
	}}
}
