package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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

// ofImplicitRun is runImplicit as a condition over `scores`. %s chooses at least the traces of those scores.
// How a revision ended is all in its first row, so this needs no FINAL.
const ofImplicitRun = `(arrived, trace_id) NOT IN (SELECT arrived, trace_id FROM traces WHERE %s AND NOT ` + runImplicit + `)`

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

// runSums adds up the current traces.
var runSums = daySums{
	table: "run_sums", source: "traces", where: `revision > 0 AND NOT superseded`,
	with: `tool_call_count AS c`,
	keys: []string{"service", "agent", "environment", "version", "model", "partial"},
	sums: slices.Concat([]namedSum{
		{"n", `count()`},
		{"aborted", `countIf(` + runAborted + `)`}, {"failed", `countIf(` + runFailed + `)`},
		{"timeouts", `countIf(timed_out)`}, {"implicit", `countIf(` + runImplicit + `)`},
		{"calls", `sum(c)`}, {"call_squares", `sum(c * c)`},
		{"priced", `count(cost_usd)`}, {"total_usd", `sum(ifNull(cost_usd, 0))`},
		{"total_ms", `sum(duration_ms)`}, {"total_model_ms", `sum(model_ms)`}, {"total_tool_ms", `sum(tool_ms)`}, {"total_wait_ms", `sum(wait_ms)`},
	}, sumAndSpread("errors", "tool_errors"), sumAndSpread("invalid", "invalid_arguments"), sumAndSpread("switches", "tool_switches")),
}

func sumAndSpread(name, column string) []namedSum {
	return []namedSum{
		{name, `sum(` + column + `)`}, {name + "_squares", `sum(` + column + ` * ` + column + `)`}, {name + "_times_calls", `sum(` + column + ` * c)`},
	}
}

func (r RunSums) step() time.Time { return r.Time }

// traceChanges is the changesQuery of `traces`. The row that hides a revision has no time stamp, so it is
// found by that of the next revision, which is written after it.
const traceChanges = `
	SELECT false, toUInt32(toStartOfMinute(start)) AS minute, min(arrived), max(arrived) FROM (
		SELECT start, arrived FROM traces WHERE assembled > {after:DateTime64(6)}
		UNION ALL
		SELECT start, arrived FROM traces WHERE revision > 0 AND (arrived, trace_id) IN (
			SELECT arrived, trace_id FROM revisions
			WHERE id_hash IN (SELECT xxh3(trace_id) FROM traces WHERE assembled > {after:DateTime64(6)} AND revision > 1))
	) GROUP BY minute`

// RunSums returns a row for each group and step that has a run, in that order. Percentiles are
// exact up to 8,192 runs in a row, and beyond that come from a sample of that size.
func (s *Store) RunSums(ctx context.Context, q RunQuery) (sums []RunSums, err error) {
	if key := (cacheKey{q.By, q.Scope, q.Step}); q.Step > 0 && q.Step%time.Minute == 0 && q.By.copied() {
		sums, err = s.runs.sums(ctx, s, key, q.Period)
	} else {
		sums, err = s.readRunSums(ctx, key, q.Period, `true`)
	}
	slices.SortFunc(sums, func(a, b RunSums) int { return cmp.Or(cmp.Compare(a.Group, b.Group), a.Time.Compare(b.Time)) })
	return sums, err
}

// runPercentiles cannot be added up, so run_sums does not keep them, and they are read from every trace.
var runPercentiles = []namedSum{
	{"costs", `quantilesDeterministic(0.5, 0.95)(cost_usd, cityHash64(arrived, duration_ms))`},
	{"durations", `quantilesDeterministic(0.5, 0.95)(duration_ms, cityHash64(arrived, duration_ms))`},
}

func (s *Store) readRunSums(ctx context.Context, key cacheKey, p trace.Period, where string) ([]RunSums, error) {
	groups, err := s.groupingBy(ctx, key.by, p, key.scope)
	var kept keptSums
	if err == nil && key.by.copied() {
		kept, err = s.kept(ctx, runSums, p, key.step)
	}
	if err != nil {
		return nil, err
	}
	values := params{}
	keys := groups.inTraces(values) + ` AS grp, ` + stepStart(key.step) + ` AS step`
	where += scopeInTraces(key.scope, values)
	ofTraces := func(sums ...[]namedSum) string {
		d := runSums
		d.sums = slices.Concat(sums...)
		return `(` + d.ofRows(keys, ` FINAL`, where, startsIn(p, values)) + `)`
	}
	from := ofTraces(runSums.sums, runPercentiles)
	if len(kept.days) > 0 {
		from = runSums.all(keys, where, kept, values) + ` AS sums INNER JOIN ` + ofTraces(runPercentiles) + ` AS percentiles
			ON sums.grp = percentiles.grp AND ifNull(toUInt32(sums.step), 0) = ifNull(toUInt32(percentiles.step), 0)`
	}
	total := func(name string) string {
		return fmt.Sprintf(`toInt64(sum(%s)), toFloat64(sum(%[1]s_squares)), toFloat64(sum(%[1]s_times_calls))`, name)
	}
	// The mean stands in for the percentiles of a row whose first priced run came between the join's two readings.
	query := `
		SELECT grp, step, toInt64(sum(n)) AS runs, toInt64(sum(aborted)) AS a, toInt64(sum(failed)) AS f, toInt64(sum(timeouts)),
			toInt64(sum(implicit)) AS i, runs - a - f - i, toInt64(sum(calls)), toFloat64(sum(call_squares)),
			` + total("errors") + `, ` + total("invalid") + `, ` + total("switches") + `,
			toInt64(sum(priced)) AS p, if(p > 0, sum(total_usd), NULL) AS usd, usd / p AS mean_usd,
			if(p > 0, ifNotFinite(any(costs)[1], mean_usd), NULL), if(p > 0, ifNotFinite(any(costs)[2], mean_usd), NULL),
			any(durations)[1], any(durations)[2],
			sum(total_ms) / runs, sum(total_model_ms) / runs, sum(total_tool_ms) / runs, sum(total_wait_ms) / runs
		FROM ` + from + ` GROUP BY grp, step HAVING runs > 0`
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
