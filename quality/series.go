package quality

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	usualSteps = 60
	maxSteps   = 2000
)

// SeriesRequest asks for figures over time.
type SeriesRequest struct {
	Slice
	Step string `json:"step,omitzero" doc:"The time a point covers, from 1m up. The default gives at most 60 points."`
}

// RateSeriesRequest asks for failure rates over time.
type RateSeriesRequest struct {
	SeriesRequest
	Scorer string `json:"scorer,omitzero" doc:"Only this scorer."`
}

// Series is figures over time. A step with no trace has no point.
type Series[T any] struct {
	trace.Period
	StepSeconds int64 `json:"step_seconds"`
	Points      []T   `json:"points"`
}

// RatePoint is the estimate for one version of a scorer in one group and step.
type RatePoint struct {
	Scorer  string    `json:"scorer"`
	Version string    `json:"version"`
	Current bool      `json:"current" doc:"The version is the one in the config."`
	Group   string    `json:"group"`
	Time    time.Time `json:"time"`
	stats.Estimate
	Spend *store.Spend `json:"spend,omitzero" doc:"Absent when the groups are not of service, agent, environment, version or model."`
}

// RateSeries gives points in order of scorer, version, group and time.
func (rep *Reporter) RateSeries(ctx context.Context, req RateSeriesRequest) (Series[RatePoint], error) {
	q, err := rep.seriesQuery(ctx, req.SeriesRequest)
	if err != nil {
		return Series[RatePoint]{}, err
	}
	query := store.RateQuery{Period: q.Period, Scope: q.Scope, By: q.By, Step: q.Step}
	if req.Scorer != "" {
		query.Versions = map[string]string{req.Scorer: ""}
	}
	points, err := rates.Read(ctx, rep.Store, query)
	var spends store.Spends
	if err == nil {
		spends, err = rep.Store.Spends(ctx, query)
	}
	set := rep.Scorers()
	if err == nil && req.Scorer != "" && len(points) == 0 {
		_, err = set.Named(req.Scorer)
	}
	series := Series[RatePoint]{Period: q.Period, StepSeconds: int64(q.Step / time.Second)}
	for _, r := range points {
		s := set.Get(r.Scorer)
		point := RatePoint{
			Scorer: r.Scorer, Version: r.Version, Current: s != nil && s.Version == r.Version,
			Group: r.Group, Time: r.Time, Estimate: r.Estimate,
		}
		if spends != nil {
			point.Spend = new(spends.Of(r.RateKey))
		}
		series.Points = append(series.Points, point)
	}
	return series, err
}

// RunSeries gives points in order of group and time.
func (rep *Reporter) RunSeries(ctx context.Context, req SeriesRequest) (Series[rates.RunMetrics], error) {
	q, err := rep.seriesQuery(ctx, req)
	if err != nil {
		return Series[rates.RunMetrics]{}, err
	}
	points, err := rates.Runs(ctx, rep.Store, q)
	return Series[rates.RunMetrics]{Period: q.Period, StepSeconds: int64(q.Step / time.Second), Points: points}, err
}

func (rep *Reporter) seriesQuery(ctx context.Context, req SeriesRequest) (q store.RunQuery, err error) {
	now := time.Now()
	q.Scope = req.Scope
	if q.Period, q.By, err = req.resolve(now); err != nil {
		return q, err
	}
	first, last := q.Since, q.Until
	if first.IsZero() {
		if first, last, err = rep.Store.Starts(ctx, q.Period); err != nil {
			return q, err
		}
	} else if last.IsZero() {
		last = now
	}
	span := last.Sub(first)

	if req.Step == "" {
		const day = 24 * time.Hour
		for _, q.Step = range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, day, 7 * day, 30 * day, 365 * day} {
			if span/q.Step <= usualSteps {
				break
			}
		}
		return q, nil
	}
	if q.Step, err = config.ParseDuration(req.Step); err != nil || q.Step < time.Minute || q.Step%time.Minute != 0 || q.Step > 366*24*time.Hour {
		return q, request.Invalidf("step must be whole minutes from 1m to 366d, not %q", req.Step)
	}
	if span/q.Step > maxSteps {
		return q, request.Invalidf("a step of %s gives more than %d points: take a longer step or a shorter period", req.Step, maxSteps)
	}
	return q, nil
}
