package store

import (
	"context"
	"fmt"
	"time"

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
	return ` AND trace_id NOT IN (SELECT trace_id` + currentTraces(p, trace.Scope{}, values) + ` AND NOT ` + runImplicit + `)`
}

// RunQuery chooses and groups runs.
type RunQuery struct {
	trace.Period
	Scope trace.Scope
	By    Dimension
	Step  time.Duration // a group for each step of trace time; zero for none
}

// RunSums are the facts of a group of runs. None of them is sampled.
type RunSums struct {
	Group string    `json:"group,omitzero"`
	Time  time.Time `json:"time,omitzero"`

	Runs      int64 `json:"runs"`
	Aborted   int64 `json:"aborted" doc:"The user gave up."`
	Failed    int64 `json:"failed" doc:"Timed out, ended in an error or got bad feedback."`
	TimedOut  int64 `json:"timed_out"`
	Confirmed int64 `json:"confirmed" doc:"Got good feedback."`
	Implicit  int64 `json:"implicit" doc:"Ended with no error and no feedback."`

	ToolCalls        int64 `json:"tool_calls"`
	ToolErrors       int64 `json:"tool_errors"`
	InvalidArguments int64 `json:"invalid_arguments"`
	ToolSwitches     int64 `json:"tool_switches"`
	// What an interval for these needs, since the calls of one run tend to go wrong together.
	CallSquares                              float64 `json:"-"`
	ErrorSpread, InvalidSpread, SwitchSpread Spread  `json:"-"`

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

// Spread sums, over runs, the square of a count of tool calls and its product with all of the run's calls.
type Spread struct{ Squares, TimesCalls float64 }

// RunSums returns a row for each group and step that has a run, in that order. Percentiles are
// exact up to 8,192 runs in a row, and beyond that come from a sample of that size.
func (s *Store) RunSums(ctx context.Context, q RunQuery) ([]RunSums, error) {
	values := params{}
	query := `
		SELECT ` + q.By.inTraces(q.Period, q.Scope, values) + ` AS grp, ` + stepStart(q.Step) + ` AS step,
			toInt64(count()) AS runs, toInt64(countIf(` + runAborted + `)) AS aborted, toInt64(countIf(` + runFailed + `)) AS failed,
			toInt64(countIf(timed_out)), toInt64(countIf(` + runImplicit + `)) AS implicit, runs - aborted - failed - implicit,
			toInt64(sum(tool_call_count)), toFloat64(sum(tool_call_count * tool_call_count)),
			` + sumAndSpread("tool_errors") + `, ` + sumAndSpread("invalid_arguments") + `, ` + sumAndSpread("tool_switches") + `,
			toInt64(count(cost_usd)) AS priced, sum(cost_usd), avg(cost_usd),
			if(priced > 0, (quantilesDeterministic(0.5, 0.95)(cost_usd, cityHash64(arrived, duration_ms) AS draw) AS costs)[1], NULL), if(priced > 0, costs[2], NULL),
			(quantilesDeterministic(0.5, 0.95)(duration_ms, draw) AS durations)[1], durations[2],
			avg(duration_ms), avg(model_ms), avg(tool_ms), avg(wait_ms)` +
		currentTraces(q.Period, q.Scope, values) + `
		GROUP BY grp, step HAVING count() > 0 ORDER BY grp, step`
	return collect(ctx, s, query, values, func(m *RunSums) []any {
		return []any{
			&m.Group, (*stepTime)(&m.Time), &m.Runs, &m.Aborted, &m.Failed, &m.TimedOut, &m.Implicit, &m.Confirmed, &m.ToolCalls, &m.CallSquares,
			&m.ToolErrors, &m.ErrorSpread.Squares, &m.ErrorSpread.TimesCalls,
			&m.InvalidArguments, &m.InvalidSpread.Squares, &m.InvalidSpread.TimesCalls,
			&m.ToolSwitches, &m.SwitchSpread.Squares, &m.SwitchSpread.TimesCalls,
			&m.Priced, &m.CostUSD, &m.CostMean, &m.CostP50, &m.CostP95,
			&m.DurationP50, &m.DurationP95, &m.DurationMS, &m.ModelMS, &m.ToolMS, &m.WaitMS,
		}
	})
}

func sumAndSpread(column string) string {
	return fmt.Sprintf(`toInt64(sum(%s)), toFloat64(sum(%[1]s * %[1]s)), toFloat64(sum(%[1]s * tool_call_count))`, column)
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
