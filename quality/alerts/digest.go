package alerts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

const problemsPerDigest = 5

type listedScorer struct {
	Name     string          `json:"name"`
	Scored   int64           `json:"scored"`
	FailRate *stats.Interval `json:"fail_rate"`
}

// checkDigest sends the window's failure rates and largest problems when the schedule has come round.
// After an outage it sends one, however many were missed.
func checkDigest(ctx context.Context, m *meter, a config.Alert, s *state) (changed bool, err error) {
	if s.LastDigest.IsZero() {
		s.LastDigest = m.now
		return true, nil
	}
	schedule, err := config.ParseSchedule(a.Schedule)
	if err != nil {
		return false, err
	}
	due := schedule.Next(s.LastDigest)
	if due.After(m.now) {
		return false, nil
	}
	n := problemsNotice{ID: fmt.Sprintf("%s-%d-digest", a.Name, due.UnixMilli()), Status: "digest"}
	headline := fmt.Sprintf("The last %s%s.", a.Window, inScope(a))
	rateLines, err := m.digestRates(ctx, a, &n)
	if err != nil {
		return false, err
	}
	problemLines, err := m.digestProblems(ctx, a, &n)
	if err != nil {
		return false, err
	}
	if err := s.tell(ctx, m, a, n, append(append([]string{headline}, rateLines...), problemLines...), headline); err != nil {
		return true, err
	}
	s.LastDigest = m.now
	return true, nil
}

func (m *meter) digestRates(ctx context.Context, a config.Alert, n *problemsNotice) (lines []string, err error) {
	query := store.RateQuery{Period: m.period(a), Scope: a.Scope(), Versions: map[string]string{}}
	for _, name := range m.scorersOf(a) {
		query.Versions[name] = ""
	}
	totals, err := rates.Read(ctx, m.store, query)
	slices.SortStableFunc(totals, func(a, b rates.Rate) int { return cmp.Or(cmp.Compare(a.Scorer, b.Scorer), b.Latest.Compare(a.Latest)) })
	for _, total := range totals {
		rate, traces := total.Rate(), format.Plural(total.Eligible, "trace")
		if total.Version != m.set.Get(total.Scorer).Version { // it may have scored most of the window
			if rate != nil {
				lines = append(lines, fmt.Sprintf("Before an edit, %s failed %s of %s.", total.Scorer, ranged(*rate), traces))
			}
			continue
		}
		n.Scorers = append(n.Scorers, listedScorer{Name: total.Scorer, Scored: total.Scored, FailRate: rate})
		if rate != nil {
			lines = append(lines, fmt.Sprintf("%s fails %s of %s.", total.Scorer, ranged(*rate), traces))
		} else if total.Eligible > 0 {
			lines = append(lines, fmt.Sprintf("%s has no verdict on its %s.", total.Scorer, traces))
		}
	}
	if len(lines) == 0 {
		lines = []string{"No trace was scored."}
	}
	return lines, err
}

func (m *meter) digestProblems(ctx context.Context, a config.Alert, n *problemsNotice) (lines []string, err error) {
	period := m.period(a)
	slice := problems.Slice{Scope: a.Scope(), Period: request.Period{Since: period.Since.Format(time.RFC3339), Until: period.Until.Format(time.RFC3339)}}
	list, err := problems.New(m.store, func() *scorers.Set { return m.set }).
		List(ctx, problems.ListRequest{Slice: slice, Scorer: a.Scorer, Status: problems.Active, Limit: problemsPerDigest})
	if err != nil || len(list.Items) == 0 {
		return []string{"No problem is open."}, err
	}
	n.More = list.Total - int64(len(list.Items))
	lines = []string{fmt.Sprintf("The largest of %s:", format.Plural(list.Total, "open problem"))}
	for _, p := range list.Items {
		news := ""
		switch {
		case p.Status == store.ProblemRegressed:
			news = ", regressed"
		case p.FirstSeen.After(period.Since):
			news = ", new"
		case p.Trend != problems.Steady:
			news = ", " + p.Trend
		}
		share := ranged(stats.Interval{Value: p.Share, Low: p.ShareLow, High: p.ShareHigh})
		lines = append(lines, fmt.Sprintf("- %s: %s%s (%s, id %s)", p.Title, share, news, p.Scorer, p.ID))
		heading := problems.Heading{ID: p.ID, Title: p.Title, Scorer: p.Scorer, Status: p.Status}
		n.Problems = append(n.Problems, listedProblem{Heading: heading, Failures: p.Failures, Share: &p.Share, Trend: p.Trend})
	}
	return lines, nil
}

// ranged leaves out the interval of a share that is exact.
func ranged(i stats.Interval) string {
	if i.High-i.Low < 1e-9 {
		return percent(i.Value)
	}
	return fmt.Sprintf("%s (%s to %s)", percent(i.Value), percent(i.Low), percent(i.High))
}
