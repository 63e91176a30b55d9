package quality

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Slice is embedded in requests for figures. With no since it covers the last 24 hours.
type Slice struct {
	request.Period
	trace.Scope
	By string `json:"by,omitzero" doc:"A field to group by, such as version, agent, model, user_id or attributes.KEY, or two with a comma between."`
}

func (s Slice) resolve(now time.Time) (trace.Period, store.Dimension, error) {
	by, err := store.ParseDimension(s.By)
	if err != nil {
		return trace.Period{}, by, request.Invalidf("%w", err)
	}
	period, err := s.Resolve(now, "24h")
	return period, by, err
}

// Values of ReportRequest.Parts.
const (
	PartScorers = "scorers"
	PartRuns    = "runs"
)

// ReportRequest asks for quality and run metrics.
type ReportRequest struct {
	Slice
	Scorer  string `json:"scorer,omitzero" doc:"Report only this scorer."`
	Parts   string `json:"parts,omitzero" doc:"scorers or runs, to leave out the other."`
	Reviews string `json:"reviews,omitzero" doc:"The scorer that reviews task success. The default is the one that is named, or uses, task_success."`
}

// Report is the quality of the traces of a period.
type Report struct {
	trace.Period
	Scope      trace.Scope    `json:"scope,omitzero"`
	By         string         `json:"by,omitzero"`
	Scorers    []ScorerReport `json:"scorers" doc:"The current version of every scorer in the config."`
	Earlier    []ScorerReport `json:"earlier_versions" doc:"Other versions, and removed scorers, with traces in the period. The latest come first."`
	Runs       *RunReport     `json:"runs,omitzero" doc:"Absent when the period has no trace."`
	Groups     []RunReport    `json:"run_groups,omitempty"`
	Spend      *store.Spend   `json:"spend,omitzero" doc:"What models cost in all: the scorers' spend, and calls made in the period for problems, drafts and trials."`
	OlderTrace time.Time      `json:"older_trace,omitzero" doc:"When the period has no trace, the start of the latest before it."`
	Notes      []string       `json:"notes" doc:"What a reader must know to take the figures rightly."`
}

// ScorerReport is one version of a scorer.
type ScorerReport struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Quality
	Filtered     int64           `json:"filtered" doc:"Traces that its when left out."`
	Labels       int             `json:"labels" doc:"Its verdicts in the period that have a label."`
	FlatFailures *float64        `json:"flat_failures" doc:"The failures that as many verdicts would be expected to find at one flat rate."`
	Latest       time.Time       `json:"latest,omitzero" doc:"The start of its latest trace."`
	Spend        store.Spend     `json:"spend" doc:"Every call for the period's traces, also those whose result was replaced or deleted."`
	Strata       []rates.Stratum `json:"strata"`
	Choices      []rates.Choice  `json:"choices,omitempty" doc:"How often a judge made each of its choices, the commonest first."`
	Groups       []GroupQuality  `json:"groups,omitempty"`
}

// Quality is what a scorer says of some traces, and what labels make of that.
type Quality struct {
	stats.Estimate
	Corrected *Corrected `json:"corrected,omitzero" doc:"The failure rate corrected for the scorer's own error. It needs labels on a random sample."`
}

// GroupQuality is the Quality of the traces with one value of the `by` field.
type GroupQuality struct {
	Group string `json:"group"`
	Quality
}

// Report gives every scorer's failure rate and the run metrics.
func (rep *Reporter) Report(ctx context.Context, req ReportRequest) (Report, error) {
	period, by, err := req.resolve(time.Now())
	if err != nil {
		return Report{}, err
	}
	if req.Parts != "" && req.Parts != PartScorers && req.Parts != PartRuns {
		return Report{}, request.Invalidf("parts must be %s or %s, not %q", PartScorers, PartRuns, req.Parts)
	}
	report := Report{Period: period, Scope: req.Scope, By: req.By}
	group, groupCtx := errgroup.WithContext(ctx)
	if req.Parts != PartRuns {
		group.Go(func() error { return rep.reportScorers(groupCtx, &report, req.Scorer, by) })
	}
	if req.Parts != PartScorers {
		group.Go(func() error { return rep.reportRuns(groupCtx, &report, req.Reviews, by) })
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}

	if report.Runs == nil && req.Parts != PartScorers && !period.Since.IsZero() {
		_, report.OlderTrace, err = rep.Store.Starts(ctx, trace.Period{Until: period.Since})
	}
	return report, err
}

