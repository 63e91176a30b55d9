// Package rates turns the store's sums into estimates: of scorers' failure rates, and of how runs went.
package rates

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Rate is the estimate for one version of a scorer in one group and step.
type Rate struct {
	store.RateKey
	stats.Estimate
	Filtered int64     // traces that `when` left out
	Latest   time.Time // the start of the latest trace
	Strata   []Stratum // the likeliest to be picked first

	sums []store.RateSum
}

// Stratum is one stratum's part of a Rate.
type Stratum struct {
	Name        string  `json:"name"`
	Probability float64 `json:"probability" doc:"The mean over its eligible traces."`
	stats.Estimate
}

// Read returns weighted estimates in order of scorer, version, group and time.
func Read(ctx context.Context, db *store.Store, q store.RateQuery) ([]Rate, error) {
	sums, err := db.RateSums(ctx, q)
	return estimateEach(sums), err
}

// Totals gives one Rate for each version of a scorer, over all the groups and steps that Read returned.
func Totals(rates []Rate) []Rate {
	var sums []store.RateSum
	for _, r := range rates {
		for _, sum := range r.sums {
			sum.RateKey = store.RateKey{Scorer: sum.Scorer, Version: sum.Version}
			sums = append(sums, sum)
		}
	}
	return estimateEach(sums)
}

func estimateEach(sums []store.RateSum) []Rate {
	byKey := map[store.RateKey][]store.RateSum{}
	for _, sum := range sums {
		byKey[sum.RateKey] = append(byKey[sum.RateKey], sum)
	}
	var rates []Rate
	for key, sums := range byKey {
		rates = append(rates, estimate(key, sums))
	}
	slices.SortFunc(rates, func(a, b Rate) int {
		return cmp.Or(cmp.Compare(a.Scorer, b.Scorer), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Group, b.Group), a.Time.Compare(b.Time))
	})
	return rates
}

func estimate(key store.RateKey, sums []store.RateSum) Rate {
	r := Rate{RateKey: key, sums: sums}
	tallies, probabilities := map[string]stats.Tally{}, map[string]float64{}
	for _, sum := range sums {
		if sum.Latest.After(r.Latest) {
			r.Latest = sum.Latest
		}
		if sum.Status == trace.Filtered {
			r.Filtered += sum.Count
			continue
		}
		t := tallies[sum.Stratum]
		outcome := t.Of(sum.Status, sum.Passed)
		if sum.NotApplicable {
			outcome = &t.NotApplicable
		}
		*outcome = outcome.Plus(stats.Weights{N: sum.Count, Sum: sum.Weights, Squares: sum.WeightSquares})
		t.Values += sum.Values
		t.ValueSquares += sum.ValueSquares
		t.WeightedValues += sum.WeightedValues
		tallies[sum.Stratum] = t
		probabilities[sum.Stratum] += sum.Probabilities
	}
	var all []stats.Tally
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		all = append(all, tallies[name])
		e := stats.Combine([]stats.Tally{tallies[name]})
		r.Strata = append(r.Strata, Stratum{Name: name, Probability: probabilities[name] / float64(e.Eligible+e.NotApplicable), Estimate: e})
	}
	slices.SortStableFunc(r.Strata, func(a, b Stratum) int { return cmp.Compare(b.Probability, a.Probability) })
	r.Estimate = stats.Combine(all)
	return r
}
