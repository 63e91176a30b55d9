package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/server/status"
)

const (
	maxGroups  = 5 // that a chart tells apart
	minBuckets = 8
	maxBuckets = 32
	// A rate over fewer verdicts than this is mostly noise, so thin traffic gets wider buckets.
	verdictsPerBucket = 40
)

// qualities reports on one scorer, or with "" on all, and draws their failure rates.
func (c *console) qualities(ctx context.Context, w window, scorer string) ([]scorerQuality, quality.Report, error) {
	scorers, report, err := c.report(ctx, w, scorer)
	if err != nil {
		return nil, report, err
	}
	var verdicts int64
	for _, s := range report.Scorers {
		verdicts = max(verdicts, s.Scored)
	}
	w.timeline = newTimeline(w.from, w.to, int(min(max(verdicts/verdictsPerBucket, minBuckets), maxBuckets)))
	rates, err := c.backend.Quality.RateSeries(ctx, quality.RateSeriesRequest{SeriesRequest: w.series(w.By), Scorer: scorer})
	return w.join(scorers, report, rates.Points), report, err
}

func (c *console) report(ctx context.Context, w window, scorer string) ([]status.ScorerInfo, quality.Report, error) {
	scorers, err := c.backend.Status.ListScorers(ctx, everything)
	if err != nil {
		return nil, quality.Report{}, err
	}
	report, err := c.backend.Quality.Report(ctx, quality.ReportRequest{Slice: quality.Slice{Period: w.period, By: w.By}, Scorer: scorer, Parts: quality.PartScorers})
	return scorers.Items, report, err
}

// scorerQuality is one scorer's current version over a window.
type scorerQuality struct {
	status.ScorerInfo
	Report   quality.ScorerReport
	Chart    *chart
	Groups   []group
	Smaller  []group // those that the chart leaves out
	Link     string
	Failures string // the list of its failing traces
}

type group struct {
	quality.GroupQuality
	Name, Tone, Link string
}

// join pairs each scorer with its report, and draws it if there are points. A group has one colour throughout.
func (w window) join(scorers []status.ScorerInfo, report quality.Report, points []quality.RatePoint) []scorerQuality {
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

	var all []scorerQuality
	for _, info := range scorers {
		i := slices.IndexFunc(report.Scorers, func(r quality.ScorerReport) bool { return r.Name == info.Name })
		if i < 0 {
			continue
		}
		failing := search.TraceQuery{Scorer: info.Name, ScorerVersion: info.Version, Failed: true}
		q := scorerQuality{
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
		q.Chart = w.plot("Failure rate of "+info.Name+" over time", format.Percent, failing).lines(lines...)
		all = append(all, q)
	}
	return all
}

func (w window) within(group string, q search.TraceQuery) search.TraceQuery {
	*map[string]*string{"agent": &q.Agent, "model": &q.Model, "version": &q.Version}[w.By] = group
	return q
}

func (w window) rateLine(line series, scorer, group string, points []quality.RatePoint) series {
	for _, p := range points {
		if rate := p.Rate(); rate != nil && p.Current && p.Scorer == scorer && p.Group == group {
			line.set(w.timeline, p.Time, ranged(rate, fmt.Sprintf(", %s scored", format.Count(p.Scored))))
		}
	}
	return line
}

func ranged(i *stats.Interval, note string) point {
	return point{value: i.Value, low: i.Low, high: i.High, note: note}
}
