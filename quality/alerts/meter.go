package alerts

import (
	"context"
	"math"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Reading is a metric over an alert's window.
type Reading struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low" doc:"With high, the 95% interval of a rate. For a cost both equal the value."`
	High  float64 `json:"high"`
	// Traces is how many the value rests on.
	Traces int64 `json:"traces"`
}

// meter measures the alerts of one check. Those with the same window and scope share a query.
type meter struct {
	store *store.Store
	set   *scorers.Set
	now   time.Time
	runs  map[runsKey]rates.RunMetrics
}

type runsKey struct {
	window config.Duration
	scope  trace.Scope
}

// read returns no Reading when the window holds too little to go by.
func (m *meter) read(ctx context.Context, a config.Alert) (_ *Reading, gaps Gaps, err error) {
	var value *stats.Interval
	var traces int64
	if a.Metric == config.MetricFailRate {
		value, gaps, err = m.failRate(ctx, a)
		traces = gaps.Picks - gaps.Errors - gaps.Skipped - gaps.Pending
	} else {
		value, traces, err = m.runMetric(ctx, a)
	}
	if err != nil || value == nil || traces < int64(a.MinTraces) {
		return nil, gaps, err
	}
	return &Reading{Value: value.Value, Low: value.Low, High: value.High, Traces: traces}, gaps, nil
}

func (m *meter) period(a config.Alert) trace.Period {
	return trace.Last(time.Duration(a.Window), m.now)
}

func (m *meter) failRate(ctx context.Context, a config.Alert) (*stats.Interval, Gaps, error) {
	versions := map[string]string{a.Scorer: m.set.Get(a.Scorer).Version}
	totals, err := rates.Read(ctx, m.store, store.RateQuery{Period: m.period(a), Scope: a.Scope(), Versions: versions})
	if err != nil || len(totals) == 0 {
		return nil, Gaps{}, err
	}
	e, rate := totals[0].Estimate, totals[0].Rate()
	gaps, err := m.gapsOf(ctx, a.Scorer, e)
	if err != nil || rate == nil {
		return nil, gaps, err
	}
	// The estimate's interval covers the sampling alone, and closes when every trace is scored. The
	// traffic is itself a matter of chance, which two failures in ten runs should not be blamed for.
	chance := stats.Proportion(int64(math.Round(rate.Value*float64(e.Eligible))), e.Eligible)
	rate.Low = max(0, rate.Value-math.Hypot(rate.Value-rate.Low, chance.Value-chance.Low))
	rate.High = min(1, rate.Value+math.Hypot(rate.High-rate.Value, chance.High-chance.Value))
	return rate, gaps, nil
}

func (m *meter) runMetric(ctx context.Context, a config.Alert) (*stats.Interval, int64, error) {
	runs, ok := m.runs[runsKey{a.Window, a.Scope()}]
	if !ok {
		all, err := rates.Runs(ctx, m.store, store.RunQuery{Period: m.period(a), Scope: a.Scope()})
		if err != nil {
			return nil, 0, err
		}
		if len(all) > 0 {
			runs = all[0]
		}
		m.runs[runsKey{a.Window, a.Scope()}] = runs
	}
	cost := runs.CostMean
	switch a.Metric {
	case config.MetricToolFailureRate:
		return runs.ToolFailureRate, runs.Runs, nil
	case config.MetricCostPerRunP95:
		cost = runs.CostP95
	}
	if cost == nil {
		return nil, 0, nil
	}
	return &stats.Interval{Value: *cost, Low: *cost, High: *cost}, runs.Priced, nil
}
