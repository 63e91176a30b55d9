package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/trace"
)

// Conditions over `traces` for how a run ended.
const (
	badFeedback = `mapFilter((name, value) -> ` + trace.BadFeedbackSQL + `, feedback)`
	runAborted  = `(mapContains(` + badFeedback + `, 'abort') AND NOT timed_out)`
	runFailed   = `(NOT ` + runAborted + ` AND (timed_out OR error OR hasAny(mapKeys(` + badFeedback + `), ['thumbs', 'rating'])))`
	runImplicit = `NOT (timed_out OR error OR ` + runAborted + ` OR mapContains(feedback, 'thumbs') OR mapContains(feedback, 'rating'))`
)

// onlyImplicit returns a condition to add to one over `scores`.
func onlyImplicit(only bool, p trace.Period, values params) string {
	if !only {
		return ``
	}
	return ` AND trace_id NOT IN (SELECT trace_id` + currentTraces(p, values) + ` AND NOT ` + runImplicit + `)`
}

// RunQuery chooses and groups runs.
type RunQuery struct {
	trace.Period
	By   Dimension
	Step time.Duration // a group for each step of trace time; zero for none
}

// RunMetrics are the facts of a group of runs. None of them is sampled.
type RunMetrics struct {
	Group string    `json:"group,omitzero"`
	Time  time.Time `json:"time,omitzero"`

	Runs      int64 `json:"runs"`
	Aborted   int64 `json:"aborted" doc:"The user gave up."`
	Failed    int64 `json:"failed" doc:"Timed out, ended in an error or got bad feedback."`
	TimedOut  int64 `json:"timed_out"`
	Confirmed int64 `json:"confirmed" doc:"Got good feedback."`
	Implicit  int64 `json:"implicit" doc:"Ended with no error and no feedback."`

	ToolCalls        int64           `json:"tool_calls"`
	ToolErrors       int64           `json:"tool_errors"`
	InvalidArguments int64           `json:"invalid_arguments"`
	ToolSwitches     int64           `json:"tool_switches"`
	ToolFailureRate  *stats.Interval `json:"tool_failure_rate"`
	ArgumentErrors   *stats.Interval `json:"argument_error_rate"`
	WrongToolRate    *stats.Interval `json:"wrong_tool_rate"`

	Priced   int64    `json:"priced" doc:"Runs with a known cost. The cost figures cover only these."`
	CostUSD  *float64 `json:"cost_usd"`
	CostMean *float64 `json:"cost_usd_mean"`
	CostP50  *float64 `json:"cost_usd_p50"`
	CostP95  *float64 `json:"cost_usd_p95"`

	DurationP50 float64 `json:"duration_ms_p50"`
	DurationP95 float64 `json:"duration_ms_p95"`
	DurationMS  float64 `json:"duration_ms_mean"`
	ModelMS     float64 `json:"model_ms_mean"`
	ToolMS      float64 `json:"tool_ms_mean"`
	WaitMS      float64 `json:"wait_ms_mean"`
}

// RunMetrics returns a row for each group and step that has a run, in that order. Percentiles are
// exact up to 8,192 runs in a row, and beyond that come from a sample of that size.
func (s *Store) RunMetrics(ctx context.Context, q RunQuery) ([]RunMetrics, error) {
	values := params{}
	query := `
		SELECT ` + q.By.inTraces(q.Period, values) + ` AS grp, ` + bucket(q.Step) + ` AS step,
			toInt64(count()), toInt64(countIf(` + runAborted + `)), toInt64(countIf(` + runFailed + `)),
			toInt64(countIf(timed_out)), toInt64(countIf(` + runImplicit + `)),
			` + perCall("tool_errors") + `, ` + perCall("invalid_arguments") + `, ` + perCall("tool_switches") + `,
			toInt64(count(cost_usd)), sum(cost_usd), quantilesDeterministic(0.5, 0.95)(cost_usd, cityHash64(arrived, duration_ms) AS draw),
			quantilesDeterministic(0.5, 0.95)(duration_ms, draw), avg(duration_ms), avg(model_ms), avg(tool_ms), avg(wait_ms)` +
		currentTraces(q.Period, values) + `
		GROUP BY grp, step HAVING count() > 0 ORDER BY grp, step`

	var all []RunMetrics
	err := s.each(ctx, query, values, func(rows driver.Rows) error {
		var m RunMetrics
		var step uint32
		var failures, invalid, switches, cost, duration []float64
		err := rows.Scan(&m.Group, &step, &m.Runs, &m.Aborted, &m.Failed, &m.TimedOut, &m.Implicit, &failures, &invalid, &switches,
			&m.Priced, &m.CostUSD, &cost, &duration, &m.DurationMS, &m.ModelMS, &m.ToolMS, &m.WaitMS)
		if err != nil {
			return err
		}
		m.Time = bucketTime(step, q.Step)
		m.Confirmed = m.Runs - m.Aborted - m.Failed - m.Implicit
		m.ToolCalls, m.ToolErrors, m.InvalidArguments, m.ToolSwitches = int64(failures[1]), int64(failures[0]), int64(invalid[0]), int64(switches[0])
		m.ToolFailureRate, m.ArgumentErrors, m.WrongToolRate = callRate(failures), callRate(invalid), callRate(switches)
		m.DurationP50, m.DurationP95 = duration[0], duration[1]
		if m.Priced > 0 {
			m.CostMean, m.CostP50, m.CostP95 = new(*m.CostUSD/float64(m.Priced)), &cost[0], &cost[1]
		}
		all = append(all, m)
		return nil
	})
	return all, err
}

// perCall selects the sums that callRate needs for a count of tool calls.
func perCall(column string) string {
	return fmt.Sprintf(`CAST([sum(%s), sum(tool_call_count), sum(%[1]s * %[1]s), sum(%[1]s * tool_call_count), sum(tool_call_count * tool_call_count)], 'Array(Float64)')`, column)
}

func callRate(sums []float64) *stats.Interval {
	return stats.Clusters{Hits: sums[0], Trials: sums[1], HitSquares: sums[2], Products: sums[3], TrialSquares: sums[4]}.Proportion()
}

// Starts returns when the first and the last trace of a period started, or zero times if it has none.
func (s *Store) Starts(ctx context.Context, p trace.Period) (first, last time.Time, err error) {
	values := params{}
	var found bool
	err = s.row(ctx, `SELECT toBool(count() > 0), min(start), max(start) FROM traces WHERE revision > 0 AND `+startsIn(p, values), values, &found, &first, &last)
	if !found {
		return time.Time{}, time.Time{}, err
	}
	return first, last, err
}
