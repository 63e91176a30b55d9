package quality

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

const successRubric = "task_success"

// RunReport is the run metrics of some traces.
type RunReport struct {
	rates.RunMetrics
	Success TaskSuccess `json:"task_success"`
}

// TaskSuccess is the share of runs that did what the user wanted, among those the user did not abort.
type TaskSuccess struct {
	Apparent  *float64        `json:"apparent" doc:"Counts every implicit success as one. Null when all runs were aborted."`
	Corrected *stats.Interval `json:"corrected" doc:"Counts implicit successes at the rate at which they pass review. Null without reviews."`
	Scorer    string          `json:"scorer,omitzero" doc:"The scorer that reviewed."`
	Reviewed  int64           `json:"reviewed" doc:"Implicit successes with its verdict."`
	Labels    int64           `json:"labels" doc:"Random labels that corrected those verdicts."`
}

func (rep *Reporter) reportRuns(ctx context.Context, report *Report, reviews string, by store.Dimension) error {
	reviewer, err := successScorer(rep.Scorers(), reviews)
	if err != nil {
		return err
	}
	total, err := rep.runReports(ctx, store.RunQuery{Period: report.Period, Scope: report.Scope}, reviewer)
	if err != nil || len(total) == 0 {
		return err
	}
	report.Runs = &total[0]
	if report.By != "" {
		report.Groups, err = rep.runReports(ctx, store.RunQuery{Period: report.Period, Scope: report.Scope, By: by}, reviewer)
	}
	return err
}

// successScorer returns the scorer that reviews task success, or nil if there is none.
func successScorer(set *scorers.Set, name string) (*scorers.Scorer, error) {
	if name != "" {
		return set.Named(name)
	}
	if s := set.Get(successRubric); s != nil {
		return s, nil
	}
	for _, s := range set.All() {
		if s.Config.Judge != nil && s.Config.Judge.Use == successRubric {
			return s, nil
		}
	}
	return nil, nil
}

func (rep *Reporter) runReports(ctx context.Context, q store.RunQuery, reviewer *scorers.Scorer) ([]RunReport, error) {
	metrics, err := rates.Runs(ctx, rep.Store, q)
	if err != nil {
		return nil, err
	}
	var reviews []rates.Rate
	var pairs []store.Pair
	if reviewer != nil && len(metrics) > 0 {
		versions := map[string]string{reviewer.Name: reviewer.Version}
		if reviews, err = rates.Read(ctx, rep.Store, store.RateQuery{Period: q.Period, Scope: q.Scope, Versions: versions, By: q.By, Implicit: true}); err != nil {
			return nil, err
		}
		if pairs, err = rep.Store.Pairs(ctx, store.VerdictQuery{Period: q.Period, Scope: q.Scope, Scorer: reviewer.Name, Version: reviewer.Version, By: q.By, Implicit: true}); err != nil {
			return nil, err
		}
	}
	reports := make([]RunReport, len(metrics))
	for i, m := range metrics {
		var review rates.Rate
		if j := slices.IndexFunc(reviews, func(r rates.Rate) bool { return r.Group == m.Group }); j >= 0 {
			review = reviews[j]
		}
		reports[i] = RunReport{RunMetrics: m, Success: taskSuccess(m, review, pairsOfGroup(pairs, m.Group))}
	}
	return reports, nil
}

// taskSuccess takes review and pairs to be those of the implicit successes.
func taskSuccess(m rates.RunMetrics, review rates.Rate, pairs []store.Pair) TaskSuccess {
	finished := float64(m.Runs - m.Aborted)
	if finished == 0 {
		return TaskSuccess{}
	}
	success := TaskSuccess{Apparent: new(float64(m.Confirmed+m.Implicit) / finished), Scorer: review.Scorer, Reviewed: review.Scored}
	failing := review.Rate()
	if failing == nil {
		return success
	}
	if corrected := correct(review.Estimate, randomPairs(review.Estimate, pairs)); corrected != nil {
		failing, success.Labels = &corrected.Interval, corrected.Labels
	}
	// Runs that the reviewer was never offered, through its `when` or before it existed, may have gone either way.
	offered := float64(min(review.Eligible, m.Implicit))
	rest := float64(m.Implicit) - offered
	rate := func(failures float64) float64 { return max(0, *success.Apparent-failures/finished) }
	success.Corrected = &stats.Interval{
		Value: rate(failing.Value * float64(m.Implicit)),
		Low:   rate(failing.High*offered + rest),
		High:  rate(failing.Low * offered),
	}
	return success
}
