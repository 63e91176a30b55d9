package quality

import (
	"context"

	"github.com/tracegrade/tracegrade/store"
)

// reportSpend gives the report's scorers their charges, and the report the sum of all that were chosen.
func (rep *Reporter) reportSpend(ctx context.Context, report *Report, versions map[string]string) error {
	spends, err := rep.Store.Spends(ctx, store.RateQuery{Period: report.Period, Scope: report.Scope, Versions: versions})
	for _, list := range [][]ScorerReport{report.Scorers, report.Earlier} {
		for i, s := range list {
			list[i].Spend = spends.Of(store.RateKey{Scorer: s.Name, Version: s.Version})
		}
	}
	total := store.NoSpend()
	for _, spend := range spends {
		total = total.Plus(spend)
	}
	report.Spend = &total
	return err
}