func (rep *Reporter) reportScorers(ctx context.Context, report *Report, only string, by store.Dimension) error {
	set := rep.Scorers()
	query := store.RateQuery{Period: report.Period, Scope: report.Scope, By: by}
	if only != "" {
		query.Versions = map[string]string{only: ""}
	}
	groups, err := rates.Read(ctx, rep.Store, query)
	if err != nil {
		return err
	}
	if only != "" && len(groups) == 0 {
		if _, err := set.Named(only); err != nil {
			return err
		}
	}
	labelCounts, err := rep.Store.LabelCounts(ctx)
	if err != nil {
		return err
	}

	for _, s := range set.All() {
		if only == "" || only == s.Name {
			report.Scorers = append(report.Scorers, ScorerReport{Name: s.Name, Version: s.Version})
		}
	}
	for _, total := range rates.Totals(groups) {
		var pairs []store.Pair
		if labelCounts[total.Scorer] > 0 {
			if pairs, err = rep.Store.Pairs(ctx, store.VerdictQuery{Period: report.Period, Scope: report.Scope, Scorer: total.Scorer, Version: total.Version, By: by}); err != nil {
				return err
			}
		}
		if report.By == "" {
			groups = nil
		}
		r := newScorerReport(total, groups, pairs)
		if i := slices.IndexFunc(report.Scorers, func(s ScorerReport) bool { return s.Name == r.Name && s.Version == r.Version }); i >= 0 {
			report.Scorers[i] = r
			report.Notes = append(report.Notes, r.notes()...)
		} else {
			report.Earlier = append(report.Earlier, r)
		}
	}
	slices.SortStableFunc(report.Earlier, func(a, b ScorerReport) int { return b.Latest.Compare(a.Latest) })
	return rep.reportSpend(ctx, report, query.Versions)
}

func newScorerReport(total rates.Rate, groups []rates.Rate, pairs []store.Pair) ScorerReport {
	sample := randomPairs(total.Estimate, pairs)
	r := ScorerReport{
		Name: total.Scorer, Version: total.Version, Quality: Quality{total.Estimate, correct(total.Estimate, sample)},
		Filtered: total.Filtered, Labels: len(pairs), Latest: total.Latest, Strata: total.Strata, Choices: total.Choices(),
	}
	if total.FailRate != nil {
		r.FlatFailures = new(*total.FailRate * float64(total.Scored))
	}
	for _, g := range groups {
		if g.Scorer == total.Scorer && g.Version == total.Version && g.Eligible > 0 {
			r.Groups = append(r.Groups, GroupQuality{g.Group, Quality{g.Estimate, correct(g.Estimate, pairsOfGroup(sample, g.Group))}})
		}
	}
	return r
}

func (r ScorerReport) notes() []string {
	var notes []string
	if unscored := r.Errors + r.Skipped + r.Pending; unscored > 0 {
		note := fmt.Sprintf("%s: %d of %d picks have no score (%d errors, %d skipped, %d pending).", r.Name, unscored, unscored+r.Scored, r.Errors, r.Skipped, r.Pending)
		if r.FailRate != nil {
			note += fmt.Sprintf(" The interval covers both extremes: the rate would be %s if all had passed and %s if all had failed.",
				format.Percent(*r.IfUnscoredPass), format.Percent(*r.IfUnscoredFail))
		}
		notes = append(notes, note)
	}
	if r.NotApplicable > 0 {
		notes = append(notes, fmt.Sprintf("%s: it did not apply to %d traces, which are outside its rate.", r.Name, r.NotApplicable))
	}
	if r.Labels > 0 && r.Corrected == nil {
		notes = append(notes, fmt.Sprintf("%s: its %d labels do not correct the rate, as they are not known to be a random sample.", r.Name, r.Labels))
	}
	return notes
}
