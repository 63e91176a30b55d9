package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	maxGroups   = 5 // that a chart tells apart
	worstGroups = 3 // that are listed however small they are
	minBuckets  = 8
	maxBuckets  = 32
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
	for _, s := range slices.Concat(report.Scorers, report.Earlier) {
		verdicts = max(verdicts, s.Scored)
	}
	w.timeline = newTimeline(w.from, w.to, int(min(max(verdicts/verdictsPerBucket, minBuckets), maxBuckets)))
	rates, err := c.backend.Quality.RateSeries(ctx, quality.RateSeriesRequest{SeriesRequest: w.series(w.By), Scorer: scorer})
	joined := w.join(scorers, report, rates.Points)
	return joined, report, cmp.Or(err, c.explainStops(ctx, joined))
}

func (c *console) report(ctx context.Context, w window, scorer string) ([]status.ScorerInfo, quality.Report, error) {
	scorers, err := c.backend.Status.ListScorers(ctx, everything)
	if err != nil {
		return nil, quality.Report{}, err
	}
	report, err := c.backend.Quality.Report(ctx, quality.ReportRequest{Slice: w.slice(w.By), Scorer: scorer, Parts: quality.PartScorers})
	return scorers.Items, report, err
}

// scorerQuality is one scorer's current version over a window.
type scorerQuality struct {
	status.ScorerInfo
	Report   quality.ScorerReport
	Chart    *chart
	Groups   []group                // the worst first
	Smaller  []group                // those that are neither drawn nor among the worst
	Earlier  []quality.ScorerReport // its other versions with traces in the window
	Stopped  string                 // why its picks get no verdict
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
		all = append(all, w.scorerQuality(info, report.Scorers[i], report.Earlier, shown, points))
	}
	return all
}

func (w window) scorerQuality(info status.ScorerInfo, r quality.ScorerReport, earlier []quality.ScorerReport, drawn []string, points []quality.RatePoint) scorerQuality {
	failing := w.traces()
	failing.Scorer, failing.ScorerVersion, failing.Failed = info.Name, info.Version, true
	q := scorerQuality{
		ScorerInfo: info, Report: r, Failures: address("/traces", failing),
		Link:    address("/scorers/{scorer}", scorerRequest{Scorer: info.Name, figuresRequest: w.figuresRequest}),
		Earlier: slices.DeleteFunc(slices.Clone(earlier), func(e quality.ScorerReport) bool { return e.Name != info.Name }),
	}
	var lines []series
	if w.By == "" {
		for _, e := range q.Earlier {
			lines = append(lines, w.rateLine(series{Name: "Earlier version " + e.Version, Tone: "c5"}, e, "", points))
		}
		lines = append(lines, w.rateLine(series{Name: "Failure rate", Tone: "c0"}, r, "", points))
	}
	rate := func(g quality.GroupQuality) float64 { return *cmp.Or(g.FailRate, new(-1.0)) }
	worstFirst := slices.SortedStableFunc(slices.Values(r.Groups), func(a, b quality.GroupQuality) int { return cmp.Compare(rate(b), rate(a)) })
	for rank, g := range worstFirst {
		itsFailures := failing
		*itsFailures.Field(w.By) = cmp.Or(g.Group, trace.NoValue)
		listed := group{g, cmp.Or(g.Group, "(no "+w.By+")"), "c5", address("/traces", itsFailures)}
		tone := slices.Index(drawn, g.Group)
		if tone >= 0 {
			listed.Tone = fmt.Sprint("c", tone)
			lines = append(lines, w.rateLine(series{Name: listed.Name, Tone: listed.Tone}, r, g.Group, points))
		}
		if tone >= 0 || rank < worstGroups {
			q.Groups = append(q.Groups, listed)
		} else {
			q.Smaller = append(q.Smaller, listed)
		}
	}
	if len(q.Earlier) > 0 { // a bucket may be of any version
		failing.ScorerVersion = ""
	}
	q.Chart = w.plot("Failure rate of "+info.Name+" over time", format.Percent, failing).lines(lines...)
	return q
}

func (w window) rateLine(line series, of quality.ScorerReport, group string, points []quality.RatePoint) series {
	for _, p := range points {
		if rate := p.Rate(); rate != nil && p.Scorer == of.Name && p.Version == of.Version && p.Group == group {
			line.set(w.timeline, p.Time, ranged(rate, fmt.Sprintf(", %s scored", format.Count(p.Scored))))
		}
	}
	return line
}

// explainStops says of each scorer whose picks wait or were skipped what keeps them from a verdict.
func (c *console) explainStops(ctx context.Context, scorers []scorerQuality) error {
	g, ctx := errgroup.WithContext(ctx)
	for i := range scorers {
		if q := &scorers[i]; q.Off == "" && q.Kind != "rule" {
			g.Go(func() (err error) {
				q.Stopped, err = c.backend.Status.WhyStopped(ctx, q.Name, q.Report.Skipped > 0)
				return err
			})
		}
	}
	return g.Wait()
}

func ranged(i *stats.Interval, note string) point {
	return point{value: i.Value, low: i.Low, high: i.High, note: note}
}
