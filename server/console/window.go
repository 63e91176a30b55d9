package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server/api/params"
	"github.com/tracegrade/tracegrade/trace"
)

var (
	periods   = map[string]time.Duration{"1h": time.Hour, "24h": day, "7d": 7 * day, "30d": 30 * day}
	periodKey = []string{"1h", "24h", "7d", "30d", request.AllTime}
)

// minuteLayout is how a browser's date and time field writes its value.
const minuteLayout = "2006-01-02T15:04"

// figuresRequest is what a page of figures is asked to cover.
type figuresRequest struct {
	request.Period
	trace.Scope
	By string `json:"by"`
}

// window is a figuresRequest made definite, with the tabs that change it.
type window struct {
	figuresRequest
	Extent          search.Extent
	Old             bool // every stored trace started before the last 24 hours
	Custom          bool // the period is none of the tabs'
	Periods, Groups []choice
	from, to        time.Time
	timeline        timeline
	period          request.Period
	drawn           request.Period // the part of a custom period, or of all time, that has traces
}

// window covers the last 24 hours unless that would show a store as empty, as with imported history,
// or would squeeze all of it into the last bucket or two.
func (c *console) window(ctx context.Context, page string, req figuresRequest) (window, error) {
	if req.By != "" && !slices.Contains(trace.ScopeFields, req.By) {
		return window{}, request.Invalidf("by must be one of %s", strings.Join(trace.ScopeFields, ", "))
	}
	extent, err := c.backend.Traces.Extent(ctx, request.Period{})
	if err != nil {
		return window{}, err
	}
	now := time.Now()
	w := window{figuresRequest: req, Extent: extent, Old: !extent.Last.IsZero() && now.Sub(extent.Last) > day}
	usual := "24h"
	if w.Old || req.Until != "" || !extent.First.IsZero() && now.Sub(extent.First) < day/2 {
		usual = request.AllTime
	}
	w.Since = cmp.Or(w.Since, usual)
	w.period, w.Custom = w.Period, w.Until != "" || !slices.Contains(periodKey, w.Since)
	if w.Custom {
		if extent, err = c.backend.Traces.Extent(ctx, w.period); err != nil {
			return window{}, err
		}
		// With no traces this is a second in the year 1, which has none either.
		w.drawn = request.Period{Since: extent.First.Format(time.RFC3339), Until: extent.Last.Add(time.Second).Format(time.RFC3339)}
	}
	if w.Custom || w.Since == request.AllTime {
		// The charts cover only the time in which the period has traces.
		last := cmp.Or(extent.Last, now)
		w.from, w.to = slices.MinFunc([]time.Time{cmp.Or(extent.First, now), last.Add(-15 * time.Minute)}, time.Time.Compare), last
	} else {
		// The first bucket is whole, which also lets the store answer from its hourly sums.
		w.from, w.to = newTimeline(now.Add(-periods[w.Since]), now, maxBuckets).from, now
		w.period.Since = w.from.Format(time.RFC3339)
	}
	w.timeline = newTimeline(w.from, w.to, maxBuckets)
	if !w.Custom && w.Since == request.AllTime && !extent.Last.IsZero() {
		// This spares each chart a pass to find the extent again. Whole buckets let the store use the sums that it keeps.
		w.drawn = request.Period{Since: w.timeline.from.Format(time.RFC3339), Until: w.timeline.start(w.timeline.buckets).Format(time.RFC3339)}
	}
	w.addTabs(page)
	return w, nil
}

func (w *window) addTabs(page string) {
	link := func(period request.Period, by string) string {
		return page + "?" + params.Encode(figuresRequest{period, w.Scope, by}).Encode()
	}
	for _, since := range periodKey {
		w.Periods = append(w.Periods, choice{Text: since, Link: link(request.Period{Since: since}, w.By), Current: since == w.Since && !w.Custom})
	}
	w.Periods[len(w.Periods)-1].Text = "All"
	w.Groups = []choice{{Text: "Overall", Link: link(w.Period, ""), Current: w.By == ""}}
	for _, by := range []string{"agent", "model", "version", "service", "environment"} {
		w.Groups = append(w.Groups, choice{Text: "By " + by, Link: link(w.Period, by), Current: by == w.By})
	}
}

func (w window) slice(by string) quality.Slice {
	return quality.Slice{Period: w.period, Scope: w.Scope, By: by}
}

func (w window) series(by string) quality.SeriesRequest {
	w.period = cmp.Or(w.drawn, w.period)
	return quality.SeriesRequest{Slice: w.slice(by), Step: fmt.Sprintf("%.0fm", w.timeline.step.Minutes())}
}

// traces returns a query for all the traces of the window.
func (w window) traces() search.TraceQuery {
	q := search.TraceQuery{Scope: w.Scope, Period: w.period}
	if q.Since == request.AllTime {
		q.Since = ""
	}
	return q
}

// plot returns a plot whose buckets lead to their traces that meet q.
func (w window) plot(title string, format func(float64) string, q search.TraceQuery) plot {
	return plot{timeline: w.timeline, title: title, format: format, link: func(from, to time.Time) string {
		q.Period = request.Period{Since: from.Format(time.RFC3339), Until: to.Format(time.RFC3339)}
		return address("/traces", q)
	}}
}

// zooms leads to each stretch of a chart that a long gap parts from the rest, as one does an old import
// from today's traces. It returns nil where there is no such gap.
func (c *console) zooms(ctx context.Context, w window, page string, drawn *chart) ([]choice, error) {
	const longGap = 30 // per cent of the width
	if drawn == nil {
		return nil, nil
	}
	var stretches []request.Period
	for i, col := range drawn.Columns {
		if i == 0 || col.X-drawn.Columns[i-1].X-col.Width >= longGap {
			stretches = append(stretches, request.Period{Since: col.From.Format(time.RFC3339)})
		}
		stretches[len(stretches)-1].Until = col.To.Format(time.RFC3339)
	}
	if len(stretches) < 2 {
		return nil, nil
	}
	var zooms []choice
	for _, stretch := range stretches {
		extent, err := c.backend.Traces.Extent(ctx, stretch) // a bucket may be months wide
		if err != nil {
			return nil, err
		}
		first, end := extent.First.UTC(), extent.Last.UTC().Add(time.Minute)
		period := request.Period{Since: first.Format(minuteLayout), Until: end.Format(minuteLayout)}
		zooms = append(zooms, choice{
			Text: first.Format("2 Jan 2006, 15:04") + " to " + end.Format("2 Jan 2006, 15:04"),
			Link: page + "?" + params.Encode(figuresRequest{period, w.Scope, w.By}).Encode(),
		})
	}
	return zooms, nil
}
