package rates

import (
	"context"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
)

// RunMetrics are the facts of a group of runs, with the rates at which their tool calls went wrong.
type RunMetrics struct {
	store.RunSums
	ToolFailureRate *stats.Interval `json:"tool_failure_rate"`
	ArgumentErrors  *stats.Interval `json:"argument_error_rate"`
	WrongToolRate   *stats.Interval `json:"wrong_tool_rate"`
}

// Runs returns a row for each group and step that has a run, in that order.
func Runs(ctx context.Context, db *store.Store, q store.RunQuery) ([]RunMetrics, error) {
	sums, err := db.RunSums(ctx, q)
	var all []RunMetrics
	for _, s := range sums {
		rate := func(hits int64, spread store.Spread) *stats.Interval {
			return stats.Clusters{
				Hits: float64(hits), Trials: float64(s.ToolCalls),
				HitSquares: spread.Squares, Products: spread.TimesCalls, TrialSquares: s.CallSquares,
			}.Proportion()
		}
		all = append(all, RunMetrics{s, rate(s.ToolErrors, s.ErrorSpread), rate(s.InvalidArguments, s.InvalidSpread), rate(s.ToolSwitches, s.SwitchSpread)})
	}
	return all, err
}
